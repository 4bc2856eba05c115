//! Each user's packet out to a PoP, and the reply back.

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use edgelab_base::Name;
use edgelab_topology::place::{LAST_MILE, rtt_over};
use edgelab_topology::plan::{Asn, NodeId};
use serde::Serialize;

use super::network::Router;
use super::paths::Journey;
use super::possible::{Ends, Possible};
use super::way_back::WaysBack;
use super::{Client, World};
use crate::capacity::Arrival;
use crate::conditions::Conditions;
use crate::doubt::Doubt;
use crate::forwarding::Outcome;
use crate::study::{Catchment, Landing};
use crate::{Row, Tie, TieBreak, millis};

/// One user's part of a catchment.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UserRow<'a> {
    #[serde(flatten)]
    pub row: Row,
    pub asn: Asn,
    pub weight: f64,
    pub lat: f64,
    pub lon: f64,
    /// As its AS hears it.
    pub as_path: Option<Vec<Asn>>,
    /// Every PoP that some tie-breaks would lead it to.
    pub possible: Vec<&'a Name>,
    /// How much further away its PoP is than the nearest one that announces.
    pub detour_km: Option<f64>,
    #[serde(skip)]
    pub(super) ends: Ends,
}

/// The replies' delays, which no change to a prefix alters.
pub(super) struct Replies<'w, 'c> {
    pub ways: WaysBack<'w, 'c>,
    known: HashMap<[Router; 2], Reply>,
}

#[derive(Clone, Copy)]
enum Reply {
    Takes(Duration),
    Lost(Outcome, Router),
    Unknown,
}

impl<'w, 'c> Replies<'w, 'c> {
    pub fn new(world: &'w World, conditions: &'c Conditions) -> Self {
        Self { ways: WaysBack::new(&world.network, conditions, &world.no_pins), known: HashMap::new() }
    }

    fn between(&mut self, from: Router, to: Router) -> Reply {
        *self.known.entry([from, to]).or_insert_with(|| match self.ways.journey(from, to) {
            Some(journey) if journey.end().is_some() => Reply::Takes(journey.delay),
            Some(journey) => Reply::Lost(journey.outcome, journey.last()),
            None => Reply::Unknown,
        })
    }
}

/// The catchment under one set of conditions.
pub(super) struct Prediction<'a, 'w, 'c, 'r> {
    pub world: &'w World<'a>,
    pub routes: Possible<'w>,
    pub address: IpAddr,
    pub replies: &'r RefCell<Replies<'w, 'c>>,
}

impl World<'_> {
    /// Where a router's packets go: by the model's guess, or where they were measured to if policy allows it.
    pub(super) fn journey<'w>(&self, routes: &Possible<'w>, from: Router, layer: Option<usize>) -> Journey<'w> {
        routes.journey_toward(from, self.lessons.pops.get(&from).copied(), layer)
    }
}

impl<'a> Prediction<'a, '_, '_, '_> {
    pub fn row(&self, index: usize, ends: Ends) -> UserRow<'a> {
        let (world, client, paths) = (self.world, &self.world.clients[index], &self.routes.paths);
        let plan = world.network.model.plan;
        let journey = world.journey(&self.routes, client.router, None);
        let Landing { pop, rtt, lost, unknown, .. } = self.landing_after(client, &journey);
        let ties = if pop.is_some() { self.ties(&journey) } else { Vec::new() };
        // Further on, a longer net can take the packet off the path of the route that its AS holds.
        let heard = |layer| {
            if paths.layers.len() == 1 {
                journey.as_path
            } else {
                world.journey(&self.routes, client.router, Some(layer)).as_path
            }
        };
        UserRow {
            row: Row {
                client: client.name.clone(),
                pop: pop.map(|it| plan[it].name.clone()),
                rtt_ms: rtt.map(millis),
                ties,
                lost,
                unknown,
            },
            asn: world.network.asn(client.router.id),
            weight: client.weight,
            lat: client.spot.lat,
            lon: client.spot.lon,
            as_path: paths.layer_of(client.router.id).filter(|_| paths.is_settled).map(heard),
            possible: plan
                .pops
                .iter()
                .enumerate()
                .filter(|&(index, _)| ends.has(index))
                .map(|(_, pop)| &pop.name)
                .collect(),
            detour_km: None,
            ends,
        }
    }

    pub fn landing_after(&self, client: &Client, journey: &Journey) -> Landing {
        let (network, conditions) = (&self.world.network, &self.routes.paths.conditions);
        let lost = |why| Landing { lost: Some(why), ..Landing::default() };
        if !self.routes.paths.is_settled {
            return Landing { unknown: Some(Doubt::Oscillation.to_string()), ..Landing::default() };
        }
        let Some((end, pop)) = journey.end().and_then(|end| Some((end, network.node(end)?))) else {
            let why = format!("its packet {}", journey.outcome.at(&network.name(journey.last())));
            return if journey.outcome == Outcome::NoRoute { Landing::default() } else { lost(why) };
        };
        let arrival = Some(Arrival { pop, entry: journey.entry });
        let lost_there = |why| Landing { arrival, ..lost(why) };
        let unknown = match conditions.health.service_at(network.model.plan, pop, self.address) {
            Ok(doubt) => doubt,
            Err(why) => return lost_there(why),
        };
        let Some(last_mile) = self.last_mile(client) else { return lost("its own link is broken".into()) };
        match self.replies.borrow_mut().between(end, client.router) {
            Reply::Takes(back) => Landing {
                pop: Some(pop),
                arrival,
                rtt: unknown.is_none().then_some(last_mile + journey.delay + back),
                lost: None,
                unknown,
            },
            Reply::Lost(outcome, at) => {
                lost_there(format!("the reply from {} {}", network.name(end), outcome.at(&network.name(at))))
            }
            Reply::Unknown => Landing {
                pop: Some(pop),
                arrival,
                unknown: Some(format!("the way back: {}", Doubt::Oscillation)),
                ..Landing::default()
            },
        }
    }

    /// The round trip between a client and its router, unless their link is broken.
    fn last_mile(&self, client: &Client) -> Option<Duration> {
        let (model, conditions) = (self.world.network.model, &self.routes.paths.conditions);
        let Some(node) = client.node else {
            return Some(
                rtt_over(client.router.site.place().km_to_point(client.spot.lat, client.spot.lon)) + LAST_MILE,
            );
        };
        let Some((router, link)) = model.gateway[node.0] else { return Some(Duration::ZERO) };
        let both_ways = [[node, router], [router, node]].map(|ends| conditions.one_way(model.plan, link, ends));
        (!conditions.is_broken(link, [node, router])).then(|| both_ways.into_iter().sum())
    }

    /// The choices on the way between routes that are as good and as near as each other, but end at different PoPs.
    fn ties(&self, journey: &Journey) -> Vec<Tie> {
        let (network, paths) = (&self.world.network, &self.routes.paths);
        let name = |router| network.name(router).parse().ok();
        let mut ties = Vec::new();
        for &(router, taken) in &journey.exits {
            let exits = paths.layer_of(router.id).map_or(&[][..], |layer| &paths.layers[layer].1.of(router.id).exits);
            let is_rival = |near, cost, far| (near, cost) == (taken.near, taken.cost) && far != taken.far;
            for rival in exits.iter().filter_map(|exit| exit.meeting).filter(|it| is_rival(it.near, it.cost, it.far)) {
                let tie = |end| {
                    let [router, chosen, alternative, alternative_pop] = [router, taken.far, rival.far, end].map(name);
                    Some(Tie {
                        router: router?,
                        chosen: chosen?,
                        alternative: alternative?,
                        alternative_pop: alternative_pop?,
                        decided_by: TieBreak::RouterId,
                    })
                };
                ties.extend(paths.journey(rival.far).end().filter(|&end| end != journey.last()).and_then(tie));
            }
        }
        ties
    }
}

impl Catchment for Prediction<'_, '_, '_, '_> {
    fn ends(&mut self) -> (Vec<Option<NodeId>>, Vec<usize>) {
        let (world, count) = (self.world, self.world.clients.len());
        if !self.routes.paths.is_settled {
            return (vec![None; count], (0..count).collect());
        }
        let end = |client: &Client| world.network.node(world.journey(&self.routes, client.router, None).end()?);
        (world.clients.iter().map(end).collect(), Vec::new())
    }

    fn landing(&mut self, index: usize) -> Landing {
        let client = &self.world.clients[index];
        self.landing_after(client, &self.world.journey(&self.routes, client.router, None))
    }
}
