//! From a script to a function that handles requests.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use deno_core::error::{CoreError, CoreErrorKind, JsError};
use deno_core::{JsRuntime, ModuleSpecifier, v8};

/// A Worker's code: one ES module.
#[derive(Clone, Debug)]
pub struct Script {
    /// The name that errors and stack traces give it.
    pub file: String,
    pub source: String,
}

/// Why a Worker did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
    Script { file: String, line: Option<i64>, message: String },
    #[error(transparent)]
    V8(#[from] edge_libnode::WrongVersion),
    #[error("cannot make an isolate: {0}")]
    Isolate(String),
}

impl Script {
    /// Runs the module's top level, and returns the function that js/dispatch.js makes of its exports.
    pub(crate) fn evaluate(&self, runtime: &mut JsRuntime) -> Result<v8::Global<v8::Function>, StartError> {
        let exports = self.exports(runtime).map_err(|error| match error.into_kind() {
            CoreErrorKind::Js(exception) => self.threw(&exception),
            other => StartError::Script { file: self.file.clone(), line: None, message: other.to_string() },
        })?;
        bind(runtime, &exports).map_err(|exception| self.threw(&exception))
    }

    fn url(&self) -> ModuleSpecifier {
        let mut url = ModuleSpecifier::parse("file:///").expect("a valid URL");
        url.set_path(&self.file);
        url
    }

    fn exports(&self, runtime: &mut JsRuntime) -> Result<v8::Global<v8::Object>, CoreError> {
        let module = at_once(runtime.load_main_es_module_from_code(&self.url(), self.source.clone()))?;
        let evaluated = runtime.mod_evaluate(module);
        at_once(runtime.run_event_loop(Default::default()))?;
        at_once(evaluated)?;
        runtime.get_module_namespace(module)
    }

    fn threw(&self, exception: &JsError) -> StartError {
        let url = self.url();
        let frame = exception.frames.iter().find(|frame| frame.file_name.as_deref() == Some(url.as_str()));
        StartError::Script {
            file: self.file.clone(),
            line: frame.and_then(|frame| frame.line_number),
            message: exception
                .exception_message
                .trim_start_matches("Uncaught ")
                .trim_start_matches("(in promise) ")
                .to_owned(),
        }
    }
}

/// A Worker's top level can do no I/O, so whatever is not ready at once never will be.
fn at_once<T>(future: impl Future<Output = Result<T, CoreError>>) -> Result<T, CoreError> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => Err(CoreErrorKind::PendingPromiseResolution.into_box()),
    }
}

fn bind(runtime: &mut JsRuntime, exports: &v8::Global<v8::Object>) -> Result<v8::Global<v8::Function>, Box<JsError>> {
    deno_core::scope!(scope, runtime);
    v8::tc_scope!(scope, scope);
    // js/globals.js leaves the function under a symbol, as a property that a script cannot change.
    let name = v8::String::new(scope, "edgelab.bind").expect("a short string");
    let key = v8::Symbol::for_key(scope, name);
    let global = scope.get_current_context().global(scope);
    let exports = v8::Local::new(scope, exports);
    let dispatch = global
        .get(scope, key.into())
        .and_then(|bind| bind.try_cast::<v8::Function>().ok())
        .and_then(|bind| bind.call(scope, global.into(), &[exports.into()]))
        .and_then(|dispatch| dispatch.try_cast::<v8::Function>().ok());
    match dispatch {
        Some(dispatch) => Ok(v8::Global::new(scope, dispatch)),
        None => {
            let exception = scope.exception().unwrap_or_else(|| v8::undefined(scope).into());
            Err(JsError::from_v8_exception(scope, exception))
        }
    }
}
