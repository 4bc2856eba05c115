//! What `edgelab tail` hears from a serving process.
//!
//! The caller sends a Worker's name as a line of JSON. The answer is the line `null`, once the process
//! listens, and then an [`Event`] on each line.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::Version;

/// The socket's name in a server's folder.
pub const SOCKET: &str = "tail.sock";

/// A [`What::Request`] as people read it.
pub fn describe_request(label: &str, method: &str, url: impl Display, status: u16, ms: f64) -> impl Display {
    // Whole numbers are several times quicker to print.
    let tenths = (ms * 10.0).round() as u64;
    fmt::from_fn(move |f| write!(f, "{label}  request    {method} {url} {status} {}.{} ms", tenths / 10, tenths % 10))
}

/// Something that a Worker did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub worker: String,
    pub version: Version,
    #[serde(flatten)]
    pub what: What,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum What {
    /// A request has had the head of its response.
    Request { method: String, url: String, status: u16, ms: f64 },
    /// A call to `console`.
    Log { level: Level, message: String },
    /// An uncaught exception, or a limit that was passed.
    Exception { message: String },
    /// Smart Placement now runs this server's requests in another PoP.
    Placement { from: String, to: String, reason: String },
    /// The listener was too slow, and missed this many events.
    Missed { events: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Debug,
    Log,
    Warn,
    Error,
}
