//! Requests a second through XDP, beside plain ECMP.
//!
//! The load comes from the PoP's router, so that no long-haul link hides the difference.

#[path = "../tests/harness/mod.rs"]
mod harness;

use std::time::{Duration, Instant};

use harness::Sandbox;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const CONNECTIONS: usize = 96;
const ROUNDS: usize = 11;
const WARM_UP: Duration = Duration::from_millis(300);
const ROUND: Duration = Duration::from_secs(2);
const MODES: [&str; 2] = ["xdp", "ecmp"];

fn main() {
    if std::env::args().any(|argument| argument == "--load") {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        return println!("{}", runtime.block_on(load()));
    }
    let sandbox = Sandbox::new();
    for mode in MODES {
        let tiny = include_str!("../../topology/examples/tiny.yaml");
        sandbox.write("lab.yaml", format!("{tiny}\nsteering: {mode}\n"));
        sandbox.ok(&["up", "lab.yaml", "--lab", mode, "--backend", "netns"]);
    }
    let me = std::env::current_exe().unwrap();
    let rate = |mode| -> f64 {
        sandbox.ok(&["--lab", mode, "exec", "lhr", "--", me.to_str().unwrap(), "--load"]).trim().parse().unwrap()
    };
    let rounds: Vec<[f64; 2]> = (0..ROUNDS).map(|_| MODES.map(rate)).collect();

    println!(
        "hello Worker over HTTP/1.1, 3 servers, {CONNECTIONS} connections, {ROUNDS} rounds: median (least to most)"
    );
    let report = |name: &str, decimals: usize, figure: fn(&[f64; 2]) -> f64| {
        let mut sorted: Vec<f64> = rounds.iter().map(figure).collect();
        sorted.sort_by(f64::total_cmp);
        let [least, median, most] = [0, ROUNDS / 2, ROUNDS - 1].map(|rank| format!("{:.decimals$}", sorted[rank]));
        println!("  {name:24} {median} ({least} to {most})");
    };
    report("requests/s through XDP", 0, |round| round[0]);
    report("requests/s through ECMP", 0, |round| round[1]);
    report("ratio", 2, |round| round[0] / round[1]);
    let servers = sandbox.json(&["--lab", "xdp", "steering", "lhr"])["servers"].take();
    let total = |verdict| -> f64 {
        servers.as_array().unwrap().iter().map(|server| server["counters"][verdict].as_f64().unwrap()).sum()
    };
    println!(
        "  XDP forwarded {:.0}% of the packets",
        100.0 * total("forwarded") / (total("forwarded") + total("local"))
    );
}

/// Each connection asks again as soon as it has an answer. Returns the requests a second.
async fn load() -> f64 {
    let start = Instant::now() + WARM_UP;
    let connection = async || {
        let mut stream = TcpStream::connect("192.0.2.1:80").await.unwrap();
        let (mut answers, mut buffer) = (0, Vec::with_capacity(4096));
        while Instant::now() < start + ROUND {
            stream.write_all(b"GET / HTTP/1.1\r\nHost: hello.edge.test\r\n\r\n").await.unwrap();
            buffer.clear();
            while !is_whole(&buffer) {
                assert_ne!(stream.read_buf(&mut buffer).await.unwrap(), 0, "the server hung up");
            }
            answers += u32::from((start..start + ROUND).contains(&Instant::now()));
        }
        answers
    };
    let answers: u32 = futures::future::join_all((0..CONNECTIONS).map(|_| connection())).await.iter().sum();
    f64::from(answers) / ROUND.as_secs_f64()
}

fn is_whole(response: &[u8]) -> bool {
    let Some((head, body)) = str::from_utf8(response).ok().and_then(|text| text.split_once("\r\n\r\n")) else {
        return false;
    };
    assert!(head.starts_with("HTTP/1.1 200"), "{head}");
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    body.len() >= length.expect("the answer states its length")
}
