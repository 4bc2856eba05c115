//! What a Plan alone and a whole Internet have in common: users, and a catchment under any announcements. The playbook,
//! the loads and the searches are each written once, on top of this.

use std::cell::RefCell;
use std::net::IpAddr;
use std::time::Duration;

use edgelab_topology::demand::User;
use edgelab_topology::plan::{NodeId, Plan};

use crate::capacity::{Arrival, Demand, Fleet, Loads};
use crate::conditions::Conditions;
use crate::internet::World;
use crate::trip::WaysBack;
use crate::{BadScenario, Model, Routes, Scenario};

/// A network to ask about.
#[derive(Clone, Copy)]
pub enum Subject<'a, 'w> {
    Plan(&'a Plan),
    World(&'w World<'a>),
}

/// Where one set of announcements sends the users, which are known by their index.
pub(super) trait Catchment {
    /// By user: the router of the PoP that it surely reaches. Also the users of which the model cannot tell, in order.
    fn ends(&mut self) -> (Vec<Option<NodeId>>, Vec<usize>);

    fn landing(&mut self, user: usize) -> Landing;
}

/// What becomes of one user.
#[derive(Default)]
pub(super) struct Landing {
    /// The router of the PoP that answers, if one surely does.
    pub pop: Option<NodeId>,
    /// Its packets are load where they arrive, even if no answer comes back.
    pub arrival: Option<Arrival>,
    pub rtt: Option<Duration>,
    pub lost: Option<String>,
    pub unknown: Option<String>,
}

/// Whether to look for other states that BGP could settle in, which takes most of the time.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Care {
    Full,
    Hasty,
}

pub(super) type Catchments<'s> = &'s dyn Fn(Conditions, Care) -> Box<dyn Catchment + 's>;

/// One scenario. Its ways back to the users hold whatever the PoPs then announce.
pub(super) struct Study<'a, 's> {
    pub plan: &'a Plan,
    pub users: &'s [User<'a>],
    pub conditions: &'s Conditions,
    pub address: IpAddr,
    pub catchment: Catchments<'s>,
    demand: Demand<'s>,
}

/// What becomes of all demand.
pub(super) struct Outcome {
    /// With the reactions.
    pub conditions: Conditions,
    /// The PoPs that have done what their `overload` says, by index, in the order in which they did.
    pub shedding: Vec<usize>,
    pub landings: Vec<Landing>,
    pub loads: Loads,
}

impl<'a> Subject<'a, '_> {
    pub fn plan(self) -> &'a Plan {
        match self {
            Self::Plan(plan) => plan,
            Self::World(world) => world.plan(),
        }
    }

    pub(super) fn study<T>(
        self,
        scenario: &Scenario,
        work: impl FnOnce(&Study<'a, '_>) -> T,
    ) -> Result<T, BadScenario> {
        let plan = match self {
            Self::World(world) => return world.study(scenario, work),
            Self::Plan(plan) => plan,
        };
        let (model, conditions, address) = (Model::new(plan), scenario.conditions(plan)?, scenario.address(plan)?);
        let nodes = Vec::from_iter(plan.clients().map(|(id, _)| id));
        let ways_back = &RefCell::new(WaysBack::new(&model, &conditions, address));
        let catchment = |conditions: Conditions, care| -> Box<dyn Catchment> {
            Box::new(OfPlan { routes: Routes::with_care(&model, &conditions, address, care), nodes: &nodes, ways_back })
        };
        Ok(work(&Study::new(plan, &plan.users(), &conditions, address, &catchment)))
    }

    /// The scenario's conditions, once every PoP that is overloaded has reacted.
    pub(super) fn settled(self, scenario: &Scenario) -> Result<Conditions, BadScenario> {
        self.study(scenario, |study| study.settled(study.conditions.clone()))
    }
}

impl<'a: 's, 's> Study<'a, 's> {
    pub fn new(
        plan: &'a Plan,
        users: &'s [User<'a>],
        conditions: &'s Conditions,
        address: IpAddr,
        catchment: Catchments<'s>,
    ) -> Self {
        Self {
            plan,
            users,
            conditions,
            address,
            catchment,
            demand: Demand::new(plan, &conditions.strain, users, address),
        }
    }

    pub fn settled(&self, conditions: Conditions) -> Conditions {
        if self.plan.reacts_to_overload() { self.outcome(conditions, Care::Full).conditions } else { conditions }
    }

    /// Before any PoP has reacted.
    pub fn at_first(&self, conditions: Conditions, care: Care) -> Outcome {
        let (plan, mut catchment) = (self.plan, (self.catchment)(conditions.clone(), care));
        let landings = Vec::from_iter((0..self.users.len()).map(|user| catchment.landing(user)));
        let announces = |server| conditions.health.is_healthy(server, self.address);
        let fleets = Vec::from_iter(plan.pops.iter().map(|pop| Fleet::of(plan, pop, &conditions.strain, announces)));
        let mut loads = self.demand.weigh(&Vec::from_iter(landings.iter().map(|it| it.arrival)), &fleets);
        landings.iter().zip(&mut loads.served).filter(|(it, _)| it.pop.is_none()).for_each(|(_, share)| *share = 0.0);
        Outcome { conditions, shedding: Vec::new(), landings, loads }
    }

    pub fn outcome(&self, conditions: Conditions, care: Care) -> Outcome {
        self.reacting(self.at_first(conditions, care), care)
    }

    /// Lets the overloaded PoPs react, each when its wait is over, until none is left to. None goes back.
    pub fn reacting(&self, mut outcome: Outcome, care: Care) -> Outcome {
        let pops = &self.plan.pops;
        // By PoP: when it reacts, if it stays overloaded.
        let (mut now, mut due) = (Duration::ZERO, vec![None; pops.len()]);
        loop {
            for (index, due) in due.iter_mut().enumerate() {
                let is_waiting = || !outcome.shedding.contains(&index) && outcome.loads.is_overloaded(self.plan, index);
                *due = pops[index].capacity.overload.filter(|_| is_waiting()).map(|it| due.unwrap_or(now + it.after));
            }
            let Some(&next) = due.iter().flatten().min() else { return outcome };
            let reacting = Vec::from_iter((0..pops.len()).filter(|&index| due[index] == Some(next)));
            let conditions = reacting.iter().fold(outcome.conditions, |it, &index| it.shedding(&pops[index]));
            let shedding = [outcome.shedding, reacting].concat();
            (now, outcome) = (next, Outcome { shedding, ..self.at_first(conditions, care) });
        }
    }
}

impl Outcome {
    /// Of the users' own demand: all that gets no answer.
    pub fn dropped(&self, users: &[User]) -> f64 {
        users.iter().zip(&self.loads.served).fold(0.0, |sum, (user, share)| sum + user.demand * (1.0 - share))
    }

    /// The mean round trip of the demand that is served.
    pub fn rtt_ms(&self, users: &[User]) -> Option<f64> {
        let each = users.iter().zip(&self.loads.served).zip(&self.landings);
        let timed =
            each.filter_map(|((user, share), landing)| Some((user.demand * share, crate::millis(landing.rtt?))));
        let (all, sum) = timed.fold((0.0, 0.0), |(all, sum), (served, ms)| (all + served, sum + served * ms));
        (all > 0.0).then(|| sum / all)
    }
}

struct OfPlan<'a, 'w> {
    routes: Routes<'a>,
    nodes: &'a [NodeId],
    ways_back: &'w RefCell<WaysBack<'a>>,
}

impl Catchment for OfPlan<'_, '_> {
    fn ends(&mut self) -> (Vec<Option<NodeId>>, Vec<usize>) {
        let (mut ends, unsure) = (self.routes.ends_from(self.nodes), self.routes.unsure_of(self.nodes));
        unsure.iter().for_each(|&index| ends[index] = None);
        (ends, unsure)
    }

    fn landing(&mut self, user: usize) -> Landing {
        let trip = self.ways_back.borrow_mut().trip(&mut self.routes, self.nodes[user]);
        Landing { pop: trip.pop, arrival: trip.arrival, rtt: trip.rtt(), lost: trip.lost, unknown: trip.unknown }
    }
}
