//! How the parts of a running lab find and talk to each other.
//!
//! Everything goes through the lab's state folder ([`StateDir`]) and never through its network,
//! so no fault can cut the control of the lab.

pub mod capture;
pub mod checks;
pub mod choice;
pub mod clock;
pub mod data;
pub mod event;
pub mod exec;
pub mod fault;
pub mod filter;
pub mod journal;
pub mod lab;
pub mod lock;
pub mod log;
pub mod message;
pub mod peer;
pub mod postgres;
pub mod restart;
pub mod socket;
pub mod state;
pub mod steering;
pub mod users;

pub use clock::Timestamp;
pub use lab::Lab;
pub use state::StateDir;

use std::path::PathBuf;

/// A failure to reach a lab, or to have it do something.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}", path.display())]
    Io { action: &'static str, path: PathBuf, source: std::io::Error },
    #[error("{} holds what this edgelab cannot read", path.display())]
    Format { path: PathBuf, source: serde_json::Error },
    #[error("{} says that the data is in format {found}, and this edgelab reads only format {known}", path.display())]
    DataVersion { path: PathBuf, found: u32, known: u32 },
    #[error("the data in {} is in use by a lab or by another `edgelab dev`", path.display())]
    DataInUse { path: PathBuf },
    #[error("{node}: {reason}")]
    Refused { node: String, reason: String },
}

pub type Result<T> = std::result::Result<T, Error>;

/// For `map_err`: names the call that failed, and keeps the system's cause.
fn failed_to(action: &'static str, path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Error {
    move |source| Error::Io { action, path: path.into(), source }
}
