//! A Plan, indexed for finding paths.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::time::Duration;

use edgelab_base::Name;
use edgelab_topology::igp::{Igp, Way};
use edgelab_topology::peering::Peering;
use edgelab_topology::plan::{NodeId, Plan, Pop, Prefix, Relation, Roa, Role, SegmentId, Speaker};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

/// The nodes that a packet passes, from first to last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path {
    pub nodes: Vec<NodeId>,
    /// One way.
    pub delay: Duration,
}

/// Answers where packets go once BGP has settled.
pub struct Model<'a> {
    pub plan: &'a Plan,
    pub(super) pops: HashMap<&'a Name, &'a Pop>,
    /// Whether [`super::plain`] suits the Plan.
    pub(super) is_plain: bool,
    /// Whether any session has an `accept`.
    pub(super) has_prefix_lists: bool,
    /// The routers with a `bird:` file.
    pub(super) customised: Vec<NodeId>,
    /// The nodes that choose routes, sorted.
    pub(super) speakers: Vec<NodeId>,
    /// By node: its sessions, but for those inside a PoP or a transit.
    pub(super) sessions: Vec<Vec<Peering<'a>>>,
    /// By node: the index of the transit that it is a router of.
    pub(super) transit_of: Vec<Option<usize>>,
    /// By node: the router that does the routing for a server or a single-homed host, and the way to it.
    pub gateway: Vec<Option<(NodeId, SegmentId)>>,
    /// By node: the sessions that a PoP's router or a multi-homed host has with providers, nearest first.
    pub(super) uplinks: Vec<Vec<Peering<'a>>>,
    /// By transit: its backbone links, from each end.
    pub(super) backbones: Vec<Vec<Peering<'a>>>,
    /// By transit: the sessions that any of its routers has with providers, and with peers.
    pub(super) providers: Vec<Vec<Peering<'a>>>,
    pub(super) peers: Vec<Vec<Peering<'a>>>,
    roas: OnceCell<Vec<Roa>>,
    /// By transit.
    igps: Vec<Option<Igp<'a>>>,
    /// By node: the IGP's way from a transit's router to each of its other sites while no link is down, nearest first.
    pub ways: Vec<Vec<Way<'a>>>,
    /// By node.
    cones: Vec<OnceCell<Vec<IpNet>>>,
}

impl<'a> Model<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let mut model = Self {
            plan,
            pops: plan.pops.iter().map(|pop| (&pop.name, pop)).collect(),
            is_plain: suits_plan(plan),
            has_prefix_lists: plan.sessions.iter().flat_map(|it| &it.speakers).any(|it| it.accept.is_some()),
            customised: plan.each_node().filter(|(_, node)| node.bird.is_some()).map(|(id, _)| id).collect(),
            speakers: Vec::new(),
            sessions: vec![Vec::new(); plan.nodes.len()],
            roas: OnceCell::new(),
            cones: vec![OnceCell::new(); plan.nodes.len()],
            transit_of: vec![None; plan.nodes.len()],
            gateway: vec![None; plan.nodes.len()],
            uplinks: vec![Vec::new(); plan.nodes.len()],
            backbones: vec![Vec::new(); plan.transits.len()],
            igps: plan.transits.iter().map(|transit| Igp::of(plan, *transit.routers.first()?)).collect(),
            ways: Vec::new(),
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
        let routers = plan.each_node().filter(|(id, node)| node.asn.is_some() && model.gateway[id.0].is_none());
        model.speakers = routers.map(|(id, _)| id).collect();
        let mut sessions = vec![Vec::new(); plan.nodes.len()];
        for session in &plan.sessions {
            session.speakers.iter().for_each(|speaker| sessions[speaker.node.0].push(session));
        }
        for (node, sessions) in sessions.into_iter().enumerate() {
            Peering::of(NodeId(node), sessions).into_iter().for_each(|peering| model.index(peering));
        }
        for peerings in &mut model.uplinks {
            peerings.sort_by_key(|&peering| nearness(plan, &across(plan, peering)));
        }
        model.ways = plan.each_node().map(|(node, _)| model.ways_over(node, |_| true)).collect();
        model
    }

    fn index(&mut self, peering: Peering<'a>) {
        let node = peering.own.node;
        if peering.own.neighbour_is != Relation::Internal {
            self.sessions[node.0].push(peering);
        }
        match (self.transit_of[node.0], peering.own.neighbour_is) {
            (None, Relation::Provider) => self.uplinks[node.0].push(peering),
            (Some(transit), Relation::Provider) => self.providers[transit].push(peering),
            (Some(transit), Relation::Peer) => self.peers[transit].push(peering),
            (Some(transit), Relation::Internal) => self.backbones[transit].push(peering),
            _ => {}
        }
    }

    pub fn is_pop(&self, node: NodeId) -> bool {
        matches!(self.plan[node].role, Role::PopRouter { .. })
    }

    /// The routers of the transit that `node` is one of, if it is.
    pub(super) fn sites(&self, node: NodeId) -> &'a [NodeId] {
        self.transit_of[node.0].map_or(&[], |transit| &self.plan.transits[transit].routers)
    }

    /// The IGP's ways from a transit's router over the links that are up, nearest first.
    pub fn ways_over(&self, router: NodeId, is_up: impl Fn(Peering) -> bool) -> Vec<Way<'a>> {
        let igp = |transit: usize| self.igps[transit].as_ref();
        let mut ways = self.transit_of[router.0].and_then(igp).map(|igp| igp.ways(router, is_up)).unwrap_or_default();
        ways.sort_by_key(|way| nearness(self.plan, way));
        ways
    }

    pub(super) fn roas(&self) -> &[Roa] {
        self.roas.get_or_init(|| self.plan.roas())
    }

    pub(super) fn cone(&self, node: NodeId) -> &[IpNet] {
        self.cones[node.0].get_or_init(|| self.plan.cone(node))
    }
}

/// The address that a catchment is measured at.
pub(super) fn first_address(prefix: &Prefix) -> IpAddr {
    prefix.addresses().next().expect("a prefix has a net")
}

/// What decides between routes that policy, path length and distance leave equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TieBreak {
    /// The order in which the file lists the router's providers.
    ProviderOrder,
    RouterId,
}

impl TieBreak {
    /// Why the route over `loser` lost, unless it was by distance.
    pub(super) fn between(plan: &Plan, winner: &Way, loser: &Way) -> Option<Self> {
        let distance = |&Way { first, cost, .. }: &Way| match first.own.neighbour_is {
            Relation::Internal => cost.into(),
            _ if first.own.cost.is_some() => cost.into(),
            _ => (plan[first.session.segment].rtt(first.own.node, first.other.node) / 2).as_micros(),
        };
        let rule = if winner.cost < loser.cost { Self::ProviderOrder } else { Self::RouterId };
        (distance(loser) <= distance(winner)).then_some(rule)
    }
}

/// The way to a neighbour that is one link away.
pub(super) fn across<'a>(plan: &Plan, peering: Peering<'a>) -> Way<'a> {
    Way { to: peering.other.node, cost: peering.cost(plan), first: peering }
}

/// BGP's last two steps, lowest first: the cost, then the router id of whoever sent the route.
pub(super) fn nearness(plan: &Plan, way: &Way) -> impl Ord + use<> {
    (way.cost, plan[way.to].addresses.map(|addresses| addresses.v4))
}

impl Path {
    /// The last node.
    pub fn end(&self) -> NodeId {
        *self.nodes.last().expect("a path starts somewhere")
    }

    pub(super) fn starting_at(node: NodeId) -> Self {
        Self { nodes: vec![node], delay: Duration::ZERO }
    }

    pub(super) fn extend(&mut self, to: NodeId, delay: Duration) {
        self.delay += delay;
        self.nodes.push(to);
    }
}

/// Whether a Plan has only transits, each an AS of its own, and their customers, with the usual policy.
pub(super) fn suits_plan(plan: &Plan) -> bool {
    let is_usual = |speaker: &Speaker| {
        let is_pop = matches!(plan[speaker.node].role, Role::PopRouter { .. });
        let is_known = match speaker.neighbour_is {
            Relation::Customer | Relation::Peer => !is_pop,
            Relation::Provider | Relation::Internal => true,
            Relation::RouteServer | Relation::Member | Relation::Backbone => false,
        };
        is_known && speaker.local_pref == speaker.neighbour_is.usual_local_pref() && speaker.communities.is_empty()
    };
    let asns: HashSet<_> = plan.transits.iter().map(|transit| Some(transit.asn)).collect();
    asns.len() == plan.transits.len()
        && plan.pops.iter().all(|pop| !asns.contains(&plan[pop.router].asn))
        && plan.nodes.iter().all(|node| node.bird.is_none())
        && plan.sessions.iter().flat_map(|session| &session.speakers).all(is_usual)
}
