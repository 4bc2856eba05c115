//! Packages from npm that lean on Node, under `edgelab dev`. The Worker is `apps/packages`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::Sandbox;
use crate::harness::served::{Answer, Place, in_repository};

/// A server on loopback: its address, and the body of each request that it gets.
fn collector() -> (String, Receiver<String>) {
    let (listener, (sender, bodies)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(|stream| BufReader::new(stream.unwrap())) {
            let head: Vec<_> =
                stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length =
                head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            sender.send(std::io::read_to_string(stream.by_ref().take(length.unwrap())).unwrap()).unwrap();
            stream.get_mut().write_all(b"HTTP/1.0 200 OK\r\n\r\n{}").unwrap();
        }
    });
    (address, bodies)
}

#[test]
fn packages_that_need_node_run_unmodified() {
    let sandbox = Sandbox::without_root();
    let served = Place::Dev.serve(&sandbox, &in_repository("lab/tests/apps/packages"));
    let ask = |path: &str, args: &[&str]| served.curl(&format!("http://packages.test{path}"), args);

    let made = ask("/express/z%C3%A9?a=1", &["--json", "[1]"]);
    made.is(201, json!({ "params": { "name": "zé" }, "query": { "a": "1" }, "body": [1] }));
    assert_eq!(
        [made.header("set-cookie"), ask("/express/away", &[]).header("location")],
        ["a=b; Path=/", "/elsewhere"]
    );
    assert_eq!([ask("/express/a", &["--json", "{"]).status, ask("/express", &[]).status], [400, 404]);

    ask("/ajv", &["--json", r#"{"name": 1}"#]).is(200, json!(true));
    ask("/ajv", &["--json", "{}"]).is(200, json!("must have required property 'name'"));
    ask("/hono/a", &[]).is(200, json!("/hono/a"));
    ask("/jwt", &[]).is(200, json!([["HS256", "RS256", "PS256", "ES256"], "JsonWebTokenError: invalid signature"]));
    a_user_signs_up_and_in(ask);
    errors_and_spans_reach_a_collector(ask);
}

fn a_user_signs_up_and_in(ask: impl Fn(&str, &[&str]) -> Answer) {
    let send = |path, password| {
        let user = json!({ "name": "Ada", "email": "ada@a.test", "password": password }).to_string();
        ask(path, &["--json", &user, "--header", "origin: http://packages.test"])
    };
    assert_eq!(send("/auth/sign-up/email", "long enough").json()["user"]["name"], "Ada");
    assert_eq!(send("/auth/sign-in/email", "another guess").status, 401);
    let signed_in = send("/auth/sign-in/email", "long enough");
    let cookie = signed_in.header("set-cookie").split(';').next().unwrap();
    assert_eq!(ask("/auth/get-session", &["--cookie", cookie]).json()["user"]["email"], "ada@a.test");
}

fn errors_and_spans_reach_a_collector(ask: impl Fn(&str, &[&str]) -> Answer) {
    let (address, bodies) = collector();
    let next = || bodies.recv_timeout(Duration::from_secs(60)).unwrap();

    ask(&format!("/telemetry?collector={address}"), &[]).is(200, json!("traced"));
    let span =
        |_| serde_json::from_str::<Value>(&next()).unwrap()["resourceSpans"][0]["scopeSpans"][0]["spans"][0].take();
    let mut spans = [1, 2].map(span);
    spans.sort_by_key(|span| span["name"].to_string());
    let [inner, outer] = spans;
    assert_eq!((&inner["name"], &inner["parentSpanId"]), (&json!("inner"), &outer["spanId"]));

    ask(&format!("/sentry?collector={address}"), &[]).is(200, json!("captured"));
    let envelope = next();
    assert!(envelope.contains(r#""type":"Error","value":"on purpose""#), "{envelope}");
}
