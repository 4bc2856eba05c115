//! Smart Placement in a real lab: London's Worker has its origin in Warsaw. The Workers are in `placement/`.

use std::fs;

use serde_json::Value;

use crate::harness::{Sandbox, eventually};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/placement");
const SHOP: &str = "https://shop.edge.test";

fn curl(lab: &Sandbox, arguments: &[&str]) -> String {
    lab.ok(&[&["exec", "london", "--", "curl", "-sS", "--fail-with-body", "-m", "30"], arguments].concat())
}

/// Where a request ran, and what it knew of its client. The client claims to have placed it itself.
fn ask(lab: &Sandbox, path: &str) -> (String, Value) {
    let claims = ["-H", "cf-placement: remote-SYD", "-H", r#"edgelab-placed: [{"cf":"{}"},"https://a.test/"]"#];
    let answer = curl(lab, &[&claims[..], &["-w", "\n%header{cf-placement}", &format!("{SHOP}{path}")]].concat());
    let (body, place) = answer.split_once('\n').unwrap();
    let body: Value = serde_json::from_str(body).unwrap();
    assert_eq!(body["place"], place);
    (place.into(), body["client"].clone())
}

fn ask_until(lab: &Sandbox, path: &str, place: &str) {
    eventually(&format!("{path} runs {place}"), || ask(lab, path).0 == place);
}

#[test]
#[ignore = "needs root"]
fn a_worker_moves_to_its_origin_and_back() {
    let lab = Sandbox::with_lab(&format!("{FIXTURES}/lab.yaml"));
    lab.ok(&["deploy", FIXTURES]);
    lab.ok(&["deploy", &format!("{FIXTURES}/caller.js"), "--name", "caller"]);
    assert_eq!(curl(&lab, &["-o", "/dev/null", "-w", "%header{cf-placement}", "https://hello.edge.test/"]), "");

    let (place, client) = ask(&lab, "/dependent");
    assert_eq!((&*place, &client["cf"]["colo"]), ("local-LHR", &"LHR".into()));
    ask_until(&lab, "/dependent", "remote-WAW");
    assert_eq!(ask(&lab, "/dependent"), ("remote-WAW".into(), client));
    bodies_and_websockets_pass(&lab);
    ask_until(&lab, "/nothing", "local-LHR");

    // A new version starts afresh.
    lab.ok(&["deploy", FIXTURES]);
    for _ in 0..8 {
        assert_eq!(ask(&lab, "/parallel").0, "local-LHR");
    }
    ask_until(&lab, "/connect", "remote-WAW");

    lab.ok(&["fault", "crash", "waw"]);
    assert_eq!(ask(&lab, "/dependent").0, "local-LHR");
    let log = lab.ok(&["logs", "lhr-1"]);
    for line in ["from lhr to waw: a request should spend", "from waw to lhr: the PoP does not answer"] {
        assert!(log.contains(line), "{log}");
    }
    an_exception_reaches_a_binding_and_no_client(&lab);
}

fn an_exception_reaches_a_binding_and_no_client(lab: &Sandbox) {
    assert_eq!(curl(lab, &[&format!("{SHOP}/catch")]), "RangeError: out of stock");
    let answer = lab.ok(&["exec", "london", "--", "curl", "-sS", "-i", "-m", "30", &format!("{SHOP}/throw")]);
    assert!(answer.contains("error code: 1101") && !answer.contains("thrown"), "{answer}");
}

/// Neither has a trip, and two such requests are too few to move the Worker.
fn bodies_and_websockets_pass(lab: &Sandbox) {
    let upload: Vec<u8> = (0..3_000_000u32).map(|n| (n % 251) as u8).collect();
    lab.write("upload", &upload);
    let mirror = ["-T", "upload", "-o", "download", "-w", "%header{cf-placement}", &format!("{SHOP}/mirror")];
    assert_eq!(curl(lab, &mirror), "remote-WAW");
    assert!(fs::read(lab.path().join("download")).unwrap() == upload);
    assert_eq!(curl(lab, &["https://caller.edge.test/"]), "hello from remote-WAW");
}
