//! Real labs for tests. Each test has a folder of labs to itself, and removes them however it ends.

// The benchmarks use only a part of this.
#![allow(dead_code)]

pub mod served;
pub mod tarball;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use edgelab_experiment::Awake;
use serde_json::Value;
use tempfile::TempDir;

pub const EDGELAB: &str = env!("CARGO_BIN_EXE_edgelab");

const TWO_POPS: &str = "
version: 1
name: tiny
transits:
  europe: { sites: [lhr, fra] }
pops:
  lhr: { servers: 1, transit: [europe] }
  fra: { servers: 1, transit: [europe] }
clients:
  london: { at: lhr, transit: [europe] }
";

/// Labs keep real time, so two tests must not share the machine.
static MACHINE: Mutex<()> = Mutex::new(());

pub struct Sandbox {
    folder: TempDir,
    /// Without it `--backend auto` means netns, and the user's own containers stay out of sight.
    docker: bool,
    _alone: Option<MutexGuard<'static, ()>>,
    /// In a VM whose processors sleep, many trials are disturbed, and repeating them is slow.
    _awake: Option<Awake>,
}

impl Sandbox {
    /// For commands that need no lab.
    pub fn without_root() -> Self {
        Self {
            folder: tempfile::Builder::new().prefix("edgelab-test-").tempdir().unwrap(),
            docker: false,
            _alone: None,
            _awake: None,
        }
    }

    pub fn new() -> Self {
        assert!(nix::unistd::geteuid().is_root(), "this test makes a real lab, so it needs root: run `make test`");
        let is_given = |flag| std::env::args().any(|argument| argument == flag);
        assert!(is_given("--ignored") || is_given("--bench"), "a lab's test must be marked and run as `ignored`");
        let mut sandbox = Self::without_root();
        sandbox._alone = Some(MACHINE.lock().unwrap_or_else(PoisonError::into_inner));
        // A benchmark takes the machine as a user finds it.
        if !is_given("--bench") {
            sandbox._awake = Awake::keep().ok();
        }
        sandbox
    }

    /// A sandbox whose commands can use containerlab.
    pub fn with_docker() -> Self {
        let mut sandbox = Self::new();
        sandbox.docker = true;
        let checks = sandbox.json(&["doctor"]);
        let check = checks.as_array().unwrap().iter().find(|check| check["name"] == "containerlab").unwrap();
        assert_eq!(check["status"], "ok", "this test needs containerlab and Docker, so run `make test`: {check}");
        sandbox
    }

    /// The names of the containers, running or not, of one containerlab lab.
    pub fn containers(&self, lab: &str) -> Vec<String> {
        let filter = format!("label=containerlab={lab}");
        let names =
            Command::new("docker").args(["ps", "--all", "--format", "{{.Names}}", "--filter", &filter]).output();
        succeeded(names.unwrap()).lines().map(str::to_owned).collect()
    }

    /// A sandbox with one lab up, from a file or a shipped name.
    pub fn with_lab(topology: &str) -> Self {
        let sandbox = Self::new();
        sandbox.ok(&["up", topology, "--backend", "netns"]);
        sandbox
    }

    /// Two PoPs of one server each, with these `storage` settings, and a project deployed on them.
    pub fn with_stores(storage: &str, config: &str, script: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("lab.yaml", format!("{TWO_POPS}storage: {storage}\n"));
        sandbox.write("wrangler.toml", config);
        sandbox.write("index.js", script);
        sandbox.ok(&["up", "lab.yaml", "--backend", "netns"]);
        sandbox.ok(&["deploy"]);
        sandbox
    }

    /// The working folder of every command.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Where its labs keep their state.
    pub fn run_dir(&self) -> PathBuf {
        self.path().join("run")
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path().join(name), contents).unwrap();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(EDGELAB);
        command.args(args).current_dir(self.path()).stdin(Stdio::null()).env("EDGELAB_RUN_DIR", self.run_dir());
        command.env("XDG_STATE_HOME", self.path().join("state"));
        if !self.docker {
            command.env("DOCKER_HOST", format!("unix://{}/no-docker.sock", self.path().display()));
        }
        command.env_remove("EDGELAB_LAB").env_remove("SUDO_UID").env_remove("SUDO_GID");
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        succeeded(self.run(args))
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[&["--json"], args].concat())).unwrap()
    }

    /// The standard error of a command that must exit with `status`.
    #[track_caller]
    pub fn fails(&self, status: i32, args: &[&str]) -> String {
        let output = self.run(args);
        let error = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(output.status.code(), Some(status), "edgelab {args:?}\n{error}");
        error
    }

    /// The PoP that answers a client now.
    pub fn pop_of(&self, client: &str) -> Option<String> {
        let rows = self.json(&["catchment"]);
        let row = rows.as_array().unwrap().iter().find(|row| row["client"] == client).unwrap();
        row["pop"].as_str().map(str::to_owned)
    }

    /// The id and command line of every process that names or works in this sandbox's labs.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let run_dir = self.run_dir().display().to_string();
        let describe = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let line = String::from_utf8_lossy(&fs::read(entry.path().join("cmdline")).ok()?).replace('\0', " ");
            let line = format!("{line}in {}", fs::read_link(entry.path().join("cwd")).ok()?.display());
            line.contains(&run_dir).then_some((pid, line))
        };
        fs::read_dir("/proc").unwrap().filter_map(|entry| describe(entry.ok()?)).collect()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        for lab in fs::read_dir(self.run_dir()).into_iter().flatten().flatten() {
            self.command(&["down"]).arg(lab.file_name()).output().ok();
        }
    }
}

/// Whether each program in `folder` was built with checks, which leave their messages in it.
pub fn have_checks(folder: &Path) -> [bool; 2] {
    let holds = |file| Command::new("grep").args(["-qF", "attempt to add with overflow"]).arg(file).status().unwrap();
    ["edgelab", "edge-node"].map(|program| holds(folder.join(program)).success())
}

#[track_caller]
pub fn succeeded(output: Output) -> String {
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{}\n{text}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    text
}

/// Waits until `condition` holds. The deadline only stops a broken test from hanging.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Says that a busy machine kept a test from judging something. `eprintln!` would be hidden when the test passes.
pub fn not_checked(why: &str) {
    std::io::stderr().write_all(format!("NOT CHECKED: {why}\n").as_bytes()).unwrap();
}
