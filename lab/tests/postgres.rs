//! PostgreSQL origins, through real labs.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Output, Stdio};

use crate::harness::{Sandbox, eventually, succeeded};

const LAB: &str = "edgelab-test-postgres";
const PASSWORD: &str = r#"it's a "\secret""#;

const TOPOLOGY: &str = r#"version: 1
name: edgelab-test-postgres
transits: { atlantic: { sites: [iad] } }
pops: { iad: { transit: [atlantic] } }
clients: { boston: { at: bos, transit: [atlantic] } }
origins:
  virginia:
    at: iad
    transit: [atlantic]
    hosts: [db.test]
    postgres: { seed: seed.sql, max_connections: 7, database: My-shop, user: postgres, password: 'it''s a "\secret"' }
"#;

/// As a dump that was saved on Windows.
const SEED: &str = "\u{feff}CREATE EXTENSION citext;\r\nCREATE TABLE towns (name citext);\r\n\
    COPY towns FROM stdin;\r\nZürich\r\n\\.\r\n";

fn with_files(sandbox: Sandbox, seed: &str) -> Sandbox {
    sandbox.write("lab.yaml", TOPOLOGY);
    sandbox.write("seed.sql", seed);
    sandbox
}

fn psql(sandbox: &Sandbox, password: &str, sql: &str) -> Output {
    let (password, server) = (format!("PGPASSWORD={password}"), "host=db.test dbname=My-shop user=postgres");
    let psql = ["env", &password, "PGCLIENTENCODING=UTF8", "psql", "-XAtq", server, "-c", sql];
    sandbox.run(&[&["--lab", LAB, "exec", "boston", "--"], &psql[..]].concat())
}

#[track_caller]
fn query(sandbox: &Sandbox, sql: &str) -> String {
    succeeded(psql(sandbox, PASSWORD, sql)).trim().to_owned()
}

#[track_caller]
fn assert_refused(output: Output, cause: &str) {
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && error.contains(cause), "wanted {cause} in: {error}");
}

/// The state and the user of each of PostgreSQL's processes, which all work in the data directory.
fn processes(sandbox: &Sandbox) -> Vec<(String, String)> {
    let identity = |path: PathBuf| fs::metadata(path).ok().map(|folder| (folder.dev(), folder.ino()));
    let data = identity(sandbox.run_dir().join(LAB).join("data/postgres/virginia/data")).unwrap();
    let describe = |entry: fs::DirEntry| {
        let status = fs::read_to_string(entry.path().join("status")).ok()?;
        let field =
            |name| Some(status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.into());
        field("State:").zip(field("Uid:")).filter(|_| identity(entry.path().join("cwd")) == Some(data))
    };
    fs::read_dir("/proc").unwrap().filter_map(|entry| describe(entry.ok()?)).collect()
}

#[test]
#[ignore = "needs root"]
fn a_database_is_seeded_takes_faults_and_is_kept() {
    let sandbox = with_files(Sandbox::new(), "SELECT 1;\nSELECT * FROM nowhere;\n");
    let error = sandbox.fails(2, &["up", "lab.yaml"]);
    assert!(error.contains(r#"seed.sql:2: ERROR:  relation "nowhere" does not exist"#), "{error}");
    assert!(!sandbox.path().join("run.data").join(LAB).exists());

    sandbox.write("seed.sql", SEED);
    sandbox.ok(&["up", "lab.yaml"]);
    assert_eq!(query(&sandbox, "SELECT upper(name::text) FROM towns WHERE name = 'zürich'"), "ZÜRICH");
    assert_eq!(query(&sandbox, "SELECT current_setting('max_connections'), current_setting('is_superuser')"), "7|off");
    assert_refused(psql(&sandbox, "wrong", "SELECT 1"), "password authentication failed");
    let running = processes(&sandbox);
    assert!(running.len() > 1 && running.iter().all(|(_, user)| user == "65534"), "{running:?}");

    sandbox.ok(&["fault", "freeze", "virginia"]);
    eventually("every process is stopped", || {
        let frozen = processes(&sandbox);
        frozen.len() > 1 && frozen.iter().all(|(state, _)| state == "T")
    });
    let url = "host=db.test user=postgres";
    let mut waiting = sandbox.command(&["exec", "boston", "--", "pg_isready", "-t", "0", "-d", url]);
    let waiting = waiting.stdout(Stdio::piped()).spawn().unwrap();
    sandbox.ok(&["fault", "restore", "virginia"]);
    assert!(succeeded(waiting.wait_with_output().unwrap()).contains("accepting connections"));

    query(&sandbox, "INSERT INTO towns VALUES ('Bern')");
    sandbox.ok(&["fault", "crash", "virginia"]);
    assert_eq!(processes(&sandbox), []);
    assert_refused(psql(&sandbox, PASSWORD, "SELECT 1"), "Connection refused");
    sandbox.ok(&["fault", "restore", "virginia"]);
    assert_eq!(query(&sandbox, "INSERT INTO towns VALUES ('Chur'); SELECT count(*) FROM towns"), "3");

    sandbox.ok(&["down"]);
    sandbox.write("seed.sql", format!("{SEED}\nSELECT 1;"));
    assert!(sandbox.fails(2, &["up", "lab.yaml"]).contains("made from another seed"));
    sandbox.ok(&["down", LAB, "--keep-data"]);
    sandbox.write("other.yaml", TOPOLOGY.replace("My-shop", "other"));
    assert!(sandbox.fails(2, &["up", "other.yaml"]).contains(r#"made with the `database` "My-shop""#));
    assert!(sandbox.ok(&["up", "lab.yaml"]).contains("the data that was kept"));
    assert_eq!(query(&sandbox, "SELECT count(*) FROM towns"), "3");
    assert!(sandbox.ok(&["down", "--delete-data"]).contains("is deleted"));
    assert!(!sandbox.path().join("run.data").join(LAB).exists());
}

#[test]
#[ignore = "needs root"]
fn a_container_runs_the_same_database() {
    let sandbox = with_files(Sandbox::with_docker(), SEED);
    assert!(sandbox.ok(&["up", "lab.yaml"]).contains("on containerlab"));
    for verb in ["crash", "restore"] {
        sandbox.ok(&["--lab", LAB, "fault", verb, "virginia"]);
    }
    let sql = "SELECT upper(name::text), timezone('Europe/Zurich', timestamptz '2024-01-01 12:00Z') FROM towns";
    assert_eq!(query(&sandbox, sql), "ZÜRICH|2024-01-01 13:00:00");
}

#[test]
fn only_a_lab_with_a_database_needs_postgresql_and_its_seed() {
    let sandbox = Sandbox::without_root();
    let doctor = |file| String::from_utf8(sandbox.run(&["doctor", file]).stdout).unwrap();
    assert!(doctor("database").contains("/bin/initdb") && !doctor("tiny").contains("postgres"));
    sandbox.write("lab.yaml", TOPOLOGY);
    assert!(sandbox.fails(2, &["check", "lab.yaml"]).contains("the seed of `virginia`: seed.sql"));
}
