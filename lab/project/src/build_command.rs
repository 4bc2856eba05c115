//! A project's own build step, such as compiling Rust to Wasm.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use edgelab_topology::yaml::quote;
use nix::unistd::{User, geteuid};

use crate::{Error, Watched};

/// The config's `build`.
#[derive(Debug)]
pub struct BuildCommand {
    pub command: String,
    /// `FILE:LINE` of the command.
    pub place: String,
    pub cwd: PathBuf,
    pub watch_dirs: Vec<PathBuf>,
}

impl BuildCommand {
    pub fn run(&self, root: &Path, dev: bool, watched: &mut Watched) -> Result<(), Error> {
        if !dev {
            return self.run_once(root, "deploy");
        }
        let mut sources = Watched::default();
        self.watch_dirs.iter().for_each(|folder| sources.add_tree(&root.join(folder)));
        let mut outcome = self.run_once(root, "dev");
        // Either the user saved meanwhile, or the command writes among its own sources and would never rest.
        if sources.now() != sources {
            outcome = self.run_once(root, "dev");
            sources = Watched::default();
            self.watch_dirs.iter().for_each(|folder| sources.add_tree(&root.join(folder)));
        }
        watched.merge(sources);
        outcome
    }

    fn run_once(&self, root: &Path, purpose: &str) -> Result<(), Error> {
        let (place, command) = (&self.place, quote(&self.command));
        eprintln!("Running {command} ({place})");
        match self.status(root, purpose) {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(Error::BadInput(format!("{place}: {command} failed ({status})"))),
            Err(cause) => {
                Err(Error::BadInput(format!("{place}: cannot run {command} in {}: {cause}", self.cwd.display())))
            }
        }
    }

    fn status(&self, root: &Path, purpose: &str) -> io::Result<ExitStatus> {
        // It leads the command's process group, and ends it when its input closes: so also if we are killed.
        let mut guard =
            Command::new("sh").args(["-c", "read _; kill -KILL 0"]).stdin(Stdio::piped()).process_group(0).spawn()?;
        let mut path = root.join("node_modules/.bin:").into_os_string();
        path.push(std::env::var_os("PATH").unwrap_or_default());
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(&self.command).current_dir(root.join(&self.cwd)).process_group(guard.id().cast_signed());
        shell.env("PATH", path).env("WRANGLER_COMMAND", purpose).stdin(Stdio::null()).stdout(io::stderr());
        if std::env::var_os("SUDO_UID").is_some()
            && let Ok(Some(user)) = User::from_uid(geteuid())
        {
            shell.env("HOME", user.dir).env("USER", user.name);
        }
        let status = shell.status();
        guard.wait()?;
        status
    }
}
