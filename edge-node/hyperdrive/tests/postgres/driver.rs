//! A driver that knows nothing of Hyperdrive.

use std::pin::pin;

use bytes::Bytes;
use futures::future::join_all;
use futures::{SinkExt, TryStreamExt};
use nix::sys::signal::Signal;
use tokio_postgres::{Client, Error};

use crate::cluster::Cluster;
use crate::edge::Edge;

async fn number(client: &Client, sql: &str) -> i64 {
    client.query_one(sql, &[]).await.unwrap().get(0)
}

pub fn code<T>(outcome: Result<T, Error>) -> String {
    let error = outcome.err().expect("it should fail");
    error.code().unwrap_or_else(|| panic!("{error:?}")).code().into()
}

pub async fn prepared_statements_follow_their_client(cluster: &Cluster) {
    let edge = Edge::uncached(cluster.settings(3));
    let client = async |factor: i32| {
        let client = edge.client().await;
        let statement = client.prepare(&format!("SELECT $1::int * {factor}")).await.unwrap();
        let pipelined = (0..10).map(async |n: i32| client.query_one(&statement, &[&n]).await.unwrap().get::<_, i32>(0));
        assert_eq!(join_all(pipelined).await, Vec::from_iter((0..10).map(|n| n * factor)));
    };
    join_all((0..20).map(client)).await;
}

pub async fn transactions_hold_together(cluster: &Cluster) {
    let edge = Edge::cached(cluster.settings(2));
    let mut first = edge.client().await;
    first.batch_execute("CREATE TABLE account AS SELECT 0::bigint AS balance").await.unwrap();
    let deposit = async |n: i32| {
        let mut client = edge.client().await;
        let mut transaction = client.transaction().await.unwrap();
        let balance: i64 = transaction.query_one("SELECT balance FROM account FOR UPDATE", &[]).await.unwrap().get(0);
        let attempt = transaction.savepoint("attempt").await.unwrap();
        assert_eq!(code(attempt.execute("SELECT 1 / 0", &[]).await), "22012");
        attempt.rollback().await.unwrap();
        transaction.execute("UPDATE account SET balance = $1", &[&(balance + 1)]).await.unwrap();
        if n % 2 == 0 {
            transaction.commit().await.unwrap();
        }
    };
    join_all((0..20).map(deposit)).await;
    assert_eq!(number(&first, "SELECT balance FROM account").await, 10);

    let transaction = first.transaction().await.unwrap();
    let portal = transaction.bind("SELECT generate_series(1, 5)", &[]).await.unwrap();
    for rows in [2, 2, 1] {
        assert_eq!(transaction.query_portal(&portal, 2).await.unwrap().len(), rows);
    }
}

pub async fn much_data_flows_both_ways(cluster: &Cluster) {
    let edge = Edge::cached(cluster.settings(1));
    let client = edge.client().await;
    let text = "x".repeat(1 << 20);
    let echo = client.prepare("SELECT $1::text").await.unwrap();
    for row in join_all((0..8).map(async |_| client.query_one(&echo, &[&text]).await.unwrap())).await {
        assert!(row.get::<_, &str>(0) == text);
    }

    client.batch_execute("CREATE TABLE bulk (n int)").await.unwrap();
    let copy = async |row: &str| {
        let mut sink = pin!(client.copy_in("COPY bulk FROM STDIN").await?);
        for _ in 0..20 {
            sink.send(Bytes::from(row.repeat(1000))).await?;
        }
        sink.finish().await
    };
    assert_eq!(copy("1234567\n").await.unwrap(), 20_000);
    assert_eq!(code(copy("nonsense\n").await), "22P02");
    drop(client.copy_in::<_, Bytes>("COPY bulk FROM STDIN").await.unwrap());
    let rows: Vec<Bytes> = client.copy_out("COPY bulk TO STDOUT").await.unwrap().try_collect().await.unwrap();
    assert_eq!(rows.len(), 20_000);
}

pub async fn only_plain_reads_are_cached(cluster: &Cluster) {
    let edge = Edge::cached(cluster.settings(1));
    let (client, read) = (edge.client().await, "SELECT n FROM stock");
    client.batch_execute("CREATE TABLE stock AS SELECT 0::bigint AS n; CREATE SEQUENCE orders").await.unwrap();
    for round in 1..=2 {
        assert_eq!(number(&client, read).await, 0);
        assert_eq!(number(&client, "UPDATE stock SET n = n + 1 RETURNING n").await, round);
        assert_eq!(number(&client, "SELECT nextval('orders')").await, round);
        client.batch_execute("BEGIN").await.unwrap();
        assert_eq!(number(&client, read).await, round);
        client.batch_execute("COMMIT").await.unwrap();
        let pipelined = (client.batch_execute("BEGIN"), number(&client, read));
        assert_eq!(futures::join!(pipelined.0, pipelined.1).1, round);
        client.batch_execute("COMMIT").await.unwrap();
    }
    edge.board.isolate(edge.origin.own());
    assert_eq!(number(&edge.client().await, read).await, 0, "a cached read needs no database");
}

pub async fn a_new_schema_is_noticed(cluster: &Cluster) {
    let edge = Edge::uncached(cluster.settings(1));
    let client = edge.client().await;
    for n in 0..2 {
        let create = format!("DROP TABLE IF EXISTS moving; CREATE TABLE moving AS SELECT {n}::bigint AS n");
        client.batch_execute(&create).await.unwrap();
        assert_eq!(number(&client, "SELECT * FROM moving").await, n);
    }
    let old = client.prepare("SELECT * FROM moving").await.unwrap();
    client.batch_execute("ALTER TABLE moving ALTER n TYPE float8").await.unwrap();
    assert_eq!(code(client.query_one(&old, &[]).await), "0A000", "a float must not be read as an integer");
    let row = edge.client().await.query_one("SELECT * FROM moving", &[]).await.unwrap();
    assert_eq!(row.get::<_, f64>(0), 1.0);
}

pub async fn a_client_outlives_faults(cluster: &Cluster) {
    let edge = Edge::uncached(cluster.settings(2));
    let (client, in_transaction) = (edge.client().await, edge.client().await);
    edge.board.isolate(edge.origin.own());
    assert_eq!(code(client.query("SELECT 1", &[]).await), "08001");
    edge.board.restore(edge.origin.own());
    let statement = client.prepare("SELECT 1").await.unwrap();
    in_transaction.batch_execute("BEGIN; CREATE TABLE lost ()").await.unwrap();

    cluster.stop(Signal::SIGINT);
    assert_eq!(code(client.query(&statement, &[]).await), "08001");
    cluster.launch().await;
    assert_eq!(client.query(&statement, &[]).await.unwrap().len(), 1);
    assert!(in_transaction.batch_execute("COMMIT").await.is_err(), "a lost transaction must not seem to commit");
}
