//! An object's alarm, which its owner rings. It is cleared only after the handler has succeeded, so if the owner is
//! lost meanwhile, the next one rings it again.

use std::cell::Cell;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;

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

    /// The alarm, if it is due. Its handler runs from now until [`Clock::end_ring`].
    pub fn begin_ring(&self) -> Option<Alarm> {
        self.due().inspect(|_| self.is_ringing.set(true))
    }

    /// Clears the alarm or sets its retry, unless the handler has touched it.
    pub fn end_ring(&self, alarm: Alarm, has_succeeded: bool) {
        if self.is_ringing.get() {
            let due = wall_clock() + (FIRST_RETRY_MS << alarm.retries);
            let retry = Alarm { due, retries: alarm.retries + 1, ..alarm };
            self.replace(Some(retry).filter(|_| !has_succeeded && alarm.retries < RETRIES));
        }
    }

    pub async fn wait(&self) {
        while self.due().is_none() {
            let left = self.alarm.get().map_or(u64::MAX, |alarm| alarm.due.saturating_sub(wall_clock()));
            timeout(Duration::from_millis(left).min(LONGEST_SLEEP), self.changed.notified()).await.ok();
        }
    }
}
