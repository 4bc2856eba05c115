//! Giving a running lab another blueprint.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use edgelab_control::message::InitRequest;
use edgelab_control::{Lab, fault};
use edgelab_topology::fault::FaultState;
use edgelab_topology::plan::Role;
use futures::{StreamExt, stream};

use crate::Blueprint;

/// How many nodes are told at once.
const FAN_OUT: usize = 64;

impl Blueprint {
    /// Each file of the user's that `lab` has another copy of, and that a lab reads only as it starts.
    pub fn files_that_need_a_new_lab(&self, Lab { state, .. }: &Lab) -> Result<Vec<String>> {
        let differs = |path, text: &str| fs::read(path).ok().is_none_or(|found| found != text.as_bytes());
        let held = state.read_service_files()?;
        let added = self.service_files.keys().filter(|path| !held.contains_key(*path));
        let changed = held.iter().filter(|&(path, bytes)| self.service_files.get(path) != Some(bytes));
        let files = changed.map(|(path, _)| path).chain(added).map(|path| format!("a service's file {path}"));
        let workers =
            self.origin_workers.iter().filter(|(origin, script)| differs(state.origin_worker(origin), script));
        let seeds = self.plan.seeds().filter(|&(origin, path)| differs(state.origin_seed(origin), &self.seeds[path]));
        let workers = workers.map(|(origin, _)| format!("the Worker of origin {origin}"));
        Ok(files.chain(workers).chain(seeds.map(|(origin, _)| format!("the seed of origin {origin}"))).collect())
    }
}

/// Returns once every node has taken up `blueprint`, whose Plan has the same nodes and links as the lab's, with `faults`
/// in force. If one cannot, they all go back. Needs root, and that faults are held back.
pub async fn revise(lab: &Lab, blueprint: &Blueprint, faults: &FaultState) -> Result<Lab> {
    let state = &lab.state;
    let birds_files: BTreeMap<PathBuf, String> = blueprint.bird_files(state).collect();
    // The Plan comes last, so that a process that starts meanwhile finds all that it names.
    let mut files = Vec::from_iter(birds_files.iter().map(|(path, text)| (path.clone(), text.clone().into_bytes())));
    if fault::file(state).exists() {
        files.push((fault::file(state), serde_json::to_vec(faults)?));
    }
    files.extend(blueprint.parts(state)?);
    files.push((state.plan_file(), serde_json::to_vec(&blueprint.plan)?));
    let old_files = Vec::from_iter(files.iter().filter_map(|(path, _)| Some((path.clone(), fs::read(path).ok()?))));

    let publish = async |files: &[(PathBuf, Vec<u8>)]| {
        for (path, bytes) in files {
            if birds_files.contains_key(path) { state.write_public(path, bytes) } else { state.write(path, bytes) }?;
        }
        tell_every_node(lab).await
    };
    if let Err(error) = publish(&files).await {
        publish(&old_files)
            .await
            .with_context(|| format!("{error:#}; and the lab could not go back to its old file"))?;
        return Err(error.context("the lab has gone back to its old file"));
    }
    Ok(Lab { state: state.clone(), plan: blueprint.plan.clone() })
}

/// A router stops announcing a prefix before its servers stop answering on it, and announces a new one only once
/// they do. A client is given an address last. A node that fails does not keep the others from their turn.
async fn tell_every_node(lab: &Lab) -> Result<()> {
    let stage_of = |role: &Role| match role {
        Role::TransitRouter { .. } | Role::PopRouter { .. } | Role::RouteServer { .. } => Some(0),
        Role::Server { .. } => Some(1),
        Role::Client | Role::Core | Role::Origin { .. } | Role::Wire => Some(2),
        Role::Guest(_) => None,
    };
    let mut outcomes = Vec::new();
    for stage in 0..3 {
        let nodes = lab.plan.each_node().filter(|(_, node)| stage_of(&node.role) == Some(stage));
        let calls = stream::iter(nodes).map(|(id, _)| lab.call(id, InitRequest::ReadPlan));
        outcomes.extend(calls.buffer_unordered(FAN_OUT).collect::<Vec<_>>().await);
    }
    Ok(outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))?)
}
