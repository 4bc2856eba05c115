//! Building a project, step by step, or reading only its name or its stores.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use edgelab_base::Name;
use edgelab_bundle::assets::{Assets, First};
use edgelab_bundle::{Binding, Bundle};

use crate::esbuild::{Code, Esbuild};
use crate::locate::{self, Project};
use crate::source_map::SourceMap;
use crate::storage::{Kind, Migrations, expect_export};
use crate::watched::Watched;
use crate::{Error, Options, assets, caller, config, files, secrets};

/// A project, ready to be served.
#[derive(Debug)]
pub struct Built {
    pub bundle: Bundle,
    /// The project's folder.
    pub root: PathBuf,
    /// Each names its file and line.
    pub warnings: Vec<String>,
    pub source_map: SourceMap,
    /// The config's `dev.port`.
    pub dev_port: Option<u16>,
    /// A file of the project's whose secrets only `dev` reads.
    pub dev_secrets: Option<String>,
}

/// Builds a script, a wrangler config, or the folder of either. Under sudo, it has only the rights of sudo's caller.
pub fn build(path: &Path, options: &Options) -> Result<Built, Error> {
    build_watching(path, options, &mut Watched::default())
}

/// As [`build`], and notes in `watched` the files that decided the outcome, be it good or bad.
pub fn build_watching(path: &Path, options: &Options, watched: &mut Watched) -> Result<Built, Error> {
    let esbuild = Esbuild::find()?;
    caller::with_their_rights(|| assemble(path, options, &esbuild, watched))
}

/// The stores that a project binds, with nothing built. `None` if `path` is a folder with no config in it or above it.
pub fn stores(path: &Path, options: &Options) -> Result<Option<Bound>, Error> {
    caller::with_their_rights(|| {
        let Some(file) = locate::config(path)? else { return Ok(None) };
        let config = config::read(&file, options)?;
        let root = file.parent().unwrap_or(&file);
        let main = config.main.as_ref().map(|main| root.join(&main.path));
        Ok(Some(Bound::of(&locate::named(root, main, config, options)?, files::shown(&file))))
    })
}

/// The name of the Worker that `path` stands for, with nothing built.
pub fn name(path: &Path, options: &Options) -> Result<Name, Error> {
    caller::with_their_rights(|| Ok(locate::project(path, options, &mut Watched::default())?.name))
}

fn assemble(path: &Path, options: &Options, esbuild: &Esbuild, watched: &mut Watched) -> Result<Built, Error> {
    let mut project = locate::project(path, options, watched)?;
    if let Some(command) = &project.config.build {
        command.run(&project.root, options.dev, watched)?;
    }
    let code = match &project.main {
        Some(main) => esbuild.bundle(&project, main, options.dev, watched)?,
        None => Code::none(&project),
    };
    let main = code.source_map.main();
    let classes = project.config.storage.classes(&project.name, &main, &code.exports)?;
    for (place, workflow) in project.config.workflows.values() {
        expect_export(&code.exports, &workflow.class, place, &main).map_err(Error::BadInput)?;
    }
    project.config.bindings.extend(project.config.storage.bindings(&project.name));
    let assets = static_files(&mut project, watched)?;
    let dev_secrets = secrets::add(&mut project, options, watched)?;

    let config = project.config;
    let bundle = Bundle {
        classes,
        syntax: code.syntax,
        modules: code.modules,
        bindings: config.bindings,
        required_secrets: config.required_secrets.map(|(_, names)| names).unwrap_or_default(),
        routes: config.routes,
        workers_dev: config.workers_dev.unwrap_or(true),
        limits: config.limits,
        placement: config.placement,
        compatibility: config.compatibility,
        assets,
        triggers: config.triggers,
        consumers: config.consumers,
        workflows: config.workflows.into_iter().map(|(name, (_, workflow))| (name, workflow)).collect(),
        code: Vec::new(),
        ..Bundle::from_module(project.name, code.script.file, code.script.source)
    };
    if bundle.size() > Bundle::MAX_SIZE {
        return Err(Error::BadInput(format!(
            "{main}: with all that it imports, the Worker has {} bytes, and the limit is {} MiB",
            bundle.size(),
            Bundle::MAX_SIZE >> 20
        )));
    }
    let warnings = [config.warnings, code.warnings].concat();
    Ok(Built {
        bundle,
        root: project.home,
        warnings,
        source_map: code.source_map,
        dev_port: config.dev_port,
        dev_secrets,
    })
}

fn static_files(project: &mut Project, watched: &mut Watched) -> Result<Option<Assets>, Error> {
    let config = &mut project.config;
    let Some((folder, mut found)) = config.assets.take() else { return Ok(None) };
    if project.main.is_none() {
        let has_work = !config.triggers.is_empty() || !config.consumers.is_empty();
        if found.first != First::Files || has_work {
            let needs = "`run_worker_first`, triggers and consumers need a script, and the config has no `main`";
            return Err(Error::BadInput(format!("{}: {needs}", folder.place)));
        }
        found.first = First::FilesAlone;
    }
    assets::read(&project.root, &folder, &mut found, &mut config.warnings, watched)?;
    Ok(Some(found))
}

/// What the commands for stores need of a project.
#[derive(Debug)]
pub struct Bound {
    /// Its config, as the user would type it.
    pub file: String,
    pub bindings: BTreeMap<String, Binding>,
    /// By the name of a database's binding. The folders are absolute.
    pub migrations: BTreeMap<String, Migrations>,
}

impl Bound {
    pub(crate) fn of(project: &Project, file: String) -> Self {
        let storage = &project.config.storage;
        let migrations = storage.stores.iter().filter_map(|store| {
            let Kind::D1 { migrations: stated, .. } = &store.kind else { return None };
            Some((store.binding.clone(), Migrations { folder: project.root.join(&stated.folder), ..stated.clone() }))
        });
        Self { file, bindings: storage.bindings(&project.name), migrations: migrations.collect() }
    }
}
