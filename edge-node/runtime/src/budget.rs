//! The memory budget of all a thread's isolates together.
//!
//! Each isolate is charged after its turns. When the sum passes the budget, room is made before any other turn:
//!
//! 1. Idle isolates are evicted, least recently used first. Those with Durable Objects go after the others.
//! 2. The garbage of busy ones is collected.
//! 3. Busy ones are ended, largest first, just as if each had passed its own limit.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::instance::Instance;

/// What an isolate takes outside its heap: V8's tables, and the runtime's own.
const OVERHEAD: usize = 1 << 20;

/// Asking V8 for the size of a heap after every short turn would slow a busy Worker.
const WEIGH_EVERY: Duration = Duration::from_millis(1);

/// The C library keeps freed memory for itself. It is told to give it back once isolates have freed this much.
const TRIM_AFTER: usize = 16 << 20;

const EVICTED: &str = "Durable Object was let go because it was idle, and its server needed the memory.";
const ENDED: &str = "The server's isolates together exceeded its memory budget, and the largest busy one was reset.";

/// How the budget stands, for any thread to read.
#[derive(Debug, Default)]
pub struct Usage {
    pub budget: usize,
    pub bytes: AtomicUsize,
    /// How many idle isolates have been evicted to keep the budget,
    pub evicted: AtomicUsize,
    /// and how many busy ones ended.
    pub ended: AtomicUsize,
    untrimmed: AtomicUsize,
}

pub struct Budget {
    pub usage: Arc<Usage>,
    /// Also those that have been replaced, and are finishing their requests.
    instances: RefCell<Vec<Weak<Instance>>>,
}

/// One isolate's part of the [`Usage`]. It must be dropped after the isolate.
pub struct Charge {
    usage: Arc<Usage>,
    bytes: Cell<usize>,
    /// About what the C library gets back in the end.
    most_bytes: Cell<usize>,
    weighed: Cell<Option<Instant>>,
    may_have_garbage: Cell<bool>,
}

impl Budget {
    pub fn new(budget: usize) -> Self {
        Self { usage: Arc::new(Usage { budget, ..Usage::default() }), instances: RefCell::default() }
    }

    pub fn new_charge(&self) -> Charge {
        let (bytes, most_bytes, weighed, may_have_garbage) = Default::default();
        Charge { usage: self.usage.clone(), bytes, most_bytes, weighed, may_have_garbage }
    }

    pub fn add(&self, instance: &Rc<Instance>) {
        let mut instances = self.instances.borrow_mut();
        instances.retain(|other| other.strong_count() > 0);
        instances.push(Rc::downgrade(instance));
    }

    /// Charges an isolate for the turn that it has just taken. Returns whether any isolate has ended.
    pub fn settle(&self, current: &Instance) -> bool {
        let (charge, now) = (&current.charge, Instant::now());
        if current.isolate.account.is_exceeded() {
            current.end();
            return true;
        }
        if charge.weighed.get().is_none_or(|then| now - then >= WEIGH_EVERY) {
            charge.weighed.set(Some(now));
            current.isolate.enter(|scope| current.isolate.account.weigh(scope));
        }
        charge.may_have_garbage.set(true);
        recharge(current);
        let is_over = self.usage.bytes.load(Relaxed) > self.usage.budget;
        if is_over {
            self.make_room(current);
        }
        is_over
    }

    fn make_room(&self, current: &Instance) {
        // A little more than it must, or each turn from now on would pay for this.
        let has_room = || self.usage.bytes.load(Relaxed) <= self.usage.budget - self.usage.budget / 16;
        let is_current = |instance: &Instance| std::ptr::eq(instance, current);
        let living: Vec<_> =
            self.instances.borrow().iter().filter_map(Weak::upgrade).filter(|it| !it.is_dead()).collect();
        living.iter().for_each(|instance| recharge(instance));
        let (mut idle, mut busy): (Vec<_>, Vec<_>) = living.into_iter().partition(|it| !is_current(it) && is_idle(it));

        idle.sort_by_key(|instance| (!instance.objects.borrow().is_empty(), instance.last_used()));
        for instance in idle.iter().take_while(|_| !has_room()) {
            self.usage.evicted.fetch_add(1, Relaxed);
            end(instance, EVICTED);
        }

        busy.sort_by_key(|instance| Reverse(instance.charge.bytes.get()));
        for instance in busy.iter().take_while(|_| !has_room()).filter(|it| it.charge.may_have_garbage.take()) {
            instance.isolate.enter(|scope| instance.isolate.account.collect(scope));
            recharge(instance);
        }

        busy.sort_by_key(|instance| Reverse(instance.charge.bytes.get()));
        for instance in busy.iter().take_while(|_| self.usage.bytes.load(Relaxed) > self.usage.budget) {
            // It has only just started. To end it now would pass for a fault of its script, so its request's turn will.
            if instance.idle_since().is_some() {
                break;
            }
            self.usage.ended.fetch_add(1, Relaxed);
            instance.report(ENDED);
            end(instance, ENDED);
        }
    }
}

fn recharge(instance: &Instance) {
    let buffered = instance.pool.settings.memory - instance.turns().quota_left();
    instance.charge.set(OVERHEAD + instance.isolate.account.footprint() + buffered);
}

/// It has no request, and any objects in it have no call, WebSocket, timer or write in hand.
fn is_idle(instance: &Instance) -> bool {
    instance.turns().requests().all(|(id, progress)| {
        let is_stored = instance.objects.borrow().get(&id).is_some_and(|storage| storage.is_confirmed());
        is_stored && !progress.is_waiting() && !progress.is_held() && !progress.has_background()
    })
}

/// No one has been told of a write that an object has not stored yet, so none that counts is lost.
fn end(instance: &Instance, why: &str) {
    instance.objects.borrow().values().for_each(|storage| storage.end(why));
    instance.end();
}

impl Charge {
    pub fn set(&self, bytes: usize) {
        self.most_bytes.update(|most| most.max(bytes));
        self.usage.bytes.store(self.usage.bytes.load(Relaxed) + bytes - self.bytes.replace(bytes), Relaxed);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
        if self.usage.untrimmed.fetch_add(self.most_bytes.get(), Relaxed) + self.most_bytes.get() >= TRIM_AFTER {
            self.usage.untrimmed.store(0, Relaxed);
            // SAFETY: it has no preconditions.
            unsafe { libc::malloc_trim(0) };
        }
    }
}
