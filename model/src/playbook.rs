//! What an operator can do to each PoP, and which clients that sends where.

use std::collections::HashSet;

use edgelab_base::Name;
use edgelab_topology::fault::MAX_PREPEND;
use edgelab_topology::plan::{NodeId, Plan, Pop};
use serde::Serialize;

use super::conditions::Conditions;
use super::internet::Progress;
use super::study::{Care, Catchment, Landing, Study};
use super::{BadScenario, Outlook, Scenario, Subject, millis};

/// Something done to one PoP, and its effect.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Play<'a> {
    pub pop: &'a Name,
    #[serde(flatten)]
    pub step: Step,
    /// How many clients the PoP has before, and after.
    pub clients_before: usize,
    pub clients_after: usize,
    /// On the Internet, their weight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight_before: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight_after: Option<f64>,
    /// If the file has a capacity, or a fault adds load.
    #[serde(flatten)]
    pub outlook: Option<Outlook<'a>>,
    /// The clients whose PoP changes. Some may come from other PoPs, since a transit that takes
    /// another route also offers another to its customers.
    pub moves: Vec<Move<'a>>,
}

/// What is done to a PoP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "action", content = "times", rename_all = "kebab-case")]
pub enum Step {
    Withdraw,
    /// This many more copies of its ASN than it announces already.
    Prepend(u8),
}

/// One client's change of PoP. `None` stands for no route, unless that side is `unknown`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Move<'a> {
    pub client: &'a Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
    pub from_pop: Option<&'a Name>,
    pub to_pop: Option<&'a Name>,
    pub from_rtt_ms: Option<f64>,
    pub to_rtt_ms: Option<f64>,
    /// Why the model cannot tell where the client was, and where it goes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_unknown: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_unknown: Option<String>,
}

impl<'a> Subject<'a, '_> {
    /// For each PoP that announces in `scenario`: its withdrawal, then each count of prepends that
    /// gives another catchment than one fewer does. With `only`, just for that PoP.
    pub fn playbook(
        self,
        scenario: &Scenario,
        only: Option<&Name>,
        progress: Progress,
    ) -> Result<Vec<Play<'a>>, BadScenario> {
        self.study(scenario, |study| {
            let pops = announcers(study.plan, scenario, study.conditions, only)?;
            Ok(plays(
                study,
                pops.iter().enumerate().inspect(|(index, _)| progress(*index, pops.len())).map(|(_, &pop)| pop),
            ))
        })?
    }
}

/// The PoPs that have something to withdraw.
pub(super) fn announcers<'a>(
    plan: &'a Plan,
    scenario: &Scenario,
    conditions: &Conditions,
    only: Option<&Name>,
) -> Result<Vec<&'a Pop>, BadScenario> {
    let (prefix, address) = (scenario.prefix(plan)?, scenario.address(plan)?);
    let stated = prefix.announcements.iter().filter(|it| !it.standby || conditions.prefixes_changed);
    let mut seen = HashSet::new();
    let names = stated.map(|it| &it.pop).filter(|&name| seen.insert(name) && only.is_none_or(|only| only == name));
    let pops = names.filter_map(|name| plan.pops.iter().find(|pop| pop.name == *name));
    Ok(pops.filter(|pop| conditions.health.weakness(pop, address).is_some()).collect())
}

fn plays<'a>(study: &Study<'a, '_>, pops: impl IntoIterator<Item = &'a Pop>) -> Vec<Play<'a>> {
    let (plan, conditions) = (study.plan, study.conditions);
    let clients = &Vec::from_iter(study.users.iter().map(|it| (it.name, plan.has_internet().then_some(it.demand))));
    let outcome = |conditions: Conditions| {
        let mut catchment = (study.catchment)(study.settled(conditions.clone()), Care::Full);
        let (ends, unsure) = catchment.ends();
        Outcome { conditions, catchment, ends, unsure }
    };
    let outlook = |conditions: Conditions| {
        let outlook = || Outlook { users: Vec::new(), ..study.outlook(&study.outcome(conditions, Care::Full)) };
        study.conditions.strain.matters(plan).then(outlook)
    };
    let (mut before, mut plays) = (outcome(conditions.clone()), Vec::new());
    let mut last = Vec::new();
    for pop in pops {
        last.clone_from(&before.ends);
        let mut play = |step, mut after: Outcome| {
            let mut moves = Vec::new();
            for (index, &client) in clients.iter().enumerate() {
                let is_unsure = |outcome: &Outcome| outcome.unsure.binary_search(&index).is_ok();
                if before.ends[index] != after.ends[index] || is_unsure(&before) || is_unsure(&after) {
                    let (from, to) = (before.catchment.landing(index), after.catchment.landing(index));
                    let is_news = [&from, &to].iter().any(|it| it.pop.is_some() || it.unknown.is_some());
                    moves.extend(is_news.then(|| Move::new(plan, client, from, to)));
                }
            }
            let [(clients_before, weight_before), (clients_after, weight_after)] =
                [before.share_of(pop.router, clients), after.share_of(pop.router, clients)];
            plays.push(Play {
                pop: &pop.name,
                step,
                clients_before,
                clients_after,
                weight_before,
                weight_after,
                outlook: outlook(after.conditions),
                moves,
            });
        };
        play(Step::Withdraw, outcome(conditions.clone().without(pop)));
        let prepending = |times| outcome(conditions.clone().prepending(pop, times));
        // Once a count does all that the largest does, no other is worth trying.
        let utmost = prepending(MAX_PREPEND).ends;
        for times in 1..=MAX_PREPEND {
            if last == utmost {
                break;
            }
            let after = prepending(times);
            if after.ends != last {
                last.clone_from(&after.ends);
                play(Step::Prepend(times), after);
            }
        }
    }
    plays
}

struct Outcome<'s> {
    /// Before any PoP reacts.
    conditions: Conditions,
    catchment: Box<dyn Catchment + 's>,
    ends: Vec<Option<NodeId>>,
    unsure: Vec<usize>,
}

impl Outcome<'_> {
    /// How many clients a PoP has, and their weight.
    fn share_of(&self, router: NodeId, clients: &[(&Name, Option<f64>)]) -> (usize, Option<f64>) {
        let own = clients.iter().zip(&self.ends).filter(|&(_, &end)| end == Some(router));
        let weight = own.clone().filter_map(|((_, weight), _)| *weight).fold(0.0, |sum, weight| sum + weight);
        (own.count(), clients.first().and_then(|(_, weight)| *weight).map(|_| weight))
    }
}

impl<'a> Move<'a> {
    fn new(plan: &'a Plan, (client, weight): (&'a Name, Option<f64>), from: Landing, to: Landing) -> Self {
        let [from_pop, to_pop] = [&from, &to].map(|it| it.pop.map(|router| &plan[router].name));
        let [from_rtt_ms, to_rtt_ms] = [&from, &to].map(|it| it.rtt.map(millis));
        let (from_unknown, to_unknown) = (from.unknown, to.unknown);
        Self { client, weight, from_pop, to_pop, from_rtt_ms, to_rtt_ms, from_unknown, to_unknown }
    }
}
