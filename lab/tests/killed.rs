//! A run that is killed keeps its finished trials, and its lab goes.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::json;

use crate::harness::{Sandbox, eventually};

const FILE: &str = include_str!("wrong-results/killed-run.yaml");
const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released-run");

/// Kills a run's whole job as it says `line`, and waits until its lab is gone. Returns the lab's name.
fn kill_at(sandbox: &Sandbox, backend: &str, file: &str, line: &str) -> String {
    sandbox.write("killed.yaml", file.replace("p99: 20ms, max: 100ms", "p99: 10s, max: 10s"));
    let mut command = sandbox.command(&["run", "killed.yaml", "--out", "out", "--force", "--backend", backend]);
    let mut run = command.process_group(0).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(run.stderr.take().unwrap()).lines();
    assert!(progress.any(|said| said.unwrap().starts_with(line)));
    let lab = format!("killed-run--run-{}", run.id());
    assert!(sandbox.run_dir().join(&lab).exists());
    killpg(Pid::from_raw(run.id() as i32), Signal::SIGKILL).unwrap();
    run.wait().unwrap();
    eventually("the lab is gone", || !sandbox.run_dir().join(&lab).exists());
    assert!(sandbox.processes().iter().all(|(_, line)| !line.contains(&lab)));
    lab
}

#[test]
#[ignore = "needs root"]
fn a_sweep_keeps_its_trials_beside_an_earlier_run_and_only_its_own_lab_goes() {
    let sandbox = Sandbox::with_lab("tiny");
    let out = sandbox.path().join("out");
    fs::create_dir(&out).unwrap();
    let earlier = ["summary.json", "manifest.json", "samples.csv"];
    earlier.iter().for_each(|name| _ = fs::copy(format!("{RELEASED}/{name}"), out.join(name)).unwrap());

    let sweep = FILE.replace("trials: 100", "trials: 2") + "sweep: { hold_time: [9s, 12s, 15s, 18s] }";
    kill_at(&sandbox, "netns", &sweep, "Trial 1 of `hold-time-12s`");
    assert_eq!(sandbox.json(&["catchment"])[0]["client"], "paris");
    for name in earlier {
        assert_eq!(fs::read(out.join(name)).unwrap(), fs::read(format!("{RELEASED}/{name}")).unwrap());
    }

    let trials = out.join("unfinished-1/trials");
    let finished = glob::glob(&format!("{}/*/*.json", trials.display())).unwrap().count();
    assert!(finished >= 3, "{finished}");
    let shortfall = format!("unfinished: only {finished} of 8 trials finished");
    assert_eq!(sandbox.json(&["report", "out"])["warnings"], json!([format!("the run is {shortfall}")]));
    let page = fs::read_to_string(out.join("report.html")).unwrap();
    assert!(page.contains(&shortfall) && page.contains(&format!(" of {}.", finished * 50)), "{page}");
    let compared = sandbox.ok(&["compare", "out"]);
    assert!(compared.contains("B `hold-time-12s`") && compared.contains(&shortfall), "{compared}");

    let first = trials.join("hold-time-9s/0.json");
    fs::write(&first, "{").unwrap();
    assert!(sandbox.fails(2, &["report", "out"]).contains("hold-time-9s/0.json: it is damaged"));
    fs::remove_file(&first).unwrap();
    assert!(sandbox.fails(2, &["compare", "out"]).contains("cannot read its trials/hold-time-9s/0.json"));
}

#[test]
#[ignore = "needs root"]
fn its_containers_go_too() {
    let sandbox = Sandbox::with_docker();
    let lab = kill_at(&sandbox, "containerlab", FILE, "Trial 2 ");
    assert_eq!(sandbox.containers(&lab), [""; 0]);
    assert!(sandbox.ok(&["report", "out"]).contains("of 100 trials finished"));
}
