//! The state that faults leave a lab in, as far as it decides where packets go.

use std::collections::BTreeSet;
use std::time::Duration;

use ipnet::IpNet;

use crate::changes::Changes;
use crate::fault::{Fault, Target, Verb};
use crate::peering::Peering;
use crate::plan::{NodeId, Plan, Pop, SegmentId};

/// The extra copies of its ASN that a PoP below `min_healthy` announces.
pub const WEAK_PREPEND: u8 = 3;

/// The faults in force, once every timer has run out.
#[derive(Clone, Debug, Default)]
pub(super) struct Conditions {
    pub changes: Changes,
    /// Whether `changes` may hold more than PoPs' prepends: on sessions, and on prefixes.
    pub sessions_changed: bool,
    pub prefixes_changed: bool,
    /// The nets that faults have named, some of which are only parts of a prefix.
    pub named_nets: BTreeSet<IpNet>,
    /// The nets that each router's `bird:` file names, and so may announce.
    pub files_nets: BTreeSet<(NodeId, IpNet)>,
    /// The servers that announce nothing.
    silent: BTreeSet<NodeId>,
    /// The links and ports that pass nothing.
    broken: Vec<Target>,
    /// The links and ports with a longer round trip, the latest last.
    slowed: Vec<(Target, Duration)>,
}

impl Conditions {
    /// Takes in a fault, or says why the lab would never come to rest under it.
    pub fn apply(&mut self, plan: &Plan, fault: &Fault) -> Result<(), &'static str> {
        let target = &fault.target;
        self.changes.apply(plan, fault);
        match (fault.verb, target) {
            (_, Target::Route(route)) => {
                self.prefixes_changed = true;
                self.named_nets.extend(route.net);
            }
            (Verb::Withdraw | Verb::Drain | Verb::Crash | Verb::Freeze, _) | (Verb::Cut, Target::Server(_)) => {
                self.silent.extend(target.servers(plan));
            }
            (Verb::Cut | Verb::Blackhole, _) => self.broken.extend(target.parts(plan)),
            (Verb::Delay(rtt), _) => self.slowed.extend(target.parts(plan).into_iter().map(|part| (part, rtt))),
            (Verb::Flap(_), _) => return Err("routes never settle while a link flaps"),
            (Verb::Loss(_), _) => return Err("on a lossy link, chance decides whether a session stays up"),
            (Verb::Shutdown | Verb::GracefulShutdown | Verb::LocalPref(_), _) => self.sessions_changed = true,
            (Verb::Restore, _) => {
                let (servers, parts) = (target.servers(plan), target.parts(plan));
                self.silent.retain(|server| !servers.contains(server));
                self.broken.retain(|part| !parts.contains(part));
                self.slowed.retain(|(part, _)| !parts.contains(part));
            }
            (Verb::Prepend(_) | Verb::Announce(_) | Verb::Leak | Verb::Isolate, _) => {}
        }
        Ok(())
    }

    /// The same, once all of a PoP's servers have withdrawn.
    pub fn without(mut self, pop: &Pop) -> Self {
        self.silent.extend(&pop.servers);
        self
    }

    /// The same, with a PoP announcing still more copies of its ASN.
    pub fn prepending(self, pop: &Pop, more: u8) -> Self {
        Self { changes: self.changes.prepending(pop.router, more), ..self }
    }

    pub fn links_changed(&self) -> bool {
        !self.broken.is_empty() || !self.slowed.is_empty()
    }

    /// The copies of its ASN that a PoP adds for want of healthy servers. `None` if it has none, and so is silent.
    pub fn weakness(&self, pop: &Pop) -> Option<u8> {
        let healthy = pop.servers.iter().filter(|server| !self.silent.contains(server)).count();
        (healthy > 0).then_some(if healthy < pop.min_healthy { WEAK_PREPEND } else { 0 })
    }

    pub fn is_up(&self, peering: Peering) -> bool {
        let ends @ [own, other] = [peering.own.node, peering.other.node];
        let is_shut = self.changes.session(own, other).shut || self.changes.session(other, own).shut;
        !is_shut && !self.is_broken(peering.session.segment, ends)
    }

    pub fn is_broken(&self, segment: SegmentId, ends: [NodeId; 2]) -> bool {
        parts(segment, ends).iter().any(|part| self.broken.contains(part))
    }

    /// From one node of a segment to another.
    pub fn one_way(&self, plan: &Plan, segment: SegmentId, ends @ [from, to]: [NodeId; 2]) -> Duration {
        let added = |part: &Target| self.slowed.iter().rfind(|(slow, _)| slow == part).map(|&(_, rtt)| rtt);
        (plan[segment].rtt(from, to) + parts(segment, ends).iter().filter_map(added).sum()) / 2
    }
}

/// The targets that a frame may pass between two nodes: a link, or their ports on an exchange.
fn parts(segment: SegmentId, ends: [NodeId; 2]) -> [Target; 3] {
    let [one, other] = ends.map(|member| Target::Port { exchange: segment, member });
    [Target::Link(segment), one, other]
}
