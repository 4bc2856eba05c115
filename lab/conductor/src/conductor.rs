//! When the table may change. It has no socket and no clock: it is told what happened, and polled with the time.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use edgelab_base::{Name, Timestamp};
use edgelab_control::steering::{BucketIndex, Counters, Report, ServerIndex, ServerState, Snapshot, Table};

use edgelab_control::message::ConductorStatus;

use crate::balance;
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
    /// The table of the last survey that was acted on.
    surveyed: Option<u64>,
    counters: Counters,
    /// What it has reported since the last step of balancing.
    utilisation: Option<f64>,
}

/// The conductor of one table.
#[derive(Clone, Debug)]
pub struct Conductor {
    ledger: Ledger,
    servers: Vec<Server>,
    next_survey: Timestamp,
}

impl Conductor {
    /// Until it hears otherwise, it takes each server to be as the ledger suggests, so that a restart moves nothing.
    pub fn new(ledger: Ledger) -> Self {
        let presumed = |index| {
            let (table, server) = (&ledger.table, ServerIndex(index as u8));
            Server { live: table.live.contains(&server), serving: table.owned_by(server) > 0, ..Server::default() }
        };
        let servers = (0..ledger.weights.len()).map(presumed).collect();
        Self { servers, ledger, next_survey: Timestamp::default() }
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

    pub fn set_weight(&mut self, server: ServerIndex, weight: u16) {
        self.ledger.weights[usize::from(server.0)] = weight;
    }

    /// If a server wants the flows of only some of the table's addresses, they can share it no longer. Those that
    /// differ from the first get a copy, which every server already steers them by.
    pub fn split(&mut self, wanted: &BTreeSet<IpAddr>) -> Option<Self> {
        let addresses = &mut self.ledger.table.addresses;
        let wants_first = wanted.contains(&addresses[0]);
        let others = Vec::from_iter(addresses.extract_if(.., |address| wanted.contains(address) != wants_first));
        (!others.is_empty()).then(|| {
            let mut copy = self.clone();
            copy.ledger.table.addresses = others;
            copy
        })
    }

    /// A report from before a split is about both tables.
    pub fn hear(&mut self, from: ServerIndex, report: Report) {
        let (server, own) = (&mut self.servers[usize::from(from.0)], &self.ledger.table.addresses[0]);
        match report {
            Report::Serving(addresses) => server.serving = addresses.contains(own),
            Report::Installed { addresses, table } if addresses.contains(own) => server.installed = Some(table),
            Report::Busy { addresses, table, buckets } if addresses.contains(own) => {
                server.busy = Some((table, buckets))
            }
            Report::Installed { .. } | Report::Busy { .. } => {}
            Report::Counted(counters) => server.counters = counters,
            Report::Utilisation(share) => {
                server.utilisation = Some(share);
                self.balance();
            }
        }
    }

    /// Takes a step once every server with flows has reported, and the last step's buckets have moved.
    fn balance(&mut self) {
        let (weights, has_settled) = (self.weights(), self.status().settled);
        if has_settled && self.servers.iter().zip(&weights).all(|(it, &weight)| weight == 0 || it.utilisation.is_some())
        {
            let reports =
                self.servers.iter_mut().zip(weights).map(|(it, weight)| it.utilisation.take().filter(|_| weight > 0));
            balance::step(&mut self.ledger.trims, &Vec::from_iter(reports));
        }
    }

    /// What to do now. Call it after each input, and every [`SURVEY_INTERVAL`] while it [`is_waiting`](Self::is_waiting).
    pub fn poll(&mut self, now: Timestamp) -> Option<Action> {
        let before = self.table().clone();
        let (weights, live) = (self.weights(), self.live());
        let Some(mut needs) = Needs::of(&before, &weights) else { return self.hold(&live) };

        self.ledger.replace_dead(&live, &mut needs);
        if self.all_installed() && *self.table() == before {
            if self.ledger.swap(&weights, &mut needs) {
                self.next_survey = now;
            }
            for (index, server) in self.servers.iter_mut().enumerate() {
                if let Some((surveyed, busy)) = server.busy.take() {
                    self.ledger.release(ServerIndex(index as u8), surveyed, &busy);
                    server.surveyed = Some(surveyed);
                }
            }
            self.ledger.stage(needs);
        }

        if *self.table() != before {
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

    /// With no taker the table stays, but for the dead: packets arrive until a withdrawal has spread,
    /// and drained servers still have connections.
    fn hold(&mut self, live: &[bool]) -> Option<Action> {
        let has_dead = self.table().live.iter().any(|server| !live[usize::from(server.0)]);
        let equal: Vec<u16> = live.iter().map(|&live| live.into()).collect();
        let mut needs = Needs::of(self.table(), &equal).filter(|_| has_dead)?;
        self.ledger.replace_dead(live, &mut needs);
        self.ledger.table.number += 1;
        Some(Action::Publish)
    }

    /// Whether a move waits on some server: for its acknowledgement, or for its connections to end.
    pub fn is_waiting(&self) -> bool {
        self.weights().iter().any(|&weight| weight > 0) && !(self.all_installed() && self.second_hops().is_empty())
    }

    /// Whether the server at this index is live but not serving.
    pub fn is_idle(&self, server: usize) -> bool {
        self.servers[server].live && !self.servers[server].serving
    }

    pub fn status(&self) -> ConductorStatus {
        let Table { number, buckets, .. } = self.table();
        let owned = buckets.iter().all(|bucket| bucket.owner.is_some());
        let balanced = Needs::of(self.table(), &self.weights()).is_none_or(|needs| needs.are_met());
        // Connections can outlast any wait, so a table that only they hold up has settled too.
        let held_up =
            || self.second_hops().iter().all(|hop| self.servers[usize::from(hop.0)].surveyed == Some(*number));
        ConductorStatus {
            table: *number,
            settled: owned && self.all_installed() && (balanced || held_up()),
            ..ConductorStatus::default()
        }
    }

    pub fn snapshot(&self, names: impl Iterator<Item = Name>) -> Snapshot {
        let state = |((name, server), &weight): ((Name, &Server), &u16)| {
            let Server { live, serving, installed, .. } = *server;
            ServerState {
                name,
                live,
                serving: live && serving,
                weight,
                table: installed,
                counters: server.counters.clone(),
            }
        };
        let servers = names.zip(&self.servers).zip(&self.ledger.weights).map(state).collect();
        Snapshot { table: self.table().clone(), servers, others: Vec::new() }
    }

    /// For each server, whether its BGP session is up.
    pub fn live(&self) -> Vec<bool> {
        self.servers.iter().map(|server| server.live).collect()
    }

    /// The weights in force: zero for a server that takes no new flows. If only servers of weight
    /// zero are left to serve, they share equally, since they still attract the PoP's traffic.
    fn weights(&self) -> Vec<u16> {
        let takers = self.servers.iter().map(|server| u16::from(server.live && server.serving));
        let trimmed =
            self.ledger.weights.iter().zip(&self.ledger.trims).map(|(weight, &trim)| weight.saturating_mul(trim));
        let weights: Vec<u16> = takers.clone().zip(trimmed).map(|(takes, weight)| takes * weight).collect();
        if weights.iter().any(|&weight| weight > 0) { weights } else { takers.collect() }
    }

    fn all_installed(&self) -> bool {
        self.servers.iter().all(|server| !server.live || server.installed == Some(self.table().number))
    }

    fn second_hops(&self) -> BTreeSet<ServerIndex> {
        self.table().buckets.iter().filter_map(|bucket| bucket.second_hop).collect()
    }
}
