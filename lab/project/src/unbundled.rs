//! The files that a Worker takes as they are: all that its `rules` name, if it asks for them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use edgelab_bundle::{Bundle, Module, ModuleKind};
use ignore::WalkBuilder;

use crate::files::{self, cannot_read};
use crate::locate::Project;
use crate::rules::Rules;
use crate::{Error, Watched};

#[derive(Default)]
pub struct Unbundled {
    /// The folder from which their names start.
    pub base: PathBuf,
    pub modules: BTreeMap<PathBuf, Module>,
    /// Set if the main file is one of them, and so nothing is bundled.
    pub main: Option<Module>,
}

pub fn find(project: &Project, main: &Path, watched: &mut Watched) -> Result<Unbundled, Error> {
    let settings = &project.config.bundling;
    let has_modules = settings.rules.iter().any(|rule| rule.kind == ModuleKind::EsModule);
    if !settings.find_additional_modules.unwrap_or(settings.no_bundle && has_modules) {
        return Ok(Unbundled::default());
    }
    let real = |path: &Path| fs::canonicalize(path).map_err(|cause| cannot_read(path, cause));
    let base = real(&settings.base_dir.as_ref().map_or(main.with_file_name("."), |it| project.root.join(&it.path)))?;
    let (rules, mut modules, mut size) = (Rules::new(&settings.rules), BTreeMap::new(), 0);
    let is_own =
        |entry: &ignore::DirEntry| ![".edgelab", ".git", ".wrangler"].iter().any(|it| entry.file_name() == *it);
    for entry in WalkBuilder::new(&base).standard_filters(false).filter_entry(is_own).build() {
        let path = entry.map_err(|error| Error::BadInput(error.to_string()))?.into_path();
        let kind = rules.kind_of(&path).ok().flatten();
        if kind.is_some() || path.is_dir() {
            watched.add(&path);
        }
        let Some(kind) = kind.filter(|_| path.is_file()) else { continue };
        let contents = files::read(&path, Bundle::MAX_SIZE).map_err(|cause| cannot_read(&path, cause))?;
        size += contents.len();
        if size > Bundle::MAX_SIZE {
            let (base, limit) = (files::shown(&base), Bundle::MAX_SIZE >> 20);
            return Err(Error::BadInput(format!("{base}: the files that `rules` name have over {limit} MiB")));
        }
        let name = path.strip_prefix(&base).unwrap_or(&path).to_string_lossy().into_owned();
        modules.insert(path, Module { name, kind, contents: contents.into() });
    }
    let main = modules.remove(&real(main)?).filter(|_| settings.no_bundle && !settings.has_common_js);
    Ok(Unbundled { base, modules, main })
}
