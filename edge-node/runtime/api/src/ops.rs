//! What the JavaScript in `js/` can ask of Rust.

use std::cell::RefCell;
use std::rc::Rc;

use bytes::Bytes;
use deno_core::{OpState, op2, v8};
use deno_error::JsErrorBox;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use http_body_util::BodyExt;

use crate::body;
use crate::exchange::{Exchange, ExchangeId, Exchanges};

fn exchange(state: &mut OpState, id: u32) -> Result<&mut Exchange, JsErrorBox> {
    state.borrow_mut::<Exchanges>().get(ExchangeId(id))
}

fn type_error(cause: impl ToString) -> JsErrorBox {
    JsErrorBox::type_error(cause.to_string())
}

/// `level` is deno_web's: 0 debug, 1 log, 2 warn, 3 error.
#[op2(fast)]
pub fn op_log(#[string] message: &str, level: u32) {
    let message = message.trim_end();
    match level {
        0 | 1 => tracing::info!(target: "worker", "{message}"),
        2 => tracing::warn!(target: "worker", "{message}"),
        _ => tracing::error!(target: "worker", "{message}"),
    }
}

/// Headers cross in one string, each name and each value ended by a newline, which neither can hold.
#[op2]
#[string]
pub fn op_request_headers(state: &mut OpState, id: u32) -> Result<String, JsErrorBox> {
    let mut lines = String::with_capacity(512);
    for (name, value) in &exchange(state, id)?.headers {
        lines.extend([name.as_str(), "\n", &String::from_utf8_lossy(value.as_bytes()), "\n"]);
    }
    Ok(lines)
}

fn parse_headers(lines: &str) -> Result<HeaderMap, http::Error> {
    let mut headers = HeaderMap::with_capacity(6);
    let mut lines = lines.split('\n');
    while let (Some(name), Some(value)) = (lines.next(), lines.next()) {
        headers.try_append(HeaderName::try_from(name)?, HeaderValue::from_bytes(value.as_bytes())?)?;
    }
    // Framing is the server's to state: a wrong length would corrupt the connection's next response.
    headers.remove(CONTENT_LENGTH);
    headers.remove(TRANSFER_ENCODING);
    Ok(headers)
}

#[op2]
#[string]
pub fn op_request_cf(state: &mut OpState, id: u32) -> Result<String, JsErrorBox> {
    Ok((exchange(state, id)?.cf)())
}

/// The next chunk of the request's body, or an empty one at its end.
#[op2]
#[buffer]
pub async fn op_request_read(state: Rc<RefCell<OpState>>, id: u32) -> Result<Vec<u8>, JsErrorBox> {
    let Some(mut body) = exchange(&mut state.borrow_mut(), id)?.body.take() else { return Ok(Vec::new()) };
    while let Some(frame) = body.frame().await {
        if let Ok(chunk) = frame.map_err(type_error)?.into_data()
            && !chunk.is_empty()
        {
            if let Ok(exchange) = exchange(&mut state.borrow_mut(), id) {
                exchange.body = Some(body);
            }
            return Ok(chunk.into());
        }
    }
    Ok(Vec::new())
}

/// Sends the response. `content` is a string, bytes, null, or true if `op_response_write` will follow.
/// `headers` is null for a text whose Worker never touched them, which is the commonest response.
#[op2(fast)]
pub fn op_respond<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    id: u32,
    status: u32,
    headers: v8::Local<'s, v8::Value>,
    content: v8::Local<'s, v8::Value>,
) -> Result<(), JsErrorBox> {
    let exchange = exchange(state, id)?;
    let body = if let Ok(text) = content.try_cast::<v8::String>() {
        body::full(text.to_rust_string_lossy(scope))
    } else if let Ok(view) = content.try_cast::<v8::ArrayBufferView>() {
        let mut bytes = vec![0; view.byte_length()];
        view.copy_contents(&mut bytes);
        body::full(bytes)
    } else if content.is_true() {
        let (writer, body) = body::streamed();
        exchange.writer = Some(writer);
        body
    } else {
        body::full(Bytes::new())
    };
    let mut response = Response::new(body);
    *response.status_mut() = StatusCode::from_u16(status.try_into().map_err(type_error)?).map_err(type_error)?;
    if let Ok(lines) = headers.try_cast::<v8::String>() {
        *response.headers_mut() = parse_headers(&lines.to_rust_string_lossy(scope)).map_err(type_error)?;
    } else {
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain;charset=UTF-8"));
    }
    if let Some(reply) = exchange.reply.take() {
        // A client that has gone is no fault of the Worker's.
        _ = reply.send(response);
    }
    Ok(())
}

/// Waits for room for a chunk of the response. False once the client has gone.
#[op2]
pub async fn op_response_write(state: Rc<RefCell<OpState>>, id: u32, #[buffer(copy)] chunk: Vec<u8>) -> bool {
    let writer = exchange(&mut state.borrow_mut(), id).ok().and_then(|exchange| exchange.writer.clone());
    let Some(writer) = writer else { return false };
    writer.send(Some(chunk.into())).await.is_ok()
}

#[op2]
pub async fn op_response_end(state: Rc<RefCell<OpState>>, id: u32, complete: bool) {
    let writer = exchange(&mut state.borrow_mut(), id).ok().and_then(|exchange| exchange.writer.take());
    if let Some(writer) = writer.filter(|_| complete) {
        _ = writer.send(None).await;
    }
}

#[op2(fast)]
pub fn op_release(state: &mut OpState, id: u32) {
    state.borrow_mut::<Exchanges>().close(ExchangeId(id));
}
