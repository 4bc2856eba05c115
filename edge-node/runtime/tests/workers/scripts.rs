//! The shapes that a script can take, and the refusal of one that does not start.

use edge_runtime::{Body, Call};
use edgelab_bundle::{Binding, Bundle, Module, ModuleKind, Syntax};
use http::Request;
use serde_json::json;

use crate::bench::{ask, call, get, module, run, text};

/// Exports `add(i32, i32)`.
const ADD: &[u8] = b"\0asm\x01\0\0\0\x01\x07\x01\x60\x02\x7f\x7f\x01\x7f\x03\x02\x01\0\x07\x07\x01\x03add\0\0\
                     \x0a\x09\x01\x07\0\x20\0\x20\x01\x6a\x0b";

fn furnished(source: &str, syntax: Syntax) -> Bundle {
    let file =
        |name: &str, kind, contents: &'static [u8]| Module { name: name.into(), kind, contents: contents.into() };
    Bundle {
        syntax,
        modules: vec![
            file("ADD", ModuleKind::Wasm, ADD),
            file("TEXT", ModuleKind::Text, "Zoë".as_bytes()),
            file("DATA", ModuleKind::Data, &[1, 2, 3]),
        ],
        bindings: [
            ("SIZES".into(), Binding::Var { value: json!({ "small": 1 }) }),
            ("TOKEN".into(), Binding::Secret { value: "hush".into() }),
        ]
        .into(),
        ..module(source)
    }
}

#[test]
fn a_module_has_its_bindings_its_files_and_top_level_await() {
    run(async |bench| {
        let source =
            "import add from './ADD'; import text from './TEXT'; import { env as early } from 'cloudflare:workers';
             const { exports } = await WebAssembly.instantiate(add), token = early.TOKEN;
             export default { async fetch(request, env) {
               const { default: data } = await import('./DATA');
               return Response.json([exports.add(2, 3), text, data.byteLength, env.SIZES.small, token, typeof TOKEN]);
             } }";
        let worker = bench.worker(furnished(source, Syntax::Module));
        assert_eq!(ask(&worker, "/").await, r#"[5,"Zoë",3,1,"hush","undefined"]"#);
    });
}

#[test]
fn a_service_worker_has_them_as_globals_and_leaves_to_the_origin_what_it_does_not_answer() {
    run(async |bench| {
        let source = "const { exports } = new WebAssembly.Instance(ADD);
             addEventListener('fetch', (event) => {
               if (event.request.url.endsWith('throw')) throw new Error('oops');
               if (event.request.url.endsWith('skip')) return;
               event.waitUntil(scheduler.wait(1));
               const all = [event instanceof FetchEvent, exports.add(2, 3), TEXT, DATA.byteLength, SIZES.small, TOKEN];
               event.respondWith(Promise.resolve(Response.json(all)));
             });
             self.addEventListener('fetch', () => console.log('second'));";
        let worker = bench.worker(furnished(source, Syntax::ServiceWorker));
        assert_eq!(ask(&worker, "/").await, r#"[true,5,"Zoë",3,1,"hush"]"#);
        assert_eq!(get(&worker, "/throw").await.status(), 500);
        assert!(!bench.has_logged("second"));
        assert_eq!(ask(&worker, "/skip").await, "origin got GET http://case.test/skip ");
        assert!(bench.has_logged("second"));
    });
}

#[test]
fn a_class_is_made_anew_for_each_request_and_entrypoints_have_names() {
    run(async |bench| {
        let source = "import { WorkerEntrypoint } from 'cloudflare:workers';
             export default class extends WorkerEntrypoint {
               calls = 0;
               fetch() { return new Response([++this.calls, this.env.TOKEN, typeof this.ctx.waitUntil].join()); }
             }
             export const Plain = { fetch: (request, env) => new Response('plain ' + env.TOKEN) };";
        let worker = bench.worker(furnished(source, Syntax::Module));
        for (entrypoint, expected) in [
            (None, "1,hush,function"),
            (None, "1,hush,function"),
            (Some("Plain"), "plain hush"),
            (Some("Missing"), "error code: 1101\n"),
        ] {
            let request = Request::get("http://case.test/").body(Body::default()).unwrap();
            let call = Call { entrypoint: entrypoint.map(Into::into), ..call() };
            assert_eq!(text(worker.fetch(request, call).await).await, expected);
        }
        assert!(bench.has_logged("no entrypoint named \"Missing\""));
    });
}

#[test]
fn a_script_that_does_not_start_is_refused_with_its_line_and_column() {
    run(async |bench| {
        for (source, place, expected, status) in [
            ("\n\nlet = = 1;", Some((3, 1)), "SyntaxError", 500),
            ("export default {};\n  missing();", Some((2, 3)), "ReferenceError: missing is not defined", 500),
            ("\nnew URL('nope');", Some((2, 1)), "Invalid URL", 500),
            ("await null;\nthrow new Error('late');", Some((2, 7)), "Error: late", 500),
            ("\nsetTimeout(() => {});", Some((2, 1)), "Disallowed operation called within global scope", 500),
            ("export default {};", None, "TypeError: The script has no fetch handler", 500),
            ("\nimport 'left-pad';", Some((2, 8)), "No such module \"left-pad\"", 500),
            ("import { nope } from 'cloudflare:workers';", Some((1, 10)), "export named 'nope'", 500),
            ("import 'ext:core/ops';", Some((1, 8)), "No such module", 500),
            ("\nawait new Promise(() => {});", Some((2, 1)), "Top-level await", 500),
            ("for (;;) await null;", None, "startup exceeded CPU time limit", 503),
            ("new ArrayBuffer(2 ** 30);", None, "startup exceeded memory limit", 503),
        ] {
            let worker = bench.worker(module(source));
            let refusal = worker.warm().expect_err(source);
            assert_eq!((&*refusal.file, refusal.line.zip(refusal.column)), ("my worker.js", place), "{refusal}");
            assert!(refusal.message.contains(expected), "{source:?} gave {refusal}");
            assert_eq!(bench.take_log(), [""; 0]);
            assert_eq!(get(&worker, "/").await.status(), status);
            assert_eq!(bench.take_log(), [refusal.to_string()]);
        }
    });
}

#[test]
fn compiled_code_is_used_unless_another_v8_made_it_and_the_global_scope_still_runs() {
    run(async |bench| {
        let saying = |word| {
            module(&format!("const id = Math.random(); export default {{ fetch: () => new Response('{word} ' + id) }}"))
        };
        let code = bench.pool.compile(&saying("code")).unwrap();
        // V8 knows a text by its length, so the answer shows which of the two it took.
        let bundle = Bundle { code, ..saying("text") };
        let (one, other) =
            (ask(&bench.worker(bundle.clone()), "/").await, ask(&bench.worker(bundle.clone()), "/").await);
        assert!(one.starts_with("code ") && other.starts_with("code ") && one != other, "{one}, {other}");

        // The header has a hash of the version at byte 4, and one of the flags at byte 12.
        for place in [4, 12] {
            let (mut foreign, mut bytes) = (bundle.clone(), bundle.code[0].bytes.to_vec());
            bytes[place] ^= 1;
            foreign.code[0].bytes = bytes.into();
            assert!(ask(&bench.worker(foreign), "/").await.starts_with("text "));
        }
    });
}
