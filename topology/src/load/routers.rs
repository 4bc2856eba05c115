//! The routers that a name stands for, where policy names a neighbour.

use crate::plan::{NodeId, Plan};
use crate::yaml::Value;

/// The node of that name, and every router of the transit of that name.
pub fn named(value: Value, plan: &Plan) -> Option<Vec<NodeId>> {
    let name = value.name()?;
    let transit = plan.transits.iter().filter(|transit| transit.name == name);
    let nodes: Vec<NodeId> = transit.flat_map(|it| it.routers.iter().copied()).chain(plan.find_node(&name)).collect();
    if nodes.is_empty() {
        let names = plan.transits.iter().map(|it| &*it.name).chain(plan.nodes.iter().map(|it| &*it.name));
        return value.unknown("neighbour", names.chain(["all"]));
    }
    Some(nodes)
}

/// Says that `one` has no session with `other`, and with whom its `routers` do have one.
pub fn no_session(plan: &Plan, one: &str, routers: &[NodeId], other: &str) -> String {
    const MAX_LISTED: usize = 16;
    let mut names = Vec::new();
    for [first, second] in plan.sessions.iter().map(|session| &session.speakers) {
        for (own, neighbour) in [(first, second), (second, first)] {
            let name = &*plan[neighbour.node].name;
            if routers.contains(&own.node) && own.neighbour_is.is_external() && !names.contains(&name) {
                names.push(name);
            }
        }
    }
    let hint = match names.len() {
        0 => "; it speaks BGP with no other AS".into(),
        1..=MAX_LISTED => format!("; its neighbours are {}", names.join(", ")),
        _ => String::new(),
    };
    format!("`{one}` has no session with `{other}`{hint}")
}
