//! What one borrower leaves behind. Each pool has one connection, so the next borrower would find it.

use std::time::Duration;

use edge_hyperdrive::pool::{Pool, Settings};

use crate::cluster::Cluster;
use crate::wire::{Wire, bind, execute, flush, parse, query, sync};

pub async fn nothing_passes_to_the_next_borrower(cluster: &Cluster) {
    let pool = Pool::new(cluster.settings(1));
    let mut next = Wire::to(&pool).await;
    let process = next.value("pg_backend_pid()").await;
    for (change, trace) in [
        ("SET search_path = elsewhere", "current_setting('search_path')"),
        ("SET app.tenant = 'a'", "coalesce(current_setting('app.tenant', true), '')"),
        ("SET ROLE reader", "current_user"),
        ("SET default_transaction_read_only = on", "current_setting('default_transaction_read_only')"),
        ("CREATE TEMP TABLE mine ()", "to_regclass('mine') IS NULL"),
        ("SELECT pg_advisory_lock(1)", "count(*) FROM pg_locks WHERE locktype = 'advisory'"),
        ("LISTEN news", "count(*) FROM pg_listening_channels()"),
        ("DECLARE rows CURSOR WITH HOLD FOR SELECT 1", "count(*) FROM pg_cursors"),
        ("PREPARE mine AS SELECT 1", "count(*) FROM pg_prepared_statements"),
    ] {
        let clean = next.value(trace).await;
        let mut first = Wire::to(&pool).await;
        first.ask("BEGIN").await;
        first.ask(change).await;
        if !change.starts_with("LISTEN") {
            assert_ne!(first.value(trace).await, clean, "{change}");
        }
        assert_eq!(first.ask("COMMIT").await, "C ZI");
        first.end();
        assert_eq!(next.value(trace).await, clean, "{change}");
    }

    let mut first = Wire::to(&pool).await;
    first.send([parse("same", "SELECT 1"), sync()]);
    assert_eq!(first.until(b'Z').await, "1 ZI");
    next.send([bind("same", &[]), execute(0), sync()]);
    assert_eq!(next.until(b'Z').await, "ERROR:26000 ZI");

    let mut draws = Vec::new();
    for _ in 0..2 {
        Wire::to(&pool).await.ask("SELECT setseed(0.5)").await;
        draws.push(next.value("random()").await);
    }
    assert_ne!(draws[0], draws[1]);

    first.ask("CREATE SEQUENCE ids; SELECT nextval('ids')").await;
    assert_eq!(next.ask("SELECT lastval()").await, "T ERROR:55000 ZI");
    assert_eq!(next.value("pg_backend_pid()").await, process, "one connection has served all of this");
}

pub async fn start_up_parameters_follow_their_client(cluster: &Cluster) {
    let pool = Pool::new(cluster.settings(1));
    let parameters = [("application_name", r"it's \"), ("options", r"-c search_path=a,\ b")];
    let (mut particular, mut plain) = (Wire::with(&pool, &parameters).await, Wire::to(&pool).await);
    let session = "concat_ws('|', user, current_setting('application_name'), current_setting('search_path'))";
    for _ in 0..2 {
        assert_eq!(particular.value(session).await, r"app|it's \|a, b");
        assert_eq!(plain.value(session).await, r#"app|hyperdrive|"$user", public"#);
    }
    assert_eq!(Wire::with(&pool, &[("TimeZone", "Atlantis")]).await.ask("SELECT 1").await, "FATAL:22023");
    assert_eq!(Wire::with(&pool, &[("options", "-x")]).await.ask("SELECT 1").await, "FATAL:08P01");
    assert_eq!(Wire::with(&pool, &[("user", "admin")]).await.ask("SELECT 1").await, "FATAL:42704");
    assert_eq!(
        Wire::with(&pool, &[("options", "-c client_encoding=latin1")]).await.ask("SELECT 1").await,
        "FATAL:0A000"
    );
    assert_eq!(plain.value("1").await, "1");
}

pub async fn unfinished_work_is_rolled_back(cluster: &Cluster) {
    let pool = Pool::new(cluster.settings(1));
    let mut next = Wire::to(&pool).await;
    next.ask("CREATE TABLE drafts (n int)").await;
    let insert = "INSERT INTO drafts VALUES (1)";
    for (frames, answers) in [
        (vec![query("BEGIN"), query(insert)], "C ZT C ZT"),
        (vec![query("BEGIN"), query("SELECT nonsense")], "C ZT ERROR:42703 ZE"),
        (vec![parse("", insert), bind("", &[]), execute(0), flush()], "1 2 C"),
    ] {
        let mut first = Wire::to(&pool).await;
        first.send(frames);
        first.end();
        assert_eq!(first.until(0).await, answers);
        assert_eq!(next.ask("SELECT count(*) FROM drafts").await, "T [0] C ZI");
    }
}

pub async fn a_vanished_borrowers_statement_is_cancelled(cluster: &Cluster) {
    let pool = Pool::new(cluster.settings(1));
    let first = Wire::to(&pool).await;
    first.send([query("SELECT pg_advisory_lock(2), pg_sleep(1000)")]);
    cluster.until(1, "wait_event = 'PgSleep'").await;
    drop(first);
    assert_eq!(Wire::to(&pool).await.value("pg_try_advisory_lock(2)").await, "t");
}

pub async fn an_idle_transaction_is_ended(cluster: &Cluster) {
    let pool = Pool::new(Settings { idle: Duration::from_millis(50), ..cluster.settings(1) });
    let (mut first, mut next) = (Wire::to(&pool).await, Wire::to(&pool).await);
    assert_eq!(first.ask("BEGIN; CREATE TABLE forgotten ()").await, "C C ZT");
    assert_eq!(next.value("to_regclass('forgotten') IS NULL").await, "t");
    assert_eq!(first.ask("COMMIT").await, "FATAL:25P03");

    next.send([parse("", "SELECT pg_sleep(0.1)"), bind("", &[]), execute(0), flush()]);
    assert_eq!(next.until(b'C').await, "1 2 [] C", "to wait for the database is not to be idle");
}

pub async fn a_borrower_that_does_not_read_is_ended(cluster: &Cluster) {
    let pool = Pool::new(Settings { idle: Duration::from_millis(50), ..cluster.settings(1) });
    let mut first = Wire::to(&pool).await;
    first.send([query("SELECT generate_series(1, 1000000000)")]);
    first.until(b'T').await;
    assert_eq!(Wire::to(&pool).await.value("1").await, "1");
    assert!(first.until(0).await.ends_with("] FATAL:25P03"));
}
