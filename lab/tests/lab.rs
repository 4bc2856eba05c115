//! A running lab, used as the README says.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::{Sandbox, eventually};

#[test]
#[ignore = "needs root"]
fn curl_reaches_the_nearest_pop_in_both_families() {
    let lab = Sandbox::with_lab("tiny");
    for (client, colo) in [("paris", "colo=LHR"), ("boston", "colo=IAD")] {
        for (family, ip) in [("-4", "ip=198."), ("-6", "ip=2001:db8:")] {
            let trace = lab.ok(&["exec", client, "--", "curl", "-sS", family, "https://hello.edge.test/cdn-cgi/trace"]);
            assert!(trace.lines().any(|line| line == colo), "{trace}");
            assert!(trace.lines().any(|line| line.starts_with(ip)), "{trace}");
        }
    }
    assert_eq!(
        lab.json(&["status"]),
        serde_json::json!([{"name": "tiny", "backend": "netns", "state": "running", "nodes": 12}])
    );
    assert!(lab.ok(&["routes", "atlantic-lhr"]).contains("192.0.2.0/24"));
    assert!(lab.ok(&["logs", "lhr"]).contains("to_atlantic_lhr"));
    assert!(lab.fails(2, &["logs", "pariss"]).contains("did you mean `paris`?"));
    assert!(lab.ok(&["doctor"]).contains("BIRD"));
}

#[test]
#[ignore = "needs root"]
fn a_worker_answers_every_protocol_and_knows_the_clients_place() {
    let lab = Sandbox::with_lab("tiny");
    for protocol in ["h1", "h2", "h3"] {
        let response = lab.json(&["request", "paris", "https://hello.edge.test/", "--protocol", protocol]);
        assert_eq!((&response["status"], &response["pop"]), (&200.into(), &"lhr".into()), "{response}");
        assert!(response["body"].as_str().unwrap().contains("Paris"), "{response}");
    }
}

#[test]
#[ignore = "needs root"]
fn xdp_spreads_flows_over_a_pops_servers_in_native_mode() {
    let lab = Sandbox::with_lab("tiny");
    assert!(lab.ok(&["exec", "lhr-2", "--", "ip", "link", "show", "eth1"]).contains(" xdp "));
    let mut curl = vec!["exec", "paris", "--", "curl", "-sS", "-H", "Connection: close"];
    curl.extend(["http://hello.edge.test/cdn-cgi/trace"; 60]);
    let traces = lab.ok(&curl);
    for server in ["fl=lhr-1", "fl=lhr-2", "fl=lhr-3"] {
        assert!(traces.contains(server), "{traces}");
    }
}

#[test]
#[ignore = "needs root"]
fn the_world_is_as_the_model_predicts() {
    let lab = Sandbox::with_lab("world");
    let (measured, predicted) = (lab.json(&["catchment"]), lab.json(&["predict", "world"]));
    assert_eq!(measured.as_array().unwrap().len(), 6);
    for (measured, predicted) in measured.as_array().unwrap().iter().zip(predicted.as_array().unwrap()) {
        assert_eq!((&measured["client"], &measured["pop"]), (&predicted["client"], &predicted["pop"]));
        // A busy machine can only add to a round trip. How little it adds is for `make bench`.
        assert!(measured["rtt_ms"].as_f64().unwrap() > predicted["rtt_ms"].as_f64().unwrap() - 0.1);
    }
    for (from, url) in
        [("auckland", "https://origin.test/"), ("sin-1", "http://origin.test/"), ("core", "http://syd-1/cdn-cgi/trace")]
    {
        lab.ok(&["exec", from, "--", "curl", "-sS", "--fail", "--max-time", "20", url]);
    }
}

/// A busy machine slows some answers. A lab that adds delay of its own, or a round trip, slows even the fastest.
#[test]
#[ignore = "needs root"]
fn the_fastest_answers_take_little_longer_than_their_links() {
    let lab = Sandbox::with_lab("tiny");
    lab.ok(&["fault", "withdraw", "lhr"]);
    eventually("paris crosses the Atlantic", || lab.pop_of("paris").as_deref() == Some("iad"));
    let links_ms = lab.json(&["predict", "tiny", "--without", "lhr"])[0]["rtt_ms"].as_f64().unwrap();
    let at_best = |what: &str, round_trips: f64, time_ms: &dyn Fn() -> Option<f64>| {
        eventually(&format!("{what} takes under {round_trips} round trips of {links_ms} ms"), || {
            dbg!(time_ms()).is_some_and(|time_ms| time_ms < round_trips * links_ms)
        });
    };
    at_best("an echo", 1.1, &|| lab.json(&["catchment"])[0]["rtt_ms"].as_f64());
    for (protocol, round_trips) in [("h1", 3.3), ("h2", 3.3), ("h3", 2.3)] {
        let request = ["request", "paris", "https://hello.edge.test/", "--protocol", protocol];
        at_best(protocol, round_trips, &|| lab.json(&request)["total_ms"].as_f64());
    }
}

#[test]
#[ignore = "needs root"]
fn exec_passes_on_streams_status_and_signals() {
    let lab = Sandbox::with_lab("tiny");
    let mut command = lab.command(&["exec", "paris", "--", "sh", "-c", "cat; uname -n >&2; ls -d run; exit 7"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"$(text) stays text\n").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(7), &b"paris\n"[..]));
    assert_eq!(output.stdout, b"$(text) stays text\nrun\n");

    assert!(lab.fails(127, &["exec", "paris", "--", "no-such-program"]).contains("no-such-program"));
    // curl's 6: names resolve only inside the lab.
    lab.fails(6, &["exec", "paris", "--", "curl", "-sS", "http://elsewhere.invalid/"]);

    for (signal, status) in [(Signal::SIGTERM, Some(143)), (Signal::SIGKILL, None)] {
        let mut command = lab.command(&["exec", "paris", "--", "sh", "-c", "echo started; exec sleep 600"]);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "started");
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), status);
        assert!(lines.next().is_none(), "the command has gone, and its end of the pipe with it");
    }
}

#[test]
#[ignore = "needs root"]
fn each_fault_moves_the_catchment_and_restore_brings_it_back() {
    let lab = Sandbox::with_lab("tiny");
    let lands_in =
        |pop: Option<&str>| eventually(&format!("paris lands in {pop:?}"), || lab.pop_of("paris").as_deref() == pop);
    for (verb, target, pop) in [
        ("withdraw", "lhr", Some("iad")),
        ("cut", "lhr", Some("iad")),
        ("blackhole", "atlantic-lhr:lhr", Some("iad")),
        ("cut", "paris:atlantic-lhr", None),
    ] {
        lab.ok(&["fault", verb, target]);
        lands_in(pop);
        lab.ok(&["fault", "restore", target]);
        lands_in(Some("lhr"));
    }

    lab.ok(&["fault", "cut", "lhr-1"]);
    lab.ok(&["fault", "withdraw", "lhr-2"]);
    let mut curl = vec!["exec", "paris", "--", "curl", "-s", "--max-time", "0.3", "-H", "Connection: close"];
    curl.extend(["http://hello.edge.test/cdn-cgi/trace"; 20]);
    eventually("the last server takes every flow", || {
        String::from_utf8_lossy(&lab.run(&curl).stdout).matches("fl=lhr-3").count() == 20
    });

    assert!(lab.fails(2, &["fault", "blakhole", "lhr"]).contains("did you mean `blackhole`?"));
    assert!(lab.fails(2, &["fault", "cut", "lhr:iad"]).contains("no link joins"));
}
