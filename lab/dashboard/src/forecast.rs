//! What the model expects of each client: for previews, for a replay's paths, and to tell which action is a client's.

use std::collections::BTreeSet;

use edgelab_base::Name;
use edgelab_model::{Row, Scenario};
use edgelab_topology::Plan;
use edgelab_topology::fault::{Break, Effect, Fault, FaultState, Part};
use edgelab_topology::plan::{NodeId, Role};
use serde::Serialize;

/// One client, once routes have settled.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Expected {
    pub client: Name,
    pub pop: Option<Name>,
    pub rtt_ms: Option<f64>,
    /// Empty if it gets no answer, or the model cannot tell.
    pub path: Vec<Name>,
    #[serde(skip)]
    way_back: Vec<Name>,
    pub unknown: Option<String>,
}

/// A lab's faults, and what is expected under them.
#[derive(Clone)]
pub struct Forecast {
    pub faults: FaultState,
    /// In the order of the clients.
    pub clients: Vec<Expected>,
}

/// What one action is expected to bear on.
#[derive(Clone, Debug, Default)]
pub struct Bearing {
    /// For each client: whether it may notice, and the PoP that it should then have.
    pub clients: Vec<(bool, Option<Name>)>,
    /// The nodes whose events it may cause.
    pub nodes: BTreeSet<Name>,
}

/// Whether routes never settle under an effect, or only by chance.
pub fn is_chancy(effect: &Effect) -> bool {
    matches!(effect, Effect::Break(_, Break::Flap(_)) | Effect::Loss(..))
}

impl Forecast {
    /// A link that flaps or loses frames is taken for one that works.
    pub fn under(plan: &Plan, faults: FaultState) -> Self {
        let mut scenario = Scenario { in_force: faults.clone(), ..Scenario::default() };
        for held in faults.in_force().iter().filter(|held| held.effects.iter().any(is_chancy)) {
            scenario.in_force.apply(plan, &held.fault.lift());
        }
        let rows = edgelab_model::catchment(plan, &scenario).expect("routes settle under all other faults");
        let trips = edgelab_model::round_trips(plan, &scenario).expect("routes settle under all other faults");
        let names = |nodes: &[NodeId]| nodes.iter().map(|&node| plan[node].name.clone()).collect();
        let clients = rows.into_iter().zip(trips).map(|(Row { client, pop, rtt_ms, unknown, .. }, (_, trip))| {
            let trip = trip.filter(|trip| Some(&trip.pop) == pop.as_ref());
            let (path, way_back) = trip.map(|it| (names(&it.forward.nodes), names(&it.back.nodes))).unwrap_or_default();
            Expected { client, pop, rtt_ms, path, way_back, unknown }
        });
        Self { faults, clients: clients.collect() }
    }

    /// Moves on to what is expected after one more action.
    pub fn take(&mut self, plan: &Plan, fault: &Fault) -> Bearing {
        let mut faults = self.faults.clone();
        let changed = faults.apply(plan, fault);
        faults.end_brief();
        let before = std::mem::replace(self, Self::under(plan, faults));
        let touched = Vec::from_iter(changed.iter().map(|effect| touched_by(plan, effect)));
        let mut bearing = Bearing { clients: Vec::new(), nodes: touched.iter().flatten().cloned().collect() };
        let hosts = changed.iter().filter_map(|effect| effect.part().node());
        bearing.nodes.extend(hosts.map(|node| plan[node].name.clone()));
        for (old, new) in before.clients.iter().zip(&self.clients) {
            let crosses = |node: &Name| old.path.contains(node) || old.way_back.contains(node);
            let notices = old != new || new.unknown.is_some() || touched.iter().any(|nodes| nodes.iter().all(crosses));
            bearing.clients.push((notices, new.pop.clone()));
            bearing.nodes.extend([&old.path, &new.path].into_iter().flatten().filter(|_| old != new).cloned());
        }
        bearing
    }
}

/// A packet meets an effect if it crosses all of these routers. A flood has none, since it can reach anybody.
fn touched_by(plan: &Plan, effect: &Effect) -> Vec<Name> {
    let nodes = match effect.part() {
        _ if matches!(effect, Effect::Flood(..)) => Vec::new(),
        Part::Link(link) => link.ends(plan).into(),
        Part::Session((one, other)) | Part::Offer((one, other), _) => vec![one, other],
        part => Vec::from_iter(part.node().map(|node| plan.pop_of(node).map_or(node, |pop| pop.router))),
    };
    let is_exchange = |node: NodeId| matches!(plan[node].role, Role::RouteServer { .. });
    nodes.into_iter().filter(|&node| !is_exchange(node)).map(|node| plan[node].name.clone()).collect()
}

#[cfg(test)]
mod tests {
    use edgelab_topology::Source;

    use super::*;

    #[test]
    fn an_action_bears_on_the_clients_that_it_moves_or_whose_way_it_is_on() {
        let world = Source::new("world.yaml", include_str!("../../../topology/examples/world.yaml").into());
        let plan = edgelab_model::load(&world).unwrap();
        let mut forecast = Forecast::under(&plan, FaultState::default());
        for (words, expected) in [
            ("loss lhr 2%", "dublin"),
            ("crash lhr-1", "dublin"),
            ("blackhole lhr", "dublin"),
            ("delay lhr 40ms", ""),
            ("cut syd", "auckland"),
            ("restore lhr", "dublin"),
        ] {
            let bearing = forecast.take(&plan, &Fault::parse(words, &plan).unwrap());
            let own = forecast.clients.iter().zip(bearing.clients).filter(|(_, (notices, _))| *notices);
            let names = Vec::from_iter(own.map(|(it, _)| &*it.client).filter(|&name| name != "sao-paulo"));
            assert_eq!(names.join(" "), expected, "{words}");
        }
    }
}
