//! Everyone's routes to one address, by whichever of two methods fits.
//!
//! [`Forwarding`] runs BGP under any policy. [`plain`] gives the same answers far faster,
//! but only where policy is the usual one.

use std::net::IpAddr;

use edgelab_base::Name;
use edgelab_topology::plan::{NodeId, Prefix};

use super::conditions::Conditions;
use super::convergence::Rival;
use super::forwarding::{Forwarding, Journey, Outcome, Uncertainty};
use super::model::{Model, Path, first_address};
use super::plain::{self, Origin};
use super::policy::Net;
use super::study::Care;

/// Everyone's routes to one address. A path to it ends at a router: a PoP's, or that of the host.
pub struct Routes<'a>(Method<'a>);

enum Method<'a> {
    Plain(plain::Routes<'a>),
    General(Box<Forwarding<'a>>),
}

impl<'a> Routes<'a> {
    /// To a prefix's service address.
    pub(super) fn to_service(model: &'a Model<'a>, conditions: &Conditions, address: IpAddr) -> Self {
        Self::with_care(model, conditions, address, Care::Full)
    }

    pub(super) fn with_care(model: &'a Model<'a>, conditions: &Conditions, address: IpAddr, care: Care) -> Self {
        let holds = |prefix: &&Prefix| prefix.nets.iter().any(|net| net.contains(&address));
        let prefixes: Vec<&Prefix> = model.plan.prefixes.iter().filter(holds).collect();
        if let [prefix] = prefixes[..]
            && prefix.addresses().any(|own| own == address)
            && plain::suits(model, conditions)
            && plain::suits_prefix(model, conditions, prefix)
        {
            return Self(Method::Plain(plain::Routes::new(model, Origin::all_of(model, conditions, prefix, address))));
        }
        let nets = conditions.nets_around(model.plan, address).into_iter().map(Net::Prefix);
        let nets = [Net::Service(address)].into_iter().chain(nets);
        Self(Method::General(Box::new(Forwarding::new(model, conditions, nets, care))))
    }

    /// To a router's own addresses, and those of the hosts behind it.
    pub(super) fn to_router(model: &'a Model<'a>, conditions: &Conditions, router: NodeId) -> Self {
        Self(if plain::suits(model, conditions) {
            Method::Plain(plain::Routes::new(model, [Origin { router, to: None, prepend: 0 }]))
        } else {
            Method::General(Box::new(Forwarding::new(model, conditions, [Net::Home(router)], Care::Full)))
        })
    }

    /// The path from a node, if its packets arrive. Where the model is in doubt, it is one that they may take.
    pub fn path_from(&mut self, node: NodeId) -> Option<Path> {
        Some(self.journey_from(node)).filter(|journey| journey.outcome == Outcome::Arrives).map(|journey| journey.path)
    }

    pub(super) fn journey_from(&mut self, node: NodeId) -> Journey {
        match &mut self.0 {
            Method::Plain(routes) => match routes.path_from(node) {
                Some(path) => Journey { entry: routes.entry_of(&path), path, outcome: Outcome::Arrives },
                None => Journey { path: Path::starting_at(node), outcome: Outcome::NoRoute, entry: None },
            },
            Method::General(forwarding) => forwarding.journey_from(node),
        }
    }

    /// Where the packets from each of `nodes` arrive.
    pub(super) fn ends_from(&mut self, nodes: &[NodeId]) -> Vec<Option<NodeId>> {
        match &mut self.0 {
            Method::Plain(routes) => routes.ends_from(nodes),
            Method::General(forwarding) => nodes.iter().map(|&node| forwarding.journey_from(node).end()).collect(),
        }
    }

    pub(super) fn uncertainty_from(&self, node: NodeId) -> Option<Uncertainty> {
        match &self.0 {
            Method::Plain(_) => None,
            Method::General(forwarding) => forwarding.uncertainty_from(node),
        }
    }

    /// Those of `nodes`, by index, whose packets may arrive elsewhere than [`Self::ends_from`] says.
    pub(super) fn unsure_of(&self, nodes: &[NodeId]) -> Vec<usize> {
        let Method::General(forwarding) = &self.0 else { return Vec::new() };
        (0..nodes.len())
            .filter(|&index| forwarding.uncertainty_from(nodes[index]).is_some_and(|it| it.of_end))
            .collect()
    }

    /// The routes that `router` passes over only by a tie-break.
    pub(super) fn rivals(&mut self, router: NodeId) -> Vec<Rival> {
        match &mut self.0 {
            Method::Plain(routes) => routes.rivals(router),
            Method::General(forwarding) => forwarding.rivals(router),
        }
    }
}

impl Model<'_> {
    /// Everyone's routes to a prefix's first address, while the PoPs in `without` have withdrawn.
    pub fn routes_to_prefix(&self, prefix: &Prefix, without: &[Name]) -> Routes<'_> {
        self.routes_to_service(first_address(prefix), without)
    }

    /// The same, for any of the prefixes' service addresses.
    pub fn routes_to_service(&self, address: IpAddr, without: &[Name]) -> Routes<'_> {
        let withdrawn = without.iter().filter_map(|name| self.pops.get(name).copied());
        Routes::to_service(self, &withdrawn.fold(Conditions::default(), Conditions::without), address)
    }

    /// The path from one node to another's own addresses, if policy allows one.
    pub fn path(&self, from: NodeId, to: NodeId) -> Option<Path> {
        let last_hop = self.gateway[to.0];
        let router = last_hop.map_or(to, |(router, _)| router);
        if from == to {
            return Some(Path::starting_at(from));
        }
        let mut path = if last_hop.is_some_and(|(_, segment)| self.plan[segment].end(from).is_some()) {
            Path::starting_at(from)
        } else {
            Routes::to_router(self, &Conditions::default(), router).path_from(from)?
        };
        if let Some((_, segment)) = last_hop {
            path.extend(to, self.plan[segment].rtt(path.end(), to) / 2);
        }
        Some(path)
    }
}
