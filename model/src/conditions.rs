//! The state that faults leave a lab in, as far as it decides where packets go.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use edgelab_topology::changes::Changes;
use edgelab_topology::demand::Strain;
use edgelab_topology::fault::{Break, Direction, Effect, Fault, FaultState, InForce, LinkState, Part, Side, Until};
use edgelab_topology::peering::Peering;
use edgelab_topology::plan::{NodeId, Plan, Pop, SegmentId};
use ipnet::IpNet;

use super::health::Health;

/// The faults in force, once every timer has run out.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    pub changes: Changes,
    /// Whether `changes` may hold more than PoPs' prepends: on sessions, and on prefixes.
    pub sessions_changed: bool,
    pub prefixes_changed: bool,
    /// The nets that faults have named, some of which are only parts of a prefix.
    named_nets: BTreeSet<IpNet>,
    /// The nets that each router's `bird:` file names, and so may announce.
    pub files_nets: BTreeSet<(NodeId, IpNet)>,
    pub(super) health: Health,
    pub(super) strain: Strain,
    /// The nodes whose routing daemon is stopped.
    pub stopped: BTreeSet<NodeId>,
    /// The sessions that a router has found to be down, whatever the cause.
    pub closed: BTreeSet<Side>,
    /// Those that are not as the Plan has them.
    links: BTreeMap<Direction, LinkState>,
}

impl Conditions {
    /// Or the fault under which the lab would never come to rest, and why.
    pub fn of(faults: &FaultState) -> Result<Self, (&Fault, &'static str)> {
        let (changes, strain) = (Changes::of(faults), Strain::of(faults));
        let mut conditions = Self { changes, strain, links: faults.links(), ..Self::default() };
        for InForce { fault, effects } in faults.in_force() {
            effects.iter().try_for_each(|effect| conditions.note(effect)).map_err(|why| (fault, why))?;
        }
        Ok(conditions)
    }

    /// Those of the same scenario, once `faults` also holds some changes to announcements.
    pub(super) fn under(&self, faults: &FaultState) -> Self {
        let conditions = Self::of(faults).expect("no announcement keeps a lab from rest");
        Self { files_nets: self.files_nets.clone(), ..conditions }
    }

    /// Only what the faults tell routers to do. In virtual time, they find out the rest for themselves.
    pub fn of_policy(faults: &FaultState) -> Self {
        let mut conditions = Self { changes: Changes::of(faults), ..Self::default() };
        let told = faults.effects().filter(|effect| matches!(effect.part(), Part::Session(_) | Part::Offer(..)));
        told.for_each(|effect| _ = conditions.note(effect));
        conditions
    }

    /// Notes that a server does not announce an address.
    pub fn lack(&mut self, server: NodeId, address: IpAddr) {
        self.health.failed_checks.insert((server, address));
    }

    fn note(&mut self, effect: &Effect) -> Result<(), &'static str> {
        match *effect {
            Effect::Break(_, Break::Flap(_)) => return Err("routes never settle while a link flaps"),
            Effect::Loss(..) => return Err("on a lossy link, chance decides whether a session stays up"),
            Effect::Break(..) | Effect::Delay(..) | Effect::Prepend(..) | Effect::Isolate(_) => {}
            Effect::Flood(..) | Effect::Filter(..) | Effect::Slow(..) => {}
            Effect::Unplug(host) | Effect::Halt(host, _) | Effect::Duty(host, _) => _ = self.health.silent.insert(host),
            Effect::FailCheck(server, address) => _ = self.health.failed_checks.insert((server, address)),
            Effect::FailService(server, address) => _ = self.health.failed_services.insert((server, address)),
            Effect::StopRouting(_, Until::Gone) => {}
            // Graceful restart only puts this off, until the restart time has run out.
            Effect::StopRouting(node, Until::Restored) => {
                self.health.silent.insert(node);
                self.stopped.insert(node);
                self.sessions_changed = true;
            }
            Effect::Shut(_) | Effect::Graceful(_) | Effect::LocalPref(..) | Effect::BackboneLocalPref(..) => {
                self.sessions_changed = true;
            }
            Effect::Offer { net, .. } | Effect::Tag { net, .. } => {
                self.prefixes_changed = true;
                self.named_nets.insert(net);
            }
        }
        Ok(())
    }

    /// The same, once all of a PoP's servers have withdrawn.
    pub fn without(mut self, pop: &Pop) -> Self {
        self.health.silent.extend(&pop.servers);
        self
    }

    /// The same, with a PoP announcing still more copies of its ASN.
    pub fn prepending(self, pop: &Pop, more: u8) -> Self {
        Self { changes: self.changes.prepending(pop.router, more), ..self }
    }

    /// The same, once a PoP has done what its `overload` says.
    pub fn shedding(self, pop: &Pop) -> Self {
        Self { changes: self.changes.shedding(pop), prefixes_changed: true, ..self }
    }

    /// The nets that hold an address and that somebody may announce, the longest first.
    pub fn nets_around(&self, plan: &Plan, address: IpAddr) -> Vec<IpNet> {
        let known = plan.prefixes.iter().flat_map(|prefix| &prefix.nets).chain(&self.named_nets);
        let known = known.chain(self.files_nets.iter().map(|(_, net)| net));
        let mut nets: Vec<IpNet> = known.copied().filter(|net| net.contains(&address)).collect();
        nets.sort_by_key(|net| Reverse(net.prefix_len()));
        nets.dedup();
        nets
    }

    pub fn links_changed(&self) -> bool {
        !self.links.is_empty()
    }

    pub fn is_up(&self, peering: Peering) -> bool {
        let ends @ [own, other] = [peering.own.node, peering.other.node];
        let is_shut = self.changes.session(own, other).shut || self.changes.session(other, own).shut;
        let is_shut = is_shut || self.closed.contains(&(own, other));
        !is_shut && !ends.iter().any(|end| self.stopped.contains(end)) && !self.is_broken(peering.session.segment, ends)
    }

    /// In either direction, since a session needs both.
    pub fn is_broken(&self, segment: SegmentId, [one, other]: [NodeId; 2]) -> bool {
        self.drops(segment, [one, other]) || self.drops(segment, [other, one])
    }

    /// Whether nothing gets from one node of a segment to another.
    pub fn drops(&self, segment: SegmentId, ends: [NodeId; 2]) -> bool {
        self.between(segment, ends).any(|link| link.broken.is_some())
    }

    /// From one node of a segment to another.
    pub fn one_way(&self, plan: &Plan, segment: SegmentId, ends @ [from, to]: [NodeId; 2]) -> Duration {
        plan[segment].rtt(from, to) / 2 + self.between(segment, ends).map(|link| link.delay).sum()
    }

    fn between(&self, segment: SegmentId, ends: [NodeId; 2]) -> impl Iterator<Item = &LinkState> {
        Direction::between(segment, ends).into_iter().filter_map(|way| self.links.get(&way))
    }
}
