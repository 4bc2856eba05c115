//! The `steering`, `balance`, `tls`, `stateless_reset` and `tcp_mtu_probing` keys.

use crate::plan::{Balance, Edge, Steering, Tls};
use crate::yaml::{Map, Value};

pub fn read(file: Map) -> Edge {
    let steering = |value: Value| value.choice("steering", &[("xdp", Steering::Xdp), ("ecmp", Steering::Ecmp)]);
    let balance = |value: Value| value.choice("balance", &[("weights", Balance::Weights), ("load", Balance::Load)]);
    let tls = |value: Value| value.choice("TLS mode", &[("tickets", Tls::Tickets), ("early-data", Tls::EarlyData)]);
    let probing = |value: Value| {
        let values = "0 (never), 1 (after a black hole is detected) or 2 (always)";
        value.convert(values, |text| text.parse().ok().filter(|&mode| mode <= 2))
    };
    let default = Edge::default();
    Edge {
        steering: file.get("steering").and_then(steering).unwrap_or(default.steering),
        balance: file.get("balance").and_then(balance).unwrap_or(default.balance),
        tls: file.get("tls").and_then(tls).unwrap_or(default.tls),
        stateless_reset: file.get("stateless_reset").and_then(Value::boolean).unwrap_or(default.stateless_reset),
        tcp_mtu_probing: file.get("tcp_mtu_probing").and_then(probing).unwrap_or(default.tcp_mtu_probing),
    }
}
