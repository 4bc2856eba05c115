//! An Internet whose ASes each hold what their neighbours last told them. The caller decides when news arrives.
//!
//! An AS is one speaker here: its routers hear news together, and each then takes the nearest exit.

mod forwarding;
mod links;
mod offers;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::net::IpAddr;
use std::time::Duration;

use edgelab_topology::internet::AsId;
use edgelab_topology::plan::{NodeId, Relation, Transit};
use ipnet::IpNet;

pub use self::forwarding::Next;
use self::links::Links;
pub use self::offers::Offer;
use super::World;
use super::network::{Network, Router};
use super::paths::Paths;
use super::ribs::{Rank, Ribs, rank};
use super::spread::MAX_TURNS;
use crate::conditions::Conditions;
use crate::policy::{Net, Policy};

/// What the ASes have told each other of one net.
struct Layer<'a> {
    /// By the link that leads to the sender.
    heard: Vec<Offer<'a>>,
    /// By AS: whether it may have told more than its customers.
    tells_all: Vec<bool>,
    /// By AS: whether its routers' routes differ in what policy does with them.
    is_mixed: Vec<bool>,
}

/// A *link* is an index for one direction between two ASes, and a *layer* an index into the nets.
pub struct Live<'a> {
    world: &'a World<'a>,
    network: &'a Network<'a>,
    address: IpAddr,
    nets: Vec<IpNet>,
    links: Links,
    paths: Paths<'a>,
    layers: Vec<Layer<'a>>,
    /// By AS: whether what it says and hears must be worked out for each of its routers.
    is_detailed: Vec<bool>,
    /// Where each AS's routers start in `routers`.
    first_routers: Vec<usize>,
    routers: Vec<Router>,
}

impl<'a> Live<'a> {
    /// No AS has a route yet. `nets` hold `address`, and the longest comes first. If a route `can_leak`, it matters
    /// which path each router holds, since a leaked route is dropped by the ASes in its path.
    pub fn new(world: &'a World<'a>, address: IpAddr, nets: Vec<IpNet>, can_leak: bool) -> Self {
        let (network, scope) = (&world.network, world.scope());
        let (links, ases) = (Links::new(network, &scope), network.len());
        let layer = |_| Layer {
            heard: vec![Offer::default(); links.len()],
            tells_all: vec![false; ases],
            is_mixed: vec![false; ases],
        };
        let mut paths = Paths::without_prefixes(network, Conditions::default(), address);
        paths.layers.extend(nets.iter().map(|&net| (Net::Prefix(net), Ribs::new(network, &world.lessons.pins, None))));
        let (first_routers, routers) = forwarding::number_routers(network, &scope);
        let (layers, is_detailed) = (nets.iter().map(layer).collect(), vec![can_leak; ases]);
        Self { world, network, address, nets, links, paths, layers, is_detailed, first_routers, routers }
    }

    pub fn world(&self) -> &'a World<'a> {
        self.world
    }

    pub fn ases(&self) -> impl Iterator<Item = AsId> + use<> {
        (0..self.network.len() as u32).map(AsId)
    }

    pub fn link_count(&self) -> usize {
        self.links.len()
    }

    /// The sender and the receiver.
    pub fn ends(&self, link: usize) -> [AsId; 2] {
        self.links.ends(link)
    }

    /// How long an update takes: that of the Plan's link, or else that between the first sites of the two ASes.
    pub fn delay(&self, link: usize) -> Duration {
        let (network, ends @ [sender, receiver]) = (self.network, self.ends(link));
        let [from, to] = ends.map(|id| network.sites(id)[0]);
        network.peerings(sender, receiver).map_or(from.delay_to(to), |sessions| {
            network.model.plan[sessions[0].session.segment].rtt(sessions[0].own.node, sessions[0].other.node) / 2
        })
    }

    /// What the Plan has of an AS, if it is a transit there.
    pub fn transit(&self, id: AsId) -> Option<&'a Transit> {
        self.network.model.plan.transit_of(*self.network.nodes(id).first()?)
    }

    pub fn is_in_graph(&self, id: AsId) -> bool {
        self.network.is_in_graph(id)
    }

    /// One for each layer.
    pub fn policies<'c>(&self, conditions: &'c Conditions) -> Vec<Policy<'a, 'c>> {
        self.nets.iter().map(|&net| self.network.policy(conditions, net)).collect()
    }

    /// Takes in new conditions. Returns the links on which that may change what is said, or may have ended a session.
    pub fn learn(&mut self, conditions: &Conditions) -> Vec<usize> {
        let (network, mut paths) =
            (self.network, Paths::without_prefixes(self.network, conditions.clone(), self.address));
        paths.layers = std::mem::take(&mut self.paths.layers);
        self.paths = paths;
        let rest = network.internet.rest;
        let mut links = Vec::new();
        for id in self.ases().filter(|&id| network.is_named(id)) {
            let is_hit = |&node: &NodeId| {
                let toward_the_rest = network.model.sessions[node.0].last();
                toward_the_rest.is_some_and(|&it| it.other.node == rest && !conditions.is_up(it))
                    || conditions.changes.session(node, rest) != Default::default()
                    || conditions.changes.offers(node, rest).next().is_some()
            };
            self.is_detailed[id.index()] |= network.nodes(id).iter().any(is_hit);
            let own = self.links.from(id).filter(|&link| self.is_detailed[id.index()] || self.links.is_in_plan(link));
            links.extend(own.flat_map(|link| [link, self.links.reverse(link)]));
        }
        links.sort_unstable();
        links.dedup();
        links
    }

    /// Has the receiver hold what came over a link. Returns whether it has to choose again.
    pub fn hear(&mut self, link: usize, layer: usize, offer: Offer<'a>) -> bool {
        let (held, [_, receiver]) = (&mut self.layers[layer].heard[self.links.reverse(link)], self.links.ends(link));
        let best = self.paths.layers[layer].1.of(receiver).exits.first().map(|exit| rank(&exit.route));
        let is_contender = |offer: &Offer| offer.rank().is_some_and(|rank| best.is_none_or(|best| rank <= best));
        let matters = is_contender(held) || is_contender(&offer);
        *held = offer;
        matters
    }

    /// Has an AS choose among what it holds. If its exits change, gives whether its path has, and the links on which
    /// it may have news.
    pub fn decide(&mut self, id: AsId, layer: usize, policy: &Policy) -> Option<(bool, Vec<usize>)> {
        let is_origin = self.is_origin(id, policy);
        let (state, rib) = (&mut self.layers[layer], self.paths.layers[layer].1.of_mut(id));
        let offers = if is_origin { &[] } else { &state.heard[self.links.from(id)] };
        let best = offers.iter().filter_map(Offer::rank).min();
        let exits = Vec::from_iter(offers.iter().flat_map(|offer| offer.exits_of_rank(best)).cloned());
        if (is_origin, &exits) == (rib.is_origin, &rib.exits) {
            return None;
        }
        let before = rib.sample().cloned();
        (rib.is_origin, rib.exits) = (is_origin, exits);
        let was_mixed = std::mem::replace(&mut state.is_mixed[id.index()], rib.is_mixed());
        let is_news = was_mixed || before.as_ref() != rib.sample();
        let has_new_path = before.as_ref().map(|route| &route.ases) != rib.sample().map(|route| &route.ases);
        // Only an AS that the file or a fault names can leak.
        state.tells_all[id.index()] |= self.network.is_named(id) || rib.exits.iter().any(|it| it.route.paid_for);
        let tells_all = state.tells_all[id.index()];
        let listens = |&link: &usize| {
            (tells_all || self.links.neighbour(link).is == Relation::Customer)
                && (is_news || self.is_detailed(link, layer))
        };
        Some((has_new_path, self.links.from(id).filter(listens).collect()))
    }

    /// Runs BGP with no delay until it comes to rest, if it does, and calls `tell` with each link, layer and update.
    /// The ASes with the best routes go first, so that most decide only once.
    pub fn settle(&mut self, policies: &[Policy], mut tell: impl FnMut(usize, usize, &Offer<'a>)) -> bool {
        const FIRST: Rank = (Reverse(u32::MAX), 0);
        for (layer, policy) in policies.iter().enumerate() {
            let origins = policy.origins.iter().map(|&node| Reverse((FIRST, self.network.router(node).id)));
            let (mut queue, mut due) = (BinaryHeap::from_iter(origins), vec![None; self.network.len()]);
            queue.iter().for_each(|Reverse((turn, id))| due[id.index()] = Some(*turn));
            let mut turns = 0..MAX_TURNS * due.len();
            while let Some(Reverse((turn, id))) = queue.pop() {
                if due[id.index()].take_if(|due| *due == turn).is_none() {
                    continue;
                } else if turns.next().is_none() {
                    return false;
                }
                for link in self.decide(id, layer, policy).unwrap_or_default().1 {
                    let (offer, [_, receiver]) = (self.offer(link, layer, policy), self.ends(link));
                    let turn = offer.rank().unwrap_or(FIRST);
                    tell(link, layer, &offer);
                    if self.hear(link, layer, offer) && due[receiver.index()].is_none_or(|due| turn < due) {
                        due[receiver.index()] = Some(turn);
                        queue.push(Reverse((turn, receiver)));
                    }
                }
            }
        }
        true
    }

    fn is_origin(&self, id: AsId, policy: &Policy) -> bool {
        self.network.nodes(id).iter().any(|node| policy.origins.contains(node))
    }

    /// Whether an AS has begun or ceased to announce a net as its own, and has yet to act on that.
    pub fn is_new_origin(&self, id: AsId, layer: usize, policy: &Policy) -> bool {
        self.is_origin(id, policy) != self.paths.layers[layer].1.of(id).is_origin
    }

    pub fn has_route(&self, id: AsId, layer: usize) -> bool {
        self.paths.layers[layer].1.of(id).sample().is_some()
    }
}
