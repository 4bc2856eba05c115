//! The labs of this machine: a folder under /run/edgelab for each that `up` made, and those that
//! Docker's labels show.
//!
//! A lab is alive while one of its processes holds a lock in its folder. Process ids are never
//! stored, so state from before a crash or a reboot cannot name a stranger's process. Only root can take any lock here.

use std::fmt;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use edgelab_base::Name;
use edgelab_state::data::DataDir;
use edgelab_state::{StateDir, lock, log};
use serde::{Deserialize, Serialize};

use crate::Owner;
use crate::containerlab::{self, Deployment, Docker};
use crate::state::{self, Claim, is_alive};

/// What makes a lab's namespaces and veths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    Netns,
    Containerlab,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

const RECORD: &str = "lab.json";
const RECORD_VERSION: u32 = 1;
/// A file that appears once the lab has answered every client.
const READY: &str = "ready";
const TURN_PAUSE: Duration = Duration::from_millis(10);

pub struct Registry {
    folder: PathBuf,
}

/// One lab.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: Name,
    pub state: StateDir,
    /// `None` on netns.
    pub deployment: Option<Deployment>,
    /// Whether the user ran containerlab themselves. The state folder is then theirs to keep.
    by_hand: bool,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    deployment: Option<Deployment>,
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

/// The sole right to make or remove the lab of one name. So a new lab is never taken for stale, nor seen half made.
pub struct Turn {
    pub name: Name,
    path: PathBuf,
    _lock: File,
}

impl Drop for Turn {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

impl Registry {
    pub fn system() -> Self {
        Self { folder: std::env::var_os("EDGELAB_RUN_DIR").map_or_else(|| "/run/edgelab".into(), PathBuf::from) }
    }

    /// The labs that this user may enter, by name.
    pub fn list(&self) -> Result<Vec<Entry>> {
        let folders: Vec<_> = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            folders => folders.with_context(|| format!("cannot list {}", self.folder.display()))?.flatten().collect(),
        };
        let made = folders.iter().filter_map(|folder| Some(self.entry(&folder.file_name().to_str()?.parse().ok()?)));
        let mut entries: Vec<Entry> = made.chain(deployed_by_hand()).filter(|entry| !entry.is_foreign()).collect();
        // Docker also shows those that `up` made. The sort is stable, so their own entries stay.
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        entries.dedup_by(|a, b| a.name == b.name);
        Ok(entries)
    }

    pub fn find(&self, name: &Name) -> Result<Option<Entry>> {
        let made = Some(self.entry(name)).filter(|entry| entry.state.path().exists());
        match made.or_else(|| deployed_by_hand().find(|entry| entry.name == *name)) {
            Some(entry) if entry.is_foreign() => bail!("lab `{name}` belongs to another user"),
            entry => Ok(entry),
        }
    }

    fn entry(&self, name: &Name) -> Entry {
        let state = StateDir::new(self.folder.join(&**name));
        // There is no record if `up` was killed before it made anything else.
        let record = fs::read(state.path().join(RECORD)).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Entry { name: name.clone(), state, deployment: record.and_then(|r: Record| r.deployment), by_hand: false }
    }

    /// Waits until no other command makes or removes this lab. Needs root.
    pub async fn turn(&self, name: &Name) -> Result<Turn> {
        if !self.folder.exists() {
            fs::create_dir_all(&self.folder)
                .and_then(|()| fs::set_permissions(&self.folder, Permissions::from_mode(0o755)))
                .with_context(|| format!("cannot make {}", self.folder.display()))?;
        }
        let path = self.folder.join(format!(".{name}.lock"));
        loop {
            let file = File::options().create(true).append(true).mode(0o600).open(&path);
            let file = file.with_context(|| format!("cannot make {}", path.display()))?;
            // The last holder deletes it.
            if file.try_lock().is_ok() && file.metadata()?.nlink() > 0 {
                return Ok(Turn { name: name.clone(), path, _lock: file });
            }
            tokio::time::sleep(TURN_PAUSE).await;
        }
    }

    /// Makes an empty folder for a new lab.
    pub(crate) fn claim(&self, Turn { name, .. }: &Turn, backend: Backend, owner: Owner) -> Result<(Entry, Claim)> {
        let state = self.entry(name).state;
        let shown = state.path().display();
        DirBuilder::new().mode(0o700).create(state.path()).with_context(|| format!("cannot make {shown}"))?;
        if owner.uid != 0 {
            owner.admit_to(state.path()).with_context(|| {
                format!("cannot give {shown} an access list; EDGELAB_RUN_DIR picks a file system that has them")
            })?;
        }
        let claim = Claim(state.append_to(&state.lab_lock())?);
        lock::hold(&claim.0).with_context(|| format!("cannot lock {shown}"))?;
        state.set_owner(owner.uid)?;
        let file = containerlab::file_in(&state.path().canonicalize()?, name);
        let deployment = (backend == Backend::Containerlab).then(|| Deployment { docker: Docker::from_env(), file });
        let record = Record { version: RECORD_VERSION, deployment };
        state.write(&state.path().join(RECORD), serde_json::to_vec(&record)?)?;
        Ok((self.entry(name), claim))
    }
}

fn deployed_by_hand() -> impl Iterator<Item = Entry> {
    let entry = |(name, state, deployment)| Entry { name, state, deployment: Some(deployment), by_hand: true };
    containerlab::discover().into_iter().map(entry)
}

impl Entry {
    pub fn phase(&self) -> Phase {
        match (self.is_alive(), self.by_hand || self.state.path().join(READY).exists()) {
            (false, _) => Phase::Stale,
            (true, false) => Phase::Starting,
            (true, true) => Phase::Running,
        }
    }

    /// Why the lab has stopped, or which of its nodes have.
    pub fn failure(&self) -> Option<String> {
        match self.phase() {
            Phase::Starting => None,
            Phase::Stale => {
                let said = log::read(&self.state.path().join(state::KEEPER_LOG)).unwrap_or_default();
                let cause = said.lines().find_map(|line| line.strip_prefix("error: "));
                Some(cause.unwrap_or("its processes were killed, or the machine has restarted").to_owned())
            }
            // Containers end one by one.
            Phase::Running => {
                let has_ended = |lock: &Path| lock.exists() && !lock::is_held(lock);
                let plan = edgelab_control::Lab::open(self.state.clone()).ok()?.plan;
                let names = plan.nodes.iter().map(|node| &*node.name);
                let ended: Vec<&str> = names.filter(|name| has_ended(&self.state.node_lock(name))).collect();
                (!ended.is_empty())
                    .then(|| format!("the init of {} has ended, and its links with it", ended.join(", ")))
            }
        }
    }

    pub fn backend(&self) -> Backend {
        if self.deployment.is_some() { Backend::Containerlab } else { Backend::Netns }
    }

    /// Where its data is. The owner of a rendered lab could point its link anywhere, so that one is not followed.
    pub fn data(&self) -> Option<DataDir> {
        let link = self.state.data();
        let path = if self.by_hand { link.path().to_owned() } else { fs::read_link(link.path()).ok()? };
        let is_its_own = self.by_hand || path.ends_with(&*self.name);
        (is_its_own && path.symlink_metadata().ok()?.is_dir()).then(|| DataDir::new(path))
    }

    fn is_foreign(&self) -> bool {
        fs::read_dir(self.state.path()).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
    }

    pub(crate) fn is_alive(&self) -> bool {
        is_alive(&self.state)
    }

    /// Deletes the folder of a lab that has been stopped.
    pub(crate) fn delete(&self, _: &Turn) -> Result<()> {
        if self.by_hand { Ok(()) } else { crate::data::remove_folder(self.state.path()) }
    }
}

/// Records that the lab has answered every client.
pub fn mark_running(state: &StateDir) -> Result<()> {
    Ok(state.write(&state.path().join(READY), "")?)
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
