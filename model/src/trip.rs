//! A client's packet out to a PoP, and the reply back.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use edgelab_topology::plan::NodeId;

use super::capacity::Arrival;
use super::conditions::Conditions;
use super::forwarding::{Journey, Outcome};
use super::model::{Model, Path};
use super::routes::Routes;

/// What the model can say of one client.
#[derive(Clone, Debug, Default)]
pub(super) struct Trip {
    /// The router of the PoP that answers, if one surely does.
    pub pop: Option<NodeId>,
    /// Where its packets end, even if no answer comes back.
    pub arrival: Option<Arrival>,
    /// Out and back, if both are certain.
    pub paths: Option<[Path; 2]>,
    /// Why there is no answer, unless the client simply has no route.
    pub lost: Option<String>,
    /// Why the PoP or the paths cannot be told.
    pub unknown: Option<String>,
}

impl Trip {
    pub fn rtt(&self) -> Option<Duration> {
        self.paths.as_ref().map(|[forward, back]| forward.delay + back.delay)
    }
}

/// The routes back to clients, which no change to a prefix alters.
pub(super) struct WaysBack<'a> {
    model: &'a Model<'a>,
    conditions: &'a Conditions,
    /// The service address that the replies come from.
    address: IpAddr,
    /// By the router that announces a client's address.
    routes: HashMap<NodeId, Routes<'a>>,
}

impl<'a> WaysBack<'a> {
    pub fn new(model: &'a Model<'a>, conditions: &'a Conditions, address: IpAddr) -> Self {
        Self { model, conditions, address, routes: HashMap::new() }
    }

    /// From `client` by `routes`, and back.
    pub fn trip(&mut self, routes: &mut Routes, client: NodeId) -> Trip {
        let Self { model, conditions, .. } = *self;
        let (forward, outward_doubt) = (routes.journey_from(client), routes.uncertainty_from(client));
        if let Some(doubt) = outward_doubt.as_ref().filter(|doubt| doubt.of_end) {
            return Trip { unknown: Some(doubt.why.to_string()), ..Trip::default() };
        }
        let Some(pop) = forward.end() else {
            let lost = (forward.outcome != Outcome::NoRoute).then(|| format!("its packet {}", self.loss(&forward)));
            return Trip { lost, ..Trip::default() };
        };

        let arrival = Some(Arrival { pop, entry: forward.entry });
        let lost = |why| Trip { arrival, lost: Some(why), ..Trip::default() };
        let by_chance = match conditions.health.service_at(model.plan, pop, self.address) {
            Ok(doubt) => doubt,
            Err(why) => return lost(why),
        };

        let access = model.gateway[client.0];
        let home = access.map_or(client, |(router, _)| router);
        let homeward = self.routes.entry(home).or_insert_with(|| Routes::to_router(model, conditions, home));
        let (mut back, homeward_doubt) = (homeward.journey_from(pop), homeward.uncertainty_from(pop));
        if back.end().is_none() && homeward_doubt.is_none() {
            return lost(format!("the reply from {} {}", model.plan[pop].name, self.loss(&back)));
        }
        if access.is_some_and(|(_, segment)| conditions.drops(segment, [home, client])) {
            let (pop, home) = (&model.plan[pop].name, &model.plan[home].name);
            return lost(format!("the reply from {pop} is lost on the link from {home}"));
        }
        let unknown = (outward_doubt.map(|doubt| format!("the way out: {}", doubt.why)))
            .or_else(|| homeward_doubt.map(|doubt| format!("the way back: {}", doubt.why)));
        let unknown = unknown.or(by_chance);
        if let Some((_, segment)) = access {
            back.path.extend(client, conditions.one_way(model.plan, segment, [home, client]));
        }
        Trip {
            pop: Some(pop),
            arrival,
            paths: unknown.is_none().then_some([forward.path, back.path]),
            lost: None,
            unknown,
        }
    }

    fn loss(&self, journey: &Journey) -> String {
        journey.outcome.at(&self.model.plan[journey.path.end()].name)
    }
}
