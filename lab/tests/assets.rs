//! Static files in a real lab. The rules by which a request finds one are in `projects`, and in `edge-assets`.

use std::fs;

use serde_json::json;

use crate::harness::served::Place;
use crate::harness::{Sandbox, eventually};

const CONFIG: &str = "name = 'site'\nmain = 'index.js'\nassets = { directory = 'public', binding = 'FILES' }";
const SCRIPT: &str = "export default { fetch: (_, env) => env.FILES.fetch('https://any.test/a.txt') };";

#[test]
#[ignore = "needs root"]
fn files_travel_once_and_outlast_a_rollback_and_a_crash() {
    let lab = Sandbox::with_lab("tiny");
    fs::create_dir(lab.path().join("public")).unwrap();
    let large = "0123456789".repeat(100_000);
    let files =
        [("a.txt", "one"), ("large.txt", &large), ("copy.txt", &large), ("index.html", "<p>"), (".env", "KEY=1")];
    files.iter().for_each(|(name, contents)| lab.write(&format!("public/{name}"), contents));
    lab.write("wrangler.toml", CONFIG);
    lab.write("index.js", SCRIPT);
    assert_eq!(lab.json(&["deploy"])["files_sent"], 3);

    lab.write("public/a.txt", "two");
    assert_eq!(lab.json(&["deploy"])["files_sent"], 1);
    let site = Place::Lab.serve(&lab, lab.path());
    let get = |path: &str, args: &[&str]| site.curl(&format!("http://site.edge.test{path}"), args);
    get("/a.txt", &[]).is(200, json!("two"));
    get("/copy.txt", &["--range", "999997-"]).is(206, json!(789));
    get("/", &["--header", &format!("if-none-match: {}", get("/", &[]).header("etag"))]).is(304, json!(""));
    for path in ["/.env", "/../wrangler.toml", "/%2e%2e%2findex.js"] {
        assert_eq!(get(path, &["--path-as-is"]).body, "two", "the script answers {path}");
    }

    let first =
        lab.json(&["versions", "site"]).as_array().unwrap().iter().filter_map(|it| it["version"].as_u64()).min();
    lab.ok(&["rollback", "site", &first.unwrap().to_string()]);
    lab.ok(&["fault", "crash", "iad-1"]);
    lab.ok(&["fault", "restore", "iad-1"]);
    lab.ok(&["fault", "withdraw", "lhr"]);
    eventually("paris has moved", || lab.pop_of("paris").as_deref() == Some("iad"));
    get("/a.txt", &[]).is(200, json!("one"));
    assert_eq!(get("/large.txt", &[]).body, large);
}
