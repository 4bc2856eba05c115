//! One follower, as its upstream sees it.

use std::time::Duration;

use edgelab_base::Name;
use edgelab_bundle::Version;

use super::{Action, Down, Goal, Log};
use crate::record::Position;

/// How many probes in a row may go unanswered, besides those that are still under way. A follower that has
/// only just got its route back can connect in this time.
const PROBES: u32 = 10;

#[derive(Debug)]
pub struct Follower {
    /// The servers that it speaks for: a relay's, or itself.
    pub servers: Vec<Name>,
    /// Where its log ends, once it has all that was sent. `None` while its link is closed.
    position: Option<Position>,
    told: Option<Goal>,
    unanswered: u32,
    rtt: Duration,
}

impl Follower {
    pub fn new(servers: Vec<Name>) -> Self {
        Self { servers, position: None, told: None, unanswered: 0, rtt: Duration::ZERO }
    }

    pub fn join(&mut self, position: Position) {
        (self.position, self.told, self.unanswered) = (Some(position), None, 0);
    }

    /// Returns whether its link was open.
    pub fn leave(&mut self) -> bool {
        self.position.take().is_some()
    }

    pub fn heard(&mut self, rtt: Duration) {
        (self.unanswered, self.rtt) = (0, rtt);
    }

    pub fn stop_waiting(&mut self) {
        self.unanswered = 0;
    }

    /// Sends it all that it lacks.
    pub fn feed(&mut self, id: usize, log: &Log, mut goal: Goal, actions: &mut Vec<Action>) {
        let (Some(position), head) = (self.position, log.head()) else { return };
        let mut lacks = log.since(position);
        if lacks.is_none() && goal.from_core && head.version >= goal.version {
            actions.push(Action::Tell(id, Down::Rewind));
            (lacks, self.told) = (log.since(Position::default()), None);
        }
        if lacks.is_none() {
            // It may well be ahead of us. We can judge that once we have caught up ourselves.
            goal = Goal { version: Version(0), from_core: false };
        }
        if self.told.replace(goal) != Some(goal) {
            actions.push(Action::Tell(id, Down::Goal(goal)));
        }
        if let Some(versions) = lacks {
            actions.extend(versions.into_iter().map(|version| Action::Ship(id, version)));
            self.position = Some(head);
        }
    }

    /// Gives it something to acknowledge. Returns whether it has been silent for too long. Probes are counted
    /// and not timed, so that a stall of our own is not held against it.
    pub fn probe(&mut self, id: usize, interval: Duration, actions: &mut Vec<Action>) -> bool {
        if let Some(goal) = self.told.filter(|_| self.position.is_some()) {
            actions.push(Action::Tell(id, Down::Goal(goal)));
        }
        self.unanswered += 1;
        self.unanswered > PROBES + (self.rtt * 2).div_duration_f64(interval) as u32
    }
}
