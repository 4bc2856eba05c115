//! The users that a lab's processes run as, and how root works on files that one of them controls.
//!
//! They are numbers, since a container's image need not have a password file. Neither Debian nor systemd gives out
//! those from [`FIRST_SERVICE`] up to [`NOBODY`]. Each has a group of the same number.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, chown};
use std::path::{Path, PathBuf};

use nix::libc::{O_NOFOLLOW, O_PATH};
use nix::unistd::{setfsgid, setfsuid};

/// Each service of the user's own has the next number.
pub const FIRST_SERVICE: u32 = 65520;
pub const BIRD: u32 = 65532;
/// The core's stores, which run Workers' SQL.
pub const STORES: u32 = 65533;
/// The serving processes, D1's replicas and PostgreSQL.
pub const NOBODY: u32 = 65534;

/// Has root do `work` with a user's rights to files, so that a link of theirs leads only where they could go.
/// It changes this thread alone.
pub fn with_file_rights<T>(uid: u32, gid: u32, work: impl FnOnce() -> T) -> T {
    let (own_gid, own_uid) = (setfsgid(gid.into()), setfsuid(uid.into()));
    let outcome = work();
    setfsuid(own_uid);
    setfsgid(own_gid);
    outcome
}

/// A file or folder, held so that no renaming can put another in its place.
pub struct Pinned(File);

impl Pinned {
    /// If `path` ends in a link, this is the link itself.
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options().read(true).custom_flags(O_PATH | O_NOFOLLOW).open(path).map(Self)
    }

    /// A folder in this one, made if it is missing.
    pub fn folder(&self, name: &str) -> io::Result<Self> {
        let path = self.path().join(name);
        match fs::create_dir(&path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
        let folder = Self::open(&path)?;
        if folder.metadata()?.is_dir() { Ok(folder) } else { Err(ErrorKind::NotADirectory.into()) }
    }

    /// Leads to it for as long as it is held.
    pub fn path(&self) -> PathBuf {
        Path::new("/proc/self/fd").join(self.0.as_raw_fd().to_string())
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.0.metadata()
    }

    /// Gives it, and all that is in it, to a user. `owner` controls the tree, and may have linked to anything from it.
    /// So only what is theirs or the lab's changes hands, and a file of root's only if it has no other name.
    pub fn give(&self, owner: u32, (uid, gid): (u32, u32)) -> io::Result<()> {
        let found = self.metadata()?;
        let has_one_name = found.is_dir() || found.nlink() == 1;
        let is_theirs = [owner, STORES, NOBODY].contains(&found.uid()) || (found.uid() == 0 && has_one_name);
        if !is_theirs || found.is_symlink() {
            return Ok(());
        }
        if found.is_dir() {
            self.entries(|_| true)?.try_for_each(|entry| entry?.give(owner, (uid, gid)))?;
        }
        chown(self.path(), Some(uid), Some(gid))
    }

    /// What is in this folder, of a name that is `wanted`. One that goes meanwhile is left out.
    pub fn entries(&self, wanted: impl Fn(&Path) -> bool) -> io::Result<impl Iterator<Item = io::Result<Self>>> {
        let paths = fs::read_dir(self.path())?.flatten().map(|entry| entry.path()).filter(move |path| wanted(path));
        Ok(paths
            .map(|path| Self::open(&path))
            .filter(|entry| !matches!(entry, Err(e) if e.kind() == ErrorKind::NotFound)))
    }
}
