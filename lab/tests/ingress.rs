//! Resumption, early data, stateless resets and metrics, as a client of a real lab meets them.

#[allow(dead_code)]
#[path = "../../edge-node/ingress/tests/loopback/client.rs"]
mod client;

use std::net::{SocketAddr, ToSocketAddrs};
use std::process::Command;
use std::{env, fs};

use client::{Client, Connection, TRACE, field, total};
use futures::future::join_all;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::{EDGELAB, Sandbox, eventually, succeeded};

const INSIDE: &str = "EDGELAB_TEST_INSIDE";
const TINY: &str = include_str!("../../topology/examples/tiny.yaml");

/// Starts `tiny` with more `settings`, and runs the test called `name` again in its client `paris`.
/// That run does `test`, and gets no lab back.
fn in_paris(name: &str, settings: &str, test: impl Future<Output = ()>) -> Option<Sandbox> {
    if env::var_os(INSIDE).is_some() {
        client::run(test);
        return None;
    }
    let sandbox = Sandbox::new();
    sandbox.write("lab.yaml", format!("{TINY}\n{settings}\n"));
    sandbox.ok(&["up", "lab.yaml", "--backend", "netns"]);
    let mut exec = sandbox.command(&["exec", "paris", "--"]);
    exec.arg(env::current_exe().unwrap()).args(["--ignored", "--exact", &format!("ingress::{name}")]).env(INSIDE, "1");
    assert!(succeeded(exec.output().unwrap()).contains("1 passed"));
    Some(sandbox)
}

fn client(protocol: &'static str) -> Client {
    Client::new(protocol, &fs::read_to_string(env::var("SSL_CERT_FILE").unwrap()).unwrap())
}

fn service(port: u16) -> SocketAddr {
    ([192, 0, 2, 1], port).into()
}

async fn fail_over_to_iad() {
    succeeded(Command::new(EDGELAB).args(["fault", "withdraw", "lhr"]).output().unwrap());
    loop {
        // A connection can be caught by the change of route.
        let trace = async { client("plain").connect(service(80)).await?.get(TRACE).await };
        if trace.await.is_ok_and(|trace| field(trace.body(), "colo") == "IAD") {
            return;
        }
    }
}

async fn quic_connection_to_lhr() -> Connection {
    let mut connection = client("h3").connect(service(443)).await.unwrap();
    assert_eq!(field(connection.get(TRACE).await.unwrap().body(), "colo"), "LHR");
    connection
}

#[test]
#[ignore = "needs root"]
fn the_next_pop_resumes_sessions_and_resets_quic() {
    in_paris("the_next_pop_resumes_sessions_and_resets_quic", "", async {
        let clients = ["http/1.1", "h2", "h3"].map(client);
        let expect = async |colo, resumed| {
            for client in &clients {
                let trace = client.get(service(443), TRACE).await;
                assert_eq!((field(&trace, "colo"), field(&trace, "resumed")), (colo, resumed), "{}", client.protocol);
            }
        };
        expect("LHR", "false").await;
        let mut kept = join_all((0..200).map(|_| quic_connection_to_lhr())).await;
        fail_over_to_iad().await;
        expect("IAD", "true").await;
        join_all(kept.iter_mut().map(async |connection| {
            connection.get(TRACE).await.unwrap_err();
            assert_eq!(connection.quic().close_reason(), Some(quinn::ConnectionError::Reset));
        }))
        .await;
    });
}

#[test]
#[ignore = "needs root"]
fn early_data_works_within_a_pop_and_resets_can_be_off() {
    in_paris("early_data_works_within_a_pop_and_resets_can_be_off", "tls: early-data\nstateless_reset: false", async {
        for protocol in ["http/1.1", "h3"] {
            // The hash picks the servers, so this goes on until a ticket has moved between two.
            loop {
                let client = client(protocol);
                let issuer = client.get(service(443), TRACE).await;
                let trace = match protocol {
                    "h3" => client.early_over_quic(service(443), "GET").await.ok().map(|response| response.into_body()),
                    _ => client.early_over_tcp(service(443), "GET").await.1,
                };
                if trace.is_some_and(|trace| {
                    field(&trace, "early") == "true" && field(&trace, "fl") != field(&issuer, "fl")
                }) {
                    break;
                }
            }
        }

        let (mut kept, returning) = (quic_connection_to_lhr().await, client("http/1.1"));
        returning.get(service(443), TRACE).await;
        fail_over_to_iad().await;
        assert_eq!(returning.early_over_tcp(service(443), "GET").await.1, None);
        // A reset would take one round trip, and a new connection's answer takes two.
        let fresh = client("h3");
        tokio::select! {
            answer = kept.get(TRACE) => panic!("the lost connection heard {answer:?}"),
            trace = fresh.get(service(443), TRACE) => assert_eq!(field(&trace, "fl"), "iad-1"),
        }
    });
}

#[test]
#[ignore = "needs root"]
fn servers_keep_and_count_thousands_of_connections_and_stop_cleanly() {
    let lab = in_paris("servers_keep_and_count_thousands_of_connections_and_stop_cleanly", "", async {
        let (_, descriptors) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
        setrlimit(Resource::RLIMIT_NOFILE, descriptors, descriptors).unwrap();
        let (plain, mut kept) = (client("plain"), Vec::new());
        for _ in 0..20 {
            let batch = (0..200).map(async |_| {
                let mut connection = plain.connect(service(80)).await.unwrap();
                assert_eq!(connection.get(TRACE).await.unwrap().status(), 200);
                connection
            });
            kept.extend(join_all(batch).await);
        }
        let mut open = 0;
        for server in ["lhr-1", "lhr-2", "lhr-3"] {
            let page = plain.get((server, 9100).to_socket_addrs().unwrap().next().unwrap(), "/metrics").await;
            assert!(total(&page, "edge_xdp_packets_total") > 0, "{page}");
            open += total(&page, "edge_open_connections");
        }
        assert!(open >= 4000, "{open}");
        assert!(plain.connect(service(9100)).await.is_err());
    });
    let Some(lab) = lab else { return };
    let (pid, _) =
        lab.processes().into_iter().find(|(_, line)| line.contains(" serve ") && line.contains("iad-1")).unwrap();
    kill(Pid::from_raw(pid), Signal::SIGTERM).unwrap();
    eventually("the serving process exits with 0", || lab.ok(&["logs", "iad-1"]).contains("exit status: 0"));
}
