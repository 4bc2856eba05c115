//! How the parts of a running lab find and talk to each other.
//!
//! Everything goes through the lab's state folder ([`edgelab_state::StateDir`]) and never through its network,
//! so no fault can cut the control of the lab.

pub mod announcements;
pub mod capture;
pub mod checks;
pub mod choice;
pub mod daemons;
pub mod event;
pub mod exec;
pub mod fault;
pub mod filter;
pub mod journal;
pub mod lab;
pub mod load;
pub mod message;
pub mod mitigation;
pub mod postgres;
pub mod revision;
pub mod socket;
pub mod steering;

pub use lab::Lab;

use std::path::PathBuf;

/// What TCP uses in every node. It is the only algorithm that every host lets a network namespace choose: any other
/// must be in the host's `tcp_allowed_congestion_control`, which lacks even CUBIC where the kernel's default is BBR.
pub const CONGESTION_CONTROL: &str = "reno";

/// A failure to reach a lab, or to have it do something.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}", path.display())]
    Io { action: &'static str, path: PathBuf, source: std::io::Error },
    #[error(transparent)]
    Folder(#[from] edgelab_state::Error),
    #[error("{node}: {reason}")]
    Refused { node: String, reason: String },
}

pub type Result<T> = std::result::Result<T, Error>;

/// For `map_err`: names the call that failed, and keeps the system's cause.
fn failed_to(action: &'static str, path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Error {
    move |source| Error::Io { action, path: path.into(), source }
}
