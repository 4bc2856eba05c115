//! What the four stores have acknowledged is kept: through crashes, a full disk, and from one lab or `dev` to the next.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Stdio};

use nix::mount::{MsFlags, mount, umount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::harness::{Sandbox, eventually};

const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/apps/keeper");
const STORES: [&str; 4] = ["kv", "r2", "d1", "objects"];

const LAB: &str = "
version: 1
name: keep
storage: { kv_cache: 0s }
transits:
  atlantic: { sites: [lhr, fra] }
pops:
  lhr: { servers: 1, transit: [atlantic] }
  fra: { servers: 1, transit: [atlantic] }
clients:
  london: { at: lhr, transit: [atlantic] }
  mainz: { at: fra, transit: [atlantic] }
";

fn exchange(mut stream: impl Read + Write, line: &str) -> String {
    let mut response = String::new();
    stream.write_all(format!("{line} HTTP/1.0\r\nHost: any.test\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

/// `edgelab dev`, which is killed when this is dropped.
struct Dev(Child, String);

impl Dev {
    fn start(sandbox: &Sandbox, more: &[&str]) -> Self {
        for file in ["index.js", "wrangler.toml"] {
            sandbox.write(file, fs::read(Path::new(PROJECT).join(file)).unwrap());
        }
        let mut command = sandbox.command(&[&["--json", "dev", ".", "--listen", "127.0.0.1:0"], more].concat());
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let ready: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        std::thread::spawn(move || lines.count());
        Self(process, ready["address"].as_str().unwrap().to_owned())
    }

    fn ask_all(&self, what: &str) -> [String; 4] {
        STORES.map(|store| {
            let response = exchange(TcpStream::connect(&self.1).unwrap(), &format!("GET /{store}/{what}"));
            response.split_once("\r\n\r\n").unwrap().1.to_owned()
        })
    }

    fn stop(mut self) {
        kill(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGTERM).unwrap();
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Dev {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[test]
fn dev_keeps_data_in_the_project_or_in_a_folder_that_it_is_given() {
    let sandbox = Sandbox::without_root();
    let dev = Dev::start(&sandbox, &[]);
    assert_eq!(dev.ask_all("put/a"), ["ok"; 4]);
    dev.stop();
    assert_eq!(Dev::start(&sandbox, &[]).ask_all("get/a"), ["ok"; 4]);

    let again = ["dev", PROJECT, "--listen", "127.0.0.1:0", "--state", "data"];
    let dev = Dev::start(&sandbox, &["--state", "data"]);
    assert_eq!(dev.ask_all("get/a"), ["missing"; 4]);
    assert_eq!(dev.ask_all("put/a"), ["ok"; 4]);
    assert!(sandbox.fails(2, &again).contains("is in use"));
    drop(dev);
    assert_eq!(Dev::start(&sandbox, &["--state", "data"]).ask_all("get/a"), ["ok"; 4]);
    for folder in [".edgelab/state", "data", "data/kv"] {
        assert_eq!(sandbox.path().join(folder).metadata().unwrap().mode() & 0o777, 0o700, "{folder}");
    }

    sandbox.write("data/format.json", r#"{ "version": 99 }"#);
    assert!(sandbox.fails(2, &again).contains("format.json says that the data is in format 99"));
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_is_named_and_loses_nothing() {
    let sandbox = Sandbox::new();
    let (disk, none) = (sandbox.path().join("disk"), None::<&str>);
    fs::create_dir(&disk).unwrap();
    // The mount is seen by this thread and its children alone.
    unshare(CloneFlags::CLONE_NEWNS).unwrap();
    mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_SLAVE, none).unwrap();
    mount(Some("tmpfs"), &disk, Some("tmpfs"), MsFlags::empty(), Some("size=4m")).unwrap();
    let ballast = disk.join("ballast");
    let assert_full = |dev: &Dev, what| {
        fs::write(&ballast, vec![1; 5 << 20]).unwrap_err();
        let errors = dev.ask_all(what);
        assert!(errors.iter().all(|error| error.contains("disk") && error.contains("full")), "{errors:#?}");
    };

    let dev = Dev::start(&sandbox, &["--state", "disk"]);
    assert_full(&dev, "put/unopened");
    fs::remove_file(&ballast).unwrap();
    assert_eq!(dev.ask_all("put/a"), ["ok"; 4]);
    assert_full(&dev, "put/b");
    assert_eq!(dev.ask_all("get/a"), ["ok"; 4]);
    assert_eq!(dev.ask_all("get/b"), ["missing"; 4]);
    fs::remove_file(&ballast).unwrap();
    assert_eq!(dev.ask_all("put/c"), ["ok"; 4]);
    dev.stop();

    let dev = Dev::start(&sandbox, &["--state", "disk"]);
    assert_eq!(["get/a", "get/b", "get/c"].map(|what| dev.ask_all(what)), [["ok"; 4], ["missing"; 4], ["ok"; 4]]);
    dev.stop();
    umount(&disk).unwrap();
}

/// What the Worker says, or nothing if no server answers.
fn ask(lab: &Sandbox, client: &str, store: &str, what: &str) -> String {
    let output = lab.run(&["--json", "request", client, &format!("https://keeper.edge.test/{store}/{what}")]);
    serde_json::from_slice::<Value>(&output.stdout).unwrap_or_default()["body"].as_str().unwrap_or_default().into()
}

/// Errors may come first, while nodes find each other again, but a wrong answer may not.
#[track_caller]
fn all_come_to_say(lab: &Sandbox, client: &str, what: &str, expected: &str) {
    for store in STORES {
        let mut said = String::new();
        eventually(&format!("{store} answered {what}"), || {
            said = ask(lab, client, store, what);
            ["ok", "missing", "damaged"].contains(&&*said)
        });
        assert_eq!(said, expected, "{store}/{what}");
    }
}

#[test]
#[ignore = "needs root"]
fn a_labs_data_outlives_every_node_and_the_lab_until_it_is_deleted() {
    let lab = Sandbox::new();
    lab.write("keep.yaml", LAB);
    let up = || {
        let said = lab.ok(&["up", "keep.yaml", "--backend", "netns"]);
        lab.ok(&["deploy", PROJECT]);
        said
    };
    assert!(!up().contains("kept"));
    let data = fs::read_link(lab.run_dir().join("keep/data")).unwrap();
    let is_used = || Path::exists(&data.join("format.json"));
    let replicas = || lab.processes().iter().filter(|(_, line)| line.contains("edge-node replica")).count();
    assert_eq!((is_used(), replicas()), (false, 0), "stores that are not used cost nothing");
    assert_eq!(STORES.map(|store| ask(&lab, "london", store, "put/a")), ["ok"; 4]);
    assert_eq!(STORES.map(|store| ask(&lab, "mainz", store, "get/a")), ["ok"; 4]);
    eventually("each PoP has a replica", || replicas() == 2);

    lab.ok(&["fault", "freeze", "core"]);
    let error = ask(&lab, "mainz", "r2", "get/a");
    assert!(error.contains("core"), "{error}");
    for fault in [["crash", "core"], ["crash", "lhr"], ["restore", "core"]] {
        lab.ok(&[&["fault"], &fault[..]].concat());
    }
    all_come_to_say(&lab, "mainz", "get/a", "ok");
    all_come_to_say(&lab, "mainz", "put/b", "ok");

    let said = lab.ok(&["down"]);
    assert!(said.contains(&format!("kept in {}", data.display())), "{said}");
    assert!(lab.ok(&["down", "keep"]).contains("kept in"), "a `down` that finds no lab discards nothing");
    assert!(up().contains("the data that was kept"));
    all_come_to_say(&lab, "london", "get/a", "ok");
    all_come_to_say(&lab, "london", "get/b", "ok");

    let socket = UnixStream::connect(lab.run_dir().join("keep/nodes/core/stores.sock")).unwrap();
    assert!(exchange(socket, "POST /reset").contains("200 OK"));
    all_come_to_say(&lab, "london", "get/a", "missing");
    assert!(lab.ok(&["down", "--keep-data"]).contains("kept in"));
    assert!(lab.fails(2, &["down", "--delete-data"]).contains("name the lab"));
    assert!(lab.ok(&["down", "keep", "--delete-data"]).contains("is deleted"));
    assert!(!data.exists());
}
