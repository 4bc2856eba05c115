//! What the services' supervisors share: the server's health, the checks' schedule, and the orderly stop.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use edgelab_base::Name;
use edgelab_control::event::{EventLog, What};
use edgelab_control::{Lab, checks};
use edgelab_topology::plan::NodeId;
use edgelab_topology::service::{Program, Service};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::Child;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::check::Checker;
use crate::crash_marker::CrashMarker;
use crate::verdicts::{ServiceHealth, Verdicts, combine};

const INTERVAL_WHEN_WELL: Duration = Duration::from_millis(500);

const INTERVAL_WHEN_IN_DOUBT: Duration = Duration::from_millis(20);

/// A process that has served, and then passes no check on any address for this long, is stuck.
const STUCK_AFTER: Duration = Duration::from_secs(5);

/// A little more than the serving process gives its requests.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(35);

/// What the supervisors of one server's services share.
pub struct Server<'a> {
    /// As the agent found it. `current` has the newest Plan.
    pub lab: &'a Arc<Lab>,
    pub current: watch::Sender<Arc<Lab>>,
    pub id: NodeId,
    pub events: &'a EventLog,
    /// Its PoP's service addresses.
    addresses: RefCell<Vec<IpAddr>>,
    healthy: watch::Sender<Verdicts>,
    services: RefCell<BTreeMap<&'a Name, Verdicts>>,
    failed_by_faults: RefCell<BTreeSet<IpAddr>>,
}

impl<'a> Server<'a> {
    pub fn new(lab: &'a Arc<Lab>, id: NodeId, events: &'a EventLog, healthy: watch::Sender<Verdicts>) -> Result<Self> {
        let addresses = lab.plan.service_addresses(lab.plan.pop_of(id).context("only a server runs services")?);
        let starting = ServiceHealth::new(addresses.clone()).verdicts();
        let services = RefCell::new(lab.plan.services.iter().map(|it| (&it.name, starting.clone())).collect());
        let (current, addresses) = (watch::Sender::new(lab.clone()), addresses.into());
        let server =
            Self { current, lab, id, events, addresses, healthy, services, failed_by_faults: RefCell::default() };
        server.publish(server.verdicts())?;
        Ok(server)
    }

    pub fn name(&self) -> &'a Name {
        &self.lab.plan[self.id].name
    }

    pub fn addresses(&self) -> Vec<IpAddr> {
        self.addresses.borrow().clone()
    }

    /// Takes up a new Plan. An address that it adds counts as unhealthy until the next check.
    pub fn revise(&self, lab: Arc<Lab>) -> Result<()> {
        let pop = lab.plan.pop_of(self.id).context("only a server runs services")?;
        let had = self.addresses.replace(lab.plan.service_addresses(pop));
        for verdicts in self.services.borrow_mut().values_mut() {
            verdicts.extend(self.addresses().into_iter().filter(|it| !had.contains(it)).map(|it| (it, false)));
        }
        self.current.send_replace(lab);
        self.publish(self.verdicts())
    }

    /// The checks of these addresses now count as failed. The services are left alone, and no fall is held against them.
    pub fn fail_checks(&self, addresses: BTreeSet<IpAddr>) -> Result<()> {
        self.failed_by_faults.replace(addresses);
        self.report("", |_| "a fault fails its check".into())
    }

    fn verdicts(&self) -> Verdicts {
        combine(&self.addresses(), &Vec::from_iter(self.services.borrow().values()), &self.failed_by_faults.borrow())
    }

    fn publish(&self, verdicts: Verdicts) -> Result<()> {
        let down = self.addresses().into_iter().filter(|address| verdicts.get(address) != Some(&true));
        checks::publish_unhealthy(self.lab, self.id, &Vec::from_iter(down))?;
        self.healthy.send_replace(verdicts);
        Ok(())
    }

    /// Tells of any change that `service` has brought about: in one event, if it is the same on every address.
    fn report(&self, service: &str, cause: impl Fn(IpAddr) -> String) -> Result<()> {
        let (before, after) = (self.healthy.borrow().clone(), self.verdicts());
        if before == after {
            return Ok(());
        }
        let is_healthy = |address: &IpAddr| after.get(address) == Some(&true);
        let changed = self.addresses().into_iter().filter(|it| after.get(it) != before.get(it));
        let (risen, fallen): (Vec<_>, Vec<_>) = changed.partition(is_healthy);
        if risen == self.addresses() {
            self.events.record(What::Healthy { service: service.into() });
        } else if fallen == self.addresses() {
            self.events.record(What::Unhealthy { service: service.into() });
        } else {
            risen.into_iter().for_each(|address| self.events.record(What::HealthyOn { address }));
            for address in fallen {
                self.events.record(What::UnhealthyOn { address, cause: cause(address) });
            }
        }
        self.publish(after)
    }
}

/// One service's health, as it tells on the server's.
pub struct Watch<'a, 'b> {
    server: &'b Server<'a>,
    service: &'a Service,
    pub health: ServiceHealth,
    /// When the present process last passed a check.
    pub last_pass: Option<Instant>,
}

impl<'a, 'b> Watch<'a, 'b> {
    pub fn new(server: &'b Server<'a>, service: &'a Service) -> Self {
        Self { server, service, health: ServiceHealth::new(server.addresses()), last_pass: None }
    }

    /// Checks a new process until it is stuck, or has not passed within `start_within`. Returns its last failure.
    /// One that still answers on some address is not stuck: to replace it would break what works.
    pub async fn until_stuck(&mut self, start_within: Duration, checker: &Checker<'_>) -> Result<String> {
        let (started, mut labs) = (Instant::now(), self.server.current.subscribe());
        self.last_pass = None;
        loop {
            let (lab, addresses) = (labs.borrow_and_update().clone(), &self.server.addresses());
            let service = lab.plan.services.iter().find(|it| it.name == self.service.name).unwrap_or(self.service);
            self.health.set_addresses(addresses);
            let failures = checker.failures(&service.health, addresses).await;
            let passed = BTreeSet::from_iter(addresses.iter().copied().filter(|it| !failures.contains_key(it)));
            let (now, busy) = (Instant::now(), if failures.is_empty() { None } else { self.computing() });
            let is_in_doubt = self.health.checked(&passed, busy, now);
            // A busy process is not stuck: its own watchdog holds the Worker to its limit.
            if !passed.is_empty() || busy.is_some() && self.last_pass.is_some() {
                self.last_pass = Some(now);
            }
            self.report(|address| failures.get(&address).cloned().unwrap_or("it has yet to be believed".into()))?;
            // In a large lab a busy machine fails many checks at once. Their haste must not keep it busy.
            let slowdown = lab.plan.slowdown();
            if !is_in_doubt {
                timeout(INTERVAL_WHEN_WELL * slowdown, labs.changed()).await.ok();
                // The agent may itself have been frozen meanwhile, which is not the process's fault.
                self.last_pass = Some(Instant::now());
            } else if self.last_pass.map_or(now - started > start_within, |at| now - at > STUCK_AFTER * slowdown) {
                return Ok(failures[&addresses[0]].clone());
            } else {
                sleep(INTERVAL_WHEN_IN_DOUBT * slowdown).await;
            }
        }
    }

    /// The serving thread's CPU clock, if this is the Workers' service and it is computing for one.
    fn computing(&self) -> Option<Duration> {
        let marker = CrashMarker::of(&self.server.lab.state, self.server.name());
        marker.computing().filter(|_| self.service.program == Program::Workers)
    }

    /// For the end of the process, which needs no second look.
    pub fn fell(&mut self) -> Result<()> {
        self.health.fell(Instant::now());
        self.report(|_| "its process ended".into())
    }

    fn report(&self, failure: impl Fn(IpAddr) -> String) -> Result<()> {
        let name = &self.service.name;
        self.server.services.borrow_mut().insert(name, self.health.verdicts());
        let service = if self.service.program == Program::Workers { "" } else { name };
        self.server.report(service, |address| format!("the service `{name}`: {}", failure(address)))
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
