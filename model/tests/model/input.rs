//! Files as people save them, and files that are wrong.

use edgelab_model::load;
use edgelab_topology::plan::{Hyperdrive, Limits, Postgres};
use edgelab_topology::{Diagnostics, Plan, Source};

const TINY: &str = include_str!("../../../topology/examples/tiny.yaml");
const WORLD: &str = include_str!("../../../topology/examples/world.yaml");

fn read(bytes: impl Into<Vec<u8>>) -> Result<Plan, Diagnostics> {
    load(&Source::new("lab.yaml", bytes.into()))
}

fn edit(from: &str, to: &str) -> String {
    assert!(WORLD.contains(from), "{from}");
    WORLD.replacen(from, to, 1)
}

#[track_caller]
fn assert_refused(bytes: impl Into<Vec<u8>>, cause: &str) {
    let report = read(bytes).expect_err(cause).to_string();
    assert!(report.contains(cause), "wanted {cause:?} in:\n{report}");
}

#[test]
fn other_spellings_give_the_same_plan() {
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{WORLD}").encode_utf16().flat_map(unit).collect();
    let texts = [
        format!("\u{feff}{WORLD}"),
        WORLD.replace('\n', "\r\n"),
        format!("---\n{WORLD}---\n"),
        WORLD.replace("lhr", "LHR").replace("atlantic", "Atlantic"),
        WORLD.replace("[atlantic]", "atlantic"),
        edit("50ms", "50 ms"),
        edit("50ms", "0.05s"),
        edit("from: all", "from: [syd, sin, iad, fra, lhr]"),
        edit(", peers: [atlantic]", ""),
        edit("lhr: {", "lhr: &big {")
            .replace("fra: { servers: 2, transit: [atlantic] }", "fra: {<<: *big, servers: 2}"),
        edit("hold_time: 9s", "x-time: &time 9s\nhold_time: *time"),
    ];
    let clean = read(WORLD).unwrap();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
        assert_eq!(read(bytes).unwrap(), clean);
    }
}

#[test]
fn a_limit_is_for_every_store_or_for_one_kind() {
    let storage = |text: &str| read(format!("{TINY}storage: {text}")).unwrap().storage;
    assert_eq!(storage("{ limit: 0.5 GB }").limits, Limits::new(|_| Some(500_000_000)));
    let stored = serde_json::to_string(&storage("{ limit: { r2: 1MiB } }").limits).unwrap();
    assert_eq!(stored, r#"{"kv":1000000000,"r2":1048576,"d1":500000000,"objects":1000000000}"#);
    assert_eq!(storage("{ kv_cache: 5s }").kv_cache, Some(std::time::Duration::from_secs(5)));
}

fn with_database(postgres: &str, hyperdrive: &str) -> String {
    format!(
        "{TINY}origins:\n  db:\n    at: iad\n    transit: atlantic\n    postgres: {postgres}\nhyperdrive: {hyperdrive}"
    )
}

#[test]
fn a_database_has_defaults_and_a_pool_of_its_own_name() {
    for spelling in ["", "{}", "true", "null"] {
        let plan = read(with_database(spelling, "")).unwrap();
        assert_eq!(Vec::from_iter(plan.databases().map(|(_, postgres)| postgres)), [&Postgres::default()]);
    }
    assert_eq!(read(with_database("off", "")).unwrap().databases().count(), 0);

    let pools = |hyperdrive| {
        let all = read(with_database("{ max_connections: 4 }", hyperdrive)).unwrap().hyperdrive.into_iter();
        let describe = |it: Hyperdrive| format!("{} {} {} {:?}", it.id, it.origin, it.pool, it.cache);
        all.map(describe).collect::<Vec<_>>()
    };
    assert_eq!(pools("{ 007: { origin: DB, pool: 2, cache: off } }"), ["007 db 2 None", "db db 4 Some(60s)"]);
    assert_eq!(pools("{ db: { cache: 5 min } }"), ["db db 4 Some(300s)"]);
}

#[test]
fn a_database_that_cannot_work_is_refused() {
    for (postgres, hyperdrive, cause) in [
        ("{ user: pg_me }", "", "keeps the name `pg_me`"),
        ("{ database: 'a\"b' }", "", "a name of up to 63"),
        ("{ password: \"a\\nb\" }", "", "on one line"),
        ("shop.sql", "", "`{ seed: shop.sql }`"),
        ("{}\n    worker: a.js", "", "PostgreSQL or a Worker"),
        ("{ max_connections: 4 }", "{ a: { origin: db, pool: 5 } }", "`max_connections` of `db`, which is 4"),
        ("{}", "{ a: { origin: paris } }", "`paris` is not an origin with a `postgres` key"),
        ("{}", "{ a: { origin: dbb } }", "unknown PostgreSQL origin"),
        ("{}", "{ a: { origin: db }, A: { origin: db } }", "duplicate id"),
        ("{}", "{ a: { origin: db, cache: 60 } }", "needs a unit"),
    ] {
        assert_refused(with_database(postgres, hyperdrive), cause);
    }
}

#[test]
fn names_stay_text() {
    for name in ["no", "007", "null", "1e3", "true"] {
        let plan = read(TINY.replace("atlantic", name)).unwrap();
        assert_eq!(&*plan.transits[0].name, name);
    }
}

#[test]
fn each_slip_is_one_error_that_names_its_cause() {
    let slips = [
        ("version: 1", "version: 2", "expected version 1"),
        ("name: world", "", "`name` is missing"),
        ("name: world", "name:", "`name` needs a value"),
        ("version: 1", "version:\u{a0}1", "line 3 has a no-break space"),
        ("name: world", "name: ../x", "expected a name"),
        ("50ms", "50", "the duration `50` needs a unit"),
        ("9s", "9.5s", "whole number of seconds"),
        ("servers: 3", "servers: 33", "from 1 to 32"),
        ("servers: 3", "servers: 3, servers: 4", "duplicate key `servers`"),
        ("at: dub, transit", "at: dub, tranist", "did you mean `transit`?"),
        ("transit: [andes]", "transit: [ands]", "unknown transit `ands`; did you mean `andes`?"),
        ("transit: [andes]", "transit: []", "at least one transit"),
        ("at: waw", "at: warsaw", "`waw` (PL)"),
        ("at: waw", "at: { lat: 91, lon: 0 }", "from -90 to 90"),
        ("  fra:", "  main-hall:", "give it an `at`"),
        ("warsaw:", "Dublin:", "duplicate name `dublin`"),
        ("warsaw:", "host:", "`host` is reserved"),
        ("warsaw:", "wire:", "`wire` is reserved"),
        ("warsaw:", "core:", "`core` is reserved"),
        ("warsaw:", "lhr-2:", "same name as the server"),
        ("[gru], transit: [atlantic]", "[gru], transit: [andes]", "provider cycle: `andes` buys transit from `andes`"),
        ("[gru], transit: [atlantic]", "[gru]", "client `sao-paulo` has no path"),
        ("[gru],", "[gru], peers: atlantic,", "cannot be peers"),
        ("192.0.2.0/24", "192.0.2.1/24", "did you mean `192.0.2.0/24`?"),
        ("192.0.2.0/24", "198.19.4.0/24", "overlaps 198.18.0.0/15"),
        ("from: all", "from: [lhr, frs]", "did you mean `fra`?"),
        ("[origin.test]", "[www.edge.test]", "the PoPs' domain"),
        ("[pacific-sin,", "[pacfic-sin,", "did you mean `pacific-sin`?"),
        ("[pacific-sin,", "[dublin,", "`dublin` has links to atlantic-lhr"),
        ("rtt: 94ms", "rtt: 94ms, jitter: 48ms", "jitter cannot exceed"),
        ("rtt: 94ms", "loss: 2", "a percentage"),
        ("rtt: 94ms", "rate: 10MB/s", "a rate in bits"),
        ("hold_time: 9s", "storage: { limit: 1000000 }", "a size from `64kB`"),
        ("hold_time: 9s", "storage: { limit: { kv: 1kB } }", "a size from `64kB`"),
        ("hold_time: 9s", "storage: { kv_cache: 2min }", "to 60s"),
        ("[gru],", "[gru,", "bad YAML"),
    ];
    for (from, to, cause) in slips {
        let report = read(edit(from, to)).expect_err(cause);
        assert!(report.errors.len() == 1 && report.errors[0].cause.contains(cause), "wanted {cause:?} in:\n{report}");
    }
}

#[test]
fn one_report_holds_the_errors_of_every_stage() {
    let text = edit("50ms", "50")
        .replace("servers: 3", "severs: 3")
        .replace("transit: [andes]", "transit: [ands]")
        .replace("peers: [pacific]", "peers: [pacific], transit: andes")
        .replace("[pacific-sin,", "[pacfic-sin,");
    insta::assert_snapshot!(read(text).unwrap_err());
}

#[test]
fn what_is_not_a_topology_is_refused() {
    assert_refused("# nothing\n", "the file is empty");
    assert_refused("- a\n", "expected a map");
    assert_refused(b"version: 1\n# caf\xe9\n", "lab.yaml:2:6: this is not UTF-8");
    assert_refused(format!("{TINY}\0links: x"), "not UTF-8");
    assert_refused(format!("{TINY}---\n{TINY}"), "a second YAML document");
    assert_refused("a: &a [*a]", "inside the value that it refers to");
    assert!(!read("\"\\e[2J\": 1").unwrap_err().to_string().contains('\x1b'));
}

#[test]
fn limits_are_named() {
    let repeat = |count: usize, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    assert_refused(vec![b' '; Source::MAX_BYTES + 1], "limit of 4 MiB");
    assert_refused("- ".repeat(100_000), "limit of 32 levels");
    let doubling = repeat(60, &|n| format!("a{0}: &a{0} [*a{n}, *a{n}]\n", n + 1));
    assert_refused(format!("a0: &a0 x\n{doubling}"), "limit of 1000000 values");
    let clients = |count, transit| TINY.to_owned() + &repeat(count, &|n| format!("  c{n}: {{at: cdg, {transit}}}\n"));
    assert_refused(clients(19_995, "transit: atlantic"), "nodes, and the limit is 20000");
    assert_refused(clients(500, "transit: atlantik"), "more than 100 errors");
    let sites: Vec<&str> = edgelab_topology::place::codes().take(300).collect();
    assert_refused(TINY.replace("lhr, iad", &sites.join(", ")), "limit of 32768 links");
}
