//! `edgelab dashboard` on one real lab: its guards, its stream, and its page in a browser.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{EDGELAB, Sandbox, succeeded};

pub struct Dashboard {
    pub process: Child,
    pub url: String,
    host: String,
    secret: String,
}

struct Response {
    status: u16,
    head: String,
    body: BufReader<TcpStream>,
}

/// What a page knows: every update so far, laid over those before.
struct Page {
    stream: BufReader<TcpStream>,
    state: Value,
    events: Vec<Value>,
}

impl Dashboard {
    pub fn start(lab: &Sandbox) -> Self {
        Self::of(lab, &[])
    }

    /// Runs one of the scripts of tests in `dashboard/` on its page.
    pub fn browse(&self, lab: &Sandbox, script: &str) {
        let mut browser = Command::new("node");
        browser.arg(format!("{}/tests/dashboard/{script}", env!("CARGO_MANIFEST_DIR"))).current_dir(lab.path());
        browser.env("DASHBOARD_URL", &self.url).env("EDGELAB", EDGELAB).env("EDGELAB_RUN_DIR", lab.run_dir());
        succeeded(browser.env_remove("EDGELAB_LAB").output().expect("this test needs node: run `make test`"));
    }

    fn of(lab: &Sandbox, run: &[&str]) -> Self {
        let mut command = lab.command(&[&["--json", "dashboard", "--listen", "0"], run].concat());
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let printed = serde_json::Deserializer::from_reader(process.stdout.as_mut().unwrap()).into_iter().next();
        let printed: Value = printed.expect("it prints its address").unwrap();
        let url = printed["url"].as_str().unwrap().to_owned();
        let (host, secret) = url.strip_prefix("http://").unwrap().split_once("/#").unwrap();
        Self { process, host: host.into(), secret: secret.into(), url }
    }

    /// In HTTP/1.0, whose bodies are not cut into chunks.
    fn send(&self, request: &str, headers: &str, body: &str) -> Response {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let request = format!("{request} HTTP/1.0\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        stream.write_all(request.as_bytes()).unwrap();
        let (mut head, mut body) = (String::new(), BufReader::new(stream));
        while body.read_line(&mut head).unwrap() > 2 {}
        Response { status: head[9..12].parse().unwrap(), head, body }
    }

    fn own_headers(&self) -> String {
        format!("Host: {0}\r\nOrigin: http://{0}\r\nAuthorization: Bearer {1}", self.host, self.secret)
    }

    #[track_caller]
    fn call(&self, status: u16, request: &str, body: &str) -> Value {
        let response = self.send(request, &self.own_headers(), body);
        let answer = serde_json::from_reader(response.body).unwrap();
        assert_eq!(response.status, status, "{request}: {answer}");
        answer
    }

    fn open(&self) -> Page {
        Page {
            stream: self.send("GET /api/stream", &self.own_headers(), "").body,
            state: json!({}),
            events: Vec::new(),
        }
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

impl Page {
    #[track_caller]
    fn until(&mut self, what: &str, condition: impl Fn(&Value) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !condition(&self.state) {
            let mut line = String::new();
            self.stream.read_line(&mut line).unwrap();
            assert!(!line.is_empty() && Instant::now() < deadline, "it never showed that {what}: {}", self.state);
            let update: serde_json::Map<String, Value> = serde_json::from_str(&line).unwrap();
            self.events.extend(update["events"].as_array().unwrap().clone());
            self.state.as_object_mut().unwrap().extend(update);
        }
    }

    #[track_caller]
    fn until_paris_takes(&mut self, path: &[&str]) {
        let is_there = |paris: &Value| paris["path"] == json!(path) && paris["pop"] == json!(path.last());
        self.until(&format!("paris takes {path:?}"), |state| is_there(&state["clients"][0]));
    }
}

#[test]
fn it_listens_only_on_loopback_and_needs_a_lab() {
    let sandbox = Sandbox::without_root();
    for address in ["0.0.0.0:0", "[::]:0"] {
        assert!(sandbox.fails(2, &["dashboard", "--listen", address]).contains("loopback only"));
    }
    assert!(sandbox.fails(1, &["dashboard"]).contains("no lab is up"));
}

#[test]
#[ignore = "needs root"]
fn it_shows_and_drives_a_lab_for_its_own_page_alone() {
    let lab = Sandbox::with_lab("tiny");
    lab.ok(&["fault", "drain", "lhr-3"]);
    let mut dashboard = Dashboard::start(&lab);
    strangers_are_refused(&dashboard);

    let mut page = dashboard.open();
    page.until_paris_takes(&["paris", "atlantic-lhr", "lhr"]);
    let actions = page.state["actions"].as_array().unwrap();
    assert_eq!((actions.len(), &actions[0]["state"]), (1, &json!("unmeasured")), "no refused request had any effect");
    assert_eq!(page.state["faults"][0]["restore"], "restore lhr-3");
    a_click_moves_the_catchment_and_is_measured(&dashboard, &mut page);
    panels_are_what_their_commands_print(&lab, &dashboard);

    lab.ok(&["fault", "restore", "lhr"]);
    page.until("no fault is left", |state| state["faults"] == json!([]));
    page.until_paris_takes(&["paris", "atlantic-lhr", "lhr"]);

    dashboard.browse(&lab, "browser.js");

    assert!(lab.processes().iter().all(|(_, line)| !line.contains(&dashboard.secret)));
    lab.ok(&["down"]);
    page.until("the lab has gone", |state| state["gone"] == "lab `tiny` has gone");
    assert_eq!(dashboard.process.wait().unwrap().code(), Some(1));
    let log = io::read_to_string(dashboard.process.stderr.take().unwrap()).unwrap();
    assert!(log.contains("lab `tiny` has gone") && !log.contains(&dashboard.secret), "{log}");
}

#[test]
#[ignore = "needs root"]
fn what_it_says_of_the_world_is_so() {
    let lab = Sandbox::new();
    // BFD that outlasts seven tabs on two cores.
    let world = include_str!("../../topology/examples/world.yaml").lines().filter(|line| !line.starts_with("bfd:"));
    lab.write("world.yaml", Vec::from_iter(world.chain(["bfd: { interval: 300ms, multiplier: 5 }"])).join("\n"));
    lab.ok(&["up", "world.yaml", "--backend", "netns"]);
    Dashboard::start(&lab).browse(&lab, "truth.js");
}

#[test]
#[ignore = "needs the browser that `make test` installs"]
fn a_saved_run_is_replayed_with_no_lab() {
    let sandbox = Sandbox::new();
    let file = "version: 1
topology: tiny
trials: 2
duration: 2s
probes: { protocol: udp, from: paris, every: 10ms }
variants:
  calm: {}
  silent: { steps: [{ at: 1s, fault: blackhole lhr }] }";
    sandbox.write("failure.yaml", file);
    sandbox.ok(&["run", "failure.yaml", "--backend", "virtual", "--out", "run-folder"]);
    let dashboard = Dashboard::of(&sandbox, &["run-folder"]);
    dashboard.browse(&sandbox, "replay.js");
    dashboard.call(404, "POST /api/fault", r#"{"words": "cut lhr"}"#);
    assert!(sandbox.fails(2, &["dashboard", "."]).contains("not the whole folder of a run"));
}

#[test]
fn a_real_run_of_the_last_release_is_replayed() {
    let (sandbox, run) = (Sandbox::without_root(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released-run"));
    let replay = &Dashboard::of(&sandbox, &[run]).call(200, "GET /api/world", "")["replay"];
    let updates = replay["updates"].as_array().unwrap();
    let [first, last] = [&updates[0], &updates[updates.len() - 1]].map(|update| &update["clients"][0]);
    assert!(replay["simulated"] == false && first["pop"].is_string() && last["pop"] != first["pop"], "{first} {last}");
    assert_eq!(last["path"].as_array().unwrap().last(), Some(&last["pop"]));
}

fn strangers_are_refused(dashboard: &Dashboard) {
    let Dashboard { host, secret, .. } = dashboard;
    let bearer = format!("Authorization: Bearer {secret}");
    let strangers = [
        (401, format!("Host: {host}")),
        (401, format!("Host: {host}\r\nAuthorization: Bearer {}", &secret[1..])),
        (401, format!("Host: {host}\r\nCookie: secret={secret}")),
        (403, bearer.clone()),
        (403, format!("Host: localhost.example.test\r\n{bearer}")),
        (403, format!("Host: {host}\r\nOrigin: http://example.test\r\n{bearer}")),
        (403, format!("Host: {host}\r\nOrigin: http://127.0.0.1:1\r\n{bearer}")),
        (403, format!("Host: {host}\r\nOrigin: null\r\n{bearer}")),
    ];
    for (status, headers) in strangers {
        for request in ["GET /api/world", "GET /api/stream", "GET /api/deployments", "POST /api/fault"] {
            let response = dashboard.send(request, &headers, r#"{"words": "cut iad"}"#);
            assert_eq!(response.status, status, "{request}\n{headers}");
        }
    }
    let Response { status, head, body } = dashboard.send("GET /", "Host: localhost:9000", "");
    assert!(status == 200 && head.contains("default-src 'none'") && head.contains("frame-ancestors 'none'"), "{head}");
    assert!(!head.contains("set-cookie") && !head.contains("access-control"), "{head}");
    assert!(!io::read_to_string(body).unwrap().contains(secret));
    for request in ["GET /../page/index.html", "GET /api/fault", "GET /api/routes/--help", "GET /api/buckets/paris"] {
        dashboard.call(404, request, "");
    }
    let refusal = dashboard.call(400, "POST /api/fault", r#"{"words": "cut lhx"}"#);
    assert!(refusal["error"].as_str().unwrap().contains("has no node `lhx`"), "{refusal}");
    dashboard.call(400, "POST /api/fault", "cut lhr");
}

fn a_click_moves_the_catchment_and_is_measured(dashboard: &Dashboard, page: &mut Page) {
    let world = dashboard.call(200, "GET /api/world", "");
    let lhr = world["nodes"].as_array().unwrap().iter().find(|node| node["name"] == "lhr").unwrap();
    let applied = dashboard.call(200, "POST /api/fault", &json!({ "words": lhr["faults"][0] }).to_string());
    assert_eq!(applied["command"], "edgelab --lab tiny fault blackhole lhr");
    page.until_paris_takes(&["paris", "atlantic-lhr", "atlantic-iad", "iad"]);
    page.until("the outage is over", |state| state["actions"][1]["outages"][0]["to_pop"] == "iad");
    let outage = &page.state["actions"][1]["outages"][0];
    assert!(outage["client"] == "paris" && outage["outage_ms"].as_f64() > Some(0.0), "{outage}");
    assert!(page.events.iter().any(|event| event["node"] == "atlantic-lhr" && event["kind"] == "bfd-down"));
    let broken = &page.state["faults"][1]["links"][0];
    assert!(world["links"].as_array().unwrap().iter().any(|link| link["name"] == *broken), "{broken}");
}

fn panels_are_what_their_commands_print(lab: &Sandbox, dashboard: &Dashboard) {
    let panels = [("routes/atlantic-iad", "192.0.2.0/24"), ("buckets/iad", "iad-1"), ("deployments", "hello")];
    for (path, mention) in panels {
        let panel = dashboard.call(200, &format!("GET /api/{path}"), "");
        let printed = lab.json(&Vec::from_iter(panel["command"].as_str().unwrap().split(' ').skip(1)));
        assert!([&panel["data"], &printed].iter().all(|json| json.to_string().contains(mention)), "{panel}");
    }
}
