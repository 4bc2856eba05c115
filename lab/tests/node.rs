//! Sockets, Node's modules and the database drivers that need both, in a real lab. The Worker is `apps/node`.
//! `node-audit` holds the modules to a real Node's answers.

use std::process::Command;

use serde_json::{Map, Value, json};

use crate::harness::served::{Place, differences, in_repository};
use crate::harness::{Sandbox, eventually, succeeded};

const APP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/apps/node");

fn check(lab: &Sandbox, name: &str) -> Value {
    let url = format!("http://node.edge.test/{name}");
    serde_json::from_str(&lab.ok(&["exec", "london", "--", "curl", "-sS", "--fail-with-body", "-m", "30", &url]))
        .unwrap()
}

#[test]
fn every_export_of_nodes_answers_as_in_node_or_throws() {
    let audit = in_repository("lab/tests/node-audit");
    let node = Command::new("node").arg(audit.join("node.js")).output().expect("this test needs node: run `make test`");
    let modules: Map<String, Value> = serde_json::from_str(&succeeded(node)).unwrap();
    assert!(modules.len() > 50, "{:?}", modules.keys().collect::<Vec<_>>());

    let sandbox = Sandbox::without_root();
    let worker = Place::Dev.serve(&sandbox, &audit);
    let mut wrong = Vec::new();
    for (name, expected) in &modules {
        let exports: Vec<_> = expected["exports"].as_object().unwrap().keys().map(String::as_str).collect();
        let answer = worker.curl(&format!("http://audit.test/{name}?exports={}", exports.join(",")), &[]);
        differences(name, &answer.json(), expected, &mut wrong);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs root"]
fn workers_open_sockets_and_run_drivers_from_npm() {
    let lab = Sandbox::with_lab(&format!("{APP}/lab.yaml"));
    lab.ok(&["deploy", APP]);
    sockets_carry_bytes_and_end(&lab);
    mistakes_are_named(&lab);
    a_socket_belongs_to_its_request(&lab);
    an_objects_socket_waits_for_its_writes(&lab);
    nodes_modules_work(&lab);
    drivers_run_unmodified(&lab);
}

fn sockets_carry_bytes_and_end(lab: &Sandbox) {
    let expected = json!({
        "bodies": ["http:", "https:", "https:"],
        "address": "web.test:80",
        "misnamed": "Error: The TLS handshake with other.example",
    });
    assert_eq!(check(lab, "transports"), expected);
    let expected = json!({ "afterTheirEnd": "open", "read": true, "write": "TypeError: This socket has been closed." });
    assert_eq!(check(lab, "endings"), expected);
}

fn mistakes_are_named(lab: &Sandbox) {
    let expected = json!({
        "shut": ["Error: Cannot connect to port 81 of web.test: Connection refused (os error 111)"],
        "unknown": "Error: Cannot connect to port 80 of nowhere.test: the lab has no such name",
        "portless": "TypeError: The address \"web.test\" must be a host and a port, as in \"db.test:5432\".",
        "mail": "TypeError: Connections to port 25 are prohibited.",
        "plain": "TypeError: The `secureTransport` socket option must be set to 'starttls' for startTls to be used.",
    });
    assert_eq!(check(lab, "refusals"), expected);
    assert_eq!(check(lab, "limit"), json!(["Error: Too many open sockets: the limit is 64.", "http:"]));
}

fn a_socket_belongs_to_its_request(lab: &Sandbox) {
    assert_eq!(check(lab, "keep"), "web.test:80");
    let reused = check(lab, "reuse");
    assert!(reused.as_str().unwrap().contains("on behalf of a different request"), "{reused}");
    assert_eq!(check(lab, "abandon"), 0);
    eventually("the database saw the abandoned connections close", || check(lab, "abandon") == 0);
}

fn an_objects_socket_waits_for_its_writes(lab: &Sandbox) {
    // The origin is 1 ms away, and the core over 100.
    let waits = check(lab, "gate");
    assert_eq!(waits["body"], "http:", "{waits}");
    assert!(waits["openMs"].as_u64() >= Some(80) && waits["ms"].as_u64() >= Some(80), "{waits}");
}

fn nodes_modules_work(lab: &Sandbox) {
    let expected = json!({
        "event": [7],
        "base64": "w6k=",
        "split": ["", "é"],
        "md5": "900150983cd24fb0d6963f7d28e17f72",
        "hmac": "effcdf6ae5eb2fa2d27416d5f184df9c259a7c79",
        "pbkdf2": "ea6c014dc72d6f8ccd1ed92ace1d41f0d8de8957",
        "path": "b",
        "variable": "web.test",
    });
    assert_eq!(check(lab, "modules"), expected);
    let expected = json!({ "sockets": ["http:", "https:"], "requests": ["http:", "https:"], "shut": "ECONNREFUSED" });
    assert_eq!(check(lab, "clients"), expected);
}

fn drivers_run_unmodified(lab: &Sandbox) {
    let expected = json!({
        "values": { "text": "é", "list": [1, 2], "long": 1_000_000 },
        "undone": "22012",
        "notes": [[1], [2]],
        "many": 20_000,
        "refused": "28P01",
    });
    assert_eq!(check(lab, "withPostgres"), expected);
    assert_eq!(check(lab, "withPg"), json!([{ "sum": 3 }]));
}
