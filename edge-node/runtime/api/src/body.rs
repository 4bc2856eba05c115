//! The bodies that Rust holds for a request. JavaScript knows each by an id, so one that the Worker
//! only passes on is never copied into its isolate.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use deno_core::convert::Uint8Array;
use deno_core::{OpState, ToV8, op2, v8};
use deno_error::JsErrorBox;
use futures::FutureExt;
use http_body::Body as _;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};

use crate::quota::Charged;
use crate::turn::{self, Turns};

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The body of a request or of a response.
pub type Body = UnsyncBoxBody<Bytes, BoxError>;

/// A body that is all in memory.
pub fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(BoxError::from).boxed_unsync()
}

/// A body in a request's table, shared with the read that is waiting on it.
#[derive(Clone)]
pub(crate) struct Slot(Rc<RefCell<Reading>>);

struct Reading {
    body: Option<Body>,
    reader: Option<Waker>,
}

impl Slot {
    pub fn new(body: Body) -> Self {
        Self(Rc::new(RefCell::new(Reading { body: Some(body), reader: None })))
    }

    pub fn is_unread(&self) -> bool {
        self.0.borrow().reader.is_none()
    }

    /// Takes what is left of the body. A read that is waiting finds its end.
    pub fn take(&self) -> Body {
        let mut reading = self.0.borrow_mut();
        if let Some(reader) = reading.reader.take() {
            reader.wake();
        }
        reading.body.take().unwrap_or_default()
    }

    fn poll_chunk(&self, cx: &mut Context) -> Poll<Result<Option<Bytes>, JsErrorBox>> {
        let mut reading = self.0.borrow_mut();
        reading.reader = Some(cx.waker().clone());
        while let Some(body) = &mut reading.body {
            match ready!(Pin::new(body).poll_frame(cx)) {
                Some(Ok(frame)) => match frame.into_data() {
                    Ok(chunk) if !chunk.is_empty() => return Poll::Ready(Ok(Some(chunk))),
                    _ => {}
                },
                Some(Err(error)) => {
                    reading.body = None;
                    return Poll::Ready(Err(JsErrorBox::type_error(format!("The body was cut short: {error}."))));
                }
                None => reading.body = None,
            }
        }
        Poll::Ready(Ok(None))
    }

    async fn chunk(&self) -> Result<Option<Bytes>, JsErrorBox> {
        poll_fn(|cx| self.poll_chunk(cx)).await
    }

    pub async fn read_into(&self, mut all: Charged) -> Result<Vec<u8>, JsErrorBox> {
        while let Some(chunk) = self.chunk().await? {
            all.append(&chunk)?;
            // A body that is always ready must not keep the thread.
            tokio::task::coop::consume_budget().await;
        }
        Ok(all.release())
    }
}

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

/// Copies a string, as UTF-8, or a view's bytes out of the isolate.
pub(crate) fn copy(
    scope: &mut v8::PinScope,
    state: &OpState,
    content: v8::Local<v8::Value>,
) -> Result<Bytes, JsErrorBox> {
    let bytes = if let Ok(text) = content.try_cast::<v8::String>() {
        text.to_rust_string_lossy(scope).into_bytes()
    } else if let Ok(view) = content.try_cast::<v8::ArrayBufferView>() {
        let mut bytes = vec![0; view.byte_length()];
        view.copy_contents(&mut bytes);
        bytes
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
