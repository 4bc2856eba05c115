//! Where each user's packet would end at this moment. Users who share a router share the work.

use std::collections::BTreeSet;
use std::ops::Range;

use edgelab_model::Model;
use edgelab_model::capacity::{Arrival, Entry, Fleet};
use edgelab_model::internet::{Live, Next};
use edgelab_topology::demand::Strain;
use edgelab_topology::fault::Direction;
use edgelab_topology::internet::AsId;
use edgelab_topology::plan::{NodeId, Plan, SegmentId};

/// A PoP's servers are tried with this many flows, which the users take in turn.
pub const FLOWS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Landing {
    /// By the PoP at this index.
    Answered(usize),
    /// It is dropped, or a router has no route for it.
    BlackHole,
    Loop,
}

/// What is so, whether or not any router knows it.
pub struct Ground {
    pub broken: BTreeSet<Direction>,
    /// For each PoP: whether its servers linger, and whether they answer each flow.
    pub pops: Vec<(bool, [bool; FLOWS])>,
    pub strain: Strain,
    pub fleets: Vec<Fleet>,
}

impl Ground {
    fn drops(&self, link: Option<(SegmentId, [NodeId; 2])>) -> bool {
        link.is_some_and(|(segment, ends)| {
            Direction::between(segment, ends).iter().any(|way| self.broken.contains(way))
        })
    }
}

pub struct User {
    router: usize,
    pub id: AsId,
    pub weight: f64,
    /// That of one of the file's own clients.
    access: Option<(SegmentId, [NodeId; 2])>,
}

pub struct Users {
    pub all: Vec<User>,
    pub landings: Vec<Landing>,
    pub arrivals: Vec<Option<Arrival>>,
    pub weight: f64,
    /// By router: its hop, unless that may have changed, and the PoP that it is the router of.
    hops: Vec<Option<Next>>,
    pops: Vec<Option<usize>>,
}

impl Users {
    pub fn new(live: &Live, model: &Model) -> Self {
        let access = |node: NodeId| model.gateway[node.0].map(|(router, link)| (link, [node, router]));
        let user = |(router, weight, node): (_, _, Option<_>)| User {
            router,
            id: live.as_of(router),
            weight,
            access: node.and_then(access),
        };
        let (all, routers) = (Vec::from_iter(live.users().map(user)), live.router_count());
        let pop = |router| live.node(router).and_then(|node| model.plan.pops.iter().position(|pop| pop.router == node));
        Self {
            landings: vec![Landing::BlackHole; all.len()],
            arrivals: vec![None; all.len()],
            weight: all.iter().map(|user| user.weight).sum(),
            all,
            hops: vec![None; routers],
            pops: (0..routers).map(pop).collect(),
        }
    }

    pub fn forget(&mut self, routers: Range<usize>) {
        self.hops[routers].fill(None);
    }

    pub fn forget_all(&mut self) {
        self.hops.fill(None);
    }

    pub fn follow(&mut self, live: &Live, plan: &Plan, ground: &Ground) {
        // By router: where its packets end, and the first link into a PoP that they take.
        let (mut ends, mut passed) = (vec![None::<(Landing, Option<Entry>)>; self.hops.len()], Vec::new());
        for (index, user) in self.all.iter().enumerate() {
            let mut router = user.router;
            let (end, mut entry) = loop {
                if let Some(known) = ends[router] {
                    break known;
                }
                // That is the answer if the packet comes back here.
                ends[router] = Some((Landing::Loop, None));
                passed.push(router);
                router = match (*self.hops[router].get_or_insert_with(|| live.next(router)), self.pops[router]) {
                    (next, Some(pop)) if next == Next::Arrives || ground.pops[pop].0 => {
                        break (Landing::Answered(pop), None);
                    }
                    (Next::Router(next, link), _) if !ground.drops(link) => next,
                    _ => break (Landing::BlackHole, None),
                };
            };
            for router in passed.drain(..).rev() {
                if let (Some(Next::Router(next, Some((link, [_, to])))), None) = (self.hops[router], self.pops[router])
                {
                    entry = self.pops[next].map(|_| (link, to)).or(entry);
                }
                ends[router] = Some((end, entry));
            }
            let pop = if let Landing::Answered(pop) = end { Some(pop) } else { None };
            let is_cut_off = ground.drops(user.access);
            self.arrivals[index] = pop.filter(|_| !is_cut_off).map(|pop| Arrival { pop: plan.pops[pop].router, entry });
            let is_unanswered = pop.is_some_and(|pop| !ground.pops[pop].1[index % FLOWS]);
            self.landings[index] = if is_unanswered || is_cut_off { Landing::BlackHole } else { end };
        }
    }

    /// Those who have a route and a server, but for whom there is no room. `served` is by user.
    pub fn percent_dropped(&self, served: &[f64]) -> f64 {
        let each = self.all.iter().zip(&self.landings).zip(served);
        let answered = each.filter(|((_, landing), _)| matches!(landing, Landing::Answered(_)));
        self.percent(answered.map(|((user, _), share)| user.weight * (1.0 - share)))
    }

    /// As a share of all users.
    pub fn percent(&self, weights: impl Iterator<Item = f64>) -> f64 {
        (weights.fold(0.0, |sum, weight| sum + weight) / self.weight * 1e6).round() / 1e4
    }

    pub fn percent_at(&self, landing: Landing) -> f64 {
        self.percent(self.all.iter().zip(&self.landings).filter(|it| *it.1 == landing).map(|(user, _)| user.weight))
    }
}
