//! What the `world` lab costs, and how true its delays are.

#[path = "../tests/harness/mod.rs"]
mod harness;

use std::collections::HashMap;
use std::time::Instant;

use harness::Sandbox;
use serde_json::Value;

const RUNS: usize = 5;

fn main() {
    let sandbox = Sandbox::with_docker();
    sandbox.ok(&["image"]);
    for backend in ["netns", "containerlab"] {
        measure(&sandbox, backend);
    }
}

fn measure(sandbox: &Sandbox, backend: &str) {
    let (mut seconds, mut megabytes, mut catchments) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let before = pss_of_all();
        let started = Instant::now();
        sandbox.ok(&["up", "world", "--backend", backend]);
        seconds.push(started.elapsed().as_secs_f64());
        catchments.push(sandbox.json(&["catchment"]));
        megabytes.push(pss_of_all().iter().filter(|(pid, _)| !before.contains_key(pid)).map(|(_, pss)| pss).sum());
        sandbox.ok(&["down"]);
    }
    println!("world on {backend}, {RUNS} runs: median (least to most)");
    println!("  from nothing to every client answered  {} s", spread(seconds, 2));
    println!("  memory, PSS of all new processes       {} MB", spread(megabytes, 0));
    println!("  median UDP round trip, above the sum of the client's links");
    let rtt = |row: &Value| row["rtt_ms"].as_f64().expect("every client has a route");
    for (index, model) in sandbox.json(&["predict", "world"]).as_array().unwrap().iter().enumerate() {
        let excess = catchments.iter().map(|measured| rtt(&measured[index]) - rtt(model)).collect();
        println!("    {:10} {:6.1} ms  + {} ms", model["client"].as_str().unwrap(), rtt(model), spread(excess, 2));
    }
}

/// By process id. What is new after `up` is the lab, with Docker's helper for each container.
fn pss_of_all() -> HashMap<i32, f64> {
    let pids = std::fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.map(|pid| (pid, pss_megabytes(pid))).collect()
}

fn pss_megabytes(pid: i32) -> f64 {
    let rollup = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    let kibibytes = rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.split_whitespace().next()?.parse().ok());
    kibibytes.unwrap_or(0.0) * 1024.0 / 1e6
}

fn spread(mut values: Vec<f64>, decimals: usize) -> String {
    values.sort_by(f64::total_cmp);
    let (least, median, most) = (values[0], values[values.len() / 2], values[values.len() - 1]);
    format!("{median:.decimals$} ({least:.decimals$} to {most:.decimals$})")
}
