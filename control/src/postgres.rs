//! A PostgreSQL origin: the programs that it runs, and the requests that their supervisor takes.

use std::fs;
use std::path::{Path, PathBuf};

use edgelab_topology::fault::Halt;
use serde::{Deserialize, Serialize};

use crate::socket::Request;

/// Debian gives each major version a folder here, and keeps the server off the PATH.
pub const VERSIONS: &str = "/usr/lib/postgresql";
/// Where a cluster is, for the processes of its node. Debian's package makes the folder.
pub const HOME: &str = "/var/lib/postgresql";
/// The one locale with Unicode that Debian always has.
pub const LOCALE: &str = "/usr/lib/locale/C.utf8";

/// The folder of the newest version that has a server. Some have only their client.
pub fn installation() -> Option<PathBuf> {
    let folders = fs::read_dir(VERSIONS).ok()?.flatten().map(|entry| entry.path());
    let number = |folder: &Path| folder.file_name()?.to_str()?.parse::<u32>().ok();
    folders.filter(|folder| folder.join("bin/postgres").is_file()).max_by_key(|folder| number(folder))
}

/// To the supervisor. A halt hits PostgreSQL alone, so the pools beside it see it go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DatabaseRequest {
    Status,
    /// Is answered once the database is halted, or takes connections, as the faults in force say.
    ReadFaults,
}

/// A database as its supervisor sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DatabaseStatus {
    Starting,
    Seeding,
    Ready,
    Halted(Halt),
    /// It will never start, for a reason that lies in the user's seed or in their kept data.
    Refused(String),
}

impl Request for DatabaseRequest {
    const SOCKET: &'static str = "database.sock";
    type Reply = DatabaseStatus;
}
