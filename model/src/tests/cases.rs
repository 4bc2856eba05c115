//! Small networks whose catchments can be worked out by hand.

use edgelab_topology::{Plan, Source};

use super::super::{Row, Scenario, catchment};
use crate::load;

/// `top` sells to `a` and `b`, which have a PoP and a client each.
const TREE: &str = "
transits: { top: { sites: lhr }, a: { sites: lhr, transit: top }, b: { sites: fra, transit: top } }
pops: { lhr: { transit: a }, fra: { transit: b } }
clients: { ca: { at: lhr, transit: a }, cb: { at: fra, transit: b } }
";

fn plan(text: &str) -> Plan {
    let source = Source::new("lab.yaml", format!("version: 1\nname: t\n{text}").into());
    load(&source).unwrap_or_else(|faults| panic!("{faults}"))
}

fn after(faults: &[&str]) -> Scenario {
    Scenario { faults: faults.iter().map(|&words| words.into()).collect(), ..Scenario::default() }
}

fn rows(text: &str, faults: &[&str]) -> Vec<Row> {
    catchment(&plan(text), &after(faults)).unwrap()
}

fn summary(rows: &[Row]) -> String {
    let pops = rows.iter().map(|row| row.pop.as_deref().unwrap_or(if row.unknown.is_some() { "?" } else { "-" }));
    pops.collect::<Vec<_>>().join(" ")
}

fn pops(text: &str, faults: &[&str]) -> String {
    summary(&rows(text, faults))
}

#[test]
fn a_packet_follows_the_longest_net_afresh_at_each_router() {
    let text = format!(
        "{TREE}prefixes:
  site: {{ net: 192.0.2.0/24, from: lhr, communities: [no-export] }}
  cover: {{ net: 192.0.2.0/23, from: fra }}"
    );
    assert_eq!(pops(&text, &[]), "lhr fra");
    assert_eq!(pops(&text, &["withdraw lhr"]), "fra fra");
    assert_eq!(pops(&text.replace(", communities: [no-export]", ""), &[]), "lhr lhr");
}

#[test]
fn a_default_route_reaches_what_may_not_be_exported() {
    let text = "transits: { a: { sites: lhr }, b: { sites: iad, peers: a } }
pops: { lhr: { transit: a } }\nclients: { c: { at: lhr, transit: [a, b] } }
prefixes: { local: { net: 192.0.2.0/24, communities: [no-export] } }";
    assert_eq!(pops(text, &[]), "lhr");
}

#[test]
fn a_hijack_draws_those_that_do_not_validate() {
    let hijack = ["announce 192.0.2.0/25 from b"];
    assert_eq!(pops(TREE, &hijack), "- -");
    assert_eq!(rows(TREE, &hijack)[0].lost.as_deref(), Some("its packet is dropped at b-fra"));
    assert_eq!(pops(&TREE.replace("top: { ", "top: { validate_origins: true, "), &hijack), "lhr -");
    assert_eq!(pops(TREE, &[hijack[0], "restore anycast"]), "lhr fra");
}

#[test]
fn a_leak_beats_a_peer_unless_customers_are_filtered() {
    let text = "transits: { a: { sites: lhr }, b: { sites: lhr, peers: a }, x: { sites: syd, transit: [a, b] } }
pops: { lhr: { transit: a } }\nclients: { c: { at: lhr, transit: b } }";
    let rtt = |text: &str| rows(text, &["leak anycast from x"])[0].rtt_ms.unwrap();
    assert!(rtt(text) > 300.0, "by way of Sydney");
    assert!(rtt(&text.replace("peers: a", "peers: a, filter_customers: true")) < 10.0);
}

#[test]
fn a_route_server_chooses_for_all_members() {
    let text = "transits: { top: { sites: lhr }, a: { sites: lhr, transit: top } }
pops: { x: { at: ams, transit: top }, y: { at: ams, transit: top } }\nclients: { c: { at: lhr, transit: a } }
exchanges: { ix: { at: lhr, members: [x, y, a] } }";
    let tie = &rows(text, &[])[0].ties[0];
    assert_eq!([&*tie.router, &*tie.chosen, &*tie.alternative_pop], ["ix", "x", "y"]);
    for fault in ["graceful-shutdown x", "shutdown x:ix", "blackhole x:ix", "prepend x 1"] {
        assert_eq!(pops(text, &[fault]), "y", "{fault}");
    }
}

#[test]
fn one_preference_on_the_backbone_pulls_all_into_one_site_and_two_leave_it_to_chance() {
    let text = format!("{TREE}backbone: mesh");
    assert_eq!(pops(&text, &[]), "lhr fra");
    assert_eq!(pops(&text, &["local-pref fra 200"]), "fra fra");
    assert_eq!(pops(&text, &["local-pref fra 200", "local-pref lhr 200"]), "? ?");
}

/// Transits that peer, each with a PoP of its name and a client. `far` has both, and buys from the first.
fn ring(names: &[&str]) -> String {
    let (mut transits, mut pops, mut clients) = (String::new(), String::new(), String::new());
    for (index, name) in names.iter().enumerate() {
        transits += &format!("{name}: {{ sites: lhr, peers: {:?} }}, ", &names[..index]);
        pops += &format!("p{name}: {{ at: lhr, transit: {name} }}, ");
        clients += &format!("c{name}: {{ at: lhr, transit: {name} }}, ");
    }
    format!(
        "transits: {{ {transits}far: {{ sites: syd, transit: a }} }}\npops: {{ {pops}syd: {{ transit: far }} }}
clients: {{ {clients}cfar: {{ at: syd, transit: far }} }}"
    )
}

#[test]
fn only_those_who_depend_on_an_unstable_policy_are_unknown() {
    let two = rows(&ring(&["a", "b"]), &["local-pref a:b 400", "local-pref b:a 400"]);
    assert_eq!(summary(&two), "? ? syd");
    assert!(two[0].unknown.as_ref().unwrap().contains("several stable states"));
    assert_eq!(pops(&ring(&["a", "b"]), &["local-pref a:b 400"]), "pb pb syd");

    let three = rows(&ring(&["a", "b", "c"]), &["local-pref a:b 400", "local-pref b:c 400", "local-pref c:a 400"]);
    assert_eq!(summary(&three), "? ? ? syd");
    assert!(three[0].unknown.as_ref().unwrap().contains("never settle"));
}

/// `low` uses its customer's route only when `left` and `right` both fail. Both then prefer it to their peer's, for good.
#[test]
fn a_backup_route_that_only_two_failures_bring_into_use_can_wedge() {
    let text = "transits:
  main: { sites: lhr }
  left: { sites: lhr, peers: main }
  right: { sites: lhr, peers: main }
  low: { sites: lhr, transit: [left, right] }
  isp: { sites: lhr, transit: low }
pops: { x: { at: lhr, transit: isp, peers: right }, y: { at: lhr, transit: main } }
clients: { cl: { at: lhr, transit: left }, cm: { at: lhr, transit: main } }";
    let backup = rows(&format!("{text}\nsessions: [{{ between: [isp, low], local_pref: {{ low: 50 }} }}]"), &[]);
    assert_eq!(summary(&backup), "? y");
    assert!(backup[0].unknown.as_ref().unwrap().contains("several stable states"));
    assert_eq!(pops(text, &[]), "x y");
}

/// `a-fra` hears `x` as a customer and as a peer. `a-lhr` keeps whichever came first, and tells `top` only of a customer.
#[test]
fn two_equal_exits_of_one_site_leave_it_to_chance_what_a_provider_hears() {
    let text = "transits:
  top: { sites: lhr }
  a: { sites: [lhr, fra], transit: top, add_paths: true }
  b: { sites: lhr, transit: top }
pops: { x: { at: fra, transit: a }, y: { at: lhr, transit: b, prepend: 2 } }
clients: { ct: { at: lhr, transit: top }, ca: { at: lhr, transit: a } }
exchanges: { ix: { at: fra, members: [x, a] } }
sessions: [{ between: [x, a], local_pref: { a: 200 } }]";
    assert_eq!(pops(text, &[]), "? x");
    assert_eq!(pops(&text.replace("a: 200", "a: 201"), &[]), "x x");
    assert_eq!(pops(&text.replace("a: 200", "a: 199"), &[]), "y x");
}

#[test]
fn a_users_file_puts_in_doubt_only_what_it_could_change() {
    let plan = plan(&TREE.replace("lhr: { transit: a }", "lhr: { transit: a, bird: mine.conf }"));
    let with = |text: &str| Scenario { bird_files: [("mine.conf".into(), text.into())].into(), ..after(&[]) };
    let rows = catchment(&plan, &with("# 192.0.2.0/25")).unwrap();
    assert_eq!(summary(&rows), "? fra", "b prefers its customer, whatever lhr says");
    assert!(rows[0].unknown.as_ref().unwrap().contains("file of lhr") && rows[1].unknown.is_none());
    let specific = with("protocol static { ipv4; route 192.0.2.0 /25 blackhole; }");
    assert_eq!(summary(&catchment(&plan, &specific).unwrap()), "? ?");

    let plays = crate::Subject::Plan(&plan).playbook(&after(&[]), None, &|_, _| {}).unwrap();
    assert!(plays.iter().all(|play| play.moves[0].from_unknown.is_some()));
}

#[test]
fn health_goes_by_family_and_by_prefix() {
    let prefixes =
        "prefixes: { anycast: { net: [192.0.2.0/24, '2001:db8:a::/48'] }, site: { net: 198.51.100.0/24 } }\n";
    let text = TREE.replace("lhr: { transit: a }", "lhr: { transit: [a, b], servers: 2, min_healthy: 2 }") + prefixes;
    // With a backbone, the model cannot take its short cut.
    for plan in [plan(&text), plan(&format!("{text}backbone: mesh"))] {
        let catchments = |faults: &[&str]| {
            [("anycast", false), ("anycast", true), ("site", false)].map(|(prefix, ipv6)| {
                let faults = after(&[&["prepend fra 1"], faults].concat());
                summary(&catchment(&plan, &Scenario { prefix: Some(prefix.into()), ipv6, ..faults }).unwrap())
            })
        };
        assert_eq!(catchments(&["fail-check lhr ipv6"]), ["lhr lhr", "fra fra", "lhr lhr"]);
        assert_eq!(catchments(&["fail-check lhr anycast"]), ["fra fra", "fra fra", "lhr lhr"]);
        assert_eq!(catchments(&["fail-check lhr-1 site"]), ["lhr lhr", "lhr lhr", "lhr fra"]);
        assert_eq!(catchments(&["fail-service lhr ipv4"]), ["- -", "lhr lhr", "- -"]);
        assert_eq!(catchments(&["fail-service lhr", "fail-check lhr ipv6"]), ["- -", "fra fra", "- -"]);
    }
    assert_eq!(rows(&text, &["fail-service lhr"])[0].lost.as_deref(), Some("the service has failed at lhr"));
    assert!(rows(&text, &["fail-service lhr-2"])[0].unknown.as_ref().unwrap().contains("may go to lhr-2"));
    assert!(rows(&text, &["fail-service lhr-2", "drain lhr-2"])[0].rtt_ms.is_some());
    for (fault, cause) in [
        ("fail-check lhr sight", "not `ipv4`, `ipv6` or a prefix"),
        ("fail-check lhr ipv4 ipv6", "one too many"),
        ("fail-service lhr-1 site ipv6", "`lhr-1` has no service address in `site ipv6`"),
        ("fail-service core", "takes a PoP or a server"),
    ] {
        let refusal = catchment(&plan(&text), &after(&[fault])).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn faults_on_links_and_servers_count_once_settled() {
    let text = TREE.replace("lhr: { transit: a }", "lhr: { transit: [a, b], servers: 2, min_healthy: 2 }");
    assert_eq!(pops(&text, &["cut lhr"]), "fra fra");
    assert_eq!(pops(&text, &["prepend fra 1"]), "lhr lhr");
    assert_eq!(pops(&text, &["prepend fra 1", "crash lhr-1"]), "lhr fra");
    assert_eq!(pops(&text, &["crash lhr-1", "drain lhr-2", "cut cb:b-fra"]), "fra -");
    let rtt = |faults| rows(&text, faults)[0].rtt_ms.unwrap();
    assert!((rtt(&["delay lhr 40ms"]) - rtt(&[]) - 40.0).abs() < 0.001);
    let refusal = catchment(&plan(&text), &after(&["flap lhr 1s"])).unwrap_err();
    assert!(refusal.to_string().contains("never settle"));
}
