//! A thread that stops a turn which has used up its CPU time, and ends the process if that fails.
//!
//! It looks every few milliseconds while turns are being taken, and sleeps for good when they cease.
//! So a turn makes a system call for it only after a lull.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use nix::time::ClockId;

use crate::memory::Account;
use crate::stopwatch;

const TICK: Duration = Duration::from_millis(10);

/// The CPU time for which a stopped turn may go on: in a built-in that V8 cannot interrupt, and in all.
/// The rest is for the collector, which is slow on a full heap but does come to an end.
const GRACE: Duration = Duration::from_millis(700);
const GRACE_IN_ALL: Duration = Duration::from_millis(1200);

/// V8 and ICU also allocate where no account sees it. A turn is stopped when the process has grown by
/// this many bytes during it, and the process ends at the second figure.
const GROWTH_TO_STOP: usize = 512 << 20;
const GROWTH_TO_END: usize = 1536 << 20;

/// EX_SOFTWARE
const EXIT_STATUS: i32 = 70;

/// Watches the thread that made it.
pub struct Watchdog(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    woken: Condvar,
}

#[derive(Default)]
struct State {
    turn: Option<Turn>,
    /// Whether a turn has begun since the last look.
    active: bool,
    asleep: bool,
    closed: bool,
}

struct Turn {
    account: Arc<Account>,
    /// On the thread's CPU clock, as are the times below.
    deadline: Duration,
    resident_at_first_look: Option<usize>,
    stopped: Option<Stopped>,
}

struct Stopped {
    at: Duration,
    last_look: Duration,
    outside_collections: Duration,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        let (clock, statm) = (clock_of_this_thread()?, File::open("/proc/self/statm")?);
        let shared = Arc::<Shared>::default();
        let watched = shared.clone();
        let (running, started) = std::sync::mpsc::channel();
        thread::Builder::new().name("watchdog".into()).spawn(move || {
            _ = running.send(());
            watch(&watched, clock, &statm);
        })?;
        // A new thread makes system calls that the caller may be about to forbid.
        _ = started.recv();
        Ok(Self(shared))
    }

    /// `deadline` is on the thread's CPU clock.
    pub fn begin(&self, account: Arc<Account>, deadline: Duration) {
        let mut state = self.0.lock();
        state.turn = Some(Turn { account, deadline, resident_at_first_look: None, stopped: None });
        state.active = true;
        if std::mem::take(&mut state.asleep) {
            drop(state);
            self.0.woken.notify_one();
        }
    }

    /// Once this returns, the isolate will not be stopped.
    pub fn end(&self) {
        self.0.lock().turn = None;
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.0.lock().closed = true;
        self.0.woken.notify_one();
    }
}

fn watch(shared: &Shared, clock: ClockId, statm: &File) {
    let mut state = shared.lock();
    while !state.closed {
        let is_new = std::mem::take(&mut state.active);
        let pause = match &mut state.turn {
            Some(turn) => turn.look(stopwatch::read(clock), || if is_new { None } else { resident(statm) }),
            None if is_new => TICK,
            None => {
                state.asleep = true;
                state = shared.woken.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
        };
        state = shared.woken.wait_timeout(state, pause).unwrap_or_else(PoisonError::into_inner).0;
    }
}

impl Turn {
    /// Returns how long to wait before the next look.
    fn look(&mut self, cpu: Duration, resident: impl FnOnce() -> Option<usize>) -> Duration {
        if let Some(resident) = resident() {
            match resident.saturating_sub(*self.resident_at_first_look.get_or_insert(resident)) {
                GROWTH_TO_END.. => end_process("its memory ran away"),
                GROWTH_TO_STOP.. => self.account.exceed(),
                _ => {}
            }
        }
        if cpu < self.deadline && !self.account.is_stopping() {
            return (self.deadline - cpu).clamp(Duration::from_millis(1), TICK);
        }
        // Again at each look, since some of V8's code forgets a termination.
        self.account.stop();
        let stopped =
            self.stopped.get_or_insert(Stopped { at: cpu, last_look: cpu, outside_collections: Duration::ZERO });
        if !self.account.is_collecting() {
            stopped.outside_collections += cpu.saturating_sub(stopped.last_look);
        }
        stopped.last_look = cpu;
        if stopped.outside_collections > GRACE || cpu > stopped.at + GRACE_IN_ALL {
            end_process("V8 could not interrupt it");
        }
        TICK
    }
}

/// The process's resident bytes.
fn resident(statm: &File) -> Option<usize> {
    let mut text = [0; 128];
    let length = statm.read_at(&mut text, 0).ok()?;
    let pages: usize = str::from_utf8(&text[..length]).ok()?.split(' ').nth(1)?.parse().ok()?;
    #[allow(unsafe_code)]
    // SAFETY: sysconf has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    Some(pages * usize::try_from(page).ok()?)
}

#[allow(unsafe_code)]
fn clock_of_this_thread() -> io::Result<ClockId> {
    let mut clock = 0;
    // SAFETY: the thread is alive, and `clock` is there to be written.
    match unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) } {
        0 => Ok(ClockId::from_raw(clock)),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

/// Whoever started the process finds the culprit in `Settings::running`.
#[allow(unsafe_code)]
fn end_process(cause: &str) -> ! {
    tracing::error!("a Worker passed its limits and {cause}, so the process ends");
    // SAFETY: it runs no handlers, which is the point: the other thread is still inside V8.
    unsafe { libc::_exit(EXIT_STATUS) }
}
