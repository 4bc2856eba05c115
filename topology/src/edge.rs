//! How every PoP takes traffic in: the settings that an experiment varies between two designs.

use serde::{Deserialize, Serialize};

use crate::plan::is_default;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    pub steering: Steering,
    #[serde(default, skip_serializing_if = "is_default")]
    pub balance: Balance,
    pub tls: Tls,
    /// Whether a server tells a QUIC client at once that it does not know its connection.
    pub stateless_reset: bool,
    /// The servers' `net.ipv4.tcp_mtu_probing`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tcp_mtu_probing: u8,
}

/// What picks the server for a flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Steering {
    /// The buckets of the XDP program.
    Xdp,
    /// The router's hash alone.
    Ecmp,
}

/// What decides each server's share of the buckets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Balance {
    #[default]
    Weights,
    /// The weights, less what a busy server gives up.
    Load,
}

/// How a client that returns saves time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tls {
    /// Resumption at every PoP.
    Tickets,
    /// 0-RTT within one PoP, from single-use tickets.
    EarlyData,
}

impl Default for Edge {
    fn default() -> Self {
        Self {
            steering: Steering::Xdp,
            balance: Balance::Weights,
            tls: Tls::Tickets,
            stateless_reset: true,
            tcp_mtu_probing: 0,
        }
    }
}
