//! The life of a request.

use std::time::Duration;

use edge_runtime::{Body, full};
use futures::FutureExt;
use http_body_util::BodyExt;

use crate::bench::{ask, get, handler, module, post, run, run_with, text, until, upload};

#[test]
fn a_request_reaches_the_worker_and_its_response_comes_back() {
    run(async |bench| {
        let worker = bench.worker(handler(
            r#"const { method, url, headers, cf } = request;
               console.log("got", { method });
               return Response.json([method, url, headers.get("X-Name"), cf.colo, await request.json()], {
                 status: 201,
                 headers: [["set-cookie", "a=1"], ["set-cookie", "b=2"], ["content-length", "1"], ["x-price", "1 €"]],
               });"#,
        ));
        let response = post(&worker, "/a?b", full("[7]")).await;
        assert_eq!(bench.take_log(), [r#"got { method: "POST" }"#]);
        assert_eq!(response.status(), 201);
        assert_eq!(response.headers()["content-type"], "application/json");
        assert_eq!(response.headers().get_all("set-cookie").iter().collect::<Vec<_>>(), ["a=1", "b=2"]);
        assert!(!response.headers().contains_key("content-length"));
        assert_eq!(response.headers()["x-price"].as_bytes(), "1 €".as_bytes());
        assert_eq!(text(response).await, r#"["POST","http://case.test/a?b","Zoë","LHR",[7]]"#);
    });
}

#[test]
fn a_handler_that_gives_no_response_gets_1101_and_the_log_says_why() {
    run(async |bench| {
        for (code, logged) in [
            ("throw new Error('secret')", "my worker.js:1:"),
            ("await null; throw 42", "42"),
            ("return 'text'", "did not return a Response"),
            ("return Response.error()", "Response"),
            ("await new Promise(() => {})", "will never generate a response"),
            ("await request.text(); await new Promise(() => {})", "will never generate a response"),
            ("const again = () => again(); again()", "Maximum call stack size exceeded"),
        ] {
            let worker = bench.worker(handler(code));
            for _ in 0..2 {
                let response = post(&worker, "/", full("body")).await;
                assert_eq!(response.status(), 500, "{code}");
                assert_eq!(text(response).await, "error code: 1101\n");
                let log = bench.take_log();
                assert!(log.len() == 1 && log[0].contains(logged), "{code} logged {log:?}");
            }
        }
    });
}

#[test]
fn a_stray_error_is_logged_and_fails_no_request() {
    run(async |bench| {
        let worker = bench.worker(handler(
            "Promise.reject('stray'); Promise.reject('caught').catch(() => {}); queueMicrotask(() => { throw 'task' });
             return new Response(await request.text())",
        ));
        assert_eq!(text(post(&worker, "/", full("fine")).await).await, "fine");
        assert!(bench.has_logged("stray") && bench.has_logged("task") && !bench.has_logged("caught"));
    });
}

#[test]
fn bodies_stream_both_ways() {
    run(async |bench| {
        for body in
            ["request.body", "request.body.pipeThrough(new TransformStream({ transform: (c, to) => to.enqueue(c) }))"]
        {
            let worker = bench.worker(handler(&format!("return new Response({body})")));
            let (sender, body) = upload();
            let mut response = post(&worker, "/", body).await;
            for chunk in ["one", "two"] {
                sender.unbounded_send(chunk).unwrap();
                assert_eq!(response.frame().await.unwrap().unwrap().into_data().unwrap(), chunk);
            }
            drop(sender);
            assert!(response.frame().await.is_none());
        }
    });
}

#[test]
fn a_stream_that_fails_or_stalls_does_not_look_complete() {
    run(async |bench| {
        for pull in ["throw new Error('broken')", "return new Promise(() => {})"] {
            let worker =
                bench.worker(handler(&format!("return new Response(new ReadableStream({{ pull() {{ {pull} }} }}))")));
            let response = get(&worker, "/").await;
            assert_eq!(response.status(), 200);
            assert!(response.collect().await.is_err(), "{pull}");
        }
    });
}

#[test]
fn a_client_that_goes_away_cancels_its_request() {
    run(async |bench| {
        let waiting = bench.worker(handler("return new Response(await request.text())"));
        let (sender, body) = upload();
        assert!(post(&waiting, "/", body).now_or_never().is_none());
        until(|| sender.is_closed()).await;

        let endless = bench.worker(handler(
            "return new Response(new ReadableStream({
               pull: (controller) => controller.enqueue(new Uint8Array(100)),
               cancel: () => console.log('cancelled'),
             }))",
        ));
        get(&endless, "/").await.frame().await.unwrap().unwrap();
        until(|| bench.has_logged("cancelled")).await;
    });
}

#[test]
fn a_requests_signal_aborts_only_if_its_client_goes_early() {
    run(async |bench| {
        let mut bundle = handler(
            "const path = new URL(request.url).pathname;
             new Request(request).signal.onabort = () => console.log(`aborted ${path}`);
             console.log(`began ${path}`);
             if (path === '/waiting') await scheduler.wait(60_000);
             const { readable, writable } = new FixedLengthStream(1);
             if (path === '/whole') new Response('a').body.pipeTo(writable);
             ctx.waitUntil(scheduler.wait(60_000));
             return new Response(readable)",
        );
        bundle.compatibility.add_flag("enable_request_signal").unwrap();
        let worker = bench.worker(bundle);
        assert_eq!(ask(&worker, "/whole").await, "a");
        drop(get(&worker, "/unread").await);
        until(|| bench.has_logged("aborted /unread")).await;
        tokio::select! {
            _ = get(&worker, "/waiting") => panic!("it answered"),
            () = until(|| bench.has_logged("began /waiting")) => {}
        }
        until(|| bench.has_logged("aborted /waiting")).await;
        assert!(!bench.has_logged("aborted /whole"));
    });
}

#[test]
fn wait_until_outlasts_the_response_and_the_worker_but_not_its_limit() {
    let code = "ctx.waitUntil(request.text().then(console.log)); return new Response('early')";
    run(async |bench| {
        let (sender, body) = upload();
        assert_eq!(text(post(&bench.worker(handler(code)), "/", body).await).await, "early");
        sender.unbounded_send("late").unwrap();
        drop(sender);
        until(|| bench.has_logged("late")).await;
    });
    run_with(
        |settings| settings.wait_until = Duration::from_millis(10),
        async |bench| {
            let (sender, body) = upload();
            post(&bench.worker(handler(code)), "/", body).await;
            until(|| sender.is_closed()).await;
            assert!(bench.has_logged("did not complete within the allowed time"));
        },
    );
}

#[test]
fn work_that_nothing_waits_for_ends_with_the_response() {
    run(async |bench| {
        let (sender, body) = upload();
        post(&bench.worker(handler("request.text(); return new Response()")), "/", body).await;
        until(|| sender.is_closed()).await;
    });
}

#[test]
fn a_request_may_await_anothers_promise_and_is_still_itself_afterwards() {
    run(async |bench| {
        let worker = bench.worker(module(
            "let first;
             export default { async fetch(request) {
               if (!first) return new Response(await (first = request.text()));
               return new Response(await first + ' ' + await request.text());
             } }",
        ));
        let (sender, body) = upload();
        let (first, second, ()) = tokio::join!(biased; post(&worker, "/", body), post(&worker, "/", full("second")), async {
            assert_eq!(ask(&bench.worker(handler("return new Response('other')")), "/").await, "other");
            tokio::task::yield_now().await;
            sender.unbounded_send("first").unwrap();
            drop(sender);
        });
        assert_eq!([text(first).await, text(second).await], ["first", "first second"]);
    });
}

#[test]
fn pass_through_on_exception_leaves_an_unread_request_to_the_origin() {
    run(async |bench| {
        let worker = bench.worker(handler(
            "ctx.passThroughOnException(); if (request.url.endsWith('read')) await request.text(); throw new Error('oops')",
        ));
        assert_eq!(text(post(&worker, "/a", full("body")).await).await, "origin got POST http://case.test/a body");
        assert_eq!(post(&worker, "/read", full("body")).await.status(), 500);
        assert_eq!(post(&worker, "/read", Body::default()).await.status(), 200);
        assert!(bench.has_logged("oops"));
    });
}
