//! A lab's owner gains no rights by it, and no user can stand in another's way.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use edgelab_state::users;

use crate::harness::{EDGELAB, Sandbox, eventually, succeeded};

const STUDENT: u32 = 61_001;
const STRANGER: u32 = 61_002;
const SECRET: &str = "only root may read this";

const NETWORK: &str = "
version: 1
name: class
transits:
  europe: { sites: [lhr] }
pops:
  lhr: { servers: 1, transit: [europe] }
clients:
  london: { at: lhr, transit: [europe] }
";
const DATABASE: &str = "
origins:
  shop: { at: lhr, transit: [europe], hosts: [db.test], postgres: { database: shop, user: shop, password: shop } }
";

/// A machine with a student's home, and a folder that only root can enter.
struct Classroom(Sandbox);

impl Classroom {
    fn new() -> Self {
        let room = Self(Sandbox::new());
        for (folder, mode) in [("", 0o755), ("home", 0o700), ("vault", 0o700)] {
            fs::create_dir_all(room.path(folder)).unwrap();
            fs::set_permissions(room.path(folder), Permissions::from_mode(mode)).unwrap();
        }
        chown(room.path("home"), Some(STUDENT), Some(STUDENT)).unwrap();
        room.0.write("vault/secret", SECRET);
        room.0.write("vault/class.yaml", NETWORK);
        // The build's folder may be closed to other users.
        fs::copy(EDGELAB, room.path("edgelab")).unwrap();
        room
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    /// A command of the lecturer's, for the student's lab.
    fn lecturer(&self, args: &[&str]) -> Output {
        let student = ["SUDO_UID", "SUDO_GID"].map(|name| (name, STUDENT.to_string()));
        self.0.command(args).envs(student).output().unwrap()
    }

    fn shell(&self, user: u32, script: &str) -> Output {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.0.path()).uid(user).gid(user).stdin(Stdio::null()).env_clear();
        shell.env("PATH", format!("{}:/usr/bin:/bin", self.0.path().display()));
        shell.env("EDGELAB_RUN_DIR", self.0.run_dir()).output().unwrap()
    }

    #[track_caller]
    fn student(&self, script: &str) -> String {
        succeeded(self.shell(STUDENT, script))
    }

    #[track_caller]
    fn assert_vault_untouched(&self) {
        let files = fs::read_dir(self.path("vault")).unwrap().map(|entry| entry.unwrap().path());
        let owners = Vec::from_iter(files.chain([self.path("vault")]).map(|path| path.metadata().unwrap().uid()));
        assert_eq!(owners, [0; 3]);
        assert_eq!(fs::read_to_string(self.path("vault/secret")).unwrap(), SECRET);
    }
}

#[track_caller]
fn refusal(output: Output) -> String {
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(!output.status.success() && !said.contains(SECRET), "{said}");
    said
}

#[test]
#[ignore = "needs root"]
fn a_student_uses_the_lab_and_gains_nothing_by_it() {
    let room = Classroom::new();
    succeeded(room.lecturer(&["up", "vault/class.yaml", "--backend", "netns"]));
    room.student("edgelab fault drain lhr-1; edgelab fault restore lhr-1; edgelab logs core; edgelab routes lhr");
    room.student("edgelab kv put notes a b");
    assert_eq!(room.student("wc -l <run/class/faults.jsonl"), "2\n");
    let theirs = room.student("find run/class ! -type s ! -type l '(' -writable -o -user $(id -u) ')'");
    assert_eq!(theirs, "");
    assert!(refusal(room.shell(STRANGER, "cat run/class/plan.json")).contains("Permission denied"));

    fs::copy("/usr/bin/id", room.path("home/id")).unwrap();
    fs::set_permissions(room.path("home/id"), Permissions::from_mode(0o4755)).unwrap();
    assert_eq!(room.student("edgelab exec london -- home/id -u"), format!("{STUDENT}\n"));

    // `exec` covers /etc/hosts with a file of the state folder that its caller names.
    let forged = "mkdir -p home/run/class/etc; cd home/run/class; lab=$EDGELAB_RUN_DIR/class
        ln -s $lab/plan.json $lab/nodes $lab/alive.lock .; cp $lab/etc/* etc; ln -sf $lab/../../vault/secret etc/hosts
        EDGELAB_RUN_DIR=$PWD/.. edgelab exec london -- cat /etc/hosts";
    assert!(refusal(room.shell(STUDENT, forged)).contains("cannot cover /etc/hosts"));

    let processes = room.0.processes();
    // NET_BIND_SERVICE, NET_BROADCAST, NET_ADMIN and NET_RAW; and nothing.
    for (name, count, user, capabilities) in [("bird ", 3, users::BIRD, 0x3c00), (" core-stores ", 1, users::STORES, 0)]
    {
        let pids = Vec::from_iter(processes.iter().filter(|(_, line)| line.contains(name)).map(|(pid, _)| pid));
        assert!(pids.len() >= count, "{name}: {processes:#?}");
        for pid in pids {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
            let ids = format!("{user}\t{user}\t{user}\t{user}");
            for line in
                [&format!("Uid:\t{ids}\nGid:\t{ids}"), &format!("CapPrm:\t{capabilities:016x}"), "NoNewPrivs:\t1"]
            {
                assert!(status.contains(line), "{name} lacks {line}: {status}");
            }
            if user == users::STORES {
                assert_eq!(fs::read_link(format!("/proc/{pid}/root")).unwrap(), room.path("run.data/class"));
            }
        }
    }

    // Whoever can read a file can lock it.
    let files = ["run", "run/class", "run/class/alive.lock", "run/class/nodes/wire", "run/class/nodes/wire/alive.lock"];
    let _locked = files.map(|path| File::open(room.path(path)).inspect(|file| file.lock().unwrap()).unwrap());
    succeeded(room.lecturer(&["down"]));
    assert_eq!(room.student("find run.data/class ! -user $(id -u); stat -c %a run.data/class"), "700\n");
    succeeded(room.lecturer(&["up", "vault/class.yaml", "--backend", "netns"]));
    assert_eq!(room.student("edgelab kv get notes a").trim_end(), "b");
}

#[test]
#[ignore = "needs root"]
fn root_follows_no_link_that_the_student_leaves() {
    let room = Classroom::new();
    room.0.write("home/class.yaml", NETWORK.replace("servers: 1,", "servers: 1, bird: lhr.conf,"));
    room.student("ln -s ../vault/secret home/lhr.conf");
    assert!(refusal(room.lecturer(&["up", "home/class.yaml"])).contains("Permission denied"));
    room.student("rm home/lhr.conf; echo \"log \\\"$PWD/vault/log\\\" all;\" >home/lhr.conf");
    assert!(refusal(room.lecturer(&["up", "home/class.yaml", "--backend", "netns"])).contains("Permission denied"));

    let data = room.path("run.data/class");
    room.0.write("shop.yaml", [NETWORK, DATABASE].concat());
    for (link, target, cause) in [
        ("lock", "vault/new", "symbolic links"),
        ("format.json", "vault/secret", "symbolic links"),
        ("postgres", "vault", "not a directory"),
        ("postgres/shop", "vault", "not a directory"),
        ("postgres/shop/made.part", "vault/secret", "Permission denied"),
        ("kv", "vault", "cannot open its folder kv/"),
    ] {
        fs::remove_dir_all(&data).ok();
        fs::create_dir_all(data.join(link).parent().unwrap()).unwrap();
        symlink(room.path(target), data.join(link)).unwrap();
        fs::hard_link(room.path("vault/secret"), data.join("second-name")).unwrap();
        if link != "format.json" {
            fs::write(data.join("format.json"), r#"{"version":1}"#).unwrap();
        }
        chown(&data, Some(STUDENT), Some(STUDENT)).unwrap();
        let up = room.lecturer(&["up", "shop.yaml", "--backend", "netns"]);
        if link == "kv" {
            succeeded(up);
            assert!(refusal(room.shell(STUDENT, "edgelab kv put notes a b")).contains(cause));
        } else {
            let said = refusal(up);
            assert!(said.contains(cause), "{link}: {said}");
        }
        succeeded(room.lecturer(&["down", "class"]));
        room.assert_vault_untouched();
    }
}

#[test]
#[ignore = "needs root"]
fn a_flood_of_lines_does_not_fill_the_run_folder() {
    let sandbox = Sandbox::new();
    let command = r#"[sh, -c, "seq -f 'line %g' 100000; exec sleep 1000"]"#;
    let service = format!("noisy: {{ command: {command}, tcp: [80], health: {{ command: 'true' }} }}");
    sandbox.write("class.yaml", format!("{NETWORK}workers: false\nservices:\n  {service}\n"));
    sandbox.ok(&["up", "class.yaml", "--backend", "netns"]);
    eventually("all is printed", || sandbox.ok(&["logs", "lhr-1"]).contains("line 100000\n"));
    let log = sandbox.run_dir().join("class/nodes/lhr-1/log");
    let is_short = |file: &Path| file.metadata().is_ok_and(|file| file.len() <= edgelab_state::log::MAX_BYTES);
    eventually("the log is cut", || is_short(&log) && is_short(&log.with_extension("old")));
    let lines = sandbox.ok(&["logs", "lhr-1"]);
    assert!(lines.contains("line 100000\n") && !lines.contains("line 1\n"));
}
