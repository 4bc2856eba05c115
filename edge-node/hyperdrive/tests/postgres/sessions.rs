//! A session's login, settings and other state: each takes effect as in PostgreSQL, or is refused.

use std::time::Duration;

use edge_hyperdrive::pool::{Pool, Settings};
use edge_hyperdrive::protocol::Frame;
use nix::sys::signal::Signal;
use tokio_postgres::{Client, NoTls};

use crate::cluster::Cluster;
use crate::driver::code;
use crate::edge::Edge;
use crate::wire::{Wire, query};

async fn text(client: &Client, sql: &str) -> String {
    client.query_one(sql, &[]).await.unwrap_or_else(|error| panic!("{sql}: {error:?}")).get(0)
}

pub async fn only_the_bindings_login_is_taken(cluster: &Cluster) {
    let edge = Edge::cached(cluster.settings(1));
    for (change, refusal) in [("user=reader", "28000"), ("password=guess", "28P01"), ("dbname=other", "3D000")] {
        assert_eq!(code(edge.client_with(change).await), refusal);
    }
    let reader = edge.client_with("dbname=sh%6Fp options='-c role=reader'").await.unwrap();
    assert_eq!(text(&reader, "SELECT current_user::text").await, "reader");
}

/// The pool has one connection, so the other client is answered only if the first has given it back.
pub async fn settings_last_and_hold_no_connection(cluster: &Cluster) {
    let edge = Edge::cached(cluster.settings(1));
    let mut other = Wire::over(edge.socket()).await;
    let schema = "
        CREATE FUNCTION inner_step(t text) RETURNS text LANGUAGE sql AS $$SELECT set_config('app.tenant', t, false)$$;
        CREATE FUNCTION sign_in(t text) RETURNS text LANGUAGE sql AS $$SELECT inner_step(t)$$;
        CREATE VIEW signing_in AS SELECT sign_in('a');
        CREATE TABLE logins ();
        CREATE FUNCTION on_login() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN SET app.tenant = 'a'; RETURN NEW; END$$;
        CREATE TRIGGER login BEFORE INSERT ON logins FOR EACH ROW EXECUTE FUNCTION on_login()";
    assert_eq!(other.ask(schema).await, "C C C C C C ZI");
    for (change, name, value) in [
        ("SET ROLE reader", "role", "reader"),
        ("BEGIN; SET ROLE reader; COMMIT", "role", "reader"),
        ("DO $$BEGIN EXECUTE 'SE' || 'T ROLE reader'; END$$", "role", "reader"),
        ("SET search_path = a, \"b c\"", "search_path", "a, \"b c\""),
        ("SET TIME ZONE 'Asia/Tokyo'", "TimeZone", "Asia/Tokyo"),
        ("SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY", "transaction_read_only", "on"),
        (r"SET app.tenant = 'it''s \ é'", "app.tenant", r"it's \ é"),
        ("SELECT set_config('app.tenant', 'a', false)", "app.tenant", "a"),
        ("SELECT sign_in('a')", "app.tenant", "a"),
        ("SELECT * FROM signing_in", "app.tenant", "a"),
        ("INSERT INTO logins DEFAULT VALUES", "app.tenant", "a"),
    ] {
        let (mut first, setting) = (Wire::over(edge.socket()).await, format!("current_setting('{name}', true)"));
        assert!(first.ask(change).await.ends_with("C ZI"), "{change}");
        for _ in 0..2 {
            assert_ne!(other.value(&format!("coalesce({setting}, '')")).await, value, "{change}");
            assert_eq!(first.value(&setting).await, value, "{change}");
        }
    }
    for undone in ["BEGIN; SET LOCAL ROLE reader; COMMIT", "BEGIN; SET ROLE reader; ROLLBACK"] {
        assert_eq!(other.ask(undone).await, "C C C ZI");
        assert_eq!(other.value("current_user").await, "app");
    }
    assert_eq!(other.ask("SET client_encoding = latin1").await, "C ERROR:0A000 ZI");
}

pub async fn a_role_keeps_its_rights_and_its_rows(cluster: &Cluster) {
    let edge = Edge::cached(cluster.settings(2));
    let (owner, reader) = (edge.client().await, edge.client().await);
    let schema = "
        CREATE TABLE salaries AS SELECT 'secret' AS amount;
        CREATE TABLE notes AS SELECT unnest(ARRAY['a', 'b']) AS tenant;
        GRANT SELECT ON notes TO reader;
        ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON notes USING (tenant = current_setting('app.tenant'))";
    owner.batch_execute(schema).await.unwrap();
    let (salaries, notes) = ("SELECT amount FROM salaries", "SELECT string_agg(tenant, '') FROM notes");
    assert_eq!([text(&owner, salaries).await, text(&owner, notes).await], ["secret", "ab"]);

    let prepared_before = reader.prepare(salaries).await.unwrap();
    let pipelined = futures::join!(reader.batch_execute("SET ROLE reader"), reader.query(&prepared_before, &[]));
    assert_eq!(code(pipelined.1), "42501");
    assert_eq!(code(reader.query(&prepared_before, &[]).await), "42501");
    assert_eq!(code(reader.execute("DELETE FROM salaries", &[]).await), "42501");
    for tenant in ["a", "b", "a"] {
        reader.execute("SELECT set_config('app.tenant', $1, false)", &[&tenant]).await.unwrap();
        assert_eq!(text(&reader, notes).await, tenant);
    }

    cluster.stop(Signal::SIGINT);
    assert_eq!(code(reader.query(notes, &[]).await), "08001");
    cluster.launch().await;
    assert_eq!(text(&reader, notes).await, "a", "the settings outlive the line to the pool");
    reader.batch_execute("RESET ROLE").await.unwrap();
    assert_eq!(text(&reader, salaries).await, "secret");
}

pub async fn a_superuser_can_give_up_its_rights(cluster: &Cluster) {
    let mut settings = cluster.settings(1);
    settings.database.user = "admin".into();
    let pool = Pool::new(settings);
    let (mut first, mut other) = (Wire::to(&pool).await, Wire::to(&pool).await);
    for change in ["SET log_statement = ddl", "SET SESSION AUTHORIZATION app", "SET ROLE reader"] {
        assert_eq!(first.ask(change).await, "C ZI");
    }
    let who = "concat_ws(' ', session_user, current_user, current_setting('log_statement'))";
    assert_eq!([first.value(who).await, other.value(who).await], ["app reader ddl", "admin admin none"]);
    first.ask("RESET SESSION AUTHORIZATION").await;
    assert_eq!(first.value(who).await, "admin admin ddl");
}

pub async fn reset_returns_to_the_start_up_parameters(cluster: &Cluster) {
    let pool = Pool::new(cluster.settings(1));
    let all = "concat_ws(' ', current_user, current_setting('app.tenant'), current_setting('search_path'))";
    for start in ["SELECT 1", "LISTEN pinned"] {
        let mut wire = Wire::with(&pool, &[("options", "-c role=reader -c app.tenant=a -c search_path=b")]).await;
        wire.ask(start).await;
        wire.ask("SET ROLE NONE; SET app.tenant = ''; SET search_path = c").await;
        assert_eq!(wire.value(all).await, "app  c");
        wire.ask("RESET ROLE; RESET ALL").await;
        assert_eq!(wire.value(all).await, "reader a b");
    }
}

pub async fn what_cannot_be_moved_pins_the_connection(cluster: &Cluster) {
    let edge = Edge::cached(cluster.settings(1));
    let mut other = Wire::over(edge.socket()).await;
    other.ask("CREATE TABLE shadowed AS SELECT 'shared' AS n").await;
    for (make, try_it, found, undo) in [
        ("CREATE TEMP TABLE shadowed AS SELECT 1 n", "SELECT n FROM shadowed", "T [1] C ZI", "DROP TABLE shadowed"),
        ("SELECT pg_advisory_lock(1)", "SELECT pg_advisory_unlock(1)", "T [t] C ZI", ""),
        ("DECLARE held CURSOR WITH HOLD FOR SELECT 1", "FETCH held", "T [1] C ZI", "CLOSE held"),
        ("PREPARE mine AS SELECT 1", "EXECUTE mine", "T [1] C ZI", "DISCARD ALL"),
    ] {
        let mut first = Wire::over(edge.socket()).await;
        first.ask(make).await;
        assert_eq!(first.ask(try_it).await, found);
        first.ask(undo).await;
        assert_eq!(other.value("n FROM shadowed").await, "shared");
        assert_eq!(other.value("random() < 2").await, "t", "the connection has come back after: {undo}");
    }

    let mut draws = Vec::new();
    for _ in 0..2 {
        let mut first = Wire::over(edge.socket()).await;
        first.ask("SELECT setseed(0.5)").await;
        draws.push(first.value("random()").await);
        first.send([Frame::new(b'X', b"")]);
    }
    assert_eq!(draws[0], draws[1]);
    let computed = edge.client().await;
    computed.execute("SELECT set_config('app.' || $1, 'a', false)", &[&"region"]).await.unwrap();
    assert_eq!(text(&computed, "SELECT current_setting('app.region')").await, "a");
}

pub async fn a_listener_is_notified(cluster: &Cluster) {
    let edge = Edge::cached(Settings { idle: Duration::from_millis(20), ..cluster.settings(3) });
    let (mut listener, mut other) = (Wire::over(edge.socket()).await, Wire::over(edge.socket()).await);
    assert_eq!(listener.ask("LISTEN news").await, "C ZI");
    // Idleness ends no session while the pool has room.
    cluster.admin().await.batch_execute("SELECT pg_sleep(0.1)").await.unwrap();
    other.ask("NOTIFY news").await;
    assert_eq!(listener.until(b'A').await, "A");
}

pub async fn a_pinned_session_is_told_when_it_loses_its_connection(cluster: &Cluster) {
    let edge = Edge::uncached(Settings { idle: Duration::from_millis(20), ..cluster.settings(1) });
    let (mut holder, mut next) = (Wire::over(edge.socket()).await, Wire::over(edge.socket()).await);
    assert_eq!(holder.value("pg_try_advisory_lock(3)").await, "t");
    assert_eq!(next.value("pg_try_advisory_xact_lock(3)").await, "t");
    holder.send([query("SELECT 1")]);
    assert_eq!(holder.until(0).await, "FATAL:57P05");
}

pub async fn nothing_volatile_is_cached_behind_a_name(cluster: &Cluster) {
    let edge = Edge::cached(cluster.settings(1));
    let client = edge.client().await;
    let schema = r#"
        CREATE SEQUENCE counter;
        CREATE VIEW ticket AS SELECT nextval('counter') AS n;
        CREATE VIEW "Outer view" AS SELECT n FROM ticket;
        CREATE VIEW clock AS SELECT current_timestamp AS n;
        CREATE FUNCTION lower(int) RETURNS bigint LANGUAGE sql AS $$SELECT nextval('counter')$$;
        CREATE FUNCTION plus(bool, bool) RETURNS bigint LANGUAGE sql AS $$SELECT nextval('counter')$$;
        CREATE OPERATOR + (leftarg = bool, rightarg = bool, function = plus);
        CREATE TABLE guarded AS SELECT generate_series(1, 200) AS n;
        ALTER TABLE guarded ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY chance ON guarded USING (random() < 0.5);
        CREATE TABLE steady AS SELECT 1 AS n;
        CREATE VIEW plain AS SELECT sum(n) AS n FROM steady WHERE n > 0"#;
    client.batch_execute(schema).await.unwrap();
    for sql in [
        "SELECT n::text FROM ticket",
        r#"SELECT n::text FROM public."Outer view""#,
        "SELECT n::text FROM clock",
        "SELECT lower(1)::text",
        "SELECT (true + true)::text",
        "SELECT array_agg(n)::text FROM guarded",
    ] {
        assert_ne!(text(&client, sql).await, text(&client, sql).await, "{sql}");
    }
    for _ in 0..2 {
        assert_eq!(text(&client, "SELECT n::text FROM plain").await, "1", "a plain view is cached");
        client.batch_execute("UPDATE steady SET n = n + 1").await.unwrap();
    }
}

pub async fn a_cancel_request_ends_the_statement(cluster: &Cluster) {
    let edge = Edge::uncached(cluster.settings(1));
    let client = edge.client().await;
    client.batch_execute("SET ROLE reader").await.unwrap();
    let (slept, ()) = futures::join!(client.batch_execute("SELECT pg_sleep(1000)"), async {
        cluster.until(1, "wait_event = 'PgSleep'").await;
        client.cancel_token().cancel_query_raw(edge.socket(), NoTls).await.unwrap();
    });
    assert_eq!(code(slept), "57014");
    cluster.until(0, "wait_event = 'PgSleep'").await;
    assert_eq!(text(&client, "SELECT current_user::text").await, "reader");
}
