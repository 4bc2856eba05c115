//! A short cut to BGP's choice where policy is the usual one: routes climb to providers, cross at most
//! one pair of peers, and descend, so each transit's choice can be worked out once.
//!
//! BIRD compares, in order: local preference, AS path length, eBGP over iBGP, cost, and router id.
//! A transit's routers all speak iBGP to each other, so they all agree on the first two, which leave the transit a
//! set of equally good exits. The other three are each router's own choice among those exits.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::net::IpAddr;

use edgelab_topology::igp::Way;
use edgelab_topology::peering::Peering;
use edgelab_topology::plan::{NodeId, Prefix};

use super::capacity::Entry;
use super::conditions::Conditions;
use super::convergence::Rival;
use super::model::{Model, Path, TieBreak, across, nearness};

/// Whether the short cut holds for the nodes' own addresses.
pub(super) fn suits(model: &Model, conditions: &Conditions) -> bool {
    model.is_plain && !conditions.sessions_changed && !conditions.links_changed()
}

/// Whether it then holds for a prefix that overlaps no other, too.
pub(super) fn suits_prefix(model: &Model, conditions: &Conditions, prefix: &Prefix) -> bool {
    !model.has_prefix_lists
        && !conditions.prefixes_changed
        && prefix.announcements.iter().all(|it| it.communities.is_empty() && it.poison.is_empty())
}

/// A router that announces the destination.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub router: NodeId,
    /// The neighbours that hear it, if not all do.
    pub to: Option<&'a [NodeId]>,
    pub prepend: u8,
}

impl<'a> Origin<'a> {
    /// The PoPs' routers that announce the net of `prefix` whose service address is `address`.
    pub fn all_of(model: &Model, conditions: &Conditions, prefix: &'a Prefix, address: IpAddr) -> Vec<Self> {
        let origins = prefix.announcements.iter().filter(|it| !it.standby).filter_map(|announcement| {
            let pop = model.pops.get(&announcement.pop)?;
            let prepend = announcement.prepend
                + conditions.changes.prepend(pop.router)
                + conditions.health.weakness(pop, address)?;
            Some(Self { router: pop.router, to: Some(&announcement.to), prepend })
        });
        origins.collect()
    }
}

/// The routes that tie on local preference and on path length.
#[derive(Clone, Default)]
struct Best<'a> {
    local_pref: u32,
    length: u32,
    exits: Vec<Peering<'a>>,
}

/// Everyone's routes to one destination, worked out as far as the paths asked for need.
pub(super) struct Routes<'a> {
    model: &'a Model<'a>,
    /// Sorted.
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
        routes.origins.sort_unstable();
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

    /// The first `most` of the ways that are still in the running once only nearness is left
    /// to compare, nearest first.
    fn finalists(&mut self, router: NodeId, most: usize) -> Vec<Way<'a>> {
        let model = self.model;
        let across = |peering| across(model.plan, peering);
        let Some(transit) = model.transit_of[router.0] else {
            let uplinks = model.uplinks[router.0].iter().copied();
            let best = uplinks.clone().filter_map(|uplink| self.rank(uplink)).max();
            return uplinks
                .filter(|&uplink| best.is_some() && self.rank(uplink) == best)
                .take(most)
                .map(across)
                .collect();
        };
        let sites = model.ways[router.0].iter().copied();
        if let Some(home) = self.home.filter(|home| model.transit_of[home.0] == Some(transit)) {
            return sites.filter(|site| site.to == home).collect();
        }
        let Some(Best { exits, .. }) = self.best(transit) else { return Vec::new() };
        let mut external: Vec<_> = exits.iter().copied().filter(|exit| exit.own.node == router).map(across).collect();
        if external.is_empty() {
            return sites.filter(|site| exits.iter().any(|exit| exit.own.node == site.to)).take(most).collect();
        }
        external.sort_by_key(|exit| nearness(model.plan, exit));
        external.truncate(most);
        external
    }

    /// How good the route over a host's or a PoP's uplink is, by BGP's first two steps.
    fn rank(&mut self, uplink: Peering<'a>) -> Option<(Option<u32>, Reverse<u32>)> {
        let theirs = self.best(self.model.transit_of[uplink.other.node.0]?)?;
        Some((uplink.own.local_pref, Reverse(lengthened(theirs.length, uplink))))
    }

    /// The link over which `router` forwards.
    fn next_hop(&mut self, router: NodeId) -> Option<Peering<'a>> {
        self.finalists(router, 1).pop().map(|way| way.first)
    }

    /// The neighbours that `router` passes over only by a tie-break.
    pub(super) fn rivals(&mut self, router: NodeId) -> Vec<Rival> {
        let finalists = self.finalists(router, usize::MAX);
        let Some((winner, losers)) = finalists.split_first() else { return Vec::new() };
        let rival = |loser: &Way| {
            let lost_by = TieBreak::between(self.model.plan, winner, loser)?;
            Some(Rival { judge: router, next_hop: loser.to, lost_by })
        };
        losers.iter().filter_map(rival).collect()
    }

    /// Where the path from each of `nodes` ends. Paths merge, so each router is asked only once.
    pub(super) fn ends_from(&mut self, nodes: &[NodeId]) -> Vec<Option<NodeId>> {
        let mut known = vec![None; self.model.plan.nodes.len()];
        self.origins.iter().for_each(|&origin| known[origin.0] = Some(Some(origin)));
        nodes.iter().map(|&node| self.end_from(node, &mut known)).collect()
    }

    fn end_from(&mut self, node: NodeId, known: &mut [Option<Option<NodeId>>]) -> Option<NodeId> {
        if let Some(end) = known[node.0] {
            return end;
        }
        let gateway = self.model.gateway[node.0].map(|(router, _)| router);
        let next = gateway.or_else(|| Some(self.next_hop(node)?.other.node));
        let end = next.and_then(|next| self.end_from(next, known));
        *known[node.0].insert(end)
    }

    /// The last link of a path, if that is a PoP's uplink.
    pub fn entry_of(&self, path: &Path) -> Option<Entry> {
        let &[from, to] = path.nodes.last_chunk()?;
        self.model.uplinks[to.0].iter().find(|it| it.other.node == from).map(|it| (it.session.segment, to))
    }

    /// The path from a node to a router that announces the destination, if it has a route.
    pub fn path_from(&mut self, mut node: NodeId) -> Option<Path> {
        let plan = self.model.plan;
        let mut path = Path::starting_at(node);
        if let Some((router, segment)) = self.model.gateway[node.0] {
            path.extend(router, plan[segment].rtt(node, router) / 2);
            node = router;
        }
        while self.origins.binary_search(&node).is_err() {
            let hop = self.next_hop(node)?;
            path.extend(hop.other.node, plan[hop.session.segment].rtt(node, hop.other.node) / 2);
            node = hop.other.node;
        }
        Some(path)
    }
}
