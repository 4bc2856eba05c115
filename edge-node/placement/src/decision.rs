//! Where one server runs one Worker. It has no socket and no clock: it is told what happened, and when.
//!
//! ```text
//!             a clear gain
//!   home ───────────────────► another PoP ──┐ a clear gain
//!     ▲                          │   ▲──────┘
//!     └──────────────────────────┘
//!      a clear gain, or that PoP fails
//! ```

#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::time::{Duration, Instant};

use edge_calls::Name;

use crate::evidence::{Costs, RUNS, clear_gain};
use crate::latency_map::{LatencyMap, Sample};
use crate::wait_log::Destination;

const MOST_SAMPLES: usize = RUNS[RUNS.len() - 1];
const SAMPLES_LAST: Duration = Duration::from_secs(600);
const MOST_DESTINATIONS: usize = 16;

/// Between surveys, while requests come.
const MAP_LASTS: Duration = Duration::from_secs(10);
/// The same, when the map lacks something.
const SURVEY_GAP: Duration = Duration::from_secs(1);

/// A PoP that has failed is left alone for this long, and for twice as long each time that it fails again.
const FIRST_BAR: Duration = Duration::from_secs(5);
const LONGEST_BAR: Duration = Duration::from_secs(160);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub from: Name,
    pub to: Name,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// A request's mean time on the network, before and after.
    Gain {
        now: Duration,
        then: Duration,
    },
    Silent,
    /// The server there does not have this version of the Worker.
    Declined,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Gain { now, then } => {
                write!(
                    f,
                    "a request should spend {} ms on the network, down from {} ms",
                    then.as_millis(),
                    now.as_millis()
                )
            }
            Self::Silent => f.write_str("the PoP does not answer"),
            Self::Declined => f.write_str("the PoP does not run this version"),
        }
    }
}

struct Bar {
    until: Instant,
    length: Duration,
}

pub struct Decision {
    home: Name,
    /// Home, or a PoP that is on the map.
    place: Name,
    samples: VecDeque<(Instant, Sample)>,
    /// How many have come since the last move. A move finds its new PoP's cache cold, and one slow request must
    /// not let the evidence from before undo it.
    fresh: usize,
    latencies: LatencyMap,
    /// When the last survey ended.
    surveyed_at: Option<Instant>,
    is_surveying: bool,
    slowdown: u32,
    bars: HashMap<Name, Bar>,
}

impl Decision {
    /// A large lab surveys `slowdown` times less often.
    pub fn new(home: Name, slowdown: u32) -> Self {
        let (samples, latencies, bars) = Default::default();
        Self {
            place: home.clone(),
            home,
            samples,
            fresh: 0,
            latencies,
            surveyed_at: None,
            is_surveying: false,
            slowdown,
            bars,
        }
    }

    /// The PoP and the server that the next request goes to, unless it stays here.
    pub fn away(&self) -> Option<(Name, Name)> {
        (self.place != self.home).then(|| (self.place.clone(), self.latencies.pops[&self.place].server.clone()))
    }

    pub fn answered(&mut self, now: Instant, sample: Sample) -> Option<Move> {
        if self.samples.len() == MOST_SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back((now, sample));
        self.fresh += 1;
        self.reconsider(now)
    }

    /// A request found no way to run in `pop`.
    pub fn failed(&mut self, now: Instant, pop: &Name, reason: Reason) -> Option<Move> {
        // All the requests that were under way report the same failure.
        if *pop != self.place {
            return None;
        }
        let recent = self.bars.get(pop).filter(|bar| now < bar.until + LONGEST_BAR);
        let length = recent.map_or(FIRST_BAR, |bar| LONGEST_BAR.min(bar.length * 2));
        self.bars.insert(pop.clone(), Bar { until: now + length, length });
        // It takes a new survey to bring the PoP back, perhaps with another of its servers.
        self.latencies.pops.remove(pop);
        Some(self.go(self.home.clone(), reason))
    }

    /// What to survey, if it is time. The caller then owes a call to [`Self::surveyed`].
    pub fn survey_due(&mut self, now: Instant) -> Option<Vec<Destination>> {
        let mut wanted = Vec::new();
        for wait in self.samples.iter().rev().flat_map(|(_, sample)| &sample.waits) {
            if wanted.len() < MOST_DESTINATIONS && !wanted.contains(&wait.to) {
                wanted.push(wait.to.clone());
            }
        }
        let is_complete = wanted.iter().all(|destination| self.latencies.destinations.contains(destination));
        let gap = if is_complete { MAP_LASTS } else { SURVEY_GAP } * self.slowdown;
        let is_due = !self.is_surveying && !wanted.is_empty() && self.surveyed_at.is_none_or(|then| now >= then + gap);
        self.is_surveying |= is_due;
        is_due.then_some(wanted)
    }

    pub fn surveyed(&mut self, now: Instant, mut latencies: LatencyMap) -> Option<Move> {
        latencies.pops.retain(|pop, _| self.bars.get(pop).is_none_or(|bar| now >= bar.until));
        (self.latencies, self.surveyed_at, self.is_surveying) = (latencies, Some(now), false);
        if self.place != self.home && !self.latencies.pops.contains_key(&self.place) {
            return self.failed(now, &self.place.clone(), Reason::Silent);
        }
        self.reconsider(now)
    }

    /// Moves to the PoP with the greatest clear gain, if any has one.
    fn reconsider(&mut self, now: Instant) -> Option<Move> {
        self.samples.retain(|(then, _)| now < *then + SAMPLES_LAST);
        let gains = self.latencies.pops.keys().filter_map(|pop| Some((pop, self.gain_in(pop)?)));
        let (best, Costs { now, then }) = gains.max_by(|(_, a), (_, b)| a.gain().total_cmp(&b.gain()))?;
        Some(self.go(best.clone(), Reason::Gain { now, then }))
    }

    fn gain_in(&self, pop: &Name) -> Option<Costs> {
        let costs = self.samples.iter().filter_map(|(_, sample)| {
            Some(Costs { now: self.latencies.cost(sample, &self.place)?, then: self.latencies.cost(sample, pop)? })
        });
        // Only a request that would itself have gained can tip the scale, so most PoPs need no more thought.
        costs.clone().next_back().filter(|newest| newest.surplus() > 0.0)?;
        clear_gain(&costs.collect::<Vec<_>>(), self.fresh)
    }

    fn go(&mut self, to: Name, reason: Reason) -> Move {
        self.fresh = 0;
        Move { from: std::mem::replace(&mut self.place, to.clone()), to, reason }
    }
}
