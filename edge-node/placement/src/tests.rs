//! Two servers that call each other in memory.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use edge_calls::{Body, LocalBoxFuture, Name, Peers, Switchboard, collect, full};
use edgelab_bundle::Version;
use futures::stream;
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};
use tokio::task::LocalSet;

use crate::wait_log::{Wait, longest_chain};
use crate::*;

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

/// Its Worker asks the database three times, and answers with what it was given.
struct Server {
    peers: Peers,
    version: Cell<u64>,
    posts: Cell<usize>,
    /// Cuts the server off as its next request begins.
    doom: Cell<Option<Switchboard>>,
    moves: RefCell<Vec<Move>>,
}

impl Runner for Server {
    fn has(&self, _: &Name, version: Version) -> bool {
        version.0 == self.version.get()
    }

    fn run(&self, job: Job, request: Request<Body>, wait_log: WaitLog) -> LocalBoxFuture<'static, Response<Body>> {
        let peers = self.peers.clone();
        self.posts.update(|posts| posts + usize::from(request.method() == "POST"));
        if let Some(board) = self.doom.take() {
            board.cut(peers.own(), &name("sin-1"));
        }
        Box::pin(async move {
            for _ in 0..3 {
                let since = Instant::now();
                peers.call(&name("db"), Request::default()).await.unwrap();
                wait_log.waited(&Destination::Node(name("db")), since);
            }
            let (head, body) = request.into_parts();
            let body = collect(body, 100).await.unwrap();
            Response::new(full(format!("{} {} {}", job.cf, head.uri, String::from_utf8_lossy(&body))))
        })
    }

    fn moved(&self, _: &Name, _: Version, moved: Move) {
        self.moves.borrow_mut().push(moved);
    }
}

struct Network {
    board: Switchboard,
    placement: Rc<Placement>,
    sin: Rc<Server>,
    iad: Rc<Server>,
    _database: Peers,
}

impl Network {
    /// With the Worker in `iad`.
    async fn placed() -> Self {
        let board = Switchboard::new();
        let [(sin, placement), (iad, _)] = ["sin", "iad"].map(|home| {
            let server_of = |pop| name(&format!("{pop}-1"));
            let peers = board.join(&server_of(home), None, None);
            let (posts, doom, moves) = Default::default();
            let server = Rc::new(Server { peers: peers.clone(), version: 1.into(), posts, doom, moves });
            let pops = ["sin", "iad"].map(|pop| Pop { name: name(pop), servers: vec![server_of(pop)] }).into();
            let world = World { peers, home: name(home), pops, names: Arc::new(|_| Vec::new()), slowdown: 1 };
            (server.clone(), Placement::start(world, server))
        });
        for far in ["iad-1", "db"] {
            board.delay(&name("sin-1"), &name(far), Duration::from_millis(20));
        }
        let network = Self { _database: board.join(&name("db"), None, None), board, placement, sin, iad };
        for _ in 0..200 {
            if network.ask("GET").await.1 == "remote-IAD" {
                return network;
            }
        }
        panic!("the Worker never moved");
    }

    async fn ask(&self, method: &str) -> (u16, String, Bytes) {
        let job = Job { worker: name("shop"), version: Version(1), cf: "São Paulo".into(), depth: 0 };
        let request = Request::builder().method(method).uri("https://shop.test/a?b").body(full("cart")).unwrap();
        let (head, body) = self.placement.fetch(job, request).await.into_parts();
        assert_eq!(head.headers.len(), 1, "{:?}", head.headers);
        (head.status.as_u16(), head.headers["cf-placement"].to_str().unwrap().into(), collect(body, 200).await.unwrap())
    }

    fn last_reason(&self) -> Reason {
        self.sin.moves.borrow().last().unwrap().reason
    }
}

fn answered(place: &str) -> (u16, String, Bytes) {
    (200, place.into(), "São Paulo https://shop.test/a?b cart".into())
}

#[tokio::test]
async fn a_server_with_another_version_declines_and_the_request_runs_at_home() {
    let test = async {
        let network = Network::placed().await;
        assert_eq!(network.ask("PUT").await, answered("remote-IAD"));
        network.iad.version.set(2);
        assert_eq!(network.ask("POST").await, answered("local-SIN"));
        assert_eq!((network.sin.posts.get(), network.iad.posts.get(), network.last_reason()), (1, 0, Reason::Declined));
    };
    LocalSet::new().run_until(test).await;
}

#[tokio::test]
async fn a_request_that_never_left_runs_at_home() {
    let test = async {
        let network = Network::placed().await;
        network.board.isolate(&name("iad-1"));
        assert_eq!(network.ask("POST").await, answered("local-SIN"));
        assert_eq!(network.last_reason(), Reason::Silent);
    };
    LocalSet::new().run_until(test).await;
}

#[tokio::test]
async fn a_request_that_may_have_run_is_repeated_only_if_it_is_safe() {
    let lose = async |method| {
        let network = Network::placed().await;
        network.iad.doom.set(Some(network.board.clone()));
        let answer = network.ask(method).await;
        assert_eq!(network.ask("GET").await, answered("local-SIN"));
        (answer, network.sin.posts.get(), network.iad.posts.get())
    };
    let (get, post) = LocalSet::new().run_until(futures::future::join(lose("GET"), lose("POST"))).await;
    assert_eq!(get.0, answered("local-SIN"));
    assert_eq!((post.0.0, post.1, post.2), (502, 0, 1));
}

#[tokio::test]
async fn a_body_is_taken_back_whole_or_not_at_all() {
    let piece = |n| Bytes::from(vec![n; replay::LONGEST / 2]);
    for read in 0..=3 {
        let pieces = stream::iter([0, 1, 2].map(|n| Ok(Frame::data(piece(n)))));
        let (mut lent, replay) = replay::lend(Body::new(StreamBody::new(pieces)));
        for n in 0..read {
            assert!(lent.frame().await.unwrap().unwrap().into_data().unwrap() == piece(n));
        }
        let Some(back) = replay.take_back() else {
            assert_eq!(read, 3);
            continue;
        };
        assert!(read < 3 && collect(back, usize::MAX).await.unwrap() == [0, 1, 2].map(piece).concat());
        assert!(lent.frame().await.unwrap().is_err(), "the other PoP must not take a part for the whole");
    }
}

#[tokio::test]
async fn a_connection_waits_once_for_each_turn() {
    let ((near, mut far), wait_log) = (duplex(64), WaitLog::begin());
    let mut near = Watched::new(near, wait_log.clone(), Destination::Node(name("db")));
    for _ in 0..2 {
        near.write_u8(1).await.unwrap();
        near.write_u8(2).await.unwrap();
        for _ in 0..2 {
            far.write_u8(0).await.unwrap();
            near.read_u8().await.unwrap();
        }
    }
    assert_eq!(wait_log.end().len(), 2);
}

#[test]
fn the_longest_chain_has_no_two_waits_that_overlap() {
    let s = Duration::from_secs;
    let chain = |spans: &[(u64, u64)]| {
        let wait = |&(began, ended)| Wait { to: Destination::Node(name("db")), began: s(began), ended: s(ended) };
        longest_chain(&spans.iter().map(wait).collect::<Vec<_>>(), |wait| wait.ended - wait.began)
    };
    assert_eq!(chain(&[]), s(0));
    assert_eq!(chain(&[(0, 2), (2, 4), (1, 4), (5, 6)]), s(5));
    assert_eq!(chain(&[(0, 1), (1, 2), (0, 9), (9, 10)]), s(10));
}
