//! Where each client lands, and how far away that is, from the Plan alone or on a whole [`internet`].

pub mod capacity;
mod conditions;
mod convergence;
mod decision;
pub mod dns;
mod doubt;
mod forwarding;
mod health;
pub mod inspect;
pub mod internet;
mod load;
mod model;
mod outlook;
mod plain;
mod playbook;
mod policy;
mod routes;
mod scenario;
mod search;
mod study;
#[cfg(test)]
mod tests;
mod trip;

/// The rules by which routers choose and pass on routes, for a caller that gives them their turns itself.
pub mod bgp {
    pub use crate::conditions::Conditions;
    pub use crate::decision::{Hop, Rib};
    pub use crate::policy::{Choice, Net, Policy, Route};
}

use std::net::IpAddr;
use std::time::Duration;

use conditions::Conditions;
use convergence::Rival;
use edgelab_base::Name;
use edgelab_topology::plan::{NodeId, Plan};
pub use health::WEAK_PREPEND;
pub use load::{load, load_with};
pub use model::{Model, Path, TieBreak};
pub use outlook::{Failure, Outlook, Shedding, Shortfall};
pub use playbook::{Move, Play, Step};
pub use routes::Routes;
pub use scenario::{BadScenario, Scenario};
pub use search::{Advice, Candidate, Gain};
use serde::{Deserialize, Serialize};
pub use study::Subject;
use trip::{Trip, WaysBack};

/// One client's part of a catchment. With no route, it has no PoP and no round trip.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub client: Name,
    pub pop: Option<Name>,
    pub rtt_ms: Option<f64>,
    /// The tie-breaks that the PoP rests on, in the order of the path.
    #[serde(default)]
    pub ties: Vec<Tie>,
    /// What becomes of its packets or their replies, if it has a route and still gets no answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost: Option<String>,
    /// Why the model cannot tell the round trip, nor the PoP unless one is given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
}

/// A router's choice between two routes that are as good and as near as each other, but end at different PoPs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tie {
    pub router: Name,
    /// The neighbour that it forwards to.
    pub chosen: Name,
    /// The neighbour that lost.
    pub alternative: Name,
    pub alternative_pop: Name,
    pub decided_by: TieBreak,
}

/// The way from a client to a PoP's router, and the way back, which is often another.
#[derive(Clone, Debug, PartialEq)]
pub struct RoundTrip {
    pub pop: Name,
    pub forward: Path,
    pub back: Path,
    pub ties: Vec<Tie>,
}

/// The predicted catchment, in the order of the file's clients.
pub fn catchment(plan: &Plan, scenario: &Scenario) -> Result<Vec<Row>, BadScenario> {
    catchment_in(&Model::new(plan), scenario)
}

/// A scenario's conditions, once overloaded PoPs have reacted.
fn settled(plan: &Plan, scenario: &Scenario) -> Result<Conditions, BadScenario> {
    if plan.reacts_to_overload() { Subject::Plan(plan).settled(scenario) } else { scenario.conditions(plan) }
}

fn catchment_in(model: &Model, scenario: &Scenario) -> Result<Vec<Row>, BadScenario> {
    let conditions = settled(model.plan, scenario)?;
    let name = |node: NodeId| model.plan[node].name.clone();
    Ok(trips_under(model, conditions, scenario.address(model.plan)?, |client, trip, ties| {
        let (pop, rtt_ms) = (trip.pop.map(name), trip.rtt().map(millis));
        Row { client: name(client), pop, rtt_ms, ties, lost: trip.lost, unknown: trip.unknown }
    }))
}

/// Each client, with its paths if it gets an answer and they are certain.
pub fn round_trips(plan: &Plan, scenario: &Scenario) -> Result<Vec<(NodeId, Option<RoundTrip>)>, BadScenario> {
    each_trip(&Model::new(plan), scenario, |client, trip, ties| {
        let round_trip =
            |[forward, back]: [Path; 2]| RoundTrip { pop: plan[forward.end()].name.clone(), forward, back, ties };
        (client, trip.paths.map(round_trip))
    })
}

fn each_trip<T>(
    model: &Model,
    scenario: &Scenario,
    describe: impl Fn(NodeId, Trip, Vec<Tie>) -> T,
) -> Result<Vec<T>, BadScenario> {
    Ok(trips_under(model, scenario.conditions(model.plan)?, scenario.address(model.plan)?, describe))
}

fn trips_under<T>(
    model: &Model,
    conditions: Conditions,
    address: IpAddr,
    describe: impl Fn(NodeId, Trip, Vec<Tie>) -> T,
) -> Vec<T> {
    let plan = model.plan;
    let mut routes = Routes::to_service(model, &conditions, address);
    let mut ways_back = WaysBack::new(model, &conditions, address);
    let described = plan.clients().map(|(client, _)| {
        let trip = ways_back.trip(&mut routes, client);
        let ties = trip.paths.as_ref().map(|[forward, _]| ties(plan, &mut routes, forward)).unwrap_or_default();
        describe(client, trip, ties)
    });
    described.collect()
}

fn ties(plan: &Plan, routes: &mut Routes, path: &Path) -> Vec<Tie> {
    let name = |node: NodeId| plan[node].name.clone();
    let mut ties = Vec::new();
    for &[router, chosen] in path.nodes.array_windows() {
        for Rival { judge, next_hop, lost_by } in routes.rivals(router) {
            if let Some(end) = routes.path_from(next_hop).map(|other| other.end()).filter(|&end| end != path.end()) {
                let (router, chosen, alternative) = (name(judge), name(chosen), name(next_hop));
                ties.push(Tie { router, chosen, alternative, alternative_pop: name(end), decided_by: lost_by });
            }
        }
    }
    ties
}

fn millis(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e6
}
