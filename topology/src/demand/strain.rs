//! All that faults have done to load: the floods, the filters and the slow servers. The model, virtual time and a
//! real lab each take from this who sends how much, and what each server can take.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use edgelab_base::Name;

use super::{Flood, Rule, Senders, Shape};
use crate::fault::{Duty, Effect, FaultState};
use crate::plan::{Asn, NodeId, Plan, Pop, Relation};

/// Linux's, from which each packet of load has one at random.
pub const SOURCE_PORTS: RangeInclusive<u16> = 32_768..=60_999;
/// The most that all of a real lab's demand and floods come to. Two cores carry it beside the probes.
const PACKETS_A_SECOND: f64 = 1000.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Strain {
    pub floods: Vec<(Senders, Flood)>,
    /// By a PoP's router, the oldest first.
    rules: BTreeMap<NodeId, Vec<Rule>>,
    /// The share of its capacity that each slow server has left.
    speeds: BTreeMap<NodeId, f64>,
    /// These take no flows, and still filter their share of the router's packets.
    pub drained: BTreeSet<NodeId>,
}

/// One of the file's clients, or of the Internet's users.
#[derive(Clone, Copy, Debug)]
pub struct User<'a> {
    pub name: &'a Name,
    pub demand: f64,
    pub asn: Option<Asn>,
    /// If it is the file's.
    pub node: Option<NodeId>,
}

/// One user's own demand, or its part of one flood.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stream {
    /// An index into the users.
    pub user: usize,
    pub demand: f64,
    pub shape: Shape,
    pub is_flood: bool,
}

impl Strain {
    pub fn of(faults: &FaultState) -> Self {
        let mut strain = Self::default();
        for effect in faults.effects() {
            match *effect {
                Effect::Flood(senders, flood) => strain.floods.push((senders, flood)),
                Effect::Filter(router, rule) => strain.rules.entry(router).or_default().push(rule),
                Effect::Slow(server, share) => _ = strain.speeds.insert(server, share),
                Effect::Duty(server, Duty::Drain) => _ = strain.drained.insert(server),
                _ => {}
            }
        }
        strain
    }

    /// Whether the file states any demand or capacity, or a fault adds load or drops some.
    pub fn matters(&self, plan: &Plan) -> bool {
        let has_demand = plan.nodes.iter().any(|node| node.demand.is_some());
        plan.has_capacity() || has_demand || !self.floods.is_empty() || !self.rules.is_empty()
    }

    pub fn rules(&self, pop: &Pop) -> &[Rule] {
        self.rules.get(&pop.router).map_or(&[], Vec::as_slice)
    }

    /// That of a PoP's server, by its index. A spare, whose weight is 0, is as large as the others' average.
    pub fn capacity(&self, pop: &Pop, server: usize) -> Option<f64> {
        let weights = pop.weights.iter().filter(|&&weight| weight > 0).map(|&weight| f64::from(weight));
        let part = match pop.weights[server] {
            0 => 1.0 / weights.count() as f64,
            own => f64::from(own) / weights.sum::<f64>(),
        };
        Some(pop.capacity.servers? * part * self.speeds.get(&pop.servers[server]).unwrap_or(&1.0))
    }

    /// Each user's own, in their order, and then the floods. A flood's senders share it by their own demands.
    pub fn streams(&self, plan: &Plan, users: &[User]) -> Vec<Stream> {
        let own = |user: usize| Stream { user, demand: users[user].demand, shape: Shape::OF_USERS, is_flood: false };
        let mut streams = Vec::from_iter((0..users.len()).map(own));
        for &(senders, Flood { demand, shape }) in &self.floods {
            let senders = senders.among(plan, users);
            let all: f64 = senders.iter().map(|&user| users[user].demand).sum();
            let part = |user: usize| if all > 0.0 { users[user].demand / all } else { 1.0 / senders.len() as f64 };
            streams.extend(senders.iter().map(|&user| Stream {
                user,
                demand: demand * part(user),
                shape,
                is_flood: true,
            }));
        }
        streams
    }

    /// How many packets a second stand for one unit in a real lab. With no capacity to fill, only floods are sent.
    pub fn scale(&self, plan: &Plan) -> f64 {
        let floods: f64 = self.floods.iter().map(|(_, flood)| flood.demand).sum();
        match floods + plan.users().iter().map(|user| user.demand).sum::<f64>() {
            all if plan.has_capacity() && all > 0.0 => PACKETS_A_SECOND / all,
            _ => PACKETS_A_SECOND / floods.max(PACKETS_A_SECOND),
        }
    }
}

impl Senders {
    /// Their indices.
    pub fn among(self, plan: &Plan, users: &[User]) -> Vec<usize> {
        let mut all = Vec::from_iter(0..users.len());
        match self {
            Self::Client(client) => all.retain(|&user| users[user].node == Some(client)),
            Self::As(router) => {
                let providers = |client| {
                    let speakers = plan.sessions_of(client).flat_map(|session| &session.speakers);
                    speakers.filter(|it| it.neighbour_is == Relation::Customer).map(|it| plan[it.node].asn)
                };
                let ases = |user: &User| user.node.into_iter().flat_map(providers).chain([user.asn]);
                all.retain(|&user| ases(&users[user]).any(|asn| asn == plan[router].asn));
            }
            Self::Share(share) => {
                all.sort_by_cached_key(|&user| lot(users[user].name));
                all.truncate((share * users.len() as f64 - 1e-9).ceil().max(1.0) as usize);
            }
        }
        all
    }
}

/// A user's place in a draw that falls the same way in every run.
fn lot(name: &str) -> u64 {
    name.bytes().fold(0, |hash: u64, byte| (hash.rotate_left(29) ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

impl Plan {
    /// The clients.
    pub fn users(&self) -> Vec<User<'_>> {
        let users = self.clients().map(|(id, node)| User {
            name: &node.name,
            demand: node.demand.unwrap_or(1.0),
            asn: node.asn,
            node: Some(id),
        });
        users.collect()
    }
}
