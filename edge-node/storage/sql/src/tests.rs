use std::time::{Duration, Instant};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::*;

const FOREVER: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

fn database() -> Database {
    Database::new(Limits::default()).unwrap()
}

fn value(database: &Database, sql: &str) -> Value {
    database.run(sql, &[]).unwrap_or_else(|error| panic!("{sql}: {error}")).rows.remove(0).remove(0)
}

fn contents(database: &Database) -> Vec<Vec<Vec<Value>>> {
    let names = database.run("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1", &[]).unwrap().rows;
    let rows = |name: &Vec<Value>| match &name[0] {
        Value::Text(name) => database.run(&format!("SELECT * FROM {name} ORDER BY rowid"), &[]).unwrap().rows,
        other => panic!("{other:?}"),
    };
    names.iter().map(rows).chain([names.clone()]).collect()
}

fn any_statement(random: &mut impl Rng) -> String {
    let (table, count, size) = (random.random_range(0..3), random.random_range(1..60), random.random_range(1..12_000));
    match random.random_range(0..10) {
        0 | 1 => format!("CREATE TABLE t{table} (a, b)"),
        2 => format!("DROP TABLE t{table}"),
        3 => format!("CREATE INDEX i{table} ON t{table} (a)"),
        4 => format!("DELETE FROM t{table} WHERE rowid % 3 = {}", count % 3),
        5 => format!("UPDATE t{table} SET b = randomblob({size}) WHERE rowid % 4 = 0"),
        6 => format!("ALTER TABLE t{table} RENAME TO t{}", count % 3),
        _ => format!("{FOREVER} INSERT INTO t{table} SELECT random(), randomblob({size}) FROM n LIMIT {count}"),
    }
}

#[test]
fn a_copy_that_follows_the_deltas_equals_the_original() {
    let (mut full, mut deltas) = (0, 0);
    for seed in 0..30 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let original = Database::new(Limits { size: 1 << 20, ..Limits::default() }).unwrap();
        let (copy, mut merged) = (database(), Delta::default());
        for _ in 0..30 {
            original.trusted().execute_batch("BEGIN").unwrap();
            for _ in 0..random.random_range(1..5) {
                full += usize::from(original.run(&any_statement(random), &[]) == Err(Error::Full));
            }
            if !original.trusted().is_autocommit() {
                assert_eq!(original.take_delta(), None);
                original.trusted().execute_batch(if random.random_bool(0.7) { "COMMIT" } else { "ROLLBACK" }).unwrap();
            }
            match random.random_range(0..8) {
                0 => original.revert().unwrap(),
                1 | 2 => continue,
                _ => {}
            }
            if let Some(delta) = original.take_delta() {
                copy.apply(&Delta::from_bytes(delta.to_bytes()).unwrap()).unwrap();
                merged.merge(delta);
                deltas += 1;
            }
            assert_eq!(copy.snapshot(), original.snapshot(), "seed {seed}");
            assert_eq!(merged, original.snapshot(), "seed {seed}");
            assert!(contents(&copy) == contents(&original), "seed {seed}");
        }
        let loaded = Database::from_delta(&merged, Limits::default()).unwrap();
        assert_eq!(value(&loaded, "PRAGMA quick_check"), Value::Text("ok".into()), "seed {seed}");
    }
    assert!(full > 0 && deltas > 200, "{full} times full, {deltas} deltas");
}

#[test]
fn damaged_deltas_are_refused() {
    let original = database();
    original.run("CREATE TABLE t (a); CREATE TABLE u (a)", &[]).unwrap();
    let bytes = original.take_delta().unwrap().to_bytes();
    for damaged in [&bytes[..0], &bytes[1..], &bytes[..bytes.len() - 1]] {
        assert_eq!(Delta::from_bytes(damaged), Err(Error::Damaged));
    }
    original.run("INSERT INTO u VALUES (1)", &[]).unwrap();
    assert_eq!(database().apply(&original.take_delta().unwrap()), Err(Error::Damaged));
}

#[test]
fn files_other_databases_and_our_tables_are_out_of_reach() {
    let (database, folder) = (database(), tempfile::tempdir().unwrap());
    let file = folder.path().join("other").display().to_string();
    database.trusted().execute_batch("CREATE TABLE _cf_KV (key PRIMARY KEY); CREATE TABLE t (a)").unwrap();
    database.take_delta();
    for sql in [
        &format!("ATTACH '{file}' AS other"),
        &format!("VACUUM INTO '{file}'"),
        &format!("SELECT load_extension('{file}')"),
        "VACUUM",
        "PRAGMA writable_schema = ON",
        "PRAGMA max_page_count = 1000000",
        "PRAGMA page_size = 512",
        "SELECT * FROM pragma_database_list",
        "SELECT * FROM dbstat",
        "SELECT fts3_tokenizer('simple')",
        "CREATE VIRTUAL TABLE v USING fts4(a)",
        "CREATE TEMP TABLE u (a)",
        "CREATE TABLE temp.u (a)",
        "SELECT count(*) FROM _CF_kv",
        "DROP TABLE _cf_KV",
        "ALTER TABLE t RENAME TO _cf_t",
        "CREATE TABLE u (a REFERENCES \"_cf_KV\" ON DELETE CASCADE)",
    ] {
        let error = database.run(sql, &[]).expect_err(sql).to_string();
        assert!(error.contains("authoriz") || error.contains("prohibited"), "{sql}: {error}");
    }
    for sql in ["BEGIN", "COMMIT", "SAVEPOINT s"] {
        assert_eq!(database.run(sql, &[]), Err(Error::Transaction));
    }
    assert_eq!(database.take_delta(), None);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn what_cloudflare_allows_works() {
    let database = database();
    database.trusted().execute_batch("CREATE TABLE _cf_KV (key PRIMARY KEY)").unwrap();
    let schema = "
        CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, a UNIQUE, b); -- a comment; with a semicolon
        CREATE VIRTUAL TABLE words USING fts5(text);
        CREATE VIRTUAL TABLE boxes USING rtree(id, low, high);
        CREATE TRIGGER copy AFTER INSERT ON t BEGIN INSERT INTO words VALUES (CASE WHEN 1 THEN new.a END); END;
        INSERT INTO t (a) VALUES ('one; two');
        INSERT INTO boxes VALUES (1, 2, 3);
        ALTER TABLE t RENAME b TO c; ALTER TABLE t DROP c; ALTER TABLE t ADD d DEFAULT 1 CHECK (d > 0);
        ALTER TABLE t RENAME TO u; ALTER TABLE words RENAME TO texts; ANALYZE; PRAGMA optimize; REINDEX;";
    for (_, sql) in statements(schema) {
        database.run(sql, &[]).expect(sql);
    }
    for (sql, expected) in [
        ("SELECT highlight(texts, 0, '<', '>') FROM texts WHERE texts MATCH 'two'", "one; <two>"),
        ("SELECT group_concat(name) FROM pragma_table_info('u')", "id,a,d"),
        ("SELECT concat_ws(' ', sqrt(16), floor(2.5), ceil(3), pow(2, '3'), ln(0), log(2, 8))", "4.0 2.0 3 8.0 3.0"),
        ("SELECT replace(trim('xxabx', 'x'), 'b', instr('héllo', 'l'))", "a3"),
        ("SELECT json_array(json_patch('{}', '{\"a\":1}'))", "[{\"a\":1}]"),
        ("SELECT group_concat(value) FROM json_each('[1,2]') WHERE date() > '2020'", "1,2"),
        ("DROP TABLE u; DROP TABLE texts; SELECT CAST(x'ff' AS TEXT)", "\u{fffd}"),
    ] {
        assert_eq!(value(&database, sql), Value::Text(expected.into()));
    }
}

#[test]
fn parameters_are_checked_before_a_statement_runs() {
    let (database, one) = (database(), [Value::Integer(1)]);
    let rows = database.run("CREATE TABLE t (a); INSERT INTO t VALUES (?) RETURNING a; -- done", &one).unwrap();
    assert_eq!((rows.rows, rows.changes, rows.last_row_id), (vec![one.to_vec()], 1, 1));
    assert_eq!(database.run("DELETE FROM t", &one), Err(Error::Bindings));
    assert_eq!(database.run("DELETE FROM t WHERE ?; SELECT 1", &one), Err(Error::EarlyBindings));
    assert_eq!(database.run(" ; -- nothing", &[]), Err(Error::Empty));
    assert_eq!(value(&database, "SELECT count(*) FROM t"), one[0]);
}

#[test]
fn a_reader_changes_nothing_and_pragmas_end_with_their_transaction() {
    let database = database();
    for sql in ["CREATE TABLE t (a)", "PRAGMA case_sensitive_like = ON", "PRAGMA optimize"] {
        let deadline = Instant::now() + Duration::from_secs(60);
        assert_eq!(database.run_until(deadline, Access::Read, sql, &[]), Err(Error::Writes), "{sql}");
    }
    let rows = database.atomically(|| database.run("PRAGMA case_sensitive_like = ON; SELECT 'a' LIKE 'A'", &[]));
    assert_eq!(rows.unwrap().rows, [[Value::Integer(0)]]);
    assert_eq!(value(&database, "SELECT 'a' LIKE 'A'"), Value::Integer(1));
}

#[test]
fn no_query_takes_all_the_time_or_memory() {
    let database = database();
    database.run("CREATE TABLE t (a); INSERT INTO t VALUES (1)", &[]).unwrap();
    let briefly = |sql: &str| database.run_until(Instant::now() + Duration::from_millis(20), Access::Write, sql, &[]);
    assert_eq!(briefly(&format!("{FOREVER} SELECT count(*) FROM n")), Err(Error::Interrupted));
    assert_eq!(briefly(&format!("{FOREVER} INSERT INTO t SELECT i FROM n")), Err(Error::Interrupted));
    let failure = |sql: &str| database.run(sql, &[]).map(drop).unwrap_err();
    assert_eq!(failure(&format!("{FOREVER} SELECT zeroblob(99999) || i FROM n ORDER BY 1")), Error::Memory);
    assert!(matches!(failure(&format!("{FOREVER} SELECT zeroblob(99999) FROM n")), Error::ResultTooBig(_)));
    assert!(failure("SELECT randomblob(1e9)").to_string().contains("too big"));
    assert!(failure("SELECT trim(hex(zeroblob(1e6)), printf('%.999999c0', 'x'))").to_string().contains("too long"));

    // Work that has no loop in it: many calls on one row, and triggers that each fire the next many times.
    let calls = |count| {
        format!("SELECT {} FROM (SELECT hex(randomblob(1e6)) AS a LIMIT 1)", vec!["a LIKE 'x%'"; count].join(","))
    };
    database.run(&calls(5), &[]).unwrap();
    assert!(failure(&calls(90)).to_string().contains("too big"));
    for (level, next) in (0..9).zip(1..) {
        let body = if level < 8 {
            format!("INSERT INTO fan{next} VALUES (new.a);").repeat(50)
        } else {
            "SELECT new.a;".into()
        };
        let view = format!("CREATE VIEW fan{level} AS SELECT 1 AS a");
        database
            .run(&format!("{view}; CREATE TRIGGER on{level} INSTEAD OF INSERT ON fan{level} BEGIN {body} END"), &[])
            .unwrap();
    }
    assert_eq!(briefly("INSERT INTO fan0 VALUES (1)"), Err(Error::Interrupted));

    // Views that double at each level, and views nested deeper than a stack.
    database.run("CREATE VIEW wide0 AS SELECT 1; CREATE VIEW deep0 AS SELECT 1", &[]).unwrap();
    for (level, below) in (1..40).zip(0..) {
        database.run(&format!("CREATE VIEW wide{level} AS SELECT 1 FROM wide{below}, wide{below}"), &[]).unwrap();
    }
    for (level, below) in (1..3000).zip(0..) {
        database.trusted().execute_batch(&format!("CREATE VIEW deep{level} AS SELECT * FROM deep{below}")).unwrap();
    }
    failure("SELECT * FROM wide39");
    failure("SELECT * FROM deep2999");
    assert_eq!(value(&database, "SELECT count(*) FROM t"), Value::Integer(1));

    let looks = std::sync::atomic::AtomicU32::new(0);
    database.set_interrupt(std::sync::Arc::new(move || looks.fetch_add(1, std::sync::atomic::Ordering::Relaxed) > 9));
    assert_eq!(failure(&format!("{FOREVER} SELECT count(*) FROM (SELECT i FROM n LIMIT 99999)")), Error::Interrupted);
}

#[test]
fn a_durable_file_of_a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    open_durable(&path, 2).unwrap();
    assert!(matches!(open_durable(&path, 1), Err(Error::Newer { found: 2, known: 1, .. })));
    open_durable(&path, 2).unwrap();
}

#[test]
fn a_read_that_is_kept_compiled_is_counted_afresh_and_follows_the_schema() {
    let (original, copy) = (database(), database());
    let change = |sql: &str| {
        original.run(sql, &[]).unwrap();
        copy.apply(&original.take_delta().unwrap()).unwrap();
    };
    let read =
        |sql, params: &[Value]| copy.run_until(Instant::now() + Duration::from_secs(60), Access::Read, sql, params);
    change("CREATE TABLE t (a); INSERT INTO t VALUES (1), (2), (3)");
    for a in 1..=3 {
        let rows = read("SELECT * FROM t WHERE a = ?", &[a.into()]).unwrap();
        assert_eq!((rows.rows, rows.rows_read), (vec![vec![a.into()]], 3));
    }
    assert_eq!(read("SELECT * FROM t WHERE a = ?", &[]), Err(Error::Bindings));
    for added in ["b", "c"] {
        change(&format!("ALTER TABLE t ADD {added}"));
        for _ in 0..3 {
            assert_eq!(read("SELECT * FROM t WHERE a = ?", &[1.into()]).unwrap().columns.last().unwrap(), added);
        }
    }

    // The same text is in the connection's cache, as one of ours.
    copy.atomically(|| Ok::<_, Error>(())).unwrap();
    assert_eq!([read("BEGIN", &[]), read("BEGIN", &[])], [Err(Error::Transaction), Err(Error::Transaction)]);
}

#[test]
fn a_small_write_to_a_sole_database_is_one_page_and_its_deltas_load() {
    for seed in 0..10 {
        let (random, sole, mut merged) = (&mut ChaCha8Rng::seed_from_u64(seed), database(), Delta::default());
        sole.set_sole().unwrap();
        sole.run("CREATE TABLE counter (n); INSERT INTO counter VALUES (0)", &[]).unwrap();
        for _ in 0..30 {
            sole.run(&any_statement(random), &[]).ok();
            sole.take_delta().into_iter().for_each(|delta| merged.merge(delta));
            sole.run("UPDATE counter SET n = n + 1", &[]).unwrap();
            let delta = sole.take_delta().unwrap();
            assert_eq!(delta.pages().count(), 1, "seed {seed}");
            merged.merge(delta);
            let loaded = Database::from_delta(&merged, Limits::default()).unwrap();
            assert!(contents(&loaded) == contents(&sole), "seed {seed}");
            assert_eq!(value(&loaded, "PRAGMA quick_check"), Value::Text("ok".into()), "seed {seed}");
        }
    }
}

fn texts(database: &Database, sql: &str, params: &[Value]) -> String {
    let rows = database.run(sql, params).unwrap_or_else(|error| panic!("{sql}: {error}")).rows;
    let text = |value: &Value| match value {
        Value::Integer(whole) => whole.to_string(),
        Value::Text(text) => text.clone(),
        other => format!("{other:?}"),
    };
    rows.iter().flatten().map(text).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_limit_changes_the_rows_that_a_select_would_give() {
    let tables =
        ["(a INTEGER PRIMARY KEY, b, c)", "(a, b, c, rowid, _ROWID_)", "(a, b, c, PRIMARY KEY (b, a)) WITHOUT ROWID"];
    for seed in 0..200 {
        let (random, database) = (&mut ChaCha8Rng::seed_from_u64(seed), database());
        let mut pick = |choices: &[&'static str]| choices[random.random_range(0..choices.len())];
        let (table, shape) = (pick(&["t", "main.t", "\"a \"\" limit\"", "[order]", "a$b"]), pick(&tables));
        let fill = format!("{FOREVER} INSERT INTO {table} (a, b, c) SELECT i, i * 7 % 5, 0 FROM n LIMIT 12");
        database.run(&format!("CREATE TABLE {table} {shape}; {fill}"), &[]).unwrap();
        let source = format!("{table} {}", pick(&["", "AS x", "AS x NOT INDEXED"]));
        let filter = pick(&["", "WHERE b > 1 OR a = 5", "where b IS DISTINCT FROM (SELECT 2 LIMIT 1) -- LIMIT 0\n"]);
        let order = pick(&["ORDER BY a", "order by b DESC, a"]);
        let limit = pick(&["LIMIT 0", "LIMIT 3", "limit -1 OFFSET 4;", "LIMIT 2, 1 + 1 /* ; */"]);
        let chosen = format!("SELECT a FROM {source} {filter} {order} {}", limit.trim_end_matches(';'));
        let expected = texts(&database, &format!("SELECT a FROM ({chosen}) ORDER BY a"), &[]);

        database.run(&format!("UPDATE OR FAIL {source} SET c = 1 {filter} {order} {limit}"), &[]).unwrap();
        assert_eq!(
            texts(&database, &format!("SELECT a FROM {table} WHERE c ORDER BY a"), &[]),
            expected,
            "seed {seed}"
        );
        let deleted = database.run(&format!("DELETE FROM {source} {filter} {order} {limit}"), &[]).unwrap().changes;
        let left = texts(&database, &format!("SELECT count(*), count(nullif(c, 0)) FROM {table}"), &[]);
        assert_eq!((deleted as usize, left), (expected.split_whitespace().count(), format!("{} 0", 12 - deleted)));
    }
}

#[test]
fn a_limit_goes_with_parameters_joins_and_returning() {
    let database = database();
    let schema = "CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0); CREATE VIEW v AS SELECT a FROM t;
        CREATE TABLE u (a, b); INSERT INTO u VALUES (1, 'x'), (2, 'y'), (3, 'z'), (3, 'z')";
    database.run(schema, &[]).unwrap();
    let params = [7, 1, 100, 1].map(Value::Integer);
    assert_eq!(
        texts(&database, "UPDATE t SET b = ? WHERE a > :a RETURNING a + b + ? + :a ORDER BY a LIMIT ?", &params),
        "110"
    );
    database.run("UPDATE t SET b = u.b FROM u WHERE u.a = t.a ORDER BY u.b DESC LIMIT 2", &[]).unwrap();
    assert_eq!(texts(&database, "SELECT b FROM t", &[]), "0 y z");
    assert_eq!(texts(&database, "WITH t(a) AS (SELECT 3) DELETE FROM t WHERE a IN t RETURNING b LIMIT 5", &[]), "z");
    for (sql, error) in [
        ("DELETE FROM t ORDER BY a", "ORDER BY without LIMIT on DELETE"),
        ("DELETE FROM t LIMIT 1 RETURNING a", "syntax error"),
        ("DELETE FROM t WHERE 0) OR (1 LIMIT 1", "syntax error"),
        ("DELETE FROM t WHERE 1 GROUP BY a LIMIT 1", "syntax error"),
        ("DELETE FROM t WHERE LIMIT 1", "syntax error"),
        ("DELETE FROM t LIMIT 'x'", "mismatch"),
        ("DELETE FROM absent LIMIT 1", "no such table: absent"),
        ("DELETE FROM v LIMIT 1", "view"),
        ("DELETE FROM _cf_KV LIMIT 1", "authoriz"),
    ] {
        let said = database.run(sql, &[]).expect_err(sql).to_string();
        assert!(said.contains(error), "{sql}: {said}");
    }
    assert_eq!(texts(&database, "SELECT a FROM t", &[]), "1 2");
}

fn family(action: &str) -> Database {
    let (database, children) = (database(), format!("CREATE TABLE books (author REFERENCES authors {action})"));
    let schema = "CREATE TABLE authors (id INTEGER PRIMARY KEY); INSERT INTO authors VALUES (1), (2)";
    database.run(&format!("{schema}; {children}; INSERT INTO books VALUES (1)"), &[]).unwrap();
    database
}

const REBUILD: &str = "CREATE TABLE new (id INTEGER PRIMARY KEY); INSERT INTO new SELECT * FROM authors;
    DROP TABLE authors; ALTER TABLE new RENAME TO authors";

#[test]
fn an_ignored_pragma_never_costs_a_row() {
    let changes = [
        ("ON DELETE CASCADE", REBUILD),
        ("ON DELETE SET NULL", REBUILD),
        ("ON DELETE SET DEFAULT", "DELETE FROM authors LIMIT 1"),
        ("ON DELETE CASCADE", "REPLACE INTO authors VALUES (1)"),
        ("ON UPDATE CASCADE", "UPDATE authors SET id = id + 2"),
    ];
    for (action, change) in changes {
        for pragma in ["foreign_keys=OFF", "main.\"FOREIGN_KEYS\" ( 0 )", "foreign_keys = 'no'", "foreign_keys = of"] {
            let (database, script) = (family(action), format!("PRAGMA {pragma}; {change}"));
            let before = contents(&database);
            let error = database.atomically(|| database.run(&script, &[])).expect_err(&script);
            assert_eq!(error, Error::Cascade("books".into()), "{script}");
            assert_eq!(contents(&database), before);

            // An object can catch the error and commit.
            database.trusted().execute_batch("BEGIN").unwrap();
            assert_eq!(database.run(&script, &[]), Err(error));
            database.trusted().execute_batch("COMMIT").unwrap();
            assert_eq!(texts(&database, "SELECT author FROM books UNION ALL SELECT id FROM authors", &[]), "1 1 2");

            // Outside a transaction the pragma works.
            let database = family(action);
            database.run(&script, &[]).unwrap();
            assert_eq!(texts(&database, "SELECT author FROM books", &[]), "1");
        }
    }
    let database = family("ON DELETE CASCADE");
    assert_eq!(database.atomically(|| database.run("PRAGMA foreign_keys = OFF", &[])), Err(Error::LonePragma));
    let tree = "CREATE TABLE tree (id INTEGER PRIMARY KEY, up REFERENCES tree ON DELETE CASCADE);
        INSERT INTO tree VALUES (1, NULL), (2, 1); PRAGMA foreign_keys = OFF; DELETE FROM tree WHERE id = 1";
    assert_eq!(database.atomically(|| database.run(tree, &[])), Err(Error::Cascade("tree".into())));
}

#[test]
fn an_ignored_pragma_that_costs_nothing_is_let_through() {
    for script in [
        &format!("DELETE FROM books; {REBUILD}"),
        "DELETE FROM authors WHERE id = 2",
        "DROP TABLE books; DROP TABLE authors",
        "PRAGMA foreign_keys = ON; DELETE FROM authors",
        "CREATE TRIGGER t AFTER DELETE ON books BEGIN UPDATE authors SET id = 3 WHERE id = 2; END; DELETE FROM books",
        "CREATE VIRTUAL TABLE words USING fts5(a); INSERT INTO words VALUES ('a'); DELETE FROM words; DROP TABLE words",
        "CREATE TABLE tree (id INTEGER PRIMARY KEY, up REFERENCES tree ON DELETE CASCADE);
         INSERT INTO tree VALUES (1, NULL), (2, 1); DROP TABLE tree",
    ] {
        let database = family("ON DELETE CASCADE");
        database.atomically(|| database.run(&format!("PRAGMA foreign_keys = OFF; {script}"), &[])).expect(script);
    }
    let database = family("ON DELETE CASCADE");
    database.atomically(|| database.run("PRAGMA foreign_keys = OFF; SELECT 1", &[])).unwrap();
    assert_eq!(texts(&database, "DELETE FROM authors; SELECT count(*) FROM books", &[]), "0");
}
