//! Filling a lab's state folder with all that its nodes read, and telling from its locks whether the lab lives.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use edgelab_base::Name;
use edgelab_render::bird;
use edgelab_state::{StateDir, lock};
use edgelab_topology::Plan;
use edgelab_topology::plan::Daemon;

use crate::certificates;

pub(crate) const KEEPER_LOG: &str = "keeper.log";

/// A Plan, with the contents of the user's files that it names.
#[derive(Clone, Debug, PartialEq)]
pub struct Blueprint {
    pub plan: Plan,
    /// Each router's own BIRD configuration, by its path as the topology writes it.
    pub bird_files: BTreeMap<String, String>,
    /// The script of each origin that has its own.
    pub origin_workers: Vec<(Name, String)>,
    /// The SQL that fills each database, by its path as the topology writes it.
    pub seeds: BTreeMap<String, String>,
    /// The files of the services, by their paths from the topology's folder.
    pub service_files: BTreeMap<String, Vec<u8>>,
}

impl Blueprint {
    /// Whether the lab in `state` was made from this.
    pub fn is_written_in(&self, state: &StateDir) -> bool {
        let holds = |path, contents: &[u8]| fs::read(path).is_ok_and(|found| found == contents);
        serde_json::to_vec(&self.plan).is_ok_and(|plan| holds(state.plan_file(), &plan))
            && state.read_service_files().is_ok_and(|files| files == self.service_files)
            && self.bird_files(state).chain(self.seeds(state)).all(|(path, text)| holds(path, text.as_bytes()))
            && self.origin_workers.iter().all(|(origin, script)| holds(state.origin_worker(origin), script.as_bytes()))
    }

    /// Where each node of a PoP has its part of the Plan, and what is in it.
    pub(crate) fn parts(&self, state: &StateDir) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let mut files = Vec::new();
        for pop in &self.plan.pops {
            let json = serde_json::to_vec(&self.plan.part_for(pop))?;
            let nodes = pop.servers.iter().chain([&pop.router]);
            files.extend(nodes.map(|&node| (state.part_of_plan(&self.plan[node].name), json.clone())));
        }
        Ok(files)
    }

    /// Where each router has its copy of the user's configuration, and what is in it.
    pub(crate) fn bird_files(&self, state: &StateDir) -> impl Iterator<Item = (PathBuf, String)> {
        self.plan.nodes.iter().filter_map(move |node| {
            let text = self.bird_files.get(node.bird.as_ref()?)?;
            Some((state.node(&node.name).join(bird::user::FILE), bird::user::completed(text)))
        })
    }

    fn seeds(&self, state: &StateDir) -> impl Iterator<Item = (PathBuf, String)> {
        self.plan
            .seeds()
            .filter_map(move |(origin, path)| Some((state.origin_seed(origin), self.seeds.get(path)?.clone())))
    }

    pub(crate) fn write(&self, state: &StateDir) -> Result<()> {
        state.make_folder(state.data().path())?;
        state.make_folder(&state.etc())?;
        for (name, contents) in edgelab_init::ETC_FILES {
            state.write_public(&state.etc().join(name), contents)?;
        }
        for (id, node) in self.plan.each_node() {
            let folder = state.node(&node.name);
            state.make_folder(&folder)?;
            // BIRD starts in it, and reads its config as a user of its own.
            fs::set_permissions(&folder, Permissions::from_mode(0o751))
                .with_context(|| format!("cannot let BIRD into {}", folder.display()))?;
            let speaks = self.plan.sessions_of(id).next().is_some() && !self.plan.is_guest(id);
            if speaks && self.plan.daemon(id) == Daemon::Bird {
                state.write_public(&state.bird_config(&node.name), bird::config(&self.plan, id))?;
            }
        }
        self.bird_files(state).try_for_each(|(path, text)| state.write_public(&path, text))?;
        self.seeds(state).try_for_each(|(path, text)| state.write(&path, text))?;
        for (origin, script) in &self.origin_workers {
            state.write(&state.origin_worker(origin), script)?;
        }
        state.write_service_files(&self.service_files)?;
        certificates::issue(&self.plan, state)?;
        edge_deployments::seed(&self.plan, state)?;
        self.parts(state)?.into_iter().try_for_each(|(path, json)| state.write(&path, json))?;
        // Last, so that a folder with a Plan is a whole one.
        Ok(state.write(&state.plan_file(), serde_json::to_vec(&self.plan)?)?)
    }
}

/// The lock that keeps a lab alive. Children that inherit the file hold it too.
pub struct Claim(pub File);

pub(crate) fn is_alive(state: &StateDir) -> bool {
    is_claimed(state) || has_wire(state)
}

pub(crate) fn is_claimed(state: &StateDir) -> bool {
    lock::is_held(&state.lab_lock())
}

/// Each node's init holds the node's lock, and no lab lives without its wire.
pub(crate) fn has_wire(state: &StateDir) -> bool {
    lock::is_held(&state.node_lock("wire"))
}
