//! The log on the core: the one place where changes are put in order.

use std::io;
use std::time::Duration;

use edgelab_base::Timestamp;
use edgelab_bundle::Version;
use edgelab_control::Lab;
use edgelab_control::event::What;
use edgelab_control::socket::{self, Outcome};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::control::{Reply, Request, Server, Status};
use crate::history::{Action, Change, Entry, History};
use crate::node::{Node, core_of};
use crate::record::Record;
use crate::replication::{Event, Replication, Standing};
use crate::store::Flush;
use crate::{Error, Result, commit, seed};

/// Well within the time that a control socket allows for a reply.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

type Caller = oneshot::Sender<Outcome<Request>>;

/// Returns only if it cannot go on.
pub async fn run(lab: &Lab) -> Result<()> {
    if !lab.plan.has_workers() {
        return std::future::pending().await;
    }
    let core = core_of(&lab.plan).ok_or(Error::NoCore)?;
    let mut node = Node::start(lab, core)?;
    if node.store.head().version == Version(0) {
        append(&mut node, seed::hello()).await?;
    }
    let (sender, calls) = mpsc::unbounded_channel();
    let answer = move |request| put_through(request, sender.clone());
    tokio::select! {
        end = lead(node, calls) => Ok(end?),
        end = socket::serve(&lab.state, &lab.plan[core].name, answer) => Ok(end?),
    }
}

async fn put_through(request: Request, calls: mpsc::UnboundedSender<(Request, Caller)>) -> Outcome<Request> {
    let call = |request| {
        let (caller, outcome) = oneshot::channel();
        calls.send((request, caller)).ok();
        async { outcome.await.unwrap_or_else(|_| Err("the core is ending".into())) }
    };
    if !matches!(request, Request::Await(_)) {
        return call(request).await;
    }
    match timeout(LONGEST_WAIT, call(request)).await {
        Ok(outcome) => outcome,
        Err(_) => call(Request::Status).await,
    }
}

async fn lead(mut node: Node, mut calls: mpsc::UnboundedReceiver<(Request, Caller)>) -> io::Result<()> {
    let mut waiting: Vec<(Version, Caller)> = Vec::new();
    loop {
        tokio::select! {
            input = node.next() => node.take(input).await?,
            Some((request, caller)) = calls.recv() => match request {
                Request::Commit(change) => _ = caller.send(commit(&mut node, change).await.map_err(|e| e.to_string())),
                Request::History => _ = caller.send(Ok(Reply::History(node.store.history().clone()))),
                Request::Secrets(worker) => {
                    caller.send(node.store.secrets(&worker).await.map(Reply::Secrets).map_err(|e| e.to_string())).ok();
                }
                Request::Status => _ = caller.send(Ok(status(&node.machine))),
                Request::Await(version) => waiting.push((version, caller)),
            },
        }
        let machine = &node.machine;
        let is_over = |version| machine.standings().values().all(|standing| machine.is_decided(standing, version));
        for (_, caller) in waiting.extract_if(.., |(version, caller)| caller.is_closed() || is_over(*version)) {
            caller.send(Ok(status(machine))).ok();
        }
    }
}

async fn commit(node: &mut Node, change: Change) -> Result<Reply> {
    let records = match commit::records(&node.store, change).await {
        Err(Error::Refused(reason)) => return Ok(Reply::Refused(reason)),
        records => records?,
    };
    let mut at = Timestamp::now();
    for record in records {
        at = append(node, record).await?;
    }
    let history = node.store.history();
    Ok(Reply::Committed {
        version: history.head(),
        at,
        warnings: history.warnings(&history.entry(history.head()).worker),
    })
}

/// Returns when it was committed. No follower hears of a record before it is on the disk, so none can be ahead
/// of a core that has crashed.
async fn append(node: &mut Node, record: Record) -> io::Result<Timestamp> {
    let (header, position) = (record.header(), record.position());
    node.store.append(record, Flush::Now).await?;
    let at = Timestamp::now();
    let change = describe(node.store.history(), position.version);
    node.events.record_at(at, What::Committed { version: position.version.0, change });
    node.handle(Event::Stored(header)).await?;
    Ok(at)
}

fn describe(history: &History, version: Version) -> String {
    let Entry { worker, action, canary, .. } = history.entry(version);
    match (action, canary) {
        (Action::Deploy(_), Some(pop)) => format!("deploy {worker} as a canary at {pop}"),
        (Action::Deploy(_), None) => format!("deploy {worker}"),
        (Action::Rollback { to }, _) if history.is_promotion(version) => format!("promote {worker} {to}"),
        (Action::Rollback { to }, _) => format!("roll {worker} back to {to}"),
        (Action::Delete, _) => format!("delete {worker}"),
        (Action::Secrets { .. }, _) => format!("change the secrets of {worker}"),
        (Action::Files(files), _) => format!("store {} files of {worker}", files.len()),
    }
}

fn status(machine: &Replication) -> Reply {
    let log = machine.log();
    let servers = machine.standings().iter().map(|(name, &Standing { live, since, missed, attached })| Server {
        name: name.clone(),
        live: log.reach(live),
        since,
        missed: log.reach(missed),
        attached,
    });
    Reply::Status(Status { head: log.head().version, servers: servers.collect() })
}
