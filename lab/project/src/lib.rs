//! From a user's script or wrangler project to a bundle.
//!
//! ```text
//! locate → config → build_command → esbuild → storage → secrets → Built → check
//! ```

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
mod watched;

use std::path::{Path, PathBuf};

use edgelab_base::Name;
use edgelab_bundle::Bundle;

pub use crate::check::edge_node;
use crate::esbuild::Esbuild;
pub use crate::source_map::SourceMap;
pub use crate::storage::{Bound, Migrations};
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
        let main = root.join(config.main.as_ref().map_or(Path::new("index.js"), |main| &main.path));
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
    let code = esbuild.bundle(&project, options.dev, watched)?;
    let classes = project.config.storage.classes(&project, &code.exports)?;
    project.config.bindings.extend(project.config.storage.bindings(&project.name));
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
        ..Bundle::from_module(project.name, code.script.file, code.script.source)
    };
    if bundle.size() > Bundle::MAX_SIZE {
        return Err(Error::BadInput(format!(
            "{}: with all that it imports, the Worker has {} bytes, and the limit is {} MiB",
            files::shown(&project.main),
            bundle.size(),
            Bundle::MAX_SIZE >> 20
        )));
    }
    let warnings = [config.warnings, code.warnings].concat();
    Ok(Built {
        bundle,
        root: project.root,
        warnings,
        source_map: code.source_map,
        dev_port: config.dev_port,
        dev_secrets,
    })
}
