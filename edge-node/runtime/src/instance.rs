//! A Worker in an isolate, and the taking of one turn.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use deno_core::v8::{self, Local, PinScope};
use edge_workers_api::objects::Storage;
use edge_workers_api::turn::{self, Turns};
use edge_workers_api::{ExchangeId, modules, uncaught};
use edgelab_bundle::feed::Refusal;
use edgelab_bundle::tail::What;
use edgelab_bundle::{Bundle, Version};
use tokio::sync::Notify;

use crate::budget::Charge;
use crate::failure::{Failure, Limit};
use crate::isolate::Isolate;
use crate::platform::Tasks;
use crate::pool::Shared;
use crate::scheduler::{Holds, Share};
use crate::start;

const START_UP: Duration = Duration::from_secs(1);

/// It lives while its Worker or any of its requests holds it.
pub struct Instance {
    pub isolate: Isolate,
    pub charge: Charge,
    /// The storage of each Durable Object in it.
    pub objects: RefCell<BTreeMap<ExchangeId, Rc<dyn Storage>>>,
    pub pool: Rc<Shared>,
    pub bundle: Arc<Bundle>,
    version: Version,
    pub share: Rc<Share>,
    /// Told when a request ends or stalls.
    pub settled_down: Notify,
    born: Instant,
    last_used: Cell<Instant>,
    health: Cell<Health>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Health {
    Sound,
    /// It finishes its requests, and takes no more.
    Retired,
    /// It passed the memory limit or gave way to the budget, and takes no more turns.
    Dead,
}

/// What a turn gave, and the CPU time that it took.
pub type Taken<R> = Result<(R, Duration), Limit>;

impl Instance {
    pub fn start(
        pool: &Rc<Shared>,
        bundle: &Arc<Bundle>,
        version: Version,
        share: &Rc<Share>,
    ) -> Result<Rc<Self>, (Failure, Refusal)> {
        let refusal = |failure, message| (failure, start::refusal(bundle, None, message));
        let born = Instant::now();
        let (isolate, tasks) = pool.take_isolate().map_err(|error| refusal(Failure::Limit, error.to_string()))?;
        let turns =
            Turns::new(isolate.context.clone(), pool.host.clone(), bundle.clone(), version, pool.settings.memory);
        isolate.state.borrow_mut().put(turns);
        pool.scheduler.charge(share, born.elapsed());
        let instance = Rc::new(Self {
            isolate,
            charge: pool.budget.new_charge(),
            objects: RefCell::default(),
            pool: pool.clone(),
            bundle: bundle.clone(),
            version,
            share: share.clone(),
            settled_down: Notify::new(),
            born,
            last_used: Cell::new(born),
            health: Cell::new(Health::Sound),
        });
        pool.budget.add(&instance);
        match instance.turn(None, START_UP, |scope| start::run(scope, &instance.isolate.functions, bundle)) {
            Ok((started, _)) => started.map_err(|refusal| (Failure::Exception, refusal))?,
            Err(Limit::Cpu) => Err(refusal(Failure::Limit, "Script startup exceeded CPU time limit (1 s).".into()))?,
            Err(Limit::Memory) => Err(refusal(Failure::Limit, "Script startup exceeded memory limit.".into()))?,
        }
        tokio::task::spawn_local(run_tasks(Rc::downgrade(&instance), tasks));
        Ok(instance)
    }

    pub fn turns(&self) -> RefMut<'_, Turns> {
        RefMut::map(self.isolate.state.borrow_mut(), |state| state.borrow_mut::<Turns>())
    }

    pub fn report(&self, message: impl ToString) {
        self.pool.host.tail(&self.bundle.name, self.version, What::Exception { message: message.to_string() });
    }

    pub fn takes_requests(&self) -> bool {
        self.health.get() == Health::Sound
    }

    pub fn is_dead(&self) -> bool {
        self.health.get() == Health::Dead
    }

    /// Its requests fail as soon as they notice, and the last to go frees the memory.
    pub fn end(&self) {
        self.health.set(Health::Dead);
        self.charge.set(0);
        self.share.release(self.address());
        self.turns().requests().for_each(|(_, progress)| progress.changed.notify_one());
    }

    /// Runs a job that takes a turn in this isolate, when its Worker's time comes.
    pub async fn schedule<R: 'static>(&self, job: impl FnOnce() -> R + 'static) -> R {
        if self.is_dead() { job() } else { self.pool.scheduler.run(&self.share, self.address(), job).await }
    }

    fn address(&self) -> Holds {
        Some(std::ptr::from_ref(self).addr())
    }

    pub fn last_used(&self) -> Instant {
        self.last_used.get()
    }

    pub fn age(&self) -> Duration {
        self.born.elapsed()
    }

    /// When it last did anything, unless it has a request now.
    pub fn idle_since(&self) -> Option<Instant> {
        self.turns().requests().next().is_none().then(|| self.last_used.get())
    }

    /// Runs `work` and the microtasks after it, within the limits. With no request it is in global scope.
    pub fn turn<R>(
        &self,
        request: Option<ExchangeId>,
        cpu: Duration,
        work: impl FnOnce(&mut PinScope) -> R,
    ) -> Taken<R> {
        if self.is_dead() {
            return Err(Limit::Memory);
        }
        let (pool, account) = (&self.pool, &self.isolate.account);
        let now_ms = request.map_or(0.0, |_| SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as f64);
        self.turns().begin(request, now_ms);
        edge_libnode::clock::set(now_ms);
        edge_libnode::pages::set_payer(Some(account.clone()));
        pool.settings.running.store(self.version.0 + 1, Relaxed);
        let started = pool.stopwatch.start();
        pool.watchdog.begin(account.clone(), started.cpu + cpu + crate::stopwatch::FRESH);

        let (result, broken) = self.isolate.enter(|scope| {
            let result = {
                v8::tc_scope!(let scope, scope);
                work(scope)
            };
            self.finish(scope);
            (result, modules::are_broken(scope))
        });

        pool.watchdog.end();
        let (spent, stopped) = (pool.stopwatch.stop(started), account.resume());
        pool.settings.running.store(0, Relaxed);
        edge_libnode::pages::set_payer(None);
        let written = self.turns().end();
        pool.scheduler.charge(&self.share, spent);
        if request.is_some() {
            self.last_used.set(started.at);
        }

        if pool.budget.settle(self) {
            pool.evict_the_dead();
        }
        let limit = if self.is_dead() {
            Some(Limit::Memory)
        } else {
            if broken {
                self.health.set(Health::Retired);
            }
            (stopped || spent > cpu).then_some(Limit::Cpu)
        };
        // A turn's writes stand or fall together.
        for object in written.iter().filter(|object| !object.is_aborted()) {
            match limit {
                Some(limit) => object.abort(limit.of_object()),
                None => object.storage.commit(),
            }
        }
        limit.map_or(Ok((result, spent)), Err)
    }

    /// Leaves nothing behind that the next turn would pay for.
    fn finish(&self, scope: &mut PinScope) {
        let account = &self.isolate.account;
        loop {
            if account.is_stopping() {
                // V8 empties the queue when a microtask is stopped.
                scope.cancel_terminate_execution();
                account.stop();
            }
            scope.perform_microtask_checkpoint();
            let errors = uncaught::take(scope);
            if errors.is_empty() || account.is_stopping() {
                break;
            }
            for uncaught::Error { thrown, promise, is_handled, context } in errors {
                scope.set_continuation_preserved_embedder_data(Local::new(scope, context));
                v8::tc_scope!(let scope, scope);
                let undefined = v8::undefined(scope).into();
                let promise = promise.map_or(undefined, |promise| Local::new(scope, promise).into());
                let arguments = [Local::new(scope, thrown), promise, v8::Boolean::new(scope, is_handled).into()];
                Local::new(scope, &self.isolate.functions.uncaught).call(scope, undefined, &arguments);
                if account.is_stopping() {
                    break;
                }
            }
        }
        turn::unmark(scope);
        account.judge(scope);
    }
}

/// V8's own work, such as a step of a collection. It may call a FinalizationRegistry, so it is a turn.
async fn run_tasks(instance: Weak<Instance>, mut tasks: Tasks) {
    while let Some((task, delay)) = tasks.recv().await {
        let instance = instance.clone();
        tokio::task::spawn_local(async move {
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            let Some(instance) = instance.upgrade() else { return };
            let taker = instance.clone();
            let turn = move || taker.turn(None, taker.bundle.limits.cpu, |_| task.run());
            _ = instance.schedule(turn).await;
        });
    }
}
