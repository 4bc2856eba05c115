//! The log of deployments, and its way from the core to every server.
//!
//! ```text
//!  client ──► core.sock ──► primary ══ QUIC ══► relay ══ QUIC ══► replica ──► Catalogue
//!                            (core)          (PoP router)         (server)
//!                               ◄── which version is live where ──
//! ```
//!
//! All three are a `node`: a `store` of `record`s on disk and `link`s to its neighbours, around the one
//! state machine in `replication`.

mod catalogue;
pub mod client;
mod commit;
mod control;
pub mod history;
mod link;
mod node;
pub mod primary;
mod record;
pub mod relay;
pub mod replica;
mod replication;
pub mod secrets;
mod seed;
mod store;
mod upgrade;

pub use catalogue::Catalogue;
pub use seed::seed;

/// Why the log could not be read, changed or passed on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The change has an error, and the log is as it was.
    #[error("{0}")]
    Refused(String),
    #[error("this lab has no core, so nothing can be deployed to it")]
    NoCore,
    #[error("this lab runs no Workers, since its topology says `workers: false`")]
    NoWorkers,
    #[error(transparent)]
    Control(#[from] edgelab_control::Error),
    #[error(transparent)]
    Folder(#[from] edgelab_state::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::NoCore | Self::NoWorkers)
    }
}

pub type Result<T> = std::result::Result<T, Error>;
