//! How long `edgelab predict` takes, as a whole command, for a world that no machine can emulate.

#[path = "../tests/harness/mod.rs"]
mod harness;

use std::time::Instant;

use harness::Sandbox;

const RUNS: usize = 5;

fn main() {
    let sandbox = Sandbox::without_root();
    let world = sandbox.ok(&["generate", "--pops", "330", "--transits", "200", "--clients", "10000"]);
    sandbox.write("large.yaml", world);
    println!("predict for 330 PoPs, 200 transits and 10,000 clients, {RUNS} runs: median (least to most)");
    for flags in ["", "--json", "--without lhr --prepend fra=3", "--playbook", "--playbook --json"] {
        let command: Vec<&str> = ["predict", "large.yaml"].into_iter().chain(flags.split_whitespace()).collect();
        let mut seconds = [(); RUNS].map(|()| {
            let started = Instant::now();
            sandbox.ok(&command);
            started.elapsed().as_secs_f64()
        });
        seconds.sort_by(f64::total_cmp);
        println!("  {flags:30} {:.2} s ({:.2} to {:.2})", seconds[RUNS / 2], seconds[0], seconds[RUNS - 1]);
    }
}
