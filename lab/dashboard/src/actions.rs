//! The latest faults, each with what it cost the clients. There is no I/O here, and no clock.
//!
//! Each client has windows of its own, one after another, for the actions that bear on it. So an action elsewhere
//! does not take over its move. An outage that is under way keeps its window open, so it is measured whole.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use edgelab_base::{Name, Timestamp};
use edgelab_experiment::{Outage, outages};
use edgelab_probe::millis;
use serde::Serialize;

use crate::forecast::Bearing;
use crate::track::{Track, moment};

const KEPT: usize = 20;
/// With no later action, how long one is measured: if the client has an answer by then, and if not.
const WINDOW: Duration = Duration::from_secs(30);
const LONGEST_WINDOW: Duration = Duration::from_secs(3600);
const IN_FLIGHT: Duration = Duration::from_millis(500);
/// A fault reaches the journal only once it is in force, which can be this long after it began.
const HISTORY: Duration = Duration::from_secs(25);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Action {
    pub id: u64,
    pub at_ms: f64,
    pub words: String,
    pub command: String,
    pub state: State,
    pub outages: Vec<Cost>,
    pub nodes: BTreeSet<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Measuring,
    Measured,
    Unmeasured,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cost {
    pub client: String,
    #[serde(flatten)]
    pub outage: Outage,
}

impl Cost {
    /// `None` if the client noticed nothing.
    pub fn of(client: &str, outage: Outage) -> Option<Self> {
        (outage.lost > 0 || outage.moved_ms.is_some()).then(|| Self { client: client.into(), outage })
    }
}

/// One client's probes after one action.
struct Window {
    action: u64,
    at: Timestamp,
    /// Later than `at` if an earlier action's outage was still going on.
    from: Timestamp,
    /// Whether the model says that the action bears on the client, and the PoP that it then expects.
    is_foreseen: bool,
    expected: Option<Name>,
}

pub struct Actions {
    /// In order of time.
    pub latest: Vec<Action>,
    /// For each client, those that have not ended, in order.
    windows: Vec<VecDeque<Window>>,
    /// When the first probes were due.
    start: Timestamp,
}

/// The words of a fault need no quoting: they are names, nets and numbers.
pub fn command(lab: &str, words: &str) -> String {
    format!("edgelab --lab {lab} fault {words}")
}

impl Actions {
    pub fn new(start: Timestamp, clients: usize) -> Self {
        Self { latest: Vec::new(), windows: (0..clients).map(|_| VecDeque::new()).collect(), start }
    }

    pub fn add(
        &mut self,
        lab: &str,
        at: Timestamp,
        words: String,
        Bearing { clients, nodes }: Bearing,
        tracks: &[Track],
    ) {
        let id = self.latest.last().map_or(1, |last| last.id + 1);
        for ((windows, track), (is_foreseen, expected)) in self.windows.iter_mut().zip(tracks).zip(clients) {
            // The model does not know of edited filters, so a client that is at rest is watched after any action.
            let is_at_rest = || {
                let had_trouble = track.settled.iter().any(|sample| sample.due < at && sample.outcome.is_err());
                !had_trouble && windows.iter().all(|window| !window.is_foreseen)
            };
            if is_foreseen || is_at_rest() {
                windows.push_back(Window { action: id, at, from: at, is_foreseen, expected });
            }
        }
        let state = if at < self.start { State::Unmeasured } else { State::Measuring };
        let (at_ms, command) = (moment(at, self.start), command(lab, &words));
        self.latest.push(Action { id, at_ms, words, command, state, outages: Vec::new(), nodes });
        self.latest.drain(..self.latest.len().saturating_sub(KEPT));
    }

    /// Brings the figures up to date, and drops the samples that no action can need.
    pub fn measure(&mut self, tracks: &mut [Track], now: Timestamp) {
        for (windows, track) in self.windows.iter_mut().zip(tracks) {
            while let Some(window) = windows.front() {
                let (outage, end) = window.measure(track, windows.get(1).map(|next| window.end_before(next)));
                if let Some(action) = self.latest.iter_mut().find(|action| action.id == window.action) {
                    action.outages.retain(|cost| cost.client != track.client);
                    action.outages.extend(Cost::of(&track.client, outage));
                    action.outages.sort_by(|a, b| a.client.cmp(&b.client));
                }
                let Some(end) = end else { break };
                windows.pop_front();
                windows.iter_mut().for_each(|next| next.from = next.from.max(end));
            }
            track.forget_before(windows.front().map_or(now, |window| window.from) - HISTORY);
        }
        for action in self.latest.iter_mut().filter(|action| action.state == State::Measuring) {
            if self.windows.iter().flatten().all(|window| window.action != action.id) {
                action.state = State::Measured;
            }
        }
    }
}

impl Window {
    /// An action also catches the probes that are on their way. They are not the cost of one that foresaw nothing.
    fn end_before(&self, next: &Self) -> Timestamp {
        if next.is_foreseen && !self.is_foreseen { next.at - IN_FLIGHT } else { next.at }
    }

    /// The figures so far, and where the next window begins if this one has ended.
    fn measure(&self, track: &Track, next_action: Option<Timestamp>) -> (Outage, Option<Timestamp>) {
        let between = |steps: &[Timestamp]| {
            let mut outage = outages(&track.settled, steps, track.every).swap_remove(0);
            outage.moved_ms = outage.moved_ms.map(|ms| ms + millis(self.from.since(self.at)));
            outage
        };
        let planned = next_action.map_or(self.from + WINDOW, |next| next.min(self.from + WINDOW));
        if planned <= self.from {
            return (Outage::default(), Some(self.from));
        } else if track.horizon < planned {
            return (between(&[self.from]), None);
        }
        let outage = between(&[self.from, planned]);
        if outage.outage_ms.is_some() {
            return (outage, Some(planned));
        }
        let mut later = track.settled.iter().skip_while(|sample| sample.due < planned);
        let Some((answered, answer)) = later.find_map(|sample| Some((sample.due, sample.outcome.as_ref().ok()?)))
        else {
            return (between(&[self.from]), Some(track.horizon).filter(|&now| now > self.at + LONGEST_WINDOW));
        };
        let whole = between(&[self.from, answered + track.every]);
        let is_unexpected = whole.moved_ms.is_some() && answer.pop.as_deref() != self.expected.as_deref();
        if is_unexpected && next_action.is_some_and(|next| next <= answered) {
            // It was the next action that took the client there.
            return (Outage { to_pop: None, moved_ms: None, ..whole }, Some(answered));
        }
        (whole, Some(answered + track.every))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::track::tests::{EVERY, at, sample};

    /// A step is a probe's number, and the PoP that the model then expects: `.` for none, or a space if it foresees
    /// nothing. Gives each action, and the samples still kept, when the figures are taken after every probe.
    fn watch(outcomes: &str, steps: &[(usize, char)]) -> (Vec<Action>, usize) {
        let (mut actions, mut tracks) = (Actions::new(at(0), 1), [Track::new("paris".into(), at(0), EVERY)]);
        for (index, outcome) in outcomes.chars().enumerate() {
            for &(_, pop) in steps.iter().filter(|&&(step, _)| step == index) {
                let bearing =
                    Bearing { clients: vec![(pop != ' ', pop.to_string().parse().ok())], ..Bearing::default() };
                actions.add("test", at(index), "cut lhr".into(), bearing, &tracks);
            }
            tracks[0].record(sample(index, outcome));
            actions.measure(&mut tracks, at(index));
        }
        (actions.latest, tracks[0].settled.len())
    }

    #[test]
    fn each_outage_and_each_move_is_under_the_action_that_caused_it() {
        for (what, outcomes, steps, expected) in [
            ("two in turn", "aaa..bbb..c", [(3, 'b'), (8, 'c')], "200 b; 200 c"),
            ("one elsewhere, at once", "aaa...bbb", [(3, 'b'), (4, ' ')], "300 b; "),
            ("one elsewhere, before the move", "aaaaaabbb", [(3, 'b'), (4, ' ')], "0 b; "),
            ("an outage that only a restore ends", "aaa......aa", [(3, '.'), (7, 'a')], "600 a; "),
            ("one that the restore of another PoP ends", "aaa......bb", [(3, '.'), (7, 'b')], "600 -; 0 b"),
            ("one that catches a probe on its way", "aaaabbbbb", [(2, ' '), (5, 'b')], "; "),
            ("a move that the model did not foresee", "aaaaaabbb", [(2, ' '), (5, ' ')], "; 0 b"),
        ] {
            let told = |Cost { outage, .. }: &Cost| {
                format!("{} {}", outage.outage_ms.unwrap(), outage.to_pop.as_deref().unwrap_or("-"))
            };
            let actions = watch(outcomes, &steps).0;
            let found = actions.iter().map(|action| String::from_iter(action.outages.iter().map(told)));
            assert_eq!(Vec::from_iter(found).join("; "), expected, "{what}");
        }
    }

    #[test]
    fn scattered_loss_is_given_as_loss() {
        let outcomes = String::from_iter((0..300).map(|index| if index % 50 == 7 { '.' } else { 'a' }));
        let cost = &serde_json::json!(watch(&outcomes, &[(0, 'a')]).0[0])["outages"][0];
        let figures = ["loss_percent", "downtime_ms", "longest_gap_ms"].map(|name| cost[name].as_f64().unwrap());
        assert_eq!((cost["impact"].as_str(), figures), (Some("loss"), [2.0, 600.0, 100.0]));
    }

    #[test]
    fn a_window_outlasts_a_long_outage_and_then_frees_its_samples() {
        let (actions, kept) = watch(&format!("aa{}bbb", ".".repeat(900)), &[(2, 'b')]);
        assert_eq!((actions[0].state, actions[0].outages[0].outage.outage_ms), (State::Measured, Some(90_000.0)));
        assert_eq!(kept, HISTORY.div_duration_f64(EVERY) as usize + 1);
    }
}
