//! Durable Objects in a real lab: their gates, the order of their calls, and the ways in which they end.
//! The Worker is in `objects/`. What workerd can settle is in the cases instead.

use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually};

const WORKER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/objects");

/// `path` is a check's name, then `?` and an object's.
fn check(lab: &Sandbox, client: &str, path: &str) -> Value {
    let url = format!("https://keeper.edge.test/{path}");
    serde_json::from_str(&lab.ok(&["exec", client, "--", "curl", "-sS", "--fail-with-body", "-m", "30", &url])).unwrap()
}

#[test]
#[ignore = "needs root"]
fn objects_keep_their_promises() {
    let lab = Sandbox::with_lab("tiny");
    lab.ok(&["deploy", WORKER]);
    nothing_leaves_before_the_core_has_the_write(&lab);
    calls_from_another_pop_arrive_in_order(&lab);
    assert_eq!(check(&lab, "boston", "sections?sections"), json!(["inner", "first", "second", "outside"]));
    a_reset_discards_the_turn_and_tells_everyone(&lab);
    mistakes_are_named(&lab);
    timers_and_alarms_need_no_caller_and_a_new_version_starts_afresh(&lab);
}

fn nothing_leaves_before_the_core_has_the_write(lab: &Sandbox) {
    // The object is in its caller's PoP, so only the gate can make anything take as long as the way to the core.
    lab.ok(&["fault", "delay", "iad", "40ms"]);
    let waits = check(lab, "boston", "gate?gate");
    lab.ok(&["fault", "restore", "iad"]);
    for way in ["response", "chunk", "answer", "callback", "subrequest", "call", "message"] {
        assert!(waits[way].as_u64() >= Some(40), "{way} passed the output gate: {waits}");
    }
    assert_eq!(check(lab, "paris", "count?gate"), 6);
}

fn calls_from_another_pop_arrive_in_order(lab: &Sandbox) {
    assert_eq!(check(lab, "paris", "count?order"), 0);
    assert_eq!(check(lab, "boston", "order?order"), json!(["IAD", (0..20).collect::<Vec<_>>()]));
}

fn a_reset_discards_the_turn_and_tells_everyone(lab: &Sandbox) {
    let cpu = "Error: Durable Object exceeded its CPU time limit and was reset.";
    let expected = json!({
        "loop": [cpu, 1011, 1],
        "sql": [cpu, 1011, 1],
        "abort": ["Error: enough", 1011, 1],
        "block": "Error: blocked",
    });
    assert_eq!(check(lab, "boston", "resets?resets"), expected);
}

fn mistakes_are_named(lab: &Sandbox) {
    let refusals = check(lab, "boston", "refusals?refusals");
    assert_eq!([&refusals["fits"], &refusals["header"]], [1000, 200], "{refusals}");
    for (mistake, words) in [
        ("stillborn", "no room"),
        ("loop", "taken for a loop"),
        ("large", "RangeError: Values cannot be larger than 131072 bytes"),
        ("sql", "new_sqlite_classes"),
        ("rpc", "extends DurableObject"),
        ("foreignId", "not valid for this namespace"),
        ("hint", "not a locationHint"),
    ] {
        assert!(refusals[mistake].as_str().unwrap().contains(words), "{mistake}: {refusals}");
    }
}

fn timers_and_alarms_need_no_caller_and_a_new_version_starts_afresh(lab: &Sandbox) {
    let ask = |what| check(lab, "boston", &format!("{what}?alone"));
    assert_eq!([ask("later"), ask("ring")], [Value::Null, Value::Null]);
    eventually("the timer and the alarm have fired", || ask("heard") == json!(["later"]) && ask("count") == 1);
    lab.ok(&["deploy", WORKER]);
    eventually("the object has been made again", || ask("heard") == json!([]));
    assert_eq!(ask("count"), 1);
}
