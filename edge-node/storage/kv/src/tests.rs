//! Two servers and a core, joined in memory, in virtual time.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use edge_calls::{Answer, Body, Name, Peers, Switchboard, collect, full};
use futures::FutureExt;
use http::{Request, Response};
use tokio::sync::Notify;
use tokio::task::LocalSet;
use tokio::time::{sleep, timeout};

use crate::cache::{Address, Cache, Known};
use crate::protocol::{Entry, Reading, Revision};
use crate::table::Table;
use crate::{Central, Edge, Operation, Put};

struct World {
    board: Switchboard,
    core: Peers,
    central: Central,
    near: Edge,
    far: Edge,
    calls: Rc<Cell<usize>>,
}

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

async fn in_world(cache_time: Option<Duration>, test: impl AsyncFnOnce(World)) {
    let (folder, board, calls) = (tempfile::tempdir().unwrap(), Switchboard::new(), Rc::new(Cell::new(0)));
    let central = Central::open(folder.path(), 1 << 20).unwrap();
    let (served, counted) = (central.clone(), calls.clone());
    let core = board.join(&name("core"), None, None);
    let answer = move |from, request| {
        counted.set(counted.get() + 1);
        served.answer(from, request)
    };
    core.serve("/kv/", Rc::new(answer));
    let [near, far] =
        ["near", "far"].map(name).map(|server| Edge::new(board.join(&server, Some(core.own()), None), cache_time));
    LocalSet::new().run_until(test(World { board, core, central, near, far, calls })).await;
}

/// The cache status or else the status, and the body.
async fn call(edge: &Edge, operation: Operation, value: Option<&'static str>) -> String {
    let (head, body) = edge.handle("shop", operation.request("other", value.map(full))).await.into_parts();
    let status = head.headers.get("cache-status").map_or(head.status.as_str(), |status| status.to_str().unwrap());
    format!("{status} {}", String::from_utf8_lossy(&collect(body, 1000).await.unwrap()))
}

async fn get(edge: &Edge, key: &str) -> String {
    call(edge, Operation::Get { key: key.into(), cache_ttl: None }, None).await
}

async fn put(edge: &Edge, key: &str, value: &'static str) -> String {
    call(edge, Operation::Put(Put { key: key.into(), ..Put::default() }), Some(value)).await
}

fn entry(size: usize, expiration: Option<i64>) -> Option<Entry> {
    Some(Entry { value: vec![b'v'; size].into(), metadata: None, expiration })
}

#[tokio::test(start_paused = true)]
async fn the_writer_sees_its_write_at_once_and_others_keep_their_miss() {
    in_world(None, async |world| {
        assert_eq!(futures::future::join_all([0; 3].map(|_| get(&world.far, "k"))).await, ["MISS "; 3]);
        assert_eq!(world.calls.get(), 1);
        put(&world.near, "k", "new").await;
        assert_eq!([get(&world.near, "k").await, get(&world.far, "k").await], ["HIT new", "HIT "]);
        assert_eq!(world.calls.get(), 2);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn only_what_would_be_a_hit_is_given_without_a_request() {
    for (cache_time, is_fresh) in [(None, true), (Some(Duration::ZERO), false)] {
        in_world(cache_time, async |world| {
            put(&world.near, "k", "vvv").await;
            let cached = |edge: &Edge, namespace: &str, ttl| edge.cached(namespace.into(), "k".into(), ttl);
            assert_eq!(cached(&world.near, "shop", None), entry(3, None).filter(|_| is_fresh));
            assert_eq!(cached(&world.near, "shop", Some(1)), None);
            assert_eq!([cached(&world.near, "other", None), cached(&world.far, "shop", None)], [None, None]);
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_read_does_not_undo_a_write() {
    in_world(None, async |world| {
        let (has_read, may_answer) = (Rc::new(Notify::new()), Rc::new(Notify::new()));
        let (central, read, allowed) = (world.central.clone(), has_read.clone(), may_answer.clone());
        let hold_reads = move |from, request: Request<Body>| {
            let is_write = request.headers().contains_key("operation");
            let (answer, read, allowed) = (central.answer(from, request), read.clone(), allowed.clone());
            async move {
                let response = answer.await;
                if !is_write {
                    read.notify_one();
                    allowed.notified().await;
                }
                response
            }
        };
        world.core.serve("/kv/", Rc::new(hold_reads));
        let write = async {
            has_read.notified().await;
            put(&world.near, "k", "new").await;
            may_answer.notify_one();
        };
        assert_eq!(tokio::join!(get(&world.near, "k"), write).0, "MISS ");
        assert_eq!(get(&world.near, "k").await, "HIT new");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_cut_off_serves_what_it_has() {
    in_world(Some(Duration::ZERO), async |world| {
        put(&world.far, "k", "old").await;
        world.board.isolate(&name("far"));
        put(&world.near, "k", "new").await;
        assert_eq!(get(&world.far, "k").await, "STALE old");
        let (read, write) = tokio::join!(get(&world.far, "other"), put(&world.far, "k", "lost"));
        assert_eq!([read, write], ["503 core cannot be reached"; 2]);
        assert_eq!(get(&world.far, "k").now_or_never().unwrap(), "STALE old");
        world.board.restore(&name("far"));
        let catch_up = async {
            while get(&world.far, "k").await != "MISS new" {
                sleep(Duration::from_millis(10)).await;
            }
        };
        timeout(Duration::from_secs(30), catch_up).await.unwrap();
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_copy_that_has_expired_is_never_served() {
    in_world(Some(Duration::ZERO), async |world| {
        let expired = || Reading { revision: Revision(1), entries: vec![entry(3, Some(1))] }.to_body();
        world.core.serve("/kv/", Rc::new(move |_, _| async move { Response::new(expired()) }));
        assert_eq!(get(&world.far, "k").await, "MISS ");
        assert_eq!(world.calls.get(), 0);
        world.board.isolate(&name("far"));
        assert_eq!(get(&world.far, "k").await, "STALE ");
    })
    .await;
}

#[test]
fn a_full_namespace_loses_nothing_and_expiry_makes_room() {
    let folder = tempfile::tempdir().unwrap();
    let mut table = Table::open(folder.path(), 100).unwrap();
    table.write("a", &[("k".into(), entry(90, Some(60)))], 0).unwrap();
    let changes = [("x".into(), entry(1, None)), ("y".into(), entry(50, None))];
    assert!(table.write("a", &changes, 59).unwrap_err().message.contains("its limit is 100"));
    table.write("b", &changes, 59).unwrap();

    let mut table = Table::open(folder.path(), 100).unwrap();
    let read = |now| table.read("a", &["k".into(), "x".into()], now).unwrap().entries;
    assert_eq!([read(59), read(60)], [[entry(90, Some(60)), None], [None, None]]);
    assert_eq!([59, 60].map(|now| table.list("a", "", "", None, now).unwrap().keys.len()), [1, 0]);
    table.write("a", &changes, 60).unwrap();
}

#[test]
fn the_cache_keeps_the_later_revision_and_evicts_the_least_used() {
    let address = |key: &str| Address { namespace: String::new(), key: key.into() };
    let mut cache = Cache::new(3000);
    for (key, revision) in [("a", 1), ("b", 3), ("b", 2), ("a", 4), ("c", 5), ("c", 1)] {
        cache.learn(address(key), Known { entry: entry(1000, None), revision: Revision(revision), asked: None });
    }
    assert_eq!(
        ["a", "b", "c"].map(|key| cache.get(&address(key)).map(|known| known.revision.0)),
        [Some(4), None, Some(5)]
    );
}
