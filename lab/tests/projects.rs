//! Whole wrangler projects, one in each folder of `projects`. Its `case.json` lists requests, which go in order to one
//! fresh `edgelab dev`, and what each answer must have.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::harness::served::{Answer, Place, Served, differences, in_repository};
use crate::harness::{Sandbox, succeeded};

#[derive(Deserialize)]
struct Case {
    requests: Vec<Request>,
}

#[derive(Deserialize)]
struct Request {
    method: String,
    path: String,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    body: Option<String>,
    /// Any of `status`, `headers`, `json` and `text`. A header that is null must be absent.
    expect: Map<String, Value>,
}

/// Redirects are not followed, and a compressed body is unpacked.
fn ask(served: &Served, request: &Request) -> Answer {
    // curl leaves out a header that has no value, so these keep it from adding its own.
    let usual = [("accept", ""), ("accept-encoding", "identity"), ("content-type", ""), ("user-agent", "")];
    let mut headers = BTreeMap::from(usual.map(|(name, value)| (name.to_owned(), value)));
    headers.extend(request.headers.iter().map(|(name, value)| (name.to_lowercase(), value.as_str())));
    let lines: Vec<_> = headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();

    let mut args = vec!["--compressed", "--globoff", "--path-as-is"];
    match &*request.method {
        "HEAD" => args.extend(["--head", "--output", "/dev/null"]),
        method => args.extend(["--request", method]),
    }
    args.extend(lines.iter().flat_map(|line| ["--header", line]));
    args.extend(request.body.iter().flat_map(|body| ["--data-raw", body]));
    served.curl(&format!("http://{}{}", served.address, request.path), &args)
}

/// The part of an answer that `expected` describes.
fn part(answer: &Answer, key: &str, expected: &Value) -> Value {
    let header = |name: &String| {
        let values = answer.headers[name.to_lowercase()].as_array()?;
        Some(values.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "))
    };
    match key {
        "status" => answer.status.into(),
        "headers" => expected.as_object().unwrap().keys().map(|name| (name.clone(), json!(header(name)))).collect(),
        "json" => serde_json::from_str(&answer.body).unwrap_or_else(|_| json!({ "not JSON": answer.body })),
        "text" => answer.body.clone().into(),
        _ => panic!("a case cannot expect `{key}`"),
    }
}

fn wrong_answers(folder: &Path) -> Vec<String> {
    let name = folder.file_name().unwrap().display();
    let case: Case = serde_json::from_slice(&fs::read(folder.join("case.json")).unwrap()).unwrap();
    assert!(!case.requests.is_empty(), "{name} asks nothing");
    // A copy, since a build may write beside the config.
    let sandbox = Sandbox::without_root();
    succeeded(Command::new("cp").arg("-r").args([folder, sandbox.path()]).output().unwrap());
    let served = Place::Dev.serve(&sandbox, &sandbox.path().join(name.to_string()));

    let mut wrong = Vec::new();
    for request in &case.requests {
        let answer = ask(&served, request);
        for (key, expected) in &request.expect {
            let place = format!("{name}: {} {} {:?}: {key}", request.method, request.path, request.headers);
            differences(&place, &part(&answer, key, expected), expected, &mut wrong);
        }
    }
    wrong
}

#[test]
fn every_project_answers_as_its_case_says() {
    let folders = fs::read_dir(in_repository("lab/tests/projects")).unwrap();
    let folders: Vec<_> = folders.map(|folder| folder.unwrap().path()).collect();
    assert!(!folders.is_empty());
    let wrong: Vec<_> = folders.iter().flat_map(|folder| wrong_answers(folder)).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
