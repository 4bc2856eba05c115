//! One object's life on one server.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use edge_calls::{Body, LocalBoxFuture};
use edge_sql::{Database, Delta};
use http::{Request, Response};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep};

use super::alarm::Clock;
use super::lease::Lease;
use crate::Address;
use crate::messages::{Alarm, Receipt, ToCore, pack};
use crate::protocol::{Epoch, Gate, Mark};

/// How many commits may be on their way at once. Further writes are merged into one, which waits its turn.
const WINDOW: u32 = 64;
const RESEND_AFTER: Duration = Duration::from_millis(50);

/// Why an ownership is over. Writes that were not confirmed may or may not be stored.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
pub enum Ended {
    #[error("Durable Object reset because its server lost its lease from the core.")]
    Fenced,
    #[error("Durable Object reset because the core could not store a write: {0}")]
    Refused(String),
    #[error("{0}")]
    Aborted(String),
    #[error("{0}")]
    CannotRun(String),
    #[error("Durable Object reset because its code was updated.")]
    Replaced,
    #[error("Durable Object was let go because it was idle.")]
    Idle,
}

struct Commit {
    mark: Mark,
    delta: Delta,
    alarm: Option<Alarm>,
}

pub struct Ownership {
    lease: Rc<Lease>,
    address: Address,
    database: Database,
    clock: Clock,
    /// The last commit that was numbered.
    latest: Cell<Mark>,
    in_flight: Cell<u32>,
    unsent: RefCell<Option<Commit>>,
    users: Cell<usize>,
    last_used: Cell<Instant>,
    end: RefCell<Option<Ended>>,
    changed: Notify,
}

/// Keeps an object from being let go as idle.
pub struct Busy(Rc<Ownership>);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.users.update(|users| users - 1);
        self.0.last_used.set(Instant::now());
    }
}

impl Ownership {
    pub(super) fn begin(
        lease: Rc<Lease>,
        address: Address,
        epoch: Epoch,
        database: Database,
        alarm: Option<Alarm>,
    ) -> Rc<Self> {
        let ownership = Rc::new(Self {
            lease,
            address,
            database,
            clock: Clock::new(alarm),
            latest: Mark { epoch, number: 0 }.into(),
            in_flight: 0.into(),
            unsent: None.into(),
            users: 0.into(),
            last_used: Instant::now().into(),
            end: None.into(),
            changed: Notify::new(),
        });
        ownership.lease.ownerships.borrow_mut().insert(ownership.address.object.clone(), ownership.clone());
        ownership
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// No other ownership of any object has the same.
    pub fn epoch(&self) -> u64 {
        self.latest.get().epoch.0
    }

    /// The object's whole state. Reading it takes no round trip.
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// In ms since 1970. `None` while the handler runs, unless that has set it again.
    pub fn alarm(&self) -> Option<u64> {
        self.clock.get()
    }

    /// It goes to the core with the next commit.
    pub fn set_alarm(&self, at: Option<u64>) {
        self.clock.set(at);
    }

    /// Sends what has changed to the core, without waiting for earlier commits. Inside a transaction it does nothing.
    pub fn commit(&self) {
        let Some(this) = self.shared().filter(|_| self.database.trusted().is_autocommit()) else { return };
        let (delta, (alarm, has_new_alarm)) = (self.database.take_delta(), self.clock.take());
        if delta.is_none() && !has_new_alarm {
            return;
        }
        let pages = (self.database.size() / edge_sql::PAGE_SIZE as u64) as u32;
        let delta = delta.unwrap_or_else(|| Delta::new(pages, []).expect("it has no page to be wrong"));
        if let Some(unsent) = &mut *self.unsent.borrow_mut() {
            unsent.delta.merge(delta);
            unsent.alarm = alarm;
            return;
        }
        let Some(mark) = self.lease.holder().commit(&self.address.object, self.latest.get().epoch) else { return };
        self.latest.set(mark);
        self.unsent.replace(Some(Commit { mark, delta, alarm }));
        this.send_next();
    }

    /// The output gate: all that was committed is at the core, and the lease holds at this instant.
    pub fn is_confirmed(&self) -> bool {
        self.gate(self.latest.get()) == Gate::Open
    }

    /// Waits at the output gate, for what has been committed so far but not for later writes.
    pub fn confirmed(&self) -> impl Future<Output = Result<(), Ended>> + use<> {
        self.pass(self.latest.get())
    }

    /// Waits for the lease alone.
    pub(super) fn leased(&self) -> impl Future<Output = Result<(), Ended>> + use<> {
        self.pass(Mark { number: 0, ..self.latest.get() })
    }

    pub fn has_ended(&self) -> Option<Ended> {
        self.end.borrow().clone()
    }

    pub async fn ended(&self) -> Ended {
        loop {
            match self.has_ended() {
                Some(why) => return why,
                None => self.changed.notified().await,
            }
        }
    }

    /// Shuts the gate for good. The next call starts the object afresh from what the core has.
    pub fn end(&self, why: Ended) {
        if self.has_ended().is_some() {
            return;
        }
        let (lease, object, epoch) = (self.lease.clone(), self.address.object.clone(), self.latest.get().epoch);
        self.end.replace(Some(why));
        lease.holder().let_go(&object, epoch);
        lease.ownerships.borrow_mut().remove(&object);
        self.wake();
        // If this is lost, the core sends the next caller here, and the object is claimed again.
        spawn_local(async move { lease.send(pack(&ToCore::Release(object, epoch), &[])).await.is_ok() });
    }

    pub fn busy(self: &Rc<Self>) -> Busy {
        self.users.update(|users| users + 1);
        Busy(self.clone())
    }

    pub(super) fn wake(&self) {
        self.changed.notify_waiters();
    }

    pub(super) async fn end_when_idle(self: Rc<Self>, after: Duration) {
        loop {
            let is_in_use = self.users.get() > 0 || self.in_flight.get() > 0;
            let left = if is_in_use { after } else { after.saturating_sub(self.last_used.get().elapsed()) };
            if left.is_zero() {
                return self.end(Ended::Idle);
            }
            tokio::select! {
                () = sleep(left) => {}
                _ = self.ended() => return,
            }
        }
    }

    /// `None` once it has ended.
    fn shared(&self) -> Option<Rc<Self>> {
        self.lease.ownerships.borrow().get(&self.address.object).filter(|_| self.end.borrow().is_none()).cloned()
    }

    fn gate(&self, mark: Mark) -> Gate {
        self.lease.holder().gate(Instant::now(), &self.address.object, mark)
    }

    fn pass(&self, mark: Mark) -> impl Future<Output = Result<(), Ended>> + use<> {
        let this = self.shared().ok_or_else(|| self.has_ended().unwrap_or(Ended::Fenced));
        async move {
            let this = this?;
            loop {
                match this.gate(mark) {
                    Gate::Open => return Ok(()),
                    Gate::Shut => this.changed.notified().await,
                    Gate::Lost => return Err(this.ended().await),
                }
            }
        }
    }

    /// Rings the alarm whenever it is due, for as long as the ownership lasts.
    pub(super) async fn ring(self: Rc<Self>, runtime: Rc<dyn Runtime>) {
        let ringing = async {
            loop {
                self.clock.wait().await;
                let _busy = self.busy();
                if self.leased().await.is_err() {
                    return;
                }
                let Some(alarm) = self.clock.begin_ring() else { continue };
                match runtime.alarm(&self, alarm.retries) {
                    Ok(handler) => self.clock.end_ring(alarm, handler.await),
                    // This was no try. The core keeps the alarm as it is, and looks for a server that can ring it.
                    Err(why) => return self.end(Ended::CannotRun(why)),
                }
                self.commit();
                // A handler that always sets an alarm in the past must not keep the thread.
                tokio::task::yield_now().await;
            }
        };
        tokio::select! {
            () = ringing => {}
            _ = self.ended() => {}
        }
    }

    fn send_next(self: Rc<Self>) {
        if self.in_flight.get() < WINDOW
            && let Some(commit) = self.unsent.take()
        {
            self.in_flight.update(|count| count + 1);
            spawn_local(self.deliver(commit));
        }
    }

    async fn deliver(self: Rc<Self>, Commit { mark, delta, alarm }: Commit) {
        let message = pack(&ToCore::Commit(self.address.clone(), mark, alarm), &delta.to_bytes());
        drop(delta);
        let receipt = loop {
            tokio::select! {
                receipt = self.lease.ask(message.clone()) => match receipt {
                    Ok(receipt) => break receipt,
                    Err(_) => sleep(RESEND_AFTER).await,
                },
                _ = self.ended() => return,
            }
        };
        match receipt {
            Receipt::Stored => self.lease.holder().stored(&self.address.object, mark),
            Receipt::Fenced => return self.end(Ended::Fenced),
            Receipt::Refused(why) => return self.end(Ended::Refused(why)),
        }
        self.in_flight.update(|count| count - 1);
        self.wake();
        self.send_next();
    }
}

/// Where objects run.
pub trait Runtime {
    /// Whether the object's class is deployed here, and may run. An alarm waits for a server where it is.
    fn hosts(&self, _address: &Address) -> bool {
        true
    }

    /// Nothing may leave the object, the response included, before [`Ownership::confirmed`].
    fn fetch(&self, ownership: &Rc<Ownership>, request: Request<Body>) -> LocalBoxFuture<'static, Response<Body>>;

    /// Starts the handler, which says whether it succeeded. An error is why the object cannot run here.
    fn alarm(&self, ownership: &Rc<Ownership>, retries: u32) -> Result<LocalBoxFuture<'static, bool>, String>;
}
