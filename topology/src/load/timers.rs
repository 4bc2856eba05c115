//! The `bfd` and `hold_time` keys: how soon silence ends a session.

use std::time::Duration;

use super::guests;
use crate::plan::{Bfd, Plan, Session};
use crate::yaml::{Map, Value};

pub const DEFAULT_HOLD_TIME: Duration = Duration::from_secs(9);
const DEFAULT_MULTIPLIER: u8 = 3;
/// BFD's packets are most of an idle lab's work, so the default interval grows in steps with the lab.
const INTERVAL_STEP: Duration = Duration::from_millis(50);
const SESSIONS_PER_STEP: usize = 100;

pub struct Timers {
    hold_time: Duration,
    bfd: bool,
    interval: Option<Duration>,
    multiplier: Option<u8>,
}

pub fn read(file: Map) -> Timers {
    let hold_time = file.get("hold_time").and_then(hold_time).unwrap_or(DEFAULT_HOLD_TIME);
    let mut timers = Timers { hold_time, bfd: true, interval: None, multiplier: None };
    let Some(bfd) = file.get("bfd") else { return timers };
    if bfd.as_text().is_some() {
        timers.bfd = bfd.boolean().unwrap_or(true);
    } else if let Some(bfd) = bfd.map(&["interval", "multiplier"]) {
        let range = Duration::from_millis(10)..=Duration::from_secs(10);
        timers.interval = bfd.get("interval").and_then(|value| value.duration_in(range));
        timers.multiplier = bfd.get("multiplier").and_then(|value| value.integer(1..=u8::MAX));
    }
    timers
}

/// BGP carries it as 16 bits of seconds, and forbids 1 and 2.
fn hold_time(value: Value) -> Option<Duration> {
    let time = value.duration_in(Duration::from_secs(3)..=Duration::from_secs(u16::MAX.into()))?;
    if time.subsec_nanos() == 0 { Some(time) } else { value.expected("a whole number of seconds") }
}

impl Timers {
    pub fn apply(&self, plan: &mut Plan, guests: &[guests::Stated]) {
        // A guest may not speak BFD, so it has to ask for it.
        let guest_asks = |session: &Session| {
            let guest = session.speakers.iter().find(|speaker| plan.is_guest(speaker.node))?;
            Some(guests.iter().any(|stated| stated.bfd && stated.name == plan[guest.node].name))
        };
        let asked: Vec<Option<bool>> = plan.sessions.iter().map(guest_asks).collect();
        let steps = asked.iter().filter(|asked| asked.is_none()).count().div_ceil(SESSIONS_PER_STEP) as u32;
        let bfd = Bfd {
            interval: self.interval.unwrap_or(INTERVAL_STEP * steps),
            multiplier: self.multiplier.unwrap_or(DEFAULT_MULTIPLIER),
        };
        for (session, asked) in plan.sessions.iter_mut().zip(asked) {
            session.hold_time = self.hold_time;
            session.bfd = asked.unwrap_or(self.bfd).then_some(bfd);
        }
    }
}
