//! When one of a lab's processes ends unasked: its supervisor says so, and its successor takes over its faults.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, StateDir, failed_to};

/// The kind of event for a process that ended or stuck unasked. The detail says which process, and how.
pub const EVENT: &str = "restart";

/// The faults that a node's process holds, in a file that outlives the process.
#[derive(Clone, Debug)]
pub struct SavedFaults {
    state: StateDir,
    path: PathBuf,
}

impl SavedFaults {
    pub fn of(state: &StateDir, node: &str) -> Self {
        Self { state: state.clone(), path: state.node(node).join("faults.json") }
    }

    /// `None` if the node has had no fault yet.
    pub fn load<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let json = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            json => json.map_err(failed_to("read", &self.path))?,
        };
        serde_json::from_slice(&json).map(Some).map_err(|source| Error::Format { path: self.path.clone(), source })
    }

    pub fn save(&self, faults: &impl Serialize) -> Result<()> {
        self.state.write(&self.path, serde_json::to_vec(faults).expect("faults are plain data"))
    }
}
