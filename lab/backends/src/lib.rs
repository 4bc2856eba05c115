//! Making a lab, finding it again, and removing it.

mod certificates;
pub mod kernel;
pub mod netns;
mod owner;
pub mod registry;
mod settle;
mod state;

use std::fmt;

use anyhow::Result;
use edgelab_control::Lab;
use edgelab_topology::plan::Name;
use serde::{Deserialize, Serialize};

pub use crate::owner::Owner;
use crate::registry::Registry;
pub use crate::settle::{settle, start};
pub use crate::state::Blueprint;

/// What makes a lab's namespaces and veths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    Netns,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Netns => "netns",
        })
    }
}

/// Starts the nodes of a lab. They then converge by themselves: see [`start`]. Needs root.
///
/// If this is killed, [`down`] removes whatever it made.
pub async fn create(blueprint: &Blueprint, backend: Backend, owner: Owner) -> Result<Lab> {
    let (state, claim) = Registry::system().claim(&blueprint.plan.name, backend, owner)?;
    let started = blueprint.write(&state).and_then(|()| match backend {
        Backend::Netns => netns::start_keeper(&state, claim),
    });
    if started.is_err() {
        down(&blueprint.plan.name).await?;
    }
    started.map(|()| Lab { state, plan: blueprint.plan.clone() })
}

/// Removes a lab, in whatever state it is. Returns whether there was one. Needs root.
pub async fn down(name: &Name) -> Result<bool> {
    let registry = Registry::system();
    let Some(entry) = registry.find(name)? else { return Ok(false) };
    netns::stop_keeper(&entry).await?;
    registry.remove(&entry)?;
    Ok(true)
}
