//! The ops on a request's bodies: reading those that Rust holds, and writing those that JavaScript makes.

use bytes::Bytes;
use deno_core::convert::Uint8Array;
use deno_core::{OpState, ToV8, op2, v8};
use deno_error::JsErrorBox;
use futures::FutureExt;
use http_body::Body as _;
use tokio::sync::mpsc::error::TrySendError;

use crate::body::{Body, Slot, full};
use crate::streamed::{Writer, pipe};
use crate::turn::{self, Turns};

pub(crate) fn foreign() -> JsErrorBox {
    JsErrorBox::generic(
        "Cannot perform I/O on behalf of a different request. A body can be used only by the request that made it.",
    )
}

/// Gives the current request a body, and returns its id, or 0 if it is empty.
pub(crate) fn put(state: &mut OpState, body: Body) -> Result<u32, JsErrorBox> {
    if body.is_end_stream() {
        return Ok(0);
    }
    let id = state.borrow_mut::<Turns>().next_id();
    turn::current(state)?.bodies.insert(id, Slot::new(body));
    Ok(id)
}

fn slot(state: &mut OpState, id: u32) -> Result<Slot, JsErrorBox> {
    turn::current(state)?.bodies.get(&id).cloned().ok_or_else(foreign)
}

pub(crate) fn bytes_of(view: v8::Local<v8::ArrayBufferView>) -> Vec<u8> {
    let mut bytes = vec![0; view.byte_length()];
    view.copy_contents(&mut bytes);
    bytes
}

/// Copies a string, as UTF-8, or a view's bytes out of the isolate.
pub(crate) fn copy(
    scope: &mut v8::PinScope,
    state: &OpState,
    content: v8::Local<v8::Value>,
) -> Result<Bytes, JsErrorBox> {
    let bytes = if let Ok(text) = content.try_cast::<v8::String>() {
        text.to_rust_string_lossy(scope).into_bytes()
    } else if let Ok(view) = content.try_cast::<v8::ArrayBufferView>() {
        bytes_of(view)
    } else {
        return Err(JsErrorBox::type_error("A body must be text or bytes."));
    };
    state.borrow::<Turns>().quota.charge(bytes)
}

/// The body that `toRust` of js/outgoing.js describes: null, a string, bytes or an id.
pub(crate) fn from_js(
    scope: &mut v8::PinScope,
    state: &mut OpState,
    content: v8::Local<v8::Value>,
) -> Result<Body, JsErrorBox> {
    if content.is_null_or_undefined() {
        return Ok(Body::default());
    }
    match content.try_cast::<v8::Uint32>().map(|id| id.value()) {
        Ok(0) => Ok(Body::default()),
        Ok(id) => Ok(turn::current(state)?.bodies.remove(&id).ok_or_else(foreign)?.take()),
        Err(_) => copy(scope, state, content).map(full),
    }
}

/// The body's next chunk, or an empty one at its end.
#[op2]
pub fn op_body_read<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    id: u32,
) -> Result<v8::Local<'s, v8::Promise>, JsErrorBox> {
    let slot = slot(state, id)?;
    turn::wait(scope, state, async move { Ok(Uint8Array::from(Vec::from(slot.chunk().await?.unwrap_or_default()))) })
}

#[op2]
pub fn op_body_read_all<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    id: u32,
) -> Result<v8::Local<'s, v8::Promise>, JsErrorBox> {
    let all = read_all(state, id)?;
    turn::wait(scope, state, all)
}

/// As `op_body_read_all`, but a body that has all arrived is returned as it is, which saves a turn.
#[op2]
pub fn op_body_read_soonest<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    id: u32,
) -> Result<v8::Local<'s, v8::Value>, JsErrorBox> {
    let mut all = Box::pin(read_all(state, id)?);
    match all.as_mut().now_or_never() {
        Some(all) => all?.to_v8(scope).map_err(JsErrorBox::from_err),
        None => Ok(turn::wait(scope, state, all)?.into()),
    }
}

fn read_all(
    state: &mut OpState,
    id: u32,
) -> Result<impl Future<Output = Result<Uint8Array, JsErrorBox>> + use<>, JsErrorBox> {
    let slot = slot(state, id)?;
    let room = state.borrow::<Turns>().quota.empty();
    Ok(async move { slot.read_into(room).await.map(Uint8Array::from) })
}

/// Drops a body, which tells its sender to stop.
#[op2(fast)]
pub fn op_body_close(state: &mut OpState, id: u32) {
    if let Some(slot) = turn::current(state).ok().and_then(|exchange| exchange.bodies.remove(&id)) {
        drop(slot.take());
    }
}

fn writer(state: &mut OpState, id: u32) -> Result<&mut Writer, JsErrorBox> {
    turn::current(state)?.writers.get_mut(&id).ok_or_else(foreign)
}

/// Makes a body, and keeps the request going until `op_body_end`. `length` is negative if unknown.
#[op2(fast)]
pub fn op_body_open(state: &mut OpState, length: f64) -> Result<u32, JsErrorBox> {
    let (writer, body) = pipe((length >= 0.0).then_some(length as u64));
    let id = put(state, body)?;
    let exchange = turn::current(state)?;
    exchange.writers.insert(id, writer);
    exchange.progress.begin_background();
    Ok(id)
}

/// Whether the body still has a reader: at once if there is room for the chunk, or else as a promise.
#[op2]
pub fn op_body_write<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    id: u32,
    chunk: v8::Local<'s, v8::Value>,
) -> Result<v8::Local<'s, v8::Value>, JsErrorBox> {
    let chunk = copy(scope, state, chunk)?;
    let chunks = &writer(state, id)?.chunks;
    match chunks.try_send(chunk) {
        Err(TrySendError::Full(chunk)) => {
            let chunks = chunks.clone();
            Ok(turn::wait(scope, state, async move { Ok(chunks.send(chunk).await.is_ok()) })?.into())
        }
        sent => Ok(v8::Boolean::new(scope, sent.is_ok()).into()),
    }
}

/// Settles in a later turn, as soon as there can be one.
#[op2]
pub fn op_next_turn<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
) -> Result<v8::Local<'s, v8::Promise>, JsErrorBox> {
    turn::wait(scope, state, async { Ok(turn::Done) })
}

/// Settles when the reader lets go of the body.
#[op2]
pub fn op_body_abandoned<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    id: u32,
) -> Result<v8::Local<'s, v8::Promise>, JsErrorBox> {
    let abandoned = writer(state, id)?.abandoned.take().ok_or_else(foreign)?;
    turn::wait_passively(scope, state, async move {
        _ = abandoned.await;
        Ok(turn::Done)
    })
}

#[op2(fast)]
pub fn op_body_end(state: &mut OpState, id: u32, complete: bool) {
    if let Ok(exchange) = turn::current(state)
        && let Some(writer) = exchange.writers.remove(&id)
    {
        if complete {
            _ = writer.complete.send(());
        }
        exchange.progress.end_background();
    }
}
