//! The folder in which the stores keep their data: a lab's, or the one that `--state` names.
//!
//! ```text
//! format.json                  the version of all that is here
//! lock                         locked by the one process that serves the folder
//! commands.lock                commands with `--state` take turns on it
//! kv/  r2/  d1/  objects/      each appears when its store is first used
//! postgres/ORIGIN/             a PostgreSQL origin's cluster
//! stores.sock                  outside a lab, while a process serves the folder
//! ```
//!
//! A lab's folder stays its owner's, who can put anything in it at any time. So root follows no link in it.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::libc::{O_NOFOLLOW, O_NONBLOCK};
use nix::unistd::User;
use serde::{Deserialize, Serialize};
use tokio::net::UnixListener;

use crate::users::{Pinned, STORES};
use crate::{Error, Result, failed_to, unix};

/// Where commands reach the stores, in HTTP/1.1. A lab's is in the core's node folder.
pub const SOCKET: &str = "stores.sock";
/// UDP, on a node's own IPv4 address: where the stores call each other.
pub const PORT: u16 = 7101;
/// The folder of the PostgreSQL origins.
pub const POSTGRES: &str = "postgres";
/// In a PostgreSQL origin's folder: the seed that filled it.
pub const SEED: &str = "seed.sql";
/// An empty file, in a folder that a lesson's lab made.
pub const LESSON: &str = "lesson";

const FORMAT_FILE: &str = "format.json";
const LOCK_FILE: &str = "lock";
const VERSION: u32 = 1;
/// A command that serves the folder only for its own sake is soon done with it.
const LOCK_PAUSE: Duration = Duration::from_millis(20);
const LOCK_TRIES: usize = 100;

#[derive(Serialize, Deserialize)]
struct Format {
    version: u32,
}

#[derive(Clone, Debug)]
pub struct DataDir(PathBuf);

impl DataDir {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Whether any store has been used.
    pub fn is_used(&self) -> bool {
        self.0.join(FORMAT_FILE).symlink_metadata().is_ok()
    }

    /// Fails if it holds data that this program cannot read.
    pub fn check(&self) -> Result<()> {
        let path = self.0.join(FORMAT_FILE);
        let mut json = Vec::new();
        match plainly().read(true).open(&path).and_then(|file| file.take(4096).read_to_end(&mut json)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            read => read.map_err(failed_to("read", &path))?,
        };
        match serde_json::from_slice(&json) {
            Ok(Format { version: VERSION }) => Ok(()),
            Ok(Format { version }) => Err(Error::DataVersion { path, found: version, known: VERSION }),
            Err(source) => Err(Error::Format { path, source }),
        }
    }

    /// Keeps other processes from serving the folder, for as long as the file is open.
    pub async fn lock(&self) -> Result<File> {
        let path = self.0.join(LOCK_FILE);
        let file = plainly().create(true).append(true).open(&path).map_err(failed_to("open", &path))?;
        for _ in 0..LOCK_TRIES {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_PAUSE).await,
                Err(TryLockError::Error(error)) => return Err(failed_to("lock", path)(error)),
            }
        }
        Err(Error::DataInUse { path: self.0.clone() })
    }

    /// Deletes the folder if it holds nothing but its lock, and databases that were never finished.
    pub fn remove_if_unused(&self) {
        if !self.is_used() {
            fs::remove_file(self.0.join(LOCK_FILE)).ok();
            fs::remove_file(self.0.join(LESSON)).ok();
            fs::remove_dir_all(self.0.join(POSTGRES)).ok();
            fs::remove_dir(&self.0).ok();
        }
    }

    /// Records, durably, that the folder holds data.
    pub fn mark_used(&self) -> io::Result<()> {
        if self.is_used() {
            return Ok(());
        }
        let draft = self.0.join(FORMAT_FILE).with_added_extension("part");
        let mut file = plainly().write(true).create(true).truncate(true).open(&draft)?;
        file.write_all(&serde_json::to_vec(&Format { version: VERSION })?)?;
        file.sync_all()?;
        // Another node may have done the same just now, with the same draft.
        fs::rename(draft, self.0.join(FORMAT_FILE)).or_else(|error| self.is_used().then_some(()).ok_or(error))?;
        File::open(&self.0)?.sync_all()
    }

    /// One store's folder, made durably if it is not there. No other user can enter it.
    pub fn store(&self, name: &str) -> io::Result<PathBuf> {
        self.mark_used()?;
        let folder = self.0.join(name);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        File::open(&self.0)?.sync_all()?;
        Ok(folder)
    }

    /// For root: lets the user of the stores write in a lab's folder, and gives it all there but PostgreSQL's files.
    pub fn lend(&self) -> io::Result<Pinned> {
        // After `down --delete-data`, a rendered lab has no folder.
        fs::create_dir_all(&self.0)?;
        let folder = Pinned::open(&self.0.canonicalize()?)?;
        chown(folder.path(), None, Some(STORES))?;
        fs::set_permissions(folder.path(), Permissions::from_mode(0o770))?;
        let owner = folder.metadata()?.uid();
        folder.entries(|path| !path.ends_with(POSTGRES))?.try_for_each(|entry| entry?.give(owner, (STORES, STORES)))?;
        Ok(folder)
    }

    /// For root: gives all back to the folder's owner, who can then use it with `--state`.
    pub fn give_back(&self) -> io::Result<()> {
        let folder = Pinned::open(&self.0)?;
        let owner = folder.metadata()?.uid();
        let group = User::from_uid(owner.into())?.map_or(owner, |user| user.gid.as_raw());
        fs::set_permissions(folder.path(), Permissions::from_mode(0o700))?;
        folder.give(owner, (owner, group))
    }

    /// For the holder of the lock. Only this user can connect.
    pub fn listen(&self) -> Result<UnixListener> {
        let path = self.0.join(SOCKET);
        let listener = unix::listen(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600)).map_err(failed_to("protect", &path))?;
        Ok(listener)
    }
}

/// Opens no link, and waits for no pipe.
fn plainly() -> OpenOptions {
    let mut options = File::options();
    options.custom_flags(O_NOFOLLOW | O_NONBLOCK);
    options
}
