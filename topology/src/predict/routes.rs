//! BGP's choice of a route to one destination.
//!
//! BIRD compares, in order: local preference, AS path length, eBGP over iBGP, cost, and router id.
//! A transit's routers are meshed, so they all agree on the first two, which leave the transit a
//! set of equally good exits. The other three are each router's own choice among those exits.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use super::model::{Model, Path};
use crate::peering::Peering;
use crate::plan::NodeId;

/// A router that announces the destination.
pub(super) struct Origin<'a> {
    pub router: NodeId,
    /// The neighbours that hear it, if not all do.
    pub to: Option<&'a [NodeId]>,
    pub prepend: u8,
}

/// The routes that tie on local preference and on path length.
#[derive(Clone, Default)]
struct Best<'a> {
    local_pref: u32,
    length: u32,
    exits: Vec<Peering<'a>>,
}

/// Everyone's routes to one destination, worked out as far as the paths asked for need.
pub struct Routes<'a> {
    model: &'a Model<'a>,
    origins: Vec<NodeId>,
    /// The transit router that originates the destination, if one does.
    home: Option<NodeId>,
    /// By transit: its own route, or its best from customers. Only these go to peers and providers.
    from_below: Vec<Option<Best<'a>>>,
    /// By transit: its best from peers or providers, once that has been looked for.
    from_others: Vec<Option<Option<Best<'a>>>>,
}

/// Offers a route with a path of `length` over `exit`. Returns whether it beats all before it.
fn offer<'a>(best: &mut Option<Best<'a>>, exit: Peering<'a>, length: u32) -> bool {
    let local_pref = exit.own.local_pref.unwrap_or_default();
    let rank = |best: &Best| (local_pref, Reverse(length)).cmp(&(best.local_pref, Reverse(best.length)));
    match (best.as_ref().map(rank), best) {
        (Some(Ordering::Less), _) => false,
        (Some(Ordering::Equal), Some(best)) => {
            best.exits.push(exit);
            false
        }
        (_, best) => {
            *best = Some(Best { local_pref, length, exits: vec![exit] });
            true
        }
    }
}

/// The length of a path once the neighbour has sent it over `peering`.
fn lengthened(length: u32, peering: Peering) -> u32 {
    length + 1 + u32::from(peering.other.prepend)
}

impl<'a> Routes<'a> {
    /// Spreads the announcements up from customers to providers, shortest paths first.
    pub(super) fn new<'o>(model: &'a Model<'a>, origins: impl IntoIterator<Item = Origin<'o>>) -> Self {
        let transits = model.plan.transits.len();
        let (from_below, from_others) = (vec![None; transits], vec![None; transits]);
        let mut routes = Self { model, origins: Vec::new(), home: None, from_below, from_others };
        let mut queue = BinaryHeap::new();
        for Origin { router, to, prepend } in origins {
            routes.origins.push(router);
            if let Some(transit) = model.transit_of[router.0] {
                routes.home = Some(router);
                routes.from_below[transit] = Some(Best { local_pref: u32::MAX, ..Best::default() });
                queue.push(Reverse((0, transit)));
            }
            let hears = |uplink: &&Peering| to.is_none_or(|to| to.contains(&uplink.other.node));
            let uplinks = model.uplinks[router.0].iter().filter(hears);
            queue.extend(uplinks.filter_map(|&uplink| routes.send_up(uplink, prepend.into())));
        }
        while let Some(Reverse((length, transit))) = queue.pop() {
            if routes.from_below[transit].as_ref().is_some_and(|best| best.length == length) {
                queue.extend(model.providers[transit].iter().filter_map(|&uplink| routes.send_up(uplink, length)));
            }
        }
        routes
    }

    /// Sends a route to a provider. If it is that provider's new best, returns its entry for the queue.
    fn send_up(&mut self, uplink: Peering<'a>, length: u32) -> Option<Reverse<(u32, usize)>> {
        let exit = uplink.seen_by_provider();
        let provider = self.model.transit_of[exit.own.node.0]?;
        let length = lengthened(length, exit);
        offer(&mut self.from_below[provider], exit, length).then_some(Reverse((length, provider)))
    }

    /// A transit's best routes: from customers, or else from peers, or else from providers.
    fn best(&mut self, transit: usize) -> Option<&Best<'a>> {
        if self.from_below[transit].is_some() {
            return self.from_below[transit].as_ref();
        }
        if self.from_others[transit].is_none() {
            let model = self.model;
            let best = self.best_of_peers(&model.peers[transit]);
            self.from_others[transit] = Some(best.or_else(|| self.best_of_providers(&model.providers[transit])));
        }
        self.from_others[transit].as_ref()?.as_ref()
    }

    fn best_of_peers(&self, peerings: &[Peering<'a>]) -> Option<Best<'a>> {
        let mut best = None;
        for &exit in peerings {
            let peer = self.model.transit_of[exit.other.node.0];
            if let Some(theirs) = peer.and_then(|peer| self.from_below[peer].as_ref()) {
                offer(&mut best, exit, lengthened(theirs.length, exit));
            }
        }
        best
    }

    /// The recursion ends, since no transit is its own provider's provider.
    fn best_of_providers(&mut self, uplinks: &[Peering<'a>]) -> Option<Best<'a>> {
        let mut best = None;
        for &exit in uplinks {
            let provider = self.model.transit_of[exit.other.node.0];
            if let Some(theirs) = provider.and_then(|provider| self.best(provider)) {
                offer(&mut best, exit, lengthened(theirs.length, exit));
            }
        }
        best
    }

    /// The session over which `router` forwards.
    fn next_hop(&mut self, router: NodeId) -> Option<Peering<'a>> {
        let model = self.model;
        let nearest = |peering: &Peering| {
            let router_id = model.plan[peering.other.node].addresses.map(|addresses| addresses.v4);
            (peering.cost(model.plan), router_id)
        };
        let Some(transit) = model.transit_of[router.0] else {
            return self.best_of_providers(&model.uplinks[router.0])?.exits.into_iter().min_by_key(nearest);
        };
        let across = |to: NodeId| model.mesh.get(&(router, to)).copied();
        if let Some(home) = self.home.filter(|home| model.transit_of[home.0] == Some(transit)) {
            return across(home);
        }
        let exits = &self.best(transit)?.exits;
        let external = exits.iter().copied().filter(|exit| exit.own.node == router).min_by_key(nearest);
        external.or_else(|| exits.iter().filter_map(|exit| across(exit.own.node)).min_by_key(nearest))
    }

    /// The path from a node to a router that announces the destination, if it has a route.
    pub fn path_from(&mut self, mut node: NodeId) -> Option<Path> {
        let plan = self.model.plan;
        let mut path = Path::starting_at(node);
        if let Some((router, segment)) = self.model.gateway[node.0] {
            path.extend(plan, segment, router);
            node = router;
        }
        while !self.origins.contains(&node) {
            let hop = self.next_hop(node)?;
            node = hop.other.node;
            path.extend(plan, hop.session.segment, node);
        }
        Some(path)
    }
}
