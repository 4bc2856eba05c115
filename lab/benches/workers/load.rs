//! Requests a second, and their p99, under wrk.

use std::process::Command;

use crate::client::Client;
use crate::server::{Bench, Server};
use crate::{report_beside, script};

const CONNECTIONS: usize = 32;
const ROUNDS: usize = 5;
const ROUND: &str = "2s";

pub fn compare(bench: &Bench, file: &str, path: &str, expected: &str) {
    let source = script(file);
    let servers = [bench.dev(&source), bench.workerd(&source), bench.deno(&source)];
    for server in &servers {
        Client::of(server).time("main", path, expected);
        // A round that is not counted lets V8 optimise.
        wrk(server, path);
    }
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| servers.each_ref().map(|server| wrk(server, path))));
    println!("{file}, through `edgelab dev`: {CONNECTIONS} connections, {ROUNDS} rounds of {ROUND}");
    for (peer, name) in [(1, "workerd"), (2, "deno")] {
        let figure = |pick: fn(&Round) -> f64| Vec::from_iter(rounds.iter().map(|all| [&all[0], &all[peer]].map(pick)));
        report_beside(name, "requests/s", 0, &figure(|round| round.rate));
        report_beside(name, "p99, ms", 2, &figure(|round| round.p99_ms));
    }
}

struct Round {
    rate: f64,
    p99_ms: f64,
}

fn wrk(server: &Server, path: &str) -> Round {
    let mut wrk = Command::new("wrk");
    wrk.args(["--threads=1", "--latency", "--duration", ROUND, "--connections", &CONNECTIONS.to_string()]);
    let output = wrk.arg(format!("http://{}{path}", server.address)).output().expect("no wrk: run `make bench`");
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && !text.contains("Non-2xx") && !text.contains("Socket errors"), "{text}");
    let after = |label| text.lines().find_map(|line| line.trim().strip_prefix(label)).unwrap().trim();
    let in_unit = |(unit, ms): (&str, f64)| Some(after("99%").strip_suffix(unit)?.parse::<f64>().ok()? * ms);
    let p99_ms = [("us", 1e-3), ("ms", 1.0), ("s", 1e3)].into_iter().find_map(in_unit).unwrap();
    Round { rate: after("Requests/sec:").parse().unwrap(), p99_ms }
}
