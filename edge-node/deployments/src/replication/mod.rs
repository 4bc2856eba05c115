//! Replication, the same on the core, a relay and a server. It is handed events and the time, and does no I/O.
//!
//! A follower says once where it is. From then on its upstream sends each record as soon as it has it, and
//! waits for nothing, so a change takes one trip. Reports of what is live flow the other way.
//!
//! A record may drop earlier ones. A follower that missed a record which has since been dropped would never learn
//! what that one dropped, so it starts again from nothing, and gets the whole compacted log.

mod follower;
mod log;
mod message;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use edgelab_base::{Name, Timestamp};
use edgelab_bundle::Version;

use self::follower::Follower;
use self::log::Log;
pub use self::message::{Action, Down, Event, Goal, Standing, Up};
use crate::record::Header;

/// How long a restarted server waits for an upstream before it serves what it has.
const ALONE_FOR: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Upstream {
    /// This is the core.
    Needless,
    Detached,
    Attached(Option<Goal>),
}

#[derive(Debug)]
pub struct Replication {
    log: Log,
    upstream: Upstream,
    followers: Vec<Follower>,
    standings: BTreeMap<Name, Standing>,
    /// The standings that the upstream has not heard.
    news: BTreeMap<Name, Standing>,
    probe_interval: Duration,
    next_probe: Option<Timestamp>,
    alone_since: Option<Timestamp>,
    ready: bool,
    rewound: bool,
}

impl Replication {
    /// `followers` has, for each, the servers that it speaks for.
    pub fn new(
        log: impl IntoIterator<Item = Header>,
        is_core: bool,
        followers: Vec<Vec<Name>>,
        probe_interval: Duration,
        now: Timestamp,
    ) -> Self {
        Self {
            log: log.into_iter().collect(),
            upstream: if is_core { Upstream::Needless } else { Upstream::Detached },
            standings: followers.iter().flatten().map(|server| (server.clone(), Standing::default())).collect(),
            followers: followers.into_iter().map(Follower::new).collect(),
            news: BTreeMap::new(),
            probe_interval,
            next_probe: None,
            alone_since: Some(now),
            ready: false,
            rewound: false,
        }
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn standings(&self) -> &BTreeMap<Name, Standing> {
        &self.standings
    }

    /// Whether it has caught up since it started, or has a replica and has waited for long enough.
    pub fn is_ready(&self) -> bool {
        self.ready
    }

    /// Whether the log is being fetched again from its start. What was being served should then stay.
    pub fn is_rewound(&self) -> bool {
        self.rewound
    }

    /// Whether there is no more to wait for: `version` is live on this server, or the server is out of reach.
    pub fn is_decided(&self, standing: &Standing, version: Version) -> bool {
        self.log.reach(standing.live).max(self.log.reach(standing.missed)) >= version
    }

    /// When it needs [`Event::Timer`]. An idle node needs none.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.next_probe.into_iter().chain(self.ready_at()).min()
    }

    /// Some packet came from this follower, over a path with this round trip.
    pub fn heard(&mut self, follower: usize, rtt: Duration) {
        self.followers[follower].heard(rtt);
    }

    pub fn handle(&mut self, event: Event, now: Timestamp) -> Vec<Action> {
        let mut actions = Vec::new();
        self.apply(event, &mut actions);
        let goal = self.goal();
        for (id, follower) in self.followers.iter_mut().enumerate() {
            follower.feed(id, &self.log, goal, &mut actions);
        }
        self.probe(now, &mut actions);
        let news = std::mem::take(&mut self.news);
        if !news.is_empty() && matches!(self.upstream, Upstream::Attached(_)) {
            actions.push(Action::TellUpstream(Up::Report(news)));
        }

        let behind = self.log.head().version < goal.version;
        let caught_up = goal.from_core && !behind;
        self.alone_since = if goal.from_core || behind { None } else { self.alone_since.or(Some(now)) };
        self.ready |= caught_up || self.ready_at().is_some_and(|at| at <= now);
        self.rewound &= !caught_up;
        actions
    }

    fn apply(&mut self, event: Event, actions: &mut Vec<Action>) {
        match event {
            Event::Attached => {
                self.upstream = Upstream::Attached(None);
                self.news = self.standings.clone();
                actions.push(Action::TellUpstream(Up::Hello(self.log.head())));
            }
            Event::Goal(goal) => self.upstream = Upstream::Attached(Some(goal)),
            Event::Record(record) if record.follows(self.log.head()) => actions.push(Action::Append(record)),
            Event::Record(_) => actions.push(Action::Detach),
            Event::Rewind => {
                (self.log, self.upstream, self.rewound) = (Log::default(), Upstream::Attached(None), true);
                // They come back and say where they are, to be judged against the new log.
                for id in 0..self.followers.len() {
                    actions.extend(self.lose(id).then_some(Action::Dismiss(id)));
                }
                actions.push(Action::Clear);
            }
            Event::Detached => self.upstream = Upstream::Detached,
            Event::Follower(id, Up::Hello(position)) => {
                self.lose(id);
                self.followers[id].join(position);
            }
            Event::Follower(id, Up::Report(report)) => {
                for (server, new) in report {
                    if self.followers[id].servers.contains(&server) {
                        let old = self.standings[&server].missed;
                        let missed = std::cmp::max_by_key(old, new.missed, |&missed| self.log.reach(missed));
                        self.update(server, |standing| *standing = Standing { missed, ..new });
                    }
                }
            }
            Event::Left(id) => _ = self.lose(id),
            Event::Stored(header) => self.log.push(header),
            Event::Live { server, live, since } => {
                self.update(server, |standing| *standing = Standing { live, since, attached: true, ..*standing });
            }
            Event::Timer => {}
        }
    }

    fn goal(&self) -> Goal {
        let version = self.log.head().version;
        match self.upstream {
            Upstream::Attached(Some(goal)) => Goal { version: goal.version.max(version), ..goal },
            upstream => Goal { version, from_core: upstream == Upstream::Needless },
        }
    }

    fn ready_at(&self) -> Option<Timestamp> {
        let has_replica = self.log.head().version > Version(0) && !self.rewound;
        self.alone_since.filter(|_| !self.ready && has_replica).map(|since| since + ALONE_FOR)
    }

    /// While a follower has servers that lack the head, finds out whether it is still there.
    fn probe(&mut self, now: Timestamp, actions: &mut Vec<Action>) {
        let (head, due) = (self.log.head(), self.next_probe.take_if(|at| *at <= now).is_some());
        for id in 0..self.followers.len() {
            if self.followers[id].servers.iter().all(|server| self.is_decided(&self.standings[server], head.version)) {
                self.followers[id].stop_waiting();
            } else if due && self.followers[id].probe(id, self.probe_interval, actions) {
                self.followers[id].stop_waiting();
                self.update_all(id, |standing| standing.missed = head);
            } else {
                self.next_probe.get_or_insert(now + self.probe_interval);
            }
        }
    }

    /// Returns whether the follower's link was open.
    fn lose(&mut self, id: usize) -> bool {
        self.update_all(id, |standing| standing.attached = false);
        self.followers[id].leave()
    }

    fn update_all(&mut self, follower: usize, change: impl Fn(&mut Standing)) {
        for server in self.followers[follower].servers.clone() {
            self.update(server, &change);
        }
    }

    fn update(&mut self, server: Name, change: impl FnOnce(&mut Standing)) {
        let standing = self.standings.entry(server.clone()).or_default();
        change(standing);
        self.news.insert(server, *standing);
    }
}
