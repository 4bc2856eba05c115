//! A Worker's life in one real lab: deployed, refused, tried at one PoP, rolled back and deleted, while parts of the lab fail.

mod harness;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use harness::{Sandbox, eventually};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

const TOPOLOGY: &str = "
version: 1
name: tiny
transits:
  europe: { sites: [lhr, fra] }
pops:
  lhr: { servers: 2, transit: [europe] }
  fra: { servers: 1, transit: [europe] }
clients:
  london: { at: lhr, transit: [europe] }
";
const SERVERS: [&str; 3] = ["fra-1", "lhr-1", "lhr-2"];
const SECRET: &str = "correct-horse";

#[test]
fn workers_reach_every_server_whatever_fails() {
    let lab = Sandbox::new();
    lab.write("lab.yaml", TOPOLOGY);
    lab.ok(&["up", "lab.yaml", "--backend", "netns"]);

    no_request_fails_across_deployments(&lab);
    a_script_that_does_not_start_is_refused(&lab);
    a_project_keeps_its_routes_and_its_secrets(&lab);
    a_worker_is_rolled_back_and_deleted(&lab);
    a_pop_that_is_cut_off_serves_what_it_has_and_catches_up(&lab);
    a_server_that_is_killed_mid_write_catches_up_before_it_announces(&lab);
    the_core_and_a_relay_restart(&lab);
    a_canary_is_served_by_its_pop_alone_until_it_is_promoted_or_ended(&lab);
    a_first_version_can_be_a_canary(&lab);
}

fn no_request_fails_across_deployments(lab: &Sandbox) {
    let rollout = deploy(lab, "one");
    assert_eq!((&rollout["version"], &rollout["url"]), (&json!(2), &json!("https://shop.edge.test/")));
    assert_eq!((live(&rollout), &rollout["unreachable"]), (SERVERS.to_vec(), &json!([])));
    assert_eq!(answers(lab), ["one"; 3]);
    let committed = events(lab, "core").into_iter().rfind(|event| event["kind"] == "committed").unwrap();
    let served = events(lab, "fra-1").into_iter().rfind(|event| event["kind"] == "live").unwrap();
    let after = (served["at"].as_u64().unwrap() - committed["at"].as_u64().unwrap()) / 1000;
    let reported = rollout["live"].as_array().unwrap().iter().find(|live| live["server"] == "fra-1").unwrap();
    assert_eq!(reported["after_ms"], after as f64 / 1e3, "the timeline and the report agree");

    let batches = AtomicUsize::new(0);
    let mut curl = vec!["exec", "london", "--", "curl", "-sS", "--fail-early", "--fail", "-w", "\n"];
    curl.extend(["https://shop.edge.test/"; 200]);
    let mut heard = String::new();
    std::thread::scope(|scope| {
        let deployer = scope.spawn(|| {
            eventually("requests flow", || batches.load(Ordering::Relaxed) > 0);
            deploy(lab, "two");
            deploy(lab, "three");
        });
        while !deployer.is_finished() {
            batches.fetch_add(1, Ordering::Relaxed);
            heard += &lab.ok(&curl);
        }
    });
    assert!(heard.lines().all(|answer| ["one", "two", "three"].contains(&answer)), "{heard}");
    assert_eq!(answers(lab), ["three"; 3]);
}

fn a_script_that_does_not_start_is_refused(lab: &Sandbox) {
    lab.write("broken.js", "export default { fetch() {} };\n\nthrow new Error('not today');\n");
    let error = lab.fails(2, &["deploy", "broken.js", "--name", "shop"]);
    assert!(error.contains("broken.js:3") && error.contains("not today"), "{error}");
    assert_eq!(answers(lab), ["three"; 3]);
    assert_eq!(lab.json(&["versions", "shop"]).as_array().unwrap().len(), 3);
}

fn a_project_keeps_its_routes_and_its_secrets(lab: &Sandbox) {
    fs::create_dir(lab.path().join("api")).unwrap();
    let config = "name = 'api'\nmain = 'index.js'\nroutes = ['shop.edge.test/api/*']
services = [{ binding = 'STOCK', service = 'stock' }]";
    lab.write("api/wrangler.toml", config);
    lab.write("api/.dev.vars", format!("TOKEN={SECRET}"));
    let script = "export default { fetch(_, env) { console.log('asked'); return new Response(env.TOKEN); } };";
    lab.write("api/index.js", script);
    let output = lab.run(&["deploy", "api"]);
    let mut printed = String::from_utf8_lossy(&output.stderr).into_owned() + &harness::succeeded(output);
    assert!(printed.contains("warning: `api` has a service binding to `stock`"), "{printed}");
    assert!(lab.fails(2, &["deploy", "api", "--name", "thief"]).contains("belongs to `api`"));

    let mut tail = lab.command(&["tail", "api"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(tail.stderr.take().unwrap()).lines();
    assert!(progress.next().unwrap().unwrap().contains("3 of 3 servers"));
    assert_eq!(lab.json(&["request", "london", "https://shop.edge.test/api/"])["body"], SECRET);
    let mut lines = BufReader::new(tail.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.find(|line| line.contains("asked")).unwrap().contains("lhr-"));
    tail.kill().unwrap();
    tail.wait().unwrap();

    for command in [&["workers"][..], &["--json", "workers"], &["versions", "api"], &["--json", "versions", "api"]] {
        printed += &lab.ok(command);
    }
    assert!(printed.contains("TOKEN") && !printed.contains(SECRET), "{printed}");
}

fn a_worker_is_rolled_back_and_deleted(lab: &Sandbox) {
    assert!(lab.ok(&["rollback", "shop"]).contains("back to version 3, as version 6"));
    assert_eq!(answers(lab), ["two"; 3]);
    assert!(lab.fails(2, &["rollback", "shop", "1"]).contains("has no version 1"));

    assert_eq!(live(&lab.json(&["delete", "shop"])), SERVERS);
    assert_eq!(lab.json(&["request", "london", "https://shop.edge.test/"])["status"], 404);
    let workers = lab.json(&["workers"]);
    assert!(workers.as_array().unwrap().iter().map(|row| &row["name"]).eq(["api", "hello"]));
    assert!(lab.fails(2, &["delete", "shop"]).contains("there is no Worker `shop`"));

    lab.ok(&["rollback", "shop", "2"]);
    assert_eq!(answers(lab), ["one"; 3]);
}

fn a_pop_that_is_cut_off_serves_what_it_has_and_catches_up(lab: &Sandbox) {
    lab.ok(&["fault", "isolate", "fra"]);
    let rollout = deploy(lab, "four");
    assert_eq!((live(&rollout), &rollout["unreachable"]), (vec!["lhr-1", "lhr-2"], &json!(["fra-1"])));
    let rollout = canary(lab, "fra", "bird");
    assert_eq!((live(&rollout), &rollout["unreachable"]), (vec![], &json!(["fra-1"])));
    assert_eq!(answers(lab), ["one", "four", "four"]);

    // It comes back on its replica alone.
    eventually("the relay knows that it is cut off", || {
        kinds(lab, "fra").iter().rfind(|kind| kind.starts_with("log-")).unwrap() == "log-detached"
    });
    let before = kinds(lab, "fra-1").len();
    kill(process(lab, "server", "fra-1"), Signal::SIGKILL).unwrap();
    eventually("fra-1 announces again", || kinds(lab, "fra-1")[before..].iter().any(|kind| kind == "announced"));
    assert_eq!(answer(lab, "fra-1"), "one");

    lab.ok(&["fault", "restore", "fra"]);
    eventually("fra-1 has caught up", || answer(lab, "fra-1") == "bird");
    assert_eq!(answers(lab), ["bird", "four", "four"]);
}

fn a_server_that_is_killed_mid_write_catches_up_before_it_announces(lab: &Sandbox) {
    lab.ok(&["fault", "crash", "lhr-2"]);
    let log = fs::read(file(lab, "lhr-2", "deployments.log")).unwrap();
    fs::write(file(lab, "lhr-2", "deployments.log"), &log[..log.len() - 7]).unwrap();
    assert_eq!(deploy(lab, "five")["unreachable"], json!(["lhr-2"]));

    let before = kinds(lab, "lhr-2").len();
    lab.ok(&["fault", "restore", "lhr-2"]);
    eventually("lhr-2 announces again", || kinds(lab, "lhr-2")[before..].iter().any(|kind| kind == "announced"));
    let mut story = kinds(lab, "lhr-2").split_off(before);
    story.retain(|kind| ["log-repaired", "replicated", "announced"].contains(&&**kind));
    assert_eq!(story, ["log-repaired", "replicated", "replicated", "announced"]);
    assert_eq!(answers(lab), ["five"; 3]);
    let [ours, cores] = ["lhr-2", "core"].map(|node| fs::read(file(lab, node, "deployments.log")).unwrap());
    assert!(ours == cores);
}

fn the_core_and_a_relay_restart(lab: &Sandbox) {
    let attachments = |node| kinds(lab, node).iter().filter(|kind| *kind == "log-attached").count();
    let followers = ["lhr", "fra", "lhr-1", "lhr-2"];
    let before = followers.map(attachments);
    canary(lab, "lhr", "six");
    let announcements = || kinds(lab, "lhr-1").iter().filter(|kind| *kind == "announced").count();
    let announced = announcements();
    for (role, node) in [("core", "core"), ("conductor", "lhr"), ("server", "lhr-1")] {
        kill(process(lab, role, node), Signal::SIGKILL).unwrap();
    }
    eventually("all have called again", || followers.into_iter().zip(before).all(|(node, n)| attachments(node) > n));
    eventually("lhr-1 announces again", || announcements() > announced);
    assert_eq!(answers(lab), ["five", "six", "six"]);
    let rollout = lab.json(&["promote", "shop"]);
    assert_eq!((&rollout["version"], live(&rollout)), (&json!(13), SERVERS.to_vec()));
    assert_eq!(answers(lab), ["six"; 3]);
}

fn a_canary_is_served_by_its_pop_alone_until_it_is_promoted_or_ended(lab: &Sandbox) {
    assert!(lab.fails(2, &["promote", "shop"]).contains("has no canary"));
    assert!(lab.fails(2, &["deploy", "shop.js", "--canary", "lhx"]).contains("no PoP `lhx`; did you mean `lhr`?"));

    let rollout = canary(lab, "LHR", "seven");
    assert_eq!((live(&rollout), &rollout["canary"]), (vec!["lhr-1", "lhr-2"], &json!("lhr")));
    assert_eq!(answers(lab), ["six", "seven", "seven"]);
    assert!(lab.ok(&["workers"]).contains("14 (canary at lhr)"));
    let newest = |command: &[&str]| {
        let rows = lab.json(command);
        let rows = rows.as_array().unwrap().last_chunk::<2>().unwrap().each_ref();
        rows.map(|row| json!([row["version"], row["action"], row["canary"], row["current"]]))
    };
    for command in [&["workers"][..], &["versions", "shop"]] {
        assert_eq!(newest(command), [json!([13, "promote", null, true]), json!([14, "deploy", "lhr", true])]);
    }

    assert!(lab.ok(&["rollback", "shop"]).contains("Ended the canary"));
    assert_eq!(answers(lab), ["six"; 3]);
    assert_eq!(newest(&["workers"])[1], json!([13, "promote", null, true]));
}

fn a_first_version_can_be_a_canary(lab: &Sandbox) {
    assert_eq!(live(&lab.json(&["delete", "shop"])), SERVERS);
    canary(lab, "fra", "eight");
    assert_eq!(answer(lab, "fra-1"), "eight");
    // Both of lhr's servers have restarted, and a route follows its announcement only once the BGP session is up.
    eventually("london is back at lhr", || lab.pop_of("london").as_deref() == Some("lhr"));
    let response = lab.json(&["request", "london", "https://shop.edge.test/"]);
    assert_eq!((&response["pop"], &response["status"]), (&json!("lhr"), &json!(404)));
    assert_eq!(lab.json(&["rollback", "shop"])["url"], Value::Null);
    assert_eq!(answer(lab, "fra-1"), answer(lab, "lhr-1"));
}

/// Deploys a `shop` that answers with `word`.
fn deploy(lab: &Sandbox, word: &str) -> Value {
    write_shop(lab, word);
    lab.json(&["deploy", "shop.js"])
}

fn canary(lab: &Sandbox, pop: &str, word: &str) -> Value {
    write_shop(lab, word);
    lab.json(&["deploy", "shop.js", "--canary", pop])
}

fn write_shop(lab: &Sandbox, word: &str) {
    lab.write("shop.js", format!("export default {{ fetch: () => new Response('{word}') }};"));
}

fn live(rollout: &Value) -> Vec<&str> {
    let mut servers: Vec<&str> =
        rollout["live"].as_array().unwrap().iter().map(|live| live["server"].as_str().unwrap()).collect();
    servers.sort_unstable();
    servers
}

/// What `shop` answers on one server, asked from inside it.
fn answer(lab: &Sandbox, server: &str) -> String {
    lab.ok(&["exec", server, "--", "curl", "-sS", "http://shop.edge.test/"])
}

fn answers(lab: &Sandbox) -> [String; 3] {
    SERVERS.map(|server| answer(lab, server))
}

fn file(lab: &Sandbox, node: &str, name: &str) -> PathBuf {
    lab.run_dir().join("tiny/nodes").join(node).join(name)
}

fn events(lab: &Sandbox, node: &str) -> Vec<Value> {
    let lines = fs::read_to_string(file(lab, node, "events.jsonl")).unwrap();
    lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn kinds(lab: &Sandbox, node: &str) -> Vec<String> {
    events(lab, node).iter().map(|event| event["kind"].as_str().unwrap().to_owned()).collect()
}

fn process(lab: &Sandbox, role: &str, node: &str) -> Pid {
    let is_it = |line: &str| line.contains(&format!(" {role} --state ")) && line.contains(&format!("--node {node} "));
    Pid::from_raw(lab.processes().into_iter().find(|(_, line)| is_it(line)).unwrap().0)
}
