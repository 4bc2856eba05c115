//! What the servers run.

use serde::{Deserialize, Serialize};

use crate::plan::Name;

/// Something that every server runs on the service addresses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Service {
    pub name: Name,
    pub program: Program,
    pub tcp: Vec<u16>,
    pub udp: Vec<u16>,
    pub health: HealthCheck,
}

/// What answers on a service's ports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Program {
    /// The built-in runtime: HTTP on 80 and 443, and an echo on UDP 7.
    Workers,
}

/// How a server learns that a service works.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum HealthCheck {
    /// A plain HTTP GET that must answer 200.
    Http { port: u16, path: String },
}
