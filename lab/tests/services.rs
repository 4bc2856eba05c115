//! Services of the user's own, through real labs.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::{Sandbox, eventually, succeeded};

const ONE_SERVER: &str = "version: 1
name: one
workers: false
transits: { atlantic: { sites: [lhr] } }
pops: { lhr: { servers: 1, transit: [atlantic] } }
clients: { paris: { at: cdg, transit: [atlantic] } }
";

/// What a command prints in `paris`, whether or not it succeeds.
fn from_paris(sandbox: &Sandbox, command: &str) -> String {
    let words: Vec<&str> = ["exec", "paris", "--"].into_iter().chain(command.split(' ')).collect();
    String::from_utf8(sandbox.run(&words).stdout).unwrap()
}

/// The server that answers a DNS query, by its NSID.
fn nsid(sandbox: &Sandbox, options: &str) -> Option<String> {
    let answer = from_paris(sandbox, &format!("dig +nsid +tries=1 +timeout=1 {options} www.example.test"));
    let line = answer.lines().find(|line| line.starts_with("; NSID")).filter(|_| answer.contains("203.0.113.80"))?;
    Some(line.split('"').nth(1)?.to_owned())
}

/// Waits until the servers that answer are `wanted`, and no others.
#[track_caller]
fn await_servers(wanted: &[&str], ask: impl Fn() -> Option<String>) {
    const IN_A_ROW: usize = 8;
    let mut seen = Vec::new();
    eventually(&format!("{wanted:?} answer"), || {
        match ask().filter(|server| wanted.contains(&&**server)) {
            Some(server) => seen.push(server),
            None => seen.clear(),
        }
        seen.len() >= IN_A_ROW && BTreeSet::from_iter(&seen).len() == wanted.len()
    });
}

/// The id, the command line and the status of each process in a node.
fn processes_of(sandbox: &Sandbox, node: &str) -> Vec<(Pid, String, String)> {
    let is_agent = |line: &str| line.contains("edgelab agent") && line.contains(&format!("--node {node} "));
    let (agent, _) = sandbox.processes().into_iter().find(|(_, line)| is_agent(line)).unwrap();
    let namespace = |pid: i32| fs::read_link(format!("/proc/{pid}/ns/pid")).ok();
    let describe = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok().filter(|&pid| namespace(pid) == namespace(agent))?;
        let read = |name| fs::read_to_string(entry.path().join(name)).ok();
        Some((Pid::from_raw(pid), read("cmdline")?.replace('\0', " "), read("status")?))
    };
    fs::read_dir("/proc").unwrap().filter_map(|entry| describe(entry.ok()?)).collect()
}

fn signal(sandbox: &Sandbox, node: &str, command: &str, signal: Signal) {
    let (pid, ..) = processes_of(sandbox, node).into_iter().find(|(_, line, _)| line.contains(command)).unwrap();
    kill(pid, signal).unwrap();
}

fn events(sandbox: &Sandbox, lab: &str, node: &str) -> String {
    fs::read_to_string(sandbox.run_dir().join(lab).join("nodes").join(node).join("events.jsonl")).unwrap()
}

#[test]
#[ignore = "needs root"]
fn nginx_serves_beside_workers_is_restarted_and_drains() {
    let sandbox = Sandbox::with_lab("nginx");
    assert!(from_paris(&sandbox, "curl -s https://hello.edge.test/").contains("Hello from LHR"));
    let ask = |family| {
        let page = from_paris(&sandbox, &format!("curl -s -m 1 {family} http://edge.test:8080/"));
        Some(page.split_once("nginx on ")?.1.split_once(", in lhr.")?.0.to_owned())
    };
    await_servers(&["lhr-1", "lhr-2"], || ask("-6"));

    let nginx = || processes_of(&sandbox, "lhr-1").into_iter().filter(|(_, line, _)| line.starts_with("nginx"));
    let old: Vec<Pid> = nginx().map(|(pid, ..)| pid).collect();
    assert_eq!(old.len(), 2);
    for (_, _, status) in nginx() {
        for fact in ["Uid:\t65520\t65520", "CapEff:\t0000000000000000", "NoNewPrivs:\t1"] {
            assert!(status.contains(fact), "{status}");
        }
    }
    assert!(!fs::exists("/run/web").unwrap());

    // Its worker outlives it, and would keep the port.
    signal(&sandbox, "lhr-1", "nginx: master", Signal::SIGKILL);
    eventually("it is replaced", || nginx().filter(|(pid, ..)| !old.contains(pid)).count() == 2);
    assert_eq!(nginx().count(), 2);
    assert!(events(&sandbox, "nginx", "lhr-1").contains(r#""kind":"unhealthy","detail":"web""#));

    sandbox.ok(&["fault", "drain", "lhr-2"]);
    await_servers(&["lhr-1"], || ask("-4"));
    let script =
        r"exec 3<>/dev/tcp/192.0.2.1/8080; printf 'GET / HTTP/1.0\r\n' >&3; echo; read; printf '\r\n' >&3; cat <&3";
    let mut client = sandbox.command(&["exec", "paris", "--", "bash", "-c", script]);
    let mut client = client.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    client.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    sandbox.ok(&["fault", "restore", "lhr-2"]);
    signal(&sandbox, "lhr-1", "edgelab agent", Signal::SIGTERM);
    eventually("nginx is told to stop", || nginx().any(|(_, line, _)| line.contains("shutting down")));
    await_servers(&["lhr-2"], || ask("-4"));
    // This closes its input, and so lets it end the request.
    assert!(succeeded(client.wait_with_output().unwrap()).contains("edgelab-server: lhr-1"));
}

#[test]
#[ignore = "needs root"]
fn dns_serves_alone_and_is_hit_by_faults() {
    let sandbox = Sandbox::with_lab("dns");
    for options in ["@192.0.2.1", "@2001:db8:a::1", "@192.0.2.1 +tcp"] {
        await_servers(&["lhr-1", "lhr-2"], || nsid(&sandbox, options));
    }
    assert_eq!(sandbox.pop_of("boston").as_deref(), Some("iad"));
    assert!(processes_of(&sandbox, "lhr-1").iter().all(|(_, line, _)| !line.contains("edge-node serve ")));
    assert!(!sandbox.run_dir().join("dns/nodes/lhr-1/deployments.log").exists());
    sandbox.write("worker.js", "export default { fetch: () => new Response() };");
    assert!(sandbox.fails(2, &["deploy", "worker.js"]).contains("`workers: false`"));

    sandbox.ok(&["fault", "freeze", "lhr-1"]);
    let nsd = || processes_of(&sandbox, "lhr-1").into_iter().filter(|(.., status)| status.contains("Uid:\t65520"));
    eventually("NSD stops", || nsd().count() > 0 && nsd().all(|(.., status)| status.contains("State:\tT")));
    sandbox.ok(&["fault", "crash", "lhr-2"]);
    eventually("Paris is sent to iad", || sandbox.pop_of("paris").as_deref() == Some("iad"));
    await_servers(&["iad-1"], || nsid(&sandbox, "@192.0.2.1"));
    sandbox.ok(&["fault", "restore", "lhr"]);
    await_servers(&["lhr-1", "lhr-2"], || nsid(&sandbox, "@192.0.2.1"));
}

#[test]
#[ignore = "needs root"]
fn a_service_that_dies_on_one_family_loses_only_that_family() {
    for steering in ["xdp", "ecmp"] {
        let sandbox = Sandbox::new();
        sandbox.write("lab.yaml", format!("{}steering: {steering}\n", include_str!("services/dead-on-ipv6.yaml")));
        sandbox.write("web.py", include_str!("services/web.py"));
        sandbox.write("ask.py", include_str!("services/ask.py"));
        sandbox.ok(&["up", "lab.yaml", "--backend", "netns"]);
        let run = |command: &str| {
            let output = sandbox.run(&Vec::from_iter(["exec", "dublin", "--"].into_iter().chain(command.split(' '))));
            output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim().to_owned())
        };
        let served_by = |family: &str, servers: &[&str]| {
            let curl = format!("curl -s --fail-early -m 0.5 {family}{}", " http://web.edge.test:8080/".repeat(24));
            let is_so = |pages: String| BTreeSet::from_iter(pages.lines()).iter().eq(servers);
            eventually(&format!("{servers:?} take every {family} flow"), || run(&curl).is_some_and(is_so));
        };

        // Each end can lose a datagram, from which it learns the path's MTU. A reply to 1,252 bytes over IPv6 needs
        // the server to learn it, and only XDP takes the news to the right one.
        let over_ipv6 = if steering == "xdp" { "1252 1452 9000 65527" } else { "1452 9000 65527" };
        for (address, sizes) in [("192.0.2.1", "1272 1472 9000 65507"), ("2001:db8:a::1", over_ipv6)] {
            let ask = || run(&format!("python3 ask.py {address} {sizes}")).unwrap();
            eventually("the echo sends whole replies, in fragments", || ask() == sizes);
        }

        run("curl -s http://lhr-1:8080/break -4").unwrap();
        served_by("-6", &["lhr-2"]);
        served_by("-4", &["lhr-1", "lhr-2"]);
        sandbox.ok(&["fault", "fail-check", "lhr-2", "anycast", "ipv6"]);
        served_by("-6", &["fra-1"]);
        served_by("-4", &["lhr-1", "lhr-2"]);
        assert_eq!(sandbox.json(&["status"])[0]["unhealthy"]["lhr-2"], serde_json::json!(["2001:db8:a::1"]));
        let events = events(&sandbox, "dead-on-ipv6", "lhr-1");
        assert!(events.contains("on 2001:db8:a::1: the service `web`: GET") && !events.contains("restart"), "{events}");

        sandbox.ok(&["fault", "restore", "lhr-2"]);
        sandbox.ok(&["fault", "fail-service", "lhr", "ipv4"]);
        assert_eq!(run("curl -s -m 0.5 -4 http://web.edge.test:8080/"), None);
        served_by("-6", &["lhr-2"]);
        assert!(sandbox.ok(&["routes", "carrier-lhr", "192.0.2.1"]).contains("[to_lhr "));
        sandbox.ok(&["fault", "restore", "lhr"]);
        served_by("-4", &["lhr-1", "lhr-2"]);
    }
}

#[test]
#[ignore = "needs root"]
fn a_container_gets_the_program_and_a_run_keeps_the_files() {
    let sandbox = Sandbox::with_docker();
    let service = "services: { dns: { command: [nsd, -d, -c, dns/nsd.conf], files: [dns, check], udp: 53, \
        health: { command: [./check, '{{server}}'] } } }";
    sandbox.write("lab.yaml", format!("{ONE_SERVER}{service}"));
    sandbox.write("check", "#!/bin/sh\n[ \"$1\" = \"$EDGELAB_SERVER\" ] && echo >/tmp/checked && echo >checked\n");
    fs::create_dir(sandbox.path().join("dns")).unwrap();
    sandbox.write("dns/nsd.conf", include_str!("../../topology/examples/dns/nsd.conf"));
    sandbox.write("dns/example.test.zone", include_str!("../../topology/examples/dns/example.test.zone"));
    sandbox.ok(&["up", "lab.yaml", "--backend", "containerlab", "--lab", "edgelab-test-services"]);
    await_servers(&["lhr-1"], || nsid(&sandbox, "@192.0.2.1"));
    sandbox.ok(&["down"]);

    sandbox.write(
        "run.yaml",
        "version: 1\ntopology: lab.yaml\ntolerance: { p99: 10s, max: 10s }\ntrials: 1\nduration: 100ms\n\
         probes: { from: paris, protocol: udp, every: 50ms }",
    );
    sandbox.ok(&["run", "run.yaml", "--out", "first", "--backend", "netns"]);
    fs::remove_dir_all(sandbox.path().join("dns")).unwrap();
    assert!(sandbox.fails(2, &["check", "run.yaml"]).contains("the files of the service `dns`"));
    sandbox.ok(&["run", "first", "--out", "second", "--backend", "netns"]);
}

#[test]
#[ignore = "needs root"]
fn a_service_that_never_gets_healthy_is_named_with_its_output() {
    let sandbox = Sandbox::new();
    for (service, wanted) in [
        ("command: [nginx, -c, '/$HOME;x'], tcp: 80", ["it ended (exit status: 1)", r#"open() "/$HOME;x" failed"#]),
        ("command: [sleep, 60], tcp: 80, start_within: 1s", ["TCP to 192.0.2.1:80: Connection refused", "nothing"]),
    ] {
        sandbox.write("lab.yaml", format!("{ONE_SERVER}services: {{ web: {{ {service} }} }}"));
        let error = sandbox.fails(1, &["up", "lab.yaml", "--backend", "netns"]);
        for part in ["lhr-1", "the service `web` never got healthy"].into_iter().chain(wanted) {
            assert!(error.contains(part), "{error}");
        }
        assert_eq!(sandbox.processes(), []);
    }
}

#[test]
fn mistakes_are_named_before_anything_is_made() {
    let sandbox = Sandbox::without_root();
    let up = |status, services: &str| {
        sandbox.write("lab.yaml", format!("{}services:\n{services}", ONE_SERVER.replace("false", "true")));
        sandbox.fails(status, &["up", "lab.yaml"])
    };
    let error = up(
        2,
        "  a: { command: [x], tcp: [80, 81], udp: 7, package: -y }
  b: { command: x -d, tcp: 81, files: ../x }
  c: { command: [./x], udp: 53 }
  d: { command: [x], tcp: 82, health: { tcp: 81 } }",
    );
    for part in [
        "lab.yaml:8:28: the service `a` cannot have TCP port 80, which is taken by Workers",
        "UDP port 7, which is taken by the lab's echo",
        "a Debian package, not `-y`",
        "the service `b` cannot have TCP port 81, which is taken by the service `a`",
        "no shell reads it",
        "inside this file's folder, not `../x`",
        "the program `x` is not among the service's `files`",
        "the service `c` has no TCP port to check",
        "one of the service's `tcp` ports, not `81`",
    ] {
        assert!(error.contains(part), "wanted {part} in:\n{error}");
    }
    assert!(up(2, "  a: { command: [x], tcp: 81, files: gone.conf }").contains("gone.conf: No such file"));

    let error = up(1, "  a: { command: [not-a-daemon], package: not-a-package, tcp: 81 }");
    assert!(error.contains("the service `a` needs not-a-daemon") && error.contains("not-a-package"), "{error}");
    let checks = String::from_utf8(sandbox.run(&["doctor", "--json", "lab.yaml"]).stdout).unwrap();
    assert!(checks.replace(' ', "").contains(r#""package":"not-a-package""#), "{checks}");
    assert!(!sandbox.run_dir().exists());
}
