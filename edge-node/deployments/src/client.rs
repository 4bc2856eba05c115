//! Changing and reading the log from outside the lab, through the core's control socket.

use std::io;
use std::time::{Duration, Instant};

use edgelab_base::suggest::did_you_mean;
use edgelab_base::{Name, Timestamp};
use edgelab_bundle::assets::Upload;
use edgelab_bundle::{Bundle, Version};
use edgelab_control::{Lab, socket};
use edgelab_topology::plan::Pop;

use tokio::time::sleep;

use crate::control::{Reply, Request, Status};
use crate::history::{Change, History};
use crate::node::core_of;
use crate::{Error, Result, secrets};

/// How long a server that answers may take to serve a change.
const LONGEST_ROLLOUT: Duration = Duration::from_secs(300);
/// How long a core that is starting again is waited for.
const LONGEST_RESTART: Duration = Duration::from_secs(5);
/// Static files go in records of about this size, since each node holds a whole record in memory as it passes.
const FILES_AT_ONCE: usize = 8 << 20;
const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// How one change spread.
#[derive(Clone, Debug)]
pub struct Rollout {
    pub version: Version,
    /// When it was on the core's disk.
    pub committed: Timestamp,
    /// The first to serve it comes first.
    pub live: Vec<Live>,
    /// They get it when they are back.
    pub unreachable: Vec<Name>,
    /// They answer, but did not serve it within five minutes.
    pub pending: Vec<Name>,
    pub warnings: Vec<String>,
    /// The sizes of the static files that the log lacked.
    pub files_sent: Vec<usize>,
}

/// A server that serves a change.
#[derive(Clone, Debug)]
pub struct Live {
    pub server: Name,
    /// From the commit.
    pub after: Duration,
}

/// Like the other changes, returns once the change is live on every server that the core can reach.
/// The bundle's secrets are added to those that its Worker has.
pub async fn deploy(lab: &Lab, bundle: Bundle) -> Result<Rollout> {
    let files_sent = send_files(lab, &bundle).await?;
    Ok(Rollout { files_sent, ..roll_out(lab, Change::Deploy(bundle.into())).await? })
}

async fn send_files(lab: &Lab, bundle: &Bundle) -> Result<Vec<usize>> {
    let Some(assets) = &bundle.assets else { return Ok(Vec::new()) };
    let holders = history(lab).await?.holders();
    let mut lacking = assets.contents.iter().filter(|(hash, _)| !holders.contains_key(hash)).peekable();
    let (mut sizes, mut batch, mut size) = (Vec::new(), Vec::new(), 0);
    while let Some((_, bytes)) = lacking.next() {
        sizes.push(bytes.len());
        batch.push(Upload(bytes.clone()));
        size += bytes.len();
        if size >= FILES_AT_ONCE || lacking.peek().is_none() {
            call(lab, &Request::Commit(Change::Files(bundle.name.clone(), std::mem::take(&mut batch)))).await?;
            size = 0;
        }
    }
    Ok(sizes)
}

/// Deploys to one PoP. Every server takes the record, but only that PoP's count as `live`.
pub async fn deploy_canary(lab: &Lab, bundle: Bundle, pop: &str) -> Result<Rollout> {
    let pop = find_pop(lab, pop)?;
    let files_sent = send_files(lab, &bundle).await?;
    let mut rollout = roll_out(lab, Change::Canary { bundle: bundle.into(), pop: pop.name.clone() }).await?;
    rollout.files_sent = files_sent;
    rollout.live.retain(|live| pop.servers.iter().any(|&server| lab.plan[server].name == live.server));
    Ok(rollout)
}

/// Serves a Worker's canary everywhere, as a new version.
pub async fn promote(lab: &Lab, worker: Name) -> Result<Rollout> {
    roll_out(lab, Change::Promote(worker)).await
}

/// Serves an earlier version again, as a new one. By default it ends the Worker's canary, or if there is none, serves
/// the version that served before the present one.
pub async fn rollback(lab: &Lab, worker: Name, to: Option<Version>) -> Result<Rollout> {
    roll_out(lab, Change::Rollback { worker, to }).await
}

pub async fn delete(lab: &Lab, worker: Name) -> Result<Rollout> {
    roll_out(lab, Change::Delete(worker)).await
}

/// Sets one secret, or with no value deletes it.
pub async fn set_secret(lab: &Lab, worker: Name, name: String, value: Option<String>) -> Result<Rollout> {
    roll_out(lab, Change::Secret { worker, name, value }).await
}

/// A bundle as the servers would get it if it were deployed now: with all of its Worker's secrets.
pub async fn with_secrets(lab: &Lab, mut bundle: Bundle) -> Result<Bundle> {
    let Reply::Secrets(stored) = call(lab, &Request::Secrets(bundle.name.clone())).await? else {
        return Err(unexpected());
    };
    let all = secrets::merge(&mut bundle, stored)?;
    secrets::bind(&mut bundle, all);
    Ok(bundle)
}

pub async fn history(lab: &Lab) -> Result<History> {
    match call(lab, &Request::History).await? {
        Reply::History(history) => Ok(history),
        _ => Err(unexpected()),
    }
}

/// The servers that have no open path from the core, or do not yet serve its newest version.
pub async fn stragglers(lab: &Lab) -> Result<Vec<Name>> {
    let Status { head, servers } = status(lab, &Request::Status).await?;
    Ok(servers.into_iter().filter(|server| !server.attached || server.live < head).map(|server| server.name).collect())
}

fn find_pop<'a>(lab: &'a Lab, name: &str) -> Result<&'a Pop> {
    lab.plan.pops.iter().find(|pop| pop.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let hint = did_you_mean(name, lab.plan.pops.iter().map(|pop| &*pop.name));
        Error::Refused(format!("lab `{}` has no PoP `{name}`{hint}", lab.plan.name))
    })
}

async fn roll_out(lab: &Lab, change: Change) -> Result<Rollout> {
    let Reply::Committed { version, at: committed, warnings } = call(lab, &Request::Commit(change)).await? else {
        return Err(unexpected());
    };
    loop {
        let (mut live, mut unreachable, mut pending) = (Vec::new(), Vec::new(), Vec::new());
        for server in status(lab, &Request::Await(version)).await?.servers {
            if server.live >= version {
                live.push(Live { server: server.name, after: server.since.since(committed) });
            } else if server.missed >= version {
                unreachable.push(server.name);
            } else {
                pending.push(server.name);
            }
        }
        if pending.is_empty() || Timestamp::now().since(committed) > LONGEST_ROLLOUT {
            live.sort_by_key(|live| live.after);
            return Ok(Rollout { version, committed, live, unreachable, pending, warnings, files_sent: Vec::new() });
        }
    }
}

async fn status(lab: &Lab, request: &Request) -> Result<Status> {
    match call(lab, request).await? {
        Reply::Status(status) => Ok(status),
        _ => Err(unexpected()),
    }
}

async fn call(lab: &Lab, request: &Request) -> Result<Reply> {
    if !lab.plan.has_workers() {
        return Err(Error::NoWorkers);
    }
    let core = &lab.plan[core_of(&lab.plan).ok_or(Error::NoCore)?].name;
    let mut first_failure = None;
    loop {
        match socket::call(&lab.state, core, request).await {
            Ok(Reply::Refused(reason)) => return Err(Error::Refused(reason)),
            // A commit that may have arrived must not be sent twice.
            Err(edgelab_control::Error::Io { action, .. })
                if (action == "connect to" || !matches!(request, Request::Commit(_)))
                    && first_failure.get_or_insert_with(Instant::now).elapsed() < LONGEST_RESTART =>
            {
                sleep(RETRY_PAUSE).await;
            }
            reply => return Ok(reply?),
        }
    }
}

fn unexpected() -> Error {
    io::Error::other("the core answered another question than it was asked").into()
}
