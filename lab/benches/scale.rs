//! What generated worlds cost as they grow, and whether a failover among 50 PoPs or more is still valid.
//! Arguments choose the sizes, in PoPs.

#[path = "../tests/harness/mod.rs"]
mod harness;
mod memory;

use std::time::{Duration, Instant};

use harness::Sandbox;
use memory::Baseline;
use serde_json::Value;

const SIZES: [u32; 3] = [5, 50, 330];
const FAILOVER_SIZE: u32 = 50;
const REST: Duration = Duration::from_secs(3);

fn main() {
    let chosen: Vec<u32> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    let sandbox = Sandbox::new();
    println!("PoPs  nodes  start    PSS       kernel    busy at rest  most above the model  clients as predicted");
    for pops in if chosen.is_empty() { SIZES.to_vec() } else { chosen } {
        sandbox.write("world.yaml", sandbox.ok(&["generate", "--pops", &pops.to_string()]));
        let predicted = sandbox.json(&["predict", "world.yaml"]);
        measure(&sandbox, pops, predicted.as_array().unwrap());
        if pops >= FAILOVER_SIZE {
            fail_over(&sandbox, pops, &predicted[0]);
        }
    }
}

fn measure(sandbox: &Sandbox, pops: u32, predicted: &[Value]) {
    let (baseline, started) = (Baseline::now(), Instant::now());
    let up = sandbox.run(&["up", "world.yaml", "--backend", "netns", "--json"]);
    let seconds = started.elapsed().as_secs_f64();
    let Ok(lab) = serde_json::from_slice::<Value>(&up.stdout) else {
        return println!("{pops:4}  failed after {seconds:.0} s: {}", String::from_utf8_lossy(&up.stderr));
    };
    let before = busy_seconds();
    std::thread::sleep(REST);
    let cores = (busy_seconds() - before) / REST.as_secs_f64();
    let measured = sandbox.json(&["catchment"]);
    let agreed = predicted.iter().zip(measured.as_array().unwrap()).filter(|(p, m)| p["pop"] == m["pop"]);
    let excesses = agreed.clone().filter_map(|(p, m)| Some(m["rtt_ms"].as_f64()? - p["rtt_ms"].as_f64()?));
    let (agree, excess) = (agreed.count(), excesses.fold(f64::NAN, f64::max));
    let (nodes, megabytes) = (lab["nodes"].as_u64().unwrap(), baseline.megabytes_since());
    let kernel = baseline.kernel_megabytes_since();
    println!(
        "{pops:4}  {nodes:5}  {seconds:5.1} s  {megabytes:5.0} MB  {kernel:5.0} MB  {cores:.2} cores    {excess:5.2} ms              {agree} of {}",
        predicted.len()
    );
    sandbox.ok(&["down"]);
}

/// Silences the PoP of one client. A larger lab's BFD is slower, so its trial is longer.
fn fail_over(sandbox: &Sandbox, pops: u32, row: &Value) {
    let (client, pop) = (&row["client"], row["pop"].as_str().unwrap());
    let probes = format!("probes: [{{ protocol: udp, from: {client}, every: 5ms }}]");
    let steps = format!("steps: [{{ at: 500ms, fault: blackhole {pop} }}]");
    sandbox.write(
        "failover.yaml",
        format!("version: 1\ntopology: world.yaml\nduration: {}s\n{probes}\n{steps}\n", 3 + pops / 40),
    );
    let run =
        sandbox.run(&["run", "failover.yaml", "--out", &format!("failover-{pops}"), "--backend", "netns", "--json"]);
    let summary: Value = serde_json::from_slice(&run.stdout).unwrap_or_else(|_| panic!("{run:?}"));
    let (valid, outage) = (&summary["valid"], &summary["outages"][0]);
    println!(
        "      failover: valid {valid}, {} to {} with an outage of {} ms",
        outage["from_pop"], outage["to_pop"], outage["outage_ms"]
    );
}

/// Of all cores together, since boot.
fn busy_seconds() -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = std::fs::read_to_string("/proc/stat").unwrap();
    let ticks: Vec<f64> = stat.split_whitespace().skip(1).take(7).map(|field| field.parse().unwrap()).collect();
    let [user, nice, system, _idle, _waiting, interrupts, soft_interrupts] = ticks[..] else { unreachable!() };
    (user + nice + system + interrupts + soft_interrupts) / TICKS_PER_SECOND
}
