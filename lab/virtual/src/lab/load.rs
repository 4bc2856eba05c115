//! Demand and floods. They are not packets here: at each moment, all of a client's arrives where its routes lead.
//! A probe then meets the same chance of being dropped as the load around it.

use std::net::IpAddr;
use std::rc::Rc;

use edgelab_base::Timestamp;
use edgelab_control::event::What;
use edgelab_control::load::Reading;
use edgelab_control::steering::{BALANCE_INTERVAL, Report, ServerIndex};
use edgelab_model::capacity::{Arrival, Demand, Entry, Fleet, Limit, Loads};
use edgelab_topology::demand::{Governor, Packet, Strain};
use edgelab_topology::fault::Direction;
use edgelab_topology::plan::{Balance, NodeId};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::Lab;
use super::packets::{Course, Next, TIME_TO_LIVE};
use crate::{Purpose, Script};

pub struct Load {
    pub strain: Strain,
    /// `None` once anything may have changed it.
    pub weighed: Option<Rc<Loads>>,
    /// By PoP.
    pub governors: Vec<Governor>,
    pub readings: Vec<Vec<Reading>>,
    /// By client. There are none if the trial has no load.
    courses: Vec<Rc<Course>>,
    balance_at: Timestamp,
    random: ChaCha8Rng,
}

impl Load {
    pub fn new(script: &Script) -> Self {
        let (strain, weighed, courses, balance_at) = Default::default();
        let (governors, readings) = script.plan.pops.iter().map(|_| (Governor::default(), Vec::new())).unzip();
        Self { strain, weighed, governors, readings, courses, balance_at, random: script.random(Purpose::Load) }
    }
}

impl Lab<'_> {
    pub(super) fn start_load(&mut self) {
        let (plan, address) = (self.plan, self.plan.prefixes[0].addresses().next().filter(|_| self.script.has_load()));
        let clients = address.into_iter().flat_map(|address| plan.clients().map(move |(client, _)| (client, address)));
        self.load.courses = clients.map(|(client, address)| self.course(client, address)).collect();
    }

    /// `None` if the trial has no load.
    pub fn loads(&mut self) -> Option<Rc<Loads>> {
        let address = self.load.courses.first()?.address;
        if self.load.weighed.is_none() {
            let arrivals = Vec::from_iter(self.load.courses.iter().map(|course| self.arrival(course)));
            let demand = Demand::new(self.plan, &self.load.strain, &self.plan.users(), address);
            self.load.weighed = Some(demand.weigh(&arrivals, &self.fleets(address)).into());
        }
        self.load.weighed.clone()
    }

    fn arrival(&self, course: &Course) -> Option<Arrival> {
        let (mut at, mut entry) = (course.client, None);
        for _ in 0..TIME_TO_LIVE {
            match self.next(course, at, false) {
                Next::Servers(_) => return Some(Arrival { pop: at, entry }),
                Next::Link(to, over)
                    if !Direction::between(over, [at, to]).iter().any(|&way| self.wire.is_broken(way)) =>
                {
                    (at, entry) = (to, entry.or(self.model.is_pop(to).then_some((over, to))));
                }
                _ => break,
            }
        }
        None
    }

    pub fn strain(&self) -> &Strain {
        &self.load.strain
    }

    pub fn fleets(&self, address: IpAddr) -> Vec<Fleet> {
        (0..self.pops.len()).map(|pop| self.fleet(pop, address)).collect()
    }

    /// Draws whether a packet gets through.
    fn draw(&mut self, chance: impl FnOnce(&Loads, &Strain) -> f64) -> bool {
        let chance = self.loads().map_or(1.0, |loads| chance(&loads, &self.load.strain));
        chance >= 1.0 || self.load.random.random::<f64>() < chance
    }

    pub(super) fn passes_uplink(&mut self, entry: Entry) -> bool {
        self.draw(|loads, _| loads.uplinks.get(&entry).map_or(1.0, Limit::passes))
    }

    pub(super) fn passes_server(&mut self, index: usize, server: NodeId, packet: &Packet) -> bool {
        let pop = &self.plan.pops[index];
        self.draw(|loads, strain| {
            let own = loads.sites[index].servers.iter().find(|(own, _)| pop.servers[**own] == server);
            loads.sites[index].passes_filter(strain.rules(pop), packet) * own.map_or(1.0, |(_, limit)| limit.passes())
        })
    }

    /// What each PoP's router and servers do every [`Governor::INTERVAL`].
    pub fn meter(&mut self, loads: &Loads) {
        let (plan, at) = (self.plan, self.now());
        for (index, pop) in plan.pops.iter().enumerate() {
            let (governor, is_over) = (&mut self.load.governors[index], loads.is_overloaded(plan, index));
            let changed =
                pop.capacity.overload.filter(|it| governor.observe(it, is_over, [at - Governor::INTERVAL, at]));
            let reading = Reading { at, gauges: loads.gauges(plan, index), is_shedding: governor.is_shedding };
            if let Some(overload) = changed {
                self.note(pop.router, What::shedding(reading.is_shedding.then_some(overload.reaction)));
                self.reconsider(pop.router);
            }
            // Of a run of equal readings, the first and the last say all.
            let readings = &mut self.load.readings[index];
            if readings
                .last_chunk::<2>()
                .is_some_and(|last| last.iter().all(|it| Reading { at, ..it.clone() } == reading))
            {
                readings.pop();
            }
            readings.push(reading);
        }
        if plan.edge.balance == Balance::Load && self.load.balance_at <= at {
            self.load.balance_at = at + BALANCE_INTERVAL;
            for (index, site) in loads.sites.iter().enumerate() {
                let report = |(&server, it): (&usize, &Limit)| {
                    let utilisation = it.capacity.filter(|&own| own > 0.0).map_or(0.0, |own| it.load / own);
                    (ServerIndex(server as u8), Report::Utilisation(utilisation))
                };
                self.report(index, site.servers.iter().map(report));
            }
        }
    }
}
