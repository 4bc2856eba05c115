//! What the `world` lab costs, and how true its delays are.

#[path = "../tests/harness/mod.rs"]
mod harness;
mod memory;
mod plain;

use std::time::Instant;

use harness::Sandbox;
use memory::Baseline;
use serde_json::Value;

const RUNS: usize = 5;

fn main() {
    let sandbox = Sandbox::with_docker();
    sandbox.ok(&["image"]);
    for backend in ["netns", "containerlab"] {
        measure(&sandbox, backend);
    }
    let world = edgelab_topology::Source::new("world.yaml", include_str!("../../topology/examples/world.yaml").into());
    let plan = edgelab_model::load(&world).unwrap();
    let runs = Vec::from_iter((0..RUNS).map(|_| plain::measure(&sandbox, &plan)));
    println!("world in plain containerlab with BIRD, {RUNS} runs");
    println!("  from nothing to every session up       {} s", spread(runs.iter().map(|run| run[0]).collect(), 2));
    println!("  memory, PSS of all new processes       {} MB", spread(runs.iter().map(|run| run[1]).collect(), 0));
}

fn measure(sandbox: &Sandbox, backend: &str) {
    let (mut seconds, mut megabytes, mut catchments) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let baseline = Baseline::now();
        let started = Instant::now();
        sandbox.ok(&["up", "world", "--backend", backend]);
        seconds.push(started.elapsed().as_secs_f64());
        catchments.push(sandbox.json(&["catchment"]));
        megabytes.push(baseline.megabytes_since());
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

fn spread(mut values: Vec<f64>, decimals: usize) -> String {
    values.sort_by(f64::total_cmp);
    let (least, median, most) = (values[0], values[values.len() / 2], values[values.len() - 1]);
    format!("{median:.decimals$} ({least:.decimals$} to {most:.decimals$})")
}
