//! The user's files and those that are shipped inside this program, and gathering the files that a topology names.

pub mod bird_files;
mod file;
mod seeds;
mod service_files;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;

use anyhow::Result;
use edgelab_backends::Blueprint;
use edgelab_topology::Plan;
use edgelab_topology::internet::Internet;
use edgelab_topology::plan::Role;
use include_dir::{Dir, include_dir};

use self::file::read_script;
pub use self::file::{Input, text};
use crate::context::bad_input;
use crate::progress::Progress;

pub static TOPOLOGIES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../topology/examples");
pub static EXPERIMENTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../experiments");

impl Input {
    /// Takes this file as the topology of a real lab, and reads the files that it names.
    pub fn blueprint(&self) -> Result<Blueprint> {
        let blueprint = self.with_its_files()?;
        blueprint.plan.why_only_virtual().map_or(Ok(blueprint), |why| Err(bad_input(why)))
    }

    /// The same, even if only virtual time can run it.
    pub fn with_its_files(&self) -> Result<Blueprint> {
        let blueprint = self.blueprint_of(edgelab_model::load(&self.source())?)?;
        bird_files::check_neighbours(std::slice::from_ref(&blueprint))?;
        Ok(blueprint)
    }

    /// Reads the files that `plan`, which was loaded from this file, names.
    pub fn blueprint_of(&self, plan: Plan) -> Result<Blueprint> {
        let plan = plan.with_binds_under(&std::path::absolute(self.folder().join("."))?);
        let mut origin_workers = Vec::new();
        for node in &plan.nodes {
            if let Role::Origin { worker: Some(worker), .. } = &node.role {
                let path = self.folder().join(worker);
                let script = read_script(&path).map_err(|error| {
                    bad_input(format!(
                        "{}: the Worker of `{}`: {}: {error}",
                        self.path.display(),
                        node.name,
                        path.display()
                    ))
                })?;
                origin_workers.push((node.name.clone(), script));
            }
        }
        let service_files = service_files::read(self, &plan)?;
        let bird_files = bird_files::read(&plan, |path| Ok(self.folder().join(path)))?;
        let seeds = seeds::read(self, &plan)?;
        Ok(Blueprint { plan, bird_files, seeds, service_files, origin_workers })
    }

    /// Opens a file that this one names.
    pub fn open_beside(&self, path: &str) -> std::io::Result<File> {
        File::open(self.folder().join(path))
    }

    pub fn has_internet(&self) -> bool {
        edgelab_topology::has_internet(&self.source())
    }

    /// Takes this file as a topology with an `internet`, and reads its data. The Plan also has the ASes that `faults` name.
    pub fn internet(&self, faults: &[String], progress: &Progress) -> Result<(Plan, Internet)> {
        progress.detail("Reading the Internet");
        let (plan, internet) = self.internet_quietly(faults)?;
        progress.detail("");
        internet.notes.iter().for_each(|note| progress.note(&format!("note: {note}")));
        Ok((plan, internet))
    }

    pub fn internet_quietly(&self, faults: &[String]) -> Result<(Plan, Internet)> {
        let open = |path: &str| Ok(Box::new(self.open_beside(path)?) as Box<dyn Read>);
        Ok(edgelab_topology::read_internet(&self.source(), &open, faults)?)
    }

    /// The `bird:` files that `plan` names, unchecked, so that BIRD need not be installed.
    pub fn bird_files(&self, plan: &Plan) -> Result<BTreeMap<String, String>> {
        bird_files::read_unchecked(plan, |path| Ok(self.folder().join(path)))
    }
}
