//! Where a service of the user's own runs: as a user that nothing else is, with folders that nothing else sees.
//!
//! Mounts and the right to gain privileges belong to a thread, and its children inherit them. So each
//! service has a thread that sets these up once, and then starts the service and its checks.

use std::fs;
use std::io;
use std::net::IpAddr;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};
use edgelab_state::{StateDir, users};
use edgelab_topology::service::{self, PATH, Placeholders};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::{Child, Command};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// The folder that holds the service's own.
pub const PARENT: &str = "/run";
/// On the netns backend every server would otherwise share these, with the host too.
const SCRATCH: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
const CLEAR_INTERVAL: Duration = Duration::from_millis(10);

type Order = (Command, oneshot::Sender<io::Result<Child>>);

pub struct Sandbox {
    user: u32,
    placeholders: Placeholders,
    orders: mpsc::Sender<Order>,
}

impl Sandbox {
    /// `index` is the service's place among the server's commands.
    pub async fn make(
        state: &StateDir,
        command: &service::Command,
        index: usize,
        placeholders: Placeholders,
    ) -> Result<Self> {
        // The setting is the node's own, like its network.
        fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0").context("cannot open the low ports")?;
        let (user, folder) = (users::FIRST_SERVICE + index as u32, PathBuf::from(&placeholders.folder));
        let files = copies(state, command, &placeholders)?;
        let ((orders, inbox), (ready, is_ready)) = (mpsc::channel::<Order>(), oneshot::channel());
        let runtime = Handle::current();
        std::thread::Builder::new().name("sandbox".into()).spawn(move || {
            ready.send(move_in(&folder, user, files)).ok();
            let _entered = runtime.enter();
            for (mut command, child) in inbox {
                child.send(command.spawn()).ok();
            }
        })?;
        is_ready.await??;
        Ok(Self { user, placeholders, orders })
    }

    pub fn user(&self) -> u32 {
        self.user
    }

    /// The child stays in the agent's process group, so what crashes or freezes the agent does the same to it.
    /// It is told of these service `addresses`.
    pub async fn spawn(&self, words: &[String], addresses: &[IpAddr], stdout: Stdio, stderr: Stdio) -> Result<Child> {
        let placeholders = Placeholders { addresses: addresses.to_vec(), ..self.placeholders.clone() };
        let words = placeholders.fill_words(words);
        let (program, arguments) = words.split_first().context("the command is empty")?;
        let mut command = Command::new(program);
        command.args(arguments).uid(self.user).gid(self.user).kill_on_drop(true);
        command.env_clear().env("PATH", PATH).env("HOME", &self.placeholders.folder);
        command.envs(placeholders.variables()).stdin(Stdio::null()).stdout(stdout).stderr(stderr);
        let (reply, child) = oneshot::channel();
        self.orders.send((command, reply)).ok();
        child.await?.with_context(|| format!("cannot run {program}, which must be in `files` or open to every user"))
    }

    /// Returns once the user has no process left in this node.
    pub async fn clear(&self) -> Result<()> {
        loop {
            let entries = fs::read_dir("/proc")?.flatten();
            let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
            let killed = pids.filter(|&pid| self.runs(pid)).map(|pid| kill(Pid::from_raw(pid), Signal::SIGKILL));
            if killed.filter(Result::is_ok).count() == 0 {
                return Ok(());
            }
            tokio::time::sleep(CLEAR_INTERVAL).await;
        }
    }

    fn runs(&self, pid: i32) -> bool {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        status.contains(&format!("\nUid:\t{}\t", self.user)) && !status.contains("\nState:\tZ")
    }
}

/// This server's copy of each file, by its path in the service's folder.
fn copies(state: &StateDir, command: &service::Command, placeholders: &Placeholders) -> Result<Vec<(String, Vec<u8>)>> {
    let mut files = state.read_service_files()?;
    files.retain(|path, _| command.files.iter().any(|named| Path::new(path).starts_with(named)));
    let fill = |bytes| match String::from_utf8(bytes) {
        Ok(text) => placeholders.fill_text(&text).into(),
        Err(binary) => binary.into_bytes(),
    };
    let mut copies: Vec<_> = files.into_iter().map(|(path, bytes)| (path, fill(bytes))).collect();
    if command.tls {
        copies.push(("tls.pem".into(), fs::read(state.tls_certificate())?));
        copies.push(("tls.key".into(), fs::read(state.tls_key())?));
    }
    Ok(copies)
}

/// Gives this thread mounts of its own, and makes `folder` among them.
fn move_in(folder: &Path, user: u32, files: Vec<(String, Vec<u8>)>) -> Result<()> {
    const NONE: Option<&str> = None;
    unshare(CloneFlags::CLONE_NEWNS).context("cannot make a mount namespace")?;
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE).context("cannot keep mounts from the node")?;
    let scratch = SCRATCH.into_iter().filter(|path| Path::new(path).exists()).map(|path| (path, "mode=1777"));
    for (path, mode) in scratch.chain([(PARENT, "mode=755")]) {
        mount(Some("tmpfs"), path, Some("tmpfs"), MsFlags::MS_NOSUID | MsFlags::MS_NODEV, Some(mode))
            .with_context(|| format!("cannot mount a tmpfs on {path}"))?;
    }
    fs::create_dir(folder)?;
    chown(folder, Some(user), Some(user))?;
    for (path, contents) in files {
        let file = folder.join(&path);
        fs::create_dir_all(file.parent().unwrap_or(folder))?;
        fs::write(&file, &contents).with_context(|| format!("cannot write {path}"))?;
        if service::is_program(&contents) {
            fs::set_permissions(&file, fs::Permissions::from_mode(0o700))?;
        }
        file.ancestors().take_while(|&made| made != folder).try_for_each(|made| chown(made, Some(user), Some(user)))?;
    }
    std::env::set_current_dir(folder)?;
    prctl::set_no_new_privs().context("cannot renounce new privileges")
}
