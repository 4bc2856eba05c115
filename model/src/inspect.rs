//! What `trace` and `routes` would show in a lab that has settled.

use std::net::IpAddr;
use std::time::Duration;

use edgelab_topology::plan::{NodeId, Plan};
use ipnet::IpNet;

use super::conditions::Conditions;
use super::convergence::Convergence;
use super::forwarding::Outcome;
use super::policy::{Net, Policy, Route};
use super::{BadScenario, Model, Routes, Scenario, settled};

/// The nodes that a packet meets.
pub struct Trace {
    /// After the one that sends it. Each has its round trip, unless its answer does not get back.
    pub hops: Vec<(NodeId, Option<Duration>)>,
    /// Whether the last is where it was going. For a service address that is a PoP's router.
    pub arrives: bool,
}

/// One of a router's routes to a net.
pub struct Candidate {
    pub route: Route,
    /// The neighbour that sent it, and the cost of reaching that. `None` if it starts at the router.
    pub from: Option<(NodeId, u32)>,
    pub is_best: bool,
}

pub fn trace(plan: &Plan, scenario: &Scenario, from: NodeId, to: IpAddr) -> Result<Trace, BadScenario> {
    let (model, conditions) = (&Model::new(plan), &settled(plan, scenario)?);
    let (nodes, arrives) = way(model, conditions, from, to).ok_or_else(|| BadScenario(format!("no node has {to}")))?;
    let delay = |nodes: &[NodeId]| -> Duration {
        let link = |&ends: &[NodeId; 2]| {
            let (id, _) = plan.each_segment().find(|(_, it)| ends.iter().all(|&node| it.end(node).is_some()))?;
            Some(conditions.one_way(plan, id, ends))
        };
        nodes.array_windows().filter_map(link).sum()
    };
    let round_trip = |hop: usize| {
        let (back, arrives) = way(model, conditions, nodes[hop], plan[from].addresses?.v4.into())?;
        arrives.then(|| delay(&nodes[..=hop]) + delay(&back))
    };
    Ok(Trace { hops: (1..nodes.len()).map(|hop| (nodes[hop], round_trip(hop))).collect(), arrives })
}

/// The nodes from `from` on, and whether the last has the address. `None` if no node has.
fn way(model: &Model, conditions: &Conditions, from: NodeId, to: IpAddr) -> Option<(Vec<NodeId>, bool)> {
    let plan = model.plan;
    if !conditions.nets_around(plan, to).is_empty() {
        let journey = Routes::to_service(model, conditions, to).journey_from(from);
        return Some((journey.path.nodes, journey.outcome == Outcome::Arrives));
    }
    let (owner, _) = plan.each_node().find(|(_, node)| node.addresses.is_some_and(|own| own.both().contains(&to)))?;
    let access = model.gateway[owner.0];
    let router = access.map_or(owner, |(router, _)| router);
    let mut journey = Routes::to_router(model, conditions, router).journey_from(from);
    let is_cut_off = access.is_some_and(|(router, segment)| conditions.drops(segment, [router, owner]));
    let arrives = journey.outcome == Outcome::Arrives && !is_cut_off;
    journey.path.nodes.extend(access.filter(|_| arrives).map(|_| owner));
    Some((journey.path.nodes, arrives))
}

/// A router's routes to the longest announced net around an address. `None` if it has none.
pub fn candidates(
    plan: &Plan,
    scenario: &Scenario,
    router: NodeId,
    to: IpAddr,
) -> Result<Option<(IpNet, Vec<Candidate>)>, BadScenario> {
    let (model, conditions) = (Model::new(plan), settled(plan, scenario)?);
    Ok(conditions.nets_around(plan, to).into_iter().find_map(|net| {
        let mut network = Convergence::new(Policy::new(&model, &conditions, Net::Prefix(net)));
        network.settle();
        let chosen = network.chosen(router)?;
        let all = network.candidates(router).into_iter().map(|choice| Candidate {
            is_best: choice == *chosen,
            from: choice.way.map(|way| (way.to, way.cost)),
            route: choice.route,
        });
        Some((net, all.collect()))
    }))
}
