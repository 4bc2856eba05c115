//! Starting the containerlab program.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Child, Command};

use anyhow::{Context, Result, anyhow};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};

const NONE: Option<&str> = None;
/// How many of the process ids to come stay visible behind [`list_no_modules`].
const PIDS_AHEAD: u32 = 100_000;

/// Starts `command` in a network namespace of its own: containerlab makes each veth where it runs
/// before it moves the ends, and that must not be the host's network.
pub fn launch(mut command: Command) -> Result<Child> {
    command.env("CLAB_VERSION_CHECK", "disable");
    // Namespaces belong to a thread, so a short-lived one makes them and its child keeps them.
    let spawn = move || {
        unshare(CloneFlags::CLONE_NEWNET)?;
        if !Path::new("/proc/modules").exists() {
            list_no_modules()?;
        }
        command.spawn()
    };
    std::thread::spawn(spawn).join().map_err(|_| anyhow!("its thread failed"))?.context("cannot run containerlab")
}

/// Containerlab will not deploy without /proc/modules, which a kernel built without modules lacks,
/// as on many micro-VMs. Nothing can be added to procfs, so in a mount namespace of this thread's
/// own, /proc becomes a folder of links into the real one, beside an empty list of modules.
fn list_no_modules() -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWNS)?;
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?;
    mount(Some("tmpfs"), "/proc", Some("tmpfs"), MsFlags::empty(), NONE)?;
    let (proc, real) = (Path::new("/proc"), Path::new("/proc/.real"));
    fs::create_dir(real)?;
    mount(Some("proc"), real, Some("proc"), MsFlags::empty(), NONE)?;
    fs::write(proc.join("modules"), "")?;

    let pid_max: u32 = fs::read_to_string(real.join("sys/kernel/pid_max"))?.trim().parse().map_err(io::Error::other)?;
    let present = fs::read_dir(real)?.flatten().map(|entry| entry.file_name());
    let to_come = (0..PIDS_AHEAD.min(pid_max)).map(|n| ((std::process::id() + n) % pid_max).to_string().into());
    for name in present.chain(to_come) {
        match symlink(real.join(&name), proc.join(&name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            result => result?,
        }
    }
    Ok(())
}
