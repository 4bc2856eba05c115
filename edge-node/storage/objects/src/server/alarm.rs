//! An object's alarm, which its owner rings. It is cleared only after the handler has succeeded, so if the owner is
//! lost meanwhile, the next one rings it again.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;

use super::{Ended, Ownership, Runtime};
use crate::messages::{Alarm, wall_clock};

/// As at Cloudflare: the wait doubles, and after the last retry the alarm is dropped.
const FIRST_RETRY_MS: u64 = 2000;
const RETRIES: u32 = 6;
/// The wall clock can be set, and timers do not follow it.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
/// The latest time that JavaScript can name.
const END_OF_TIME: u64 = 8_640_000_000_000_000;

#[derive(Default)]
pub struct Clock {
    alarm: Cell<Option<Alarm>>,
    /// The handler is running, and has not touched the alarm.
    is_ringing: Cell<bool>,
    is_uncommitted: Cell<bool>,
    changed: Notify,
}

impl Clock {
    pub fn new(alarm: Option<Alarm>) -> Self {
        Self { alarm: alarm.into(), ..Self::default() }
    }

    pub fn get(&self) -> Option<u64> {
        self.alarm.get().filter(|_| !self.is_ringing.get()).map(|alarm| alarm.at)
    }

    pub fn set(&self, at: Option<u64>) {
        self.replace(at.map(|at| at.min(END_OF_TIME)).map(|at| Alarm { at, due: at, retries: 0 }));
    }

    /// The alarm for a commit, and whether it has changed since the last.
    pub fn take(&self) -> (Option<Alarm>, bool) {
        (self.alarm.get(), self.is_uncommitted.take())
    }

    fn replace(&self, alarm: Option<Alarm>) {
        if self.alarm.replace(alarm) != alarm {
            self.is_uncommitted.set(true);
        }
        self.is_ringing.set(false);
        self.changed.notify_waiters();
    }

    fn due(&self) -> Option<Alarm> {
        self.alarm.get().filter(|alarm| alarm.due <= wall_clock())
    }

    async fn wait(&self) {
        while self.due().is_none() {
            let left = self.alarm.get().map_or(u64::MAX, |alarm| alarm.due.saturating_sub(wall_clock()));
            timeout(Duration::from_millis(left).min(LONGEST_SLEEP), self.changed.notified()).await.ok();
        }
    }
}

/// Runs for as long as the ownership.
pub async fn ring(ownership: Rc<Ownership>, runtime: Rc<dyn Runtime>) {
    let clock = &ownership.clock;
    let ringing = async {
        loop {
            clock.wait().await;
            let _busy = ownership.busy();
            if ownership.leased().await.is_err() {
                return;
            }
            let Some(alarm) = clock.due() else { continue };
            clock.is_ringing.set(true);
            let has_succeeded = match runtime.alarm(&ownership, alarm.retries) {
                Ok(handler) => handler.await,
                // This was no try. The core keeps the alarm as it is, and looks for a server that can ring it.
                Err(why) => return ownership.end(Ended::CannotRun(why)),
            };
            if clock.is_ringing.get() {
                let due = wall_clock() + (FIRST_RETRY_MS << alarm.retries);
                let retry = Alarm { due, retries: alarm.retries + 1, ..alarm };
                clock.replace(Some(retry).filter(|_| !has_succeeded && alarm.retries < RETRIES));
            }
            ownership.commit();
            // A handler that always sets an alarm in the past must not keep the thread.
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        () = ringing => {}
        _ = ownership.ended() => {}
    }
}
