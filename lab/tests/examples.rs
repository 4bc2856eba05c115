//! The shipped Workers, and experiments that deploy Workers, through real labs.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually};

const WORKERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../workers");

fn body(response: &Value) -> Value {
    serde_json::from_str(response["body"].as_str().unwrap()).unwrap_or_else(|_| panic!("{response:#}"))
}

#[test]
#[ignore = "needs root"]
fn each_example_does_what_it_says() {
    let sandbox = Sandbox::new();
    let origin = "origins:\n  home: { at: lhr, transit: [atlantic], hosts: [origin.test] }";
    sandbox.write("lab.yaml", format!("{}\n{origin}", include_str!("../../topology/examples/tiny.yaml")));
    sandbox.ok(&["up", "lab.yaml", "--backend", "netns"]);
    assert!(fs::exists(format!("{WORKERS}/primes/primes.wasm")).unwrap(), "run `make build` for primes.wasm");
    for example in ["geography", "user-cache", "primes"] {
        sandbox.ok(&["deploy", &format!("{WORKERS}/{example}")]);
    }
    let get = |client, url, more: &[&str]| sandbox.json(&[&["request", client, url], more].concat());

    let [paris, boston] = ["paris", "boston"].map(|client| body(&get(client, "https://geography.edge.test/", &[])));
    assert_eq!((&paris["colo"], &paris["warehouse"]["name"]), (&json!("LHR"), &json!("Rotterdam")));
    assert_eq!((&boston["country"], &boston["warehouse"]["name"]), (&json!("US"), &json!("Newark")));
    assert!((250..400).contains(&boston["warehouse"]["km"].as_u64().unwrap()), "{boston}");
    assert_ne!(paris["localTime"], boston["localTime"]);

    // The origin answers with the request that it was sent.
    let url = "https://user-cache.edge.test/inbox";
    let inbox = |token| {
        let response = get("paris", url, &["-H", &format!("Authorization: {token}")]);
        assert_eq!(body(&response)["headers"]["authorization"], token);
        response["headers"]["x-cache"].clone()
    };
    assert_eq!(inbox("Bearer ann"), "miss");
    eventually("Ann's page is cached", || inbox("Bearer ann") == "hit");
    assert_eq!(inbox("Bearer bob"), "miss");
    assert_eq!(get("paris", url, &[])["status"], 401);

    assert_eq!(body(&get("paris", "https://primes.edge.test/?below=10000", &[]))["primes"], 1229);
    assert_eq!(get("paris", "https://primes.edge.test/?below=-1", &[])["status"], 400);
}

/// It counts its isolate's requests, and gives back the method and the body.
const COUNTER: &str = r#"let count = 0;
export default { async fetch(request, env) {
  const headers = { "x-count": ++count, "x-saw": `${env.WHO} ${request.method} ${await request.text()}` };
  return new Response("", { headers });
} };"#;

const EXPERIMENT: &str = "version: 1
topology: tiny
settings: { pops: { lhr: { servers: 1, transit: [atlantic] } } }
tolerance: { p99: 10s, max: 10s }
trials: 2
duration: 200ms
workers: { path: counter.js, vars: { WHO: me } }
probes:
  - { name: put, from: paris, protocol: h2, connection: kept, every: 50ms, timeout: 10s,
      url: 'https://counter.edge.test/', method: put, body: '=1', labels: x-saw, figures: x-count }
  - { name: late, from: paris, protocol: h1, every: 1s, timeout: 10s, url: 'https://late.edge.test/', labels: status }
steps: { at: 199ms, deploy: { path: subjects/versioned.js, name: late } }
awake: true
baseline: { node_processes: 2 }
expect:
  - { probe: put, failed_at_most: 0, label_at_end: { x-saw: me PUT =1 } }
  - { rollout_overhead_below: 60s }
";

#[test]
#[ignore = "needs root"]
fn an_experiment_deploys_for_each_trial_and_repeats_from_its_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("counter.js", COUNTER);
    sandbox.write("own.yaml", EXPERIMENT);
    let first = sandbox.json(&["run", "own.yaml", "--out", "first"]);
    fs::remove_file(sandbox.path().join("counter.js")).unwrap();
    for summary in [first, sandbox.json(&["run", "first", "--out", "second"])] {
        // Each trial met a new isolate, and opening the connection sent it nothing.
        let count = &summary["figures"][0];
        assert_eq!([&count["count"], &count["min"], &count["max"]], [&json!(8), &json!(1.0), &json!(4.0)]);
        let rollout = &summary["rollouts"][0];
        assert_eq!((&rollout["server"], rollout["bytes"].as_u64().unwrap() / 1000), (&json!("lhr-1"), 10));
        assert!(rollout["live_ms"]["low"].as_f64() >= rollout["path_ms"].as_f64(), "{rollout}");
        let node = &summary["baselines"][0];
        assert!(node["start_ms"]["low"].as_f64() > Some(0.0) && node["private_mb"].as_f64() > Some(1.0), "{node}");
    }

    let drawn = |folder: &str| fs::read_to_string(sandbox.path().join(folder).join("report.html")).unwrap();
    let can_poll = fs::read_to_string("/sys/devices/system/cpu/cpuidle/current_driver").is_ok_and(|it| it != "none\n");
    assert_eq!(drawn("first").contains("kept awake"), can_poll && fs::exists("/dev/cpu_dma_latency").unwrap());
    sandbox.ok(&["report", "first", "--out", "again"]);
    assert!(drawn("first").contains("x-saw: me PUT =1") && drawn("first") == drawn("again"));
}

const WITH_SECRETS: &str = "version: 1
topology: tiny
settings: { pops: { lhr: { servers: 1, transit: [atlantic] } } }
tolerance: { p99: 10s, max: 10s }
duration: 200ms
trials: 2
probes: { from: paris, protocol: h1, every: 1s, timeout: 10s, url: 'https://vault.edge.test/', labels: x-length }
variants:
  given: { workers: { path: vault.js, secrets_file: keys } }
  none: { workers: vault.js }
expect:
  - { variant: given, label_at_end: { x-length: 9 } }
  - { variant: none, label_at_end: { x-length: 0 } }
";

#[test]
#[ignore = "needs root"]
fn an_experiments_secrets_stay_in_their_variant_and_out_of_its_folder() {
    let sandbox = Sandbox::new();
    let script =
        "export default { fetch: (_, { KEY = '' }) => new Response('', { headers: { 'x-length': KEY.length } }) };";
    sandbox.write("vault.js", script);
    sandbox.write("keys", "KEY=hush-hush");
    sandbox.write(".dev.vars", "KEY=hush-for-dev");
    sandbox.write("own.yaml", WITH_SECRETS);
    assert!(!sandbox.ok(&["run", "own.yaml", "--out", "out"]).contains("hush"));
    let files = glob::glob(&format!("{}/out/**/*", sandbox.path().display())).unwrap().flatten();
    let kept: Vec<u8> = files.filter(|path| path.is_file()).flat_map(|path| fs::read(path).unwrap()).collect();
    let kept = String::from_utf8_lossy(&kept);
    assert!(kept.contains("x-length") && !kept.contains("hush"));
    assert!(sandbox.fails(2, &["run", "out", "--out", "again"]).contains("the secrets of `vault` (KEY)"));
}

#[test]
fn a_worker_that_is_missing_or_does_not_start_is_bad_input() {
    let sandbox = Sandbox::without_root();
    sandbox.write("own.yaml", EXPERIMENT.replace("versioned", "versoned"));
    let report = sandbox.fails(2, &["check", "own.yaml"]);
    assert!(report.contains("no counter.js beside") && report.contains("`subjects/versioned.js`?"), "{report}");

    sandbox.write("own.yaml", EXPERIMENT);
    sandbox.write("counter.js", format!("\n\nnothing();\n{COUNTER}"));
    let report = sandbox.fails(2, &["run", "own.yaml", "--out", "out"]);
    assert!(report.contains("counter.js:3") && !sandbox.path().join("out").exists(), "{report}");
}
