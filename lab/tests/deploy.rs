//! A Worker's life in one real lab: deployed, refused, tried at one PoP, rolled back and deleted, while parts of the lab fail.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually};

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
#[ignore = "needs root"]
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

#[test]
#[ignore = "needs root"]
fn what_is_private_stays_private() {
    let lab = Sandbox::new();
    lab.write("lab.yaml", TOPOLOGY);
    lab.ok(&["up", "lab.yaml", "--backend", "netns"]);

    secrets_are_set_on_purpose_and_outlive_deployments(&lab);
    a_secret_leaves_every_node_and_no_rollback_brings_it_back(&lab);
    a_worker_without_workers_dev_has_only_its_routes_and_bindings(&lab);
    a_client_cannot_speak_for_the_edge(&lab);
}

fn secrets_are_set_on_purpose_and_outlive_deployments(lab: &Sandbox) {
    fs::create_dir(lab.path().join("shop")).unwrap();
    let config = "name = 'shop'\nmain = 'index.js'\nvars.MODE = 'live'\nsecrets.required = ['TOKEN']\n[env.test]";
    lab.write("shop/wrangler.toml", config);
    lab.write("shop/.env", "MODE=hush-debug\nTOKEN=hush-local\nACCOUNT=hush-account");
    // Its global scope needs the secret, so the check before a deployment must have it too.
    let script = "import { env } from 'cloudflare:workers';
        if (env.TOKEN.endsWith('bad')) throw new Error(`cannot use ${env.TOKEN}`);
        export default { fetch: () => new Response(Object.values(env).sort().join(' ')) };";
    lab.write("shop/index.js", script);
    assert!(lab.fails(2, &["deploy", "shop"]).contains("requires secrets that are not set: TOKEN"));
    lab.write("keys", "TOKEN=hush-bad");
    let error = lab.fails(2, &["deploy", "shop", "--secrets-file", "keys"]);
    assert!(error.contains("cannot use [the secret TOKEN]") && !error.contains("hush"), "{error}");

    assert!(put(lab, &["TOKEN", "--config", "shop"], "hush-one \r\n").status.success());
    assert!(put(lab, &["STAGED", "--config", "shop", "--env", "test"], "hush-test").status.success());
    assert_eq!(
        lab.json(&["secret", "list", "--name", "shop-test"]),
        json!([{ "name": "STAGED", "type": "secret_text" }])
    );
    lab.write("keys", "OTHER=hush-other");
    lab.ok(&["deploy", "shop", "--secrets-file", "keys"]);
    lab.ok(&["deploy", "shop"]);
    assert_eq!(answers(lab), ["hush-one hush-other live"; 3]);
    assert_eq!(lab.ok(&["secret", "list", "--name", "shop"]), "OTHER\nTOKEN\n");
    assert_eq!(holders(lab, "hush-account"), [""; 0]);
    let logs = ["core", "fra", "fra-1", "lhr", "lhr-1", "lhr-2"].map(|node| format!("{node}/deployments.log"));
    assert_eq!(holders(lab, "hush"), logs);

    for (args, value) in [(&["TOKEN"][..], "\n"), (&["TOKEN", "hush-typed"], "x"), (&["TOKEN=hush-typed"], "x")] {
        assert_eq!(put(lab, &[args, &["--name", "shop"]].concat(), value).status.code(), Some(2), "{args:?}");
    }
    assert!(lab.fails(2, &["secret", "delete", "TOKN", "--name", "shop"]).contains("has no secret `TOKN`"));
    assert!(lab.fails(2, &["secret", "list"]).contains("--name"));
}

fn a_secret_leaves_every_node_and_no_rollback_brings_it_back(lab: &Sandbox) {
    lab.ok(&["fault", "isolate", "fra"]);
    lab.ok(&["fault", "crash", "lhr-2"]);
    assert!(put(lab, &["TOKEN", "--name", "shop"], "hush-two").status.success());
    assert_eq!(live(&lab.json(&["secret", "delete", "OTHER", "--name", "shop"])), ["lhr-1"]);
    assert_eq!(holders(lab, "hush-o"), ["fra", "fra-1", "lhr-2"].map(|node| format!("{node}/deployments.log")));
    assert_eq!([answer(lab, "fra-1"), answer(lab, "lhr-1")], ["hush-one hush-other live", "hush-two live"]);

    lab.ok(&["fault", "restore", "fra"]);
    lab.ok(&["fault", "restore", "lhr-2"]);
    eventually("every node has lost them", || holders(lab, "hush-o").is_empty());
    eventually("a rollback reaches every server", || live(&lab.json(&["rollback", "shop"])) == SERVERS);
    assert_eq!(answers(lab), ["hush-two live"; 3]);
    assert!(lab.ok(&["delete", "shop"]).contains("Its secrets are gone"));
    assert_eq!(holders(lab, "hush-two"), [""; 0]);
}

fn a_worker_without_workers_dev_has_only_its_routes_and_bindings(lab: &Sandbox) {
    write_shop(lab, "inside");
    lab.write("shop.toml", "name = 'shop'\nmain = 'shop.js'\nworkers_dev = false\nroute = 'door.edge.test/*'");
    assert_eq!(lab.json(&["deploy", "shop.toml"])["url"], Value::Null);
    assert!(!lab.ok(&["workers"]).contains("shop.edge.test"));
    let script = "export default { async fetch({ url }, env) {
        const [bound, named] = [await env.SHOP.fetch(url), await fetch('http://shop.edge.test/')];
        return new Response(`${await bound.text()} ${named.status}`);
    } };";
    lab.write("front.js", script);
    lab.write("front.toml", "name = 'front'\nmain = 'front.js'\nservices = [{ binding = 'SHOP', service = 'shop' }]");
    lab.ok(&["deploy", "front.toml"]);
    let get = |host| lab.ok(&["exec", "lhr-1", "--", "curl", "-sS", &format!("http://{host}.edge.test/")]);
    assert_eq!([get("door"), get("front")], ["inside", "inside 404"]);
    assert!(["shop", "SHOP"].into_iter().all(|host| get(host).starts_with("No Worker serves")));
}

fn a_client_cannot_speak_for_the_edge(lab: &Sandbox) {
    lab.write("echo.js", "export default { fetch: (request) => Response.json(Object.fromEntries(request.headers)) };");
    lab.ok(&["deploy", "echo.js"]);
    let names = "X-Forwarded-Proto X-Forwarded-For X-Forwarded-Host X-Real-IP True-Client-IP Forwarded CF-Connecting-IP \
        CF-Connecting-IPv6 CF-IPCountry CF-Visitor CF-Ray CF-Worker CF-Placement CF-Access-Authenticated-User-Email";
    let claims: Vec<String> = names.split(' ').map(|name| format!("-H{name}: forged")).collect();
    for scheme in ["http", "https"] {
        let url = format!("{scheme}://echo.edge.test/");
        let mut curl = vec!["exec", "london", "--", "curl", "-sS", "-HCDN-Loop: edgelab; loops=16; proof=forged", &url];
        curl.extend(claims.iter().map(String::as_str));
        let seen = lab.ok(&curl);
        assert!(!seen.contains("forged"), "{seen}");
        let seen: Value = serde_json::from_str(&seen).unwrap();
        assert_eq!([&seen["x-forwarded-proto"], &seen["cf-ipcountry"]], [scheme, "GB"]);
        assert_eq!(seen["cf-visitor"], json!({ "scheme": scheme }).to_string());
        assert_eq!([&seen["x-real-ip"], &seen["x-forwarded-for"]], [&seen["cf-connecting-ip"]; 2]);
    }
}

/// Runs `secret put`, which must never show a value.
fn put(lab: &Sandbox, args: &[&str], value: &str) -> Output {
    let (input, mut writer) = std::io::pipe().unwrap();
    writer.write_all(value.as_bytes()).unwrap();
    drop(writer);
    let output = lab.command(&[&["secret", "put"], args].concat()).stdin(input).output().unwrap();
    assert!(!format!("{output:?}").contains("hush"), "{output:?}");
    output
}

/// The files of all nodes that have this text.
fn holders(lab: &Sandbox, text: &str) -> Vec<String> {
    let nodes = lab.run_dir().join("tiny/nodes");
    let files = glob::glob(&format!("{}/**/*", nodes.display())).unwrap().flatten().filter(|path| path.is_file());
    let holds = |path: &PathBuf| fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text));
    files.filter(holds).map(|path| path.strip_prefix(&nodes).unwrap().display().to_string()).collect()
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
    lab.write("keys.json", json!({ "TOKEN": SECRET }).to_string());
    let script = "export default { fetch(_, env) { console.log('asked'); return new Response(env.TOKEN); } };";
    lab.write("api/index.js", script);
    let output = lab.run(&["deploy", "api", "--secrets-file", "keys.json"]);
    let mut printed = String::from_utf8_lossy(&output.stderr).into_owned() + &crate::harness::succeeded(output);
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
    assert!(lab.ok(&["rollback", "shop"]).contains("back to version 3, as version 7"));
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
    kill(process(lab, "agent", "fra-1"), Signal::SIGKILL).unwrap();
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
    for (role, node) in [("core", "core"), ("conductor", "lhr"), ("agent", "lhr-1")] {
        kill(process(lab, role, node), Signal::SIGKILL).unwrap();
    }
    eventually("all have called again", || followers.into_iter().zip(before).all(|(node, n)| attachments(node) > n));
    eventually("lhr-1 announces again", || announcements() > announced);
    assert_eq!(answers(lab), ["five", "six", "six"]);
    let rollout = lab.json(&["promote", "shop"]);
    assert_eq!((&rollout["version"], live(&rollout)), (&json!(14), SERVERS.to_vec()));
    assert_eq!(answers(lab), ["six"; 3]);
}

fn a_canary_is_served_by_its_pop_alone_until_it_is_promoted_or_ended(lab: &Sandbox) {
    assert!(lab.fails(2, &["promote", "shop"]).contains("has no canary"));
    assert!(lab.fails(2, &["deploy", "shop.js", "--canary", "lhx"]).contains("no PoP `lhx`; did you mean `lhr`?"));

    let rollout = canary(lab, "LHR", "seven");
    assert_eq!((live(&rollout), &rollout["canary"]), (vec!["lhr-1", "lhr-2"], &json!("lhr")));
    assert_eq!(answers(lab), ["six", "seven", "seven"]);
    assert!(lab.ok(&["workers"]).contains("15 (canary at lhr)"));
    let newest = |command: &[&str]| {
        let rows = lab.json(command);
        let rows = rows.as_array().unwrap().last_chunk::<2>().unwrap().each_ref();
        rows.map(|row| json!([row["version"], row["action"], row["canary"], row["current"]]))
    };
    for command in [&["workers"][..], &["versions", "shop"]] {
        assert_eq!(newest(command), [json!([14, "promote", null, true]), json!([15, "deploy", "lhr", true])]);
    }

    assert!(lab.ok(&["rollback", "shop"]).contains("Ended the canary"));
    assert_eq!(answers(lab), ["six"; 3]);
    assert_eq!(newest(&["workers"])[1], json!([14, "promote", null, true]));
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
