//! The steering table in a real lab, through the commands that show and change it.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually};

/// One field of each server, from `edgelab steering`.
fn column(steering: &Value, pointer: &str) -> Vec<u64> {
    let field = |server: &Value| server.pointer(pointer).and_then(Value::as_u64).unwrap();
    steering["servers"].as_array().unwrap().iter().map(field).collect()
}

/// The server that answers a new connection from this port of `paris`.
fn server_for(sandbox: &Sandbox, family: &str, port: &str) -> String {
    let url = "http://hello.edge.test/cdn-cgi/trace";
    let trace = sandbox.ok(&["exec", "paris", "--", "curl", "-sS", "-m", "30", family, "--local-port", port, url]);
    trace.lines().find_map(|line| line.strip_prefix("fl=")).unwrap().to_owned()
}

/// Opens 30 connections. After each line of input, it asks on all of them and prints who answered.
const HOLD_CONNECTIONS: &str = r#"
    for _ in {1..30}; do exec {fd}<>/dev/tcp/192.0.2.1/80; fds+=($fd); done
    while read -r; do
        for fd in ${fds[@]}; do printf 'GET /cdn-cgi/trace HTTP/1.1\r\nHost: a\r\n\r\n' >&$fd; done
        for fd in ${fds[@]}; do
            until [[ $line == fl=* ]]; do read -r -t 30 -u $fd line || exit 1; done
            printf '%s ' $line; line=
        done
        echo
    done"#;

/// Gives what asks on each connection. When that is dropped, they are all closed.
pub fn hold_connections(sandbox: &Sandbox, client: &str) -> impl FnMut() -> String + use<> {
    let mut holder = sandbox.command(&["exec", client, "--", "bash", "-c", HOLD_CONNECTIONS]);
    let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (holder.stdin.take().unwrap(), BufReader::new(holder.stdout.take().unwrap()).lines());
    std::thread::spawn(move || holder.wait());
    move || {
        writeln!(input).unwrap();
        output.next().expect("a connection broke").unwrap()
    }
}

#[test]
#[ignore = "needs root"]
fn weights_move_new_flows_and_break_no_connection() {
    let sandbox = Sandbox::with_lab("tiny");
    let mut ask = hold_connections(&sandbox, "paris");
    let before = ask();
    assert!(before.contains("lhr-1") || before.contains("lhr-2"), "{before}");

    sandbox.ok(&["weight", "lhr-1", "0"]);
    assert_eq!(column(&sandbox.json(&["weight", "lhr-2", "0"]), "/weight"), [0, 0, 1]);
    assert_eq!(ask(), before);
    assert!(column(&sandbox.json(&["steering", "lhr"]), "/counters/second_hop").iter().sum::<u64>() > 0);
    drop(ask);
    let buckets = || column(&sandbox.json(&["steering", "lhr"]), "/buckets");
    eventually("lhr-3 has every bucket", || buckets() == [0, 0, 1024]);
    assert_eq!(server_for(&sandbox, "-4", "20000"), "lhr-3");

    sandbox.ok(&["weight", "lhr-1", "3"]);
    for (pid, _) in sandbox.processes().iter().filter(|(_, line)| line.contains(" conductor ")) {
        kill(Pid::from_raw(*pid), Signal::SIGKILL).unwrap();
    }
    assert_ne!(server_for(&sandbox, "-4", "20001"), "lhr-2");
    eventually("the conductor is back", || sandbox.run(&["steering", "lhr"]).status.success());
    assert!(sandbox.ok(&["logs", "lhr"]).contains("SIGKILL"));
    eventually("the weights still hold", || buckets() == [768, 0, 256]);
}

#[test]
#[ignore = "needs root"]
fn explain_names_the_server_that_answers() {
    let sandbox = Sandbox::with_lab("tiny");
    assert!(sandbox.ok(&["exec", "lhr-1", "--", "ip", "link"]).contains("xdp"));
    for (port, ipv6) in (20000..20012).map(|port| (port.to_string(), port % 2 == 1)) {
        let question = ["explain", "paris", "--pop", "lhr", "--port", "80", "--source-port", &port, "-6"];
        let explained = sandbox.json(&question[..question.len() - usize::from(!ipv6)]);
        assert_eq!(explained["server"], server_for(&sandbox, if ipv6 { "-6" } else { "-4" }, &port));
    }
    assert_eq!(sandbox.json(&["explain", "boston"])["server"], "iad-1");
    assert!(sandbox.ok(&["explain", "paris", "--cid", "0bffff000000000000000000"]).contains("no server of lhr"));

    for weight in ["3", "1", "0", "2", "1", "5", "1"] {
        assert_eq!(sandbox.json(&["weight", "lhr-1", weight])["settled"], true);
    }

    assert!(sandbox.fails(2, &["steering", "lrh"]).contains("no PoP `lrh`"));
    assert!(sandbox.fails(2, &["weight", "lhr", "1"]).contains("not a server"));
    assert!(sandbox.fails(2, &["explain", "paris", "--cid", "0g"]).contains("hexadecimal"));
    assert!(sandbox.fails(2, &["explain", "paris", "--cid", "0b", "--protocol", "tcp"]).contains("UDP"));
}

#[test]
#[ignore = "needs root"]
fn under_ecmp_no_program_is_attached_and_the_router_follows_the_weights() {
    let sandbox = Sandbox::new();
    let write = |weights: [u16; 3]| {
        let tiny = include_str!("../../topology/examples/tiny.yaml");
        let weighted = tiny.replace("servers: 3", &format!("servers: 3, weights: {weights:?}"));
        sandbox.write("ecmp.yaml", weighted + "\nsteering: ecmp\n");
    };
    write([9, 1, 0]);
    sandbox.ok(&["up", "ecmp.yaml", "--backend", "netns"]);
    assert!(!sandbox.ok(&["exec", "lhr-1", "--", "ip", "link"]).contains("xdp"));
    assert!(server_for(&sandbox, "-4", "20000").starts_with("lhr-"));
    assert_eq!(sandbox.json(&["steering", "lhr"])["servers"][0]["counters"], json!({}));
    assert_eq!(sandbox.json(&["explain", "paris"])["server"], Value::Null);

    // Of 400 connections. The margin is four standard deviations.
    let url = "http://hello.edge.test/cdn-cgi/trace?[1-400]";
    let await_shares = |wanted: [usize; 3]| {
        for family in ["-4", "-6"] {
            eventually(&format!("{family} is shared as {wanted:?}"), || {
                let curl = ["curl", "-sZm10", "--parallel-immediate", family, "-HConnection: close", url];
                let output = sandbox.run(&[&["exec", "paris", "--"], &curl[..]].concat());
                let answers = String::from_utf8_lossy(&output.stdout);
                let counts = [1, 2, 3].map(|number| answers.matches(&format!("fl=lhr-{number}")).count());
                // Without XDP, a change of route breaks the connections that are open just then.
                output.status.success()
                    && counts.into_iter().zip(wanted).all(|(count, wanted)| count.abs_diff(wanted) <= wanted.min(32))
            });
        }
    };
    await_shares([360, 40, 0]);
    sandbox.ok(&["weight", "lhr-2", "9"]);
    await_shares([200, 200, 0]);
    // That weight stays until the file changes the same server's.
    for (weights, shares) in [([1, 1, 0], [40, 360, 0]), ([1, 0, 0], [400, 0, 0])] {
        write(weights);
        sandbox.ok(&["apply", "ecmp.yaml"]);
        await_shares(shares);
    }
    sandbox.ok(&["fault", "drain", "lhr-1"]);
    sandbox.ok(&["fault", "drain", "lhr-2"]);
    await_shares([0, 0, 400]);
}
