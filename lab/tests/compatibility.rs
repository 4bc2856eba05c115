//! One Worker probes each compatibility change, under many dates and flags. Its answers must be workerd's, which
//! `scripts/record-compatibility` records.

use std::fs;

use serde_json::{Map, Value, json};

use crate::harness::Sandbox;
use crate::harness::served::{Place, differences, in_repository};

#[test]
fn each_date_and_flag_gives_what_it_gives_on_workerd() {
    let read = |name| fs::read_to_string(in_repository("lab/tests/compatibility").join(name)).unwrap();
    let entries: Vec<Value> = serde_json::from_str(&read("answers.json")).unwrap();
    assert!(!entries.is_empty());
    let sandbox = Sandbox::without_root();
    sandbox.write("index.js", read("index.js"));

    let (mut expected, mut wrong) = (Map::new(), Vec::new());
    for (number, entry) in entries.iter().enumerate() {
        let config = json!({
            "name": "case",
            "main": "index.js",
            "compatibility_date": entry["date"],
            "compatibility_flags": entry["flags"],
            "limits": { "cpu_ms": 30_000 },
            "vars": { "GREETING": "hello" },
            "services": [{ "binding": "CALLEE", "service": "case", "entrypoint": "Callee" }],
            "r2_buckets": [{ "binding": "BUCKET", "bucket_name": "bucket" }],
            "durable_objects": { "bindings": [{ "name": "OBJECTS", "class_name": "Obj" }] },
            "migrations": [{ "tag": "v1", "new_sqlite_classes": ["Obj"] }],
        });
        sandbox.write("wrangler.json", config.to_string());
        expected.extend(entry["changed"].as_object().unwrap().clone());
        let answers = Place::Dev.serve(&sandbox, sandbox.path()).curl("http://case.test/", &[]).json();
        differences(&format!("entry {number}, {}: ", entry["date"]), &answers, &expected.clone().into(), &mut wrong);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
