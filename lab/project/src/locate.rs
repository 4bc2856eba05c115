//! Which config, script and name a path stands for.

use std::fs;
use std::path::{Path, PathBuf};

use edgelab_base::Name;
use edgelab_bundle::work::SYSTEM;

use crate::config::{self, Config};
use crate::files::{cannot_read, shown};
use crate::{Error, Options, Watched};

/// In wrangler's order of preference.
const CONFIGS: [&str; 3] = ["wrangler.json", "wrangler.jsonc", "wrangler.toml"];
const SCRIPT_EXTENSIONS: [&str; 8] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];
/// Where the script of a folder with no config may be.
const USUAL_SCRIPTS: [&str; 4] = ["index", "worker", "src/index", "src/worker"];
/// Names of files and folders that say nothing about the Worker in them.
const NAMELESS: [&str; 6] = ["index", "worker", "main", "src", "dist", "build"];

/// A Worker's files and settings. Its paths are absolute.
pub struct Project {
    pub name: Name,
    /// The folder of its config, or else the one that the user named, or else that of its script.
    pub root: PathBuf,
    /// The user's own folder. It is another than `root` only if a framework has built the config.
    pub home: PathBuf,
    /// `None` if it has only static files.
    pub main: Option<PathBuf>,
    pub config: Config,
}

pub fn project(path: &Path, options: &Options, watched: &mut Watched) -> Result<Project, Error> {
    let path = &resolve(path, watched)?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if path.is_dir() {
        of_folder(path, options, watched)
    } else if ["toml", "json", "jsonc"].contains(&&*extension) {
        of_config(path, options, watched)
    } else if SCRIPT_EXTENSIONS.contains(&&*extension) {
        of_script(path, folder_of(path), options, watched)
    } else {
        let kinds = "a script (.js, .mjs, .ts), a wrangler config (.toml, .json, .jsonc) or a folder";
        Err(Error::BadInput(format!("{} is not {kinds}", shown(path))))
    }
}

/// The config that `path` is, or else the nearest in that folder or above it.
pub fn config(path: &Path) -> Result<Option<PathBuf>, Error> {
    let watched = &mut Watched::default();
    let path = resolve(path, watched)?;
    Ok(if path.is_dir() { path.ancestors().find_map(|above| config_in(above, watched)) } else { Some(path) })
}

/// An absolute path with no `..`. A file that is a link keeps its own name and folder.
fn resolve(path: &Path, watched: &mut Watched) -> Result<PathBuf, Error> {
    let absolute = || {
        if fs::metadata(path)?.is_dir() {
            return fs::canonicalize(path);
        }
        Ok(fs::canonicalize(folder_of(&std::path::absolute(path)?))?.join(path.file_name().unwrap_or_default()))
    };
    if !path.is_dir() {
        watched.add(path);
    }
    absolute().map_err(|cause| cannot_read(path, cause))
}

fn of_folder(folder: &Path, options: &Options, watched: &mut Watched) -> Result<Project, Error> {
    if let Some(config) = config_in(folder, watched) {
        return of_found_config(&config, options, watched);
    }
    if let Some(script) = usual_script(folder, watched) {
        return of_script(&script, folder, options, watched);
    }
    match folder.ancestors().find_map(|above| config_in(above, watched)) {
        Some(config) => of_found_config(&config, options, watched),
        None => Err(Error::BadInput(format!(
            "{} has no wrangler.toml, wrangler.json or wrangler.jsonc, and no index.js or index.ts",
            shown(folder)
        ))),
    }
}

/// As in wrangler, a config that the user did not name gives way to one that was built from it.
fn of_found_config(file: &Path, options: &Options, watched: &mut Watched) -> Result<Project, Error> {
    let home = folder_of(file);
    let Some(built) = config::built_config(home, options, watched)? else { return of_config(file, options, watched) };
    let project = of_config(&built, &Options { env: None, ..options.clone() }, watched)?;
    Ok(Project { home: home.to_owned(), ..project })
}

fn of_config(file: &Path, options: &Options, watched: &mut Watched) -> Result<Project, Error> {
    watched.add(file);
    let (root, config) = (folder_of(file), config::read(file, options)?);
    if config.main.is_none() && config.assets.is_none() {
        return Err(Error::BadInput(format!("{} has no `main`, the path of the Worker's script", shown(file))));
    }
    named(root, config.main.as_ref().map(|main| root.join(&main.path)), config, options)
}

/// A script takes the nearest config above it, unless that is another script's.
fn of_script(script: &Path, folder: &Path, options: &Options, watched: &mut Watched) -> Result<Project, Error> {
    let mut alone = Config::default();
    if let Some(file) = script.ancestors().skip(1).find_map(|above| config_in(above, watched)) {
        let root = folder_of(&file);
        let is_this = |main: &Path| fs::canonicalize(root.join(main)).ok() == fs::canonicalize(script).ok();
        if config::main_of(&file, options)?.is_none_or(|main| is_this(&main)) {
            return named(root, Some(script.to_owned()), config::read(&file, options)?, options);
        }
        alone.warnings.push(format!("{} is not used, since its `main` is not {}", shown(&file), shown(script)));
    }
    named(folder, Some(script.to_owned()), alone, options)
}

pub fn named(root: &Path, main: Option<PathBuf>, config: Config, options: &Options) -> Result<Project, Error> {
    let telling = main.as_deref().unwrap_or(root);
    let name = options.name.clone().or_else(|| config.name.clone()).or_else(|| name_after(telling, options));
    let name = name.filter(|name| **name != *SYSTEM);
    let name = name.ok_or_else(|| Error::BadInput(format!("{} gives no name: pass --name", shown(telling))))?;
    Ok(Project { name, root: root.to_owned(), home: root.to_owned(), main, config })
}

/// `My App.ts` is `my-app`, and `shop/src/index.ts` is `shop`.
fn name_after(script: &Path, options: &Options) -> Option<Name> {
    let stem = script.with_extension("");
    let mut parts = stem.iter().rev().map(|part| part.to_string_lossy());
    let part = parts.find(|part| !NAMELESS.contains(&&**part))?;
    let words = part.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.chain(options.env.as_deref()).collect::<Vec<_>>().join("-").parse().ok()
}

fn config_in(folder: &Path, watched: &mut Watched) -> Option<PathBuf> {
    first_file(CONFIGS.iter().map(|name| folder.join(name)), watched)
}

fn usual_script(folder: &Path, watched: &mut Watched) -> Option<PathBuf> {
    let with_extensions = |stem| SCRIPT_EXTENSIONS.map(|extension| folder.join(stem).with_extension(extension));
    first_file(USUAL_SCRIPTS.into_iter().flat_map(with_extensions), watched)
}

fn first_file(paths: impl Iterator<Item = PathBuf>, watched: &mut Watched) -> Option<PathBuf> {
    paths.inspect(|path| watched.add(path)).find(|path| path.is_file())
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
