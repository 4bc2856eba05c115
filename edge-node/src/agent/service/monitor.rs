//! What the services' supervisors share: the server's health, the checks' schedule, and the orderly stop.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use edgelab_base::Name;
use edgelab_control::Lab;
use edgelab_control::event::{EventLog, What};
use edgelab_topology::plan::NodeId;
use edgelab_topology::service::{Program, Service};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::Child;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::agent::health::Health;
use crate::crash_marker::CrashMarker;

const INTERVAL_WHEN_WELL: Duration = Duration::from_millis(500);

const INTERVAL_WHEN_IN_DOUBT: Duration = Duration::from_millis(20);

const TIMEOUT: Duration = Duration::from_secs(1);

/// A process that has served, and then passes no check for this long, is stuck.
const STUCK_AFTER: Duration = Duration::from_secs(5);

/// A little more than the serving process gives its requests.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(35);

/// What the supervisors of one server's services share.
pub struct Server<'a> {
    pub lab: &'a Arc<Lab>,
    pub id: NodeId,
    pub events: &'a EventLog,
    healthy: watch::Sender<bool>,
    unhealthy: RefCell<BTreeSet<&'a Name>>,
}

impl<'a> Server<'a> {
    pub fn new(lab: &'a Arc<Lab>, id: NodeId, events: &'a EventLog, healthy: watch::Sender<bool>) -> Self {
        let unhealthy = RefCell::new(lab.plan.services.iter().map(|service| &service.name).collect());
        healthy.send_replace(lab.plan.services.is_empty());
        Self { lab, id, events, healthy, unhealthy }
    }

    pub fn name(&self) -> &'a Name {
        &self.lab.plan[self.id].name
    }
}

/// One service's health, as it tells on the server's.
pub struct Watch<'a, 'b> {
    server: &'b Server<'a>,
    service: &'a Service,
    pub health: Health,
    /// When the present process last passed a check.
    pub last_pass: Option<Instant>,
}

impl<'a, 'b> Watch<'a, 'b> {
    pub fn new(server: &'b Server<'a>, service: &'a Service) -> Self {
        Self { server, service, health: Health::default(), last_pass: None }
    }

    /// Checks a new process until it is stuck, or has not passed within `start_within`. Returns its last failure.
    pub async fn until_stuck(&mut self, start_within: Duration, check: impl AsyncFn() -> Result<()>) -> anyhow::Error {
        let started = Instant::now();
        self.last_pass = None;
        loop {
            let outcome = timeout(TIMEOUT, check()).await.unwrap_or_else(|_| Err(anyhow::anyhow!("no answer in time")));
            match outcome {
                Ok(()) => self.health.passed(*self.last_pass.insert(Instant::now())),
                Err(_) => self.failed(),
            }
            self.report();
            match outcome {
                Ok(()) if self.health.is_healthy() => {
                    sleep(INTERVAL_WHEN_WELL * self.server.lab.plan.slowdown()).await;
                    // The agent may itself have been frozen meanwhile, which is not the process's fault.
                    self.last_pass = Some(Instant::now());
                }
                Err(error)
                    if self.last_pass.map_or(started.elapsed() > start_within, |at| at.elapsed() > STUCK_AFTER) =>
                {
                    return error;
                }
                _ => sleep(INTERVAL_WHEN_IN_DOUBT).await,
            }
        }
    }

    fn failed(&mut self) {
        let (now, marker) = (Instant::now(), CrashMarker::of(&self.server.lab.state, self.server.name()));
        match marker.computing().filter(|_| self.service.program == Program::Workers) {
            // It is not stuck: its own watchdog holds the Worker to its limit.
            Some(cpu) => {
                self.health.busy(now, cpu);
                self.last_pass = self.last_pass.map(|_| now);
            }
            None => self.health.failed(now),
        }
    }

    /// For the end of the process, which needs no second look.
    pub fn fell(&mut self) {
        self.health.fell(Instant::now());
        self.report();
    }

    fn report(&self) {
        let (name, mut unhealthy) = (&self.service.name, self.server.unhealthy.borrow_mut());
        if self.health.is_healthy() {
            unhealthy.remove(name);
        } else {
            unhealthy.insert(name);
        }
        let now = unhealthy.is_empty();
        if self.server.healthy.send_if_modified(|before| std::mem::replace(before, now) != now) {
            let service = if self.service.program == Program::Workers { String::new() } else { name.to_string() };
            self.server.events.record(if now { What::Healthy { service } } else { What::Unhealthy { service } });
        }
    }
}

/// Asks a process to finish its work, and waits until it has.
pub async fn shut_down(mut process: Child, signal: Signal) -> Result<()> {
    if let Some(pid) = process.id() {
        kill(Pid::from_raw(pid as i32), signal).context("cannot signal it")?;
    }
    timeout(SHUTDOWN_TIMEOUT, process.wait()).await.context("it did not finish its work in time")??;
    Ok(())
}
