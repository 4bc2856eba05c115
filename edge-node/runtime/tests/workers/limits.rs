//! The limits on CPU time and memory.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use edge_runtime::{Worker, full};
use edgelab_bundle::{Bundle, Limits, Module, ModuleKind};

use crate::bench::{Bench, ask, get, handler, module, post, run, run_with, text, upload};

/// Exports `grow()`, which adds a MiB at a time to a shared memory that it does not export, until it cannot.
const GROW: &[u8] = b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x05\x06\x01\x03\x01\x80\x80\x04\
                      \x07\x08\x01\x04grow\0\0\x0a\x10\x01\x0e\0\x03\x40\x41\x10\x40\0\x41\x7f\x47\x0d\0\x0b\x0b";

const CPU: &str = "exceeded CPU time limit";
const MEMORY: &str = "exceeded memory limit";

/// Runs `code` for the path /bad. Otherwise it answers with the number of requests that its isolate has had.
fn bad(code: &str) -> Bundle {
    let mut bundle = module(&format!(
        "import grow from './grow.wasm';
         let requests = 0;
         const kept = [];
         export default {{ async fetch(request) {{
           requests++;
           if (request.url.endsWith('/bad')) {{ {code} }}
           return new Response(requests + await request.text());
         }} }}"
    ));
    bundle.modules.push(Module { name: "grow.wasm".into(), kind: ModuleKind::Wasm, contents: GROW.into() });
    bundle
}

async fn assert_1102(bench: &Bench, worker: &Worker, cause: &str, code: &str) {
    let response = get(worker, "/bad").await;
    let log = bench.take_log();
    assert_eq!(response.status(), 503, "{code}: {log:?}");
    assert_eq!(text(response).await, "error code: 1102\n");
    assert!(log.iter().any(|line| line.contains(cause)), "{code}: {log:?}");
}

#[test]
fn a_request_that_uses_up_its_cpu_time_gets_1102_and_the_isolates_others_go_on() {
    run(async |bench| {
        for code in [
            "for (;;);",
            "for (;;) try { for (;;); } catch {} finally { continue; }",
            "for (;;) await null;",
            "const again = () => queueMicrotask(again); again(); for (;;);",
            "/^(a+)+$/.test('a'.repeat(60) + 'b');",
            "for (;;) { await scheduler.wait(0); for (let i = 0; i < 1e6; i++) kept[0] = Math.sqrt(i); }",
            "const again = () => { try { again(); } catch { again(); } }; again();",
            "throw Object.defineProperty(new Error(), 'stack', { get() { for (;;); } });",
        ] {
            let limits = Limits { cpu: Duration::from_millis(50), ..Limits::default() };
            let worker = bench.worker(Bundle { limits, ..bad(code) });
            let (sender, body) = upload();
            let (patient, ()) = tokio::join!(biased; post(&worker, "/", body), async {
                assert_1102(&bench, &worker, CPU, code).await;
                drop(sender);
            });
            assert_eq!(text(patient).await, "1", "{code}");
            assert_eq!(ask(&worker, "/").await, "3", "{code}");
        }
    });
}

/// It passes through each of V8's tiers on the way. If one ignored the watchdog, the process would end.
#[test]
fn a_loop_can_be_stopped_however_often_it_has_run() {
    run(async |bench| {
        let limits = Limits { cpu: Duration::from_millis(5), ..Limits::default() };
        for code in ["request.url; for (;;);", "const spin = () => { for (let i = 0; ; i++); }; spin();"] {
            let worker = bench.worker(Bundle { limits, ..handler(code) });
            for _ in 0..30 {
                assert_1102(&bench, &worker, CPU, code).await;
            }
        }
    });
}

#[test]
fn time_off_the_cpu_is_not_charged() {
    run(async |bench| {
        let mut bundle = handler("return new Response(request.cf.colo)");
        bundle.limits = Limits::default();
        let mut call = crate::bench::call();
        // The thread sleeps in the middle of the turn, as it does when a busy machine runs something else.
        call.cf = std::rc::Rc::new(|| {
            std::thread::sleep(3 * Limits::default().cpu);
            r#"{"colo":"LHR"}"#.into()
        });
        let request = http::Request::get("http://case.test/").body(full("")).unwrap();
        assert_eq!(text(bench.worker(bundle).fetch(request, call).await).await, "LHR");
    });
}

/// A small limit keeps the tests quick, and [`the_memory_limit_is_128_mb`] checks the real one.
fn with_32_mb(test: impl AsyncFnOnce(Bench)) {
    run_with(|settings| settings.memory = 32 << 20, test);
}

#[test]
fn every_kind_of_memory_counts_and_the_isolate_is_replaced() {
    with_32_mb(async |bench| {
        for code in [
            "for (;;) kept.push({ x: new Array(100).fill(1) });",
            "for (;;) kept.push(new Uint8Array(1 << 20));",
            "for (;;) kept.push(new ArrayBuffer(1000));",
            "for (;;) kept.push(new SharedArrayBuffer(1 << 20));",
            "for (;;) kept.push(new TextEncoder().encode('a'.repeat(1 << 20)));",
            "new ArrayBuffer(0, { maxByteLength: 1 << 30 }).resize(1 << 26);",
            "new SharedArrayBuffer(0, { maxByteLength: 1 << 30 }).grow(1 << 26);",
            "for (;;) kept.push(new WebAssembly.Memory({ initial: 100 }));",
            "for (;;) kept.push(new WebAssembly.Memory({ initial: 0 }));",
            "new WebAssembly.Instance(grow).exports.grow();",
            "kept.push(new Uint8Array(20 << 20)); for (let i = 0; i < 25; i++) kept.push(new Array(1e5).fill(0.5));",
            "kept.push(new Array(5e6).fill(0.5)); for (;;) kept.push([]);",
        ] {
            let worker = bench.worker(bad(code));
            let (_sender, body) = upload();
            let (patient, ()) =
                tokio::join!(biased; post(&worker, "/", body), assert_1102(&bench, &worker, MEMORY, code));
            assert_eq!(patient.status(), 503, "{code}");
            assert_eq!(ask(&worker, "/").await, "1", "{code}");
        }
    });
}

#[test]
fn garbage_does_not_count() {
    with_32_mb(async |bench| {
        for garbage in [
            "new Array(5e5).fill(0.5)",
            "new Uint8Array(4 << 20)",
            "new TextEncoder().encode('a'.repeat(4 << 20))",
            "new WebAssembly.Memory({ initial: 64 })",
            "new ArrayBuffer(4 << 20, { maxByteLength: 1 << 30 })",
        ] {
            let worker = bench.worker(bad(&format!("for (let i = 0; i < 24; i++) kept[0] = {garbage};")));
            assert_eq!(ask(&worker, "/bad").await, "1", "{garbage}: {:?}", bench.take_log());
        }
    });
}

#[test]
fn the_memory_limit_is_128_mb() {
    run(async |bench| {
        let worker = bench.worker(bad("kept.push(new ArrayBuffer(60 << 20));"));
        assert_eq!([ask(&worker, "/bad").await, ask(&worker, "/bad").await], ["1", "2"]);
        assert_1102(&bench, &worker, MEMORY, "a third buffer").await;
    });
}

#[test]
fn a_full_stack_during_the_first_use_of_an_api_harms_no_later_request() {
    run(async |bench| {
        let worker = bench.worker(handler(
            "const deep = () => { try { deep(); } catch { ReadableStream; } };
             if (request.url.endsWith('/bad')) try { deep(); } catch {}
             return new Response(typeof ReadableStream)",
        ));
        get(&worker, "/bad").await;
        assert_eq!(ask(&worker, "/").await, "function");
    });
}

/// The test runs itself again as the process that is to end.
#[test]
fn the_process_ends_where_v8_cannot_be_interrupted() {
    const INNER: &str = "EDGELAB_TEST_UNINTERRUPTIBLE";
    if std::env::var_os(INNER).is_some() {
        return run(async |bench| {
            let limits = Limits { cpu: Duration::from_millis(10), ..Limits::default() };
            get(&bench.worker(Bundle { limits, ..handler("new Array(1e8).fill(1.5)") }), "/").await;
        });
    }
    let this = ["--exact", "limits::the_process_ends_where_v8_cannot_be_interrupted"];
    let output = Command::new(std::env::current_exe().unwrap()).args(this).env(INNER, "").output().unwrap();
    assert_eq!((output.status.code(), output.status.signal()), (Some(70), None), "{output:?}");
}
