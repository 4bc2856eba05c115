//! The memory of the processes that have started since some moment.

use std::collections::HashSet;
use std::fs;

/// The processes that were there before. What is new after `up` is the lab, with Docker's helper for each container.
pub struct Baseline(HashSet<u32>, f64);

impl Baseline {
    pub fn now() -> Self {
        Self(pids().collect(), kernel_megabytes())
    }

    /// The proportional set size of all the others.
    pub fn megabytes_since(&self) -> f64 {
        pids().filter(|pid| !self.0.contains(pid)).filter_map(pss_kibibytes).sum::<f64>() * 1024.0 / 1e6
    }

    /// What the kernel has taken for itself: namespaces, routes, page tables and stacks.
    #[allow(dead_code, reason = "not every benchmark asks")]
    pub fn kernel_megabytes_since(&self) -> f64 {
        kernel_megabytes() - self.1
    }
}

fn kernel_megabytes() -> f64 {
    let info = fs::read_to_string("/proc/meminfo").unwrap();
    let kibibytes =
        |label| info.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse::<f64>().ok());
    ["Slab:", "PageTables:", "Percpu:", "VmallocUsed:"].into_iter().filter_map(kibibytes).sum::<f64>() * 1024.0 / 1e6
}

fn pids() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn pss_kibibytes(pid: u32) -> Option<f64> {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.split_whitespace().next()?.parse().ok())
}
