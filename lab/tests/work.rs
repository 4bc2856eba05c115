//! Cron triggers, a queue and a Workflow in a real lab, through the crash of a PoP. The Worker is `apps/work`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually};

const APP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/apps/work");

fn ask(lab: &Sandbox, client: &str, path: &str) -> Option<Value> {
    let url = format!("https://work.edge.test/{path}");
    serde_json::from_slice(&lab.run(&["exec", client, "--", "curl", "-sSf", "-m", "10", &url]).stdout).ok()
}

fn sql(lab: &Sandbox, statement: &str) -> Value {
    lab.json(&["d1", "execute", "diary", "--command", statement])[0]["results"].take()
}

/// How often each note has been made.
fn notes(lab: &Sandbox) -> BTreeMap<String, u64> {
    let rows = sql(lab, "SELECT what, count(*) AS count FROM notes GROUP BY what");
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| (row["what"].as_str().unwrap().into(), row["count"].as_u64().unwrap()))
        .collect()
}

fn have_all(lab: &Sandbox, ending: &str) -> bool {
    let notes = notes(lab);
    ["job a", "job b", "job c", "second step"].iter().all(|work| notes.contains_key(&format!("{work} {ending}")))
}

#[test]
#[ignore = "needs root"]
fn work_runs_once_for_the_lab_and_outlives_its_pop() {
    let lab = Sandbox::with_lab("tiny");
    sql(&lab, "CREATE TABLE notes (what)");
    lab.ok(&["deploy", APP]);
    a_rate_limit_is_its_pops(&lab);

    assert_eq!(ask(&lab, "paris", "start").unwrap(), "order");
    eventually("all work has begun", || have_all(&lab, "began"));
    let objects = lab.json(&["objects", "list"]);
    let objects = objects.as_array().unwrap();
    let pop_of = |class: &str| {
        objects.iter().find(|it| it["class"] == class).unwrap()["owner"].as_str().unwrap()[..3].to_owned()
    };
    let crashed = [pop_of("Workflow"), pop_of("Queue")];
    for pop in &crashed {
        lab.ok(&["fault", "crash", pop]);
        eventually("its objects have left", || !lab.ok(&["--json", "objects", "list"]).contains(&format!("\"{pop}-")));
        lab.ok(&["fault", "restore", pop]);
    }
    sql(&lab, "INSERT INTO notes VALUES ('go')");
    eventually("all work has ended", || have_all(&lab, "ended"));
    eventually("the Workflow is complete", || {
        ask(&lab, "boston", "status") == Some(json!({ "status": "complete", "output": 7 }))
    });

    let is_cron = |what: &String| what.starts_with("cron");
    // A whole minute may have to pass, and the wait's own limit is one.
    let began = std::time::Instant::now();
    eventually("half a minute has passed", || began.elapsed().as_secs() >= 30 || notes(&lab).keys().any(is_cron));
    eventually("the trigger has fired", || notes(&lab).keys().any(is_cron));
    let notes = notes(&lab);
    assert!(notes["second step began"] > 1 && notes["job a began"] > 1, "the crash cut nothing off: {notes:?}");
    assert!(notes.iter().all(|(what, &count)| count == 1 || !(is_cron(what) || what == "first step")), "{notes:?}");
}

/// Each request has a connection of its own, so London's are spread over its three servers.
fn a_rate_limit_is_its_pops(lab: &Sandbox) {
    let (mut key, mut answers) = (0, Vec::new());
    eventually("all requests fall in one period", || {
        key += 1;
        let ask = |client: &&str| ask(lab, client, &format!("limited?{key}")).unwrap();
        answers = ["paris"; 6].iter().chain(&["boston"]).map(ask).collect();
        answers[0][0] == answers[6][0]
    });
    assert_eq!(Vec::from_iter(answers.iter().map(|answer| &answer[1])), [true, true, true, false, false, false, true]);
}
