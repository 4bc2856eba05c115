//! The model on a whole Internet.
//!
//! ```text
//!  graph + Plan ──► Network ──► Spread ──► Ribs ──► Paths ──► each user's PoP and round trip
//!                               (Policy)              └─► Possible ──► what other tie-breaks would allow
//! ```

mod explain;
mod live;
mod network;
mod observed;
mod paths;
mod possible;
mod prediction;
mod ribs;
mod slice;
mod spread;
mod summary;
#[cfg(test)]
mod tests;
mod way_back;

use std::cell::RefCell;
use std::net::IpAddr;

use edgelab_base::Name;
use edgelab_topology::demand::User;
use edgelab_topology::fault::{Effect, Fault, InForce, Part, Target};
use edgelab_topology::internet::{AsId, Internet, Spot};
use edgelab_topology::place::Site;
use edgelab_topology::plan::{Asn, NodeId, Plan};

pub use self::explain::{Explanation, Heard, Verdict};
pub use self::live::{Live, Next, Offer};
use self::network::{Network, Router};
pub use self::observed::Agreement;
use self::observed::Lessons;
use self::paths::Paths;
use self::possible::{Ends, Possible};
pub use self::prediction::UserRow;
use self::prediction::{Prediction, Replies};
use self::ribs::Pins;
pub use self::slice::Slice;
pub use self::summary::{Detour, FAR_KM, Share, Summary, percentile};
use crate::conditions::Conditions;
use crate::scenario::refusal;
use crate::study::{Catchment, Study};
use crate::{BadScenario, Model, Scenario, Subject};

/// Told how much of a long task is done, of how much.
pub type Progress<'p> = &'p dyn Fn(usize, usize);

/// One of the Internet's users, or of the file's own clients.
struct Client<'a> {
    name: &'a Name,
    router: Router,
    spot: Spot,
    weight: f64,
    /// If it is the file's.
    node: Option<NodeId>,
}

/// A topology on its Internet.
pub struct World<'a> {
    network: Network<'a>,
    clients: Vec<Client<'a>>,
    lessons: Lessons,
    no_pins: Pins,
}

impl<'a> World<'a> {
    pub fn new(model: &'a Model<'a>, internet: &'a Internet) -> Self {
        let network = Network::new(model, internet);
        let users = internet.users.iter().map(|user| {
            let router = Router { id: user.id, site: user.spot.site };
            Client { name: &user.name, router, spot: user.spot, weight: user.weight, node: None }
        });
        let own = model.plan.clients().filter_map(|(id, node)| {
            let spot = node.place.as_ref()?.into();
            Some(Client {
                name: &node.name,
                router: network.router(id),
                spot,
                weight: node.demand.unwrap_or(1.0),
                node: Some(id),
            })
        });
        let clients = users.chain(own).collect();
        let mut world = Self { network, clients, lessons: Lessons::default(), no_pins: Pins::new() };
        if let Some(address) = model.plan.prefixes[0].addresses().next().filter(|_| !internet.observed.is_empty()) {
            let scope = world.network.scope(internet.observed.iter().map(|row| row.id));
            let routes = world.routes(Conditions::default(), address, &scope);
            let others = world.with_other_marks(&routes, address, &scope);
            world.lessons = observed::compare(&routes, |router| allowed(&routes, &others, router), &world.clients);
        }
        world
    }

    pub fn plan(&self) -> &'a Plan {
        self.network.model.plan
    }

    pub fn internet(&self) -> &'a Internet {
        self.network.internet
    }

    /// The Internet's, and then the file's own clients.
    pub fn users(&self) -> Vec<User<'a>> {
        users_of(self.plan(), self.internet())
    }

    pub(super) fn sites_of_users(&self) -> impl Iterator<Item = Site> {
        self.clients.iter().map(|client| client.spot.site)
    }

    /// That of all users together.
    pub fn weight(&self) -> f64 {
        self.clients.iter().map(|client| client.weight).sum()
    }

    /// A row for each user, and what they add up to.
    pub fn predict(
        &self,
        scenario: &Scenario,
        progress: Progress,
    ) -> Result<(Vec<UserRow<'a>>, Summary<'a>), BadScenario> {
        let (conditions, address) = self.settled(scenario)?;
        let scope = self.scope();
        let routes = self.routes(conditions.clone(), address, &scope);
        let others = self.with_other_marks(&routes, address, &scope);
        let replies = RefCell::new(Replies::new(self, &conditions));
        let prediction = Prediction { world: self, routes, address, replies: &replies };
        let row = |(index, client): (usize, &Client)| {
            progress(index, self.clients.len());
            prediction.row(index, allowed(&prediction.routes, &others, client.router))
        };
        let mut rows = Vec::from_iter(self.clients.iter().enumerate().map(row));
        let summary = summary::of(self, &prediction.routes, &mut rows);
        Ok((rows, summary))
    }

    pub(super) fn study<T>(
        &self,
        scenario: &Scenario,
        work: impl FnOnce(&Study<'a, '_>) -> T,
    ) -> Result<T, BadScenario> {
        let (conditions, address) = self.conditions(scenario)?;
        let (scope, replies) = (self.scope(), &RefCell::new(Replies::new(self, &conditions)));
        let catchment = |conditions, _| -> Box<dyn Catchment> {
            Box::new(Prediction { world: self, routes: self.routes(conditions, address, &scope), address, replies })
        };
        Ok(work(&Study::new(self.plan(), &self.users(), &conditions, address, &catchment)))
    }

    fn settled(&self, scenario: &Scenario) -> Result<(Conditions, IpAddr), BadScenario> {
        let (conditions, address) = self.conditions(scenario)?;
        Ok((
            if self.plan().reacts_to_overload() { Subject::World(self).settled(scenario)? } else { conditions },
            address,
        ))
    }

    /// The routes that one AS hears, and which of its sites take each. `who` is an ASN, or a transit of the file.
    pub fn explain(&self, scenario: &Scenario, who: &str) -> Result<Explanation, BadScenario> {
        let (network, (conditions, address)) = (&self.network, self.settled(scenario)?);
        let own = network.model.plan.transits.iter().find(|transit| transit.name.eq_ignore_ascii_case(who));
        let own = own.and_then(|transit| transit.routers.first()).filter(|&&router| router != network.internet.rest);
        let id = match (own, Asn::parse(who)) {
            (Some(&router), _) => network.router(router).id,
            (None, Some(asn)) => self.find(asn).map_err(BadScenario)?,
            (None, None) => {
                return Err(BadScenario(format!(
                    "expected an AS, such as `AS3320`, not {}",
                    edgelab_topology::yaml::quote(who)
                )));
            }
        };
        Ok(explain::choice(self, &self.routes(conditions, address, &network.scope([id])), id))
    }

    fn find(&self, asn: Asn) -> Result<AsId, String> {
        self.network.internet.graph.find(asn).ok_or_else(|| format!("{asn} is not in the graph"))
    }

    fn conditions(&self, scenario: &Scenario) -> Result<(Conditions, IpAddr), BadScenario> {
        let plan = self.plan();
        for words in &scenario.faults {
            let mut ases =
                words.split([' ', ':']).filter(|word| plan.find_node(word).is_none()).filter_map(Asn::from_name);
            ases.try_for_each(|asn| self.find(asn).map(drop)).map_err(|why| refusal(words, &why))?;
        }
        for InForce { fault, .. } in scenario.faults(plan)?.in_force() {
            why_out_of_reach(fault, plan, self.internet())
                .map_or(Ok(()), |why| Err(refusal(&fault.describe(plan), why)))?;
        }
        Ok((scenario.conditions(plan)?, scenario.address(plan)?))
    }

    fn scope(&self) -> Vec<bool> {
        self.network.scope(self.clients.iter().map(|client| client.router.id))
    }

    fn routes(&self, conditions: Conditions, address: IpAddr, scope: &[bool]) -> Possible<'_> {
        Possible::new(Paths::to_service(&self.network, conditions, address, scope, &self.lessons.pins, None))
    }

    /// The same routes again, with every tie falling to each of the marks in turn.
    fn with_other_marks(&self, routes: &Possible, address: IpAddr, scope: &[bool]) -> Vec<Possible<'_>> {
        let conditions = || routes.paths.conditions.clone();
        let favouring =
            |mark| Paths::to_service(&self.network, conditions(), address, scope, &self.no_pins, Some(mark));
        routes.tied_marks().iter().map(favouring).filter(|paths| paths.is_settled).map(Possible::new).collect()
    }
}

fn users_of<'a>(plan: &'a Plan, internet: &'a Internet) -> Vec<User<'a>> {
    let users = internet.users.iter().map(|it| User {
        name: &it.name,
        demand: it.weight,
        asn: Some(internet.graph.asn(it.id)),
        node: None,
    });
    users.chain(plan.users()).collect()
}

/// Refuses a fault that would need every router of the Internet to be in the Plan, or that has no user to act on.
pub fn why_out_of_reach(fault: &Fault, plan: &Plan, internet: &Internet) -> Option<&'static str> {
    let is_beyond = |part| match part {
        Part::Link(link) => link.ends(plan).contains(&internet.rest),
        part => part.node() == Some(internet.rest),
    };
    fault.effects(plan).iter().find_map(|effect| match effect {
        _ if matches!(fault.target, Target::Place(_)) || is_beyond(effect.part()) => {
            Some("it reaches into ASes that are not named; name a PoP, an AS or two neighbours, or take a slice")
        }
        Effect::Flood(senders, _) if senders.among(plan, &users_of(plan, internet)).is_empty() => {
            Some("that AS has no user to send a flood")
        }
        Effect::Filter(_, rule) if rule.packets.source.is_some() => {
            Some("the Internet's users have no addresses for `from` to match; take a slice")
        }
        _ => None,
    })
}

fn allowed(routes: &Possible, others: &[Possible], router: Router) -> Ends {
    let mut ends = routes.from(router);
    others.iter().for_each(|other| ends |= other.from(router));
    ends
}
