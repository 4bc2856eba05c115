//! Where each client lands, and how far away that is, from the Plan alone.

mod model;
mod routes;

use serde::{Deserialize, Serialize};

pub use model::{Model, Path};
pub use routes::Routes;

use crate::plan::{Name, NodeId, Plan, Prefix};
use crate::suggest::did_you_mean;
use crate::yaml::quote;

/// What to predict.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scenario {
    /// The prefix's name. By default, the Plan's first.
    pub prefix: Option<String>,
    /// PoPs that have withdrawn it.
    pub without: Vec<String>,
}

/// One client's part of a catchment. With no route, it has no PoP and no round trip.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub client: Name,
    pub pop: Option<Name>,
    pub rtt_ms: Option<f64>,
}

/// The way from a client to a PoP's router, and the way back, which is often another.
#[derive(Clone, Debug, PartialEq)]
pub struct RoundTrip {
    pub pop: Name,
    pub forward: Path,
    pub back: Path,
}

/// A scenario names something that the lab does not have.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadScenario(String);

/// The predicted catchment, in the order of the file's clients.
pub fn catchment(plan: &Plan, scenario: &Scenario) -> Result<Vec<Row>, BadScenario> {
    let row = |(client, trip): (NodeId, Option<RoundTrip>)| Row {
        client: plan[client].name.clone(),
        rtt_ms: trip.as_ref().map(|trip| (trip.forward.delay + trip.back.delay).as_nanos() as f64 / 1e6),
        pop: trip.map(|trip| trip.pop),
    };
    Ok(round_trips(plan, scenario)?.into_iter().map(row).collect())
}

/// Each client, with its paths if it has a route.
pub fn round_trips(plan: &Plan, scenario: &Scenario) -> Result<Vec<(NodeId, Option<RoundTrip>)>, BadScenario> {
    let model = Model::new(plan);
    let mut routes = model.routes_to_prefix(scenario.prefix(plan)?, &scenario.withdrawn(plan)?);
    let mut trip = |client| {
        let forward = routes.path_from(client)?;
        let router = *forward.nodes.last()?;
        Some(RoundTrip { pop: plan.pop_of(router)?.name.clone(), forward, back: model.path(router, client)? })
    };
    Ok(plan.clients().map(|(client, _)| (client, trip(client))).collect())
}

impl Scenario {
    /// The prefix that the scenario is about.
    pub fn prefix<'a>(&self, plan: &'a Plan) -> Result<&'a Prefix, BadScenario> {
        let name = self.prefix.as_deref().or(plan.prefixes.first().map(|first| &*first.name)).unwrap_or_default();
        find(plan, "prefix", name, &plan.prefixes, |prefix| &prefix.name)
    }

    fn withdrawn(&self, plan: &Plan) -> Result<Vec<Name>, BadScenario> {
        self.without.iter().map(|name| Ok(find(plan, "PoP", name, &plan.pops, |pop| &pop.name)?.name.clone())).collect()
    }
}

fn find<'a, T>(
    plan: &Plan,
    kind: &str,
    name: &str,
    among: &'a [T],
    name_of: fn(&T) -> &Name,
) -> Result<&'a T, BadScenario> {
    among.iter().find(|item| name_of(item).eq_ignore_ascii_case(name)).ok_or_else(|| {
        let hint = did_you_mean(name, among.iter().map(|item| &**name_of(item)));
        BadScenario(format!("lab `{}` has no {kind} {}{hint}", plan.name, quote(name)))
    })
}
