//! What an operator can do to each PoP, and which clients that sends where.

use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;

use super::routes::{Origin, Routes};
use super::{BadScenario, Model, Scenario, millis};
use crate::fault::MAX_PREPEND;
use crate::plan::{Name, NodeId, Plan};

/// Something done to one PoP, and its effect.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Play<'a> {
    pub pop: &'a Name,
    #[serde(flatten)]
    pub step: Step,
    /// How many clients the PoP has before, and after.
    pub clients_before: usize,
    pub clients_after: usize,
    /// The clients whose PoP changes. Some may come from other PoPs, since a transit that takes
    /// another route also offers another to its customers.
    pub moves: Vec<Move<'a>>,
}

/// What is done to a PoP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "action", content = "times", rename_all = "kebab-case")]
pub enum Step {
    Withdraw,
    /// This many more copies of its ASN than it announces already.
    Prepend(u8),
}

/// One client's change of PoP. `None` stands for no route.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Move<'a> {
    pub client: &'a Name,
    pub from_pop: Option<&'a Name>,
    pub to_pop: Option<&'a Name>,
    pub from_rtt_ms: Option<f64>,
    pub to_rtt_ms: Option<f64>,
}

/// For each PoP that announces in `scenario`: its withdrawal, then each count of prepends that
/// gives another catchment than one fewer does.
pub fn playbook<'a>(plan: &'a Plan, scenario: &Scenario) -> Result<Vec<Play<'a>>, BadScenario> {
    let (model, origins) = (Model::new(plan), scenario.origins(plan)?);
    let clients: Vec<NodeId> = plan.clients().map(|(id, _)| id).collect();
    let mut before = Outcome::of(&model, origins.iter().copied(), &clients);
    let (mut plays, mut ways_back) = (Vec::new(), WaysBack { model: &model, known: HashMap::new() });
    for &Origin { router, .. } in &origins {
        let after =
            |step| Outcome::of(&model, origins.iter().filter_map(|&origin| origin.after(step, router)), &clients);
        let mut outcomes = vec![(Step::Withdraw, after(Step::Withdraw))];
        // Once a count does all that the largest does, no other is worth trying.
        let utmost = after(Step::Prepend(MAX_PREPEND)).ends;
        let mut last = before.ends.clone();
        for step in (1..=MAX_PREPEND).map(Step::Prepend) {
            if last == utmost {
                break;
            }
            let outcome = after(step);
            if outcome.ends != last {
                last.clone_from(&outcome.ends);
                outcomes.push((step, outcome));
            }
        }
        for (step, mut after) in outcomes {
            let mut moves = Vec::new();
            for (index, &client) in clients.iter().enumerate() {
                if before.ends[index] != after.ends[index] {
                    let [from, to] = [&mut before, &mut after].map(|it| ways_back.round_trip(&mut it.routes, client));
                    moves.extend((from.is_some() || to.is_some()).then(|| Move::new(plan, client, from, to)));
                }
            }
            let [clients_before, clients_after] = [&before, &after].map(|it| it.clients_of(router));
            plays.push(Play { pop: &plan[router].name, step, clients_before, clients_after, moves });
        }
    }
    Ok(plays)
}

impl Origin<'_> {
    /// This announcement, once `step` is done to the PoP of `router`.
    fn after(self, step: Step, router: NodeId) -> Option<Self> {
        match step {
            _ if self.router != router => Some(self),
            Step::Withdraw => None,
            Step::Prepend(times) => Some(Self { prepend: self.prepend + times, ..self }),
        }
    }
}

/// Where one set of announcements sends the clients.
struct Outcome<'a> {
    routes: Routes<'a>,
    /// By client: a PoP's router.
    ends: Vec<Option<NodeId>>,
}

impl<'a> Outcome<'a> {
    fn of(model: &'a Model, origins: impl Iterator<Item = Origin<'a>>, clients: &[NodeId]) -> Self {
        let mut routes = Routes::new(model, origins);
        Self { ends: routes.ends_from(clients), routes }
    }

    fn clients_of(&self, router: NodeId) -> usize {
        self.ends.iter().filter(|&&end| end == Some(router)).count()
    }
}

/// The delays from PoPs' routers back to clients, which no withdrawal or prepend changes.
struct WaysBack<'a> {
    model: &'a Model<'a>,
    known: HashMap<(NodeId, NodeId), Option<Duration>>,
}

impl WaysBack<'_> {
    /// The router that `client` reaches, and its round trip.
    fn round_trip(&mut self, routes: &mut Routes, client: NodeId) -> Option<(NodeId, Duration)> {
        let forward = routes.path_from(client)?;
        let router = forward.end();
        let back = self.known.entry((router, client)).or_insert_with(|| Some(self.model.path(router, client)?.delay));
        Some((router, forward.delay + (*back)?))
    }
}

impl<'a> Move<'a> {
    fn new(plan: &'a Plan, client: NodeId, from: Option<(NodeId, Duration)>, to: Option<(NodeId, Duration)>) -> Self {
        let [from_pop, to_pop] = [from, to].map(|trip| trip.map(|(router, _)| &plan[router].name));
        let [from_rtt_ms, to_rtt_ms] = [from, to].map(|trip| trip.map(|(_, rtt)| millis(rtt)));
        Self { client: &plan[client].name, from_pop, to_pop, from_rtt_ms, to_rtt_ms }
    }
}
