//! The Workers runtime beside workerd and Deno. All servers are held to one core, and take turns under load from another.
//!
//! Name some parts to run only those: `scripts/cargo-as-root bench --bench workers -- hello idle`.

mod client;
mod isolates;
mod load;
mod server;
mod stream;

use std::path::Path;

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use server::Bench;

type Part = fn(&Bench);

const PARTS: [(&str, Part); 5] = [
    ("hello", |bench| load::compare(bench, "hello.js", "/", "Hello, world!\n")),
    ("hono", |bench| load::compare(bench, "hono.js", "/users/7?fields=a,b", r#"{"id":"7","fields":["a","b"]}"#)),
    ("first", isolates::first_requests),
    ("idle", isolates::idle_memory),
    ("stream", stream::compare),
];

fn main() {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|argument| !argument.starts_with('-')));
    let names = PARTS.map(|(name, _)| name);
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("there is no part `{unknown}`; the parts are {}", names.join(", "));
        std::process::exit(2);
    }
    let bench = Bench::new(keep_to_the_second_core());
    println!("edgelab beside {}, on one core each: median (least to most)", bench.workerd_version());
    for (_, part) in PARTS.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|own| own == name)) {
        part(&bench);
    }
}

/// Pins this process, and so all load that it starts. Returns the first core, which is left for the servers.
fn keep_to_the_second_core() -> usize {
    let allowed = sched_getaffinity(Pid::this()).unwrap();
    let cores = Vec::from_iter((0..CpuSet::count()).filter(|&core| allowed.is_set(core).unwrap()));
    let [first, second, ..] = cores[..] else { panic!("this benchmark needs two cores") };
    let mut own = CpuSet::new();
    own.set(second).unwrap();
    sched_setaffinity(Pid::this(), &own).unwrap();
    first
}

/// One of the scripts beside this file, with what it imports. Both servers are given the same text.
fn script(file: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/workers").join(file);
    edgelab_project::build(&path, &Default::default()).unwrap().bundle.script.source
}

fn report(name: &str, decimals: usize, turns: &[[f64; 2]]) {
    report_beside("workerd", name, decimals, turns);
}

/// Prints a figure of edgelab's beside a peer's, and their ratio turn by turn.
fn report_beside(peer: &str, name: &str, decimals: usize, turns: &[[f64; 2]]) {
    let spread = |decimals: usize, figure: fn(&[f64; 2]) -> f64| {
        let mut sorted = Vec::from_iter(turns.iter().map(figure));
        sorted.sort_by(f64::total_cmp);
        let [least, median, most] =
            [0, turns.len() / 2, turns.len() - 1].map(|rank| format!("{:.decimals$}", sorted[rank]));
        if turns.len() == 1 { median } else { format!("{median} ({least} to {most})") }
    };
    let (ours, theirs) = (spread(decimals, |turn| turn[0]), spread(decimals, |turn| turn[1]));
    println!("  {name:30} edgelab {ours:26} {peer:7} {theirs:26} ratio {}", spread(2, |turn| turn[0] / turn[1]));
}
