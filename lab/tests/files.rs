//! The commands that read files, and need no lab.

use crate::harness::Sandbox;

const TINY: &str = include_str!("../../topology/examples/tiny.yaml");

#[test]
fn every_shipped_topology_is_sound_by_its_bare_name() {
    let sandbox = Sandbox::without_root();
    let files = std::fs::read_dir("../topology/examples").unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "yaml")) {
        let name = file.file_stem().unwrap().to_str().unwrap();
        assert_eq!(sandbox.json(&["check", name])["kind"], "topology", "{name}");
    }
}

#[test]
fn a_wrong_file_gets_all_its_errors_and_creates_nothing() {
    let sandbox = Sandbox::without_root();
    sandbox.write(
        "bad.yaml",
        TINY.replace("servers: 3", "severs: 3").replace("bos, transit: [atlantic]", "bos, transit: [atlantik]"),
    );
    for command in ["check", "predict", "up"] {
        let error = sandbox.fails(2, &[command, "bad.yaml"]);
        for part in ["bad.yaml:9:", "`servers`", "bad.yaml:14:", "`atlantic`"] {
            assert!(error.contains(part), "{error}");
        }
    }
    assert!(!sandbox.run_dir().exists());
}

#[test]
fn a_file_that_cannot_be_read_is_bad_input() {
    let sandbox = Sandbox::without_root();
    assert!(sandbox.fails(2, &["check", "wrld"]).contains("did you mean `world`?"));
    assert!(sandbox.fails(2, &["check", "./tiny.yaml"]).contains("No such file"));
    assert!(sandbox.fails(2, &["check", "/dev/zero"]).contains("/dev/zero"));
    sandbox.write(
        "lab.yaml",
        format!("{TINY}\norigins:\n  shop: {{ at: iad, transit: [atlantic], hosts: [shop.test], worker: gone.js }}\n"),
    );
    assert!(sandbox.fails(2, &["check", "lab.yaml"]).contains("gone.js"));
}

#[test]
fn predict_follows_a_withdrawal() {
    let sandbox = Sandbox::without_root();
    assert_eq!(sandbox.json(&["predict", "tiny"])[0]["pop"], "lhr");
    assert_eq!(sandbox.json(&["predict", "tiny", "--without", "lhr"])[0]["pop"], "iad");
    assert!(sandbox.json(&["predict", "tiny", "--without", "lhr,iad"])[0]["pop"].is_null());
    sandbox.fails(2, &["predict", "tiny", "--without", "fra"]);
}
