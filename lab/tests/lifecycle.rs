//! Labs come and go, and leave nothing behind.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::{EDGELAB, Sandbox, eventually, succeeded};

const TINY: &str = include_str!("../../topology/examples/tiny.yaml");

/// The host's mounts, interfaces and pinned objects.
fn host() -> [String; 3] {
    let names = |folder| {
        format!("{:?}", fs::read_dir(folder).unwrap().map(|e| e.unwrap().file_name()).collect::<BTreeSet<_>>())
    };
    [fs::read_to_string("/proc/self/mounts").unwrap(), names("/sys/class/net"), names("/sys/fs/bpf")]
}

fn namespace_of(pid: impl std::fmt::Display) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/ns/net")).ok()
}

#[track_caller]
fn assert_clean(sandbox: &Sandbox, before: &[String; 3]) {
    assert_eq!(sandbox.processes(), []);
    assert_eq!(fs::read_dir(sandbox.run_dir()).into_iter().flatten().count(), 0);
    assert_eq!(&host(), before);
}

#[test]
#[ignore = "needs root"]
fn down_leaves_nothing_even_without_the_topology_file() {
    let (sandbox, before) = (Sandbox::new(), host());
    sandbox.write("mine.yaml", TINY);
    sandbox.ok(&["up", "mine.yaml", "--backend", "netns"]);
    assert_eq!(host(), before, "a running lab does not show on the host either");
    assert!(sandbox.ok(&["up", "mine.yaml", "--backend", "netns"]).contains("already up"));
    sandbox.write("mine.yaml", TINY.replace("servers: 3", "servers: 2"));
    assert!(sandbox.fails(1, &["up", "mine.yaml"]).contains("another topology"));
    fs::remove_file(sandbox.path().join("mine.yaml")).unwrap();

    let namespaces: BTreeSet<_> = sandbox.processes().iter().filter_map(|(pid, _)| namespace_of(pid)).collect();
    assert_eq!(namespaces.len(), 13, "one for each node, and the keeper's");
    sandbox.ok(&["down"]);
    assert_clean(&sandbox, &before);
    let mut in_use = fs::read_dir("/proc").unwrap().filter_map(|entry| namespace_of(entry.ok()?.file_name().display()));
    assert!(!in_use.any(|namespace| namespaces.contains(&namespace)));
    sandbox.ok(&["down"]);
    sandbox.ok(&["down", "tiny"]);
}

#[test]
#[ignore = "needs root"]
fn down_cleans_up_after_an_up_that_was_killed_at_any_step() {
    let (sandbox, before) = (Sandbox::new(), host());
    for step in [
        "",
        "lab.json",
        "plan.json",
        "keeper.lock",
        "nodes/lhr/init.sock",
        "nodes/lhr/bird.sock",
        "nodes/lhr-1/agent.sock",
    ] {
        let mut up = sandbox.command(&["up", "tiny", "--backend", "netns"]).stderr(Stdio::null()).spawn().unwrap();
        // No pause between looks: the first steps take less than a millisecond.
        while !sandbox.run_dir().join("tiny").join(step).exists() {
            assert!(up.try_wait().unwrap().is_none(), "`up` ended before {step}");
        }
        up.kill().unwrap();
        up.wait().unwrap();
        sandbox.ok(&["down"]);
        assert_clean(&sandbox, &before);
    }
}

#[test]
#[ignore = "needs root"]
fn an_interrupted_up_removes_its_own_lab() {
    let (sandbox, before) = (Sandbox::new(), host());
    let mut up = sandbox.command(&["up", "world", "--backend", "netns"]).stderr(Stdio::null()).spawn().unwrap();
    eventually("the keeper runs", || sandbox.run_dir().join("world/keeper.lock").exists());
    kill(Pid::from_raw(up.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(up.wait().unwrap().code(), Some(1));
    assert_clean(&sandbox, &before);
}

#[test]
#[ignore = "needs root"]
fn stale_state_is_named_replaced_and_removed() {
    let (sandbox, before) = (Sandbox::with_lab("tiny"), host());
    // As after a reboot that kept the folder: the files are there, and no process is.
    let lose_power = || {
        let (keeper, _) = sandbox.processes().into_iter().find(|(_, line)| line.contains(" keeper ")).unwrap();
        kill(Pid::from_raw(keeper), Signal::SIGKILL).unwrap();
        eventually("the lab is dead", || {
            sandbox.processes().is_empty() && sandbox.json(&["status"])[0]["state"] == "stale"
        });
    };
    lose_power();
    assert!(sandbox.fails(1, &["catchment"]).contains("no lab is up"));
    sandbox.ok(&["up", "tiny", "--backend", "netns"]);
    assert_eq!(sandbox.pop_of("paris").unwrap(), "lhr");
    lose_power();
    sandbox.ok(&["down"]);
    assert_clean(&sandbox, &before);
}

#[test]
#[ignore = "needs root"]
fn three_ups_make_one_lab_which_says_why_when_it_stops() {
    let sandbox = Sandbox::new();
    let up = |_| sandbox.command(&["up", "tiny", "--backend", "netns"]).stdout(Stdio::piped()).spawn().unwrap();
    let said = [1, 2, 3].map(up).map(|up| succeeded(up.wait_with_output().unwrap()));
    assert_eq!(said.iter().filter(|said| said.contains("is already up")).count(), 2, "{said:?}");

    let (init, _) =
        sandbox.processes().into_iter().find(|(_, line)| line.contains(" init ") && line.contains("lhr-2")).unwrap();
    kill(Pid::from_raw(init), Signal::SIGKILL).unwrap();
    eventually("the lab has stopped", || sandbox.json(&["status"])[0]["state"] == "stale");
    let cause = "the init of lhr-2 was ended by SIGKILL";
    assert!(sandbox.ok(&["status"]).contains(cause));
    assert!(sandbox.ok(&["logs", "lhr-2"]).contains(cause));
    assert!(String::from_utf8_lossy(&sandbox.run(&["logs", "lhr"]).stderr).contains(cause));
    assert!(sandbox.fails(1, &["catchment"]).contains(cause));
}

#[test]
#[ignore = "needs root"]
fn two_labs_run_side_by_side() {
    let sandbox = Sandbox::with_lab("tiny");
    sandbox.ok(&["up", "tiny", "--lab", "twin", "--backend", "netns"]);
    assert!(sandbox.fails(2, &["catchment"]).contains("tiny, twin"));
    sandbox.fails(2, &["down"]);

    sandbox.ok(&["--lab", "twin", "fault", "withdraw", "lhr"]);
    eventually("the twin fails over", || sandbox.json(&["--lab", "twin", "catchment"])[0]["pop"] == "iad");
    let first = succeeded(sandbox.command(&["catchment"]).env("EDGELAB_LAB", "tiny").output().unwrap());
    assert!(first.contains("lhr"), "{first}");
    sandbox.ok(&["down", "twin"]);
    assert_eq!(sandbox.pop_of("paris").unwrap(), "lhr");
}

#[test]
#[ignore = "needs root"]
fn a_node_that_fails_to_start_is_named_with_its_log() {
    let (sandbox, before) = (Sandbox::new(), host());
    sandbox.write("broken.js", "export default {\n  fetch( {\n");
    sandbox.write(
        "lab.yaml",
        format!(
            "{TINY}\norigins:\n  shop: {{ at: iad, transit: [atlantic], hosts: [shop.test], worker: broken.js }}\n"
        ),
    );
    let error = sandbox.fails(1, &["up", "lab.yaml", "--backend", "netns"]);
    assert!(error.contains("shop failed to start") && error.contains("SyntaxError"), "{error}");
    assert_clean(&sandbox, &before);
}

#[test]
#[ignore = "needs root"]
fn the_user_behind_sudo_owns_the_lab_and_nobody_else_can_use_it() {
    const USER: u32 = 61_001;
    const STRANGER: u32 = 61_002;
    let sandbox = Sandbox::new();
    fs::set_permissions(sandbox.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let home = sandbox.path().join("home");
    fs::create_dir(&home).unwrap();
    fs::set_permissions(&home, fs::Permissions::from_mode(0o700)).unwrap();
    for (folder, program) in [(&*home, "edgelab"), (&home, "edge-node"), (sandbox.path(), "edgelab")] {
        fs::copy(Path::new(EDGELAB).with_file_name(program), folder.join(program)).unwrap();
        chown(folder.join(program), Some(USER), Some(USER)).unwrap();
    }
    chown(&home, Some(USER), Some(USER)).unwrap();

    let edgelab = |folder: &Path, args: &[&str]| {
        let mut command = Command::new(folder.join("edgelab"));
        command
            .args(args)
            .current_dir(folder)
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("EDGELAB_RUN_DIR", sandbox.run_dir());
        command
    };
    let sudo = |args: &[&str]| {
        succeeded(
            edgelab(&home, args).envs(["SUDO_UID", "SUDO_GID"].map(|name| (name, USER.to_string()))).output().unwrap(),
        )
    };
    let user = |args: &[&str]| edgelab(&home, args).uid(USER).gid(USER).output().unwrap();

    assert!(String::from_utf8_lossy(&user(&["up", "tiny"]).stderr).contains("needs root"));
    sudo(&["up", "tiny", "--backend", "netns"]);
    assert!(succeeded(user(&["catchment"])).contains("lhr"));
    succeeded(user(&["fault", "withdraw", "lhr-1"]));
    succeeded(user(&["logs", "lhr-1"]));
    assert_eq!(succeeded(user(&["exec", "lhr", "--", "sh", "-c", "id -u; id -G"])), format!("{USER}\n{USER}\n"));
    succeeded(user(&["exec", "paris", "--", "curl", "-sS", "-o", "page", "https://hello.edge.test/"]));

    let mut stranger = edgelab(sandbox.path(), &["--lab", "tiny", "exec", "paris", "--", "true"]);
    let refusal = stranger.uid(STRANGER).gid(STRANGER).output().unwrap();
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("belongs to another user"));

    sudo(&["down"]);
    let owners: Vec<u32> = fs::read_dir(&home).unwrap().map(|entry| entry.unwrap().metadata().unwrap().uid()).collect();
    assert_eq!(owners, [USER; 3]);
}

#[test]
#[ignore = "needs root"]
fn a_generated_world_comes_up_and_one_too_large_is_refused_before_it_starts() {
    let sandbox = Sandbox::new();
    let huge = sandbox.ok(&["generate", "--pops", "512", "--servers", "32"]);
    sandbox.write("huge.yaml", huge + "bfd: { interval: 10ms }\n");
    let refusal = sandbox.fails(1, &["up", "huge.yaml"]);
    assert!(refusal.contains("too large for this machine") && refusal.contains("raise `bfd.interval`"), "{refusal}");
    assert!(!sandbox.run_dir().exists());

    sandbox.write("small.yaml", sandbox.ok(&["generate", "--pops", "5"]));
    sandbox.ok(&["up", "small.yaml"]);
    let pops =
        |rows: serde_json::Value| rows.as_array().unwrap().iter().map(|row| row["pop"].clone()).collect::<Vec<_>>();
    assert_eq!(pops(sandbox.json(&["catchment"])), pops(sandbox.json(&["predict", "small.yaml"])));
}

#[test]
#[ignore = "needs root"]
fn doctor_tries_bfd_intervals_from_the_shortest_and_removes_its_labs() {
    let (sandbox, before) = (Sandbox::new(), host());
    let found = sandbox.json(&["doctor", "--timing", "tiny"]);
    let attempts = found["attempts"].as_array().unwrap();
    let (last, earlier) = attempts.split_last().unwrap();
    assert_eq!((&attempts[0]["interval_ms"], &last["interval_ms"]), (&10.into(), &found["lowest_interval_ms"]));
    assert!(earlier.iter().all(|attempt| attempt["sustained"] == false), "{found}");
    assert_clean(&sandbox, &before);
}
