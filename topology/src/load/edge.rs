//! The `steering`, `tls` and `stateless_reset` keys.

use crate::plan::{Edge, Steering, Tls};
use crate::yaml::{Map, Value};

pub fn read(file: Map) -> Edge {
    let steering = |value: Value| value.choice("steering", &[("xdp", Steering::Xdp), ("ecmp", Steering::Ecmp)]);
    let tls = |value: Value| value.choice("TLS mode", &[("tickets", Tls::Tickets), ("early-data", Tls::EarlyData)]);
    let default = Edge::default();
    Edge {
        steering: file.get("steering").and_then(steering).unwrap_or(default.steering),
        tls: file.get("tls").and_then(tls).unwrap_or(default.tls),
        stateless_reset: file.get("stateless_reset").and_then(Value::boolean).unwrap_or(default.stateless_reset),
    }
}
