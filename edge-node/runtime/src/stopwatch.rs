//! The CPU time of a turn, with few system calls.
//!
//! The wall clock is free to read, but counts the time that a busy machine gives to others. The thread's
//! CPU clock is right, but costs a system call. So a short turn is timed by the wall, and a long one by
//! the CPU clock, from a reading that is at most a millisecond old.

use std::cell::Cell;
use std::time::{Duration, Instant};

use nix::time::ClockId;

const SHORT: Duration = Duration::from_micros(100);
pub const FRESH: Duration = Duration::from_millis(1);

pub struct Stopwatch {
    /// When the CPU clock was last read, and what it said.
    reading: Cell<(Instant, Duration)>,
}

#[derive(Clone, Copy)]
pub struct Started {
    pub at: Instant,
    /// The thread's CPU time then, or a little less.
    pub cpu: Duration,
}

pub fn read(clock: ClockId) -> Duration {
    clock.now().map(Duration::from).unwrap_or_default()
}

impl Stopwatch {
    pub fn new() -> Self {
        Self { reading: Cell::new((Instant::now(), read(ClockId::CLOCK_THREAD_CPUTIME_ID))) }
    }

    fn refresh(&self, now: Instant) -> Duration {
        let cpu = read(ClockId::CLOCK_THREAD_CPUTIME_ID);
        self.reading.set((now, cpu));
        cpu
    }

    pub fn start(&self) -> Started {
        let (at, (read_at, cpu)) = (Instant::now(), self.reading.get());
        Started { at, cpu: if at - read_at < FRESH { cpu } else { self.refresh(at) } }
    }

    pub fn stop(&self, started: Started) -> Duration {
        let now = Instant::now();
        let wall = now - started.at;
        if wall < SHORT { wall } else { wall.min(self.refresh(now).saturating_sub(started.cpu)) }
    }
}
