//! The generated BIRD configs: as snapshots, and as BIRD's own parser sees them.

use std::io::Write;
use std::process::{Command, Stdio};

use edgelab_model::load;
use edgelab_render::bird;
use edgelab_topology::changes::Changes;
use edgelab_topology::fault::{Fault, FaultState};
use edgelab_topology::generate::{Size, generate};
use edgelab_topology::plan::NodeId;
use edgelab_topology::{Plan, Source};

const WORLD: &str = include_str!("../../../topology/examples/world.yaml");
const POLICY: &str = include_str!("../policy.yaml");

/// One of each fault that changes a config of `POLICY`, as [`Fault::describe`] writes it.
const FAULTS: [&str; 16] = [
    "prepend lhr 2",
    "announce site from fra",
    "announce dns from all prepend 1",
    "announce 192.0.2.0/25 from lhr to linx",
    "announce 2001:db8:a::/49 from atlantic-iad to iad prepend 2",
    "announce cover from rogue",
    "withdraw site from lhr to atlantic",
    "withdraw dns from linx to baltic",
    "leak dns from rogue to baltic",
    "leak cover from lhr",
    "shutdown iad",
    "shutdown linx:baltic",
    "graceful-shutdown lhr",
    "graceful-shutdown atlantic",
    "local-pref atlantic-lhr:lhr 90",
    "local-pref lhr 200",
];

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
fn policy_reads_as_recorded() {
    let plan = plan(POLICY);
    for node in ["atlantic-lhr", "lhr", "linx"] {
        insta::assert_snapshot!(format!("policy-{node}"), bird::config(&plan, plan.find_node(node).unwrap()));
    }
}

fn after(plan: &Plan, faults: &[&str]) -> Changes {
    let mut state = FaultState::default();
    faults.iter().for_each(|words| _ = state.apply(plan, &Fault::parse(words, plan).unwrap()));
    Changes::of(&state)
}

fn speakers(plan: &Plan) -> impl Iterator<Item = NodeId> {
    plan.each_node().map(|(id, _)| id).filter(|&id| plan.sessions_of(id).next().is_some())
}

#[test]
fn bird_accepts_every_config() {
    let guests = [WORLD, include_str!("../guests.yaml")].concat();
    let on_guests = ["announce 192.0.2.0/25 from all", "withdraw anycast from all", "graceful-shutdown lhr"];
    let labs =
        [(WORLD, &[][..]), (&unusual(), &[]), (&guests, &[]), (&guests, &on_guests), (POLICY, &[]), (POLICY, &FAULTS)];
    for (text, faults) in labs {
        let plan = plan(text);
        let changes = after(&plan, faults);
        for id in speakers(&plan) {
            let own = bird::user::completed(include_str!("../policy.conf"));
            let config = bird::config_with(&plan, id, &changes).replace(bird::user::INCLUDE, &own);
            let mut parser = Command::new("bird")
                .args(["-p", "-c", "/dev/stdin"])
                .stdin(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .expect("this test needs `bird` on PATH: install the package bird2");
            parser.stdin.take().unwrap().write_all(config.as_bytes()).unwrap();
            let output = parser.wait_with_output().unwrap();
            assert!(
                output.status.success(),
                "{}: {}\n{config}",
                plan[id].name,
                String::from_utf8_lossy(&output.stderr)
            );
        }
    }
}

#[test]
fn each_fault_on_routing_changes_a_config_until_it_is_restored() {
    let plan = plan(POLICY);
    for words in FAULTS {
        let fault = Fault::parse(words, &plan).unwrap();
        assert_eq!(fault.describe(&plan), words);
        let changes = after(&plan, &[words]);
        assert!(speakers(&plan).any(|id| bird::config_with(&plan, id, &changes) != bird::config(&plan, id)), "{words}");
        assert_eq!(after(&plan, &[words, &fault.restore().describe(&plan)]), Changes::default(), "{words}");
    }
}

#[test]
fn a_fault_that_cannot_be_carried_out_says_why() {
    let plan = plan(POLICY);
    for (words, cause) in [
        ("announce dsn from lhr", "did you mean `dns`"),
        ("announce dns", "write `announce PREFIX from WHO"),
        ("withdraw dns from lhr prepend 2", "write `withdraw PREFIX from WHO"),
        ("announce dns from lhr prepend 17", "up to 16"),
        ("announce dns from fra", "standby: true"),
        ("announce dns from paris", "not a PoP, a transit or an exchange"),
        ("announce dns from linx", "route server"),
        ("announce dns from lhr to rogue", "`rogue` is not a neighbour of `lhr`, which has atlantic-lhr, iad, linx"),
        ("announce dns from lhr to iad", "backbone"),
        ("announce 10.0.0.0/8 from rogue", "inside no prefix"),
        ("announce 192.0.2.1/25 from rogue", "did you mean `192.0.2.0/25`"),
        ("leak dns from lhr", "no learnt route"),
        ("shutdown lhr-1", "takes a PoP, a place, a transit"),
        ("local-pref fra 200", "a PoP on the backbone"),
        ("local-pref lhr:atlantic high", "such as `80`"),
        ("cut lhr:atlantic", "has the links lhr:atlantic-lhr"),
    ] {
        let error = Fault::parse(words, &plan).unwrap_err().to_string();
        assert!(error.contains(cause), "{words}: {error}");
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

#[test]
fn a_pop_needs_only_its_own_part_of_the_plan() {
    let generated = (1..6).map(|seed| generate(Size::for_pops(20), seed));
    let guests = &format!("{WORLD}{}", include_str!("../guests.yaml"));
    let mut smaller = 0;
    for text in generated.chain([WORLD, POLICY, guests, &unusual()].map(String::from)) {
        let whole = plan(&text);
        let mut faults = FaultState::default();
        for fault in FAULTS.iter().filter_map(|words| Fault::parse(words, &whole).ok()) {
            _ = faults.apply(&whole, &fault);
        }
        for (node, _) in whole.each_node() {
            let Some(part) = whole.pop_of(node).and_then(|pop| whole.part_for(pop)).map(Plan::from) else { continue };
            smaller += usize::from(part.sessions.len() < whole.sessions.len());
            for changes in [Changes::default(), Changes::of(&faults)] {
                assert_eq!(bird::config_with(&part, node, &changes), bird::config_with(&whole, node, &changes));
            }
        }
    }
    assert!(smaller > 200, "{smaller}");
}

#[test]
fn only_a_large_labs_pop_with_one_provider_does_without_the_other_routes() {
    for (pops, is_large) in [(5, false), (50, true)] {
        let plan = plan(&generate(Size::for_pops(pops), 1));
        let mut ways_seen = std::collections::BTreeSet::new();
        for pop in &plan.pops {
            let ways_out = plan.sessions_of(pop.router).count() - pop.servers.len();
            let takes_the_default_only =
                bird::config(&plan, pop.router).contains("if net.len > 0 && !(net ~ [192.0.2.0/24+]");
            assert_eq!(takes_the_default_only, is_large && ways_out == 1, "{}", pop.name);
            ways_seen.insert(ways_out);
        }
        assert!(ways_seen.contains(&1) && (!is_large || ways_seen.contains(&2)));
    }
}
