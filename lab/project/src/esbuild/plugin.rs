//! Our part in a build: esbuild asks about each import that it resolves and each file that it loads.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use edgelab_bundle::{Bundle, Module, ModuleKind, Syntax, node};
use serde_json::{Value, json};

use super::service::text;
use crate::locate::Project;
use crate::rules::Rules;
use crate::unbundled::Unbundled;
use crate::{Watched, files};

/// The runtime's own modules.
const BUILT_IN: [&str; 4] = ["cloudflare:node", "cloudflare:sockets", "cloudflare:workers", "cloudflare:workflows"];
/// esbuild's name for where Node's modules are, for code that cannot import them.
const REQUIRED: &str = "node";
/// Marks the import of a [`Module`], which is left for the runtime.
const MODULE_SCHEME: &str = "edgelab-module:";

pub struct Plugin<'a> {
    project: &'a Project,
    syntax: Syntax,
    rules: Rules,
    unbundled: &'a Unbundled,
    pub modules: BTreeMap<String, Module>,
    pub files: Watched,
    /// Where a missing import might appear.
    pub folders: Watched,
}

impl<'a> Plugin<'a> {
    pub fn new(project: &'a Project, syntax: Syntax, unbundled: &'a Unbundled) -> Self {
        let rules = Rules::new(&project.config.bundling.rules);
        Self {
            project,
            syntax,
            rules,
            unbundled,
            modules: BTreeMap::new(),
            files: Watched::default(),
            folders: Watched::default(),
        }
    }

    pub fn declaration() -> Value {
        let every = |id, namespace| json!({ "id": id, "filter": ".", "namespace": namespace });
        let (resolves, loads) = ([every(0, "")], [every(1, "file"), every(2, REQUIRED)]);
        json!({ "name": "edgelab", "onStart": false, "onEnd": false, "onResolve": resolves, "onLoad": loads })
    }

    /// An empty answer leaves the matter to esbuild.
    pub fn answer(&mut self, request: &Value) -> Value {
        let path = text(&request["path"]);
        let answer = match text(&request["command"]) {
            "on-resolve" => self.resolve(path, text(&request["kind"]), Path::new(text(&request["resolveDir"]))),
            "on-load" if request["namespace"] == REQUIRED => {
                let code = format!("module.exports = globalThis[Symbol.for('edgelab.require')]('node:{path}');");
                Ok(json!({ "contents": code, "loader": "js" }))
            }
            "on-load" => self.load(Path::new(path)),
            _ => Ok(json!({ "errors": [], "warnings": [] })),
        };
        answer.unwrap_or_else(|why| {
            let error = json!({ "id": "", "pluginName": "", "text": why, "location": null, "notes": [], "detail": -1 });
            json!({ "errors": [error] })
        })
    }

    fn resolve(&mut self, import: &str, kind: &str, folder: &Path) -> Result<Value, String> {
        if let Some(name) = import.strip_prefix(MODULE_SCHEME) {
            return Ok(json!({ "path": format!("./{name}"), "external": true }));
        }
        let has_alias = self.project.config.bundling.alias.contains_key(import);
        let is_static = kind == "import-statement";
        let external = |path: &str| Ok(json!({ "path": path, "external": true }));
        match node::module(import, &self.project.config.compatibility).filter(|_| !has_alias) {
            Some(name) if kind == "require-call" || self.syntax == Syntax::ServiceWorker => {
                return Ok(json!({ "path": name, "namespace": REQUIRED }));
            }
            Some(name) => return external(&format!("node:{name}")),
            None if import.starts_with("node:") && is_static && !has_alias && self.has_node() => {
                return Err(format!("edgelab has no module \"{import}\""));
            }
            None => {}
        }
        if import.starts_with("cloudflare:") && !has_alias {
            // A library may try one with `import()`, and do without it.
            return match self.syntax {
                _ if is_static && !BUILT_IN.contains(&import) => Err(format!("edgelab has no module \"{import}\"")),
                Syntax::ServiceWorker if is_static => {
                    Err(format!("only a Worker with a default export can import \"{import}\""))
                }
                _ => external(import),
            };
        }
        if self.unbundled.main.is_some() {
            // Only what `export *` may name is followed. The runtime finds the rest.
            let is_followed =
                is_static && self.unbundled_at(folder, import).is_some_and(|it| it.kind == ModuleKind::EsModule);
            return if is_followed || kind == "entry-point" { Ok(json!({})) } else { external(import) };
        } else if let Some(module) = self.unbundled_at(folder, import).filter(|_| kind != "require-call") {
            return external(&format!("./{}", module.name));
        }
        if !is_installed(folder) {
            self.folders.add(folder);
            if import.starts_with('.') {
                let target = folder.join(import);
                target.ancestors().take(2).for_each(|path| self.folders.add(path));
            }
        }
        Ok(json!({}))
    }

    fn has_node(&self) -> bool {
        self.project.config.compatibility.has("nodejs_compat")
    }

    fn unbundled_at(&self, folder: &Path, import: &str) -> Option<&Module> {
        let is_relative =
            import.starts_with('.') && self.syntax == Syntax::Module && !self.unbundled.modules.is_empty();
        self.unbundled.modules.get(&is_relative.then(|| folder.join(import))?.canonicalize().ok()?)
    }

    fn load(&mut self, path: &Path) -> Result<Value, String> {
        if !is_installed(path) {
            self.files.add(path);
        }
        let failed = |why: &dyn std::fmt::Display| format!("cannot import {}: {why}", files::shown(path));
        let kind = self.rules.kind_of(path).map_err(|why| failed(&why))?;
        let Some(kind) = kind.filter(|kind| *kind != ModuleKind::EsModule) else { return Ok(json!({})) };
        let name = self.module_name(path);
        let contents = files::read(path, Bundle::MAX_SIZE).map_err(|why| failed(&why))?;
        if kind == ModuleKind::Wasm && !contents.starts_with(b"\0asm") {
            return Err(failed(&"it is not WebAssembly"));
        }
        let code = match self.syntax {
            Syntax::Module => format!("export {{ default }} from \"{MODULE_SCHEME}{name}\";"),
            Syntax::ServiceWorker => format!("export default globalThis[\"{name}\"];"),
        };
        self.modules.insert(name.clone(), Module { name, kind, contents: contents.into() });
        Ok(json!({ "contents": code, "loader": "js" }))
    }

    /// Safe in a URL and in a string, and different for two files of one name.
    fn module_name(&self, path: &Path) -> String {
        let mut hasher = DefaultHasher::new();
        path.strip_prefix(&self.project.root).unwrap_or(path).hash(&mut hasher);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        format!("{:016x}-{}", hasher.finish(), name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_"))
    }
}

/// Packages have thousands of files, and change only by an install.
fn is_installed(path: &Path) -> bool {
    path.iter().any(|part| part == "node_modules")
}
