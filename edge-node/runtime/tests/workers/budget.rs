//! The memory of all isolates together.

use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;

use edge_runtime::Worker;
use tokio::task::spawn_local;

use crate::bench::{Bench, ask, handler, post, run_with, text, until, upload};

const BUDGET: usize = 100 << 20;

/// Each keeps `mb` megabytes.
const KINDS: [&str; 4] = [
    "new Uint8Array(mb << 20).fill(1)",
    "Array.from({ length: mb * 16 }, () => new Uint8Array(64 << 10).fill(1))",
    "Array.from({ length: mb / 2 }, () => new Array(256 << 10).fill(0.5))",
    "new Uint8Array(new WebAssembly.Memory({ initial: mb * 16 }).buffer).fill(1)",
];

fn with_budget(test: impl AsyncFnOnce(Bench)) {
    run_with(|settings| settings.budget = BUDGET, test);
}

/// It answers with the number of requests that its isolate has had, once the request's body has ended.
fn keeper(bench: &Bench, kind: &str, mb: usize) -> Worker {
    bench.worker(handler(&format!(
        "const mb = {mb}, n = globalThis.n = (globalThis.n ?? 0) + 1;
         globalThis.kept ??= {kind};
         console.log('kept');
         return new Response(n + await request.text())"
    )))
}

fn evicted_and_ended(bench: &Bench) -> [usize; 2] {
    let usage = bench.pool.usage();
    assert!(usage.bytes.load(Relaxed) <= BUDGET, "{usage:?}");
    [usage.evicted.load(Relaxed), usage.ended.load(Relaxed)]
}

/// Begins a request. What it returns ends the request, and gives the answer.
async fn hold(bench: &Bench, worker: &Worker) -> impl Future<Output = String> + use<> {
    let ((sender, body), worker) = (upload(), worker.clone());
    bench.take_log();
    let request = spawn_local(async move { text(post(&worker, "/", body).await).await });
    until(|| bench.has_logged("kept")).await;
    async move {
        drop(sender);
        request.await.unwrap()
    }
}

#[test]
fn the_idle_isolate_that_was_used_longest_ago_makes_room() {
    for kind in KINDS {
        with_budget(async |bench| {
            let [a, b, c] = [(); 3].map(|()| keeper(&bench, kind, 32));
            for (worker, count) in [(&a, "1"), (&b, "1"), (&a, "2"), (&c, "1"), (&a, "3"), (&b, "1")] {
                assert_eq!(ask(worker, "/").await, count, "{kind}");
            }
            assert_eq!(evicted_and_ended(&bench), [2, 0], "{kind}");
        });
    }
}

#[test]
fn a_busy_isolate_is_ended_only_when_no_idle_one_is_left_and_the_largest_goes_first() {
    with_budget(async |bench| {
        let [small, large, idle, second, third] = [5, 45, 20, 30, 25].map(|mb| keeper(&bench, KINDS[0], mb));
        let (small, large_request) = (hold(&bench, &small).await, hold(&bench, &large).await);
        ask(&idle, "/").await;
        let second = hold(&bench, &second).await;
        assert_eq!(evicted_and_ended(&bench), [1, 0]);

        // Its Worker has been replaced, but it still counts.
        drop(large);
        let third = hold(&bench, &third).await;
        assert_eq!(evicted_and_ended(&bench), [1, 1]);
        assert!(bench.has_logged("exceeded its memory budget"));
        assert_eq!(
            [small.await, large_request.await, second.await, third.await],
            ["1", "error code: 1102\n", "1", "1"]
        );
    });
}

#[test]
fn a_newcomer_that_is_the_largest_fails_alone_and_works_once_there_is_room() {
    with_budget(async |bench| {
        let first = hold(&bench, &keeper(&bench, KINDS[0], 40)).await;
        let newcomer = bench.worker(crate::bench::module(
            "const kept = new Uint8Array(70 << 20); export default { fetch: () => new Response(kept.length >> 20) }",
        ));
        assert_eq!(ask(&newcomer, "/").await, "error code: 1102\n");
        assert_eq!([first.await, ask(&newcomer, "/").await], ["1", "70"]);
    });
}

#[test]
fn garbage_ends_no_request() {
    with_budget(async |bench| {
        let mut requests = Vec::new();
        for _ in 0..8 {
            requests.push(hold(&bench, &keeper(&bench, "new Uint8Array(mb << 20).length", 30)).await);
        }
        assert_eq!(futures::future::join_all(requests).await, ["1"; 8]);
        assert_eq!(evicted_and_ended(&bench), [0, 0]);
    });
}

/// The test runs itself again, so that no other test's memory is in the process.
#[test]
fn the_memory_goes_back_to_the_system() {
    const INNER: &str = "EDGELAB_TEST_RESIDENT";
    if std::env::var_os(INNER).is_none() {
        let this = ["--exact", "budget::the_memory_goes_back_to_the_system"];
        let output = Command::new(std::env::current_exe().unwrap()).args(this).env(INNER, "").output().unwrap();
        return assert!(
            output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"),
            "{output:?}"
        );
    }
    let resident = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
    };
    with_budget(async |bench| {
        let (before, mut workers) = (resident(), Vec::new());
        let small_objects = "Array.from({ length: mb * 128 }, () => new Array(1 << 10).fill(0.5))";
        let garbage = format!("[1, 2, 3, 4].map(() => {small_objects}.length)");
        for kind in KINDS.into_iter().chain([small_objects, &garbage]).flat_map(|kind| [kind; 6]) {
            workers.push(keeper(&bench, kind, 30));
            assert_eq!(ask(workers.last().unwrap(), "/").await, "1");
            // An isolate is freed by the last task that holds it.
            until(|| resident() < before + BUDGET + BUDGET / 8).await;
        }
    });
}
