//! One run of the PostgreSQL server.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use edgelab_control::postgres::HOME;
use edgelab_state::users::{NOBODY, with_file_rights};
use edgelab_topology::plan::Postgres;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::{Child, Command};

const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// What differs from PostgreSQL's defaults in every lab.
const SETTINGS: [&str; 11] = [
    "listen_addresses=*",
    "unix_socket_directories=",
    // So that a pool may be as large as `max_connections`.
    "superuser_reserved_connections=0",
    "shared_buffers=32MB",
    // It goes with the node's IPC namespace. Files in /dev/shm would be left on the host.
    "dynamic_shared_memory_type=sysv",
    // A lab is killed and not shut down, so this bounds the time that the next start spends on recovery.
    "max_wal_size=64MB",
    "checkpoint_warning=0",
    "wal_level=minimal",
    "max_wal_senders=0",
    "max_logical_replication_workers=0",
    // The nodes' image has no LLVM.
    "jit=off",
];

/// The data directory, as PostgreSQL sees it.
pub fn data() -> PathBuf {
    Path::new(HOME).join("data")
}

pub fn as_postgres<T>(work: impl FnOnce() -> T) -> T {
    with_file_rights(NOBODY, NOBODY, work)
}

pub struct Server(Child);

impl Server {
    /// Returns once it takes connections.
    pub async fn start(mut command: Command, settings: &Postgres) -> Result<Self> {
        end_all().await?;
        // The last server's file names a process id that another process may have by now.
        let pid_file = data().join("postmaster.pid");
        as_postgres(|| fs::remove_file(&pid_file)).ok();

        let limit = format!("max_connections={}", settings.max_connections);
        command.args(["-p", &Postgres::PORT.to_string()]);
        command.args(SETTINGS.into_iter().chain([limit.as_str()]).flat_map(|setting| ["-c", setting]));
        let mut child = command.spawn().context("cannot start PostgreSQL")?;
        // This is how `pg_ctl` tells.
        let state = || as_postgres(|| fs::read_to_string(&pid_file)).unwrap_or_default();
        while !state().lines().any(|line| line.trim_end() == "ready") {
            if let Some(exit) = child.try_wait()? {
                bail!("PostgreSQL ended as it started ({exit})");
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(Self(child))
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.wait().await
    }

    /// Signals all of its processes. The first comes first, so that it starts no more of them.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        let first = self.0.id().map(|pid| Pid::from_raw(pid as i32));
        first.inspect(|&first| _ = kill(first, signal));
        processes()?.into_iter().for_each(|pid| _ = kill(pid, signal));
        Ok(())
    }

    pub async fn kill(&mut self) -> Result<()> {
        // Stopped, no process sees another die and sends its client a farewell.
        self.signal(Signal::SIGSTOP)?;
        end_all().await?;
        Ok(self.wait().await.map(drop)?)
    }
}

/// Returns once the node has no process of PostgreSQL's.
pub async fn end_all() -> Result<()> {
    while processes()?.into_iter().filter(|&pid| kill(pid, Signal::SIGKILL).is_ok()).count() > 0 {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

/// Each of them leads a session of its own, so no signal to a group reaches them. /proc shows only this node.
fn processes() -> io::Result<Vec<Pid>> {
    let is_live_postgres = |pid: &i32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        status.starts_with("Name:\tpostgres\n")
            && status.contains(&format!("\nUid:\t{NOBODY}\t"))
            && !status.contains("\nState:\tZ")
    };
    let pids = fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    Ok(pids.filter(is_live_postgres).map(Pid::from_raw).collect())
}
