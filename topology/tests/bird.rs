//! The generated BIRD configs: as snapshots, and as BIRD's own parser sees them.

use std::io::Write;
use std::process::{Command, Stdio};

use edgelab_topology::{Plan, Source, bird, load};

const WORLD: &str = include_str!("../examples/world.yaml");

/// Whatever the examples leave out, with names as long and as alike as they can be.
fn unusual() -> String {
    let long = "a".repeat(60);
    format!(
        "version: 1
name: unusual
bfd: off
prefixes:
  four: {{ net: 192.0.2.0/24, from: [{long}1, {long}2] }}
  six: {{ net: '2001:db8:b::/48', from: {long}1 }}
transits:
  no: {{ sites: [lhr, iad], add_paths: false, peers: 007 }}
  007: {{ sites: lhr }}
pops:
  {long}1: {{ at: lhr, transit: [no, 007], prepend: 2 }}
  {long}2: {{ at: lhr, transit: no }}
  fra: {{ transit: no, servers: 32 }}
clients:
  paris: {{ at: cdg, transit: [007, no] }}
links:
  - {{ between: [no-lhr, no-iad], rtt: 1.2s }}
  - {{ between: [no-lhr, 007-lhr], rtt: 0ms }}
"
    )
}

fn plan(text: &str) -> Plan {
    load(&Source::new("lab.yaml", text.into())).unwrap_or_else(|faults| panic!("{faults}"))
}

#[test]
fn each_role_reads_as_recorded() {
    for (text, node) in [(WORLD, "atlantic-iad"), (WORLD, "iad"), (WORLD, "iad-1"), (&unusual(), "paris")] {
        let plan = plan(text);
        insta::assert_snapshot!(node, bird::config(&plan, plan.find_node(node).unwrap()));
    }
}

#[test]
fn bird_accepts_every_config() {
    for plan in [plan(WORLD), plan(&unusual()), plan(&[WORLD, include_str!("guests.yaml")].concat())] {
        for (id, node) in plan.each_node().filter(|&(id, _)| plan.sessions_of(id).next().is_some()) {
            let config = bird::config(&plan, id);
            let mut parser = Command::new("bird")
                .args(["-p", "-c", "/dev/stdin"])
                .stdin(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .expect("this test needs `bird` on PATH: install the package bird2");
            parser.stdin.take().unwrap().write_all(config.as_bytes()).unwrap();
            let output = parser.wait_with_output().unwrap();
            assert!(output.status.success(), "{}: {}\n{config}", node.name, String::from_utf8_lossy(&output.stderr));
        }
    }
}

#[test]
fn long_names_that_share_a_prefix_get_distinct_protocols() {
    let plan = plan(&unusual());
    let names: std::collections::HashSet<String> =
        plan.each_node().map(|(id, _)| bird::protocol_name(&plan, id)).collect();
    assert_eq!(names.len(), plan.nodes.len());
    assert!(names.contains("to_007_lhr"));
}
