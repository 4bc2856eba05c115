//! A rate that packets must keep to. It is handed the time.

/// The DSCP of the packets that stand for demand and floods: the first that RFC 2474 leaves for local use.
pub const LOAD_DSCP: u8 = 3;

/// It lets through a burst of this long, or of this many packets if that is more.
const BURST_NS: u64 = 100_000_000;
const BURST_PACKETS: u64 = 20;

/// The generic cell rate algorithm: a token bucket that needs no division. All zeroes lets everything through.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Meter {
    /// The time that each packet uses up, and how far ahead of the clock that may run.
    interval_ns: u64,
    burst_ns: u64,
    /// When the packets so far will have had their time.
    busy_until: u64,
    /// A bit for each of the last packets, which is set if it was dropped.
    dropped: u64,
}

impl Meter {
    pub fn new(packets_a_second: f64) -> Self {
        if packets_a_second < 1e-3 {
            return Self { busy_until: u64::MAX, dropped: u64::MAX, ..Self::default() };
        }
        let interval_ns = (1e9 / packets_a_second) as u64;
        Self { interval_ns, burst_ns: BURST_NS.max(BURST_PACKETS * interval_ns), ..Self::default() }
    }

    /// Counts a packet. Returns whether there is room for it.
    #[inline(always)]
    pub fn admits(&mut self, now_ns: u64) -> bool {
        let has_room = self.busy_until <= now_ns + self.burst_ns;
        if has_room {
            self.busy_until = self.busy_until.max(now_ns) + self.interval_ns;
        }
        self.dropped = self.dropped << 1 | u64::from(!has_room);
        has_room
    }

    /// For a packet that is no load itself, such as a probe. It fares as one of the last packets did, drawn by a
    /// `random` number. So probes see the true loss, and add none however many there are.
    #[inline(always)]
    pub fn spares(&self, now_ns: u64, random: u32) -> bool {
        self.busy_until <= now_ns + self.burst_ns / 2 || self.dropped >> (random % u64::BITS) & 1 == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn load_and_probes_lose_the_share_that_is_over_the_rate_and_none_once_the_load_has_gone() {
        const MS: u64 = 1_000_000;
        for (rate, passing) in [(0.0, 0), (100.0, 100), (750.0, 750), (1000.0, 1000), (5000.0, 1000)] {
            let (mut meter, mut passed) = (Meter::new(rate), [0_u32; 2]);
            for tick in 0..20_000 {
                let outcomes = [meter.admits(tick * MS), meter.spares(tick * MS, (tick * tick % 1009) as u32)];
                passed.iter_mut().zip(outcomes).for_each(|(count, is_so)| *count += u32::from(is_so && tick >= 10_000));
            }
            assert!(passed.iter().all(|count| (count / 10).abs_diff(passing) <= 10), "{passed:?} at {rate}");
            assert_eq!((0..64).all(|random| meter.spares(21_000 * MS, random)), rate > 0.0);
        }
    }
}
