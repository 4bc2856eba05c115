//! D1 in one real lab: its commands, its API, and its replicas while parts of the lab fail.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::harness::{Sandbox, eventually};

const CONFIG: &str = "name = 'shop'
main = 'index.js'
d1_databases = [
  { binding = 'DB', database_name = 'shop', database_id = '1', migrations_dir = 'schema' },
  { binding = 'OTHER', database_name = 'other' },
]";
const ANY: &str = "first-unconstrained";
const COUNT: &str = "SELECT count(*) AS n FROM items";
const INSERT: &str = "INSERT INTO items (name) VALUES (hex(randomblob(8)))";

#[test]
#[ignore = "needs root"]
fn a_database_is_migrated_replicated_and_kept() {
    let lab = Sandbox::with_stores("{ limit: 1MB }", CONFIG, include_str!("apps/d1.js"));
    migrations_are_applied_once_and_whole(&lab);
    statements_are_run_from_the_command_line(&lab);
    a_rebuild_that_would_lose_rows_is_refused(&lab);
    the_api_speaks_as_d1_does(&lab);
    a_session_reads_its_writes_in_any_pop(&lab);
    a_replica_outlasts_a_partition(&lab);
    either_side_restarts(&lab);
}

fn migrations_are_applied_once_and_whole(lab: &Sandbox) {
    assert!(lab.fails(2, &["d1", "migrations", "list", "DB"]).contains("schema"));
    fs::create_dir(lab.path().join("schema")).unwrap();
    lab.write("schema/9_items.sql", "\u{feff}-- Stock\r\nCREATE TABLE items (\r\n  id INTEGER PRIMARY KEY\r\n);\r\n");
    lab.write("schema/10_names.sql", "ALTER TABLE items ADD name;\n\nINSERT INTO absent VALUES (1);");
    assert!(lab.fails(2, &["d1", "migrations", "apply", "DB"]).contains("10_names.sql:3: no such table: absent"));
    let listed = lab.json(&["d1", "migrations", "list", "shop"]);
    assert!(listed[0]["applied_at"].is_string(), "{listed}");
    assert_eq!(listed[1], json!({ "name": "10_names.sql", "applied_at": null }));

    lab.write("schema/10_names.sql", "ALTER TABLE items ADD name");
    assert_eq!(lab.json(&["d1", "migrations", "apply", "DB"]), json!({ "applied": ["10_names.sql"] }));
    assert_eq!(lab.json(&["d1", "migrations", "apply", "DB"]), json!({ "applied": [] }));
}

fn statements_are_run_from_the_command_line(lab: &Sandbox) {
    lab.write("dump.sql", "BEGIN TRANSACTION;\nINSERT INTO items VALUES (1, 'tea; green');\nCOMMIT;\n");
    assert!(lab.ok(&["d1", "execute", "DB", "--file", "dump.sql"]).contains("changed 1 row."));
    let rows = lab.json(&["d1", "execute", "shop", "--command", "SELECT * FROM items"]);
    assert_eq!(rows[0]["results"], json!([{ "id": 1, "name": "tea; green" }]));
    assert!(lab.fails(2, &["d1", "execute", "OTHER", "--command", COUNT]).contains("no such table"));
    assert!(lab.fails(2, &["d1", "execute", "DB", "--command", "ATTACH 'copy' AS c"]).contains("authoriz"));
    let huge = format!("{INSERT}; INSERT INTO items (name) VALUES (zeroblob(2000000))");
    assert!(lab.fails(1, &["d1", "execute", "DB", "--command", &huge]).contains("Exceeded maximum DB size"));
    eventually("both replicas are up to date", || lab.ok(&["d1", "list"]).contains("2 of 2"));
    assert_eq!(lab.json(&["d1", "list"]).as_array().unwrap().len(), 1);
}

fn a_rebuild_that_would_lose_rows_is_refused(lab: &Sandbox) {
    let orders = "CREATE TABLE orders (item REFERENCES items ON DELETE CASCADE); INSERT INTO orders VALUES (1)";
    lab.ok(&["d1", "execute", "DB", "--command", &format!("PRAGMA foreign_keys=OFF; {orders}")]);
    lab.write("schema/11_rebuild.sql", "PRAGMA foreign_keys=OFF;\nBEGIN;\nDROP TABLE items;\nCOMMIT;");
    for command in [&["migrations", "apply", "DB"][..], &["execute", "DB", "--file", "schema/11_rebuild.sql"]] {
        let error = lab.fails(2, &[&["d1"], command].concat());
        assert!(error.contains("11_rebuild.sql:3: PRAGMA foreign_keys=OFF") && error.contains("of orders"), "{error}");
    }
    assert!(ask(lab, "lhr-1", Some(ANY), "PRAGMA foreign_keys=OFF")["error"].to_string().contains("no effect"));
    assert_eq!(ask(lab, "lhr-1", None, "SELECT * FROM orders")["results"], json!([{ "item": 1 }]));
}

fn the_api_speaks_as_d1_does(lab: &Sandbox) {
    let answers = lab.ok(&["exec", "lhr-1", "--", "curl", "-sS", "http://shop.edge.test/api"]);
    let expected = json!({
        "raw": [["a", "a"], [1, [1, 2]]],
        "none": null,
        "changed": [[true, 0, 0], [true, 2, 8], [false, 0, 8]],
        "exec": 2,
        "errors": [
            "D1_ERROR: near \"SELEC\": syntax error at offset 0: SQLITE_ERROR",
            "D1_ERROR: No SQL statements detected.",
            "D1_ERROR: Wrong number of parameter bindings for SQL query.",
            "D1_ERROR: variable number must be between ?1 and ?100 at offset 7: SQLITE_ERROR",
            "D1_ERROR: invalid bookmark or constraint: yesterday",
            "D1_TYPE_ERROR: Type 'undefined' not supported for value 'undefined'",
            "D1_COLUMN_NOTFOUND: Column not found (b)",
            "D1_EXEC_ERROR: Error in line 2: DROP TABLE u: no such table: u: SQLITE_ERROR",
        ],
    });
    assert_eq!(serde_json::from_str::<Value>(&answers).expect(&answers), expected);
}

fn a_session_reads_its_writes_in_any_pop(lab: &Sandbox) {
    let plain = ask(lab, "fra-1", None, COUNT);
    assert_eq!((&plain["meta"]["served_by"], &plain["meta"]["served_by_primary"]), (&json!("core"), &json!(true)));
    let meta = &ask(lab, "fra-1", Some(ANY), COUNT)["meta"];
    let told = ["served_by", "served_by_primary", "served_by_colo", "served_by_region"].map(|key| &meta[key]);
    assert_eq!(json!(told), json!(["fra", false, "FRA", "WEUR"]));

    let written = ask(lab, "lhr-1", Some(ANY), INSERT);
    assert_eq!(ask(lab, "fra-1", written["bookmark"].as_str(), COUNT)["results"][0]["n"], 2);
    eventually("fra's replica has the row", || replica_counts(lab, 2));
}

fn a_replica_outlasts_a_partition(lab: &Sandbox) {
    lab.ok(&["fault", "isolate", "fra"]);
    let written = ask(lab, "lhr-1", Some(ANY), INSERT);
    assert!(replica_counts(lab, 2));
    let error = ask(lab, "fra-1", written["bookmark"].as_str(), COUNT)["error"].to_string();
    assert!(error.contains("Network connection lost") && error.contains("behind"), "{error}");
    lab.ok(&["fault", "restore", "fra"]);
    eventually("fra's replica has caught up", || replica_counts(lab, 3));
}

fn either_side_restarts(lab: &Sandbox) {
    for (role, node) in [("core", "core"), ("replica", "fra")] {
        let is_it =
            |line: &str| line.contains(&format!(" {role} --state ")) && line.contains(&format!("--node {node} "));
        let (process, _) = lab.processes().into_iter().find(|(_, line)| is_it(line)).unwrap();
        kill(Pid::from_raw(process), Signal::SIGKILL).unwrap();
    }
    eventually("fra has a copy again", || replica_counts(lab, 3));
    lab.ok(&["d1", "execute", "DB", "--command", INSERT]);
    eventually("it follows again", || replica_counts(lab, 4));
}

fn replica_counts(lab: &Sandbox, rows: u64) -> bool {
    let answer = ask(lab, "fra-1", Some(ANY), COUNT);
    answer["meta"]["served_by"] == "fra" && answer["results"][0]["n"] == rows
}

/// Has the Worker on one server run a query.
fn ask(lab: &Sandbox, server: &str, session: Option<&str>, sql: &str) -> Value {
    let body = json!({ "session": session, "sql": sql }).to_string();
    let answer = lab.ok(&["exec", server, "--", "curl", "-sS", "--data", &body, "http://shop.edge.test/"]);
    serde_json::from_str(&answer).expect(&answer)
}
