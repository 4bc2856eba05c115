//! Servers that fail, stop and leave, and what their PoP announces meanwhile.

use std::collections::BTreeSet;
use std::process::Stdio;

use edgelab_control::postgres::{DatabaseRequest, DatabaseStatus};
use edgelab_control::{journal, socket};
use edgelab_state::StateDir;
use edgelab_topology::fault::Halt;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::{Sandbox, eventually};

const TINY: &str = include_str!("../../topology/examples/tiny.yaml");

/// Waits until 40 new connections from Paris are all answered, by exactly these servers.
#[track_caller]
fn served_by(lab: &Sandbox, servers: &[&str]) {
    let mut curl =
        vec!["exec", "paris", "--", "curl", "-s", "--fail-early", "--max-time", "0.5", "-H", "Connection: close"];
    curl.extend(["http://hello.edge.test/cdn-cgi/trace"; 40]);
    eventually(&format!("{servers:?} take every flow"), || {
        let output = lab.run(&curl);
        let traces = String::from_utf8_lossy(&output.stdout);
        let found: BTreeSet<&str> = traces.lines().filter_map(|line| line.strip_prefix("fl=")).collect();
        output.status.success() && found.iter().eq(servers)
    });
}

/// The process with a role on a server.
fn process(lab: &Sandbox, role: &str, server: &str) -> Option<Pid> {
    let is_it = |line: &str| line.contains(&format!(" {role} --state ")) && line.contains(&format!("--node {server} "));
    lab.processes().into_iter().find(|(_, line)| is_it(line)).map(|(pid, _)| Pid::from_raw(pid))
}

fn events(lab: &Sandbox, node: &str) -> String {
    std::fs::read_to_string(lab.run_dir().join("tiny/nodes").join(node).join("events.jsonl")).unwrap()
}

#[test]
#[ignore = "needs root"]
fn a_server_or_a_pop_that_stops_is_routed_round_until_restored() {
    let lab = Sandbox::with_lab("tiny");
    for verb in ["drain", "crash", "freeze"] {
        lab.ok(&["fault", verb, "lhr-2"]);
        served_by(&lab, &["lhr-1", "lhr-3"]);
        assert_eq!(process(&lab, "agent", "lhr-2").is_none(), verb == "crash");
        assert!(lab.ok(&["exec", "lhr-2", "--", "ip", "link", "show", "eth1"]).contains(" xdp "), "it stays attached");
        lab.ok(&["fault", verb, "lhr"]);
        eventually("Paris lands in Virginia", || lab.pop_of("paris").as_deref() == Some("iad"));
        lab.ok(&["fault", "restore", "lhr"]);
        served_by(&lab, &["lhr-1", "lhr-2", "lhr-3"]);
    }
}

#[test]
#[ignore = "needs root"]
fn the_agent_replaces_a_serving_process_that_dies_or_sticks() {
    let lab = Sandbox::with_lab("tiny");
    let agent = process(&lab, "agent", "lhr-1");
    for (signal, falls) in [(Signal::SIGKILL, 1), (Signal::SIGSTOP, 2)] {
        let old = process(&lab, "serve", "lhr-1").unwrap();
        kill(old, signal).unwrap();
        eventually("another runs", || process(&lab, "serve", "lhr-1").is_some_and(|new| new != old));
        served_by(&lab, &["lhr-1", "lhr-2", "lhr-3"]);
        assert_eq!(events(&lab, "lhr-1").matches(r#""unhealthy""#).count(), falls);
    }
    assert_eq!(process(&lab, "agent", "lhr-1"), agent);
}

#[test]
#[ignore = "needs root"]
fn sigterm_drains_first_so_a_download_finishes() {
    let lab = Sandbox::with_lab("tiny");
    let agent = process(&lab, "agent", "iad-1").unwrap();
    // On its own address, since the PoP's last server takes the anycast route with it.
    let url = "http://iad-1/cdn-cgi/download?bytes=400000&rate=100000";
    let mut curl = lab.command(&["exec", "boston", "--", "curl", "-sS", "-N", "-o", "download", url]);
    let mut download = curl.stdout(Stdio::null()).spawn().unwrap();
    eventually("it has begun", || lab.path().join("download").exists());
    kill(agent, Signal::SIGTERM).unwrap();
    assert!(download.wait().unwrap().success());
    assert_eq!(lab.path().join("download").metadata().unwrap().len(), 400_000);

    eventually("a new agent runs", || process(&lab, "agent", "iad-1").is_some_and(|new| new != agent));
    eventually("it serves again", || lab.pop_of("boston").as_deref() == Some("iad"));
    let events = events(&lab, "iad-1");
    assert!(events.split_once("terminating").unwrap().1.contains("withdrawn"), "{events}");
}

#[test]
#[ignore = "needs root"]
fn a_weak_pop_prepends_and_an_empty_one_withdraws() {
    let lab = Sandbox::new();
    lab.write("lab.yaml", TINY.replace("servers: 3", "servers: 3, min_healthy: 2"));
    lab.ok(&["up", "lab.yaml"]);
    let london_announces = |paths: usize| {
        eventually(&format!("London's path is {paths} long"), || {
            let routes = lab.ok(&["routes", "atlantic-lhr", "192.0.2.1", "--all"]);
            let own =
                routes.split("[to_lhr ").nth(1).and_then(|route| route.lines().find(|line| line.contains("as_path")));
            own.map_or(0, |path| path.split_whitespace().count() - 1) == paths
        });
    };
    london_announces(1);
    lab.ok(&["fault", "crash", "lhr-1"]);
    served_by(&lab, &["lhr-2", "lhr-3"]);
    lab.ok(&["fault", "drain", "lhr-2"]);
    london_announces(4);
    eventually("Paris lands in Virginia", || lab.pop_of("paris").as_deref() == Some("iad"));
    // A weak PoP is still better than none.
    lab.ok(&["fault", "cut", "iad"]);
    served_by(&lab, &["lhr-3"]);
    lab.ok(&["fault", "freeze", "lhr-3"]);
    london_announces(0);
    lab.ok(&["fault", "restore", "lhr"]);
    london_announces(1);
    lab.ok(&["fault", "prepend", "lhr", "2"]);
    london_announces(3);
}

#[test]
#[ignore = "needs root"]
fn a_link_takes_delay_and_loss() {
    let lab = Sandbox::with_lab("tiny");
    assert!(lab.ok(&["fault", "delay", "paris:atlantic-lhr", "40", "ms"]).contains("delay paris:atlantic-lhr 40ms"));
    assert!(lab.json(&["catchment"])[0]["rtt_ms"].as_f64().unwrap() > 50.0);
    lab.ok(&["fault", "loss", "paris:atlantic-lhr", "100%"]);
    assert_eq!(lab.pop_of("paris"), None);
    lab.ok(&["fault", "restore", "paris:atlantic-lhr"]);
    assert_eq!(lab.pop_of("paris").unwrap(), "lhr");
    for (fault, cause) in [
        (["delay", "lhr", "40"], "such as `40ms`"),
        (["loss", "lhr", "101%"], "0% to 100%"),
        (["prepend", "lhr-1", "3"], "takes a PoP"),
        (["cut", "lhr", "now"], "takes no value"),
    ] {
        assert!(lab.fails(2, &[&["fault"], &fault[..]].concat()).contains(cause));
    }
}

#[test]
#[ignore = "needs root"]
fn a_link_flaps_until_restored_and_the_router_says_why_its_session_fell() {
    let lab = Sandbox::with_lab("tiny");
    let count = |what: &str| events(&lab, "atlantic-lhr").matches(what).count();
    lab.ok(&["fault", "blackhole", "lhr"]);
    eventually("BFD fells the session", || count("lhr: BFD session down") >= 1);
    lab.ok(&["fault", "restore", "lhr"]);

    let carrier = || lab.ok(&["exec", "lhr", "--", "cat", "/sys/class/net/eth1/carrier"]) == "1\n";
    lab.ok(&["fault", "flap", "lhr", "200ms"]);
    for on in [false, true, false, true] {
        eventually("the carrier changes", || carrier() == on);
    }
    for (fault, has_carrier) in [("flap lhr 60000ms", false), ("blackhole lhr", true), ("power-off lhr", false)] {
        lab.ok(&[vec!["fault"], fault.split(' ').collect()].concat());
        assert_eq!(lab.json(&["status"])[0]["faults"], serde_json::json!([fault]), "the later replaces the earlier");
        eventually("the carrier follows", || carrier() == has_carrier);
    }
    lab.ok(&["fault", "restore", "lhr"]);
    served_by(&lab, &["lhr-1", "lhr-2", "lhr-3"]);
}

#[test]
#[ignore = "needs root"]
fn an_isolated_pop_serves_its_clients_and_not_the_core() {
    let lab = Sandbox::with_lab("tiny");
    let core_reaches = |server: &str| {
        let url = format!("http://{server}/cdn-cgi/trace");
        lab.run(&["exec", "core", "--", "curl", "-s", "--max-time", "5", &url]).status.success()
    };
    lab.ok(&["fault", "isolate", "iad"]);
    assert_eq!((core_reaches("iad-1"), core_reaches("lhr-1")), (false, true));
    assert_eq!(lab.pop_of("boston").unwrap(), "iad");
    lab.ok(&["fault", "restore", "iad"]);
    assert!(core_reaches("iad-1"));
}

/// Kills the process whose command line has `words`, on `node`, and waits for its successor.
fn restart(lab: &Sandbox, node: &str, words: &str) {
    let namespace = |pid: &str| std::fs::read_link(format!("/proc/{pid}/ns/net")).ok();
    let own = lab.ok(&["exec", node, "--", "readlink", "/proc/self/ns/net"]);
    let find = || {
        let mut pids =
            std::fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let line = |pid: &str| std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        pids.find(|pid| namespace(pid) == Some(own.trim().into()) && line(pid).replace('\0', " ").contains(words))
    };
    let old = find().unwrap();
    kill(Pid::from_raw(old.parse().unwrap()), Signal::SIGKILL).unwrap();
    eventually("another runs", || find().is_some_and(|new| new != old));
}

#[test]
#[ignore = "needs root"]
fn faults_outlive_a_restart_of_the_process_that_holds_them() {
    let lab = Sandbox::new();
    // Without BFD, so that the routes stay while the wire is away.
    let origin = "origins: { db: { at: iad, transit: [atlantic], hosts: [db.test], postgres: {} } }";
    lab.write("lab.yaml", format!("{TINY}bfd: off\n{origin}\n"));
    lab.ok(&["up", "lab.yaml", "--backend", "netns"]);
    let restart_wire = || {
        restart(&lab, "wire", "edgelab wire ");
        // It returns once the new wire answers.
        lab.ok(&["fault", "delay", "atlantic-lhr:atlantic-iad", "0ms"]);
    };
    lab.ok(&["fault", "delay", "boston:atlantic-iad", "100ms"]);
    for fault in ["blackhole paris:atlantic-lhr", "loss paris:atlantic-lhr 100%"] {
        lab.ok(&Vec::from_iter(["fault"].into_iter().chain(fault.split(' '))));
        restart_wire();
        assert_eq!(lab.pop_of("paris"), None, "{fault}");
        lab.ok(&["fault", "restore", "paris:atlantic-lhr"]);
    }
    lab.ok(&["fault", "flap", "iad", "200ms"]);
    restart_wire();
    for carrier in ["0\n", "1\n", "0\n"] {
        eventually("the carrier changes", || {
            lab.ok(&["exec", "iad", "--", "cat", "/sys/class/net/eth1/carrier"]) == carrier
        });
    }
    lab.ok(&["fault", "restore", "iad"]);
    eventually("Boston's delay shows", || lab.json(&["catchment"])[1]["rtt_ms"].as_f64() > Some(100.0));
    assert!(events(&lab, "wire").contains("the wire was ended by SIGKILL"));

    lab.ok(&["fault", "drain", "lhr-1"]);
    lab.ok(&["fault", "withdraw", "lhr-2"]);
    restart(&lab, "lhr-1", "edgelab agent ");
    restart(&lab, "lhr-2", "bird.conf");
    restart(&lab, "lhr", "edgelab conductor ");
    let since_restart = |server| events(&lab, server).rsplit_once(r#""restart""#).unwrap().1.to_owned();
    eventually("both are back", || {
        since_restart("lhr-1").contains("withdrawn") && since_restart("lhr-2").contains(r#""healthy""#)
    });
    served_by(&lab, &["lhr-3"]);
    assert!(!(since_restart("lhr-1") + &since_restart("lhr-2")).contains("announced"));
    assert!(events(&lab, "lhr-2").contains("bird ended"));

    lab.ok(&["fault", "prepend", "lhr", "2"]);
    let sessions = || events(&lab, "atlantic-lhr").matches(r#""session-up","detail":"lhr""#).count();
    let before = sessions();
    restart(&lab, "lhr", "bird.conf");
    eventually("London is back, with its longer path", || {
        let is_back = sessions() > before;
        let routes = lab.ok(&["routes", "atlantic-lhr", "192.0.2.1", "--all"]);
        let own = routes.split("[to_lhr ").nth(1).and_then(|route| route.lines().find(|line| line.contains("as_path")));
        is_back && own.is_some_and(|path| path.split_whitespace().count() == 4)
    });
    lab.ok(&["fault", "restore", "lhr"]);
    served_by(&lab, &["lhr-1", "lhr-2", "lhr-3"]);

    let state = StateDir::new(lab.run_dir().join("tiny"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let status = || runtime.block_on(socket::call(&state, "db", &DatabaseRequest::Status)).ok();
    for (verb, halt) in [("freeze", Halt::Freeze), ("crash", Halt::Crash)] {
        lab.ok(&["fault", verb, "db"]);
        restart(&lab, "db", "edge-node database ");
        eventually("the database is still halted", || status() == Some(DatabaseStatus::Halted(halt)));
    }
    lab.ok(&["fault", "restore", "db"]);
    assert_eq!(status(), Some(DatabaseStatus::Ready));

    // The second restore has to wait its turn to start the core, and a crash overtakes it.
    ["crash", "restore", "crash"].iter().for_each(|verb| drop(lab.ok(&["fault", verb, "core"])));
    let mut restore = lab.command(&["fault", "restore", "core"]).stdout(Stdio::null()).spawn().unwrap();
    let journal = journal::path(&state);
    eventually("it has begun", || std::fs::read_to_string(&journal).unwrap().matches("restore core").count() == 2);
    lab.ok(&["fault", "crash", "core"]);
    assert!(restore.wait().unwrap().success());
    assert_eq!(process(&lab, "core", "core"), None);
}
