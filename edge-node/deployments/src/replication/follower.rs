//! One follower, as its upstream sees it.

use std::time::Duration;

use edgelab_bundle::Version;
use edgelab_topology::plan::Name;

use super::{Action, Down, Goal, Log};
use crate::record::Position;

/// How many probes in a row may go unanswered, besides those that are still under way. A follower that has
/// only just got its route back can connect in this time.
const PROBES: u32 = 10;

#[derive(Debug)]
pub struct Follower {
    /// The servers that it speaks for: a relay's, or itself.
    pub servers: Vec<Name>,
    link: Link,
    told: Option<Goal>,
    unanswered: u32,
    rtt: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Link {
    Closed,
    /// It holds this, and that is not yet known to be part of our log.
    Claims(Position),
    Sent(Version),
}

impl Follower {
    pub fn new(servers: Vec<Name>) -> Self {
        Self { servers, link: Link::Closed, told: None, unanswered: 0, rtt: Duration::ZERO }
    }

    pub fn join(&mut self, position: Position) {
        (self.link, self.told, self.unanswered) = (Link::Claims(position), None, 0);
    }

    /// Returns whether its link was open.
    pub fn leave(&mut self) -> bool {
        std::mem::replace(&mut self.link, Link::Closed) != Link::Closed
    }

    pub fn heard(&mut self, rtt: Duration) {
        (self.unanswered, self.rtt) = (0, rtt);
    }

    pub fn stop_waiting(&mut self) {
        self.unanswered = 0;
    }

    /// Sends it all that it lacks.
    pub fn feed(&mut self, id: usize, log: &Log, mut goal: Goal, actions: &mut Vec<Action>) {
        let head = log.head().version;
        match self.link {
            Link::Closed => return,
            Link::Claims(position) if log.holds(position) => self.link = Link::Sent(position.version),
            Link::Claims(_) if goal.from_core && head >= goal.version => {
                actions.push(Action::Tell(id, Down::Rewind));
                (self.link, self.told) = (Link::Sent(Version(0)), None);
            }
            // It may well be ahead of us. We can judge that once we have caught up ourselves.
            Link::Claims(_) => goal = Goal { version: Version(0), from_core: false },
            Link::Sent(_) => {}
        }
        if self.told.replace(goal) != Some(goal) {
            actions.push(Action::Tell(id, Down::Goal(goal)));
        }
        if let Link::Sent(sent) = &mut self.link {
            actions.extend((sent.0 + 1..=head.0).map(|version| Action::Ship(id, Version(version))));
            *sent = head;
        }
    }

    /// Gives it something to acknowledge. Returns whether it has been silent for too long. Probes are counted
    /// and not timed, so that a stall of our own is not held against it.
    pub fn probe(&mut self, id: usize, interval: Duration, actions: &mut Vec<Action>) -> bool {
        if let Some(goal) = self.told.filter(|_| self.link != Link::Closed) {
            actions.push(Action::Tell(id, Down::Goal(goal)));
        }
        self.unanswered += 1;
        self.unanswered > PROBES + (self.rtt * 2).div_duration_f64(interval) as u32
    }
}
