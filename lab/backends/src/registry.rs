//! The labs of this machine: one folder each, under /run/edgelab.
//!
//! A lab is alive while some process holds a lock on its folder. Process ids are never stored, so
//! state from before a crash or a reboot cannot name a stranger's process.

use std::fmt;
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use edgelab_control::StateDir;
use edgelab_topology::plan::Name;
use serde::{Deserialize, Serialize};

use crate::{Backend, Owner};

const RECORD: &str = "lab.json";
const RECORD_VERSION: u32 = 1;
/// A file that appears once the lab has answered every client.
const READY: &str = "ready";

pub struct Registry {
    folder: PathBuf,
}

/// One lab.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: Name,
    pub state: StateDir,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    backend: Backend,
}

/// Where a lab is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Starting,
    Running,
    /// Only its folder is left.
    Stale,
}

/// The lock that keeps a lab alive. Children that inherit the file hold it too.
pub struct Claim(pub File);

impl Registry {
    pub fn system() -> Self {
        Self { folder: std::env::var_os("EDGELAB_RUN_DIR").map_or_else(|| "/run/edgelab".into(), PathBuf::from) }
    }

    /// The labs that this user may enter, by name.
    pub fn list(&self) -> Result<Vec<Entry>> {
        let folders = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            folders => folders.with_context(|| format!("cannot list {}", self.folder.display()))?,
        };
        let mut entries: Vec<Entry> = folders
            .filter_map(|folder| Some(self.entry(&folder.ok()?.file_name().to_str()?.parse().ok()?)))
            .filter(|entry| fs::read_dir(entry.state.path()).is_ok())
            .collect();
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    pub fn find(&self, name: &Name) -> Result<Option<Entry>> {
        let entry = self.entry(name);
        match fs::read_dir(entry.state.path()) {
            Ok(_) => Ok(Some(entry)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => bail!("lab `{name}` belongs to another user"),
            Err(error) => Err(error).with_context(|| format!("cannot open {}", entry.state.path().display())),
        }
    }

    fn entry(&self, name: &Name) -> Entry {
        Entry { name: name.clone(), state: StateDir::new(self.folder.join(&**name)) }
    }

    /// Makes an empty folder for a new lab, in place of a stale one.
    pub(crate) fn claim(&self, name: &Name, backend: Backend, owner: Owner) -> Result<(StateDir, Claim)> {
        if !self.folder.exists() {
            fs::create_dir_all(&self.folder)
                .and_then(|()| fs::set_permissions(&self.folder, Permissions::from_mode(0o755)))
                .with_context(|| format!("cannot make {}", self.folder.display()))?;
        }
        let _alone = self.lock()?;
        if let Some(old) = self.find(name)? {
            if old.is_alive() {
                bail!("lab `{name}` is already up; `sudo edgelab down {name}` removes it");
            }
            old.delete()?;
        }
        let state = self.entry(name).state;
        let make = || {
            DirBuilder::new().mode(0o700).create(state.path())?;
            owner.adopt(state.path())?;
            let folder = File::open(state.path())?;
            folder.lock().map(|()| Claim(folder))
        };
        let claim = make().with_context(|| format!("cannot make {}", state.path().display()))?;
        state.write(&state.path().join(RECORD), serde_json::to_vec(&Record { version: RECORD_VERSION, backend })?)?;
        Ok((state, claim))
    }

    /// Deletes the folder of a lab that has been stopped, unless a new lab has taken its name.
    pub(crate) fn remove(&self, entry: &Entry) -> Result<()> {
        let _alone = self.lock()?;
        if entry.is_alive() { Ok(()) } else { entry.delete() }
    }

    /// Held while a lab's folder is made or deleted, so that a new one is never taken for stale.
    fn lock(&self) -> Result<File> {
        let folder = File::open(&self.folder).and_then(|folder| folder.lock().map(|()| folder));
        folder.with_context(|| format!("cannot lock {}", self.folder.display()))
    }
}

impl Entry {
    pub fn phase(&self) -> Phase {
        match (self.is_alive(), self.state.path().join(READY).exists()) {
            (false, _) => Phase::Stale,
            (true, false) => Phase::Starting,
            (true, true) => Phase::Running,
        }
    }

    /// `None` if `up` was killed before it could say.
    pub fn backend(&self) -> Option<Backend> {
        let record: Record = serde_json::from_slice(&fs::read(self.state.path().join(RECORD)).ok()?).ok()?;
        Some(record.backend)
    }

    pub(crate) fn is_alive(&self) -> bool {
        is_alive(&self.state)
    }

    fn delete(&self) -> Result<()> {
        match fs::remove_dir_all(self.state.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result.with_context(|| format!("cannot delete {}", self.state.path().display())),
        }
    }
}

/// Records that the lab has answered every client.
pub fn mark_running(state: &StateDir) -> Result<()> {
    Ok(state.write(&state.path().join(READY), "")?)
}

pub(crate) fn is_alive(state: &StateDir) -> bool {
    File::open(state.path()).is_ok_and(|folder| matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Stale => "stale",
        })
    }
}
