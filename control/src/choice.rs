//! Why a router chose the route that it did.
//!
//! The routes, and which of them is best, are the daemon's word. This only finds, for each of the
//! others, the first step of BGP's decision (RFC 4271, 9.1) at which it differs from the best.

use std::cmp::{Ordering, Reverse};
use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr};

use edgelab_topology::plan::Daemon;
use serde::{Deserialize, Serialize};

/// A router's routes to one net.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub net: String,
    /// The best, and then the others, the closest rival first.
    pub routes: Vec<Route>,
    /// The step at which the closest rival lost.
    pub step: Option<Step>,
    /// The outcome, in a sentence.
    pub why: String,
    /// FRR's own name for the step that decided its last comparison. BIRD states none.
    pub stated: Option<String>,
}

/// One route. What it does not have, such as a static route's local preference, is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// The node that sent it, or else the protocol that made it.
    pub from: String,
    pub best: bool,
    /// Whether it carries a share of the flows beside the best, by ECMP.
    pub shares: bool,
    /// Whether its next hop can be reached.
    pub usable: bool,
    /// BIRD's preference among protocols, or FRR's weight.
    pub preference: u32,
    pub local_pref: Option<u32>,
    pub as_path: Vec<u32>,
    pub origin: Option<String>,
    pub med: Option<u32>,
    /// Whether it came from another AS.
    pub external: bool,
    /// Of reaching its next hop.
    pub cost: u32,
    pub router_id: Option<Ipv4Addr>,
    /// How many route reflectors it has passed.
    pub reflections: usize,
    pub neighbour_address: Option<IpAddr>,
    pub communities: Vec<String>,
    pub lost: Option<Loss>,
}

/// Why a route is not the best.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub step: Step,
    /// The step in words, with this route's value and then the best's.
    pub reason: String,
}

/// The steps of the decision, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    NextHop,
    Preference,
    LocalPref,
    AsPath,
    Origin,
    Med,
    External,
    Cost,
    RouterId,
    Reflections,
    NeighbourAddress,
    /// No step favours the best. MED does not order routes from several ASes, so their order of arrival can decide.
    Arrival,
}

impl Choice {
    pub fn explain(net: String, mut routes: Vec<Route>, daemon: Daemon) -> Self {
        let Some(best) = routes.iter().find(|route| route.best).cloned() else {
            return Self { net, routes, step: None, why: "No route is usable.".into(), stated: None };
        };
        for route in routes.iter_mut().filter(|route| !route.best) {
            route.lost = Some(route.loss_to(&best, daemon));
        }
        routes.sort_by_key(|route| {
            let merits = (Reverse(route.local_pref), route.as_path.len(), route.med, !route.external, route.cost);
            (!route.best, Reverse(route.lost.as_ref().map(|loss| loss.step)), merits, route.router_id)
        });
        let rival = routes.get(1).and_then(|rival| Some((&rival.from, rival.lost.as_ref()?)));
        let why = match rival {
            None => format!("The route from {} is the only one.", best.from),
            Some((rival, loss)) => format!("{} wins. The next best, {rival}, {}.", best.from, loss.reason),
        };
        Self { net, step: rival.map(|(_, loss)| loss.step), why, routes, stated: None }
    }

    /// For a router that does ECMP: marks the routes that lost only by a tie-break.
    pub fn share_ties(&mut self) {
        let mut sharing = 1;
        for route in &mut self.routes {
            route.shares = route.lost.as_ref().is_some_and(|loss| loss.step > Step::Cost && loss.step != Step::Arrival);
            sharing += usize::from(route.shares);
        }
        if sharing > 1 {
            self.why = format!("{sharing} routes tie as far as cost, so ECMP shares the flows among them.");
        }
    }
}

impl Route {
    fn loss_to(&self, best: &Self, daemon: Daemon) -> Loss {
        let is_bird = daemon == Daemon::Bird;
        let preference = if is_bird { "a lower protocol preference" } else { "a lower weight" };
        // The lab has FRR compare every MED, since that is where its routers keep the cost of an exit.
        let compares_med = !is_bird || self.as_path.first() == best.as_path.first();
        let both = [self, best];
        let numbers = |value: fn(&Self) -> u32| both.map(value);
        let origins = both.map(|route| route.origin.as_deref().unwrap_or("none"));
        let origin_ranks =
            origins.map(|origin| ["igp", "egp"].iter().take_while(|o| !origin.eq_ignore_ascii_case(o)).count());
        let internal = "came over iBGP, and an exit at this router comes first";
        let steps = [
            (Step::NextHop, (best.usable.cmp(&self.usable), "has a next hop that cannot be reached".into())),
            (Step::Preference, highest(preference, numbers(|route| route.preference))),
            (Step::LocalPref, highest("a lower local preference", numbers(|route| route.local_pref.unwrap_or(100)))),
            (Step::AsPath, lowest("a longer AS path", both.map(|route| route.as_path.len()))),
            (Step::Origin, (origin_ranks[0].cmp(&origin_ranks[1]), lowest("a worse origin", origins).1)),
            (Step::Med, lowest("a higher MED", both.map(|route| route.med.filter(|_| compares_med).unwrap_or(0)))),
            (Step::External, (best.external.cmp(&self.external), internal.into())),
            (Step::Cost, lowest("a higher cost to its next hop", numbers(|route| route.cost))),
            (Step::RouterId, lowest("a higher router id", both.map(|r| r.router_id.unwrap_or(Ipv4Addr::UNSPECIFIED)))),
            (Step::Reflections, lowest("more route reflectors behind it", both.map(|route| route.reflections))),
            (
                Step::NeighbourAddress,
                lowest("a higher address", both.map(|r| r.neighbour_address.unwrap_or(Ipv4Addr::UNSPECIFIED.into()))),
            ),
        ];
        match steps.into_iter().find(|(_, (order, _))| order.is_ne()) {
            Some((step, (Ordering::Greater, reason))) => Loss { step, reason },
            _ => Loss { step: Step::Arrival, reason: "is no worse at any step, and lost by order of arrival".into() },
        }
    }
}

/// A step that the lowest value wins. `Greater` means that the first value loses.
fn lowest<T: Ord + Display>(fault: &str, [own, best]: [T; 2]) -> (Ordering, String) {
    (own.cmp(&best), format!("has {fault}: {own} against {best}"))
}

fn highest<T: Ord + Display>(fault: &str, values: [T; 2]) -> (Ordering, String) {
    let (order, reason) = lowest(fault, values);
    (order.reverse(), reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best() -> Route {
        let (as_path, origin) = (vec![64512], Some("IGP".into()));
        Route { from: "lhr".into(), best: true, usable: true, external: true, as_path, origin, ..Route::default() }
    }

    fn against(rival: Route) -> Choice {
        let rival = Route { from: "iad".into(), best: false, ..rival };
        Choice::explain("192.0.2.0/24".into(), vec![rival, best()], Daemon::Bird)
    }

    #[test]
    fn the_first_step_that_differs_decides() {
        type Worsen = fn(&mut Route);
        let changes: [(Step, Worsen); 10] = [
            (Step::NeighbourAddress, |route| route.neighbour_address = Some([198, 19, 0, 1].into())),
            (Step::Reflections, |route| route.reflections = 1),
            (Step::RouterId, |route| route.router_id = Some([198, 18, 0, 1].into())),
            (Step::Cost, |route| route.cost = 9),
            (Step::External, |route| route.external = false),
            (Step::Med, |route| route.med = Some(5)),
            (Step::Origin, |route| route.origin = Some("Incomplete".into())),
            (Step::AsPath, |route| route.as_path.push(64512)),
            (Step::LocalPref, |route| route.local_pref = Some(80)),
            (Step::NextHop, |route| route.usable = false),
        ];
        let mut rival = best();
        for (step, worsen) in changes {
            worsen(&mut rival);
            assert_eq!(against(rival.clone()).step, Some(step));
        }
    }

    #[test]
    fn med_counts_only_between_routes_from_one_as() {
        let choice = against(Route { med: Some(5), as_path: vec![64999], cost: 7, ..best() });
        assert_eq!(choice.why, "lhr wins. The next best, iad, has a higher cost to its next hop: 7 against 0.");
    }

    #[test]
    fn a_step_that_the_loser_wins_is_not_given_as_the_reason() {
        assert_eq!(against(Route { local_pref: Some(200), cost: 7, ..best() }).step, Some(Step::Arrival));
    }
}
