//! How busy a server has been, for its conductor to balance by.

use std::fs;
use std::time::Instant;

/// Linux's `USER_HZ`.
const TICKS_A_SECOND: f64 = 100.0;

/// Running totals, at one time.
#[derive(Clone, Copy)]
pub struct Usage {
    at: Instant,
    cpu_ticks: u64,
    load_packets: u64,
}

impl Usage {
    pub fn now(load_packets: u64) -> Self {
        // The node has a PID namespace, so these are its own processes. One that has ended counts for its parent.
        let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        let numbered =
            processes.filter(|entry| entry.file_name().to_str().is_some_and(|name| name.parse::<u32>().is_ok()));
        let stats = numbered.filter_map(|entry| fs::read_to_string(entry.path().join("stat")).ok());
        let ticks = |stat: String| {
            let after_the_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
            after_the_name.skip(11).take(4).filter_map(|field| field.parse::<u64>().ok()).sum::<u64>()
        };
        Self { at: Instant::now(), cpu_ticks: stats.map(ticks).sum(), load_packets }
    }

    /// The share of one core, or of a capacity in packets a second, whichever is more.
    pub fn utilisation_since(self, earlier: Self, capacity: Option<f64>) -> f64 {
        let rate = |new: u64, old| new.saturating_sub(old) as f64 / (self.at - earlier.at).as_secs_f64();
        let of_capacity =
            capacity.filter(|&it| it > 0.0).map_or(0.0, |it| rate(self.load_packets, earlier.load_packets) / it);
        of_capacity.max(rate(self.cpu_ticks, earlier.cpu_ticks) / TICKS_A_SECOND)
    }
}
