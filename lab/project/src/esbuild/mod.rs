//! Linking a project's code into one script, with the bundler and the options that wrangler uses.

mod messages;
mod node;
mod plugin;
mod service;

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use edgelab_bundle::{Bundle, Module, Script, Syntax};
use serde_json::{Value, json};

use self::node::NodeModules;
use self::plugin::Plugin;
use self::service::{Service, items, text};
use crate::config::NamedFile;
use crate::files::{self, shown};
use crate::locate::Project;
use crate::{Error, SourceMap, Watched};

const LANGUAGE: [&str; 7] = [
    "--log-level=silent",
    "--metafile",
    "--target=es2024",
    "--supported:using=true",
    "--loader:.js=jsx",
    "--loader:.mjs=jsx",
    "--loader:.cjs=jsx",
];
/// What else decides how imports resolve. npm writes the last when an install is complete.
const RESOLUTION_FILES: [&str; 4] =
    ["package.json", "tsconfig.json", "node_modules", "node_modules/.package-lock.json"];

const NODE_MODULES: &str = "node-modules.json";

/// The program, held open: the user who called sudo may have no way to its folder.
pub struct Esbuild {
    file: File,
    path: PathBuf,
    node: NodeModules,
}

/// A Worker's code.
pub struct Code {
    pub script: Script,
    pub syntax: Syntax,
    /// The names that the script exports, through any `export *`.
    pub exports: Vec<String>,
    pub modules: Vec<Module>,
    pub source_map: SourceMap,
    pub warnings: Vec<String>,
}

impl Esbuild {
    /// That of this installation, or else that of the toolchain that built this program.
    pub fn find() -> Result<Self, Error> {
        let installed = std::env::current_exe().unwrap_or_default().with_file_name("../lib/edgelab/esbuild");
        let is_installation = installed.parent().is_some_and(Path::exists);
        let (node, path) = match option_env!("EDGELAB_TOOLCHAIN").map(Path::new) {
            Some(toolchain) if !is_installation => {
                (toolchain.join("lib").join(NODE_MODULES), toolchain.join("bin/esbuild"))
            }
            _ => (installed.with_file_name(NODE_MODULES), installed),
        };
        let file = File::open(&path).map_err(|cause| {
            Error::Failed(format!("cannot open the bundler, {}: {cause}; build or install edgelab again", shown(&path)))
        })?;
        Ok(Self { file, path, node: NodeModules::open(node) })
    }

    pub fn bundle(&self, project: &Project, dev: bool, watched: &mut Watched) -> Result<Code, Error> {
        let config = &project.config;
        RESOLUTION_FILES.iter().for_each(|name| watched.add(&project.root.join(name)));
        watched.add(&project.main);
        for file in config.main.iter().chain(&config.bundling.tsconfig) {
            read_named(project, file, watched)?;
        }
        files::read(&project.main, Bundle::MAX_SIZE).map_err(|cause| files::cannot_read(&project.main, cause))?;

        let program = Path::new("/proc/self/fd").join(self.file.as_raw_fd().to_string());
        let mut service = Service::start(&program).map_err(|cause| self.failed(cause))?;
        let syntax = self.syntax(&mut service, project)?;
        let file = format!("{}.bundle.js", project.name);
        let node = node::Linker::new(&self.node, &config.compatibility).map_err(Error::Failed)?;
        let mut plugin = Plugin::new(project, syntax, node);
        let built = self.link(&mut service, project, flags(project, syntax, dev, &file), &mut plugin);
        watched.merge(plugin.files);
        let built = built.inspect_err(|_| watched.merge(plugin.folders))?;

        let map = sourcemap::SourceMap::from_slice(output(&built, ".js.map").as_bytes());
        let map = Arc::new(map.map_err(|cause| self.failed(cause))?);
        let (root, main) = (project.root.clone(), project.main.clone());
        Ok(Code {
            source_map: SourceMap { script: file.clone(), root, main, map },
            script: Script { file, source: output(&built, ".js").to_owned() },
            syntax,
            exports: self.exports(&built)?,
            modules: plugin.modules.into_values().chain(blobs(project, syntax, watched)?).collect(),
            warnings: messages::describe(&built["warnings"], &project.root, &project.main),
        })
    }

    /// Which of Node's globals a script needs shows only once it is linked, so then it is linked again, with Node.
    fn link(
        &self,
        service: &mut Service,
        project: &Project,
        mut flags: Vec<String>,
        plugin: &mut Plugin,
    ) -> Result<Value, Error> {
        let built = self.build(service, project, flags.clone(), Some(plugin))?;
        if !plugin.node.as_mut().is_some_and(|node| node.prepare(output(&built, ".js"))) {
            return Ok(built);
        }
        flags.push(format!("--inject:{}", node::GLOBALS_MODULE));
        self.build(service, project, flags, Some(plugin))
    }

    /// wrangler's test, on the main file alone: a module has a default export, or has others and adds no listener.
    fn syntax(&self, service: &mut Service, project: &Project) -> Result<Syntax, Error> {
        const LISTENER: &str = "__edgelab_adds_a_listener__";
        let marks = ["", "self.", "globalThis."].map(|owner| format!("--define:{owner}addEventListener={LISTENER}"));
        let built = self.build(service, project, marks.into(), None)?;
        let exports = self.exports(&built)?;
        let is_module = exports.iter().any(|name| name == "default")
            || !(exports.is_empty() || output(&built, "").contains(LISTENER));
        Ok(if is_module { Syntax::Module } else { Syntax::ServiceWorker })
    }

    fn exports(&self, built: &Value) -> Result<Vec<String>, Error> {
        let metafile: Value = serde_json::from_str(text(&built["metafile"])).map_err(|cause| self.failed(cause))?;
        let outputs = metafile["outputs"].as_object().into_iter().flat_map(|outputs| outputs.values());
        Ok(outputs.flat_map(|output| items(&output["exports"])).map(|name| text(name).to_owned()).collect())
    }

    fn build(
        &self,
        service: &mut Service,
        project: &Project,
        mut flags: Vec<String>,
        mut plugin: Option<&mut Plugin>,
    ) -> Result<Value, Error> {
        flags.extend(LANGUAGE.map(String::from));
        flags.extend(project.config.bundling.tsconfig.iter().map(|file| format!("--tsconfig={}", file.path.display())));
        let mut request = json!({
            "command": "build", "key": 0, "context": false, "write": false, "flags": flags, "nodePaths": [],
            "entries": [["", project.main.to_string_lossy()]], "absWorkingDir": project.root.to_string_lossy(),
        });
        if plugin.is_some() {
            request["plugins"] = json!([Plugin::declaration()]);
        }
        let answer = |question: &Value| plugin.as_mut().map_or(json!({}), |plugin| plugin.answer(question));
        let built = service.call(&request, answer).map_err(|cause| self.failed(cause))?;
        let mut errors = messages::describe(&built["errors"], &project.root, &project.main);
        errors.extend(built["error"].as_str().map(|error| format!("{}: {error}", shown(&project.main))));
        if errors.is_empty() { Ok(built) } else { Err(Error::BadInput(errors.join("\n"))) }
    }

    fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::Failed(format!("the bundler, {}, failed: {cause}", shown(&self.path)))
    }
}

fn flags(project: &Project, syntax: Syntax, dev: bool, file: &str) -> Vec<String> {
    let settings = &project.config.bundling;
    let format = if syntax == Syntax::Module { "--format=esm" } else { "--format=iife" };
    let always =
        ["--bundle", format, "--conditions=workerd,worker,browser", "--sourcemap=external", "--sources-content=false"];
    let mut flags = Vec::from(always.map(String::from));
    // Nothing is written. The name only makes the source map's paths start at the project's folder.
    flags.push(format!("--outfile={file}"));
    // A server takes one script, so even then its files are linked. Nothing else is done to them.
    if settings.no_bundle {
        flags.push("--tree-shaking=false".into());
        flags.push("--define:process.env.NODE_ENV=process.env.NODE_ENV".into());
        return flags;
    }
    let mode = if dev { "development" } else { "production" };
    flags
        .extend(["", "global.", "globalThis."].map(|owner| format!("--define:{owner}process.env.NODE_ENV=\"{mode}\"")));
    flags.extend(settings.define.iter().map(|(name, code)| format!("--define:{name}={code}")));
    flags.extend(settings.alias.iter().map(|(name, target)| format!("--alias:{name}={target}")));
    flags.extend(settings.jsx_factory.iter().map(|name| format!("--jsx-factory={name}")));
    flags.extend(settings.jsx_fragment.iter().map(|name| format!("--jsx-fragment={name}")));
    flags.extend(settings.minify.then(|| "--minify".into()));
    flags.extend(settings.keep_names.unwrap_or(true).then(|| "--keep-names".into()));
    flags
}

/// The files that the config gives a service worker as globals.
fn blobs(project: &Project, syntax: Syntax, watched: &mut Watched) -> Result<Vec<Module>, Error> {
    let blobs = project.config.blobs.iter().map(|(name, kind, file)| match syntax {
        Syntax::ServiceWorker => {
            Ok(Module { name: name.clone(), kind: *kind, contents: read_named(project, file, watched)?.into() })
        }
        Syntax::Module => {
            Err(Error::BadInput(format!("{}: only a service worker can bind a file; a module imports it", file.place)))
        }
    });
    blobs.collect()
}

fn read_named(project: &Project, file: &NamedFile, watched: &mut Watched) -> Result<Vec<u8>, Error> {
    let path = project.root.join(&file.path);
    watched.add(&path);
    let bytes = files::read(&path, Bundle::MAX_SIZE);
    bytes.map_err(|cause| Error::BadInput(format!("{}: {}", file.place, files::cannot_read(&path, cause))))
}

/// The text of the output file whose name ends so.
fn output<'a>(built: &'a Value, ending: &str) -> &'a str {
    let file = items(&built["outputFiles"]).iter().find(|file| text(&file["path"]).ends_with(ending));
    file.map_or("", |file| text(&file["contents"]))
}
