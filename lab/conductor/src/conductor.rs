//! When the table may change. It has no socket and no clock: it is told what happened, and polled with the time.

use std::collections::BTreeSet;
use std::time::Duration;

use edgelab_control::Timestamp;
use edgelab_control::message::ConductorStatus;
use edgelab_control::steering::{BucketIndex, Report, ServerIndex, Table};

use crate::ledger::{Ledger, Needs};

/// How often a second hop is asked whether it still has connections.
pub const SURVEY_INTERVAL: Duration = Duration::from_millis(250);

/// What the conductor asks of its shell.
#[derive(Debug, PartialEq)]
pub enum Action {
    /// Store the ledger, then send its table to every server.
    Publish,
    /// Ask these servers for their busy buckets.
    Survey(BTreeSet<ServerIndex>),
}

#[derive(Clone, Debug, Default)]
struct Server {
    /// Its BGP session to the router is up.
    live: bool,
    serving: bool,
    installed: Option<u64>,
    /// An answer to a survey that has not been acted on.
    busy: Option<(u64, Vec<BucketIndex>)>,
}

/// The conductor of one PoP.
#[derive(Debug)]
pub struct Conductor {
    ledger: Ledger,
    servers: Vec<Server>,
    next_survey: Timestamp,
}

impl Conductor {
    /// Until it hears otherwise, it takes each server to be as the ledger suggests, so that a restart moves nothing.
    pub fn new(ledger: Ledger, servers: u8) -> Self {
        let presumed = |index| {
            let (buckets, server) = (&ledger.table.buckets, Some(ServerIndex(index)));
            let serving = buckets.iter().any(|bucket| bucket.owner == server);
            let live = serving || buckets.iter().any(|bucket| bucket.second_hop == server);
            Server { live, serving, ..Server::default() }
        };
        Self { servers: (0..servers).map(presumed).collect(), ledger, next_survey: Timestamp::default() }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn table(&self) -> &Table {
        &self.ledger.table
    }

    /// Says, for each server in order, whether its BGP session is up.
    pub fn set_live(&mut self, live: &[bool]) {
        for (server, &live) in self.servers.iter_mut().zip(live) {
            server.live = live;
        }
    }

    pub fn hear(&mut self, from: ServerIndex, report: Report) {
        let server = &mut self.servers[usize::from(from.0)];
        match report {
            Report::Serving(serving) => server.serving = serving,
            Report::Installed(number) => server.installed = Some(number),
            Report::Busy { table, buckets } => server.busy = Some((table, buckets)),
        }
    }

    /// What to do now. Call it after each input, and every [`SURVEY_INTERVAL`] while it [`is_waiting`](Self::is_waiting).
    pub fn poll(&mut self, now: Timestamp) -> Option<Action> {
        let wants = self.wants();
        // With no taker the table stays: a withdrawal takes time to spread, and packets arrive until it has.
        let mut needs = Needs::of(self.table(), &wants)?;
        let before = self.table().buckets.clone();

        let live: Vec<bool> = self.servers.iter().map(|server| server.live).collect();
        self.ledger.replace_dead(&live, &mut needs);
        if self.all_installed() && self.table().buckets == before {
            if self.ledger.swap(&wants, &mut needs) {
                self.next_survey = now;
            }
            for (index, server) in self.servers.iter_mut().enumerate() {
                if let Some((surveyed, busy)) = server.busy.take() {
                    self.ledger.release(ServerIndex(index as u8), surveyed, &busy);
                }
            }
            self.ledger.stage(needs);
        }

        if self.table().buckets != before {
            self.ledger.table.number += 1;
            return Some(Action::Publish);
        }
        // A server with an older table could still send a second hop new connections, after it has answered.
        let second_hops = self.second_hops();
        (self.all_installed() && !second_hops.is_empty() && now >= self.next_survey).then(|| {
            self.next_survey = now + SURVEY_INTERVAL;
            Action::Survey(second_hops)
        })
    }

    /// Whether a move waits on some server: for its acknowledgement, or for its connections to end.
    pub fn is_waiting(&self) -> bool {
        self.wants().contains(&true) && !(self.all_installed() && self.second_hops().is_empty())
    }

    pub fn status(&self) -> ConductorStatus {
        let owned = self.table().buckets.iter().all(|bucket| bucket.owner.is_some());
        let balanced = Needs::of(self.table(), &self.wants()).is_none_or(|needs| needs.are_met());
        ConductorStatus { table: self.table().number, settled: owned && balanced && self.all_installed() }
    }

    fn wants(&self) -> Vec<bool> {
        self.servers.iter().map(|server| server.live && server.serving).collect()
    }

    fn all_installed(&self) -> bool {
        self.servers.iter().all(|server| !server.live || server.installed == Some(self.table().number))
    }

    fn second_hops(&self) -> BTreeSet<ServerIndex> {
        self.table().buckets.iter().filter_map(|bucket| bucket.second_hop).collect()
    }
}
