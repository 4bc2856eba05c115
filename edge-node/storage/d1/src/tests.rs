//! A core and two PoPs on a switchboard, in virtual time.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use edge_calls::{Answer, Name, RESET, Switchboard, collect, empty, json, read_json};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{Instant, sleep};

use crate::*;

const POPS: [&str; 2] = ["lhr", "syd"];
const ONE_WAY: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(15)];
const DATABASE: &str = "shop/../é";
const LIMIT: u64 = 1 << 20;
const ANY: Option<&str> = Some("first-unconstrained");

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

struct World {
    board: Switchboard,
    folder: TempDir,
    core: Option<(edge_calls::Peers, Central)>,
    routers: [Option<edge_calls::Peers>; 2],
    edges: [Rc<Edge>; 2],
}

impl World {
    async fn new() -> Self {
        let (board, core) = (Switchboard::new(), name("core"));
        let edges = [0, 1].map(|pop| {
            let (router, server) = (name(POPS[pop]), name(&format!("{}-1", POPS[pop])));
            board.delay(&router, &core, ONE_WAY[pop]);
            board.delay(&server, &core, ONE_WAY[pop]);
            Rc::new(Edge::new(board.join(&server, Some(&core), Some(&router))))
        });
        let mut world = Self { board, folder: TempDir::new().unwrap(), core: None, routers: [None, None], edges };
        world.start_core();
        (0..2).for_each(|pop| world.start_router(pop));
        world.ask(0, None, &["CREATE TABLE t (n INTEGER PRIMARY KEY, filler)"]).await.unwrap();
        world.replicas_count(0).await;
        world
    }

    fn start_core(&mut self) {
        let core = name("core");
        let central = Central::open(self.folder.path(), LIMIT, Site::of(None, &core)).unwrap();
        let peers = self.board.join(&core, Some(&core), None);
        peers.serve(PREFIX, Rc::new(central.clone()));
        central.replicate(peers.clone(), POPS.map(name).into());
        self.core = Some((peers, central));
    }

    /// A real core's threads die with it. Here, the work that they have begun has to end first.
    async fn restart_core(&mut self) {
        let (_, central) = self.core.take().unwrap();
        self.board.join(&name("core"), None, None);
        central.answer(name("core"), wire::query(DATABASE, "[]")).await;
        self.start_core();
    }

    fn start_router(&mut self, pop: usize) {
        let (router, core) = (name(POPS[pop]), name("core"));
        let peers = self.board.join(&router, Some(&core), None);
        peers.serve(REPLICA_PREFIX, Rc::new(Replica::new(core, Site::of(None, &router))));
        self.routers[pop] = Some(peers);
    }

    fn set_cut(&self, pop: usize, cut: bool) {
        for node in [name(POPS[pop]), name(&format!("{}-1", POPS[pop]))] {
            if cut { self.board.cut(&node, &name("core")) } else { self.board.mend(&node, &name("core")) }
        }
    }

    async fn ask(&self, pop: usize, session: Option<&str>, batch: &[&str]) -> Result<Value, String> {
        ask(&self.edges[pop], session, batch.iter().map(|sql| json!({ "sql": sql })).collect()).await
    }

    /// Waits until each replica counts that many rows. The deadline only stops a broken test from hanging.
    async fn replicas_count(&self, rows: u64) {
        let deadline = Instant::now() + Duration::from_secs(60);
        for (pop, router) in POPS.into_iter().enumerate() {
            while self.count(pop, ANY).await != Ok((rows, router.into())) {
                assert!(Instant::now() < deadline, "{router} never counted {rows} rows");
                sleep(Duration::from_millis(10)).await;
            }
        }
    }

    /// The number of rows, and who counted them.
    async fn count(&self, pop: usize, session: Option<&str>) -> Result<(u64, String), String> {
        let reply = self.ask(pop, session, &["SELECT count(*) FROM t"]).await?;
        Ok((first(&reply), reply["results"][0]["meta"]["served_by"].as_str().unwrap().into()))
    }
}

async fn ask(edge: &Edge, session: Option<&str>, batch: Value) -> Result<Value, String> {
    ask_of(DATABASE, edge, session, batch).await
}

async fn ask_of(database: &str, edge: &Edge, session: Option<&str>, batch: Value) -> Result<Value, String> {
    let path = session.map_or("/".into(), |session| format!("/session?{session}"));
    let response = edge.handle(database, wire::post(&path, json(&batch))).await;
    if !response.status().is_success() {
        return Err(String::from_utf8(collect(response.into_body(), 1000).await.unwrap().into()).unwrap());
    }
    let reply: Value = read_json(response.into_body()).await.unwrap();
    reply["failure"]["message"].as_str().map(String::from).map_or(Ok(reply), Err)
}

fn first(reply: &Value) -> u64 {
    reply["results"][0]["rows"][0][0].as_u64().unwrap()
}

fn locally(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    LocalSet::new().block_on(&runtime, test);
}

const INSERT: &str = "INSERT INTO t (filler) VALUES (randomblob(1000)) RETURNING n";

#[test]
fn only_a_session_reads_from_the_replica_and_it_sees_its_writes_in_any_pop() {
    locally(async {
        let world = World::new().await;
        assert_eq!(world.count(1, None).await, Ok((0, "core".into())));
        assert_eq!(world.count(1, Some("first-primary")).await, Ok((0, "core".into())));
        let written = world.ask(1, ANY, &[INSERT]).await.unwrap();
        assert_eq!(world.count(1, written["bookmark"].as_str()).await.unwrap().0, 1);
        world.replicas_count(1).await;
        assert_eq!(world.count(0, written["bookmark"].as_str()).await, Ok((1, "lhr".into())));

        world.board.cut(&name("syd"), &name("core"));
        let written = world.ask(0, ANY, &[INSERT]).await.unwrap();
        assert_eq!(world.count(1, ANY).await, Ok((1, "syd".into())));
        assert_eq!(world.count(1, written["bookmark"].as_str()).await, Ok((2, "core".into())));
        assert!(world.count(1, Some("yesterday")).await.unwrap_err().contains("invalid bookmark"));
    });
}

#[test]
fn a_replica_that_is_cut_off_serves_old_reads_and_no_session_that_has_seen_newer() {
    locally(async {
        let world = World::new().await;
        world.set_cut(1, true);
        let written = world.ask(0, None, &[INSERT]).await.unwrap();
        assert_eq!(world.count(1, ANY).await, Ok((0, "syd".into())));
        assert!(world.count(1, written["bookmark"].as_str()).await.unwrap_err().contains("behind"));
        assert!(world.ask(1, ANY, &[INSERT]).await.unwrap_err().contains("nothing was written"));
        world.set_cut(1, false);
        world.replicas_count(1).await;
    });
}

#[test]
fn a_batch_that_fails_or_outgrows_the_limit_leaves_nothing() {
    locally(async {
        let mut world = World::new().await;
        world.ask(0, None, &[INSERT]).await.unwrap();
        let error = world.ask(0, None, &[INSERT, "INSERT INTO t VALUES (1, 0)"]).await.unwrap_err();
        assert!(error.starts_with("UNIQUE constraint failed: t.n"), "{error}");
        let error = world.ask(0, None, &[INSERT, "INSERT INTO t (filler) VALUES (zeroblob(2000000))"]).await;
        assert_eq!(error.unwrap_err(), "Exceeded maximum DB size");
        let orphan = ["CREATE TABLE u (n REFERENCES t)", "PRAGMA defer_foreign_keys = ON", "INSERT INTO u VALUES (9)"];
        assert!(world.ask(0, None, &orphan).await.unwrap_err().starts_with("FOREIGN KEY constraint failed"));
        assert_eq!(first(&world.ask(0, None, &[INSERT]).await.unwrap()), 2);
        world.restart_core().await;
        assert_eq!(world.count(0, None).await.unwrap().0, 2);
    });
}

#[test]
fn a_read_too_long_for_the_replicas_own_thread_is_still_the_replicas() {
    locally(async {
        let world = World::new().await;
        let long = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000000) SELECT max(i) FROM n";
        for _ in 0..2 {
            let reply = world.ask(0, ANY, &[long]).await.unwrap();
            assert_eq!((first(&reply), &reply["results"][0]["meta"]["served_by"]), (1_000_000, &json!("lhr")));
        }
    });
}

#[test]
fn numbers_cross_unchanged() {
    locally(async {
        let (world, mut random) = (World::new().await, ChaCha8Rng::seed_from_u64(0));
        let numbers: Vec<f64> = (0..100).map(|_| random.random::<f64>() * 1e-7).collect();
        let batch = json!([{ "sql": format!("SELECT {}", ["?"; 100].join(",")), "params": numbers }]);
        assert_eq!(ask(&world.edges[0], ANY, batch).await.unwrap()["results"][0]["rows"][0], json!(numbers));
    });
}

#[test]
fn replicas_follow_a_reset() {
    locally(async {
        let world = World::new().await;
        let written = world.ask(0, None, &[INSERT]).await.unwrap();
        world.replicas_count(1).await;
        world.set_cut(1, true);
        let central = &world.core.as_ref().unwrap().1;
        assert!(central.answer(name("core"), wire::post(RESET, empty())).await.status().is_success());
        let listed = central.answer(name("core"), wire::list()).await.into_body();
        assert_eq!(read_json::<Value>(listed).await.unwrap(), json!([]));
        world.ask(0, None, &["CREATE TABLE t (other)"]).await.unwrap();
        world.set_cut(1, false);
        world.replicas_count(0).await;
        for (pop, router) in POPS.into_iter().enumerate() {
            assert_eq!(world.count(pop, written["bookmark"].as_str()).await, Ok((0, router.into())));
        }
    });
}

#[test]
fn an_id_names_one_database_and_the_first_has_what_was_stored_under_its_name() {
    locally(async {
        let mut world = World::new().await;
        let edge = world.edges[1].clone();
        let run = async |(name, id), session, sql: &str| {
            ask_of(&wire::reference(name, id), &edge, session, json!([{ "sql": sql }])).await.unwrap()
        };
        let [live, test, renamed] = [(DATABASE, Some("1")), (DATABASE, Some("2")), ("store", Some("2"))];
        run(live, None, "INSERT INTO t (n) VALUES (1)").await;
        run(test, None, "CREATE TABLE t AS SELECT 2 AS n").await;
        let racers = [("new", Some("3")), ("new", Some("4"))];
        let [third, fourth] = racers;
        tokio::join!(run(third, None, "CREATE TABLE t AS SELECT 3"), run(fourth, None, "CREATE TABLE t AS SELECT 4"));

        let [by_name, by_new_name, by_id] = [(DATABASE, None), ("store", None), ("4", None)];
        let expected = [(live, 1), (test, 2), (renamed, 2), (third, 3), (by_name, 1), (by_new_name, 2), (by_id, 4)];
        for _ in 0..2 {
            for (database, n) in expected {
                assert_eq!(first(&run(database, None, "SELECT * FROM t").await), n, "{database:?}");
            }
            world.start_router(1);
            let deadline = Instant::now() + Duration::from_secs(60);
            for (database, n) in expected {
                loop {
                    let reply = run(database, ANY, "SELECT * FROM t").await;
                    assert_eq!(first(&reply), n, "{database:?}");
                    if reply["results"][0]["meta"]["served_by"] == "syd" {
                        break;
                    }
                    assert!(Instant::now() < deadline, "the replica never served {database:?}");
                }
            }
            world.restart_core().await;
        }
    });
}

/// Rows are only added, so a session that ever counts fewer than it has seen or written has gone back in time.
async fn wander(edges: [Rc<Edge>; 2], mut random: ChaCha8Rng, done: Rc<Cell<bool>>) -> (u64, usize) {
    let (mut bookmark, mut seen, mut from_replicas) = (ANY.unwrap().to_owned(), 0, 0);
    while !done.get() {
        sleep(Duration::from_millis(random.random_range(0..30))).await;
        let sql = if random.random_bool(0.3) { INSERT } else { "SELECT count(*) FROM t" };
        let Ok(reply) = ask(&edges[random.random_range(0..2)], Some(&bookmark), json!([{ "sql": sql }])).await else {
            continue;
        };
        assert!(first(&reply) >= seen + u64::from(sql == INSERT), "{seen} rows, and then {reply}");
        (bookmark, seen) = (reply["bookmark"].as_str().unwrap().into(), first(&reply));
        from_replicas += usize::from(reply["results"][0]["meta"]["served_by_primary"] == false);
    }
    (seen, from_replicas)
}

async fn suffer_faults(seed: u64) -> usize {
    let (mut world, mut random, done) =
        (World::new().await, ChaCha8Rng::seed_from_u64(seed), Rc::<Cell<bool>>::default());
    let sessions =
        [(); 3].map(|()| spawn_local(wander(world.edges.clone(), ChaCha8Rng::from_rng(&mut random), done.clone())));
    for _ in 0..10 {
        sleep(Duration::from_millis(random.random_range(0..200))).await;
        let pop = random.random_range(0..2);
        match random.random_range(0..8) {
            0 => world.restart_core().await,
            1 => world.start_router(pop),
            2 => world.set_cut(pop, true),
            // Pushes overtake each other when the delay falls.
            3..6 => {
                world.board.delay(&name(POPS[pop]), &name("core"), Duration::from_millis(random.random_range(1..150)))
            }
            _ => world.set_cut(pop, false),
        }
    }
    (0..2).for_each(|pop| world.set_cut(pop, false));
    done.set(true);
    let ends = futures::future::try_join_all(sessions).await.unwrap();
    let (rows, _) = world.count(0, None).await.unwrap();
    assert!(ends.iter().all(|&(seen, _)| seen <= rows), "seed {seed}");
    world.replicas_count(rows).await;
    let everything = async |pop, session| {
        world.ask(pop, session, &["SELECT n, hex(filler) FROM t"]).await.unwrap()["results"][0]["rows"].take()
    };
    for pop in 0..2 {
        assert!(everything(pop, ANY).await == everything(pop, None).await, "seed {seed}");
    }
    ends.iter().map(|&(_, from_replicas)| from_replicas).sum()
}

#[test]
fn sessions_never_go_back_and_replicas_converge_through_cuts_and_restarts() {
    locally(async {
        let from_replicas = futures::future::join_all((0..8).map(suffer_faults)).await;
        assert!(from_replicas.iter().sum::<usize>() > 0);
    });
}
