//! How much the stores hold, and how stale KV may be.

use std::collections::BTreeMap;
use std::time::Duration;

use edgelab_base::StoreKind;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Storage {
    /// The longest that a server trusts what it has read from KV. With `None`, the Worker's `cacheTtl` decides.
    pub kv_cache: Option<Duration>,
    pub limits: Limits,
}

/// The most bytes that one store of each kind holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits(BTreeMap<StoreKind, u64>);

impl Limits {
    /// A kind for which `stated` gives nothing has its default.
    pub fn new(stated: impl Fn(StoreKind) -> Option<u64>) -> Self {
        Self(StoreKind::ALL.iter().map(|&kind| (kind, stated(kind).unwrap_or(kind.default_limit()))).collect())
    }

    pub fn of(&self, kind: StoreKind) -> u64 {
        self.0.get(&kind).copied().unwrap_or(kind.default_limit())
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::new(|_| None)
    }
}
