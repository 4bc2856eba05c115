//! A store folder that an earlier edgelab wrote opens whole. released-stores/index.js says how it was made.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually, succeeded};

const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released-stores");

/// `edgelab dev`, which is killed when this is dropped.
struct Dev(Child);

impl Drop for Dev {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

fn unpacked() -> Sandbox {
    let sandbox = Sandbox::without_root();
    let mut tar = Command::new("tar");
    tar.args(["--extract", "--no-same-owner", "--file", &format!("{PROJECT}/data.tar.gz")]);
    succeeded(tar.current_dir(sandbox.path()).output().unwrap());
    sandbox
}

#[test]
fn a_worker_finds_all_that_it_stored_and_its_alarm_rings() {
    let sandbox = unpacked();
    let mut command = sandbox.command(&["--json", "dev", PROJECT, "--listen", "127.0.0.1:0", "--state", "data"]);
    let mut dev = Dev(command.stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(dev.0.stdout.take().unwrap()).lines();
    let ready: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();

    eventually("the alarm has rung", || {
        sandbox.run(&["kv", "get", "prices", "rung", "--state", "data"]).stdout == b"soon"
    });
    eventually("it is cleared", || {
        let objects = sandbox.json(&["objects", "list", "--state", "data"]);
        objects.as_array().unwrap().iter().any(|object| object["alarm"].is_null())
    });
    let url = format!("http://{}/read", ready["address"].as_str().unwrap());
    let read = succeeded(Command::new("curl").args(["-sS", "--noproxy", "*", &url]).output().unwrap());
    let guests = json!([["ann", "1970-01-01T00:00:00.000Z"]]);
    let expected = json!({
        "kv": ["3", { "by": "ann" }],
        "r2": ["a cat", "c1d0e44b09d5ac52f90f463fe410fc88", { "contentType": "text/plain" }, { "by": "bob" }],
        "keyed": ["a secret cat", "secret cat", "refused"],
        "upload": "half a cat",
        "d1": ["SHOP", "BY_NAME", "BY_ID"],
        "objects": [[guests, "hello", 4_102_444_800_000_u64], [guests, "hello", null]],
    });
    assert_eq!(serde_json::from_str::<Value>(&read).expect(&read), expected);
}

#[test]
fn commands_find_a_database_by_its_name_until_two_have_it() {
    let sandbox = unpacked();
    let d1 = |database, sql| ["d1", "execute", database, "--command", sql, "--state", "data"];
    let select = |database| d1(database, "SELECT name FROM t");
    let name_in = |database| sandbox.json(&select(database))[0]["results"][0]["name"].take();
    assert_eq!(["shop", "notes", "22222222"].map(name_in), ["SHOP", "BY_NAME", "BY_ID"]);

    let live = "{ binding = 'LIVE', database_name = 'shop', database_id = '1' }";
    let test = "{ binding = 'TEST', database_name = 'shop', database_id = '2' }";
    sandbox.write("wrangler.toml", format!("d1_databases = [{live}]\nenv.test.d1_databases = [{test}]"));
    assert_eq!(name_in("shop"), "SHOP");
    sandbox.ok(&[&d1("shop", "CREATE TABLE t AS SELECT 'TEST' AS name")[..], &["--env", "test"]].concat());
    assert_eq!(["LIVE", "shop", "2"].map(name_in), ["SHOP", "SHOP", "TEST"]);

    sandbox.write("wrangler.toml", format!("d1_databases = [{live}, {test}]"));
    assert!(sandbox.fails(2, &select("shop")).contains("give one's binding (LIVE, TEST)"));
    fs::remove_file(sandbox.path().join("wrangler.toml")).unwrap();
    assert!(sandbox.fails(2, &select("shop")).contains("give one's id (1, 2)"));
    assert_eq!(["1", "2"].map(name_in), ["SHOP", "TEST"]);
}
