//! A PostgreSQL origin: the server's supervisor, and Hyperdrive's pools beside it.
//!
//! ```text
//!  database.sock ── wanted ──► supervise ──► initdb, postgres, psql
//!                ◄─ status ───     │
//!                                  └─ once it is ready ──► pools
//! ```

mod cluster;
mod pools;
mod server;

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use anyhow::{Context, Result};
use edgelab_control::event::{EventLog, What};
use edgelab_control::fault;
use edgelab_control::postgres::{DatabaseRequest, DatabaseStatus};
use edgelab_control::{Lab, socket};
use edgelab_state::StateDir;
use edgelab_topology::fault::Halt;
use edgelab_topology::plan::NodeId;
use nix::sys::signal::Signal;
use tokio::sync::watch;

use self::cluster::{Cluster, Refusal};
use crate::serve::on_one_thread;

/// Between the end of a server that nobody stopped and the start of the next.
const RESTART_PAUSE: Duration = Duration::from_millis(250);

/// What the control socket and the supervisor share.
#[derive(Clone)]
struct Shared {
    wanted: watch::Sender<Option<Halt>>,
    state: StateDir,
    origin: NodeId,
    status: watch::Sender<DatabaseStatus>,
}

pub fn run(state: StateDir, name: &str) -> Result<()> {
    let lab = Lab::open(state)?;
    let found = lab.plan.find_node(name).and_then(|id| Some((id, lab.plan.postgres(id)?)));
    let (id, settings) = found.with_context(|| format!("`{name}` is not a PostgreSQL origin"))?;
    let cluster = Cluster::open(&lab.state, name, settings)?;
    let events = EventLog::open(&lab.state, name)?;
    let wanted = watch::Sender::new(fault::in_force(&lab.state)?.halt(id));
    let shared =
        Shared { wanted, state: lab.state.clone(), origin: id, status: watch::Sender::new(DatabaseStatus::Starting) };
    let control = socket::serve(&lab.state, name, {
        let shared = shared.clone();
        move |request| shared.clone().answer(request)
    });
    let pools = async {
        // Until then the seed may need the only connection that there is.
        shared.status.subscribe().wait_for(|status| *status == DatabaseStatus::Ready).await?;
        pools::serve(&lab, id).await
    };
    on_one_thread(async {
        tokio::select! {
            end = control => Ok(end?),
            end = supervise(&cluster, &shared, &events) => end.map(drop),
            end = pools => end.map(drop),
        }
    })
}

impl Shared {
    /// Returns once it is so.
    async fn answer(self, request: DatabaseRequest) -> Result<DatabaseStatus, String> {
        if request == DatabaseRequest::Status {
            return Ok(self.status.borrow().clone());
        }
        self.wanted.send_replace(fault::in_force(&self.state).map_err(|error| error.to_string())?.halt(self.origin));
        let is_settled = |status: &DatabaseStatus| {
            matches!(status, DatabaseStatus::Refused(_)) || *status == status_under(*self.wanted.borrow())
        };
        self.status.subscribe().wait_for(is_settled).await.map(|status| status.clone()).map_err(|e| e.to_string())
    }
}

fn status_under(halt: Option<Halt>) -> DatabaseStatus {
    halt.map_or(DatabaseStatus::Ready, DatabaseStatus::Halted)
}

async fn supervise(cluster: &Cluster<'_>, shared: &Shared, events: &EventLog) -> Result<Infallible> {
    let tell = |status| drop(shared.status.send_replace(status));
    let mut wanted = shared.wanted.subscribe();
    // A server that the supervisor before this one halted stays so.
    loop {
        let Some(halt) = *wanted.borrow_and_update() else { break };
        if halt == Halt::Crash {
            server::end_all().await?;
        }
        tell(DatabaseStatus::Halted(halt));
        wanted.changed().await?;
    }
    tell(DatabaseStatus::Starting);
    let mut server = match cluster.first_start(|| tell(DatabaseStatus::Seeding)).await {
        Ok(server) => server,
        Err(error) => {
            let Refusal(reason) = error.downcast()?;
            tracing::error!("{reason}");
            // An exit would only bring the same attempt again.
            tell(DatabaseStatus::Refused(reason));
            return pending().await;
        }
    };
    loop {
        let halt = *wanted.borrow_and_update();
        match halt {
            None => server.signal(Signal::SIGCONT)?,
            Some(Halt::Freeze) => server.signal(Signal::SIGSTOP)?,
            Some(Halt::Crash) => server.kill().await?,
        }
        tell(status_under(halt));
        if halt == Some(Halt::Crash) {
            wanted.wait_for(|halt| *halt != Some(Halt::Crash)).await?;
        } else {
            tokio::select! {
                changed = wanted.changed() => { changed?; continue }
                exit = server.wait() => {
                    let cause = format!("PostgreSQL ended ({})", exit?);
                    tracing::warn!("{cause}; starting it again");
                    events.record(What::Restart { cause });
                }
            }
            tell(DatabaseStatus::Starting);
            tokio::time::sleep(RESTART_PAUSE).await;
        }
        server = cluster.start().await?;
    }
}
