//! What a Worker's `import` can reach: the files of its bundle, and the runtime's own modules.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use deno_core::v8::{self, Global, Local, Module, PinScope};
use edge_workers_api::modules::{self, throw};
use edgelab_bundle::work::SYSTEM;
use edgelab_bundle::{Bundle, ModuleKind, node};

use crate::code;

/// Modules of the runtime's, by the name that a Worker knows.
const BUILT_IN: [(&str, &str); 3] = [
    ("cloudflare:sockets", "ext:io/cloudflare_sockets.js"),
    ("cloudflare:workers", "ext:io/cloudflare_workers.js"),
    ("cloudflare:workflows", "ext:work/cloudflare_workflows.js"),
];

/// It lives in a slot of the isolate.
struct Imports {
    bundle: Arc<Bundle>,
    loaded: RefCell<HashMap<String, Global<Module>>>,
}

/// Takes over an isolate's `import()` and `import.meta`.
pub fn serve(isolate: &mut v8::Isolate) {
    isolate.set_host_import_module_dynamically_callback(import_later);
    isolate.set_host_import_module_with_phase_dynamically_callback(import_in_phase);
    isolate.set_host_initialize_import_meta_object_callback(leave_meta_empty);
}

pub fn allow(isolate: &mut v8::Isolate, bundle: Arc<Bundle>) {
    isolate.set_slot(Rc::new(Imports { bundle, loaded: RefCell::default() }));
}

/// Compiles one of the Worker's own modules. Here and below, `None` means that an exception is pending.
pub fn compile<'s>(scope: &mut PinScope<'s, '_>, name: &str, text: &[u8]) -> Option<Local<'s, Module>> {
    let bundle = scope.get_slot::<Rc<Imports>>()?.bundle.clone();
    let module = code::compile(scope, &bundle, name, text)?;
    keep(scope, name, module)
}

fn keep<'s>(scope: &PinScope<'s, '_>, name: &str, module: Local<'s, Module>) -> Option<Local<'s, Module>> {
    scope.get_slot::<Rc<Imports>>()?.loaded.borrow_mut().insert(name.to_owned(), Global::new(scope, module));
    Some(module)
}

/// The module that `specifier` means in the file `referrer`.
pub fn load<'s>(scope: &mut PinScope<'s, '_>, specifier: &str, referrer: &str) -> Option<Local<'s, Module>> {
    let imports = scope.get_slot::<Rc<Imports>>()?.clone();
    let bundle = &imports.bundle;
    let name = match node::module(specifier, &bundle.compatibility) {
        Some(name) => format!("node:{name}"),
        None if specifier.starts_with('.') || !specifier.contains(':') => file_name(specifier, referrer),
        None => specifier.to_owned(),
    };
    if let Some(module) = imports.loaded.borrow().get(&name) {
        return Some(Local::new(scope, module));
    }
    let is_nodes = node::module(&name, &bundle.compatibility).is_some()
        || name == "cloudflare:node" && bundle.compatibility.has("nodejs_compat");
    let exports = if let Some((_, ours)) = BUILT_IN.iter().find(|(known, _)| *known == name) {
        modules::exports(scope, ours)?
    } else if name == "edgelab:system" && *bundle.name == *SYSTEM {
        modules::exports(scope, "ext:work/system.js")?
    } else if is_nodes {
        modules::call(scope, "ext:node/load.js", "namespace", &name)?.try_cast().ok()?
    } else if let Some(file) = bundle.modules.iter().find(|module| module.name == name) {
        if file.kind == ModuleKind::EsModule {
            return compile(scope, &name, &file.contents);
        }
        let (key, value) = (v8::String::new(scope, "default")?, contents(scope, file)?);
        v8::Object::with_prototype_and_properties(scope, v8::null(scope).into(), &[key.into()], &[value])
    } else {
        return throw(scope, &format!("No such module {name:?}."));
    };
    let module = modules::from_object(scope, &name, exports)?;
    keep(scope, &name, module)
}

/// As in workerd, any path starts at the folder of the file that has it.
fn file_name(specifier: &str, referrer: &str) -> String {
    let mut parts: Vec<&str> = if specifier.starts_with('/') { Vec::new() } else { referrer.split('/').collect() };
    parts.pop();
    for part in specifier.trim_end_matches("?module").split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// Loads all that a module imports, however indirectly. V8 must not be linking while Node's modules run.
pub fn link(scope: &mut PinScope, module: Local<Module>, name: &str) -> Option<()> {
    let (mut left, mut seen) = (vec![(Local::new(scope, module), name.to_owned())], HashSet::new());
    while let Some((importer, name)) = left.pop() {
        if importer.get_status() == v8::ModuleStatus::Uninstantiated && seen.insert(name.clone()) {
            for (specifier, _) in modules::imports(scope, importer) {
                left.push((load(scope, &specifier, &name)?, file_name(&specifier, &name)));
            }
        }
    }
    module.instantiate_module2(scope, resolve, refuse_source).map(drop)
}

pub fn contents<'s>(scope: &mut PinScope<'s, '_>, file: &edgelab_bundle::Module) -> Option<Local<'s, v8::Value>> {
    Some(match file.kind {
        ModuleKind::Wasm => v8::WasmModuleObject::compile(scope, &file.contents)?.into(),
        ModuleKind::Text | ModuleKind::EsModule => {
            v8::String::new_from_utf8(scope, &file.contents, v8::NewStringType::Normal)?.into()
        }
        ModuleKind::Data => {
            let store = v8::ArrayBuffer::new_backing_store_from_vec(file.contents.to_vec());
            v8::ArrayBuffer::with_backing_store(scope, &store.make_shared()).into()
        }
    })
}

/// Links a script to modules that [`load`] has already made.
#[allow(unsafe_code)]
fn resolve<'s>(
    context: Local<'s, v8::Context>,
    specifier: Local<'s, v8::String>,
    _: Local<'s, v8::FixedArray>,
    importer: Local<'s, Module>,
) -> Option<Local<'s, Module>> {
    // V8 calls this on the isolate's thread, within the context.
    v8::callback_scope!(unsafe scope, context);
    let specifier = specifier.to_rust_string_lossy(scope);
    let imports = scope.get_slot::<Rc<Imports>>()?.clone();
    let referrer = imports.loaded.borrow().iter().find(|(_, module)| **module == importer)?.0.clone();
    load(scope, &specifier, &referrer)
}

#[allow(unsafe_code)]
fn refuse_source<'s>(
    context: Local<'s, v8::Context>,
    _: Local<'s, v8::String>,
    _: Local<'s, v8::FixedArray>,
    _: Local<'s, Module>,
) -> Option<Local<'s, v8::Object>> {
    // V8 calls this on the isolate's thread, within the context.
    v8::callback_scope!(unsafe scope, context);
    throw(scope, "`import source` is not supported: a plain import gives a WebAssembly.Module.")
}

/// It goes on in a microtask, since the module that calls `import()` may itself be in the middle of its top level.
fn import_later<'s>(
    scope: &mut PinScope<'s, '_>,
    _: Local<'s, v8::Data>,
    referrer: Local<'s, v8::Value>,
    specifier: Local<'s, v8::String>,
    _: Local<'s, v8::FixedArray>,
) -> Option<Local<'s, v8::Promise>> {
    let begun = v8::PromiseResolver::new(scope)?;
    begun.resolve(scope, specifier.into())?;
    let go_on = |scope: &mut PinScope, given: v8::FunctionCallbackArguments, mut result: v8::ReturnValue| {
        let [specifier, referrer] = [given.get(0), given.data()].map(|text| text.to_rust_string_lossy(scope));
        import(scope, &specifier, &referrer).inspect(|exports| result.set((*exports).into()));
    };
    let go_on = v8::Function::builder(go_on).data(referrer).build(scope)?;
    begun.get_promise(scope).then(scope, go_on)
}

/// A promise of the module's exports.
fn import<'s>(scope: &mut PinScope<'s, '_>, specifier: &str, referrer: &str) -> Option<Local<'s, v8::Promise>> {
    let module = load(scope, specifier, referrer)?;
    if module.get_status() == v8::ModuleStatus::Uninstantiated {
        link(scope, module, &file_name(specifier, referrer))?;
    }
    // A module's top level counts as start-up, whenever it runs.
    let context = scope.get_current_context();
    let was_allowed = context.is_code_generation_from_strings_allowed();
    context.set_allow_generation_from_strings(
        scope.get_slot::<Rc<Imports>>()?.bundle.compatibility.has("allow_eval_during_startup"),
    );
    let done = module.evaluate(scope);
    context.set_allow_generation_from_strings(was_allowed);
    let give =
        |_: &mut PinScope, given: v8::FunctionCallbackArguments, mut result: v8::ReturnValue| result.set(given.data());
    let give = v8::Function::builder(give).data(module.get_module_namespace()).build(scope)?;
    done?.try_cast::<v8::Promise>().ok()?.then(scope, give)
}

fn import_in_phase<'s>(
    scope: &mut PinScope<'s, '_>,
    options: Local<'s, v8::Data>,
    referrer: Local<'s, v8::Value>,
    specifier: Local<'s, v8::String>,
    phase: v8::ModuleImportPhase,
    attributes: Local<'s, v8::FixedArray>,
) -> Option<Local<'s, v8::Promise>> {
    match phase {
        v8::ModuleImportPhase::kEvaluation => import_later(scope, options, referrer, specifier, attributes),
        _ => throw(scope, "Only a plain import() is supported."),
    }
}

extern "C" fn leave_meta_empty(_: Local<v8::Context>, _: Local<Module>, _: Local<v8::Object>) {}
