//! The alternative to isolates: a Node process for each Worker, in fresh namespaces.
//!
//! This is its best case. The script is one line, there is no image to unpack, no cgroup and no link to make,
//! and the request is already waiting on a socket that the process inherits.

use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use edgelab_probe::millis;
use http_body_util::BodyExt;
use nix::sched::{CloneFlags, unshare};
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::analysis::Estimate;

/// It listens on its standard output, and ends with its standard input, so it cannot outlive the run.
const SERVER: &str = "require('http').createServer((_, response) => response.end(process.version)).listen({ fd: 1 }); \
                      process.stdin.on('end', process.exit).resume();";
const NAMESPACES: CloneFlags = CloneFlags::CLONE_NEWNET
    .union(CloneFlags::CLONE_NEWNS)
    .union(CloneFlags::CLONE_NEWPID)
    .union(CloneFlags::CLONE_NEWIPC)
    .union(CloneFlags::CLONE_NEWUTS);
const NOBODY_ANSWERS: Duration = Duration::from_secs(20);

/// What processes cost, started one after another and then left idle together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// With its version.
    pub runtime: String,
    pub processes: u32,
    /// From before its namespaces are made to its first answer's last byte. Each process counts as a trial.
    pub start_ms: Estimate,
    /// The means of a process's share of all memory, and of what it shares with no other.
    pub pss_mb: f64,
    pub private_mb: f64,
}

impl Baseline {
    /// Needs root, which `node` does not get: it runs as the user and the group in `ids`.
    pub async fn of_node(node: &Path, ids: (u32, u32), processes: u32) -> Result<Self> {
        // One that is not counted brings Node's files into the page cache.
        let version = Process::start(node, ids).await?.answer.clone();
        let mut all = Vec::new();
        for _ in 0..processes {
            all.push(Process::start(node, ids).await?);
        }
        let mean_mb = |field| -> Result<f64> {
            let total = all.iter().map(|process| process.kibibytes(field)).sum::<Result<f64>>()?;
            Ok((total * 1.024 / f64::from(processes)).round() / 1e3)
        };
        Ok(Self {
            runtime: format!("Node {version}"),
            processes,
            start_ms: Estimate::of(all.iter().map(|process| Some(millis(process.took)))),
            pss_mb: mean_mb("Pss:")?,
            private_mb: mean_mb("Private_Dirty:")?,
        })
    }
}

/// One that has answered a request. It is killed when dropped.
struct Process {
    child: Child,
    took: Duration,
    answer: String,
}

impl Process {
    async fn start(node: &Path, (uid, gid): (u32, u32)) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let client = TcpStream::connect(listener.local_addr()?).await?;
        let mut command = Command::new(node);
        command.args(["--eval", SERVER]).env_clear().current_dir("/").uid(uid).gid(gid);
        // Node looks for this file where it was built, and dies if the user may not enter that folder.
        command.env("OPENSSL_CONF", "/dev/null");
        command.stdin(Stdio::piped()).stdout(OwnedFd::from(listener));

        let began = Instant::now();
        // Namespaces belong to a thread, so this one keeps its own.
        let spawning = thread::spawn(move || unshare(NAMESPACES).map_err(Into::into).and_then(|()| command.spawn()));
        let child = spawning.join().map_err(|_| anyhow!("the thread that starts Node panicked"))?;
        let child = child.with_context(|| format!("cannot start {} in namespaces of its own", node.display()))?;
        let mut process = Self { child, took: Duration::ZERO, answer: String::new() };
        let ask = async {
            let (head, body) = edge_http::send(client, edge_http::get("localhost", "/")?).await?.into_parts();
            anyhow::Ok((head.status, body.collect().await.map_err(|error| anyhow!(error))?.to_bytes()))
        };
        let silent = || format!("{} did not answer", node.display());
        let (status, answer) = timeout(NOBODY_ANSWERS, ask).await.with_context(silent)?.with_context(silent)?;
        (process.took, process.answer) = (began.elapsed(), String::from_utf8_lossy(&answer).into());
        ensure!(status.is_success(), "{} answered {status}", node.display());
        Ok(process)
    }

    fn kibibytes(&self, field: &str) -> Result<f64> {
        let path = format!("/proc/{}/smaps_rollup", self.child.id());
        let rollup = fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
        let value = rollup.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
        value.with_context(|| format!("{path} has no {field}"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
