//! The changes to announcements that drop the least demand.
//!
//! A *setting* is a position for every knob. The search tries one knob at a time, always from the best setting that
//! still has an untried neighbour. Given time it reaches every setting, and is then exact.

mod knobs;
mod sites;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use edgelab_topology::fault::{Fault, FaultState};
use serde::Serialize;

use self::knobs::Knob;
pub use self::sites::{Candidate, Gain};
use crate::internet::Progress;
use crate::study::{Care, Outcome, Study};
use crate::{BadScenario, Outlook, Scenario, Subject};

/// How many settings are tried, times the size of the network. It takes some seconds, and the same on every machine.
const EFFORT: usize = 600_000;
const LEAST_TRIES: usize = 150;
/// Of this many tries, all but one go to the PoPs that are in trouble.
const TURNS: usize = 4;

/// The best changes that were found, beside doing nothing.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Advice<'a> {
    /// To be applied in this order, after the scenario's own.
    pub faults: Vec<String>,
    #[serde(flatten)]
    pub outlook: Outlook<'a>,
    pub doing_nothing: Outlook<'a>,
    /// Whether every setting was tried.
    pub exact: bool,
    pub tried: usize,
    pub most_prepends: u8,
}

/// Lowest first: the share dropped, the mean round trip, the count of faults, and how far the knobs are turned.
type Score = [u64; 4];
type Setting = Vec<u8>;

struct Tried {
    setting: Setting,
    /// The PoPs that are in trouble or have been changed, and then the others. The next to look at is last.
    pops: [Vec<usize>; 2],
    /// How many of that PoP's moves have been made, in each list.
    moves_made: [usize; 2],
}

struct Search<'a, 's, 'r> {
    study: &'r Study<'a, 's>,
    faults: FaultState,
    knobs: Vec<Knob>,
    /// By PoP: each knob, in each position.
    moves: Vec<Vec<(usize, u8)>>,
    seen: HashSet<Setting>,
    tried: Vec<Tried>,
    /// One for each of [`Tried::pops`], with indices into `tried`.
    queues: [BinaryHeap<Reverse<(Score, usize)>>; 2],
    best: Option<(Score, Setting, Outcome)>,
}

impl<'a> Subject<'a, '_> {
    pub fn advise(self, scenario: &Scenario, progress: Progress) -> Result<Advice<'a>, BadScenario> {
        let plan = self.plan();
        let (prefix, faults) = (scenario.prefix(plan)?, scenario.faults(plan)?);
        let ases = if let Self::World(world) = self { world.internet().graph.asns().len() } else { 0 };
        self.study(scenario, |study| {
            let tries = (EFFORT / (plan.nodes.len() + plan.sessions.len() + study.users.len() + ases)).max(LEAST_TRIES);
            let mut search = Search::new(study, faults, knobs::all(study, prefix));
            search.try_out(vec![0; search.knobs.len()], 0);
            let doing_nothing = study.outlook(&search.best.as_ref().expect("the first is the best so far").2);
            let exact = search.run(tries, progress);
            let (_, setting, outcome) = search.best.as_ref().expect("doing nothing was tried");
            Advice {
                faults: search.chosen(setting).map(|fault| fault.describe(plan)).collect(),
                outlook: study.outlook(outcome),
                doing_nothing,
                exact,
                tried: search.tried.len(),
                most_prepends: knobs::most_prepends(study, prefix),
            }
        })
    }
}

impl<'a, 's, 'r> Search<'a, 's, 'r> {
    fn new(study: &'r Study<'a, 's>, faults: FaultState, knobs: Vec<Knob>) -> Self {
        let mut moves = vec![Vec::new(); study.plan.pops.len()];
        for (index, knob) in knobs.iter().enumerate() {
            moves[knob.pop].extend((0..=knob.faults.len().min(u8::MAX.into()) as u8).map(|position| (index, position)));
        }
        let (seen, tried, queues) = Default::default();
        Self { study, faults, knobs, moves, seen, tried, queues, best: None }
    }

    /// Returns whether it has tried every setting.
    fn run(&mut self, tries: usize, progress: Progress) -> bool {
        loop {
            let first = usize::from(self.tried.len().is_multiple_of(TURNS));
            let Some((setting, pop)) = self.next_from(first).or_else(|| self.next_from(1 - first)) else { return true };
            if self.tried.len() == tries {
                return false;
            }
            progress(self.tried.len(), tries);
            self.try_out(setting, pop);
        }
    }

    /// A new setting from one of the queues, and the PoP in which it differs from its neighbour.
    fn next_from(&mut self, queue: usize) -> Option<(Setting, usize)> {
        loop {
            let Tried { setting, pops, moves_made } = &mut self.tried[self.queues[queue].peek()?.0.1];
            let Some(&pop) = pops[queue].last() else {
                self.queues[queue].pop();
                continue;
            };
            let Some(&(turned, position)) = self.moves[pop].get(moves_made[queue]) else {
                moves_made[queue] = 0;
                pops[queue].pop();
                continue;
            };
            moves_made[queue] += 1;
            let mut next = setting.clone();
            next[turned] = position;
            let own = || self.knobs.iter().enumerate().filter(|(_, knob)| knob.pop == pop);
            if own().any(|(index, knob)| knob.can_withdraw && usize::from(next[index]) == knob.faults.len()) {
                own().filter(|(_, knob)| !knob.can_withdraw).for_each(|(index, _)| next[index] = 0);
            }
            if !self.seen.contains(&next) {
                return Some((next, pop));
            }
        }
    }

    fn chosen<'k>(&'k self, setting: &'k [u8]) -> impl Iterator<Item = &'k Fault> {
        self.knobs
            .iter()
            .zip(setting)
            .filter_map(|(knob, &position)| knob.faults.get(usize::from(position).checked_sub(1)?))
    }

    /// Its neighbours start at `changed`, so that an improvement there does not send the search back to the first PoP.
    fn try_out(&mut self, setting: Setting, changed: usize) {
        let (study, plan, mut faults) = (self.study, self.study.plan, self.faults.clone());
        self.chosen(&setting).for_each(|fault| _ = faults.apply(plan, fault));
        let conditions = study.conditions.under(&faults);
        let judge = |care| {
            let outcome = study.outcome(conditions.clone(), care);
            (self.score(&setting, &outcome), outcome)
        };
        let beats_the_best = |score: &Score| self.best.as_ref().is_none_or(|(best, ..)| score < best);
        let (mut score, mut outcome) = judge(Care::Hasty);
        if beats_the_best(&score) && !plan.has_internet() {
            (score, outcome) = judge(Care::Full);
        }

        let is_turned = |pop: usize| self.moves[pop].iter().any(|&(knob, _)| setting[knob] > 0);
        let is_urgent =
            |&pop: &usize| outcome.loads.is_overloaded(plan, pop) || outcome.shedding.contains(&pop) || is_turned(pop);
        let pops = (changed..plan.pops.len()).chain(0..changed).rev().partition(is_urgent).into();
        if beats_the_best(&score) {
            self.best = Some((score, setting.clone(), outcome));
        }
        self.queues.iter_mut().for_each(|queue| queue.push(Reverse((score, self.tried.len()))));
        self.seen.insert(setting.clone());
        self.tried.push(Tried { setting, pops, moves_made: [0; 2] });
    }

    /// Differences of under a billionth of the demand, or a microsecond, are ties.
    fn score(&self, setting: &[u8], outcome: &Outcome) -> Score {
        let users = self.study.users;
        let dropped = outcome.dropped(users) / users.iter().map(|user| user.demand).sum::<f64>();
        let rtt = outcome.rtt_ms(users).map_or(u64::MAX, |ms| (ms * 1e3).round() as u64);
        [
            (dropped * 1e9).round() as u64,
            rtt,
            self.chosen(setting).count() as u64,
            setting.iter().map(|&it| u64::from(it)).sum(),
        ]
    }
}
