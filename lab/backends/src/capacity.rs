//! Whether this machine can hold a lab, judged before anything is started.
//!
//! The constants are rough, and rounded up from measured labs.

use std::fs;

use anyhow::{Result, bail};
use edgelab_topology::Plan;
use edgelab_topology::plan::Role;

const OVERRIDE: &str = "EDGELAB_NO_LIMITS";
const MB: u64 = 1_000_000;
/// What every node costs, with its namespaces and any BIRD.
const NODE_BYTES: u64 = 4 * MB;
/// What an agent and a serving process add.
const SERVING_BYTES: u64 = 9 * MB;
/// Each router has a route to each other node, in BIRD and in Linux, and each serving process knows where it is.
const BYTES_PER_PAIR_OF_NODES: u64 = 1_400;
/// At this rate a core does nothing else, and sessions fall by themselves.
const BFD_PACKETS_PER_CORE: f64 = 10_000.0;

/// What a lab needs, or what a machine has.
#[derive(Clone, Copy, Debug)]
struct Resources {
    memory: u64,
    threads: u64,
    bfd_packets_per_second: f64,
}

pub fn check(plan: &Plan) -> Result<()> {
    let lacks = shortfalls(needed_by(plan), available());
    if lacks.is_empty() || std::env::var_os(OVERRIDE).is_some() {
        return Ok(());
    }
    bail!("lab `{}` is too large for this machine:\n  {}\n{OVERRIDE}=1 tries it anyway", plan.name, lacks.join("\n  "))
}

fn needed_by(plan: &Plan) -> Resources {
    let nodes = plan.nodes.len() as u64;
    let serving =
        plan.nodes.iter().filter(|n| matches!(n.role, Role::Server { .. } | Role::Origin { .. })).count() as u64;
    let processes = nodes + plan.pops.len() as u64 + 2 * serving;
    // OSPF has a BFD session for each family.
    let for_ospf6 = plan.sessions.iter().filter(|session| plan.joins_sites(session));
    let timers = plan.sessions.iter().chain(for_ospf6).filter_map(|session| session.bfd);
    Resources {
        memory: nodes * NODE_BYTES + serving * SERVING_BYTES + nodes * nodes * BYTES_PER_PAIR_OF_NODES,
        threads: processes + 2 * nodes + 4 * serving,
        bfd_packets_per_second: timers.map(|bfd| 2.0 / bfd.interval.as_secs_f64()).sum(),
    }
}

fn available() -> Resources {
    let number = |path: &str, label: &str| {
        let text = fs::read_to_string(path).ok()?;
        text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse::<u64>().ok())
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Resources {
        memory: number("/proc/meminfo", "MemAvailable:").map_or(u64::MAX, |kibibytes| kibibytes * 1024),
        threads: number("/proc/sys/kernel/pid_max", "").unwrap_or(u64::MAX),
        bfd_packets_per_second: cores as f64 * BFD_PACKETS_PER_CORE,
    }
}

fn shortfalls(needed: Resources, machine: Resources) -> Vec<String> {
    let mut lacks = Vec::new();
    if needed.memory > machine.memory {
        let (needed, free) = (needed.memory / MB, machine.memory / MB);
        lacks.push(format!("it needs about {needed} MB, and {free} MB are free: use fewer servers or clients"));
    }
    if needed.threads > machine.threads {
        lacks.push(format!("it needs about {} threads, and kernel.pid_max is {}", needed.threads, machine.threads));
    }
    if needed.bfd_packets_per_second > machine.bfd_packets_per_second {
        lacks.push(format!(
            "its BFD sends {:.0} packets a second, and these cores carry about {:.0}: raise `bfd.interval`",
            needed.bfd_packets_per_second, machine.bfd_packets_per_second
        ));
    }
    lacks
}

#[cfg(test)]
mod tests {
    use edgelab_model::load;
    use edgelab_topology::Source;
    use edgelab_topology::generate::{Size, generate};

    use super::*;

    const LAPTOP: Resources = Resources { memory: 4_000 * MB, threads: 32_768, bfd_packets_per_second: 20_000.0 };

    fn needs(pops: usize, settings: &str) -> Resources {
        needed_by(&load(&Source::new("world", (generate(Size::for_pops(pops), 1) + settings).into())).unwrap())
    }

    fn lacks(pops: usize, settings: &str) -> String {
        shortfalls(needs(pops, settings), LAPTOP).join("\n")
    }

    #[test]
    fn the_estimate_is_a_little_above_what_the_scale_benchmark_measured() {
        for (pops, measured) in [(50, 1_059 * MB), (330, 6_317 * MB)] {
            let estimate = needs(pops, "").memory;
            assert!((measured..measured * 5 / 4).contains(&estimate), "{pops} PoPs: {estimate}");
        }
    }

    #[test]
    fn each_lack_is_named_with_its_mend() {
        assert_eq!(lacks(50, ""), "");
        assert!(lacks(50, "bfd: { interval: 10ms }").starts_with("its BFD sends"));
        assert!(lacks(330, "").ends_with("4000 MB are free: use fewer servers or clients"));
    }
}
