//! A lab's folders on this machine, and who may do what in them. Nothing here knows what a Plan holds.

pub mod data;
mod folder;
pub mod lock;
pub mod log;
pub mod peer;
pub mod unix;
pub mod users;

use std::path::PathBuf;

pub use folder::StateDir;

/// A failure to use one of a lab's files.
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
}

pub type Result<T> = std::result::Result<T, Error>;

/// For `map_err`: names the call that failed, and keeps the system's cause.
fn failed_to(action: &'static str, path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Error {
    move |source| Error::Io { action, path: path.into(), source }
}
