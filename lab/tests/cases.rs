//! Workers that were not written for edgelab: the cases, whose answers come from workerd, and apps on two
//! routers from npm. Each runs under `edgelab dev`, and in a lab.

use std::fs;

use serde_json::json;

use crate::harness::Sandbox;
use crate::harness::served::{Answer, Place, differences, in_repository};

/// A case's config. Its stores are named after it, so it finds them empty in a lab where other cases have run.
/// The CPU limit is high because no case is about speed.
fn wrangler_toml(case: &str, source: &str) -> String {
    let objects = format!(
        r#"durable_objects.bindings = [{{ name = "OBJECTS", class_name = "Obj" }}]
migrations = [
  {{ tag = "v1", new_sqlite_classes = ["{case}"] }},
  {{ tag = "v2", renamed_classes = [{{ from = "{case}", to = "Obj" }}] }},
]"#
    );
    format!(
        r#"name = "case"
main = "index.js"
compatibility_date = "2026-12-01"
vars = {{ GREETING = "hello" }}
services = [{{ binding = "SELF", service = "case" }}]
routes = ["case.test/*"]
limits = {{ cpu_ms = 30000 }}
kv_namespaces = [{{ binding = "KV", id = "{case}" }}]
d1_databases = [{{ binding = "DB", database_name = "{case}" }}]
r2_buckets = [{{ binding = "BUCKET", bucket_name = "{case}" }}]
{}"#,
        if source.contains("export class Obj") { &objects } else { "" }
    )
}

fn run_cases(sandbox: &Sandbox, place: Place) {
    let files = fs::read_dir(in_repository("edge-node/runtime/tests/cases")).unwrap();
    let scripts: Vec<_> =
        files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|end| end == "js")).collect();
    assert!(!scripts.is_empty());
    let mut wrong = Vec::new();
    for script in scripts {
        let name = script.file_stem().unwrap().to_str().unwrap();
        let project = sandbox.path().join(name);
        fs::create_dir(&project).unwrap();
        let source = fs::read_to_string(&script).unwrap();
        fs::write(project.join("wrangler.toml"), wrangler_toml(name, &source)).unwrap();
        fs::write(project.join("index.js"), source).unwrap();
        let answer = place.serve(sandbox, &project).curl("http://case.test/", &[]);
        let expected = serde_json::from_slice(&fs::read(script.with_extension("expected.json")).unwrap()).unwrap();
        differences(name, &answer.json(), &expected, &mut wrong);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn serve_app<'a>(sandbox: &'a Sandbox, place: Place, name: &str) -> impl Fn(&str, &[&str]) -> Answer + 'a {
    assert!(in_repository("node_modules/hono").exists(), "the apps need node_modules: run `make test`");
    let served = place.serve(sandbox, &in_repository("lab/tests/apps").join(name));
    let origin = format!("http://{name}.edge.test");
    move |path, args| served.curl(&format!("{origin}{path}"), args)
}

fn run_hono(sandbox: &Sandbox, place: Place) {
    let ask = serve_app(sandbox, place, "hono");

    let user = ask("/users/z%C3%A9?tag=a&tag=b", &[]);
    user.is(200, json!({ "id": "zé", "tags": ["a", "b"] }));
    assert_eq!([user.header("x-method"), user.header("access-control-allow-origin")], ["GET", "*"]);
    assert_eq!(user.header("x-request-id").len(), 36);
    let unchanged = format!("if-none-match: {}", user.header("etag"));
    ask("/users/z%C3%A9?tag=a&tag=b", &["--header", &unchanged]).is(304, json!(""));
    ask("/nowhere", &[]).is(404, json!("404 Not Found"));

    ask("/sum", &["--json", r#"{"numbers": [1, 2, 3]}"#]).is(201, json!({ "sum": 6 }));
    ask("/sum", &["--json", "{}"]).is(400, json!("no numbers"));
    ask("/upload", &["--form", "title=notes", "--form", "file=some text;filename=a.txt"])
        .is(200, json!({ "title": "notes", "file": ["a.txt", "some text"] }));

    let login = ask("/login/ada", &["--request", "POST"]);
    let cookie = login.header("set-cookie").split(';').next().unwrap();
    ask("/cookie", &["--cookie", cookie]).is(200, json!("ada"));
    ask("/cookie", &["--cookie", &cookie.replacen("ada", "eve", 1)]).is(200, json!("nobody"));
    ask("/private", &["--oauth2-bearer", &login.body]).is(200, json!({ "sub": "ada" }));
    let (signed, _) = login.body.rsplit_once('.').unwrap();
    assert_eq!(ask("/private", &["--oauth2-bearer", &format!("{signed}.{}", "A".repeat(43))]).status, 401);

    let events = ask("/events", &[]);
    assert_eq!([events.header("content-type"), &events.body], ["text/event-stream", "data: one\n\ndata: two\n\n"]);
    let long = ask("/long", &["--compressed"]);
    assert_eq!(long.is(200, "edge ".repeat(1000).into()).header("content-encoding"), "gzip");
}

fn run_itty(sandbox: &Sandbox, place: Place) {
    let ask = serve_app(sandbox, place, "itty");

    ask("/greet/ada?lang=en", &[]).is(200, json!({ "text": "hello ada", "lang": "en" }));
    ask("/echo", &["--json", "[1]"]).is(200, json!({ "content": [1] }));
    ask("/me", &["--cookie", "user=ada"]).is(200, json!({ "user": "ada" }));
    ask("/me", &[]).is(401, json!({ "status": 401, "error": "sign in first" }));
    ask("/teapot", &[]).is(418, json!({ "status": 418, "error": "short and stout" }));
    assert_eq!(ask("/nowhere", &[]).status, 404);
    let preflight = ask("/echo", &["--request", "OPTIONS", "--header", "origin: http://a.test"]);
    assert_eq!((preflight.status, preflight.header("access-control-allow-origin")), (204, "*"));
    ask("/shout", &["--data-raw", &"é".repeat(50_000)]).is(200, "É".repeat(50_000).into());
}

#[test]
fn the_cases_answer_as_on_workerd_under_dev() {
    run_cases(&Sandbox::without_root(), Place::Dev);
}

#[test]
fn hono_and_itty_router_work_under_dev() {
    let sandbox = Sandbox::without_root();
    run_hono(&sandbox, Place::Dev);
    run_itty(&sandbox, Place::Dev);
}

#[test]
#[ignore = "needs root"]
fn the_cases_and_the_apps_work_in_a_lab() {
    let sandbox = Sandbox::with_lab("tiny");
    run_cases(&sandbox, Place::Lab);
    run_hono(&sandbox, Place::Lab);
    run_itty(&sandbox, Place::Lab);
}
