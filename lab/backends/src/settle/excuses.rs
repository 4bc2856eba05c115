//! What the faults in force keep a lab from, so that the wait for it to converge can leave that out.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use edgelab_render::bird::protocol_name;
use edgelab_topology::Plan;
use edgelab_topology::changes::whole_as;
use edgelab_topology::fault::{Break, Effect, FaultState, Part};
use edgelab_topology::igp::{HELLO_INTERVAL, MIN_LS_INTERVAL};
use edgelab_topology::plan::{NodeId, Role};

#[derive(Default)]
pub struct Excuses {
    /// Those that are stopped, or out of service.
    pub nodes: BTreeSet<NodeId>,
    /// For each router, the neighbours that it may lack, by every word that a daemon has for them.
    neighbours: BTreeMap<NodeId, BTreeSet<String>>,
    /// Whether routes may never stop changing.
    pub is_restless: bool,
    /// How long an IGP may sit on news unseen. A whole one is checked against its shortest ways instead.
    pub igp_hold: Duration,
}

impl Excuses {
    pub fn of(plan: &Plan, faults: &FaultState) -> Self {
        let mut excuses = Self::default();
        // A session gets over a longer delay, and load ends none.
        let is_harmless = |it: &Effect| {
            matches!(it, Effect::Delay(..) | Effect::FailService(..) | Effect::Flood(..) | Effect::Slow(..))
        };
        for effect in faults.effects().filter(|effect| !is_harmless(effect)) {
            excuses.is_restless |= matches!(effect, Effect::Break(_, Break::Flap(_)) | Effect::Loss(..));
            let ended = Vec::from_iter(plan.sessions.iter().filter(|session| effect.can_end(session)));
            if let Part::Node(node) | Part::Address(node, _) = effect.part()
                && (!ended.is_empty() || !matches!(plan[node].role, Role::PopRouter { .. }))
            {
                excuses.nodes.insert(node);
            }
            for session in ended {
                let ends = session.speakers.iter().filter_map(|speaker| plan[session.segment].end(speaker.node));
                let addresses = ends.flat_map(|end| [end.addresses.v4.to_string(), end.link_local().to_string()]);
                let mut routers = Vec::from_iter(session.speakers.iter().map(|speaker| speaker.node));
                if plan.joins_sites(session) {
                    (routers, excuses.igp_hold) = (whole_as(plan, routers[0]), MIN_LS_INTERVAL + HELLO_INTERVAL);
                }
                let names = routers.iter().flat_map(|&it| [plan[it].name.to_string(), protocol_name(plan, it)]);
                let words = Vec::from_iter(names.chain(addresses));
                routers.iter().for_each(|&it| excuses.neighbours.entry(it).or_default().extend(words.iter().cloned()));
            }
        }
        excuses
    }

    /// For something that a router says is down. Its last word is the neighbour.
    pub fn cover(&self, router: NodeId, down: &str) -> bool {
        self.neighbours.get(&router).zip(down.rsplit(' ').next()).is_some_and(|(all, word)| all.contains(word))
    }
}
