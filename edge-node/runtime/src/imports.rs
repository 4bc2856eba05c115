//! What a Worker's `import` can reach: the files of its bundle, and the runtime's own modules.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use deno_core::v8::{self, Global, Local, Module, PinScope};
use edge_workers_api::modules::{self, throw};
use edgelab_bundle::{Bundle, ModuleKind};

/// Modules of the runtime's, by the name that a Worker knows.
const BUILT_IN: [(&str, &str); 2] =
    [("cloudflare:sockets", "ext:io/cloudflare_sockets.js"), ("cloudflare:workers", "ext:io/cloudflare_workers.js")];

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

/// `None` means that an exception is pending.
pub fn load<'s>(scope: &mut PinScope<'s, '_>, specifier: &str) -> Option<Local<'s, Module>> {
    let imports = scope.get_slot::<Rc<Imports>>()?.clone();
    if let Some(module) = imports.loaded.borrow().get(specifier) {
        return Some(Local::new(scope, module));
    }
    let file = specifier.strip_prefix("./").unwrap_or(specifier);
    let exports = if let Some((_, ours)) = BUILT_IN.iter().find(|(name, _)| *name == specifier) {
        modules::exports(scope, ours)?
    } else if let Some(file) = imports.bundle.modules.iter().find(|module| module.name == file) {
        let (name, value) = (v8::String::new(scope, "default")?, contents(scope, file)?);
        v8::Object::with_prototype_and_properties(scope, v8::null(scope).into(), &[name.into()], &[value])
    } else {
        return throw(scope, &format!("No such module {specifier:?}."));
    };
    let module = modules::from_object(scope, specifier, exports)?;
    imports.loaded.borrow_mut().insert(specifier.to_owned(), Global::new(scope, module));
    Some(module)
}

pub fn contents<'s>(scope: &mut PinScope<'s, '_>, file: &edgelab_bundle::Module) -> Option<Local<'s, v8::Value>> {
    Some(match file.kind {
        ModuleKind::Wasm => v8::WasmModuleObject::compile(scope, &file.contents)?.into(),
        ModuleKind::Text => v8::String::new_from_utf8(scope, &file.contents, v8::NewStringType::Normal)?.into(),
        ModuleKind::Data => {
            let store = v8::ArrayBuffer::new_backing_store_from_vec(file.contents.to_vec());
            v8::ArrayBuffer::with_backing_store(scope, &store.make_shared()).into()
        }
    })
}

/// Links a script to modules that [`load`] has already made.
#[allow(unsafe_code)]
pub fn resolve<'s>(
    context: Local<'s, v8::Context>,
    specifier: Local<'s, v8::String>,
    _: Local<'s, v8::FixedArray>,
    _: Local<'s, Module>,
) -> Option<Local<'s, Module>> {
    // V8 calls this on the isolate's thread, within the context.
    v8::callback_scope!(unsafe scope, context);
    let specifier = specifier.to_rust_string_lossy(scope);
    load(scope, &specifier)
}

fn import_later<'s>(
    scope: &mut PinScope<'s, '_>,
    _: Local<'s, v8::Data>,
    _: Local<'s, v8::Value>,
    specifier: Local<'s, v8::String>,
    _: Local<'s, v8::FixedArray>,
) -> Option<Local<'s, v8::Promise>> {
    let resolver = v8::PromiseResolver::new(scope)?;
    let specifier = specifier.to_rust_string_lossy(scope);
    v8::tc_scope!(let scope, scope);
    match load(scope, &specifier) {
        Some(module) => resolver.resolve(scope, module.get_module_namespace()),
        None if scope.has_terminated() => scope.rethrow().and(None),
        None => resolver.reject(scope, scope.exception()?),
    }?;
    Some(resolver.get_promise(scope))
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
