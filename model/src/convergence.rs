//! BGP for one net, router by router: each chooses among what its neighbours offer, until none changes its mind.

use std::collections::{HashMap, VecDeque};

use edgelab_topology::igp::Way;
use edgelab_topology::plan::{NodeId, Relation};

use super::decision::{Hop, Rib};
use super::model::{TieBreak, nearness};
use super::policy::{Choice, Policy};

/// The hop of each router that has a route, sorted by router.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Table(Vec<(NodeId, Hop)>);

impl Table {
    pub fn hop(&self, router: NodeId) -> Option<Hop> {
        self.0.binary_search_by_key(&router, |&(router, _)| router).ok().map(|index| self.0[index].1)
    }
}

/// A route that lost only by a tie-break.
#[derive(Clone, Copy)]
pub(super) struct Rival {
    /// Who chose: the router that forwards, or its route server.
    pub judge: NodeId,
    pub next_hop: NodeId,
    pub lost_by: TieBreak,
}

/// Every router's routes to one net, and the routers that have news to consider.
pub(super) struct Convergence<'a, 'c> {
    policy: Policy<'a, 'c>,
    /// The IGP's ways from each router of a transit that has lost a backbone link.
    detours: HashMap<NodeId, Vec<Way<'a>>>,
    /// By node.
    ribs: Vec<Option<Box<Rib<'a>>>>,
    waiting: VecDeque<NodeId>,
    /// By node: whether it is in `waiting`.
    is_waiting: Vec<bool>,
    /// Routers that are switched off for now.
    stopped: Vec<NodeId>,
}

impl<'a, 'c> Convergence<'a, 'c> {
    /// A network that has just been switched on.
    pub fn new(policy: Policy<'a, 'c>) -> Self {
        let nodes = policy.model.plan.nodes.len();
        let origins = policy.model.speakers.iter().copied().filter(|&router| policy.originate(router).is_some());
        let origins: Vec<NodeId> = origins.collect();
        let (ribs, is_waiting) = ((0..nodes).map(|_| None).collect(), vec![false; nodes]);
        let (model, conditions) = (policy.model, policy.conditions);
        let transits = model.plan.transits.iter().zip(&model.backbones);
        let damaged = transits.filter(|(_, links)| !links.iter().all(|&link| conditions.is_up(link)));
        let ways = |&router| (router, model.ways_over(router, |link| conditions.is_up(link)));
        let detours = damaged.flat_map(|(transit, _)| &transit.routers).map(ways).collect();
        let mut network = Self { policy, detours, ribs, waiting: VecDeque::new(), is_waiting, stopped: Vec::new() };
        origins.into_iter().for_each(|router| network.wake(router));
        network
    }

    /// Returns whether the network came to rest.
    pub fn settle(&mut self) -> bool {
        // Each round of path exploration tries a longer path, and a path has at most two routers of each AS.
        let plan = self.policy.model.plan;
        (0..32 + 8 * (plan.transits.len() + plan.exchanges.len())).any(|_| {
            self.round(|_| {});
            self.waiting.is_empty()
        })
    }

    /// Gives each waiting router a turn, and calls `changed` after each that changes its routes.
    pub fn round(&mut self, mut changed: impl FnMut(&Self)) {
        for _ in 0..self.waiting.len() {
            let Some(router) = self.waiting.pop_front() else { break };
            self.is_waiting[router.0] = false;
            let new = self.decide(router);
            if new != self.ribs[router.0] {
                self.ribs[router.0] = new;
                self.wake_neighbours(router);
                changed(self);
            }
        }
    }

    /// Switches some routers off until the rest have done without them, and then on again.
    pub fn restart(&mut self, routers: &[NodeId]) {
        self.stopped = routers.to_vec();
        routers.iter().for_each(|&router| self.wake(router));
        self.settle();
        self.stopped.clear();
        routers.iter().for_each(|&router| self.wake(router));
    }

    fn wake(&mut self, router: NodeId) {
        if !std::mem::replace(&mut self.is_waiting[router.0], true) {
            self.waiting.push_back(router);
        }
    }

    fn wake_neighbours(&mut self, router: NodeId) {
        let model = self.policy.model;
        model.sessions[router.0].iter().for_each(|peering| self.wake(peering.other.node));
        model.sites(router).iter().filter(|&&site| site != router).for_each(|&site| self.wake(site));
    }

    pub fn candidates(&self, router: NodeId) -> Vec<Choice<'a>> {
        let mut candidates = Vec::from_iter(self.policy.originate(router));
        for &way in self.detours.get(&router).unwrap_or(&self.policy.model.ways[router.0]) {
            let exits = self.ribs[way.to.0].iter().flat_map(|rib| &rib.exits);
            candidates.extend(exits.filter_map(|theirs| self.policy.pass_inside(theirs, way)));
        }
        for &peering in &self.policy.model.sessions[router.0] {
            if let Some(rib) = &self.ribs[peering.other.node.0]
                && self.policy.conditions.is_up(peering)
            {
                candidates.extend(self.policy.pass(&rib.chosen, peering));
            }
        }
        candidates
    }

    fn decide(&self, router: NodeId) -> Option<Box<Rib<'a>>> {
        if self.stopped.contains(&router) {
            return None;
        }
        self.policy.decide(router, self.candidates(router), self.chosen(router)).map(Box::new)
    }

    pub fn chosen(&self, router: NodeId) -> Option<&Choice<'a>> {
        self.ribs[router.0].as_ref().map(|rib| &rib.chosen)
    }

    /// Whether `router` has a customer's route, and has chosen a peer's or a provider's.
    pub fn has_backup(&self, router: NodeId) -> bool {
        self.chosen(router).is_some_and(|choice| !choice.route.paid_for)
            && self.candidates(router).iter().any(|choice| choice.route.paid_for)
    }

    /// The routes that `router` would have kept in place of its own, had they come first: the equal exits of the same
    /// site. Only those count that a neighbour could tell apart.
    pub fn twins(&self, router: NodeId) -> Vec<Choice<'a>> {
        let Some(chosen @ Choice { way: Some(way), .. }) = self.chosen(router) else { return Vec::new() };
        let is_twin = |choice: &Choice| {
            choice.way.is_some_and(|its| its.to == way.to)
                && self.policy.rank(choice) == self.policy.rank(chosen)
                && !choice.route.looks_like(&chosen.route)
        };
        self.candidates(router).into_iter().filter(is_twin).collect()
    }

    /// Has `router` hold a route as if it had come first.
    pub fn adopt(&mut self, router: NodeId, twin: Choice<'a>) {
        if let Some(rib) = &mut self.ribs[router.0] {
            rib.chosen = twin;
            self.wake(router);
            self.wake_neighbours(router);
        }
    }

    pub fn table(&self) -> Table {
        let hop = |&router: &NodeId| Some((router, self.chosen(router)?.hop()));
        Table(self.policy.model.speakers.iter().filter_map(hop).collect())
    }

    /// The routes that `router`, and then its route server, pass over only by a tie-break.
    pub fn rivals(&self, router: NodeId) -> Vec<Rival> {
        let plan = self.policy.model.plan;
        let Some(chosen @ Choice { way: Some(winner), .. }) = self.chosen(router) else { return Vec::new() };
        let equals =
            self.candidates(router).into_iter().filter(|choice| self.policy.rank(choice) == self.policy.rank(chosen));
        let mut losers: Vec<_> = equals.filter_map(|choice| Some((choice.way?, choice.next_hop))).collect();
        losers.retain(|(way, _)| way.to != winner.to);
        losers.sort_by_key(|(way, _)| nearness(plan, way));
        losers.dedup_by_key(|(way, _)| way.to);
        let rival =
            |(way, next_hop)| Some(Rival { judge: router, next_hop, lost_by: TieBreak::between(plan, winner, &way)? });
        let mut rivals: Vec<Rival> = losers.into_iter().filter_map(rival).collect();
        if winner.first.own.neighbour_is == Relation::RouteServer {
            rivals.extend(self.rivals(winner.to));
        }
        rivals
    }
}
