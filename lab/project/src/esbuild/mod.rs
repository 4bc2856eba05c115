//! Linking a project's code into one script, with the bundler and the options that wrangler uses.

mod messages;
mod plugin;
mod service;

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use edgelab_bundle::{Bundle, Module, Script, Syntax};
use serde_json::{Value, json};

use self::plugin::Plugin;
use self::service::{Service, items, text};
use crate::config::NamedFile;
use crate::files::{self, shown};
use crate::locate::Project;
use crate::{Error, SourceMap, Watched, unbundled};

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

/// The program, held open: the user who called sudo may have no way to its folder.
pub struct Esbuild {
    file: File,
    path: PathBuf,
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

impl Code {
    /// Of a project that has only static files.
    pub fn none(project: &Project) -> Self {
        let (root, [script, file, source]) = (project.root.clone(), Default::default());
        Self {
            script: Script { file, source },
            syntax: Syntax::Module,
            exports: Vec::new(),
            modules: Vec::new(),
            source_map: SourceMap { script, main: root.clone(), root, map: None },
            warnings: Vec::new(),
        }
    }
}

impl Esbuild {
    /// That of this installation, or else that of the toolchain that built this program.
    pub fn find() -> Result<Self, Error> {
        let installed = std::env::current_exe().unwrap_or_default().with_file_name("../lib/edgelab/esbuild");
        let is_installation = installed.parent().is_some_and(Path::exists);
        let path = match option_env!("EDGELAB_TOOLCHAIN") {
            Some(toolchain) if !is_installation => Path::new(toolchain).join("bin/esbuild"),
            _ => installed,
        };
        let file = File::open(&path).map_err(|cause| {
            Error::Failed(format!("cannot open the bundler, {}: {cause}; build or install edgelab again", shown(&path)))
        })?;
        Ok(Self { file, path })
    }

    pub fn bundle(&self, project: &Project, main: &Path, dev: bool, watched: &mut Watched) -> Result<Code, Error> {
        let config = &project.config;
        RESOLUTION_FILES.iter().for_each(|name| watched.add(&project.root.join(name)));
        watched.add(main);
        for file in config.main.iter().chain(&config.bundling.tsconfig) {
            read_named(project, file, watched)?;
        }
        files::read(main, Bundle::MAX_SIZE).map_err(|cause| files::cannot_read(main, cause))?;
        let unbundled = unbundled::find(project, main, watched)?;

        let program = Path::new("/proc/self/fd").join(self.file.as_raw_fd().to_string());
        let mut service = Service::start(&program).map_err(|cause| self.failed(cause))?;
        let syntax = self.syntax(&mut service, project, main)?;
        let file = format!("{}.bundle.js", project.name);
        let mut plugin = Plugin::new(project, syntax, &unbundled);
        let built = self.build(&mut service, project, main, flags(project, syntax, dev, &file), Some(&mut plugin));
        watched.merge(plugin.files);
        let built = built.inspect_err(|_| watched.merge(plugin.folders))?;
        let (exports, imported) = (self.exports(&built)?, plugin.modules.into_values());
        let mut source_map =
            SourceMap { script: file.clone(), root: project.root.clone(), main: main.into(), map: None };
        let (script, warnings) = match unbundled.main {
            // It was linked only to learn its exports.
            Some(Module { name, contents, .. }) => {
                (source_map.script, source_map.root) = (name.clone(), unbundled.base);
                (Script { file: name, source: String::from_utf8_lossy(&contents).into_owned() }, Vec::new())
            }
            None => {
                let map = sourcemap::SourceMap::from_slice(output(&built, ".js.map").as_bytes());
                source_map.map = Some(Arc::new(map.map_err(|cause| self.failed(cause))?));
                let warnings = messages::describe(&built["warnings"], &project.root, main);
                (Script { file, source: output(&built, ".js").to_owned() }, warnings)
            }
        };
        let modules = imported.chain(unbundled.modules.into_values()).chain(blobs(project, syntax, watched)?).collect();
        Ok(Code { script, syntax, exports, modules, source_map, warnings })
    }

    /// wrangler's test, on the main file alone: a module has a default export, or has others and adds no listener.
    fn syntax(&self, service: &mut Service, project: &Project, main: &Path) -> Result<Syntax, Error> {
        const LISTENER: &str = "__edgelab_adds_a_listener__";
        let marks = ["", "self.", "globalThis."].map(|owner| format!("--define:{owner}addEventListener={LISTENER}"));
        let built = self.build(service, project, main, marks.into(), None)?;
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
        main: &Path,
        mut flags: Vec<String>,
        mut plugin: Option<&mut Plugin>,
    ) -> Result<Value, Error> {
        flags.extend(LANGUAGE.map(String::from));
        flags.extend(project.config.bundling.tsconfig.iter().map(|file| format!("--tsconfig={}", file.path.display())));
        let mut request = json!({
            "command": "build", "key": 0, "context": false, "write": false, "flags": flags, "nodePaths": [],
            "entries": [["", main.to_string_lossy()]], "absWorkingDir": project.root.to_string_lossy(),
        });
        if plugin.is_some() {
            request["plugins"] = json!([Plugin::declaration()]);
        }
        let answer = |question: &Value| plugin.as_mut().map_or(json!({}), |plugin| plugin.answer(question));
        let built = service.call(&request, answer).map_err(|cause| self.failed(cause))?;
        let mut errors = messages::describe(&built["errors"], &project.root, main);
        errors.extend(built["error"].as_str().map(|error| format!("{}: {error}", shown(main))));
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
    // With no rule for its modules, its files are still linked. Nothing else is done to them.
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
