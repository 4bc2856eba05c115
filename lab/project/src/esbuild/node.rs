//! `nodejs_compat`: Node's modules and globals, which are linked into the script like any package.
//!
//! scripts/node-modules.js makes them from Node's own JavaScript and from `lab/project/node`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::OnceLock;

use edgelab_bundle::Compatibility;
use serde_json::{Value, json};

use crate::files::shown;

/// esbuild's name for where these modules are.
pub const NAMESPACE: &str = "node";
/// The module that sets the globals that a script needs.
pub const GLOBALS_MODULE: &str = "node:edgelab/globals";
/// The last is a method of `process`, which needs every module.
const GLOBALS: [&str; 6] = ["global", "Buffer", "process", "setImmediate", "clearImmediate", "getBuiltinModule"];
/// With `enable_nodejs_global_timers`, Node's replace the runtime's.
const TIMERS: [&str; 4] = ["setTimeout", "clearTimeout", "setInterval", "clearInterval"];
const FORMAT: u32 = 2;
/// Node's own files, which `require` takes as they are.
const COMMON_JS: &str = "edgelab/lib/";
/// Marks what `require` gives: a module's default export.
const REQUIRED: &str = "?required";

/// The file of modules, held open like the bundler. It is read only for a Worker that needs it.
pub struct NodeModules {
    path: PathBuf,
    file: io::Result<File>,
    sources: OnceLock<Result<BTreeMap<String, String>, String>>,
}

impl NodeModules {
    pub fn open(path: PathBuf) -> Self {
        Self { file: File::open(&path), path, sources: OnceLock::new() }
    }

    fn read(&self) -> Result<BTreeMap<String, String>, Box<dyn std::error::Error>> {
        let mut text = String::new();
        self.file.as_ref().map_err(ToString::to_string)?.read_to_string(&mut text)?;
        let mut pack: Value = serde_json::from_str(&text)?;
        if pack["format"] != FORMAT {
            return Err("it is of another version".into());
        }
        Ok(serde_json::from_value(pack["sources"].take())?)
    }

    /// By name, without `node:`.
    fn sources(&self) -> Result<&BTreeMap<String, String>, String> {
        let failed = |cause| {
            format!("cannot read Node's modules, {}: {cause}; build or install edgelab again", shown(&self.path))
        };
        self.sources.get_or_init(|| self.read().map_err(failed)).as_ref().map_err(Clone::clone)
    }
}

/// What one build takes of Node's.
///
/// A script is first linked without the modules, so that its own text alone shows which globals it needs.
pub struct Linker<'a> {
    sources: &'a BTreeMap<String, String>,
    /// `nodejs_als` without `nodejs_compat`.
    only_async_hooks: bool,
    is_imported: bool,
    is_first_link: bool,
    /// Those on offer and, after the first link, those that the script names.
    globals: Vec<&'static str>,
}

impl<'a> Linker<'a> {
    /// `None` if the project asks for nothing of Node's.
    pub fn new(modules: &'a NodeModules, compatibility: &Compatibility) -> Result<Option<Self>, String> {
        let only_async_hooks = !compatibility.has("nodejs_compat");
        if only_async_hooks && !compatibility.has("nodejs_als") {
            return Ok(None);
        }
        let mut globals = Vec::new();
        if !only_async_hooks {
            globals.extend(GLOBALS.iter().filter(|_| compatibility.has("nodejs_compat_v2")));
            globals.extend(TIMERS.iter().filter(|_| compatibility.has("enable_nodejs_global_timers")));
        }
        Ok(Some(Self {
            sources: modules.sources()?,
            only_async_hooks,
            is_imported: false,
            is_first_link: true,
            globals,
        }))
    }

    /// Ends the first link, which gave `script`. True if it needs a second.
    pub fn prepare(&mut self, script: &str) -> bool {
        self.is_first_link = false;
        self.globals.retain(|name| is_named(script, name));
        self.is_imported || !self.globals.is_empty()
    }

    /// `None` if the import is not of one of Node's modules.
    pub fn resolve(&mut self, import: &str, kind: &str) -> Result<Option<Value>, String> {
        let name = import.strip_prefix("node:").unwrap_or(import);
        let is_internal = import.starts_with("node:edgelab/");
        if self.only_async_hooks && import != "node:async_hooks" && !is_internal {
            return Ok(None);
        }
        // `node:sqlite` has no bare name in Node, so a package may have it.
        if !(import == GLOBALS_MODULE || self.sources.contains_key(name)) || import == "sqlite" {
            let is_needed = name != import && kind == "import-statement";
            return if is_needed { Err(format!("edgelab has no module \"{import}\"")) } else { Ok(None) };
        }
        if self.is_first_link {
            self.is_imported = true;
            return Ok(Some(json!({ "path": import, "external": true })));
        }
        let is_wrapped = kind == "require-call" && !name.starts_with(COMMON_JS);
        let path = if is_wrapped { format!("{name}{REQUIRED}") } else { name.to_owned() };
        Ok(Some(json!({ "path": path, "namespace": NAMESPACE })))
    }

    pub fn load(&self, name: &str) -> Value {
        let set_global = |name| format!("import \"node:edgelab/globals/{name}\";\n");
        let code = match (name.strip_suffix(REQUIRED), self.sources.get(name)) {
            (Some(name), _) => format!("import exports from \"node:{name}\"; module.exports = exports;"),
            (None, Some(source)) => source.clone(),
            (None, None) => self.globals.iter().map(set_global).collect(),
        };
        json!({ "contents": code, "loader": "js" })
    }
}

/// Whether a script may use a global. A mention in a string counts too, which costs only bytes.
fn is_named(script: &str, name: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let is_whole =
        |at: usize| !script[..at].ends_with(is_in_word) && !script[at + name.len()..].starts_with(is_in_word);
    script.match_indices(name).any(|(at, _)| is_whole(at))
}
