//! The `workers` and `services` keys.

use crate::plan::{HealthCheck, Program, Service};
use crate::yaml::Map;

pub fn read(_file: Map) -> Vec<Service> {
    vec![Service {
        name: "workers".parse().expect("a built-in name is valid"),
        program: Program::Workers,
        tcp: vec![80, 443],
        udp: vec![7, 443],
        health: HealthCheck::Http { port: 80, path: "/cdn-cgi/trace".into() },
    }]
}
