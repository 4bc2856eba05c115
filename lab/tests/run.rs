//! `edgelab run`, `request` and `catchment`, through real labs.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually, not_checked, succeeded};

/// For tests of other things than timing, which must pass on a busy machine too.
const LENIENT: &str = "version: 1\ntopology: tiny\ntolerance: { p99: 10s, max: 10s }\n";

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn rows<'a>(table: &'a Value, probe: &str, client: &str) -> Vec<&'a Value> {
    table.as_array().unwrap().iter().filter(|row| row["probe"] == probe && row["client"] == client).collect()
}

#[track_caller]
fn assert_no_lab(sandbox: &Sandbox) {
    assert_eq!((sandbox.json(&["status"]), sandbox.processes()), (json!([]), Vec::new()));
}

#[test]
#[ignore = "needs root"]
fn pop_failover_meets_its_expectations_and_fills_its_folder() {
    let sandbox = Sandbox::new();
    let output = sandbox.run(&["run", "pop-failover", "--out", "runs/first"]);
    let folder = sandbox.path().join("runs/first");
    assert!(folder.exists(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = |name| fs::read_to_string(folder.join(name)).unwrap();
    let summary = read_json(&folder.join("summary.json"));
    assert_no_lab(&sandbox);

    // Whether the machine keeps time is not for a test to demand. That the run says so truly is.
    let attempts = summary["attempts"].as_array().unwrap();
    let on_time: Vec<_> =
        attempts.iter().filter(|row| row["disturbed"] == json!([])).map(|row| &row["trial"]).collect();
    assert_eq!((&summary["version"], &summary["valid"]), (&json!(1), &json!(on_time.len() == 3)));
    assert_eq!(output.status.code(), Some(if on_time.len() == 3 { 0 } else { 1 }), "{summary:#}");
    if on_time.len() < 3 {
        not_checked("pop-failover was disturbed");
    }

    let csv = text("samples.csv");
    assert!(csv.starts_with("variant,trial,probe,client,protocol,sent_ms,total_ms,pop,server,error"));
    let samples: Vec<Vec<&str>> = csv.lines().skip(1).map(|line| line.split(',').collect()).collect();
    assert_eq!(samples.len(), 3 * (2 * 4000 + 80));
    let outages = rows(&summary["outages"], "ping", "paris");
    assert_eq!(outages.len(), 3);
    for (trial, outage) in outages.iter().enumerate() {
        assert_eq!((&outage["trial"], &outage["step"], &outage["to_pop"]), (&json!(trial), &json!(0), &json!("iad")));
        let of_this_trial = samples.iter().filter(|row| row[..4] == ["default", &trial.to_string(), "ping", "paris"]);
        let failed = of_this_trial.filter(|row| !row[9].is_empty()).map(|row| row[5].parse().unwrap());
        let failed: Vec<f64> = failed.filter(|&sent_ms| sent_ms >= 1000.0).collect();
        assert_eq!(outage["lost"], failed.len());
        if on_time.contains(&&json!(trial)) {
            assert_eq!(outage["from_pop"], "lhr");
            assert_eq!(outage["outage_ms"], failed[failed.len() - 1] + 1.0 - failed[0]);
        }
    }
    let [latency] = rows(&summary["latency"], "page", "paris")[..] else { panic!("{summary:#}") };
    assert_eq!(latency["failed"], samples.iter().filter(|row| row[2] == "page" && !row[9].is_empty()).count());
    assert!(latency["p50_ms"].as_f64().unwrap() <= latency["p99_ms"].as_f64().unwrap());

    let events: Vec<Value> = text("events.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let faults: Vec<_> = events.iter().filter(|event| event["kind"] == "fault").collect();
    assert_eq!(faults.len(), 3);
    assert!(
        faults.iter().all(|e| e["variant"] == "default" && e["node"] == "lhr" && e["t_ms"].as_f64() >= Some(1000.0))
    );
    assert_eq!(text("latency.hlog").matches("Tag=default/ping/paris,").count(), 3);
    assert_eq!(text("report.html").matches("<svg").count(), fs::read_dir(folder.join("figures")).unwrap().count());
    assert_eq!(text("inputs/pop-failover.yaml"), include_str!("../../experiments/pop-failover.yaml"));
    assert_eq!(text("inputs/tiny.yaml"), include_str!("../../topology/examples/tiny.yaml"));
    let manifest = read_json(&folder.join("manifest.json"));
    assert_eq!((&manifest["seed"], &manifest["backend"]), (&json!(1), &json!("netns")));
    assert!([&manifest["kernel"], &manifest["cpu"], &manifest["versions"]["bird"]].iter().all(|v| v.is_string()));
    assert_eq!(manifest["congestion_control"], "reno");
}

/// One trial of a shipped experiment, with some of its text replaced to make it lighter, and with no demand on timing.
/// Returns its summary, once it has met its expectations.
fn run_shortened(shipped: &str, changes: &[(&str, &str)]) -> Value {
    let is_kept = |line: &&str| !line.starts_with("trials:") && !line.starts_with("tolerance:");
    let mut text = shipped.lines().filter(is_kept).collect::<Vec<_>>().join("\n");
    for (from, to) in changes {
        assert!(text.contains(from), "the experiment no longer says `{from}`");
        text = text.replace(from, to);
    }
    let sandbox = Sandbox::new();
    sandbox.write("short.yaml", text + "\ntolerance: { p99: 10s, max: 10s }\n");
    sandbox.ok(&["run", "short.yaml", "--out", "out"]);
    assert_no_lab(&sandbox);
    read_json(&sandbox.path().join("out/summary.json"))
}

fn tally<'a>(summary: &'a Value, variant: &str, probe: &str) -> &'a Value {
    rows(&summary["tallies"], probe, "paris").into_iter().find(|row| row["variant"] == variant).unwrap()
}

#[test]
#[ignore = "needs root"]
fn a_rolling_restart_breaks_connections_only_without_xdp() {
    let later_steps = ["drain lhr-2", "restore lhr-2", "drain lhr-3", "restore lhr-3"];
    let shipped = include_str!("../../experiments/rolling-restart.yaml").lines();
    let one_server: Vec<_> = shipped.filter(|line| !later_steps.iter().any(|step| line.contains(step))).collect();
    let lighter = [
        ("duration: 15s", "duration: 6s"),
        ("over: 14s", "over: 5s"),
        ("connections: 500", "connections: 60"),
        ("connections: 200", "connections: 60"),
    ];
    let summary = run_shortened(&one_server.join("\n"), &lighter);
    let (kept, broken) = (tally(&summary, "xdp", "h2"), tally(&summary, "ecmp", "h2"));
    assert_eq!((&kept["sent"], &kept["opened"]), (&json!(360), &json!(0)));
    assert!(broken["broken"]["reset"].as_u64() > Some(0) && broken["opened"].as_u64() > Some(0), "{broken}");
}

#[test]
#[ignore = "needs root"]
fn a_crash_or_a_freeze_breaks_only_that_servers_connections() {
    // How soon service returns is for the reference run to show. Here it need only return.
    let patient = [("timeout: 500ms", "timeout: 1s"), ("outage_below: 250ms", "outage_below: 2s")];
    // On a busy machine, fifty handshakes a second would time out on every server.
    let lighter = [
        ("every: 20ms", "every: 100ms"),
        ("connections: 150", "connections: 40"),
        ("connections: 60", "connections: 40"),
    ];
    let summary =
        run_shortened(include_str!("../../experiments/server-crash.yaml"), &[&patient[..], &lighter].concat());
    assert!(tally(&summary, "crash", "kept-h2")["broken"]["reset"].as_u64() > Some(0), "{summary:#}");
}

#[test]
#[ignore = "needs root"]
fn quic_connections_survive_new_ports_only_with_xdp() {
    let lighter = [("connections: 50", "connections: 20")];
    let summary = run_shortened(include_str!("../../experiments/quic-migration.yaml"), &lighter);
    assert!(tally(&summary, "ecmp", "ipv4")["broken"]["stateless-reset"].as_u64() > Some(0), "{summary:#}");
}

#[test]
#[ignore = "needs root"]
fn downloads_from_every_server_cross_a_narrow_link() {
    let lighter = [("bytes: 1000000", "bytes: 100000"), ("duration: 6s", "duration: 2s"), ("200ms", "50ms")];
    run_shortened(include_str!("../../experiments/small-mtu.yaml"), &lighter);
}

#[test]
#[ignore = "needs root"]
fn every_kind_of_probe_is_answered_and_an_unmet_expectation_fails_the_run() {
    let sandbox = Sandbox::new();
    let mut file =
        format!("{LENIENT}duration: 1s\nsteps: {{ at: 0s, fault: restore lhr }}\nexpect: {{ pop: iad }}\nprobes:\n");
    for protocol in ["udp", "h1", "h2", "h3"] {
        for (family, connection) in [("ipv4", "fresh"), ("ipv6", "fresh"), ("ipv6", "kept")] {
            file += &format!(
                "- {{ name: {protocol}-{family}-{connection}, protocol: {protocol}, family: {family}, \
                 connection: {connection}, from: paris, every: 100ms, timeout: 20s }}\n"
            );
        }
    }
    sandbox.write("all.yaml", file);
    let mut command = sandbox.command(&["run", "all.yaml", "--out", "new/out"]);
    let output = command.env("SUDO_UID", "4321").env("SUDO_GID", "4321").output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(
        output.status.code() == Some(1) && said.contains("NOT MET: pop: iad") && said.contains("ended at lhr"),
        "{said}"
    );

    let summary = read_json(&sandbox.path().join("new/out/summary.json"));
    let latency = summary["latency"].as_array().unwrap();
    assert!(latency.len() == 12 && latency.iter().all(|row| row["sent"] == 10 && row["failed"] == 0), "{summary:#}");
    let csv = fs::read_to_string(sandbox.path().join("new/out/samples.csv")).unwrap();
    for probe in [",udp-ipv6-kept,", ",h2-ipv6-kept,", ",h3-ipv6-kept,"] {
        let servers: BTreeSet<_> =
            csv.lines().filter(|row| row.contains(probe)).map(|row| row.split(',').nth(8)).collect();
        assert_eq!(servers.len(), 1, "{probe}");
    }
    for path in
        ["new", "new/out", "new/out/inputs", "new/out/inputs/all.yaml", "new/out/report.html", "new/out/figures"]
    {
        assert_eq!(fs::metadata(sandbox.path().join(path)).unwrap().uid(), 4321, "{path}");
    }
}

#[test]
#[ignore = "needs root"]
fn probes_resume_at_the_anycast_address_a_pop_and_an_origin_and_the_run_repeats_from_its_folder() {
    let sandbox = Sandbox::new();
    let origin = "origins: { us-east: { at: iad, transit: atlantic, worker: teapot.js } }";
    fs::create_dir(sandbox.path().join("sub")).unwrap();
    sandbox.write("sub/net.yaml", format!("{}{origin}", include_str!("../../topology/examples/tiny.yaml")));
    sandbox.write("sub/teapot.js", "export default { fetch: () => new Response('tea') }");
    let mut file =
        LENIENT.replace("tiny", "sub/net.yaml") + "settings: { tls: early-data }\nduration: 600ms\nprobes:\n";
    let mut expect = String::from("expect:\n");
    let targets = [("anycast", 4, "lhr", "early"), ("iad", 6, "iad", "early"), ("us-east", 6, "us-east", "resumed")];
    for (to, family, site, handshake) in targets {
        for protocol in ["udp", "h1", "h2", "h3"] {
            let name = format!("{protocol}-{to}");
            file += &format!("- {{ name: {name}, from: paris, to: {to}, family: {family}, protocol: {protocol}, ");
            file += if protocol == "udp" { "" } else { "connection: resumed, " };
            file += "every: 200ms, timeout: 20s }\n";
            expect += &format!("- {{ probe: {name}, failed_at_most: 0, served_by: {site} }}\n");
            // A stalled server may miss a ticket lookup, so at the PoP of three servers only the answer is demanded.
            if protocol != "udp" && to != "anycast" {
                expect += &format!("- {{ probe: {name}, handshake: {handshake} }}\n");
            }
        }
    }
    sandbox.write("resume.yaml", file + &expect);
    sandbox.ok(&["run", "resume.yaml", "--out", "first"]);

    fs::remove_dir_all(sandbox.path().join("sub")).unwrap();
    fs::remove_file(sandbox.path().join("resume.yaml")).unwrap();
    sandbox.ok(&["run", "first", "--out", "second"]);
    for name in ["index.json", "resume.yaml", "net.yaml", "workers/us-east.js"] {
        let [first, second] =
            ["first", "second"].map(|run| fs::read(sandbox.path().join(run).join("inputs").join(name)));
        assert_eq!(first.unwrap(), second.unwrap(), "{name}");
    }
    fs::remove_file(sandbox.path().join("first/inputs/net.yaml")).unwrap();
    assert!(sandbox.fails(2, &["run", "first", "--out", "third"]).contains("inputs/net.yaml"));
}

#[test]
#[ignore = "needs root"]
fn early_data_that_another_pop_refuses_is_sent_again() {
    let sandbox = Sandbox::new();
    let probes = ["h1", "h2", "h3"]
        .map(|p| format!("- {{ protocol: {p}, from: paris, connection: resumed, every: 300ms, timeout: 20s }}\n"));
    let rest =
        "settings: { tls: early-data }\nduration: 2s\nsteps: { at: 0s, fault: withdraw lhr }\nexpect: { pop: iad }";
    sandbox.write("moved.yaml", format!("{LENIENT}{rest}\nprobes:\n{}", probes.concat()));
    sandbox.ok(&["run", "moved.yaml", "--out", "out"]);
    let summary = read_json(&sandbox.path().join("out/summary.json"));
    for probe in ["h1", "h2", "h3"] {
        assert!(tally(&summary, "default", probe)["handshakes"]["full"].as_u64() > Some(0), "{summary:#}");
    }
}

#[test]
#[ignore = "needs root"]
fn a_warm_up_reaches_the_worker_and_leaves_no_sample() {
    let sandbox = Sandbox::new();
    let script = "let n = 0; export default { fetch: () => new Response('', { headers: { 'x-seen': ++n } }) };";
    sandbox.write("count.js", script);
    // Boston's PoP has one server. It sees 1 request as the connection opens, 6 to warm up, and the trial's 4.
    let file = "duration: 200ms
warm_up: 320ms
workers: count.js
probes:
  { from: boston, protocol: h2, connection: kept, url: 'https://count.edge.test/', every: 50ms, timeout: 10s, figures: x-seen }
expect: { figure_max: { figure: x-seen, at_least: 11, at_most: 11 } }";
    sandbox.write("warm.yaml", format!("{LENIENT}{file}"));
    sandbox.ok(&["run", "warm.yaml", "--out", "out"]);
    let samples = fs::read_to_string(sandbox.path().join("out/samples.csv")).unwrap();
    let sent_ms = Vec::from_iter(samples.lines().skip(1).map(|line| line.split(',').nth(5).unwrap()));
    assert_eq!(sent_ms, ["0.0", "50.0", "100.0", "150.0"]);
}

#[test]
#[ignore = "needs root"]
fn an_interrupted_run_keeps_its_finished_trials_and_removes_its_lab() {
    let sandbox = Sandbox::with_lab("tiny");
    sandbox
        .write("long.yaml", format!("{LENIENT}trials: 500\nduration: 200ms\nprobes: {{ protocol: udp, every: 10ms }}"));
    let mut command = sandbox.command(&["run", "long.yaml", "--out", "out"]);
    let mut run = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(run.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().starts_with("Trial 2 ")));
    // The user's own lab is still the one that a command means.
    assert_eq!(sandbox.json(&["catchment"])[0]["client"], "paris");
    sandbox.ok(&["down"]);
    kill(Pid::from_raw(run.id() as i32), Signal::SIGTERM).unwrap();
    assert_eq!(progress.last().unwrap().unwrap(), "error: interrupted");
    assert_eq!(run.wait().unwrap().code(), Some(1));

    let summary = read_json(&sandbox.path().join("out/summary.json"));
    assert!(summary["valid"] == false && summary["trials"].as_u64() >= Some(1));
    assert_no_lab(&sandbox);
}

#[test]
#[ignore = "needs root"]
fn a_trial_in_which_a_process_restarts_is_disturbed() {
    let sandbox = Sandbox::new();
    let rest = "duration: 5s\nprobes: { protocol: udp, every: 10ms }\nsteps: { at: 0s, fault: blackhole lhr }";
    sandbox.write("killed.yaml", LENIENT.replace("max: 10s", "max: 10s, attempts: 1") + rest);
    let mut command = sandbox.command(&["run", "killed.yaml", "--out", "out"]);
    let run = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    // The journal is written once a fault is in force.
    let journal = sandbox.run_dir().join(format!("killed--run-{}/faults.jsonl", run.id()));
    eventually("the step is taken", || journal.exists());
    for words in ["edgelab wire ", "edge-node serve "] {
        let (pid, _) = sandbox.processes().into_iter().find(|(_, line)| line.contains(words)).unwrap();
        kill(Pid::from_raw(pid), Signal::SIGKILL).unwrap();
    }
    let output = run.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.code() == Some(1) && said.contains("INVALID"), "{said}");
    assert!(said.contains("restarted unasked on wire: the wire was ended by SIGKILL"), "{said}");
    assert!(said.contains("the serving process ended"), "{said}");
}

#[test]
#[ignore = "needs root"]
fn a_run_waits_out_a_noisy_spell_and_records_it() {
    let sandbox = Sandbox::new();
    let file = "version: 1
topology: tiny
settings: { workers: false, bfd: { multiplier: 100 } }
tolerance: { p99: 10s, max: 200ms, attempts: 2 }
duration: 1s
probes: { protocol: udp, from: paris, every: 10ms }";
    sandbox.write("noisy.yaml", file);
    let mut command = sandbox.command(&["run", "noisy.yaml", "--out", "out"]);
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(run.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(progress.any(|line| line.starts_with("Trial 0 ")));
    let (wire, _) = sandbox.processes().into_iter().find(|(_, line)| line.contains("edgelab wire ")).unwrap();
    let waiting = thread::scope(|scope| {
        let reader = scope.spawn(|| progress.find(|line| line.contains("for a noisy spell to end")));
        // The wire loses the processor again and again, until the run has noticed.
        while !reader.is_finished() {
            for (signal, ms) in [(Signal::SIGSTOP, 300), (Signal::SIGCONT, 50)] {
                kill(Pid::from_raw(wire), signal).ok();
                thread::sleep(Duration::from_millis(ms));
            }
        }
        reader.join().unwrap()
    });
    let (rest, output) = (Vec::from_iter(progress), run.wait_with_output().unwrap());
    assert!(waiting.is_some() && output.status.success(), "{rest:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("for noisy spells to end"));
    let first = &read_json(&sandbox.path().join("out/summary.json"))["attempts"][0];
    assert!(first["disturbed"] != json!([]) && first["waited_ms"].as_f64() >= Some(1000.0), "{first}");
    assert!(waiting.unwrap().ends_with(first["noise"].as_str().unwrap()), "{first}");
    assert!(fs::read_to_string(sandbox.path().join("out/report.html")).unwrap().contains("for a noisy spell"));
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_refuses_a_run_or_else_leaves_its_results_on_the_terminal() {
    const NONE: Option<&str> = None;
    let sandbox = Sandbox::new();
    // Only this thread and its children see the small disk.
    unshare(CloneFlags::CLONE_NEWNS).unwrap();
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).unwrap();
    let disk = sandbox.path().join("disk");
    fs::create_dir(&disk).unwrap();
    mount(Some("tmpfs"), &disk, Some("tmpfs"), MsFlags::empty(), Some("size=2m,nr_inodes=50")).unwrap();

    assert!(sandbox.fails(2, &["run", "pop-failover", "--out", "disk/out"]).contains("disk/out has no room"));
    assert_eq!(fs::read_dir(&disk).unwrap().count(), 0);

    let rest = "trials: 200\nduration: 200ms\nprobes: { protocol: udp, from: paris, every: 100ms }";
    sandbox.write("long.yaml", format!("{LENIENT}{rest}"));
    let mut command = sandbox.command(&["run", "long.yaml", "--out", "disk/out"]);
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(run.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().starts_with("Trial 2 ")));
    // The run holds room for its bytes, so this takes the disk's inodes.
    assert!((0..50).any(|number| fs::write(disk.join(number.to_string()), "").is_err()));
    kill(Pid::from_raw(run.id() as i32), Signal::SIGTERM).unwrap();
    let (error, output) = (progress.last().unwrap().unwrap(), run.wait_with_output().unwrap());
    assert!(output.status.code() == Some(1) && error.contains("No space left"), "{error}");
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains("paris") && said.contains("P50") && !said.contains("Report:"), "{said}");
    assert!(read_json(&disk.join("out/summary.json"))["trials"].as_u64() >= Some(1));
    umount2(&disk, MntFlags::MNT_DETACH).unwrap();
}

#[test]
fn bad_input_is_refused_before_anything_is_made() {
    let sandbox = Sandbox::without_root();
    assert_eq!(sandbox.json(&["check", "pop-failover"])["kind"], "experiment");
    sandbox.write("bad.yaml", "version: 1\ntopology: tyny\nduration: 4\nprobes: { protocol: udp, every: 1ms }");
    for command in [&["check", "bad.yaml"][..], &["run", "bad.yaml", "--out", "out"]] {
        let error = sandbox.fails(2, command);
        assert!(error.contains("bad.yaml:2:") && error.contains("`tiny`") && error.contains("bad.yaml:3:"), "{error}");
    }
    for command in ["check", "compare", "report"] {
        assert!(sandbox.fails(2, &[command, "gone\x1b[2J"]).contains(r"gone\u{1b}[2J"), "{command}");
    }
    assert!(sandbox.fails(2, &["run", "pop-failover", "--out", "."]).contains("--force"));
    assert!(sandbox.fails(2, &["run", "pop-failover", "--out", "bad.yaml"]).contains("bad.yaml"));
    assert_eq!(fs::read_dir(sandbox.path()).unwrap().count(), 1);
}

#[test]
#[ignore = "needs root"]
fn a_request_is_answered_over_each_protocol_and_family() {
    let sandbox = Sandbox::with_lab("tiny");
    let trace = "https://hello.edge.test/cdn-cgi/trace";
    for (protocol, version) in [("h1", "http=http/1.1"), ("h2", "http=http/2"), ("h3", "http=http/3")] {
        for family in ["-4", "-6"] {
            let response = sandbox.json(&["request", "paris", trace, "--protocol", protocol, family]);
            let body = response["body"].as_str().unwrap();
            assert_eq!((&response["status"], &response["pop"]), (&json!(200), &json!("lhr")));
            assert!(
                body.contains(version) && body.contains(&format!("fl={}", response["server"].as_str().unwrap())),
                "{body}"
            );
            assert_eq!(body.contains("ip=2001:"), family == "-6");
            assert!(response["tls_ms"].as_f64().unwrap() < response["total_ms"].as_f64().unwrap());
        }
    }
    assert!(
        succeeded(sandbox.run(&["request", "boston", "http://hello.edge.test/cdn-cgi/trace"])).contains("colo=IAD")
    );
    assert!(sandbox.fails(2, &["request", "pariss", trace]).contains("`paris`"));
    assert!(sandbox.fails(2, &["request", "paris", "https://nowhere.test/"]).contains("no host"));
    assert!(sandbox.fails(2, &["catchment", "--prefix", "anycst"]).contains("`anycast`"));
    assert!(sandbox.fails(1, &["request", "paris", "http://hello.edge.test:81/"]).contains("refused"));
}
