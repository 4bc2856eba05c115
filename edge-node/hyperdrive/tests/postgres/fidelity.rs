//! Message by message, a client is to see what it would see of the database itself.

use std::time::Duration;

use edge_hyperdrive::pool::Settings;
use edge_hyperdrive::protocol::Frame;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::cluster::Cluster;
use crate::edge::Edge;
use crate::wire::{Wire, bind, close, describe, execute, flush, parse, query, sync};

const STATEMENTS: [&str; 20] = [
    "BEGIN",
    "COMMIT",
    "ROLLBACK",
    "SAVEPOINT here",
    "ROLLBACK TO here",
    "INSERT INTO tally DEFAULT VALUES",
    // A volatile function keeps it out of the cache.
    "SELECT count(*) FROM tally WHERE random() < 2",
    "SELECT generate_series(1, 3)",
    "SELECT 1 / (2 - generate_series(1, 3))",
    "COPY (SELECT 1) TO STDOUT",
    "DO $$BEGIN RAISE NOTICE 'hello'; END$$",
    "SET app.tenant = 'a'",
    "SET LOCAL app.tenant = 'b'",
    "RESET app.tenant",
    "SELECT coalesce(current_setting('app.tenant', true), '')",
    "SELECT pg_try_advisory_lock_shared(7)",
    "SELECT pg_advisory_unlock_all()",
    "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()",
    "",
    "SELECT nonsense",
];

/// Messages, and the tag of the last answer that the client waits for before it sends more.
type Turn = (Vec<Frame>, u8);

/// What a driver might do for one statement. The first ones have been prepared under their numbers.
fn exchange(random: &mut StdRng) -> Vec<Turn> {
    let sql = *STATEMENTS.choose(random).unwrap();
    let name = &random.random_range(0..STATEMENTS.len() - 1).to_string();
    let run = |name| vec![bind(name, &[]), execute(0), sync()];
    let frames = match random.random_range(0..8) {
        0 | 1 => vec![query(sql)],
        2 => run(name),
        3 => [vec![parse("", sql)], run("")].concat(),
        4 => [vec![bind(name, &[]), execute(0), parse("", sql)], run("")].concat(),
        5 => vec![describe(name), bind(name, &[]), execute(1), flush(), sync()],
        6 => [vec![close("again"), parse("again", sql), describe("again"), flush()], run("again")].concat(),
        // As the `postgres` driver does it. `ROLLBACK` is all that a failed transaction will describe.
        _ => {
            let first = vec![parse("", "ROLLBACK"), describe(""), flush()];
            return vec![(first, b'n'), (run(""), b'Z')];
        }
    };
    vec![(frames, b'Z')]
}

async fn play(mut wire: Wire, turns: &[Turn], depth: usize) -> Vec<String> {
    assert_eq!(wire.ask("DELETE FROM tally").await, "C ZI");
    let prepared = STATEMENTS[..STATEMENTS.len() - 1].iter().enumerate();
    wire.send(prepared.map(|(name, sql)| parse(&name.to_string(), sql)).chain([sync()]));
    let mut answers = vec![wire.until(b'Z').await];
    for pipeline in turns.chunks(depth) {
        wire.send(pipeline.iter().flat_map(|(frames, _)| frames.clone()));
        for (_, last) in pipeline {
            let answer = wire.until(*last).await;
            // A failed transaction refuses a statement as it is prepared again, which is a step earlier.
            answers.push(answer[answer.find("ERROR:25P02").unwrap_or(0)..].into());
        }
    }
    wire.ask("ROLLBACK").await;
    answers
}

pub async fn random_sessions_get_the_databases_own_answers(cluster: &Cluster) {
    let tally = "CREATE TABLE tally (); GRANT ALL ON tally TO app";
    cluster.admin().await.batch_execute(tally).await.unwrap();
    let edges = [Edge::cached(cluster.settings(2)), Edge::uncached(cluster.settings(2))];
    for seed in 0..30 {
        let mut random = StdRng::seed_from_u64(seed as u64);
        let turns: Vec<Turn> = (0..60).flat_map(|_| exchange(&mut random)).collect();
        let depth = [1, 3, 100][seed % 3];
        let expected = play(Wire::direct(cluster.port).await, &turns, depth).await;
        let found = play(Wire::over(edges[seed % 2].socket()).await, &turns, depth).await;
        for (turn, (found, expected)) in found.iter().zip(&expected).enumerate().skip(1) {
            assert_eq!(found, expected, "seed {seed}, after {:?}", &turns[turn.saturating_sub(3)..turn]);
        }
    }
}

/// If it went on, statements that were already on their way would commit outside the transaction.
pub async fn a_lost_begin_ends_the_session(cluster: &Cluster) {
    let edge = Edge::uncached(Settings { wait: Duration::from_millis(20), ..cluster.settings(1) });
    let mut holder = Wire::over(edge.socket()).await;
    assert_eq!(holder.ask("BEGIN").await, "C ZT");
    for begin in [vec![query("begin")], vec![parse("", "START TRANSACTION"), bind("", &[]), execute(0), sync()]] {
        let mut late = Wire::over(edge.socket()).await;
        assert_eq!(late.ask("SELECT 1").await, "ERROR:53300 ZI");
        late.send(begin);
        assert_eq!(late.until(b'Z').await, "FATAL:53300");
    }
}

pub async fn a_write_before_terminate_is_carried_out(cluster: &Cluster) {
    let edge = Edge::uncached(cluster.settings(1));
    let mut hasty = Wire::over(edge.socket()).await;
    hasty.send([query("CREATE TABLE farewell ()"), Frame::new(b'X', b"")]);
    assert_eq!(hasty.until(0).await, "C ZI");
    assert_eq!(Wire::over(edge.socket()).await.value("count(*) FROM farewell").await, "0");
}
