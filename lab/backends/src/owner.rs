//! Root makes the lab; the user owns it.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::lchown;
use std::path::Path;

use nix::errno::Errno;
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

    /// Lets the owner read a folder of root's and all that is later made in it, but change nothing. Nobody else may enter.
    #[allow(unsafe_code)]
    pub(crate) fn admit_to(self, folder: &Path) -> io::Result<()> {
        // An access list as Linux stores it (acl(5)): a version, then each entry's kind, rights and user.
        let (version, read_and_enter, anyone) = (2_u32, 0o5, u32::MAX);
        let entries: [(u16, u16, u32); 5] = [
            (0x01, 0o7, anyone),              // user::rwx
            (0x02, read_and_enter, self.uid), // user:OWNER:r-x
            (0x04, 0, anyone),                // group::---
            (0x10, read_and_enter, anyone),   // mask::r-x
            (0x20, 0, anyone),                // other::---
        ];
        let mut list = version.to_le_bytes().to_vec();
        for (kind, rights, user) in entries {
            list.extend([&kind.to_le_bytes()[..], &rights.to_le_bytes(), &user.to_le_bytes()].concat());
        }
        let folder = File::open(folder)?;
        for name in [c"system.posix_acl_access", c"system.posix_acl_default"] {
            // SAFETY: the name ends in a zero, and the kernel only reads as many bytes as the list has.
            Errno::result(unsafe {
                libc::fsetxattr(folder.as_raw_fd(), name.as_ptr(), list.as_ptr().cast(), list.len(), 0)
            })?;
        }
        Ok(())
    }

    /// Makes a folder and its missing parents. Those that it makes are the owner's.
    pub fn create_dir_all(self, path: &Path) -> io::Result<()> {
        let missing: Vec<&Path> = path.ancestors().take_while(|p| !p.as_os_str().is_empty() && !p.exists()).collect();
        fs::create_dir_all(path)?;
        missing.into_iter().try_for_each(|folder| self.adopt(folder))
    }
}
