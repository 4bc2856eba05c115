//! The core's control socket.

use edgelab_base::{Name, Timestamp};
use edgelab_bundle::Version;
use edgelab_control::socket;

use serde::{Deserialize, Serialize};

use crate::history::{Change, History};
use crate::secrets::Secrets;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Commit(Change),
    History,
    /// With their values, so that a new version can be started with them before it is deployed.
    Secrets(Name),
    Status,
    /// As `Status`, once every server has this version or is out of reach, or else after a few seconds.
    Await(Version),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Committed { version: Version, at: Timestamp, warnings: Vec<String> },
    Refused(String),
    History(History),
    Secrets(Secrets),
    Status(Status),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub head: Version,
    pub servers: Vec<Server>,
}

/// What the core has heard of a server.
#[derive(Debug, Serialize, Deserialize)]
pub struct Server {
    pub name: Name,
    pub live: Version,
    pub since: Timestamp,
    /// The newest version for which it was waited for in vain.
    pub missed: Version,
    pub attached: bool,
}

impl socket::Request for Request {
    const SOCKET: &'static str = "core.sock";
    type Reply = Reply;
}
