//! Where each client lands, and how far away that is, from the Plan alone.

mod model;
mod playbook;
mod routes;
mod scenario;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use model::{Model, Path};
pub use playbook::{Move, Play, Step, playbook};
pub use routes::{Routes, TieBreak};
pub use scenario::{BadScenario, Scenario};

use crate::plan::{Name, NodeId, Plan};

/// One client's part of a catchment. With no route, it has no PoP and no round trip.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub client: Name,
    pub pop: Option<Name>,
    pub rtt_ms: Option<f64>,
    /// The tie-breaks that the PoP rests on, in the order of the path.
    #[serde(default)]
    pub ties: Vec<Tie>,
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
    let row = |(client, trip): (NodeId, Option<RoundTrip>)| {
        let client = plan[client].name.clone();
        match trip {
            Some(RoundTrip { pop, forward, back, ties }) => {
                Row { client, pop: Some(pop), rtt_ms: Some(millis(forward.delay + back.delay)), ties }
            }
            None => Row { client, pop: None, rtt_ms: None, ties: Vec::new() },
        }
    };
    Ok(round_trips(plan, scenario)?.into_iter().map(row).collect())
}

/// Each client, with its paths if it has a route.
pub fn round_trips(plan: &Plan, scenario: &Scenario) -> Result<Vec<(NodeId, Option<RoundTrip>)>, BadScenario> {
    let model = Model::new(plan);
    let mut routes = Routes::new(&model, scenario.origins(plan)?);
    let mut trip = |client| {
        let forward = routes.path_from(client)?;
        let (router, ties) = (forward.end(), ties(plan, &mut routes, &forward));
        Some(RoundTrip { pop: plan[router].name.clone(), forward, back: model.path(router, client)?, ties })
    };
    Ok(plan.clients().map(|(client, _)| (client, trip(client))).collect())
}

fn ties(plan: &Plan, routes: &mut Routes, path: &Path) -> Vec<Tie> {
    let name = |node: NodeId| plan[node].name.clone();
    let mut ties = Vec::new();
    for &[router, chosen] in path.nodes.array_windows() {
        for (rival, decided_by) in routes.rivals(router) {
            if let Some(end) = routes.path_from(rival).map(|other| other.end()).filter(|&end| end != path.end()) {
                let (router, chosen, alternative) = (name(router), name(chosen), name(rival));
                ties.push(Tie { router, chosen, alternative, alternative_pop: name(end), decided_by });
            }
        }
    }
    ties
}

fn millis(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e6
}
