//! What Workers reach in a real lab: an origin, each other, WebSockets and their PoP's cache.
//! The Workers are in `subrequests/`.

use serde_json::{Value, json};

use crate::harness::Sandbox;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/subrequests");

fn curl(lab: &Sandbox, client: &str, arguments: &[&str]) -> String {
    lab.ok(&[&["exec", client, "--", "curl", "-sS", "--fail-with-body", "-m", "30"], arguments].concat())
}

fn get(lab: &Sandbox, url: &str) -> Value {
    serde_json::from_str(&curl(lab, "london", &[url])).unwrap()
}

/// What one of `front`'s checks reports.
fn check(lab: &Sandbox, name: &str) -> Value {
    get(lab, &format!("https://front.edge.test/{name}"))
}

#[test]
#[ignore = "needs root"]
fn workers_reach_origins_each_other_and_the_cache() {
    let lab = Sandbox::with_lab(&format!("{FIXTURES}/lab.yaml"));
    for worker in ["back", "front"] {
        lab.ok(&["deploy", &format!("{FIXTURES}/{worker}")]);
    }
    connections_to_an_origin_are_reused(&lab);
    fetch_follows_decodes_aborts_and_fails(&lab);
    assert_eq!(check(&lab, "streams"), json!(["a12", "a12", "a12", "a12"]));
    a_binding_carries_requests_and_calls(&lab);
    websockets_pass_through_bindings_and_proxies(&lab);
    the_cache_is_one_workers_in_one_pop(&lab);
    let queue = "Error: Too much is waiting to be sent: the limit is 64 MiB.";
    assert_eq!(check(&lab, "limits"), json!([1, queue, "Error: Too many subrequests."]));
}

fn connections_to_an_origin_are_reused(lab: &Sandbox) {
    let connections = || -> u32 {
        let metrics = curl(lab, "london", &["http://store:9100/metrics"]);
        let count = metrics.lines().find_map(|line| line.strip_prefix(r#"edge_connections_total{transport="tcp"} "#));
        count.map_or(0, |count| count.parse().unwrap())
    };
    let before = connections();
    assert_eq!(check(lab, "reuse"), "done");
    let opened = connections() - before;
    assert!((2..10).contains(&opened), "60 requests took {opened} connections");
}

fn fetch_follows_decodes_aborts_and_fails(lab: &Sandbox) {
    let expected = json!({
        "seventhWaits": true,
        "found": ["https://store.test/", true, ["GET", "secret", ""]],
        "elsewhere": ["POST", null, "body"],
        "manual": 301,
        "loop": "TypeError: Too many redirects",
        "gzip": "squeezed",
        "timeout": "TimeoutError",
        "abortedBody": "RangeError: enough",
        "unknown": "Error: Network connection lost: cannot connect to nowhere.test: the lab has no such name",
        "worker": "back https://back.edge.test/by-url",
        "ownRoute": "\"front\"",
        "image": "TypeError: fetch() does not support cf.image.",
    });
    assert_eq!(check(lab, "fetch"), expected);
}

fn a_binding_carries_requests_and_calls(lab: &Sandbox) {
    let hidden = |name| format!("TypeError: The RPC receiver does not implement the method \"{name}\".");
    let expected = json!({
        "fetch": ["back https://any/path", "tools https://any/"],
        "copied": [[1], [1, 2], "bigint", true],
        "error": [true, "mine", 7, true],
        "getter": "hello hello",
        "hidden": [hidden("field"), hidden("env")],
        "instance": "DataCloneError",
        "callback": 41,
        "chained": [[0, 2], 4],
        "stub": [2, 5, 1, "Error: RPC stub used after being disposed."],
        "spin": true,
    });
    assert_eq!(check(lab, "bindings"), expected);
}

/// The origin's Worker is the client, so each crosses the network.
fn websockets_pass_through_bindings_and_proxies(lab: &Sandbox) {
    let converse = |url| get(lab, &format!("https://store.test/converse?with={url}"));
    assert_eq!(converse("wss://front.edge.test/socket"), json!(["hello", 300_000, 4002, "back"]));
    assert_eq!(converse("ws://front.edge.test/proxied-socket"), json!(["hello", 300_000, 4001, "origin"]));
    assert_eq!(check(lab, "budget"), json!([500, 4002]));
}

fn the_cache_is_one_workers_in_one_pop(lab: &Sandbox) {
    assert_eq!(check(lab, "put"), "done");
    let found_at = |server: &str| {
        let route = format!("front.edge.test:443:{server}:443");
        curl(lab, "london", &["--connect-to", &route, "https://front.edge.test/match"]).matches('+').count()
    };
    assert_eq!(["lhr-1", "lhr-2", "lhr-3", "ams-1"].map(found_at), [12, 12, 12, 0]);
    assert_eq!(curl(lab, "london", &["https://back.edge.test/cached"]), "miss");
}
