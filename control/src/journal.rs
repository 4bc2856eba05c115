//! The faults that a lab has been given, in order, whoever gave them.

use std::io::{self, Write};
use std::path::PathBuf;

use edgelab_base::Timestamp;
use edgelab_state::{StateDir, log};
use edgelab_topology::fault::Fault;

use serde::{Deserialize, Serialize};

use crate::Lab;

pub const VERSION: u32 = 1;

/// One line of the journal, written once the fault is in force.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub version: u32,
    /// When it was asked for.
    pub at: Timestamp,
    /// As [`Fault::parse`] reads them.
    pub words: String,
}

pub fn path(state: &StateDir) -> PathBuf {
    state.path().join("faults.jsonl")
}

/// The fault is in force by now, so a failure here is not the fault's.
pub(crate) fn record(lab: &Lab, at: Timestamp, fault: &Fault) {
    let (path, entry) = (path(&lab.state), Entry { version: VERSION, at, words: fault.describe(&lab.plan) });
    let line = serde_json::to_string(&entry).expect("an entry is plain data") + "\n";
    let file = log::rotate(&lab.state, &path).and_then(|_| lab.state.append_to(&path));
    if let Err(error) = file.map_err(io::Error::other).and_then(|mut file| file.write_all(line.as_bytes())) {
        eprintln!("a dashboard will not show `{}`: {error}", entry.words);
    }
}
