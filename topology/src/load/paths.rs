//! Checking with the model that policy leaves the paths without which a lab cannot come up.

use super::network::Network;
use crate::plan::{NodeId, Plan};
use crate::yaml::Value;

/// Each one that is tried costs a run of the model.
const MAX_OBSTACLES_TRIED: usize = 64;
const MAX_NAMED: usize = 8;
const RULE: &str = "a path goes up through providers, across at most one pair of peers, and down through customers";

/// What the loader asks of the model, which lies above this crate.
#[derive(Clone, Copy)]
pub struct Reachability {
    /// The clients with no path to the first prefix.
    pub stranded_clients: fn(&Plan) -> Vec<NodeId>,
    /// Those of these routers that lack a path to or from the core.
    pub cut_off: fn(&Plan, &[NodeId]) -> Vec<NodeId>,
}

impl Reachability {
    /// Takes every path on trust.
    pub const ASSUMED: Self = Self { stranded_clients: |_| Vec::new(), cut_off: |_, _| Vec::new() };
}

/// A setting that may keep a route from someone. To learn whether it does, the model runs without it.
pub struct Obstacle<'a> {
    at: Value<'a>,
    what: &'static str,
    lift: Box<dyn Fn(&mut Plan)>,
}

impl<'a> Obstacle<'a> {
    pub fn new(at: Value<'a>, what: &'static str, lift: impl Fn(&mut Plan) + 'static) -> Self {
        Self { at, what, lift: Box::new(lift) }
    }
}

pub fn check<'a>(network: &Network<'a>, plan: &Plan, others: Vec<Obstacle<'a>>, model: Reachability) {
    let Reachability { stranded_clients, cut_off } = model;
    // Of several settings that each take a path away, the first is blamed, so what drops a route comes first.
    let mut obstacles = Vec::new();
    for (index, transit) in network.transits.iter().enumerate() {
        let lift = move |plan: &mut Plan| plan.transits[index].validate_origins = false;
        obstacles.extend(transit.validate_origins.map(|at| Obstacle::new(at, "origin validation", lift)));
    }
    obstacles.extend(others);
    obstacles.truncate(MAX_OBSTACLES_TRIED);

    // Names resolve to the first prefix, so a client that cannot reach it could never be answered.
    let Some(prefix) = plan.prefixes.first().map(|prefix| &prefix.name) else { return };
    let unexplained = blame(plan, &obstacles, "client", &format!("no route to `{prefix}`"), stranded_clients);
    for (_, client) in plan.clients().zip(&network.clients).filter(|((id, _), _)| unexplained.contains(id)) {
        let name = &client.name;
        client.key.error(format_args!("client `{name}` has no path to a PoP that announces `{prefix}`: {RULE}"));
    }

    // Deployments come from the core. Plain transit is taken on trust, which spares a large lab a run for each PoP.
    let tags_routes = plan.sessions.iter().flat_map(|it| &it.speakers).any(|it| !it.communities.is_empty());
    let pops = || plan.pops.iter().zip(&network.pops);
    let doubted = pops().filter(|(_, stated)| tags_routes || stated.transits.is_empty());
    let doubted: Vec<NodeId> = doubted.map(|(pop, _)| pop.router).collect();
    let unexplained = blame(plan, &obstacles, "PoP", "no path to and from the core", |plan| cut_off(plan, &doubted));
    for (pop, stated) in pops().filter(|(pop, _)| unexplained.contains(&pop.router)) {
        stated.key.error(format_args!("PoP `{}` has no path to and from the core: {RULE}", pop.name));
    }
}

/// Records an error at each obstacle without which some of the `victims` would have their path. Returns the others.
fn blame(
    plan: &Plan,
    obstacles: &[Obstacle],
    kind: &str,
    lack: &str,
    victims: impl Fn(&Plan) -> Vec<NodeId>,
) -> Vec<NodeId> {
    let mut left = victims(plan);
    for obstacle in obstacles {
        if left.is_empty() {
            break;
        }
        let mut lifted = plan.clone();
        (obstacle.lift)(&mut lifted);
        let still = victims(&lifted);
        let freed: Vec<NodeId> = left.extract_if(.., |victim| !still.contains(victim)).collect();
        if !freed.is_empty() {
            obstacle.at.error(format_args!("this {} leaves {} {lack}", obstacle.what, listed(plan, kind, &freed)));
        }
    }
    left
}

fn listed(plan: &Plan, kind: &str, nodes: &[NodeId]) -> String {
    let names: Vec<String> = nodes.iter().take(MAX_NAMED).map(|&node| format!("`{}`", plan[node].name)).collect();
    let plural = if nodes.len() > 1 { "s" } else { "" };
    let rest = if nodes.len() > MAX_NAMED { format!(" and {} more", nodes.len() - MAX_NAMED) } else { String::new() };
    format!("the {kind}{plural} {}{rest}", names.join(", "))
}
