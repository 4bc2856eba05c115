//! A wrangler config: `wrangler.toml`, `.json` or `.jsonc`.

mod assets;
mod bindings;
mod bundling;
mod compatibility;
mod hyperdrive;
mod load;
mod objects;
mod placement;
mod reader;
mod serving;
mod settings;
mod stores;
mod tree;
mod work;

use std::collections::BTreeMap;
use std::path::PathBuf;

use edgelab_base::Name;
use edgelab_bundle::assets::Assets;
use edgelab_bundle::work::{Consumer, Trigger, Workflow};
use edgelab_bundle::{Binding, Compatibility, Limits, ModuleKind, Placement, Route};

use crate::build_command::BuildCommand;
use crate::rules::Rule;
use crate::storage::Storage;
pub use load::{built_config, main_of, read};

/// The settings of one environment. Paths start at the config's folder.
#[derive(Debug, Default)]
pub struct Config {
    /// False for a lone script.
    pub is_from_a_file: bool,
    pub name: Option<Name>,
    pub main: Option<NamedFile>,
    pub bindings: BTreeMap<String, Binding>,
    pub storage: Storage,
    /// `FILE:LINE` of the list, and its names.
    pub required_secrets: Option<(String, Vec<String>)>,
    /// Files that a service worker has as globals.
    pub blobs: Vec<(String, ModuleKind, NamedFile)>,
    /// The folder, and the settings for its files.
    pub assets: Option<(NamedFile, Assets)>,
    pub triggers: Vec<Trigger>,
    pub consumers: BTreeMap<String, Consumer>,
    /// Each with its `FILE:LINE`.
    pub workflows: BTreeMap<String, (String, Workflow)>,
    pub routes: Vec<Route>,
    pub workers_dev: Option<bool>,
    pub limits: Limits,
    pub placement: Placement,
    pub compatibility: Compatibility,
    pub dev_port: Option<u16>,
    pub build: Option<BuildCommand>,
    pub bundling: Bundling,
    pub warnings: Vec<String>,
}

/// A file that a setting names.
#[derive(Debug)]
pub struct NamedFile {
    pub path: PathBuf,
    /// `FILE:LINE` of the setting.
    pub place: String,
}

/// What the config asks of the bundler.
#[derive(Debug, Default)]
pub struct Bundling {
    pub rules: Vec<Rule>,
    pub define: BTreeMap<String, String>,
    pub alias: BTreeMap<String, String>,
    pub tsconfig: Option<NamedFile>,
    pub jsx_factory: Option<String>,
    pub jsx_fragment: Option<String>,
    pub minify: bool,
    pub keep_names: Option<bool>,
    pub no_bundle: bool,
    pub find_additional_modules: Option<bool>,
    pub base_dir: Option<NamedFile>,
    /// Whether a rule makes some files CommonJS, which only the bundler reads.
    pub has_common_js: bool,
}
