//! What the state machine hears, says and asks for.

use std::collections::BTreeMap;

use edgelab_base::{Name, Timestamp};
use edgelab_bundle::Version;

use serde::{Deserialize, Serialize};

use crate::record::{Header, Position, Record};

/// From a follower to its upstream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Up {
    /// The first message: send me what comes after this.
    Hello(Position),
    /// What has changed, of the servers that the follower speaks for.
    Report(BTreeMap<Name, Standing>),
}

/// From an upstream to a follower.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Down {
    Goal(Goal),
    /// The next record is attached.
    Record,
    /// Your log is not the core's, or is behind a gap in it: start again from nothing.
    Rewind,
}

/// The newest version that an upstream knows of.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub version: Version,
    /// False from a relay that is cut off, and so cannot know that there is no newer.
    pub from_core: bool,
}

/// How far one server has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// What it serves, and since when.
    pub live: Position,
    pub since: Timestamp,
    /// The newest position for which it was waited for in vain.
    pub missed: Position,
    /// Whether every link on the way to it is open.
    pub attached: bool,
}

/// A follower is known by its place in the list that the machine was made with.
#[derive(Debug)]
pub enum Event {
    /// The link to the upstream is open.
    Attached,
    Goal(Goal),
    Record(Record),
    Rewind,
    Detached,
    Follower(usize, Up),
    Left(usize),
    /// A record has been added to the log.
    Stored(Header),
    /// On this server, this is now being served.
    Live {
        server: Name,
        live: Position,
        since: Timestamp,
    },
    /// The deadline has come.
    Timer,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    /// Add this to the log, and answer with `Stored` or `Detached` before any other event.
    Append(Record),
    /// Empty the log.
    Clear,
    TellUpstream(Up),
    /// Close the link to the upstream, and answer with `Detached`.
    Detach,
    Tell(usize, Down),
    /// Send this follower a record.
    Ship(usize, Version),
    /// Close this follower's link.
    Dismiss(usize),
}
