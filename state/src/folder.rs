//! A lab's state folder.
//!
//! ```text
//! plan.json                    the Plan
//! owner                        the id of the user whose lab it is
//! alive.lock                   held by the process that keeps the lab
//! faults.json  faults.jsonl    the faults in force, and all that it has been given
//! ca.pem  tls.pem  tls.key     the lab's CA, and the certificate that servers and origins present
//! etc/                         files that cover the system's inside a node, so that names resolve in the lab
//! services/                    the files of the user's own services, before their placeholders are filled
//! data/                        what the stores keep; after `up`, a link to a folder on a disk
//! nodes/NAME/*.sock            a control socket for each process, and BIRD's own
//! nodes/NAME/alive.lock        held by the node's init
//! nodes/NAME/log               what the node's processes print
//! nodes/NAME/events.jsonl      what they did, and when
//! nodes/NAME/bird.conf
//! nodes/NAME/user.conf         the user's own configuration for that BIRD
//! nodes/NAME/edited.conf       what `edgelab filter` last put in its place
//! nodes/NAME/checks.json       under DNS steering: which PoPs a health checker thinks are up
//! nodes/NAME/worker.js         an origin's own Worker
//! nodes/NAME/seed.sql          what fills a PostgreSQL origin's database
//! nodes/NAME/identity.pem      on the core, a PoP's router, a server or a database: its certificate and key among nodes
//! nodes/NAME/deployments.log   on all of those but a database: its copy of the log of deployments
//! ```
//!
//! The folder that `up` makes is root's, so root can trust every path in it. The lab's owner may read it and call
//! its sockets, and nobody else can enter it. A folder that `render` wrote belongs to whoever wrote it.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::data::DataDir;
use crate::{Error, Result, failed_to};

const SERVICE_FILES: &str = "services";
const OWNER: &str = "owner";
const ALIVE: &str = "alive.lock";
/// The group's bits stand for the lab's owner, whom the folder's access list names.
const PRIVATE: u32 = 0o640;
const PUBLIC: u32 = 0o644;

/// The paths inside one lab's state folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateDir(PathBuf);

impl StateDir {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn plan_file(&self) -> PathBuf {
        self.0.join("plan.json")
    }

    pub fn lab_lock(&self) -> PathBuf {
        self.0.join(ALIVE)
    }

    pub fn part_of_plan(&self, node: &str) -> PathBuf {
        self.node(node).join("plan.json")
    }

    pub fn node_lock(&self, node: &str) -> PathBuf {
        self.node(node).join(ALIVE)
    }

    pub fn ca_certificate(&self) -> PathBuf {
        self.0.join("ca.pem")
    }

    pub fn tls_certificate(&self) -> PathBuf {
        self.0.join("tls.pem")
    }

    pub fn tls_key(&self) -> PathBuf {
        self.0.join("tls.key")
    }

    pub fn etc(&self) -> PathBuf {
        self.0.join("etc")
    }

    pub fn data(&self) -> DataDir {
        DataDir::new(self.0.join("data"))
    }

    pub fn node(&self, node: &str) -> PathBuf {
        self.0.join("nodes").join(node)
    }

    pub fn log(&self, node: &str) -> PathBuf {
        self.node(node).join("log")
    }

    pub fn events(&self, node: &str) -> PathBuf {
        self.node(node).join("events.jsonl")
    }

    pub fn bird_config(&self, node: &str) -> PathBuf {
        self.node(node).join("bird.conf")
    }

    pub fn origin_worker(&self, node: &str) -> PathBuf {
        self.node(node).join("worker.js")
    }

    pub fn origin_seed(&self, node: &str) -> PathBuf {
        self.node(node).join("seed.sql")
    }

    /// Reads a file of JSON.
    pub fn read<T: DeserializeOwned>(&self, path: &Path) -> Result<T> {
        let json = fs::read(path).map_err(failed_to("read", path))?;
        serde_json::from_slice(&json).map_err(|source| Error::Format { path: path.into(), source })
    }

    /// The files of the user's own services, by their paths from the topology's folder.
    pub fn read_service_files(&self) -> Result<BTreeMap<String, Vec<u8>>> {
        let (root, mut files) = (self.0.join(SERVICE_FILES), BTreeMap::new());
        let mut folders = Vec::from_iter(root.exists().then(|| root.clone()));
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(&folder).map_err(failed_to("list", &folder))? {
                let path = entry.map_err(failed_to("list", &folder))?.path();
                if path.is_dir() {
                    folders.push(path);
                } else {
                    let name = path.strip_prefix(&root).unwrap_or(&path).to_string_lossy().into_owned();
                    files.insert(name, fs::read(&path).map_err(failed_to("read", &path))?);
                }
            }
        }
        Ok(files)
    }

    /// Replaces them all.
    pub fn write_service_files(&self, files: &BTreeMap<String, Vec<u8>>) -> Result<()> {
        let root = self.0.join(SERVICE_FILES);
        if root.exists() {
            fs::remove_dir_all(&root).map_err(failed_to("remove", &root))?;
        }
        for (name, contents) in files {
            let path = root.join(name);
            self.make_folder(path.parent().unwrap_or(&root))?;
            self.write(&path, contents)?;
        }
        Ok(())
    }

    /// The user whose lab it is.
    pub fn owner(&self) -> Result<u32> {
        let named = fs::read_to_string(self.0.join(OWNER)).ok().and_then(|text| text.parse().ok());
        named.map_or_else(|| Ok(self.folder_owner()?.0), Ok)
    }

    pub fn set_owner(&self, uid: u32) -> Result<()> {
        self.write(&self.0.join(OWNER), uid.to_string())
    }

    fn folder_owner(&self) -> Result<(u32, u32)> {
        fs::metadata(&self.0).map(|folder| (folder.uid(), folder.gid())).map_err(failed_to("find", &self.0))
    }

    /// Lets the lab's owner call a socket, or write a file that root takes no orders from.
    pub fn give_to_owner(&self, path: &Path) -> Result<()> {
        lchown(path, Some(self.owner()?), None).map_err(failed_to("change the owner of", path))
    }

    /// Makes a folder and its missing parents.
    pub fn make_folder(&self, path: &Path) -> Result<()> {
        let missing: Vec<&Path> = path.ancestors().take_while(|folder| !folder.exists() && *folder != self.0).collect();
        let (uid, gid) = self.folder_owner()?;
        fs::create_dir_all(path)
            .and_then(|()| missing.into_iter().try_for_each(|folder| lchown(folder, Some(uid), Some(gid))))
            .map_err(failed_to("make", path))
    }

    /// Writes a file for root and the lab's owner to read. A reader sees all of it or none.
    pub fn write(&self, path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
        self.write_with(PRIVATE, path, contents.as_ref())
    }

    /// The same, for a file that a process of another user reads, such as a router's config.
    pub fn write_public(&self, path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
        self.write_with(PUBLIC, path, contents.as_ref())
    }

    fn write_with(&self, mode: u32, path: &Path, contents: &[u8]) -> Result<()> {
        let (draft, (uid, gid)) = (path.with_added_extension("part"), self.folder_owner()?);
        // Made anew, so that nothing is written through a link.
        fs::remove_file(&draft).ok();
        let write = || {
            let mut file = File::options().write(true).create_new(true).mode(mode).open(&draft)?;
            file.write_all(contents)?;
            file.set_permissions(Permissions::from_mode(mode))?;
            fchown(&file, Some(uid), Some(gid))?;
            fs::rename(&draft, path)
        };
        write().map_err(failed_to("write", path))
    }

    /// Opens a file that several processes can add lines to.
    pub fn append_to(&self, path: &Path) -> Result<File> {
        let (uid, gid) = self.folder_owner()?;
        let file = File::options().create(true).append(true).mode(PRIVATE).open(path);
        file.and_then(|file| fchown(&file, Some(uid), Some(gid)).map(|()| file)).map_err(failed_to("open", path))
    }
}
