//! Following a packet across the Internet: by the longest match, afresh at each router.

use std::cell::OnceCell;
use std::net::IpAddr;
use std::time::Duration;

use edgelab_topology::internet::AsId;
use edgelab_topology::plan::{Asn, NodeId, Role, SegmentId};
use ipnet::IpNet;

use super::network::{Meeting, Network, Router};
use super::ribs::{Exit, Pins, Ribs};
use super::spread::spread;
use crate::capacity::Entry;
use crate::conditions::Conditions;
use crate::convergence::{Convergence, Table};
use crate::decision::Hop;
use crate::forwarding::Outcome;
use crate::policy::{Net, Policy, Route};

/// How far a packet gets, and what becomes of it there.
pub(super) struct Journey<'a> {
    /// From the first to the last. A route server is not among them.
    pub routers: Vec<Router>,
    /// Each router that sends it out of an AS, with the link.
    pub exits: Vec<(Router, Meeting<'a>)>,
    /// What each AS on the way adds to its route's path.
    pub as_path: Vec<Asn>,
    pub delay: Duration,
    pub outcome: Outcome,
    pub entry: Option<Entry>,
}

/// One hop of a journey.
pub(super) struct Step {
    pub to: Router,
    pub delay: Duration,
    /// The link, if the Plan has it.
    pub over: Option<SegmentId>,
}

impl Journey<'_> {
    pub fn starting_at(router: Router) -> Self {
        let (exits, as_path, delay) = Default::default();
        Self { routers: vec![router], exits, as_path, delay, outcome: Outcome::Arrives, entry: None }
    }

    pub fn last(&self) -> Router {
        *self.routers.last().expect("a journey starts somewhere")
    }

    /// Where the packet arrives, if it does.
    pub fn end(&self) -> Option<Router> {
        (self.outcome == Outcome::Arrives).then(|| self.last())
    }
}

pub(super) enum Destination {
    /// The host route to a service address, which only PoPs have.
    Service(Table),
    Router(Router),
}

/// Everyone's routes to one address.
pub(super) struct Paths<'a> {
    pub network: &'a Network<'a>,
    pub conditions: Conditions,
    pub destination: Destination,
    /// For each net around the address, the longest first.
    pub layers: Vec<(Net, Ribs<'a>)>,
    pub is_settled: bool,
    default: OnceCell<Table>,
}

/// Picks among the equally good exits of an AS, in one of the layers.
pub(super) type Wish<'w> = &'w dyn Fn(usize, &Exit) -> bool;

impl<'a> Paths<'a> {
    pub fn new(network: &'a Network<'a>, conditions: Conditions, destination: Destination) -> Self {
        Self { network, conditions, destination, layers: Vec::new(), is_settled: true, default: OnceCell::new() }
    }

    /// Only the PoPs' own routes to a service address.
    pub fn without_prefixes(network: &'a Network<'a>, conditions: Conditions, address: IpAddr) -> Self {
        let service = Destination::Service(table(network, &conditions, Net::Service(address)));
        Self::new(network, conditions, service)
    }

    /// The routes of the ASes in `scope` to a service address.
    pub fn to_service(
        network: &'a Network<'a>,
        conditions: Conditions,
        address: IpAddr,
        scope: &[bool],
        pins: &'a Pins,
        favoured: Option<&Route>,
    ) -> Self {
        let mut paths = Self::without_prefixes(network, conditions, address);
        for net in paths.conditions.nets_around(network.model.plan, address) {
            let (policy, mut ribs) = (paths.policy(net), Ribs::new(network, pins, favoured.cloned()));
            let mut origins = Vec::from_iter(policy.origins.iter().map(|&node| network.router(node).id));
            origins.sort_unstable();
            origins.dedup();
            let is_settled = spread(&mut ribs, &policy, &origins, scope);
            paths.is_settled &= is_settled;
            paths.layers.push((Net::Prefix(net), ribs));
        }
        paths
    }

    pub fn policy(&self, net: IpNet) -> Policy<'a, '_> {
        self.network.policy(&self.conditions, net)
    }

    /// The index of the longest net that an AS has a route to.
    pub fn layer_of(&self, id: AsId) -> Option<usize> {
        self.layers.iter().position(|(_, ribs)| ribs.of(id).sample().is_some())
    }

    /// What a router does that has one of the Plan's own routes: a host route, or else for want of any other, the default.
    pub fn hop_by_plan(&self, router: Router) -> Option<Hop> {
        let node = self.network.node(router).filter(|_| !self.network.is_in_graph(router.id))?;
        let by_host_route = if let Destination::Service(table) = &self.destination { table.hop(node) } else { None };
        let default = || self.default.get_or_init(|| table(self.network, &self.conditions, Net::Default)).hop(node);
        by_host_route.or_else(|| self.layer_of(router.id).is_none().then(default)?.filter(|&hop| hop != Hop::Stop))
    }

    pub fn journey(&self, from: Router) -> Journey<'a> {
        self.walk(from, None, None)
    }

    /// With a `wish`, each router takes an exit that meets it if it can. With a `layer`, it goes by that net alone.
    pub fn walk(&self, from: Router, wish: Option<Wish>, layer: Option<usize>) -> Journey<'a> {
        let mut journey = Journey::starting_at(from);
        journey.outcome = loop {
            match self.step(&mut journey, wish, layer) {
                Err(outcome) => break outcome,
                Ok(Step { to, .. }) if journey.routers.contains(&to) => break Outcome::Loops,
                Ok(Step { to, delay, over }) => {
                    let pop = || self.network.node(to).filter(|&node| self.network.model.is_pop(node));
                    journey.entry = journey.entry.or_else(|| Some((over?, pop()?)));
                    journey.routers.push(to);
                    journey.delay += delay;
                }
            }
        };
        journey
    }

    /// Where a journey's last router sends the packet, or else what becomes of it there.
    pub fn step(&self, journey: &mut Journey<'a>, wish: Option<Wish>, layer: Option<usize>) -> Result<Step, Outcome> {
        let (network, plan, router) = (self.network, self.network.model.plan, journey.last());
        let node = network.node(router);
        let direct = |to: Router| Step { to, delay: router.site.delay_to(to.site), over: None };
        let inside = |site| direct(Router { site, ..router });
        let across = |over, to: NodeId| Step {
            to: network.router(to),
            delay: node.map_or(Duration::ZERO, |node| self.conditions.one_way(plan, over, [node, to])),
            over: Some(over),
        };
        if node.is_some_and(|node| self.conditions.stopped.contains(&node)) {
            return Err(Outcome::NoRoute);
        }
        match (self.hop_by_plan(router).filter(|_| layer.is_none()), layer.or_else(|| self.layer_of(router.id))) {
            (Some(Hop::Stop), _) => Err(Outcome::Arrives),
            (Some(Hop::Forward { to, over }), _) => Ok(across(over, to)),
            (None, None) => Err(Outcome::NoRoute),
            (None, Some(layer)) => match (self.choose(router, layer, wish), &self.destination) {
                (None, Destination::Service(_)) => Err(Outcome::Dropped),
                (None, &Destination::Router(home)) if home == router => Err(Outcome::Arrives),
                (None, Destination::Router(home)) => Ok(inside(home.site)),
                // Inside an AS there are no tunnels: the next router on the way chooses afresh.
                (Some((_, meeting)), _) if meeting.near != router.site => Ok(inside(meeting.near)),
                (Some((exit, meeting)), _) => {
                    let far = self.leave(journey, layer, exit, meeting, wish);
                    Ok(match meeting.peering.zip(network.node(far)) {
                        Some((peering, to)) => across(peering.session.segment, to),
                        None => direct(far),
                    })
                }
            },
        }
    }

    fn choose(&self, router: Router, layer: usize, wish: Option<Wish>) -> Option<(&Exit<'a>, Meeting<'a>)> {
        let ribs = &self.layers[layer].1;
        wish.and_then(|wish| ribs.chosen_among(router, |exit| wish(layer, exit))).or_else(|| ribs.chosen(router))
    }

    /// Notes that the last router sends the packet out of its AS, and gives the router that gets it.
    fn leave(
        &self,
        journey: &mut Journey<'a>,
        layer: usize,
        exit: &Exit,
        meeting: Meeting<'a>,
        wish: Option<Wish>,
    ) -> Router {
        let theirs = self.layers[layer].1.of(meeting.far.id).sample().map_or(0, |route| route.ases.len());
        journey.as_path.extend(exit.route.ases.iter().skip(theirs).rev());
        let from = journey
            .exits
            .last()
            .filter(|(_, last)| self.is_route_server(last.far))
            .map_or(journey.last(), |(_, last)| last.far);
        journey.exits.push((from, meeting));
        // A route server only says which member the packet goes to.
        match self.is_route_server(meeting.far).then(|| self.choose(meeting.far, layer, wish)).flatten() {
            Some((exit, meeting)) => self.leave(journey, layer, exit, meeting, wish),
            None => meeting.far,
        }
    }

    pub fn is_route_server(&self, router: Router) -> bool {
        let node = self.network.node(router);
        node.is_some_and(|node| matches!(self.network.model.plan[node].role, Role::RouteServer { .. }))
    }
}

/// For a net that goes no further than the Plan's own routers.
fn table(network: &Network, conditions: &Conditions, net: Net) -> Table {
    let mut routers = Convergence::new(Policy::new(network.model, conditions, net));
    routers.settle();
    routers.table()
}
