//! The shipped experiments: each is sound, and meets its expectations in one short trial.

use std::sync::Mutex;
use std::{fs, thread};

use edgelab_topology::yaml::{self, Source};
use serde_json::{Value, json};

use crate::harness::served::in_repository;
use crate::harness::{Sandbox, not_checked};

/// `run.rs` looks closer at the first five. The next starts thirteen FRR routers four times, which takes minutes, and
/// `virtual_time.rs` has the last.
const NOT_RUN_HERE: [&str; 7] = [
    "pop-failover",
    "quic-migration",
    "rolling-restart",
    "server-crash",
    "small-mtu",
    "failover-strategies",
    "internet-strategies",
];

/// An experiment, a shorter duration, and words that name the variants to leave out. Any other runs whole.
const CUTS: [(&str, Option<&str>, &[&str]); 20] = [
    ("anycast-vs-dns", Some("2500ms"), &["ttl-2s", "ttl-4s"]),
    ("backbone-cut", Some("700ms"), &["cut"]),
    ("bfd-sweep", None, &["20ms", "50ms"]),
    ("cold-start", None, &["quick-start"]),
    ("connection-survival", None, &["moved"]),
    ("edge-vs-origin", Some("1s"), &["early-data"]),
    ("exchange-blackhole", Some("700ms"), &["no-bfd"]),
    ("failure-modes", Some("700ms"), &["hold-timer"]),
    ("flood-filter", None, &["thin-uplink"]),
    ("graceful-restart", Some("4s"), &["plain", "restart"]),
    ("noisy-neighbour", None, &["quiet", "heavy", "allocating"]),
    ("object-failover", None, &["crash"]),
    ("outage-2019-06", None, &["customer-filter", "elsewhere"]),
    ("outage-2019-07", None, &["unguarded"]),
    ("outage-2025-07", None, &["covering-prefix"]),
    ("overload-cascade", None, &["absorbs"]),
    ("pacelc", None, &["hot"]),
    ("path-inflation", Some("300ms"), &["prepended"]),
    ("pop-count", Some("500ms"), &["pops-1", "pops-2", "pops-8"]),
    ("root-flood-2015", None, &["small"]),
];

/// A lab mostly waits for its own timers and links, so two cores can keep time for two.
const AT_ONCE: usize = 2;

fn shipped() -> Vec<String> {
    let files = fs::read_dir(in_repository("experiments")).unwrap().map(|entry| entry.unwrap().path());
    let mut names = Vec::from_iter(files.map(|file| file.file_stem().unwrap().display().to_string()));
    names.sort();
    names
}

fn to_json(value: yaml::Value) -> Value {
    match value.as_text() {
        Some(text) => text.into(),
        None if value.is_map() => {
            value.entries().into_iter().map(|(key, value)| (key.as_text().unwrap(), to_json(value))).collect()
        }
        None => value.list().into_iter().map(to_json).collect(),
    }
}

/// Removes the keys of a map, or the items of a list, that hold one of `words`. Returns whether anything is left.
fn remove(from: &mut Value, words: &[&str]) -> bool {
    let stays = |name: &str| !words.iter().any(|word| name.contains(word));
    match from {
        Value::Object(map) => map.retain(|key, _| stays(key)),
        Value::Array(list) => list.retain(|item| stays(&item.to_string())),
        name => return stays(&name.to_string()),
    }
    *from != json!([]) && *from != json!({})
}

/// The text of a shipped experiment with one trial, no wait for a quiet machine, and its `CUTS` made.
fn shortened(name: &str) -> String {
    let source = Source::new(name, fs::read(in_repository(&format!("experiments/{name}.yaml"))).unwrap());
    let mut file = yaml::read(&source, |root| Some(to_json(root))).unwrap();
    let (_, duration, left_out) = CUTS.into_iter().find(|cut| cut.0 == name).unwrap_or_default();
    file["trials"] = 1.into();
    file["tolerance"]["attempts"] = 2.into();
    file["tolerance"]["wait"] = "0s".into();
    if let Some(duration) = duration {
        file["duration"] = duration.into();
    }
    if let Some(variants) = file.get_mut("variants") {
        remove(variants, left_out);
        // `to_json` cannot tell an empty value from an empty list.
        variants
            .as_object_mut()
            .unwrap()
            .values_mut()
            .filter(|body| body.is_array())
            .for_each(|body| *body = json!({}));
        // What all the remaining variants replace would have no effect, and be refused.
        let bodies = Vec::from_iter(variants.as_object().unwrap().values().cloned());
        let is_inherited = |path: String| bodies.iter().any(|body| body.pointer(&path).is_none());
        file.as_object_mut().unwrap().retain(|key, _| key == "settings" || is_inherited(format!("/{key}")));
        if let Some(Value::Object(settings)) = file.get_mut("settings") {
            settings.retain(|key, _| is_inherited(format!("/settings/{key}")));
        }
    }
    for values in file.get_mut("sweep").into_iter().flat_map(|sweep| sweep.as_object_mut().unwrap().values_mut()) {
        remove(values, left_out);
    }
    let lines = file["expect"].as_array_mut().unwrap();
    lines.retain_mut(|line| line.get_mut("variant").is_none_or(|variants| remove(variants, left_out)));
    serde_json::to_string_pretty(&file).unwrap()
}

/// What one run left to be desired.
#[derive(Default)]
struct Outcome {
    /// The expectations that its undisturbed variants missed.
    missed: Vec<String>,
    /// Its other variants, which prove nothing either way.
    disturbed: Vec<String>,
}

fn run(sandbox: &Sandbox, name: &str) -> Outcome {
    let file = format!("{name}.yaml");
    sandbox.write(&file, shortened(name));
    let output = sandbox.run(&["--json", "run", &file, "--out", name, "--force"]);
    let Ok(summary) = serde_json::from_slice::<Value>(&output.stdout) else {
        let missed = vec![format!("{name}: {}", String::from_utf8_lossy(&output.stderr))];
        return Outcome { missed, ..Outcome::default() };
    };
    let table = |name: &str| summary[name].as_array().unwrap();
    // A process that restarts is never the machine's doing.
    assert!(!summary["attempts"].to_string().contains("restarted unasked"), "{name}: {}", summary["attempts"]);
    let mut missed = Vec::from_iter(table("expectations").iter().filter(|row| row["met"] != true));
    let mut disturbed = Vec::new();
    let last_attempts = table("attempts").chunk_by(|a, b| a["variant"] == b["variant"]).filter_map(<[_]>::last);
    for attempt in last_attempts.filter(|attempt| attempt["disturbed"] != json!([])) {
        let variant = attempt["variant"].as_str().unwrap();
        disturbed.push(format!("{name}, variant {variant}, was disturbed: {}", attempt["disturbed"]));
        // An expectation names its variant, unless that is the default.
        let named =
            |row: &Value| Some(row["expect"].as_str()?.strip_prefix("variant: ")?.split(',').next()? == variant);
        missed.retain(|row| named(row) == Some(false));
    }
    Outcome { missed: missed.iter().map(|row| format!("{name}: {row}")).collect(), disturbed }
}

#[test]
fn each_is_sound_and_expects_something_also_when_shortened() {
    let (sandbox, shipped) = (Sandbox::without_root(), shipped());
    assert!(NOT_RUN_HERE.into_iter().chain(CUTS.map(|cut| cut.0)).all(|name| shipped.contains(&name.into())));
    for name in shipped {
        sandbox.write("short.yaml", shortened(&name));
        for file in [&name, "short.yaml"] {
            assert!(sandbox.json(&["check", file])["expectations"].as_u64() > Some(0), "{name}");
        }
    }
}

#[test]
#[ignore = "needs root"]
fn each_meets_its_expectations_in_one_short_trial() {
    let sandbox = Sandbox::new();
    let queue = Mutex::new(shipped().into_iter().filter(|name| !NOT_RUN_HERE.contains(&name.as_str())));
    let doubtful = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                for name in std::iter::from_fn(|| queue.lock().unwrap().next()) {
                    let Outcome { missed, disturbed } = run(&sandbox, &name);
                    if !missed.is_empty() || !disturbed.is_empty() {
                        eprintln!("to be run alone: {missed:?} {disturbed:?}");
                        doubtful.lock().unwrap().push(name);
                    }
                }
            });
        }
    });
    let mut failures = Vec::new();
    for name in doubtful.into_inner().unwrap() {
        let mut outcome = run(&sandbox, &name);
        // A run measures its own lateness, but not a router's or a server's. So a miss must happen twice.
        if !outcome.missed.is_empty() {
            outcome = run(&sandbox, &name);
        }
        outcome.disturbed.iter().for_each(|why| not_checked(why));
        failures.extend(outcome.missed);
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
