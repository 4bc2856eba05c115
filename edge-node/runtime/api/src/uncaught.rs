//! A Worker's log, and the errors that nothing in it caught.

use deno_core::{OpState, op2, v8};
use edgelab_bundle::tail::{Level, What};

use crate::turn::Turns;

/// The most errors that one turn reports.
const MOST: usize = 100;

/// The longest message, in bytes.
const LONGEST: usize = 256 << 10;

pub struct Error {
    pub thrown: v8::Global<v8::Value>,
    /// The one that it rejected, if any.
    pub promise: Option<v8::Global<v8::Promise>>,
    /// Set if this is news that an earlier turn's rejection has got a handler.
    pub is_handled: bool,
    /// The mark and the stores of the code that threw it: see [`crate::turn::mark`].
    pub context: v8::Global<v8::Value>,
}

/// This turn's errors. It lives in a slot of the isolate.
#[derive(Default)]
struct Uncaught(Vec<Error>);

/// Begins to collect an isolate's errors.
pub fn collect(isolate: &mut v8::Isolate) {
    isolate.set_slot(Uncaught::default());
    isolate.set_promise_reject_callback(on_rejection);
}

/// The errors since the last call. Call it after the microtasks, which may yet handle a rejection.
pub fn take(isolate: &mut v8::Isolate) -> Vec<Error> {
    isolate.get_slot_mut::<Uncaught>().map(|errors| std::mem::take(&mut errors.0)).unwrap_or_default()
}

fn add(
    scope: &mut v8::PinScope,
    error: v8::Local<v8::Value>,
    promise: Option<v8::Local<v8::Promise>>,
    is_handled: bool,
) {
    let error = Error {
        thrown: v8::Global::new(scope, error),
        promise: promise.map(|promise| v8::Global::new(scope, promise)),
        is_handled,
        context: v8::Global::new(scope, scope.get_continuation_preserved_embedder_data()),
    };
    if let Some(Uncaught(errors)) = scope.get_slot_mut().filter(|errors: &&mut Uncaught| errors.0.len() < MOST) {
        errors.push(error);
    }
}

#[allow(unsafe_code)]
extern "C" fn on_rejection(message: v8::PromiseRejectMessage) {
    // V8 calls this on the isolate's thread, within a context.
    v8::callback_scope!(unsafe scope, &message);
    let promise = message.get_promise();
    match (message.get_event(), message.get_value()) {
        (v8::PromiseRejectEvent::PromiseRejectWithNoHandler, Some(reason)) => add(scope, reason, Some(promise), false),
        (v8::PromiseRejectEvent::PromiseHandlerAddedAfterReject, _) => {
            let (known, reason) = (Some(v8::Global::new(scope, promise)), promise.result(scope));
            let Some(Uncaught(errors)) = scope.get_slot_mut() else { return };
            match errors.iter().position(|error| error.promise == known) {
                Some(place) => drop(errors.remove(place)),
                None => add(scope, reason, Some(promise), true),
            }
        }
        _ => {}
    }
}

/// Stands in for deno's `op_dispatch_exception`, which would end every request of the isolate.
#[op2(fast)]
pub(crate) fn op_uncaught<'s>(scope: &mut v8::PinScope<'s, '_>, error: v8::Local<'s, v8::Value>, _in_promise: bool) {
    add(scope, error, None, false);
}

fn shortened(message: &str) -> String {
    let message = message.trim_end();
    message[..message.floor_char_boundary(LONGEST)].to_owned()
}

/// `level` is deno_web's.
#[op2(fast)]
pub(crate) fn op_log(state: &mut OpState, #[string] message: &str, level: u32) {
    let level = match level {
        0 => Level::Debug,
        1 => Level::Log,
        2 => Level::Warn,
        _ => Level::Error,
    };
    state.borrow::<Turns>().tail(What::Log { level, message: shortened(message) });
}

#[op2(fast)]
pub(crate) fn op_report(state: &mut OpState, #[string] message: &str) {
    state.borrow::<Turns>().tail(What::Exception { message: shortened(message) });
}
