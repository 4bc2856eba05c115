//! Root makes the lab; the user owns it.

use std::fs;
use std::io;
use std::os::unix::fs::lchown;
use std::path::Path;

use nix::unistd::{getegid, geteuid};

/// The user who called sudo, or else the user of this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    pub uid: u32,
    pub gid: u32,
}

impl Owner {
    pub fn of_this_process() -> Self {
        let id = |variable| std::env::var(variable).ok()?.parse().ok();
        match (id("SUDO_UID"), id("SUDO_GID")) {
            (Some(uid), Some(gid)) if geteuid().is_root() => Self { uid, gid },
            _ => Self { uid: geteuid().as_raw(), gid: getegid().as_raw() },
        }
    }

    /// Gives the owner one file or folder.
    pub fn adopt(self, path: &Path) -> io::Result<()> {
        lchown(path, Some(self.uid), Some(self.gid))
    }

    /// Makes a folder and its missing parents. Those that it makes are the owner's.
    pub fn create_dir_all(self, path: &Path) -> io::Result<()> {
        let missing: Vec<&Path> = path.ancestors().take_while(|p| !p.as_os_str().is_empty() && !p.exists()).collect();
        fs::create_dir_all(path)?;
        missing.into_iter().try_for_each(|folder| self.adopt(folder))
    }
}
