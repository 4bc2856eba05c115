//! Runs a script's top level, and says where it went wrong.

use std::sync::Arc;

use deno_core::v8::{self, Local, PinScope};
use edge_workers_api::modules;
use edgelab_bundle::feed::Refusal;
use edgelab_bundle::{Bundle, Syntax};

use crate::imports;
use crate::isolate::Functions;

/// A line and a column, from 1.
type Place = (usize, usize);

pub fn refusal(bundle: &Bundle, place: Option<Place>, message: String) -> Refusal {
    let (line, column) = place.map(|(line, column)| (line as u32, column as u32)).unzip();
    Refusal { file: bundle.script.file.clone(), line, column, message }
}

/// The work of an isolate's first turn.
pub fn run(scope: &mut PinScope, functions: &Functions, bundle: &Arc<Bundle>) -> Result<(), Refusal> {
    imports::allow(scope, bundle.clone());
    v8::tc_scope!(let scope, scope);
    let mut blamed = None;
    let context = scope.get_current_context();
    context.set_allow_generation_from_strings(bundle.compatibility.has("allow_eval_during_startup"));
    let started = start(scope, functions, bundle, &mut blamed);
    context.set_allow_generation_from_strings(false);
    if started.is_some() {
        return Ok(());
    }
    let (Some(exception), Some(thrown), false) = (scope.exception(), scope.message(), scope.has_terminated()) else {
        return Err(refusal(bundle, None, "The script was stopped.".into()));
    };
    // This one has the stack of the place where an error was made.
    let made = v8::Exception::create_message(scope, exception);
    let place = blamed.or_else(|| [made, thrown].into_iter().find_map(|message| place(scope, bundle, message)));
    let text = made.get(scope).to_rust_string_lossy(scope);
    Err(refusal(bundle, place, text.strip_prefix("Uncaught ").unwrap_or(&text).to_owned()))
}

/// The innermost place in the Worker's own code.
fn place(scope: &mut PinScope, bundle: &Bundle, message: Local<v8::Message>) -> Option<Place> {
    let is_script = |name: Local<v8::String>| name.to_rust_string_lossy(scope) == bundle.script.file;
    let frames = message.get_stack_trace(scope).into_iter();
    let mut frames = frames.flat_map(|stack| (0..stack.get_frame_count()).map(move |index| (stack, index)));
    let frame = frames.find_map(|(stack, index)| {
        stack.get_frame(scope, index).filter(|frame| frame.get_script_name(scope).is_some_and(is_script))
    });
    if let Some(frame) = frame {
        return Some((frame.get_line_number(), frame.get_column()));
    }
    let name = message.get_script_resource_name(scope)?.try_cast().ok()?;
    is_script(name).then_some((message.get_line_number(scope)?, message.get_start_column().wrapping_add(1)))
}

/// `None` means that an exception is pending. `blamed` gets its place, if it does not know its own.
fn start(scope: &mut PinScope, functions: &Functions, bundle: &Bundle, blamed: &mut Option<Place>) -> Option<()> {
    let undefined = v8::undefined(scope).into();
    let is_module = bundle.syntax == Syntax::Module;
    let lacking = bundle.compatibility.lacks().collect::<Vec<_>>().join(" ");
    modules::call(scope, "ext:workers/compatibility.js", "turnOff", &lacking)?;
    if !bundle.bindings.is_empty() {
        let json = v8::String::new(scope, &serde_json::to_string(&bundle.bindings).ok()?)?;
        let as_globals = v8::Boolean::new(scope, !is_module);
        Local::new(scope, &functions.provide).call(scope, undefined, &[json.into(), as_globals.into()])?;
    }
    let exports = if is_module {
        let module = imports::compile(scope, &bundle.script.file, bundle.script.source.as_bytes())?;
        evaluate(scope, bundle, module, blamed)?
    } else {
        let global = scope.get_current_context().global(scope);
        for file in &bundle.modules {
            let (name, value) = (v8::String::new(scope, &file.name)?, imports::contents(scope, file)?);
            global.create_data_property(scope, name.into(), value)?;
        }
        let text = v8::String::new(scope, &bundle.script.source)?;
        let origin = modules::origin(scope, &bundle.script.file, false)?;
        v8::Script::compile(scope, text, Some(&origin))?.run(scope)?;
        run_microtasks(scope)?;
        undefined
    };
    Local::new(scope, &functions.bind).call(scope, undefined, &[exports]).map(drop)
}

fn run_microtasks(scope: &mut PinScope) -> Option<()> {
    scope.perform_microtask_checkpoint();
    (!scope.is_execution_terminating()).then_some(())
}

fn evaluate<'s>(
    scope: &mut PinScope<'s, '_>,
    bundle: &Bundle,
    module: Local<'s, v8::Module>,
    blamed: &mut Option<Place>,
) -> Option<Local<'s, v8::Value>> {
    for (specifier, offset) in modules::imports(scope, module) {
        if imports::load(scope, &specifier, &bundle.script.file).is_none() {
            let at = module.source_offset_to_location(offset);
            *blamed = Some((at.get_line_number() as usize + 1, at.get_column_number() as usize + 1));
            return None;
        }
    }
    imports::link(scope, module, &bundle.script.file)?;
    let done = module.evaluate(scope)?.try_cast::<v8::Promise>().ok()?;
    // The refusal tells of a rejection, so the log need not.
    let ignore = v8::Function::new(scope, ignore)?;
    done.catch(scope, ignore)?;
    run_microtasks(scope)?;
    match done.state() {
        v8::PromiseState::Fulfilled => Some(module.get_module_namespace()),
        v8::PromiseState::Rejected => {
            scope.throw_exception(done.result(scope));
            None
        }
        // A top level can do no I/O, so what is not ready by now never will be.
        v8::PromiseState::Pending => {
            let stalled = module.get_stalled_top_level_await_message(scope);
            *blamed = stalled.first().and_then(|&(_, message)| place(scope, bundle, message));
            modules::throw(scope, "Top-level await in module is unsettled.")
        }
    }
}

fn ignore(_: &mut PinScope, _: v8::FunctionCallbackArguments, _: v8::ReturnValue) {}
