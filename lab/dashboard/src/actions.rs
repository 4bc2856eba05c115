//! The latest faults, each with what it cost the clients. There is no I/O here, and no clock.

use std::time::Duration;

use edgelab_base::Timestamp;
use edgelab_experiment::{Outage, outages};
use serde::Serialize;

use crate::track::{Track, moment};

const KEPT: usize = 20;
/// With no later action, how long one is measured: if every client has an answer by then, and if not.
const WINDOW: Duration = Duration::from_secs(30);
const LONGEST_WINDOW: Duration = Duration::from_secs(300);
/// A fault reaches the journal only once it is in force, which can be this long after it began.
const HISTORY: Duration = Duration::from_secs(25);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Action {
    id: u64,
    #[serde(skip)]
    at: Timestamp,
    at_ms: f64,
    words: String,
    command: String,
    state: State,
    outages: Vec<Cost>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum State {
    Measuring,
    Measured,
    Unmeasured,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Cost {
    client: String,
    #[serde(flatten)]
    outage: Outage,
}

pub struct Actions {
    /// In order of time.
    pub latest: Vec<Action>,
    count: u64,
    /// When the first probes were due.
    start: Timestamp,
}

/// The words of a fault need no quoting: they are names, nets and numbers.
pub fn command(lab: &str, words: &str) -> String {
    format!("edgelab --lab {lab} fault {words}")
}

impl Actions {
    pub fn new(start: Timestamp) -> Self {
        Self { latest: Vec::new(), count: 0, start }
    }

    pub fn add(&mut self, lab: &str, at: Timestamp, words: String) {
        self.count += 1;
        let state = if at < self.start { State::Unmeasured } else { State::Measuring };
        let (at_ms, command) = (moment(at, self.start), command(lab, &words));
        self.latest.push(Action { id: self.count, at, at_ms, words, command, state, outages: Vec::new() });
        self.latest.sort_by_key(|action| action.at);
        self.latest.drain(..self.latest.len().saturating_sub(KEPT));
    }

    /// Brings the figures up to date, and drops the samples that no action can need.
    pub fn measure(&mut self, tracks: &mut [Track], now: Timestamp) {
        let horizon = tracks.iter().map(|track| track.horizon).min().unwrap_or(now);
        let times = Vec::from_iter(self.latest.iter().map(|action| action.at));
        let mut oldest = now;
        for (index, action) in self.latest.iter_mut().enumerate().filter(|(_, it)| it.state == State::Measuring) {
            let steps = &times[index..times.len().min(index + 2)];
            let cost = |track: &Track| {
                let outage = outages(&track.settled, steps, track.every).swap_remove(0);
                (outage.lost > 0 || outage.moved_ms.is_some()).then(|| Cost { client: track.client.clone(), outage })
            };
            action.outages = tracks.iter().filter_map(cost).collect();
            let is_served = action.outages.iter().all(|cost| cost.outage.outage_ms.is_some());
            let end = action.at + if is_served { WINDOW } else { LONGEST_WINDOW };
            if horizon >= steps.get(1).map_or(end, |&next| next.min(end)) {
                action.state = State::Measured;
            }
            oldest = oldest.min(action.at);
        }
        tracks.iter_mut().for_each(|track| track.forget_before(oldest - HISTORY));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::track::tests::{EVERY, at, sample};

    /// Each action's state and outage, and the samples still kept, when the figures are taken after every probe.
    fn watch(outcomes: &str, steps: &[usize]) -> (Vec<(State, Option<f64>)>, usize) {
        let (mut actions, mut tracks) = (Actions::new(at(1)), [Track::new("paris".into(), at(0), EVERY)]);
        for (index, outcome) in outcomes.chars().enumerate() {
            if steps.contains(&index) {
                actions.add("test", at(index), "cut lhr".into());
            }
            tracks[0].record(sample(index, outcome));
            actions.measure(&mut tracks, at(index));
        }
        let outage = |action: &Action| action.outages.first().map_or(Some(0.0), |cost| cost.outage.outage_ms);
        (actions.latest.iter().map(|action| (action.state, outage(action))).collect(), tracks[0].settled.len())
    }

    #[test]
    fn a_window_ends_at_the_next_action() {
        let expected = [(State::Unmeasured, Some(0.0)), (State::Measured, Some(200.0)), (State::Measuring, None)];
        assert_eq!(watch("aaa..bbb..", &[0, 3, 8]).0, expected);
    }

    #[test]
    fn scattered_loss_is_given_as_loss() {
        let (mut actions, mut tracks) = (Actions::new(at(0)), [Track::new("paris".into(), at(0), EVERY)]);
        actions.add("test", at(0), "loss lhr 2%".into());
        (0..300).for_each(|index| tracks[0].record(sample(index, if index % 50 == 7 { '.' } else { 'a' })));
        actions.measure(&mut tracks, at(300));
        let cost = &serde_json::json!(actions.latest[0])["outages"][0];
        let figures = ["loss_percent", "downtime_ms", "longest_gap_ms"].map(|name| cost[name].as_f64().unwrap());
        assert_eq!((cost["impact"].as_str(), figures), (Some("loss"), [2.0, 600.0, 100.0]));
    }

    #[test]
    fn a_window_outlasts_a_long_outage_and_then_frees_its_samples() {
        let (actions, kept) = watch(&format!("aa{}bbb", ".".repeat(900)), &[2]);
        assert_eq!(actions, [(State::Measured, Some(90_000.0))]);
        assert_eq!(kept, HISTORY.div_duration_f64(EVERY) as usize + 1);
    }
}
