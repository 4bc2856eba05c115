//! Load against capacity in one scenario, and after each single failure.

use edgelab_base::Name;
use edgelab_topology::demand::{Gauge, Overload};
use edgelab_topology::fault::Target;
use edgelab_topology::plan::{Plan, Relation};
use serde::Serialize;

use crate::internet::Progress;
use crate::study::{Care, Outcome, Study};
use crate::{BadScenario, Scenario, Subject};

/// What becomes of all demand. Amounts are in the file's unit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outlook<'a> {
    /// The users' own, and how much of that has no route, no answer or no room.
    pub demand: f64,
    pub dropped: f64,
    /// The same for floods.
    pub flood: f64,
    pub flood_dropped: f64,
    /// The mean, over the demand that is served.
    pub rtt_ms: Option<f64>,
    /// Each PoP, followed by those of its uplinks that have a capacity.
    pub loads: Vec<Gauge>,
    /// In the order in which they react.
    pub shedding: Vec<Shedding<'a>>,
    /// For each user: its demand, and how much of that is dropped.
    #[serde(skip)]
    pub users: Vec<[f64; 2]>,
}

/// A PoP that has done what its `overload` says.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shedding<'a> {
    pub pop: &'a Name,
    #[serde(skip)]
    pub overload: Overload,
    /// Whether it is then within its capacity, and so will go back.
    pub goes_back: bool,
}

/// The loss of one part of the network.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Failure<'a> {
    pub fault: String,
    /// Once the PoPs have reacted.
    pub dropped: f64,
    pub shedding: Vec<Shedding<'a>>,
    /// Those that it pushes over their capacity, or further over, before any reacts.
    pub overloaded: Vec<Shortfall>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shortfall {
    #[serde(flatten)]
    pub gauge: Gauge,
    /// The `capacity` in the file that would have carried it.
    pub enough: f64,
}

/// Without the last digits, which are only those of rounding.
pub(super) fn tidy(amount: f64) -> f64 {
    if amount.abs() < 1e-9 { 0.0 } else { format!("{amount:.10e}").parse().unwrap_or(amount) }
}

fn tidied(Gauge { name, load, capacity, dropped }: Gauge) -> Gauge {
    Gauge { name, load: tidy(load), capacity: capacity.map(tidy), dropped: tidy(dropped) }
}

impl<'a> Study<'a, '_> {
    pub(super) fn outlook(&self, outcome: &Outcome) -> Outlook<'a> {
        let (plan, loads) = (self.plan, &outcome.loads);
        let flood = self.conditions.strain.floods.iter().fold(0.0, |sum, (_, flood)| sum + flood.demand);
        let shedding = outcome.shedding.iter().filter_map(|&index| {
            let pop = &plan.pops[index];
            Some(Shedding {
                pop: &pop.name,
                overload: pop.capacity.overload?,
                goes_back: !loads.is_overloaded(plan, index),
            })
        });
        Outlook {
            demand: tidy(self.users.iter().map(|user| user.demand).sum()),
            dropped: tidy(outcome.dropped(self.users)),
            flood,
            flood_dropped: tidy((flood - loads.floods_served).max(0.0)),
            rtt_ms: outcome.rtt_ms(self.users).map(tidy),
            loads: (0..plan.pops.len()).flat_map(|pop| loads.gauges(plan, pop)).map(tidied).collect(),
            shedding: shedding.collect(),
            users: self
                .users
                .iter()
                .zip(&loads.served)
                .map(|(it, share)| [it.demand, tidy(it.demand * (1.0 - share))])
                .collect(),
        }
    }
}

impl<'a> Subject<'a, '_> {
    pub fn outlook(self, scenario: &Scenario) -> Result<Outlook<'a>, BadScenario> {
        self.study(scenario, |study| study.outlook(&study.outcome(study.conditions.clone(), Care::Full)))
    }

    /// Every single failure on top of `scenario`, the costliest first.
    pub fn failures(self, scenario: &Scenario, progress: Progress) -> Result<Vec<Failure<'a>>, BadScenario> {
        let plan = self.plan();
        let gauges = |outcome: &Outcome| {
            let of = |pop| outcome.loads.gauges(plan, pop).into_iter().map(tidied).zip(outcome.loads.enough(plan, pop));
            Vec::from_iter(
                (0..plan.pops.len()).flat_map(of).map(|(gauge, enough)| Shortfall { gauge, enough: tidy(enough) }),
            )
        };
        let before = self.study(scenario, |study| gauges(&study.at_first(study.conditions.clone(), Care::Full)))?;
        let (faults, mut failures) = (single_failures(plan), Vec::new());
        for (done, fault) in faults.iter().enumerate() {
            progress(done, faults.len());
            let scenario =
                Scenario { faults: [&scenario.faults[..], std::slice::from_ref(fault)].concat(), ..scenario.clone() };
            failures.push(self.study(&scenario, |study| {
                let first = study.at_first(study.conditions.clone(), Care::Full);
                let worse =
                    gauges(&first).into_iter().zip(&before).filter(|(new, old)| new.gauge.dropped > old.gauge.dropped);
                let overloaded = worse.map(|(new, _)| new).collect();
                let Outlook { dropped, shedding, .. } = study.outlook(&study.reacting(first, Care::Full));
                Failure { fault: fault.clone(), dropped, shedding, overloaded }
            })?);
        }
        failures.sort_by(|one, other| other.dropped.total_cmp(&one.dropped));
        Ok(failures)
    }
}

/// The loss of each PoP, of each uplink that is not its PoP's only one, and of each transit and exchange. Of an
/// Internet's ASes, only the PoPs' own neighbours are lost.
fn single_failures(plan: &Plan) -> Vec<String> {
    let pops = plan.pops.iter().map(|pop| format!("power-off {}", pop.name));
    let uplinks = plan.pops.iter().flat_map(|pop| {
        let links = Target::Pop(pop.name.clone()).links(plan);
        let has_others = links.len() > 1;
        links.into_iter().filter(move |link| has_others && link.ends(plan).iter().all(|&end| !plan.is_guest(end)))
    });
    let mut uplinks = Vec::from_iter(uplinks);
    uplinks.sort_unstable();
    uplinks.dedup();
    let meets_a_pop = |router| {
        let mut neighbours = plan.sessions_of(router).flat_map(|session| &session.speakers);
        neighbours.any(|it| it.neighbour_is != Relation::Internal && plan.pop_of(it.node).is_some())
    };
    let transits =
        plan.transits.iter().filter(|it| !plan.has_internet() || it.routers.iter().copied().any(meets_a_pop));
    let others = transits.map(|it| &it.name).chain(plan.exchanges.iter().map(|it| &it.name));
    let uplinks = uplinks.into_iter().map(|link| format!("cut {}", link.describe(plan)));
    pops.chain(uplinks).chain(others.map(|name| format!("shutdown {name}"))).collect()
}
