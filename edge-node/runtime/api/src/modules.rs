//! Loads the runtime's own modules on first use.
//!
//! deno's loader would do, but it follows no imports, keeps no code cache, runs microtasks in the middle
//! of the Worker's code, and panics if the Worker is stopped or its stack is full.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use deno_core::op2;
use deno_core::v8::script_compiler::{self, CompileOptions, NoCacheReason, Source};
use deno_core::v8::{self, Global, Local, Module, PinScope};

/// The specifier and the ASCII source of each module that the snapshot leaves out, in order.
pub type Sources = &'static [(&'static str, &'static str)];

thread_local! {
    /// Compiled by the first isolate that needed each, for all the others.
    static CODE_CACHE: RefCell<HashMap<&'static str, Rc<[u8]>>> = RefCell::default();
}

/// It lives in a slot of the isolate.
struct Modules {
    sources: Sources,
    /// The exports of each module in the snapshot, by specifier.
    in_snapshot: Global<v8::Object>,
    loaded: RefCell<Vec<(String, Global<Module>)>>,
    broken: Cell<bool>,
}

/// Modules that were compiled from source, and belong in the cache.
type Fresh<'s> = Vec<(&'static str, Local<'s, v8::UnboundModuleScript>)>;

pub fn install(scope: &mut PinScope, sources: Sources, in_snapshot: Local<v8::Object>) {
    let in_snapshot = Global::new(scope, in_snapshot);
    scope.set_slot(Rc::new(Modules { sources, in_snapshot, loaded: RefCell::default(), broken: Cell::new(false) }));
}

/// Whether a module was cut off while it loaded. It can never load in this isolate again.
pub fn are_broken(isolate: &v8::Isolate) -> bool {
    isolate.get_slot::<Rc<Modules>>().is_some_and(|modules| modules.broken.get())
}

/// A module's exports. Here and below, `None` means that an exception is pending.
pub fn exports<'s>(scope: &mut PinScope<'s, '_>, specifier: &str) -> Option<Local<'s, v8::Object>> {
    let Some(modules) = scope.get_slot::<Rc<Modules>>().cloned() else {
        return throw(scope, &format!("{specifier} cannot be loaded while the snapshot is made"));
    };
    if let Some(exports) = modules.snapshot_exports(scope, specifier) {
        return Some(exports);
    }
    let exports = modules.load(scope, specifier);
    modules.broken.update(|broken| broken || exports.is_none());
    exports
}

/// Calls a function that a module exports, with one text.
pub fn call<'s>(scope: &mut PinScope<'s, '_>, specifier: &str, name: &str, text: &str) -> Option<Local<'s, v8::Value>> {
    let (exports, name) = (exports(scope, specifier)?, v8::String::new(scope, name)?);
    let function = exports.get(scope, name.into())?.try_cast::<v8::Function>().ok()?;
    function.call(scope, exports.into(), &[v8::String::new(scope, text)?.into()])
}

/// Stands in for deno's `op_lazy_load_esm`.
#[op2(reentrant)]
pub(crate) fn op_load_module<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    #[string] specifier: String,
) -> v8::Local<'s, v8::Value> {
    exports(scope, &specifier).map_or_else(|| v8::undefined(scope).into(), Into::into)
}

pub fn throw<T>(scope: &mut PinScope, message: &str) -> Option<T> {
    let error = v8::Exception::error(scope, v8::String::new(scope, message)?);
    scope.throw_exception(error);
    None
}

pub fn origin<'s>(scope: &PinScope<'s, '_>, name: &str, is_module: bool) -> Option<v8::ScriptOrigin<'s>> {
    let name = v8::String::new(scope, name)?.into();
    Some(v8::ScriptOrigin::new(scope, name, 0, 0, false, 0, None, false, false, is_module, None))
}

/// The specifiers that a module imports, and their offsets in its source.
pub fn imports(scope: &PinScope, module: Local<Module>) -> Vec<(String, i32)> {
    let requests = module.get_module_requests();
    (0..requests.length())
        .filter_map(|index| requests.get(scope, index)?.try_cast::<v8::ModuleRequest>().ok())
        .map(|request| (request.get_specifier().to_rust_string_lossy(scope), request.get_source_offset()))
        .collect()
}

/// A module that exports the properties that an object has now.
pub fn from_object<'s>(
    scope: &mut PinScope<'s, '_>,
    name: &str,
    object: Local<'s, v8::Object>,
) -> Option<Local<'s, Module>> {
    let keys = object.get_own_property_names(scope, Default::default())?;
    let keys = (0..keys.length()).map(|index| keys.get_index(scope, index)?.try_cast::<v8::String>().ok());
    let keys = keys.collect::<Option<Vec<_>>>()?;
    let module = Module::create_synthetic_module(scope, v8::String::new(scope, name)?, &keys, evaluate_nothing);
    module.instantiate_module(scope, resolve)?;
    for key in keys {
        let value = object.get(scope, key.into())?;
        module.set_synthetic_module_export(scope, key, value)?;
    }
    module.evaluate(scope)?;
    Some(module)
}

#[allow(unsafe_code)]
fn evaluate_nothing<'s>(context: Local<'s, v8::Context>, _: Local<'s, Module>) -> Option<Local<'s, v8::Value>> {
    // V8 calls this on the isolate's thread, within the context.
    v8::callback_scope!(unsafe scope, context);
    let done = v8::PromiseResolver::new(scope)?;
    done.resolve(scope, v8::undefined(scope).into())?;
    Some(done.get_promise(scope).into())
}

#[allow(unsafe_code)]
fn resolve<'s>(
    context: Local<'s, v8::Context>,
    specifier: Local<'s, v8::String>,
    _: Local<'s, v8::FixedArray>,
    referrer: Local<'s, Module>,
) -> Option<Local<'s, Module>> {
    // V8 calls this on the isolate's thread, within the context.
    v8::callback_scope!(unsafe scope, context);
    let modules = scope.get_slot::<Rc<Modules>>()?.clone();
    let referrer = modules.loaded.borrow().iter().find(|(_, module)| *module == referrer)?.0.clone();
    let specifier = absolute(&specifier.to_rust_string_lossy(scope), &referrer);
    modules.find(scope, &specifier).or_else(|| throw(scope, &format!("{specifier} did not load")))
}

fn absolute(specifier: &str, referrer: &str) -> String {
    match (specifier.strip_prefix("./"), referrer.rsplit_once('/')) {
        (Some(file), Some((folder, _))) => format!("{folder}/{file}"),
        _ => specifier.to_owned(),
    }
}

impl Modules {
    fn snapshot_exports<'s>(&self, scope: &PinScope<'s, '_>, specifier: &str) -> Option<Local<'s, v8::Object>> {
        Local::new(scope, &self.in_snapshot).get(scope, v8::String::new(scope, specifier)?.into())?.try_cast().ok()
    }

    fn find<'s>(&self, scope: &PinScope<'s, '_>, specifier: &str) -> Option<Local<'s, Module>> {
        self.loaded.borrow().iter().find(|(name, _)| name == specifier).map(|(_, module)| Local::new(scope, module))
    }

    fn load<'s>(&self, scope: &mut PinScope<'s, '_>, specifier: &str) -> Option<Local<'s, v8::Object>> {
        let mut fresh = Fresh::new();
        let module = self.compile_with_imports(scope, specifier, &mut fresh)?;
        if module.get_status() == v8::ModuleStatus::Uninstantiated {
            module.instantiate_module(scope, resolve)?;
        }
        if module.get_status() == v8::ModuleStatus::Instantiated {
            module.evaluate(scope)?.try_cast::<v8::Promise>().ok()?.mark_as_handled();
        }
        if module.get_status() == v8::ModuleStatus::Errored {
            scope.throw_exception(module.get_exception());
            return None;
        }
        // By now the cache also takes the functions that the top level has called.
        for (specifier, script) in fresh {
            if let Some(code) = script.create_code_cache() {
                CODE_CACHE.with_borrow_mut(|cache| cache.insert(specifier, Rc::from(&**code)));
            }
        }
        module.get_module_namespace().try_cast().ok()
    }

    fn compile_with_imports<'s>(
        &self,
        scope: &mut PinScope<'s, '_>,
        specifier: &str,
        fresh: &mut Fresh<'s>,
    ) -> Option<Local<'s, Module>> {
        if let Some(module) = self.find(scope, specifier) {
            return Some(module);
        }
        let module = match self.snapshot_exports(scope, specifier) {
            Some(exports) => from_object(scope, specifier, exports)?,
            None => self.compile(scope, specifier, fresh)?,
        };
        self.loaded.borrow_mut().push((specifier.to_owned(), Global::new(scope, module)));
        if module.is_source_text_module() {
            for (import, _) in imports(scope, module) {
                self.compile_with_imports(scope, &absolute(&import, specifier), fresh)?;
            }
        }
        Some(module)
    }

    fn compile<'s>(
        &self,
        scope: &mut PinScope<'s, '_>,
        specifier: &str,
        fresh: &mut Fresh<'s>,
    ) -> Option<Local<'s, Module>> {
        let Ok(place) = self.sources.binary_search_by_key(&specifier, |(name, _)| name) else {
            return throw(scope, &format!("The runtime has no module {specifier}"));
        };
        let (specifier, text) = self.sources[place];
        let text = v8::String::new_external_onebyte_static(scope, text.as_bytes())?;
        let origin = origin(scope, specifier, true)?;
        if let Some(code) = CODE_CACHE.with_borrow(|cache| cache.get(specifier).cloned()) {
            let mut source = Source::new_with_cached_data(text, Some(&origin), v8::CachedData::new(&code));
            let options = CompileOptions::ConsumeCodeCache;
            return script_compiler::compile_module2(scope, &mut source, options, NoCacheReason::NoReason);
        }
        let module = script_compiler::compile_module(scope, &mut Source::new(text, Some(&origin)))?;
        fresh.push((specifier, module.get_unbound_module_script(scope)));
        Some(module)
    }
}
