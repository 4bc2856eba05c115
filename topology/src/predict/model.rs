//! A Plan, indexed for finding paths.

use std::time::Duration;

use super::routes::{Origin, Routes};
use crate::peering::Peering;
use crate::plan::{Medium, Name, NodeId, Plan, Prefix, Relation, SegmentId};

/// The nodes that a packet passes, from first to last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path {
    pub nodes: Vec<NodeId>,
    /// One way.
    pub delay: Duration,
}

/// Answers where packets go once BGP has settled.
pub struct Model<'a> {
    pub(super) plan: &'a Plan,
    /// By node: the index of the transit that it is a router of.
    pub(super) transit_of: Vec<Option<usize>>,
    /// By node: the router that does the routing for a server or a single-homed host, and the way to it.
    pub(super) gateway: Vec<Option<(NodeId, SegmentId)>>,
    /// By node: the sessions that a PoP's router or a multi-homed host has with providers, nearest first.
    pub(super) uplinks: Vec<Vec<Peering<'a>>>,
    /// By node: the sessions that a transit's router has with its other sites, nearest first.
    pub(super) mesh: Vec<Vec<Peering<'a>>>,
    /// By transit: the sessions that any of its routers has with providers, and with peers.
    pub(super) providers: Vec<Vec<Peering<'a>>>,
    pub(super) peers: Vec<Vec<Peering<'a>>>,
}

impl<'a> Model<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let mut model = Self {
            plan,
            transit_of: vec![None; plan.nodes.len()],
            gateway: vec![None; plan.nodes.len()],
            uplinks: vec![Vec::new(); plan.nodes.len()],
            mesh: vec![Vec::new(); plan.nodes.len()],
            providers: vec![Vec::new(); plan.transits.len()],
            peers: vec![Vec::new(); plan.transits.len()],
        };
        for (index, transit) in plan.transits.iter().enumerate() {
            transit.routers.iter().for_each(|router| model.transit_of[router.0] = Some(index));
        }
        for pop in &plan.pops {
            pop.servers.iter().for_each(|server| model.gateway[server.0] = Some((pop.router, pop.lan)));
        }
        for (segment, host, router) in plan.access_links() {
            model.gateway[host.node.0] = Some((router.node, segment));
        }
        let mut sessions = vec![Vec::new(); plan.nodes.len()];
        for session in &plan.sessions {
            session.speakers.iter().for_each(|speaker| sessions[speaker.node.0].push(session));
        }
        for (node, sessions) in sessions.into_iter().enumerate() {
            Peering::of(NodeId(node), sessions).into_iter().for_each(|peering| model.index(peering));
        }
        for peerings in model.mesh.iter_mut().chain(&mut model.uplinks) {
            peerings.sort_by_key(|peering| nearness(plan, peering));
        }
        model
    }

    fn index(&mut self, peering: Peering<'a>) {
        let node = peering.own.node;
        match (self.transit_of[node.0], peering.own.neighbour_is) {
            (None, Relation::Provider) => self.uplinks[node.0].push(peering),
            (Some(transit), Relation::Provider) => self.providers[transit].push(peering),
            (Some(transit), Relation::Peer) => self.peers[transit].push(peering),
            (Some(_), Relation::Internal) => self.mesh[node.0].push(peering),
            _ => {}
        }
    }

    /// Everyone's routes to a prefix, while the PoPs in `without` do not announce it.
    /// A path to it ends at a PoP's router.
    pub fn routes_to_prefix(&self, prefix: &Prefix, without: &[Name]) -> Routes<'_> {
        let origins = Origin::all_of(self.plan, prefix).into_iter();
        Routes::new(self, origins.filter(|origin| !without.contains(&self.plan[origin.router].name)))
    }

    /// The path from one node to another's own addresses, if policy allows one.
    pub fn path(&self, from: NodeId, to: NodeId) -> Option<Path> {
        let last_hop = self.gateway[to.0];
        let router = last_hop.map_or(to, |(router, _)| router);
        if from == to {
            return Some(Path::starting_at(from));
        }
        let mut path = if last_hop.is_some_and(|(_, segment)| self.plan[segment].end(from).is_some()) {
            Path::starting_at(from)
        } else {
            Routes::new(self, [Origin { router, to: None, prepend: 0 }]).path_from(from)?
        };
        if let Some((_, segment)) = last_hop {
            path.extend(self.plan, segment, to);
        }
        Some(path)
    }
}

/// BGP's last two steps, lowest first: the cost, then the neighbour's router id.
pub(super) fn nearness(plan: &Plan, peering: &Peering) -> impl Ord + use<> {
    (peering.cost(plan), plan[peering.other.node].addresses.map(|addresses| addresses.v4))
}

impl Path {
    /// The last node.
    pub fn end(&self) -> NodeId {
        *self.nodes.last().expect("a path starts somewhere")
    }

    pub(super) fn starting_at(node: NodeId) -> Self {
        Self { nodes: vec![node], delay: Duration::ZERO }
    }

    pub(super) fn extend(&mut self, plan: &Plan, over: SegmentId, to: NodeId) {
        self.delay += one_way(plan, over);
        self.nodes.push(to);
    }
}

pub(super) fn one_way(plan: &Plan, segment: SegmentId) -> Duration {
    match plan[segment].medium {
        Medium::LongHaul(line) => line.rtt / 2,
        Medium::Bridge | Medium::Exchange(_) => Duration::ZERO,
    }
}
