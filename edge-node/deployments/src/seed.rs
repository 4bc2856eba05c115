//! The log of a new lab.

use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use edge_backplane::{Authority, Identity};
use edgelab_bundle::Bundle;
use edgelab_state::StateDir;
use edgelab_topology::Plan;
use edgelab_topology::plan::Role;

use crate::Result;
use crate::history::{Action, History, Outline};
use crate::record::{Position, Record};
use crate::store::{MAGIC, Store};

/// Gives the core, each PoP's router and each server an identity, and a log that holds `hello`. So a new lab
/// serves without waiting for a route to its core, and also where it will never have one.
/// A database gets an identity alone.
pub fn seed(plan: &Plan, state: &StateDir) -> Result<()> {
    if !plan.has_workers() {
        return Ok(());
    }
    let authority = Authority::generate().map_err(io::Error::other)?;
    let log = [MAGIC, hello().bytes()].concat();
    for node in &plan.nodes {
        let has_log = matches!(node.role, Role::Core | Role::PopRouter { .. } | Role::Server { .. });
        if has_log || matches!(node.role, Role::Origin { postgres: Some(_), .. }) {
            state.write(&Identity::file(state, &node.name), authority.issue(&node.name).map_err(io::Error::other)?)?;
        }
        if has_log {
            state.write(&Store::file(state, &node.name), &log)?;
        }
        if matches!(node.role, Role::Server { .. }) {
            state.write(&first_start_marker(state, &node.name), "")?;
        }
    }
    Ok(())
}

/// A file that is there until a server first starts: it has missed nothing yet.
pub fn first_start_marker(state: &StateDir, server: &str) -> PathBuf {
    state.node(server).join("first-start")
}

/// The first record of every log.
pub fn hello() -> Record {
    let worker = "hello".parse().expect("it is a name");
    let bundle = Bundle::from_module(worker, "index.js", include_str!("../../../workers/hello/index.js"));
    let action = Action::Deploy(Outline::of(&bundle));
    let entry = History::default().next_entry(bundle.name.clone(), unix_time(), action, None);
    Record::new(Position::default(), entry, &serde_json::to_vec(&bundle).expect("a bundle is plain data"))
}

pub fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
