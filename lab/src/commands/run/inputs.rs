//! An experiment with all that it names, and the copies from which its run can be repeated.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use edgelab_backends::Blueprint;
use edgelab_bundle::Bundle;
use edgelab_experiment::{Experiment, Variant, WorkerSource, simulation, unfinished};
use edgelab_report::terminal;
use edgelab_topology::internet;
use edgelab_topology::plan::Role;
use serde::{Deserialize, Serialize};

use super::workers;
use crate::commands::deploy::project_error;
use crate::context::bad_input;
use crate::inputs::{EXPERIMENTS, Input, TOPOLOGIES, bird_files};

const INDEX: &str = "inputs/index.json";
const INDEX_VERSION: u32 = 1;

/// Each file, by its path in the run's folder.
pub type Copies = Vec<(String, Vec<u8>)>;

/// What an experiment is read for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Check,
    Lab,
    VirtualTime,
}

impl Purpose {
    fn allow_worker(self) -> Result<()> {
        ensure!(self != Self::VirtualTime, "virtual time runs no Worker");
        Ok(())
    }

    fn allow(self, experiment: &Experiment) -> Result<()> {
        let only_virtual = |variant: &Variant| match variant.internet {
            Some(_) => {
                Some("no lab can hold the whole `internet`; run it with `--backend virtual`, or take a slice".into())
            }
            None => variant.plan.why_only_virtual(),
        };
        match (self, experiment.variants.iter().find_map(only_virtual), &simulation::obstacles(experiment)[..]) {
            (Self::Lab, Some(why), _) => bail!(why),
            (Self::VirtualTime, _, all @ [_, ..]) => {
                bail!("virtual time cannot run this experiment: {}", all.join("; "))
            }
            _ => Ok(()),
        }
    }
}

pub struct Inputs {
    pub experiment: Experiment,
    /// One for each variant.
    pub blueprints: Vec<Blueprint>,
    pub copies: Copies,
}

/// Where in the run's folder each file is, by the path that it was named by.
#[derive(Serialize, Deserialize)]
struct Index {
    version: u32,
    experiment: String,
    topologies: BTreeMap<String, IndexedTopology>,
    #[serde(default)]
    workers: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
struct IndexedTopology {
    file: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    bird: BTreeMap<String, String>,
    workers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    service_files: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    seeds: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    internet: BTreeMap<String, String>,
}

impl Index {
    fn read(folder: &Path) -> Result<Self> {
        let index: Self = serde_json::from_slice(&fs::read(folder.join(INDEX)).context(INDEX)?).context(INDEX)?;
        ensure!(index.version == INDEX_VERSION, "{INDEX} is at version {}, and not {INDEX_VERSION}", index.version);
        Ok(index)
    }

    fn topology(&self, folder: &Path, name: &str) -> Result<Input> {
        Input::find(&inside(folder, &self.topologies.get(name).with_context(|| unlisted(name))?.file)?, &[])
    }

    fn data(&self, folder: &Path, topology: &str, path: &str) -> io::Result<File> {
        let copy = self.topologies.get(topology).and_then(|indexed| indexed.internet.get(path));
        File::open(
            copy.with_context(|| unlisted(path)).and_then(|copy| inside(folder, copy)).map_err(io::Error::other)?,
        )
    }

    fn worker(&self, folder: &Path, source: &WorkerSource) -> Result<PathBuf> {
        inside(folder, self.workers.get(&source.to_string()).with_context(|| unlisted(&source.path))?)
    }
}

pub(super) fn inside(folder: &Path, path: &str) -> Result<PathBuf> {
    let stays = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    stays.then(|| folder.join(path)).with_context(|| format!("{INDEX} names `{path}`, outside the folder"))
}

fn unlisted(name: &str) -> String {
    format!("{INDEX} lists no copy of `{name}`")
}

/// What a run was of. Unlike a repeat, this needs nothing that its folder leaves out.
pub fn experiment_of_run(folder: &Path) -> Result<Experiment> {
    let index = Index::read(folder)?;
    let file = Input::find(&inside(folder, &index.experiment)?, &[])?;
    let topology = |name: &str| Ok(index.topology(folder, name)?.source());
    let worker = |source: &WorkerSource| Ok(workers::without_secrets(&index.worker(folder, source)?)?.into());
    let data = |topology: &str, path: &str| Ok(Box::new(index.data(folder, topology, path)?) as Box<dyn Read>);
    edgelab_experiment::read_with_data(&file.source(), topology, worker, data)
}

impl Inputs {
    /// From an experiment's file, the name of a shipped one, or an earlier run's folder.
    pub async fn find(path: &Path, purpose: Purpose) -> Result<Self> {
        let unfinished = unfinished::find(path);
        let path = unfinished.as_deref().unwrap_or(path);
        if path.join(INDEX).exists() || path.join("manifest.json").exists() {
            Self::of_run(path, purpose)
                .with_context(|| format!("cannot repeat the run in {}", path.display()))
                .map_err(bad_input)
        } else {
            Self::read(&Input::find(path, &[&EXPERIMENTS])?, purpose).await
        }
    }

    /// Each of its Workers is built, and started once.
    pub async fn read(input: &Input, purpose: Purpose) -> Result<Self> {
        let topology = |name: &str| input.find_beside(Path::new(name), &[&TOPOLOGIES]);
        let mut all_built = Vec::new();
        let worker = |source: &WorkerSource| {
            let built = workers::build(input, source)?;
            let bundle = built.bundle.clone();
            all_built.push((source.clone(), built));
            Ok(bundle)
        };
        let data = |name: &str, path: &str| topology(name).map_err(io::Error::other)?.open_beside(path);
        let inputs = Self::gather(input, purpose, topology, worker, data, |file, variant| {
            file.blueprint_of(variant.plan.clone())
        })?;
        for (source, built) in all_built {
            for warning in &built.warnings {
                eprintln!("{}", terminal::lines(&format!("warning: {source}: {warning}")));
            }
            built.check().await.map_err(project_error)?;
        }
        Ok(inputs)
    }

    fn of_run(folder: &Path, purpose: Purpose) -> Result<Self> {
        let index = Index::read(folder)?;
        let inside = |path: &str| inside(folder, path);
        let indexed = |name: &str| index.topologies.get(name).with_context(|| unlisted(name));
        let topology = |name: &str| index.topology(folder, name);
        let worker = |source: &WorkerSource| workers::from_copy(&index.worker(folder, source)?);
        let data = |topology: &str, path: &str| index.data(folder, topology, path);
        Self::gather(&Input::find(&inside(&index.experiment)?, &[])?, purpose, topology, worker, data, |_, variant| {
            ensure!(
                !variant
                    .plan
                    .nodes
                    .iter()
                    .any(|node| matches!(&node.role, Role::Guest(guest) if !guest.container.binds.is_empty())),
                "the files that its guests bind are not in the folder; run the experiment's own file"
            );
            let mut origin_workers = Vec::new();
            for node in &variant.plan.nodes {
                if let Role::Origin { worker: Some(worker), .. } = &node.role {
                    let copy = indexed(&variant.topology)?.workers.get(worker).with_context(|| unlisted(worker))?;
                    origin_workers.push((node.name.clone(), fs::read_to_string(inside(copy)?).context(copy.clone())?));
                }
            }
            let mut service_files = BTreeMap::new();
            for (name, copy) in &indexed(&variant.topology)?.service_files {
                if variant.plan.service_files().any(|named| Path::new(name).starts_with(named)) {
                    // The name becomes a path in the lab's folder, so it must not lead out either.
                    inside(name)?;
                    service_files.insert(name.clone(), fs::read(inside(copy)?).context(copy.clone())?);
                }
            }
            let mut seeds = BTreeMap::new();
            for (_, seed) in variant.plan.seeds() {
                let copy = indexed(&variant.topology)?.seeds.get(seed).with_context(|| unlisted(seed))?;
                seeds.insert(seed.to_owned(), fs::read_to_string(inside(copy)?).context(copy.clone())?);
            }
            let copies = &indexed(&variant.topology)?.bird;
            let bird_files =
                bird_files::read(&variant.plan, |path| inside(copies.get(path).with_context(|| unlisted(path))?))?;
            Ok(Blueprint { plan: variant.plan.clone(), bird_files, seeds, service_files, origin_workers })
        })
    }

    fn gather(
        input: &Input,
        purpose: Purpose,
        topology: impl Fn(&str) -> Result<Input>,
        mut worker: impl FnMut(&WorkerSource) -> Result<Bundle>,
        data: impl Fn(&str, &str) -> io::Result<File>,
        blueprint: impl Fn(&Input, &Variant) -> Result<Blueprint>,
    ) -> Result<Self> {
        let (mut files, mut bundles) = (BTreeMap::new(), BTreeMap::new());
        let find_topology = |name: &str| {
            if !files.contains_key(name) {
                files.insert(name.to_owned(), topology(name)?);
            }
            Ok(files[name].source())
        };
        let build_worker = |source: &WorkerSource| {
            purpose.allow_worker()?;
            if !bundles.contains_key(source) {
                bundles.insert(source.clone(), Arc::new(worker(source)?));
            }
            Ok(bundles[source].clone())
        };
        let data_files = RefCell::new(BTreeMap::new());
        let open_data = |topology: &str, path: &str| {
            let mut bytes = Vec::new();
            data(topology, path)?.take(internet::MAX_BYTES + 1).read_to_end(&mut bytes)?;
            data_files.borrow_mut().insert((topology.to_owned(), path.to_owned()), bytes.clone());
            Ok(Box::new(Cursor::new(bytes)) as Box<dyn Read>)
        };
        let experiment = edgelab_experiment::read_with_data(&input.source(), find_topology, build_worker, open_data);
        let experiment = experiment.and_then(|read| purpose.allow(&read).map(|()| read)).map_err(bad_input)?;

        let name = |input: &Input| input.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        // The index comes first, so that no file of the user's takes its name.
        let mut copies = vec![(INDEX.to_owned(), Vec::new())];
        let mut index = Index {
            version: INDEX_VERSION,
            experiment: keep(&mut copies, &name(input), &input.bytes),
            topologies: BTreeMap::new(),
            workers: BTreeMap::new(),
        };
        for (source, bundle) in &bundles {
            let copy = keep(&mut copies, &format!("workers/{}.json", bundle.name), &workers::copy_of(bundle)?);
            index.workers.insert(source.to_string(), copy);
        }
        for ((topology, path), bytes) in data_files.into_inner() {
            let name = Path::new(&path).file_name().unwrap_or_default().to_string_lossy();
            let copy = keep(&mut copies, &format!("internet/{name}"), &bytes);
            index.topologies.entry(topology).or_default().internet.insert(path, copy);
        }
        let mut blueprints = Vec::new();
        for variant in &experiment.variants {
            let file = &files[&variant.topology];
            let blueprint = blueprint(file, variant)?;
            let indexed = index.topologies.entry(variant.topology.clone()).or_default();
            indexed.file = keep(&mut copies, &name(file), &file.bytes);
            for (path, text) in &blueprint.bird_files {
                let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
                indexed.bird.insert(path.clone(), keep(&mut copies, &format!("bird/{name}"), text.as_bytes()));
            }
            for (path, text) in &blueprint.seeds {
                let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
                indexed.seeds.insert(path.clone(), keep(&mut copies, &format!("seeds/{name}"), text.as_bytes()));
            }
            for (origin, script) in &blueprint.origin_workers {
                let role = variant.plan.find_node(origin).map(|id| &variant.plan[id].role);
                if let Some(Role::Origin { worker: Some(worker), .. }) = role {
                    let copy = keep(&mut copies, &format!("workers/{origin}.js"), script.as_bytes());
                    indexed.workers.insert(worker.clone(), copy);
                }
            }
            for (name, contents) in &blueprint.service_files {
                indexed.service_files.insert(name.clone(), keep(&mut copies, &format!("services/{name}"), contents));
            }
            blueprints.push(blueprint);
        }
        bird_files::check_neighbours(&blueprints)?;
        copies[0].1 = (serde_json::to_string_pretty(&index)? + "\n").into();
        copies.rotate_left(1);
        Ok(Self { experiment, blueprints, copies })
    }
}

/// Keeps one copy of each file, and returns its path. Different files of one name go into numbered folders.
fn keep(copies: &mut Copies, name: &str, bytes: &[u8]) -> String {
    let (mut path, mut number) = (format!("inputs/{name}"), 1);
    while let Some((_, other)) = copies.iter().find(|(taken, _)| *taken == path) {
        if other == bytes {
            return path;
        }
        number += 1;
        path = format!("inputs/{number}/{name}");
    }
    copies.push((path.clone(), bytes.into()));
    path
}
