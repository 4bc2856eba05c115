//! The steering table with the history that the conductor needs, and the moves that change it.

use std::cmp::Reverse;
use std::net::IpAddr;

use edge_xdp_shared::BUCKETS;
use edgelab_control::steering::{Bucket, BucketIndex, ServerIndex, Table};
use serde::{Deserialize, Serialize};

use crate::balance::WHOLE;

/// A table, when each of its buckets last moved, and the shares that it aims for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub table: Table,
    /// For each bucket, the number of the last table that gave it an owner or a second hop.
    moved_in: Vec<u64>,
    /// One for each server: the topology's, until a user sets another.
    pub weights: Vec<u16>,
    /// How much of its weight each keeps, out of [`WHOLE`].
    pub trims: Vec<u16>,
}

/// How many more buckets each server should own than it does: negative if it has too many.
#[derive(Debug)]
pub struct Needs(Vec<isize>);

impl Needs {
    /// Shares the buckets of `table` in proportion to `weights`, unless all of those are zero.
    pub fn of(table: &Table, weights: &[u16]) -> Option<Self> {
        let total: usize = weights.iter().map(|&weight| usize::from(weight)).sum();
        let exact = |server: usize| BUCKETS * usize::from(weights[server]);
        let shares: Vec<usize> = (0..weights.len()).map(|s| exact(s).checked_div(total)).collect::<Option<_>>()?;
        let mut needs: Vec<isize> = shares.iter().map(|&share| share as isize).collect();
        for owner in table.buckets.iter().filter_map(|bucket| bucket.owner) {
            needs[usize::from(owner.0)] -= 1;
        }
        // The odd buckets stay with those that have most to give up, which saves moving them.
        let mut rounded_down: Vec<usize> = (0..weights.len()).filter(|&server| exact(server) % total != 0).collect();
        rounded_down.sort_by_key(|&server| needs[server]);
        for &server in &rounded_down[..BUCKETS - shares.iter().sum::<usize>()] {
            needs[server] += 1;
        }
        Some(Self(needs))
    }

    pub fn are_met(&self) -> bool {
        self.0.iter().all(|&need| need == 0)
    }

    fn lacks(&self, server: ServerIndex) -> bool {
        self.0[usize::from(server.0)] > 0
    }

    fn has_surplus(&self, server: ServerIndex) -> bool {
        self.0[usize::from(server.0)] < 0
    }

    /// Somebody lacks a bucket whenever one is unowned or surplus, since the shares add up to the table.
    fn neediest(&self) -> ServerIndex {
        let neediest = (0..self.0.len()).min_by_key(|&server| Reverse(self.0[server]));
        ServerIndex(neediest.expect("a PoP has servers") as u8)
    }

    fn transfer(&mut self, from: Option<ServerIndex>, to: ServerIndex) {
        if let Some(from) = from {
            self.0[usize::from(from.0)] += 1;
        }
        self.0[usize::from(to.0)] -= 1;
    }
}

/// Each move edits the buckets for the next table, whose number the caller then gives it.
impl Ledger {
    /// The first table, in which no bucket has an owner.
    pub fn new(addresses: Vec<IpAddr>, weights: Vec<u16>) -> Self {
        let table = Table { addresses, number: 1, buckets: vec![Bucket::default(); BUCKETS], live: Vec::new() };
        Self { table, moved_in: vec![0; BUCKETS], trims: vec![WHOLE; weights.len()], weights }
    }

    /// Whether it could be the ledger of a PoP with this many servers.
    pub fn fits(&self, servers: usize) -> bool {
        [self.table.buckets.len(), self.moved_in.len(), self.weights.len(), self.trims.len()]
            == [BUCKETS, BUCKETS, servers, servers]
            && self.table.servers().all(|server| usize::from(server.0) < servers)
    }

    /// Takes dead servers out of the table, and gives each bucket that has no owner a new one.
    /// It needs no two steps, since a dead owner takes no connection that the new one could miss.
    pub fn replace_dead(&mut self, live: &[bool], needs: &mut Needs) {
        let is_live = |server: &ServerIndex| live[usize::from(server.0)];
        self.table.live = (0..live.len() as u8).map(ServerIndex).filter(is_live).collect();
        for index in 0..BUCKETS {
            let Bucket { owner, second_hop } = self.table.buckets[index];
            let second_hop = second_hop.filter(is_live);
            self.table.buckets[index].second_hop = second_hop;
            if owner.filter(is_live).is_none() {
                let heir = second_hop.filter(|&server| needs.lacks(server)).unwrap_or_else(|| needs.neediest());
                needs.transfer(owner, heir);
                self.set(index, heir, second_hop.filter(|&server| server != heir));
            }
        }
    }

    /// The second step of a move: owner and second hop change places. Every live server must have
    /// the present table, so that a packet reaches both of them by either table.
    pub fn swap(&mut self, weights: &[u16], needs: &mut Needs) -> bool {
        let wants = |server: ServerIndex| weights[usize::from(server.0)] > 0;
        let mut swapped = false;
        // Those that are leaving go first, even to a server that has its share: it can pass them on later.
        for leaving_only in [true, false] {
            for index in self.least_recently_moved() {
                let Bucket { owner: Some(owner), second_hop: Some(next) } = self.table.buckets[index] else { continue };
                let due = match leaving_only {
                    true => !wants(owner) && wants(next),
                    false => needs.has_surplus(owner) && needs.lacks(next),
                };
                if due {
                    needs.transfer(Some(owner), next);
                    self.set(index, next, Some(owner));
                    swapped = true;
                }
            }
        }
        swapped
    }

    /// The first step of a move: the next owner becomes second hop, in a bucket that has none.
    pub fn stage(&mut self, mut needs: Needs) {
        for index in self.least_recently_moved() {
            let Bucket { owner: Some(owner), second_hop: None } = self.table.buckets[index] else { continue };
            if needs.has_surplus(owner) {
                let next = needs.neediest();
                needs.transfer(Some(owner), next);
                self.set(index, owner, Some(next));
            }
        }
    }

    /// Ends a move: `server` stops being second hop wherever the survey of table `surveyed` found it idle.
    pub fn release(&mut self, server: ServerIndex, surveyed: u64, busy: &[BucketIndex]) {
        for (index, bucket) in self.table.buckets.iter_mut().enumerate() {
            // A bucket that has moved since may have sent it connections that the survey did not see.
            let known_idle = self.moved_in[index] <= surveyed && !busy.contains(&BucketIndex(index));
            if bucket.second_hop == Some(server) && known_idle {
                bucket.second_hop = None;
            }
        }
    }

    /// The longer ago a bucket moved, the likelier that its previous owner's connections have ended.
    fn least_recently_moved(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..BUCKETS).collect();
        order.sort_by_key(|&index| self.moved_in[index]);
        order
    }

    fn set(&mut self, index: usize, owner: ServerIndex, second_hop: Option<ServerIndex>) {
        self.table.buckets[index] = Bucket { owner: Some(owner), second_hop };
        self.moved_in[index] = self.table.number + 1;
    }
}
