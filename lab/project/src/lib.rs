//! From a user's script or wrangler project to a bundle.
//!
//! ```text
//! locate → config → build_command → esbuild → assets → storage → secrets → Built → check
//! ```

mod assemble;
mod assets;
mod build_command;
mod caller;
mod check;
mod config;
mod esbuild;
mod files;
mod locate;
mod rules;
mod secrets;
mod source_map;
mod storage;
#[cfg(test)]
mod tests;
mod unbundled;
mod watched;

use std::path::PathBuf;

use edgelab_base::Name;

pub use crate::assemble::{Bound, Built, build, build_watching, name, stores};
pub use crate::check::{compile, edge_node};
pub use crate::source_map::SourceMap;
pub use crate::storage::Migrations;
pub use crate::watched::Watched;

/// What the command line can say about a project.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Options {
    /// The Worker's name, in place of the one that its config or its file gives
    #[arg(long)]
    pub name: Option<Name>,
    /// Use the settings under `env.NAME` in the config
    #[arg(long, short, value_name = "NAME")]
    pub env: Option<String>,
    /// Whether it is for `edgelab dev`, and not for a lab.
    #[arg(skip)]
    pub dev: bool,
    /// Secrets to bind, as JSON or as lines of `NAME=value`.
    #[arg(skip)]
    pub secrets_file: Option<PathBuf>,
}

/// Why a project could not be built, or did not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An error in the project.
    #[error("{0}")]
    BadInput(String),
    /// An error of this machine, or of edgelab's installation.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::BadInput(_))
    }
}
