//! The shipped experiments: each is sound, and meets its expectations in one short trial.

use std::fs;

use edgelab_topology::yaml::{self, Source};
use serde_json::{Value, json};

use crate::harness::served::in_repository;
use crate::harness::{Sandbox, not_checked};

/// `run.rs` looks closer at the first five. The last starts thirteen FRR routers four times, which takes minutes.
const NOT_RUN_HERE: [&str; 6] =
    ["pop-failover", "quic-migration", "rolling-restart", "server-crash", "small-mtu", "failover-strategies"];

/// An experiment, a shorter duration, and words that name the variants to leave out. Any other runs whole.
const CUTS: [(&str, Option<&str>, &[&str]); 15] = [
    ("anycast-vs-dns", Some("2500ms"), &["ttl-2s", "ttl-4s"]),
    ("bfd-sweep", None, &["20ms", "50ms"]),
    ("cold-start", None, &["quick-start"]),
    ("connection-survival", None, &["moved"]),
    ("edge-vs-origin", Some("1s"), &["early-data"]),
    ("exchange-blackhole", Some("700ms"), &["no-bfd"]),
    ("failure-modes", Some("700ms"), &["hold-timer"]),
    ("noisy-neighbour", None, &["quiet", "heavy", "allocating"]),
    ("object-failover", None, &["crash"]),
    ("outage-2019-06", None, &["customer-filter", "elsewhere"]),
    ("outage-2019-07", None, &["unguarded"]),
    ("outage-2025-07", None, &["covering-prefix"]),
    ("pacelc", None, &["hot"]),
    ("path-inflation", Some("300ms"), &["prepended"]),
    ("pop-count", Some("500ms"), &["pops-1", "pops-2", "pops-8"]),
];

/// These bounds measure the processor. `make results` holds the shipped programs to them.
const SPEEDS: [&str; 4] = ["p50_below", "p99_below", "p50_excess", "rollout_overhead_below"];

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

/// The text of a shipped experiment with one attempt at one trial, its `CUTS` made, and its `SPEEDS` taken out.
fn shortened(name: &str) -> String {
    let source = Source::new(name, fs::read(in_repository(&format!("experiments/{name}.yaml"))).unwrap());
    let mut file = yaml::read(&source, |root| Some(to_json(root))).unwrap();
    let (_, duration, left_out) = CUTS.into_iter().find(|cut| cut.0 == name).unwrap_or_default();
    file["trials"] = 1.into();
    file["tolerance"]["attempts"] = 1.into();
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
    }
    for values in file.get_mut("sweep").into_iter().flat_map(|sweep| sweep.as_object_mut().unwrap().values_mut()) {
        remove(values, left_out);
    }
    file["expect"].as_array_mut().unwrap().retain_mut(|line| {
        remove(line, &SPEEDS);
        line.get_mut("variant").is_none_or(|variants| remove(variants, left_out))
            && remove(&mut line.clone(), &["variant", "client", "probe", "step"])
    });
    serde_json::to_string_pretty(&file).unwrap()
}

/// The expectations that the undisturbed variants of a run missed. A disturbed one proves nothing either way,
/// but a process that restarts is never the machine's doing.
fn misses(sandbox: &Sandbox, name: &str) -> Vec<String> {
    let output = sandbox.run(&["--json", "run", "short.yaml", "--out", name, "--force"]);
    let Ok(summary) = serde_json::from_slice::<Value>(&output.stdout) else {
        return vec![format!("{name}: {}", String::from_utf8_lossy(&output.stderr))];
    };
    let rows = |table: &str| summary[table].as_array().unwrap().iter();
    let mut missed = Vec::from_iter(rows("expectations").filter(|row| row["met"] != true));
    for attempt in rows("attempts").filter(|attempt| attempt["disturbed"] != json!([])) {
        let (variant, causes) = (attempt["variant"].as_str().unwrap(), attempt["disturbed"].to_string());
        assert!(!causes.contains("restarted unasked"), "{name}, variant {variant}: {causes}");
        not_checked(&format!("{name}, variant {variant}, was disturbed: {causes}"));
        // An expectation names its variant, unless that is the default.
        let named =
            |row: &Value| Some(row["expect"].as_str()?.strip_prefix("variant: ")?.split(',').next()? == variant);
        missed.retain(|row| named(row) == Some(false));
    }
    missed.iter().map(|row| format!("{name}: {row}")).collect()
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
    let (sandbox, mut failures) = (Sandbox::new(), Vec::new());
    for name in shipped().iter().filter(|name| !NOT_RUN_HERE.contains(&name.as_str())) {
        sandbox.write("short.yaml", shortened(name));
        // A run measures its own lateness, but not a router's or a server's. So a miss must happen twice.
        if !misses(&sandbox, name).is_empty() {
            failures.extend(misses(&sandbox, name));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
