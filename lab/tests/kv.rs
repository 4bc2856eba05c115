//! KV and R2 in one real lab: their commands, their limits, and a PoP that is cut off.

use std::fs;

use serde_json::json;

use crate::harness::{Sandbox, eventually};

const CONFIG: &str = "name = 'shop'
main = 'index.js'
kv_namespaces = [{ binding = 'KV', id = 'prices' }]
r2_buckets = [{ binding = 'FILES', bucket_name = 'photos' }]";

#[test]
#[ignore = "needs root"]
fn kv_and_r2_are_seeded_read_and_cut_off() {
    let lab = Sandbox::with_stores("{ kv_cache: 200ms, limit: 1MB }", CONFIG, include_str!("apps/kv.js"));
    commands_seed_kv(&lab);
    objects_stream_both_ways(&lab);
    cached_keys_outlast_a_partition(&lab);
}

fn commands_seed_kv(lab: &Sandbox) {
    lab.ok(&["kv", "put", "KV", "tea", "3", "--metadata", r#"{"by":"Zoë"}"#]);
    assert_eq!(lab.ok(&["kv", "get", "prices", "tea"]), "3");
    assert_eq!(lab.json(&["kv", "list", "KV"]), json!([{ "name": "tea", "metadata": { "by": "Zoë" } }]));
    assert!(lab.fails(1, &["kv", "get", "KV", "absent"]).contains("no key"));

    lab.write("bulk.json", r#"[{"key": "a", "value": "1"}, {"key": "b", "value": "2", "expiration_ttl": 5}]"#);
    assert!(lab.fails(2, &["kv", "bulk", "put", "KV", "bulk.json"]).contains(r#"key "b""#));
    assert_eq!(lab.json(&["kv", "bulk", "get", "KV", "bulk.json"]), json!({ "a": null, "b": null }));
    let many: Vec<_> = (0..1001).map(|n| json!({ "key": format!("n{n}"), "value": "/w==", "base64": true })).collect();
    lab.write("bulk.json", json!(many).to_string());
    assert_eq!(lab.json(&["kv", "bulk", "put", "KV", "bulk.json"]), json!({ "written": 1001 }));
    assert_eq!(lab.json(&["kv", "get", "KV", "n7"]), json!({ "value": "/w==", "base64": true }));
    assert_eq!(lab.json(&["kv", "list", "KV", "--prefix", "n"]).as_array().unwrap().len(), 1001);
    lab.ok(&["kv", "bulk", "delete", "KV", "bulk.json"]);
    assert_eq!(lab.json(&["kv", "list", "KV", "--prefix", "n"]), json!([]));
}

fn objects_stream_both_ways(lab: &Sandbox) {
    let text: String = (0..100_000).map(|n| format!("{n:06}")).collect();
    lab.write("big", &text);
    let upload = |path| curl(lab, "fra-1", path, &["-T", lab.path().join("big").to_str().unwrap()]);
    assert!(upload("FILES/big") == text);
    lab.ok(&["r2", "get", "photos/big", "--file", "copy"]);
    assert!(fs::read_to_string(lab.path().join("copy")).unwrap() == text);
    assert_eq!(lab.ok(&["r2", "get", "FILES", "big", "--range", "-6"]), "099999");

    assert!(upload("FILES/second").contains("put: The bucket is full"));
    assert!(lab.fails(1, &["r2", "put", "FILES", "a/b", "--file", "big"]).contains("The bucket is full"));
    lab.ok(&["r2", "delete", "FILES", "big"]);
    assert_eq!(lab.json(&["r2", "put", "FILES", "a/b", "--file", "big"])["size"], text.len());
    let listed = lab.json(&["r2", "list", "FILES", "--delimiter", "/"]);
    assert_eq!(listed, json!({ "objects": [], "delimitedPrefixes": ["a/"] }));
}

fn cached_keys_outlast_a_partition(lab: &Sandbox) {
    assert_eq!(curl(lab, "fra-1", "KV/tea", &[]), "MISS 3");
    lab.ok(&["fault", "isolate", "fra"]);
    assert!(curl(lab, "lhr-1", "KV/tea", &["-X", "PUT", "-d", "4"]).ends_with(" 4"));
    eventually("fra's copy is old", || curl(lab, "fra-1", "KV/tea", &[]) == "STALE 3");
    assert!(curl(lab, "fra-1", "KV/coffee", &[]).contains("KV GET failed: 503 core"));
    lab.ok(&["fault", "restore", "fra"]);
    eventually("fra has the new price", || curl(lab, "fra-1", "KV/tea", &[]).ends_with(" 4"));
}

fn curl(lab: &Sandbox, server: &str, path: &str, options: &[&str]) -> String {
    lab.ok(&[&["exec", server, "--", "curl", "-sS", &format!("http://shop.edge.test/{path}")], options].concat())
}
