//! The isolates of one thread: spare ones for the next cold start, and an end for those that are idle.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use edge_workers_api::Host;
use edgelab_bundle::{Bundle, Code, Version};
use tokio::task::spawn_local;
use tokio::time::sleep;

use crate::budget::{Budget, Usage};
use crate::code;
use crate::isolate::{Error, Isolate};
use crate::platform::{self, Tasks};
use crate::scheduler::Scheduler;
use crate::stopwatch::Stopwatch;
use crate::watchdog::Watchdog;
use crate::worker::{Tenant, Worker};

/// A thread that has taken no turn for this long has time to make a spare.
const LULL: Duration = Duration::from_millis(2);

#[derive(Clone, Debug)]
pub struct Settings {
    /// Holds `version + 1` during a Worker's turn and 0 otherwise, so that whoever shares this memory
    /// can tell which Worker ended the process.
    pub running: &'static AtomicU64,
    /// The bytes that an isolate may use.
    pub memory: usize,
    /// The bytes that all of them may take together.
    pub budget: usize,
    /// Isolates that are made before any Worker needs them.
    pub spares: usize,
    /// If not, the first of them is made once a Worker has started.
    pub starts_with_spares: bool,
    /// Beyond this, a cold start evicts the isolate that has been idle longest.
    pub most_isolates: usize,
    /// An isolate is evicted after this long without a request,
    pub idle: Duration,
    /// and replaced at this age even if it is busy.
    pub lifetime: Duration,
    /// How long `waitUntil` may keep a request going after its client has gone.
    pub wait_until: Duration,
}

impl Settings {
    pub fn new(running: &'static AtomicU64) -> Self {
        Self {
            running,
            memory: 128 << 20,
            budget: 1 << 30,
            spares: 1,
            starts_with_spares: true,
            most_isolates: 2048,
            idle: Duration::from_secs(5 * 60),
            lifetime: Duration::from_secs(6 * 60 * 60),
            wait_until: Duration::from_secs(30),
        }
    }
}

pub struct Pool(Rc<Shared>);

pub(crate) struct Shared {
    pub settings: Settings,
    pub host: Rc<dyn Host>,
    pub scheduler: Rc<Scheduler>,
    pub stopwatch: Stopwatch,
    pub watchdog: Watchdog,
    pub budget: Budget,
    spares: RefCell<Vec<(Isolate, Tasks)>>,
    /// The Workers that may have an isolate, by address.
    tenants: RefCell<HashMap<*const Tenant, Weak<Tenant>>>,
    refilling: Cell<bool>,
    sweeping: Cell<bool>,
}

impl Pool {
    /// Starts V8 and its threads. Nothing here opens a file after this.
    pub fn new(settings: Settings, host: Rc<dyn Host>) -> Result<Self, Error> {
        edge_libnode::check_version()?;
        platform::initialise();
        // At least one, since the first makes V8 read what it needs of /proc.
        let isolates = (0..settings.spares.max(1)).map(|_| Isolate::new(settings.memory));
        let mut spares = isolates.collect::<Result<Vec<_>, _>>()?;
        spares.truncate(if settings.starts_with_spares { settings.spares } else { 0 });
        Ok(Self(Rc::new(Shared {
            budget: Budget::new(settings.budget),
            settings,
            host,
            scheduler: Rc::default(),
            stopwatch: Stopwatch::new(),
            watchdog: Watchdog::start().map_err(Error::Watchdog)?,
            spares: spares.into(),
            tenants: RefCell::default(),
            refilling: Cell::new(false),
            sweeping: Cell::new(false),
        })))
    }

    /// A Worker with no isolate yet.
    pub fn worker(&self, bundle: Arc<Bundle>, version: Version) -> Worker {
        Worker::new(self.0.clone(), bundle, version)
    }

    /// What goes into [`Bundle::code`].
    pub fn compile(&self, bundle: &Bundle) -> Result<Vec<Code>, Error> {
        let (isolate, _tasks) = Isolate::new(self.0.settings.memory)?;
        Ok(isolate.enter(|scope| code::make(scope, bundle)))
    }

    /// The Workers that have an isolate.
    pub fn warm_workers(&self) -> usize {
        self.0.warm_tenants().len()
    }

    pub fn usage(&self) -> Arc<Usage> {
        self.0.budget.usage.clone()
    }

    pub fn spares(&self) -> usize {
        self.0.spares.borrow().len()
    }
}

impl Shared {
    pub fn take_isolate(self: &Rc<Self>) -> Result<(Isolate, Tasks), Error> {
        if self.settings.spares > 0 && !self.refilling.replace(true) {
            spawn_local(self.clone().refill());
        }
        let spare = self.spares.borrow_mut().pop();
        spare.map_or_else(|| Isolate::new(self.settings.memory), Ok)
    }

    async fn refill(self: Rc<Self>) {
        while self.spares.borrow().len() < self.settings.spares {
            let turns = self.scheduler.turns_taken();
            sleep(LULL).await;
            if turns == self.scheduler.turns_taken() {
                let Ok(spare) = Isolate::new(self.settings.memory) else { break };
                self.spares.borrow_mut().push(spare);
            }
        }
        self.refilling.set(false);
    }

    /// Makes room for a Worker that has just started. An isolate with requests is never evicted for it.
    pub fn admit(self: &Rc<Self>, tenant: &Rc<Tenant>) {
        self.tenants.borrow_mut().insert(Rc::as_ptr(tenant), Rc::downgrade(tenant));
        if self.tenants.borrow().len() > self.settings.most_isolates {
            let warm = self.warm_tenants();
            let excess = warm.len().saturating_sub(self.settings.most_isolates);
            let others = warm.into_iter().filter(|other| !Rc::ptr_eq(other, tenant));
            let idle = others.filter_map(|tenant| Some((tenant.warm_instance()?.idle_since()?, tenant)));
            let mut idle: Vec<_> = idle.collect();
            idle.sort_unstable_by_key(|&(since, _)| since);
            idle.iter().take(excess).for_each(|(_, tenant)| tenant.evict());
        }
        if !self.sweeping.replace(true) {
            spawn_local(self.clone().sweep());
        }
    }

    /// An isolate that has ended should give its memory back now.
    pub fn evict_the_dead(&self) {
        for tenant in self.warm_tenants() {
            if tenant.warm_instance().is_some_and(|instance| instance.is_dead()) {
                tenant.evict();
            }
        }
    }

    /// Also forgets the others.
    fn warm_tenants(&self) -> Vec<Rc<Tenant>> {
        let mut tenants = self.tenants.borrow_mut();
        tenants.retain(|_, tenant| tenant.upgrade().is_some_and(|tenant| tenant.warm_instance().is_some()));
        tenants.values().filter_map(Weak::upgrade).collect()
    }

    async fn sweep(self: Rc<Self>) {
        let Settings { idle, lifetime, .. } = self.settings;
        while !self.tenants.borrow().is_empty() {
            sleep(idle.min(lifetime) / 8).await;
            for tenant in self.warm_tenants() {
                let is_spent = tenant.warm_instance().is_some_and(|instance| {
                    let is_idle = instance.idle_since().is_some_and(|since| since.elapsed() >= idle);
                    is_idle || instance.age() >= lifetime || !instance.takes_requests()
                });
                if is_spent {
                    tenant.evict();
                    // Disposing of thousands at once would hold up the network.
                    tokio::task::yield_now().await;
                }
            }
        }
        self.sweeping.set(false);
    }
}
