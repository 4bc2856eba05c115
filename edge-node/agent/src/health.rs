//! Whether a service counts as healthy on one address, from its checks. It is handed the time, and does no I/O.
//!
//! Every change of health is a BGP update and moves buckets, so a server that keeps falling must
//! pass for longer each time before it is believed.

use std::time::{Duration, Instant};

/// One failed check can be a stall of the machine.
const FAILURES_TO_FALL: u32 = 2;
/// How long it must pass after its first fall. This doubles with each further one.
const FIRST_HOLD: Duration = Duration::from_millis(250);
const LONGEST_HOLD: Duration = Duration::from_secs(30);
/// After this long in good health, its falls are forgotten.
const FORGIVEN_AFTER: Duration = Duration::from_secs(60);
/// The CPU time for which Workers may keep checks waiting, from the first that got no answer. It covers a request
/// that has the default limit, and the time that the watchdog may need to stop it.
const BUSY_FOR: Duration = Duration::from_millis(2500);

#[derive(Debug, Default)]
pub struct Health {
    healthy_since: Option<Instant>,
    passing_since: Option<Instant>,
    failures: u32,
    hold: Duration,
    /// On the serving thread's CPU clock.
    busy_since: Option<Duration>,
}

impl Health {
    pub fn is_healthy(&self) -> bool {
        self.healthy_since.is_some()
    }

    pub fn passed(&mut self, now: Instant) {
        (self.failures, self.busy_since) = (0, None);
        if now - *self.passing_since.get_or_insert(now) >= self.hold {
            self.healthy_since.get_or_insert(now);
        }
    }

    pub fn failed(&mut self, now: Instant) {
        self.passing_since = None;
        self.failures += 1;
        if self.failures >= FAILURES_TO_FALL {
            self.fell(now);
        }
    }

    /// For a check that got no answer since a Worker was computing. `cpu` is the serving thread's CPU clock, so that a
    /// busy machine is not held against the server.
    pub fn busy(&mut self, now: Instant, cpu: Duration) {
        if cpu.saturating_sub(*self.busy_since.get_or_insert(cpu)) > BUSY_FOR {
            self.failed(now);
        }
    }

    /// For a failure that needs no second look, such as the end of the process.
    pub fn fell(&mut self, now: Instant) {
        self.passing_since = None;
        if let Some(since) = self.healthy_since.take() {
            let before = if now - since >= FORGIVEN_AFTER { Duration::ZERO } else { self.hold };
            self.hold = (before * 2).clamp(FIRST_HOLD, LONGEST_HOLD);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TICK: Duration = Duration::from_millis(10);

    /// Passes checks until it is believed, and returns how long that took.
    fn recover(health: &mut Health, now: &mut Instant) -> Duration {
        let start = *now;
        health.passed(*now);
        while !health.is_healthy() {
            *now += TICK;
            health.passed(*now);
        }
        *now - start
    }

    #[test]
    fn a_new_server_is_believed_at_once_and_one_failure_is_forgiven() {
        let (mut health, mut now) = (Health::default(), Instant::now());
        (0..5).for_each(|_| health.failed(now));
        assert_eq!(recover(&mut health, &mut now), Duration::ZERO);
        health.failed(now);
        health.passed(now);
        health.failed(now);
        assert!(health.is_healthy());
        health.failed(now);
        assert!(!health.is_healthy());
    }

    #[test]
    fn a_slow_request_is_forgiven_however_busy_the_machine_and_a_very_long_one_is_not() {
        let (mut health, mut now, mut cpu) = (Health::default(), Instant::now(), Duration::ZERO);
        let mut is_healthy_after = |checks, cpu_for_each| {
            health.passed(now);
            for _ in 0..checks {
                (now, cpu) = (now + Duration::from_secs(1), cpu + Duration::from_millis(cpu_for_each));
                health.busy(now, cpu);
            }
            health.is_healthy()
        };
        assert!((0..5).all(|_| is_healthy_after(20, 110)));
        assert!(is_healthy_after(4, 1000));
        assert!(!is_healthy_after(5, 1000));
    }

    #[test]
    fn each_fall_doubles_the_wait_until_good_health_forgives_them() {
        let (mut health, mut now) = (Health::default(), Instant::now());
        health.passed(now);
        let mut wait_after_a_fall = |healthy_for| {
            now += healthy_for;
            health.fell(now);
            recover(&mut health, &mut now).as_millis()
        };
        let waits: Vec<u128> = (0..9).map(|_| wait_after_a_fall(TICK)).collect();
        assert_eq!(waits, [250, 500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000]);
        assert_eq!(wait_after_a_fall(FORGIVEN_AFTER), 250);
    }

    #[test]
    fn a_server_that_flaps_faster_than_its_hold_stays_out() {
        let (mut health, mut now) = (Health::default(), Instant::now());
        health.passed(now);
        health.fell(now);
        for tick in 0..1000 {
            now += TICK;
            if tick % 20 == 0 {
                health.failed(now)
            } else {
                health.passed(now)
            }
            assert!(!health.is_healthy());
        }
    }
}
