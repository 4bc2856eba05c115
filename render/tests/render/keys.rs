//! Every documented key of a topology takes effect or is refused, whatever stands beside it.

use edgelab_model::{load, load_with};
use edgelab_render::{bird, frr};
use edgelab_topology::changes::Changes;
use edgelab_topology::plan::{Daemon, Steering};
use edgelab_topology::{Plan, Source, yaml};

/// Each word in capitals marks where a key can go.
const LAB: &str = "
version: 1
name: keys
transits:
  atlantic: { sites: [lhr, fra, iad], TRANSIT }
  pacific: { sites: [sin, iad], peers: atlantic }
  lone: { sites: [ams], transit: atlantic, LONE }
pops:
  lhr: { servers: 2, transit: atlantic, POP }
  iad: { transit: [atlantic, pacific], SMALL }
  sin: { transit: pacific, SILENT }
exchanges: { linx: { at: lhr, members: [lhr, atlantic], EXCHANGE } }
clients: { paris: { at: cdg, transit: [atlantic, pacific], CLIENT }, delft: { at: ams, transit: lone, HOSTED } }
origins: { shop: { at: iad, transit: atlantic, ORIGIN }, db: { at: iad, transit: atlantic, postgres: true } }
guests: { box: { pop: lhr, image: box, GUEST } }
prefixes:
  anycast: { net: 192.0.2.0/24, announce: { from: [lhr, iad] } }
  spare: { net: 198.51.100.0/24, from: lhr, PREFIX }
sessions:
  - { between: [lhr, atlantic], UPLINK }
  - { between: [linx, all], AT_EXCHANGE }
  - { between: [atlantic, atlantic], INSIDE }
  - { between: [lhr, lhr-1], INSIDE_POP }
links: [{ between: [lhr, atlantic-lhr], LINK }, { between: [lhr, linx], PORT }]
TOP
";

/// What the routers' configs must show.
#[rustfmt::skip]
const OF_ROUTERS: &[(&[&str], &[&str])] = &[
    (&["TOP"], &["asn: 64400", "bfd: off", "bfd: { interval: 70ms }", "bfd: { multiplier: 9 }", "hold_time: 30s", "backbone: mesh"]),
    (&["TRANSIT", "LONE"], &[
        "asn: 64400", "add_paths: false", "daemon: frr", "mrai: 5s", "damping: rfc2439", "bird: mine.conf",
        "damping: { half_life: 5min, suppress: 3000, reuse: 500, max_suppress: 30min }", "validate_origins: true",
        "filter_customers: true", "no_export: false", "graceful_shutdown: false", "communities: { '1:2': { local_pref: 7 } }",
    ]),
    (&["TOP", "UPLINK", "AT_EXCHANGE", "INSIDE", "INSIDE_POP"], &["graceful_restart: on"]),
    (&["TRANSIT"], &["backbone: [[lhr, fra], [fra, iad]]"]),
    (&["POP", "SMALL", "SILENT"], &["asn: 64400", "peers: lone", "prepend: 2", "bird: mine.conf"]),
    (&["EXCHANGE"], &["asn: 64400", "bird: mine.conf"]),
    (&["CLIENT", "HOSTED", "GUEST"], &["asn: 64400"]),
    (&["GUEST"], &["announces: 203.0.113.0/24", "bgp: peer", "bfd: true"]),
    (&["PREFIX"], &[
        "address: 198.51.100.9", "roa: off", "roa: { max_length: 25 }", "to: linx", "prepend: 2", "communities: '1:2'",
        "standby: true", "poison: 64400",
    ]),
    (&["UPLINK", "AT_EXCHANGE", "INSIDE", "INSIDE_POP"], &[
        "bfd: off", "bfd: { interval: 70ms }", "hold_time: 30s", "local_pref: { all: 7 }", "prepend: { all: 2 }",
        "communities: { all: '1:2' }", "accept: { all: anycast }", "cost: { all: 7 }",
    ]),
];

/// What other programs read from the Plan.
#[rustfmt::skip]
const OF_THE_PLAN: &[(&[&str], &[&str])] = &[
    (&["TOP"], &[
        "balance: load", "steering: ecmp", "workers: false", "dns: { ttl: 5s }", "core: { at: sin }", "services: { a: { command: a, tcp: 1 } }",
        "link_groups: { cable: [[lhr, atlantic-lhr]] }",
    ]),
    (&["POP", "SMALL", "SILENT"], &["at: nrt", "servers: 3", "min_healthy: 2", "capacity: 9"]),
    (&["POP", "SMALL", "SILENT"], &["capacity: 9, overload: withdraw", "capacity: 9, overload: { action: prepend, prepend: 2, after: 1s, back_after: 5s }"]),
    (&["CLIENT", "HOSTED"], &["demand: 5"]),
    (&["TRANSIT", "LONE"], &["processing: 1s", "mrai: 5s, background_updates: true"]),
    (&["ORIGIN"], &["hosts: shop.test", "worker: shop.js", "postgres: true"]),
    (&["GUEST"], &[
        "at: nrt", "interface: e0", "kind: frr", "entrypoint: a", "cmd: a", "env: { A: b }", "exec: a", "binds: 'a:/a'",
        "cap_add: NET_RAW", "privileged: true",
    ]),
    (&["LINK", "PORT"], &["rtt: 7ms", "jitter: 0.1ms", "loss: 1%", "rate: 1Mbit/s", "mtu: 1400", "queue: fifo", "capacity: 9"]),
];

const OF_WORKERS: &[&str] = &[
    "tls: early-data",
    "stateless_reset: false",
    "tcp_mtu_probing: 1",
    "storage: { kv_cache: 1s }",
    "storage: { limit: 1MB }",
    "hyperdrive: { db: { pool: 2 } }",
];
/// With XDP the conductor reads them, and under ECMP the router must.
const WEIGHTS: [(&str, &str); 3] = [("POP", "weights: [9, 1]"), ("POP", "weights: [0, 1]"), ("SMALL", "weights: 5")];

/// It stands in the place of transits and clients, so it cannot go beside the rest.
const INTERNET: &str = "version: 1\nname: a\ninternet: { generate: 200, seed: 1 }\npops: { lhr: { transit: AS1 } }";

/// What else the file says.
const SURROUNDINGS: [&[(&str, &str)]; 5] = [
    &[],
    &[("TOP", "workers: false")],
    &[("TOP", "steering: ecmp"), ("GUEST", "bgp: customer")],
    &[("TOP", "bfd: off"), ("TRANSIT", "validate_origins: true")],
    &[("TRANSIT", "daemon: frr"), ("LONE", "daemon: frr")],
];

fn text(keys: &[(&str, &str)]) -> String {
    let fill = |word: &str| {
        let mark = word.trim_end();
        if mark.is_empty() || !mark.chars().all(|c| c.is_ascii_uppercase() || c == '_') {
            return word.to_owned();
        }
        let end = if mark == "TOP" { "\n" } else { ", " };
        keys.iter().filter(|(place, _)| *place == mark).map(|(_, key)| format!("{key}{end}")).collect()
    };
    LAB.split_inclusive([' ', '\n']).map(fill).collect()
}

fn read(keys: &[(&str, &str)]) -> Result<Plan, String> {
    load(&Source::new("keys.yaml", text(keys).into())).map_err(|errors| errors.to_string())
}

fn configs(plan: &Plan) -> Vec<String> {
    let config = |(id, _)| match plan.daemon(id) {
        Daemon::Bird => bird::config(plan, id),
        _ => frr::configs(plan, id, &Changes::default(), 8).into_iter().map(|(_, text)| text).collect(),
    };
    plan.each_node().filter(|&(id, _)| plan.sessions_of(id).next().is_some()).map(config).collect()
}

fn each(table: &[(&[&'static str], &[&'static str])]) -> Vec<(&'static str, &'static str)> {
    let pairs = table.iter().flat_map(|(places, keys)| places.iter().map(move |&place| (place, keys)));
    pairs.flat_map(|(place, keys)| keys.iter().map(move |&key| (place, key))).collect()
}

#[test]
fn each_key_changes_what_reads_it_or_is_refused() {
    let (of_routers, of_workers) = (each(OF_ROUTERS), each(&[(&["TOP"], OF_WORKERS)]));
    let all = [&of_routers[..], &each(OF_THE_PLAN), &of_workers, &WEIGHTS].concat();
    let mut taken = Vec::new();
    for beside in SURROUNDINGS {
        let before = read(beside).unwrap();
        let old_configs = configs(&before);
        for key in &all {
            let Ok(after) = read(&[beside, &[*key]].concat()) else { continue };
            let has_effect =
                if of_routers.contains(key) || WEIGHTS.contains(key) && after.edge.steering == Steering::Ecmp {
                    configs(&after) != old_configs
                } else {
                    after != before && (after.has_workers() || !of_workers.contains(key))
                };
            // It is what those sessions have anyway.
            let restates = key.1 == "bfd: off" && beside.contains(&("TOP", "bfd: off"));
            assert!(has_effect || restates, "{key:?} is taken beside {beside:?}, and does nothing");
            taken.push(key.1);
        }
    }
    let never = all.iter().find(|(_, key)| !taken.contains(key) && *key != "weights: 5");
    assert_eq!(never, None, "this is refused everywhere");
}

#[test]
fn an_internet_is_refused_where_routers_are_wanted() {
    let report = load(&Source::new("keys.yaml", INTERNET.into())).unwrap_err();
    assert!(report.to_string().contains("no lab can hold the whole `internet`"), "{report}");
}

#[test]
fn no_documented_key_is_left_out() {
    let rows = each(OF_ROUTERS).into_iter().chain(each(OF_THE_PLAN)).chain(WEIGHTS).map(|(_, key)| key);
    let tried = rows.chain(OF_WORKERS.iter().copied()).chain([LAB, INTERNET]).collect::<Vec<_>>().join(" ");
    let tables = include_str!("../../../docs/topology.md").split("\n\n").filter(|it| it.starts_with("| Key | Holds"));
    let cells = tables.flat_map(str::lines).filter_map(|row| row.split('|').nth(1));
    let paths = Vec::from_iter(cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)));
    assert!(paths.len() > 70, "{paths:?}");
    let keys = paths.iter().filter_map(|path| path.trim_end_matches("[]").trim_end_matches(".NAME").rsplit('.').next());
    let missing = Vec::from_iter(keys.filter(|key| !tried.contains(&format!("{key}:"))));
    assert!(missing.is_empty(), "add {missing:?} to the tables of this test");
}

#[test]
fn a_refusal_names_what_the_key_lacks() {
    let every_session =
        "hold_time: 30s\nsessions: [{ between: [all, all], hold_time: 5s }, { between: [a, a-1], hold_time: 5s }]";
    let small = "version: 1\nname: a\ntransits: { t: { sites: lhr } }\npops: { a: { at: lhr, transit: t, asn: 1 } }\n";
    for (text, cause) in [
        (text(&[("TOP", "workers: false\ntls: early-data")]), "`tls` has no effect: it is about Workers' TLS"),
        (text(&[("LONE", "add_paths: false")]), "`lone` has only one site"),
        (text(&[("LONE", "filter_customers: true")]), "no customer of `lone` speaks BGP"),
        (text(&[("SMALL", "weights: 5")]), "`iad` has only one server"),
        (text(&[("SILENT", "prepend: 1")]), "`sin` announces no prefix"),
        (text(&[("SILENT", "servers: 2, min_healthy: 2")]), "`sin` announces no prefix"),
        (text(&[("POP", "overload: withdraw")]), "`capacity`"),
        (text(&[("TOP", "steering: ecmp\nbalance: load")]), "`balance` has no effect"),
        (text(&[("POP", "capacity: 5Gbit/s")]), "with no unit"),
        (text(&[("PREFIX", "roa: off")]), "no transit has `validate_origins`"),
        (format!("{small}asn: 2"), "every PoP has an `asn` of its own"),
        (format!("{small}backbone: mesh"), "only one PoP"),
        (format!("{small}{every_session}"), "`hold_time` has no effect: `sessions` gives every session another"),
        (
            small.to_owned()
                + &every_session
                    .replace("hold_time: 30s", "bfd: { interval: 1s }")
                    .replace("hold_time: 5s", "bfd: off"),
            "`interval` has no effect",
        ),
    ] {
        let report = load(&Source::new("keys.yaml", text.into())).expect_err(cause);
        assert!(report.errors.len() == 1 && report.errors[0].cause.contains(cause), "wanted {cause} in:\n{report}");
    }
}

#[test]
fn a_shared_value_needs_only_one_taker() {
    read(&[("TRANSIT", "<<: &usual { add_paths: false, filter_customers: true }"), ("LONE", "<<: *usual")]).unwrap();
}

#[test]
fn settings_may_switch_off_what_a_topology_uses() {
    let with = |topology: &str, settings: &str| {
        let topology = Source::new("keys.yaml", text(&[("TOP", topology)]).into());
        yaml::read(&Source::new("settings", settings.into()), |root| load_with(&topology, &[root]).ok()?).is_ok()
    };
    assert!(with("tls: early-data", "workers: false"));
    assert!(!with("workers: false", "tls: early-data"));
    assert!(!with("workers: false\ntls: early-data", "hold_time: 30s"));
}
