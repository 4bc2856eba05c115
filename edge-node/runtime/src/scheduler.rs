//! Decides whose turn it is.
//!
//! While turns are short, each runs as soon as it is asked for. Once they have kept the thread for a
//! slice, the rest queue up, the network is polled, and the Worker that has had the least CPU time goes
//! first. So a Worker with a hundred long turns waiting holds up its neighbour for one of them.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::oneshot;

/// How long turns may run before the network is polled.
const SLICE: Duration = Duration::from_millis(2);

/// The polls around a long turn. A request may need several to reach its Worker, or its response to
/// leave: to accept, to read, and to pass between a connection's tasks.
const POLLS_AROUND_LONG_TURN: usize = 6;

type Job = Box<dyn FnOnce()>;

/// The address of the isolate that a job holds on to, if it holds one.
pub type Holds = Option<usize>;

/// A Worker's claim on the thread.
#[derive(Default)]
pub struct Share {
    /// The CPU time that it has had, raised while it is away so that it cannot save up.
    used: Cell<Duration>,
    last_turn: Cell<Duration>,
    waiting: RefCell<VecDeque<(Holds, Job)>>,
}

impl Share {
    /// Lets the jobs of an isolate that has ended skip the queue. They take no time, but until then they keep its memory.
    pub fn release(&self, isolate: Holds) {
        for (_, job) in self.waiting.borrow_mut().iter_mut().filter(|(holds, _)| *holds == isolate) {
            let job = std::mem::replace(job, Box::new(|| {}));
            tokio::task::spawn_local(async move { job() });
        }
    }
}

#[derive(Default)]
pub struct Scheduler {
    /// The Workers that have turns waiting, by `used` and then by arrival.
    queue: RefCell<BTreeMap<(Duration, u64), Rc<Share>>>,
    arrivals: Cell<u64>,
    /// The `used` of the Worker that went last.
    level: Cell<Duration>,
    since_poll: Cell<Duration>,
    draining: Cell<bool>,
    turns: Cell<u64>,
}

impl Scheduler {
    /// Runs `job` when its turn comes, unless the future has been dropped by then.
    pub async fn run<R: 'static>(
        self: &Rc<Self>,
        share: &Rc<Share>,
        holds: Holds,
        job: impl FnOnce() -> R + 'static,
    ) -> R {
        if !self.draining.get() && !self.must_poll_before(share) {
            self.level.set(self.raise(share));
            return job();
        }
        let (done, result) = oneshot::channel();
        let is_first = share.waiting.borrow().is_empty();
        share.waiting.borrow_mut().push_back((
            holds,
            Box::new(move || {
                if !done.is_closed() {
                    _ = done.send(job());
                }
            }),
        ));
        if is_first {
            self.enqueue(share.clone());
        }
        if !self.draining.replace(true) {
            tokio::task::spawn_local(self.clone().drain());
        }
        result.await.expect("a job stays queued until it has run")
    }

    pub fn charge(&self, share: &Share, spent: Duration) {
        share.used.update(|used| used + spent);
        share.last_turn.set(spent);
        self.since_poll.update(|since| since + spent);
        self.turns.update(|turns| turns + 1);
    }

    /// It stands still while the thread is idle.
    pub fn turns_taken(&self) -> u64 {
        self.turns.get()
    }

    /// Judges a Worker's next turn by its last.
    fn must_poll_before(&self, share: &Share) -> bool {
        !self.since_poll.get().is_zero() && self.since_poll.get() + share.last_turn.get() > SLICE
    }

    fn raise(&self, share: &Share) -> Duration {
        share.used.update(|used| used.max(self.level.get()));
        share.used.get()
    }

    fn enqueue(&self, share: Rc<Share>) {
        self.arrivals.update(|arrivals| arrivals + 1);
        self.queue.borrow_mut().insert((self.raise(&share), self.arrivals.get()), share);
    }

    fn first(&self) -> Option<Rc<Share>> {
        self.queue.borrow().values().next().cloned()
    }

    async fn drain(self: Rc<Self>) {
        while let Some(share) = self.first() {
            if self.must_poll_before(&share) {
                let is_long = share.last_turn.get() > SLICE || self.since_poll.get() > 2 * SLICE;
                for _ in 0..if is_long { POLLS_AROUND_LONG_TURN } else { 1 } {
                    tokio::task::yield_now().await;
                }
                self.since_poll.take();
                continue;
            }
            self.queue.borrow_mut().pop_first();
            self.level.set(self.raise(&share));
            let job = share.waiting.borrow_mut().pop_front();
            if let Some((_, job)) = job {
                job();
            }
            if !share.waiting.borrow().is_empty() {
                self.enqueue(share);
            }
        }
        self.draining.set(false);
    }
}
