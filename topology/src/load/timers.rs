//! The `bfd` and `hold_time` keys: how soon silence ends a session.

use std::time::Duration;

use super::guests;
use crate::plan::{Bfd, Daemon, Plan, Session};
use crate::yaml::{Map, Value};

pub const DEFAULT_HOLD_TIME: Duration = Duration::from_secs(9);
const DEFAULT_MULTIPLIER: u8 = 3;
/// BFD's packets are most of an idle lab's work, so the default interval grows in steps with the lab.
const INTERVAL_STEP: Duration = Duration::from_millis(50);
const SESSIONS_PER_STEP: usize = 100;
/// A lab with more steps than this is large. Its nodes leave no core free for BFD.
const MOST_STEPS: u32 = 5;
const LARGE_INTERVAL: Duration = Duration::from_secs(2);
/// Linux changes one route at a time, in all namespaces together. While hundreds of routers queue for that, their
/// keepalives wait too. BFD has a thread of its own, and still finds a dead link.
const LARGE_HOLD_TIME: Duration = Duration::from_secs(180);

pub struct Timers {
    hold_time: Option<Duration>,
    bfd: StatedBfd,
}

/// A `bfd` key, which may leave the timers out.
#[derive(Clone, Copy, Default)]
pub struct StatedBfd {
    off: bool,
    interval: Option<Duration>,
    multiplier: Option<u8>,
}

pub fn read(file: Map) -> Timers {
    Timers {
        hold_time: file.get("hold_time").and_then(hold_time),
        bfd: file.get("bfd").and_then(bfd).unwrap_or_default(),
    }
}

pub fn bfd(value: Value) -> Option<StatedBfd> {
    if value.as_text().is_some() {
        return Some(StatedBfd { off: !value.boolean()?, ..StatedBfd::default() });
    }
    let map = value.map(&["interval", "multiplier"])?;
    let range = Duration::from_millis(10)..=Duration::from_secs(10);
    Some(StatedBfd {
        off: false,
        interval: map.get("interval").and_then(|value| value.duration_in(range)),
        multiplier: map.get("multiplier").and_then(|value| value.integer(1..=u8::MAX)),
    })
}

/// BGP carries it as 16 bits of seconds, and forbids 1 and 2.
pub fn hold_time(value: Value) -> Option<Duration> {
    value.seconds_in(Duration::from_secs(3)..=Duration::from_secs(u16::MAX.into()))
}

impl StatedBfd {
    /// What a session gets, where the timers left out are as in `usual`.
    pub fn with(self, usual: Bfd) -> Option<Bfd> {
        (!self.off).then_some(self.timers(usual))
    }

    fn timers(self, usual: Bfd) -> Bfd {
        Bfd {
            interval: self.interval.unwrap_or(usual.interval),
            multiplier: self.multiplier.unwrap_or(usual.multiplier),
        }
    }
}

impl Timers {
    /// Returns the lab's BFD timers, which it has even if BFD is off.
    pub fn apply(&self, plan: &mut Plan, guests: &[guests::Stated]) -> Bfd {
        // A guest may not speak BFD, so it has to ask for it.
        let guest_asks = |session: &Session| {
            let guest = session.speakers.iter().find(|speaker| plan.is_guest(speaker.node))?;
            Some(guests.iter().any(|stated| stated.bfd && stated.name == plan[guest.node].name))
        };
        let asked: Vec<Option<bool>> = plan.sessions.iter().map(guest_asks).collect();
        // Inside a transit, OSPF has a BFD session for each family.
        let of_ospf = plan.sessions.iter().filter(|session| plan.joins_sites(session)).count();
        let sessions = asked.iter().filter(|asked| asked.is_none()).count() + of_ospf;
        let steps = sessions.div_ceil(SESSIONS_PER_STEP) as u32;
        let is_large = steps > MOST_STEPS;
        let interval = (INTERVAL_STEP * steps).max(if is_large { LARGE_INTERVAL } else { Duration::ZERO });
        let bfd = self.bfd.timers(Bfd { interval, multiplier: DEFAULT_MULTIPLIER });
        for (session, asked) in plan.sessions.iter_mut().zip(asked) {
            session.bfd = asked.unwrap_or(!self.bfd.off).then_some(bfd);
            let usual = if is_large && session.bfd.is_some() { LARGE_HOLD_TIME } else { DEFAULT_HOLD_TIME };
            session.hold_time = self.hold_time.unwrap_or(usual);
        }
        bfd
    }
}

/// As a BFD session comes up, FRR promises its short interval, but then sends nothing until the neighbour has
/// answered. A neighbour that cannot wait for that round trip and one interval ends the session, again and again.
pub fn stretch_for_frr(plan: &mut Plan) {
    for index in 0..plan.sessions.len() {
        let session = &plan.sessions[index];
        let [one, other] = [0, 1].map(|side| session.speakers[side].node);
        let has_frr = [one, other].into_iter().any(|node| plan.daemon(node) != Daemon::Bird);
        let rtt = plan[session.segment].rtt(one, other);
        if let Some(bfd) = plan.sessions[index].bfd.as_mut().filter(|_| has_frr) {
            // Half an interval is to spare.
            let needed = (rtt.div_duration_f64(bfd.interval) + 1.5).ceil();
            bfd.multiplier = bfd.multiplier.max(needed as u8);
        }
    }
}

/// FRR takes fewer BFD timers than BIRD does. The error goes to the `bfd` key that gave them.
pub fn check_for_frr(file: Map, plan: &Plan) -> Option<()> {
    let is_beyond = |bfd: Bfd| bfd.multiplier < 2 || !bfd.interval.subsec_nanos().is_multiple_of(1_000_000);
    let beyond = plan.sessions.iter().filter(|session| session.bfd.is_some_and(is_beyond));
    let (timers, router) = beyond
        .flat_map(|session| session.speakers.iter().map(|speaker| (session.bfd, speaker.node)))
        .find(|&(_, node)| plan.daemon(node) != Daemon::Bird)?;
    let entries = file.get("sessions").map(Value::list).unwrap_or_default().into_iter().filter(|it| it.is_map());
    let keys = entries.flat_map(Value::entries).filter(|(key, _)| key.is("bfd")).map(|(_, value)| value);
    let usual = Bfd { interval: INTERVAL_STEP, multiplier: DEFAULT_MULTIPLIER };
    let is_cause = |value: &Value| {
        let agrees = |stated: StatedBfd| timers.is_some_and(|timers| stated.timers(timers) == timers);
        bfd(*value).is_some_and(|stated| agrees(stated) && is_beyond(stated.timers(usual)))
    };
    keys.chain(file.get("bfd")).find(is_cause).unwrap_or(file.value()).reject(format_args!(
        "`{}` runs FRR, whose BFD needs an interval of whole milliseconds and a multiplier of 2 or more",
        plan[router].name
    ))
}
