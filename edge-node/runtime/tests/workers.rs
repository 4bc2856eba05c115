//! Workers in real isolates.

use std::fs;
use std::path::Path;

use bytes::Bytes;
use edge_runtime::{Body, BoxError, Script, StartError, Worker, full};
use futures::StreamExt;
use futures::channel::mpsc;
use http::{Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use serde_json::{Value, json};

fn run(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    tokio::task::LocalSet::new().block_on(&runtime, test);
}

fn start(source: &str) -> Result<Worker, StartError> {
    Worker::start(&Script { file: "my worker.js".into(), source: source.into() })
}

fn handler(code: &str) -> Worker {
    start(&format!("export default {{ async fetch(request, env, ctx) {{ {code} }} }}")).unwrap()
}

async fn send(worker: &Worker, method: &str, body: Body) -> Response<Body> {
    let request =
        Request::builder().method(method).uri("http://case.test/").header("x-name", "Zoë".as_bytes()).body(body);
    worker.fetch(request.unwrap(), Box::new(|| json!({ "colo": "LHR" }).to_string())).await
}

async fn get(worker: &Worker) -> Response<Body> {
    send(worker, "GET", Body::default()).await
}

async fn text(response: Response<Body>) -> String {
    String::from_utf8(response.collect().await.unwrap().to_bytes().into()).unwrap()
}

/// A request body that the test feeds. It ends when the sender is dropped.
fn upload() -> (mpsc::UnboundedSender<&'static str>, Body) {
    let (sender, chunks) = mpsc::unbounded();
    let frames = chunks.map(|chunk| Ok::<_, BoxError>(Frame::data(Bytes::from(chunk))));
    (sender, StreamBody::new(frames).boxed_unsync())
}

/// The expected files were recorded from workerd.
#[test]
fn reference_cases_answer_as_workerd_does() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<_> = files.filter(|path| path.extension().unwrap() == "js").collect();
    assert!(!cases.is_empty());
    run(async {
        for case in cases {
            let answer = text(get(&start(&fs::read_to_string(&case).unwrap()).unwrap()).await).await;
            let expected: Value =
                serde_json::from_slice(&fs::read(case.with_extension("expected.json")).unwrap()).unwrap();
            assert_eq!(serde_json::from_str(&answer).unwrap_or(Value::String(answer)), expected, "{}", case.display());
        }
    });
}

#[test]
fn a_request_reaches_the_worker_and_its_response_comes_back() {
    run(async {
        let worker = handler(
            r#"const { method, url, headers, cf } = request;
               console.log("got", { method });
               return Response.json([method, url, headers.get("X-Name"), cf.colo, await request.json()], {
                 status: 201,
                 headers: [["set-cookie", "a=1"], ["set-cookie", "b=2"], ["content-length", "1"], ["x-price", "1 €"]],
               });"#,
        );
        let response = send(&worker, "POST", full("[7]")).await;
        assert_eq!(response.status(), 201);
        assert_eq!(response.headers()["content-type"], "application/json");
        assert_eq!(response.headers().get_all("set-cookie").iter().collect::<Vec<_>>(), ["a=1", "b=2"]);
        assert!(!response.headers().contains_key("content-length"));
        assert_eq!(response.headers()["x-price"].as_bytes(), "1 €".as_bytes());
        assert_eq!(text(response).await, r#"["POST","http://case.test/","Zoë","LHR",[7]]"#);
    });
}

#[test]
fn a_handler_that_gives_no_response_gets_1101() {
    run(async {
        for code in [
            "throw new Error('secret')",
            "await null; throw null",
            "return 'text'",
            "return Response.error()",
            "await new Promise(() => {})",
            "request.headers.set('a', 'b'); return new Response()",
            "const again = () => again(); again()",
        ] {
            let worker = handler(code);
            for _ in 0..2 {
                let response = get(&worker).await;
                assert_eq!(response.status(), 500, "{code}");
                assert_eq!(text(response).await, "error code: 1101\n");
            }
        }
    });
}

#[test]
fn a_stray_rejection_fails_no_request() {
    run(async {
        let worker = handler("Promise.reject(new Error('stray')); return new Response(await request.text())");
        for _ in 0..2 {
            assert_eq!(text(send(&worker, "PUT", full("fine")).await).await, "fine");
        }
    });
}

#[test]
fn a_script_that_does_not_start_is_named_with_its_line() {
    run(async {
        for (source, expected) in [
            ("\n\nlet = = 1;", "my worker.js:3: SyntaxError"),
            ("export default {};\nmissing();", "my worker.js:2: ReferenceError: missing is not defined"),
            ("\nnew URL('nope');", "my worker.js:2: TypeError: Invalid URL"),
            ("export default {};", "my worker.js: TypeError: The script has no fetch handler"),
            ("import 'left-pad';", "No such module \"left-pad\""),
            ("import 'ext:core/ops';", "ext:core/ops"),
            ("\nawait new Promise(() => {});", "my worker.js:2: Top-level await"),
        ] {
            let message = start(source).err().expect(source).to_string();
            assert!(message.starts_with("my worker.js") && message.contains(expected), "{source:?} gave {message:?}");
        }
    });
}

#[test]
fn isolates_share_a_thread_but_no_state_and_end_in_any_order() {
    run(async {
        let counter = || handler("globalThis.n = (globalThis.n ?? 0) + 1; return new Response(n)");
        let (first, second) = (counter(), counter());
        for (worker, count) in [(&first, "1"), (&first, "2"), (&second, "1"), (&first, "3")] {
            assert_eq!(text(get(worker).await).await, count);
        }
        drop(first);
        tokio::task::yield_now().await;
        assert_eq!(text(get(&second).await).await, "2");
    });
}

#[test]
fn the_runtimes_own_objects_are_not_global() {
    run(async {
        let worker = handler("return new Response([typeof Deno, typeof __bootstrap, typeof process].join())");
        assert_eq!(text(get(&worker).await).await, "undefined,undefined,undefined");
    });
}

#[test]
fn isolates_do_not_inherit_the_snapshots_random_numbers() {
    run(async {
        let random = async || text(get(&handler("return new Response(Math.random())")).await).await;
        assert_ne!(random().await, random().await);
    });
}

#[test]
fn bodies_stream_both_ways() {
    run(async {
        let worker = handler("return new Response(request.body)");
        let (sender, body) = upload();
        let mut response = send(&worker, "POST", body).await;
        for chunk in ["one", "two"] {
            sender.unbounded_send(chunk).unwrap();
            assert_eq!(response.frame().await.unwrap().unwrap().into_data().unwrap(), chunk);
        }
        drop(sender);
        assert!(response.frame().await.is_none());
    });
}

#[test]
fn a_waiting_request_holds_up_no_other() {
    run(async {
        let worker = handler("return new Response(await request.text())");
        let (sender, body) = upload();
        let (slow, ()) = tokio::join!(biased; send(&worker, "POST", body), async {
            assert_eq!(text(send(&worker, "POST", full("quick")).await).await, "quick");
            sender.unbounded_send("slow").unwrap();
            drop(sender);
        });
        assert_eq!(text(slow).await, "slow");
    });
}

#[test]
fn a_stream_that_fails_or_stalls_does_not_look_complete() {
    run(async {
        for pull in ["throw new Error('broken')", "return new Promise(() => {})"] {
            let worker = handler(&format!("return new Response(new ReadableStream({{ pull() {{ {pull} }} }}))"));
            let response = get(&worker).await;
            assert_eq!(response.status(), 200);
            assert!(response.collect().await.is_err(), "{pull}");
        }
    });
}
