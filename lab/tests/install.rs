//! The tarball of `make dist`, used where neither the checkout nor the toolchain can be seen.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::harness::tarball::{checkout, unpack};
use crate::harness::{Sandbox, have_checks, succeeded};

/// Covers its first two arguments with empty folders, and runs the rest.
const HIDE: &str = r#"mount -t tmpfs none "$1" && mkdir -p "$2" && mount -t tmpfs none "$2" && shift 2 && exec "$@""#;

/// Runs `program` as on a machine that never built it.
fn elsewhere(sandbox: &Sandbox, program: &Path, args: &[&str]) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", HIDE, "sh"]).arg(checkout()).arg(env!("EDGELAB_CACHE"));
    command.arg(program).args(args).current_dir(sandbox.path());
    command.env_clear().env("PATH", "/usr/bin:/bin").env("EDGELAB_RUN_DIR", sandbox.run_dir());
    command
}

#[track_caller]
fn ok(sandbox: &Sandbox, program: &Path, args: &[&str]) -> String {
    succeeded(elsewhere(sandbox, program, args).output().unwrap())
}

#[test]
#[ignore = "needs root"]
fn the_tarball_runs_a_lab_and_an_experiment_by_itself() {
    let sandbox = Sandbox::new();
    let tree = sandbox.path().join("moved here");
    fs::rename(unpack(&sandbox), &tree).unwrap();
    let edgelab = tree.join("bin/edgelab");
    assert_eq!(have_checks(&tree.join("bin")), [false; 2], "the tests' programs must not ship");
    assert_eq!(ok(&sandbox, Path::new("find"), &[checkout().to_str().unwrap(), "-type", "f"]), "");

    ok(&sandbox, &edgelab, &["up", "tiny", "--backend", "netns"]);
    let page = ok(&sandbox, &edgelab, &["exec", "paris", "--", "curl", "-sS", "https://hello.edge.test/"]);
    assert!(page.contains("Hello from LHR"), "{page}");
    // It is beside the shipped Workers, and needs what they do.
    let driver = tree.join("share/edgelab/workers/driver");
    fs::create_dir(&driver).unwrap();
    fs::write(driver.join("wrangler.toml"), "main = 'index.js'\ncompatibility_flags = ['nodejs_compat']").unwrap();
    fs::write(driver.join("index.js"), "import postgres from 'postgres'; export default { fetch: postgres };").unwrap();
    ok(&sandbox, &edgelab, &["deploy", driver.to_str().unwrap()]);
    ok(&sandbox, &edgelab, &["down"]);

    ok(&sandbox, &edgelab, &["check", "pop-failover"]);
    // A busy machine can miss an expectation, which is no fault of the tarball's. Nor is a late trial worth repeating.
    let shipped = fs::read_to_string(tree.join("share/edgelab/experiments/pop-failover.yaml")).unwrap();
    sandbox.write("once.yaml", shipped.replace("trials: 3", "tolerance: { p99: 10s, max: 10s }"));
    let args = ["run", "once.yaml", "--backend", "netns", "--out", "out"];
    let run = elsewhere(&sandbox, &edgelab, &args).output().unwrap();
    let summary = fs::read(sandbox.path().join("out/summary.json")).unwrap_or_else(|_| panic!("{run:?}"));
    let summary: Value = serde_json::from_slice(&summary).unwrap();
    assert_eq!(summary["valid"], true, "{run:?}");
    let met = summary["expectations"].as_array().unwrap().iter().all(|verdict| verdict["met"] == true);
    assert_eq!(run.status.success(), met, "{run:?}");
    let outages = summary["outages"].as_array().unwrap().iter();
    let moved = outages.filter(|row| row["client"] == "paris" && row["probe"] == "ping" && row["to_pop"] == "iad");
    assert_eq!(moved.count(), 1, "{summary:#}");

    sandbox.write("worker.ts", "export const answer: number = 42;");
    assert!(ok(&sandbox, &tree.join("lib/edgelab/esbuild"), &["worker.ts"]).contains("answer = 42"));
    for (file, credited) in [
        ("edgelab.txt", "the edgelab authors"),
        ("cities.txt", "MIT"),
        ("libraries.txt", "Node.js is licensed"),
        ("libraries.txt", "GCC RUNTIME LIBRARY EXCEPTION"),
        ("npm.txt", "\npostgres "),
        ("crates.txt", "\nquinn "),
        ("crates.txt", "\naya-ebpf "),
    ] {
        let text = fs::read_to_string(tree.join("share/edgelab/licences").join(file)).unwrap();
        assert!(text.contains(credited), "{file} lacks {credited}");
    }

    // Nor does it look in the toolchain when there is one.
    for program in ["bin/edgelab", "bin/edge-node"] {
        let mut command = Command::new(tree.join(program));
        let output = command.arg("--version").env_clear().env("LD_DEBUG", "libs").output().unwrap();
        let searched = String::from_utf8_lossy(&output.stderr);
        assert!(searched.contains("lib/edgelab") && !searched.contains(env!("EDGELAB_CACHE")), "{searched}");
    }
}

#[test]
#[ignore = "needs root"]
fn installing_again_spares_a_running_lab_and_other_peoples_files() {
    let sandbox = Sandbox::new();
    let tree = unpack(&sandbox);
    let install = |prefix| elsewhere(&sandbox, &tree.join("install"), &[prefix]).env("DESTDIR", "a stage").output();
    let prefix = sandbox.path().join("a stage/my tools");
    let edgelab = prefix.join("bin/edgelab");
    fs::write(tree.join("lib/edgelab/libold.so"), "").unwrap();
    succeeded(install("/my tools").unwrap());
    assert!(prefix.join("lib/edgelab/libold.so").exists());
    fs::write(prefix.join("share/edgelab/examples/mine.yaml"), "").unwrap();
    ok(&sandbox, &edgelab, &["up", "tiny", "--backend", "netns"]);

    // The next release drops a library, and has other programs.
    fs::remove_file(tree.join("lib/edgelab/libold.so")).unwrap();
    for program in ["bin/edgelab", "bin/edge-node"].map(|program| tree.join(program)) {
        fs::write(&program, [fs::read(&program).unwrap(), vec![0]].concat()).unwrap();
    }
    let before = fs::metadata(&edgelab).unwrap().size();
    succeeded(install("/my tools").unwrap());
    assert_eq!(fs::metadata(&edgelab).unwrap().size(), before + 1);
    assert!(!prefix.join("lib/edgelab/libold.so").exists());
    assert!(prefix.join("share/edgelab/examples/mine.yaml").exists());
    assert!(ok(&sandbox, &edgelab, &["request", "boston", "https://hello.edge.test/"]).contains("Hello from IAD"));

    for (prefix, cause) in [("", "name one folder"), ("/my tools/bin/edgelab", "is not a folder")] {
        let refusal = install(prefix).unwrap();
        assert!(refusal.status.code() == Some(2) && String::from_utf8_lossy(&refusal.stderr).contains(cause));
    }
}

#[test]
fn completions_offer_the_public_commands_only() {
    let sandbox = Sandbox::without_root();
    for shell in ["bash", "zsh", "fish"] {
        let script = sandbox.ok(&["completions", shell]);
        assert!(script.contains("catchment") && !script.contains("keeper"), "{script}");
    }
    sandbox.write("edgelab.bash", sandbox.ok(&["completions", "bash"]));
    let complete = r#". ./edgelab.bash; COMP_WORDS=(edgelab pr); COMP_CWORD=1; _edgelab edgelab pr edgelab; echo "${COMPREPLY[@]}""#;
    let offered = Command::new("bash").args(["-c", complete]).current_dir(sandbox.path()).output().unwrap();
    assert_eq!(succeeded(offered), "predict promote\n");
    assert!(sandbox.fails(2, &["completions", "bsah"]).contains("bash"));
}
