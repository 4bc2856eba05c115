//! Workers that misbehave, beside one that does not.

use crate::harness::{Sandbox, eventually};

const BAD: &str = r#"
const down = (n) => down(n + 1) + 1;
export default {
  fetch(request) {
    switch (new URL(request.url).pathname) {
      case "/loop": for (;;);
      case "/recurse": return new Response(down(0));
      case "/allocate": for (const kept = []; ; ) kept.push(new Uint8Array(1 << 20));
      case "/itself": return fetch(request.url);
      // One call into V8, which looks for no interrupt until it returns.
      case "/stuck": return new Response(Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1));
      default: return new Response("fine");
    }
  },
};"#;

fn get(lab: &Sandbox, url: &str) -> String {
    let output = lab.run(&["exec", "boston", "--", "curl", "-s", "--max-time", "30", "-w", "%{http_code}", url]);
    String::from_utf8_lossy(&output.stdout).replace('\n', " ")
}

/// How often the server that `boston` reaches has been found unhealthy.
fn falls(lab: &Sandbox) -> usize {
    let events = std::fs::read_to_string(lab.run_dir().join("tiny/nodes/iad-1/events.jsonl")).unwrap();
    events.matches(r#""unhealthy""#).count()
}

/// Together they hold the thread for longer than a process may go without passing a check.
fn a_queue_of_runaways_is_answered(lab: &Sandbox) {
    let curl = ["curl", "-sS", "--parallel", "--parallel-immediate", "http://bad.edge.test/loop?[1-6]"];
    assert_eq!(lab.ok(&[&["exec", "iad-1", "--"], &curl[..]].concat()), "error code: 1102\n".repeat(6));
}

#[test]
#[ignore = "needs root"]
fn a_bad_worker_harms_only_itself() {
    let lab = Sandbox::with_lab("tiny");
    lab.write("bad.js", BAD);
    lab.ok(&["deploy", "bad.js"]);
    let serving = || -> Vec<i32> {
        lab.processes().into_iter().filter(|(_, line)| line.contains("edge-node serve ")).map(|(pid, _)| pid).collect()
    };
    let before = serving();
    for pid in &before {
        for task in std::fs::read_dir(format!("/proc/{pid}/task")).unwrap() {
            let status = std::fs::read_to_string(task.unwrap().path().join("status")).unwrap();
            for line in
                ["Uid:\t65534\t65534\t65534\t65534", "NoNewPrivs:\t1", "Seccomp:\t2", "CapEff:\t0000000000000000"]
            {
                assert!(status.contains(line), "{line} is not in {status}");
            }
        }
    }

    for (path, answer) in [
        ("loop", "error code: 1102 503"),
        ("recurse", "error code: 1101 500"),
        ("allocate", "error code: 1102 503"),
        ("itself", "error code: 1019 508"),
        ("", "fine200"),
    ] {
        assert_eq!(get(&lab, &format!("https://bad.edge.test/{path}")), answer, "/{path}");
        assert!(get(&lab, "https://hello.edge.test/").ends_with("200"));
    }
    a_queue_of_runaways_is_answered(&lab);
    assert_eq!(serving(), before, "no process had to end for those");
    assert_eq!(falls(&lab), 0, "no server went out of service");

    // Its limit allows more than a server can wait for, so the server withdraws. The Worker has done no wrong.
    lab.write("wrangler.toml", "name = 'patient'\nmain = 'bad.js'\nlimits.cpu_ms = 7000");
    lab.ok(&["deploy"]);
    std::fs::remove_file(lab.path().join("wrangler.toml")).unwrap();
    let on_iad = |url| lab.ok(&["exec", "iad-1", "--", "curl", "-sS", url]);
    assert_eq!(on_iad("http://patient.edge.test/loop"), "error code: 1102\n");
    assert_eq!((on_iad("http://patient.edge.test/"), serving(), falls(&lab)), ("fine".into(), before.clone(), 1));
    eventually("boston is back at iad", || lab.pop_of("boston").as_deref() == Some("iad"));

    eventually("the Worker is in quarantine", || get(&lab, "https://bad.edge.test/stuck") == "error code: 1102 503");
    assert_ne!(serving(), before);
    eventually("its neighbour is served from the same PoP", || {
        let reply = lab.run(&["--json", "request", "boston", "https://hello.edge.test/"]).stdout;
        serde_json::from_slice::<serde_json::Value>(&reply)
            .is_ok_and(|reply| reply["status"] == 200 && reply["pop"] == "iad")
    });
    assert!(lab.ok(&["logs", "iad-1"]).contains("of bad brought down the serving process"));
    assert_eq!(get(&lab, "https://bad.edge.test/"), "error code: 1102 503");

    lab.ok(&["deploy", "bad.js"]);
    assert_eq!(get(&lab, "https://bad.edge.test/"), "fine200", "a new version starts afresh");
}
