//! All that a server needs to run one Worker.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use edgelab_base::{Name, StoreKind};
use serde::{Deserialize, Serialize};

use crate::assets::{Assets, First};
use crate::work::{Consumer, Trigger, Workflow};
use crate::{Compatibility, Route};

/// The place of a deployment in the lab's log, from 1. No two Workers share one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(pub u64);

impl Version {
    /// Of a Worker that is in no log: an origin's, or the one that a new lab serves.
    pub const BUILT_IN: Self = Self(0);
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One version of a Worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    pub name: Name,
    pub script: Script,
    pub syntax: Syntax,
    /// What the script imports, besides `cloudflare:` and `node:` modules.
    #[serde(default)]
    pub modules: Vec<Module>,
    /// The properties of `env`, or the globals of a service worker.
    #[serde(default)]
    pub bindings: BTreeMap<String, Binding>,
    /// The secrets without which it is not deployed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub required_secrets: Vec<String>,
    /// Its Durable Object classes, by the names that the script exports.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub classes: BTreeMap<String, Class>,
    /// Where it is served, besides `NAME.edge.test`.
    #[serde(default)]
    pub routes: Vec<Route>,
    /// Whether it is served at `NAME.edge.test`.
    #[serde(default = "yes", skip_serializing_if = "is_yes")]
    pub workers_dev: bool,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default, skip_serializing_if = "Placement::is_off")]
    pub placement: Placement,
    #[serde(default, skip_serializing_if = "Compatibility::is_unstated")]
    pub compatibility: Compatibility,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assets: Option<Assets>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub triggers: Vec<Trigger>,
    /// By the queue's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub consumers: BTreeMap<String, Consumer>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub workflows: BTreeMap<String, Workflow>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub code: Vec<Code>,
}

fn yes() -> bool {
    true
}

fn is_yes(flag: &bool) -> bool {
    *flag
}

/// Where a Worker runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Placement {
    /// In the PoP that its request reaches.
    #[default]
    Off,
    /// In the PoP that gives the shortest total time.
    Smart,
}

impl Placement {
    pub fn is_off(&self) -> bool {
        *self == Self::Off
    }
}

/// The file of a Worker's code that has its handlers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Script {
    /// The name that errors and stack traces give it.
    pub file: String,
    pub source: String,
}

/// How a script hands over its handlers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Syntax {
    /// `export default { fetch }`
    Module,
    /// `addEventListener("fetch", ...)`
    ServiceWorker,
}

/// Another file of a Worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Module {
    /// Its path from the script's folder.
    pub name: String,
    pub kind: ModuleKind,
    #[serde(with = "base64_text")]
    pub contents: Bytes,
}

/// What V8 made of one of a Worker's files. V8 does not verify it, so it must never come from a user's file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Code {
    pub file: String,
    #[serde(with = "base64_text")]
    pub bytes: Bytes,
}

pub(crate) mod base64_text {
    use base64::Engine;
    use base64::prelude::BASE64_STANDARD;
    use bytes::Bytes;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Bytes, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Bytes, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(from)?).map(Bytes::from).map_err(D::Error::custom)
    }
}

/// What importing a [`Module`] gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModuleKind {
    /// A `WebAssembly.Module`.
    Wasm,
    /// A string.
    Text,
    /// An `ArrayBuffer`.
    Data,
    /// Its own exports.
    EsModule,
}

/// Something that a Worker is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Binding {
    Var {
        value: serde_json::Value,
    },
    /// A string that no command prints.
    Secret {
        value: String,
    },
    /// Another Worker on the same server: its default export, or the named one.
    Service {
        worker: Name,
        entrypoint: Option<String>,
        /// Its `ctx.props`, as JSON.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        props: Option<String>,
    },
    /// Like a database and a bucket, a namespace is named by any text, and shared by all Workers that name it.
    Kv {
        namespace: String,
    },
    D1 {
        database: String,
        /// The config's `database_id`, which tells apart databases of one name.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<String>,
    },
    R2 {
        bucket: String,
    },
    /// The objects of one of the [`Bundle::classes`] of a Worker, which may be this one.
    DurableObject {
        worker: Name,
        class: String,
    },
    /// A PostgreSQL database, by way of one of the lab's pools.
    Hyperdrive {
        id: String,
        /// The URL of the database that stands in under `dev`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        local: Option<String>,
        /// The name that leads to the proxy. Each serving process makes up its own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        host: Option<String>,
    },
    /// The Worker's own [`Bundle::assets`].
    Assets,
    Queue {
        queue: String,
        /// In seconds.
        delay: f64,
    },
    Workflow {
        workflow: String,
    },
    RateLimit(RateLimit),
    /// Which build it is.
    Version {
        value: serde_json::Value,
    },
}

impl Binding {
    /// The store that it leads to, and which one of that kind.
    pub fn store(&self) -> Option<(StoreKind, &str)> {
        match self {
            Self::Kv { namespace } => Some((StoreKind::Kv, namespace)),
            Self::D1 { database, .. } => Some((StoreKind::D1, database)),
            Self::R2 { bucket } => Some((StoreKind::R2, bucket)),
            Self::DurableObject { class, .. } => Some((StoreKind::Objects, class)),
            _ => None,
        }
    }
}

/// So many calls for each key, in each period and each PoP. Bindings with one namespace share their counts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RateLimit {
    pub namespace: String,
    pub limit: u32,
    /// In seconds.
    pub period: u32,
}

/// A class of Durable Objects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Class {
    /// Whether its objects have `storage.sql`.
    pub sql: bool,
    /// Names its objects' data in the whole lab. It stays the same when the class is renamed.
    pub namespace: String,
}

/// The limits that a Worker can set for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// For each request, waits excluded.
    pub cpu: Duration,
    pub subrequests: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { cpu: Duration::from_secs(1), subrequests: 1000 }
    }
}

impl Bundle {
    /// The most that the script and its modules may hold.
    pub const MAX_SIZE: usize = 64 << 20;

    /// A Worker that is one ES module, with no settings.
    pub fn from_module(name: Name, file: impl Into<String>, source: impl Into<String>) -> Self {
        Self {
            name,
            script: Script { file: file.into(), source: source.into() },
            syntax: Syntax::Module,
            modules: Vec::new(),
            bindings: BTreeMap::new(),
            classes: BTreeMap::new(),
            required_secrets: Vec::new(),
            routes: Vec::new(),
            workers_dev: true,
            limits: Limits::default(),
            placement: Placement::Off,
            compatibility: Compatibility::default(),
            assets: None,
            triggers: Vec::new(),
            consumers: BTreeMap::new(),
            workflows: BTreeMap::new(),
            code: Vec::new(),
        }
    }

    pub fn has_script(&self) -> bool {
        self.assets.as_ref().is_none_or(|assets| assets.first != First::FilesAlone)
    }

    /// What only one Worker can have, in words.
    pub fn duties(&self) -> impl Iterator<Item = String> {
        let queues = self.consumers.keys().map(|name| format!("the queue {name:?}"));
        queues.chain(self.workflows.keys().map(|name| format!("the Workflow {name:?}")))
    }

    /// Whether it needs the stores, which is also where queues and Workflows are kept.
    pub fn stores_data(&self) -> bool {
        let is_kept =
            |it: &Binding| it.store().is_some() || matches!(it, Binding::Queue { .. } | Binding::Workflow { .. });
        let has_objects = !(self.classes.is_empty() && self.consumers.is_empty() && self.workflows.is_empty());
        has_objects || self.bindings.values().any(is_kept)
    }

    /// The bytes of its script and its modules.
    pub fn size(&self) -> usize {
        self.script.source.len() + self.modules.iter().map(|module| module.contents.len()).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_from_before_storage_reads_and_is_written_as_it_was() {
        let released = r#"{"name":"shop","script":{"file":"a.js","source":""},"syntax":"module","modules":[],
            "bindings":{"AUTH":{"kind":"service","worker":"auth","entrypoint":null}},"routes":["a.test/*"],
            "limits":{"cpu":{"secs":0,"nanos":50000000},"subrequests":1000}}"#;
        let bundle: Bundle = serde_json::from_str(released).unwrap();
        assert_eq!(serde_json::to_string(&bundle).unwrap(), released.split_whitespace().collect::<String>());
    }
}
