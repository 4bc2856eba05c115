//! The `postgres` driver through Hyperdrive, in one real lab and under `dev`.

use std::fs;
use std::process::Child;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually};

const TOPOLOGY: &str = "
version: 1
name: tiny
transits: { east: { sites: [iad] } }
pops: { iad: { servers: 2, transit: [east] } }
clients: { boston: { at: bos, transit: [east] } }
origins:
  virginia: { at: iad, transit: [east], hosts: [db.test], postgres: { seed: seed.sql } }
hyperdrive:
  fresh: { origin: virginia, pool: 2, cache: off }
";
const SEED: &str = "create table items (name text, price int); insert into items values ('tea', 3), ('jam', 7);
    create sequence tickets;";
const APP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/apps/hyperdrive");

#[test]
#[ignore = "needs root"]
fn a_driver_reads_and_writes_through_hyperdrive() {
    let lab = Sandbox::new();
    lab.write("lab.yaml", TOPOLOGY);
    lab.write("seed.sql", SEED);
    lab.ok(&["up", "lab.yaml", "--backend", "netns"]);
    lab.ok(&["deploy", APP]);

    only_reads_outside_a_transaction_are_cached(&lab);
    answers_keep_their_order_and_size(&lab);
    a_remembered_description_gives_way_to_the_true_one(&lab);
    the_binding_has_a_socket_and_a_wrong_id_is_named(&lab);
    a_setting_lasts_and_another_user_is_refused(&lab);
    dev_reaches_the_local_database(&lab);
    an_outage_is_an_error_and_then_is_over(&lab);
}

fn only_reads_outside_a_transaction_are_cached(lab: &Sandbox) {
    assert_eq!(ask(lab, "price/CACHED", "tea"), 3);
    assert_eq!(ask(lab, "raise/CACHED", "tea"), json!({ "price": 4 }));
    assert_eq!(ask(lab, "raise/CACHED", "tea"), json!({ "price": 5 }));
    assert_eq!(ask(lab, "price/CACHED", "tea"), 3);
    assert_eq!(curl(lab, "iad-2", "shop.edge.test/price/CACHED", "tea", &[]), 3, "a PoP has one cache");
    assert_eq!(ask(lab, "transaction/CACHED", "tea"), 5);
    assert_eq!(ask(lab, "price/UNCACHED", "tea"), 5);
    assert_eq!(ask(lab, "price/CACHED", "jam"), 7);

    let ticket = || ask(lab, "text/CACHED", "select nextval('tickets')::int as n")[0]["n"].clone();
    assert_eq!([ticket(), ticket()], [1, 2]);
    let hour = |zone| {
        let sql = "select to_char(to_timestamp(0), 'HH24') as hour";
        curl(lab, "iad-1", "shop.edge.test/text/CACHED", sql, &["-H", zone])[0]["hour"].clone()
    };
    assert_eq!([hour("timezone: UTC"), hour("timezone: Asia/Tokyo")], ["00", "09"]);
}

fn answers_keep_their_order_and_size(lab: &Sandbox) {
    for _ in ["asked", "remembered"] {
        assert_eq!(ask(lab, "pipeline/UNCACHED", "tea"), json!([5, "22012", "42601", 7, 5]));
        assert_eq!(ask(lab, "cursor/CACHED", ""), json!([2, 2, 1]));
        assert_eq!(ask(lab, "rows/CACHED", "12000"), 12000);
    }
    assert_eq!(ask(lab, "pipeline/CACHED", "jam"), json!([7, "22012", "42601", 7, 7]));
}

fn a_remembered_description_gives_way_to_the_true_one(lab: &Sandbox) {
    assert_eq!(ask(lab, "item/UNCACHED", "jam"), json!({ "name": "jam", "price": 7 }));
    assert_eq!(ask(lab, "text/UNCACHED", "alter table items add stock int default 9"), json!([]));
    assert_eq!(ask(lab, "item/UNCACHED", "jam"), json!({ "name": "jam", "price": 7, "stock": 9 }));
}

fn the_binding_has_a_socket_and_a_wrong_id_is_named(lab: &Sandbox) {
    assert_eq!(ask(lab, "socket/CACHED", ""), "N");
    let refusal = ask(lab, "price/MISSPELT", "tea");
    assert!(refusal["code"] == "3D000" && refusal.to_string().contains("`virginia`"), "{refusal}");
}

fn a_setting_lasts_and_another_user_is_refused(lab: &Sandbox) {
    for tenant in ["a", "b"] {
        assert_eq!(ask(lab, "setting/CACHED", tenant), json!({ "tenant": tenant, "hour": "09" }));
    }
    assert_eq!(ask(lab, "user/CACHED", "reader")["code"], "28000");
}

struct Dev(Child);

impl Drop for Dev {
    fn drop(&mut self) {
        kill(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGTERM).ok();
        self.0.wait().ok();
    }
}

/// It runs on the origin, where the database is on loopback.
fn dev_reaches_the_local_database(lab: &Sandbox) {
    let mut command = lab.command(&["exec", "virginia", "--", "env"]);
    for binding in ["CACHED", "UNCACHED", "MISSPELT"] {
        command
            .arg(format!("CLOUDFLARE_HYPERDRIVE_LOCAL_CONNECTION_STRING_{binding}=postgres://app:app@127.0.0.1/app"));
    }
    let (data, said) = (lab.path().join("data"), lab.path().join("dev.out"));
    command.args([crate::harness::EDGELAB, "--json", "dev", APP, "--listen", "127.0.0.1:8787", "--state"]).arg(data);
    let mut dev = Dev(command.stdout(fs::File::create(&said).unwrap()).spawn().unwrap());
    eventually("dev is ready", || {
        assert_eq!(dev.0.try_wait().unwrap(), None, "dev has ended");
        fs::read_to_string(&said).unwrap().contains("\"ready\"")
    });
    let ask = |path| curl(lab, "virginia", &format!("127.0.0.1:8787/{path}/CACHED"), "tea", &[]);
    assert_eq!([ask("price"), ask("raise"), ask("price")], [json!(5), json!({ "price": 6 }), json!(6)]);
}

fn an_outage_is_an_error_and_then_is_over(lab: &Sandbox) {
    for fault in ["crash", "blackhole"] {
        lab.ok(&["fault", fault, "virginia"]);
        let error = ask(lab, "price/UNCACHED", "jam");
        assert!(error["code"].as_str().is_some_and(|code| code.starts_with("08")), "after {fault}: {error}");
        assert_eq!(ask(lab, "price/CACHED", "jam"), 7);
        lab.ok(&["fault", "restore", "virginia"]);
        eventually("queries succeed again", || ask(lab, "price/UNCACHED", "jam") == 7);
    }
}

fn ask(lab: &Sandbox, path: &str, argument: &str) -> Value {
    curl(lab, "iad-1", &format!("shop.edge.test/{path}"), argument, &[])
}

fn curl(lab: &Sandbox, node: &str, url: &str, argument: &str, options: &[&str]) -> Value {
    let query = format!("q={argument}");
    let curl = ["exec", node, "--", "curl", "-sSG", "--max-time", "30", "--data-urlencode", &query, url];
    let body = lab.ok(&[&curl, options].concat());
    serde_json::from_str(&body).unwrap_or_else(|_| panic!("{url} answered {body}"))
}
