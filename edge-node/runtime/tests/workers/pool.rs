//! Sharing the thread, and the coming and going of isolates.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::time::Duration;

use edge_runtime::{Body, Call, Worker};
use edgelab_bundle::{Bundle, Limits};
use http::Request;
use tokio::task::spawn_local;

use crate::bench::{Bench, ask, call, get, handler, post, run, run_with, text, until, upload};

fn counter(bench: &Bench) -> Worker {
    bench.worker(handler(
        "const n = globalThis.n = (globalThis.n ?? 0) + 1; return new Response(n + await request.text())",
    ))
}

#[test]
fn a_neighbour_whose_request_arrives_by_the_network_waits_for_one_long_turn() {
    run(async |bench| {
        let limits = Limits { cpu: Duration::from_millis(10), ..Limits::default() };
        let noisy = bench.worker(Bundle { limits, ..handler("request.cf; for (;;);") });
        let quiet = bench.worker(handler("console.log('quiet'); return new Response()"));
        quiet.warm().unwrap();

        let (sender, receiver) = UnixStream::pair().unwrap();
        receiver.set_nonblocking(true).unwrap();
        let (sender, receiver) = (Rc::new(sender), tokio::net::UnixStream::from_std(receiver).unwrap());
        let mut requests = vec![spawn_local(async move {
            receiver.readable().await.unwrap();
            get(&quiet, "/").await
        })];
        for n in 1..=12 {
            let (noisy, sender) = (noisy.clone(), sender.clone());
            let cf = Rc::new(move || {
                if n == 4 {
                    (&*sender).write_all(b"!").unwrap();
                }
                "{}".into()
            });
            let request = Request::get("http://case.test/").body(Body::default()).unwrap();
            requests.push(spawn_local(async move { noisy.fetch(request, Call { cf, ..call() }).await }));
        }
        futures::future::try_join_all(requests).await.unwrap();
        let log = bench.take_log();
        assert_eq!((log.len(), log.iter().position(|line| line == "quiet")), (13, Some(4)), "{log:?}");
    });
}

#[test]
fn an_idle_isolate_is_evicted_and_a_busy_one_is_not() {
    run_with(
        |settings| settings.idle = Duration::from_millis(20),
        async |bench| {
            let (idle, busy) = (counter(&bench), counter(&bench));
            let (sender, body) = upload();
            tokio::join!(biased; post(&busy, "/", body), async {
                assert_eq!(ask(&idle, "/").await, "1");
                until(|| bench.pool.warm_workers() == 1).await;
                assert_eq!([ask(&idle, "/").await, ask(&busy, "/").await], ["1", "2"]);
                drop(sender);
            });
        },
    );
}

#[test]
fn an_old_isolate_is_replaced_and_finishes_its_requests() {
    run_with(
        |settings| settings.lifetime = Duration::from_millis(20),
        async |bench| {
            let worker = counter(&bench);
            let (sender, body) = upload();
            let (first, ()) = tokio::join!(biased; post(&worker, "/", body), async {
                until(|| bench.pool.warm_workers() == 0).await;
                assert_eq!(ask(&worker, "/").await, "1");
                sender.unbounded_send(" whole").unwrap();
                drop(sender);
            });
            assert_eq!(text(first).await, "1 whole");
        },
    );
}

#[test]
fn a_full_pool_evicts_the_isolate_that_was_used_longest_ago() {
    run_with(
        |settings| settings.most_isolates = 2,
        async |bench| {
            let [a, b, c] = [(); 3].map(|()| counter(&bench));
            for (worker, count) in [(&a, "1"), (&b, "1"), (&a, "2"), (&c, "1"), (&a, "3"), (&b, "1")] {
                assert_eq!(ask(worker, "/").await, count);
                assert!(bench.pool.warm_workers() <= 2);
            }
        },
    );
}

#[test]
fn a_cold_start_takes_a_spare_and_a_lull_replaces_it() {
    run_with(
        |settings| settings.spares = 2,
        async |bench| {
            counter(&bench).warm().unwrap();
            assert_eq!(bench.pool.spares(), 1);
            until(|| bench.pool.spares() == 2).await;
        },
    );
}
