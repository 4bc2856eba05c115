//! The kinds of store.

use serde::{Deserialize, Serialize};

macro_rules! kinds {
    ($($kind:ident $name:literal $limit:literal $is_active:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum StoreKind {
            $(#[serde(rename = $name)] $kind,)*
        }

        impl StoreKind {
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            /// Its folder at the core, the start of its calls' paths, and its key under `storage.limit`.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// The most bytes in one namespace, bucket, database or object, as on Cloudflare's free plan.
            pub fn default_limit(self) -> u64 {
                [$($limit),*][self as usize]
            }

            /// Whether it has work to do when nobody calls, such as feeding replicas or firing alarms.
            pub fn is_active(self) -> bool {
                [$($is_active),*][self as usize]
            }
        }
    };
}

kinds! {
    //      name       default limit   is active
    Kv      "kv"        1_000_000_000  false
    R2      "r2"       10_000_000_000  false
    D1      "d1"          500_000_000  true
    Objects "objects"   1_000_000_000  true
}
