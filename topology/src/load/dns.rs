//! The `dns` key.

use std::time::Duration;

use crate::dns::{Checks, Steering};
use crate::plan::{NodeId, Plan, Role};
use crate::yaml::{Map, Value};

const DEFAULT_TTL: Duration = Duration::from_secs(30);
const MAX_TTL: Duration = Duration::from_secs(86_400);
/// The fewest among which one can be outvoted.
const DEFAULT_CHECKERS: usize = 3;

pub fn read(file: Map, plan: &Plan) -> Option<Steering> {
    let dns = file.get("dns").filter(|dns| !dns.is("off"))?.map(&["steering", "ttl", "checks"])?;
    dns.get("steering").and_then(|value| value.choice("DNS steering", &[("nearest", ())]));
    let checks = dns.get("checks").and_then(|checks| checks.map(&["from", "every", "timeout", "failures"]));
    let get = |key| checks?.get(key);
    let time = |key| get(key)?.duration_in(Duration::from_millis(50)..=Duration::from_secs(60));
    let first_clients = || plan.clients().take(DEFAULT_CHECKERS).map(|(id, _)| id).collect();
    let ttl = |value: Value| value.seconds_in(Duration::from_secs(1)..=MAX_TTL);
    Some(Steering {
        ttl: dns.get("ttl").and_then(ttl).unwrap_or(DEFAULT_TTL),
        checks: Checks {
            from: get("from").and_then(|from| checkers(from, plan)).unwrap_or_else(first_clients),
            every: time("every").unwrap_or(Duration::from_secs(1)),
            timeout: time("timeout").unwrap_or(Duration::from_secs(2)),
            failures: get("failures").and_then(|value| value.integer(1..=10)).unwrap_or(3),
        },
    })
}

fn checkers(from: Value, plan: &Plan) -> Option<Vec<NodeId>> {
    let hosts = || plan.each_node().filter(|(_, node)| matches!(node.role, Role::Client | Role::Core));
    let mut named = Vec::new();
    from.list_of(|name| {
        match hosts().find(|(_, node)| name.is(&node.name)) {
            Some((id, node)) if named.contains(&id) => return name.reject(format!("`{}` is listed twice", node.name)),
            Some((id, _)) => named.push(id),
            None => return name.unknown("client or core", hosts().map(|(_, node)| &*node.name)),
        }
        Some(())
    })?;
    if named.is_empty() { from.reject("health checks need a host to come from") } else { Some(named) }
}
