//! Running the serving process, and checking that it serves.

mod feed;

use std::future::pending;
use std::io;
use std::net::Ipv4Addr;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use edge_deployments::Catalogue;
use edgelab_bundle::Version;
use edgelab_bundle::feed::{Feed, Order, Receipt};
use edgelab_control::Lab;
use edgelab_control::event::EventLog;
use edgelab_topology::plan::{HealthCheck, SERVICE_DOMAIN};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::health::Health;
use crate::beacon::Beacon;

const INTERVAL_WHEN_WELL: Duration = Duration::from_millis(500);
const INTERVAL_WHEN_IN_DOUBT: Duration = Duration::from_millis(20);
const TIMEOUT: Duration = Duration::from_secs(1);
/// A process that has served, and then passes no check for this long, is stuck.
const STUCK_AFTER: Duration = Duration::from_secs(5);
/// A little more than the serving process gives its requests.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(35);

/// Restarts the serving process whenever it ends or sticks. One that never served is an error.
/// Once `stop` completes, it lets the process finish its requests, and returns.
///
/// It keeps the process's Workers in step with `catalogue`, and says in `live` how far it has got.
pub async fn supervise(
    lab: &Lab,
    name: &str,
    healthy: &watch::Sender<bool>,
    stop: impl Future<Output = ()>,
    events: &EventLog,
    mut catalogue: watch::Receiver<Arc<Catalogue>>,
    live: &watch::Sender<Version>,
) -> Result<()> {
    let (beacon, mut quarantined) = (Beacon::of(&lab.state, name), Vec::new());
    let report = |health: &Health| {
        let now = health.is_healthy();
        if healthy.send_if_modified(|before| std::mem::replace(before, now) != now) {
            events.record(if now { "healthy" } else { "unhealthy" }, "");
        }
    };
    let (mut health, mut stop) = (Health::default(), pin!(stop));
    loop {
        let (mut process, feed) = start(lab, name).context("cannot start the serving process")?;
        let feeding = async {
            // A feed fails when its process ends, and that is seen below.
            feed::keep_in_step(feed, &quarantined, &mut catalogue, live).await.ok();
            pending().await
        };
        let mut last_pass: Option<Instant> = None;
        let stuck = async {
            while last_pass.is_none_or(|at| at.elapsed() < STUCK_AFTER) {
                let passed = all_pass(lab).await;
                if passed {
                    health.passed(*last_pass.insert(Instant::now()));
                } else {
                    health.failed(Instant::now());
                }
                report(&health);
                if passed && health.is_healthy() {
                    sleep(INTERVAL_WHEN_WELL * lab.plan.slowdown()).await;
                    // The agent may itself have been frozen meanwhile, which is not the process's fault.
                    last_pass = Some(Instant::now());
                } else {
                    sleep(INTERVAL_WHEN_IN_DOUBT).await;
                }
            }
        };
        let mut feeding = Box::pin(feeding);
        let exit = tokio::select! {
            exit = process.wait() => Some(exit?),
            () = stuck => None,
            never = &mut feeding => never,
            () = &mut stop => return shut_down(process).await,
        };
        drop(feeding);
        let ending = exit.map_or("is stuck".to_owned(), |exit| format!("ended: {exit}"));
        health.fell(Instant::now());
        report(&health);
        // It has to let go of the ports first. One that has ended already gives an error.
        process.kill().await.ok();

        // SIGKILL comes from outside, and finds whichever Worker happens to run.
        let killed = exit.is_some_and(|exit| exit.signal() == Some(Signal::SIGKILL as i32));
        if let Some(culprit) = beacon.take().filter(|_| !killed) {
            let workers = &catalogue.borrow().workers;
            let worker =
                workers.iter().find(|(_, (version, _))| *version == culprit).map_or("a Worker", |(name, _)| name);
            tracing::warn!("version {culprit} of {worker} brought down the serving process, and is now in quarantine");
            events.record("quarantined", format!("{worker} {culprit}"));
            quarantined.push(culprit);
            // The cause is gone, so the server need not earn trust again.
            health = Health::default();
        } else {
            ensure!(last_pass.is_some(), "the serving process never served, and {ending}");
        }
        tracing::warn!("the serving process {ending}; starting another");
    }
}

fn start(lab: &Lab, name: &str) -> io::Result<(Child, Feed<Order, Receipt>)> {
    let (feed, input) = Feed::new()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("serve").arg("--state").arg(lab.state.path()).args(["--node", name]);
    Ok((command.stdin(input).kill_on_drop(true).spawn()?, feed))
}

async fn shut_down(mut process: Child) -> Result<()> {
    if let Some(pid) = process.id() {
        kill(Pid::from_raw(pid as i32), Signal::SIGTERM).context("cannot signal the serving process")?;
    }
    timeout(SHUTDOWN_TIMEOUT, process.wait()).await.context("the serving process did not finish its requests")??;
    Ok(())
}

async fn all_pass(lab: &Lab) -> bool {
    for service in &lab.plan.services {
        if !matches!(timeout(TIMEOUT, check(&service.health)).await, Ok(Ok(true))) {
            return false;
        }
    }
    true
}

async fn check(HealthCheck::Http { port, path }: &HealthCheck) -> io::Result<bool> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, *port)).await?;
    let request = format!("GET {path} HTTP/1.1\r\nHost: {SERVICE_DOMAIN}\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).await?;
    let mut response = Vec::new();
    stream.read_to_end(&mut response).await?;
    Ok(response.starts_with(b"HTTP/1.1 200 "))
}
