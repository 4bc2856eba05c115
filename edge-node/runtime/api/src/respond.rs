//! The ops by which js/dispatch.js reads a request and answers it.

use deno_core::{OpState, op2, v8};
use deno_error::JsErrorBox;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use http::{HeaderValue, Method, Response, StatusCode};
use hyper::ext::ReasonPhrase;

use crate::exchange::Exchange;
use crate::host::Props;
use crate::progress::{Answer, ExchangeId, Thrown};
use crate::turn::{self, Turns};
use crate::{body_ops, headers, io};

fn exchange(state: &mut OpState, id: u32) -> Result<&mut Exchange, JsErrorBox> {
    let turns = state.try_borrow_mut::<Turns>().ok_or_else(|| JsErrorBox::generic("The isolate has no Worker."))?;
    turns.get(ExchangeId(id))
}

#[op2]
#[string]
pub fn op_request_headers(state: &mut OpState, id: u32) -> Result<String, JsErrorBox> {
    Ok(headers::to_lines(&exchange(state, id)?.head.headers))
}

#[op2]
#[string]
pub fn op_request_cf(state: &mut OpState, id: u32) -> Result<String, JsErrorBox> {
    Ok((exchange(state, id)?.cf)())
}

#[op2]
#[string]
pub fn op_request_props(state: &mut OpState, id: u32) -> Option<String> {
    exchange(state, id).ok()?.head.extensions.get().map(|Props(json)| json.clone())
}

/// The Accept-Encoding of a client's request. Another Worker's has none, since its runtime decodes what it gets.
#[op2]
#[string]
pub fn op_accepted_encodings(state: &mut OpState, id: u32) -> Option<String> {
    let exchange = exchange(state, id).ok().filter(|exchange| exchange.depth == 0)?;
    let lines = exchange.head.headers.get_all(ACCEPT_ENCODING).iter().filter_map(|line| line.to_str().ok());
    Some(lines.collect::<Vec<_>>().join(","))
}

/// Has `listener` called if the client goes before it has the whole response. Returns whether it has gone already.
#[op2(fast)]
pub fn op_on_client_gone<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    id: u32,
    listener: v8::Local<'s, v8::Function>,
) -> bool {
    let listener = v8::Global::new(scope, listener);
    exchange(state, id).is_ok_and(|exchange| {
        exchange.progress.on_client_gone(Box::new(move |scope| {
            let undefined = v8::undefined(scope).into();
            v8::Local::new(scope, listener).call(scope, undefined, &[]);
        }))
    })
}

/// `lines` is null for a text whose Worker never touched the headers, which is the commonest response.
#[op2(fast)]
pub fn op_respond<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    id: u32,
    status: u32,
    reason: v8::Local<'s, v8::Value>,
    lines: v8::Local<'s, v8::Value>,
    content: v8::Local<'s, v8::Value>,
) -> Result<(), JsErrorBox> {
    // A client that has gone is no fault of the Worker's.
    let Ok(exchange) = exchange(state, id) else {
        // An object outlives its caller, and would keep the body and the WebSocket.
        if content.is_number() {
            _ = body_ops::from_js(scope, state, content);
        }
        _ = io::upgraded(state, &mut Response::default());
        return Ok(());
    };
    let (progress, is_head) = (exchange.progress.clone(), exchange.head.method == Method::HEAD);

    let mut response = Response::new(body_ops::from_js(scope, state, content)?);
    let status = u16::try_from(status).ok().and_then(|status| StatusCode::from_u16(status).ok());
    *response.status_mut() = status.ok_or_else(|| JsErrorBox::range_error("Invalid status."))?;
    if let Ok(reason) = reason.try_cast::<v8::String>()
        && reason.length() > 0
        && let Ok(reason) = ReasonPhrase::try_from(reason.to_rust_string_lossy(scope))
    {
        response.extensions_mut().insert(reason);
    }
    if let Ok(lines) = lines.try_cast::<v8::String>() {
        let mut headers = headers::from_lines(&lines.to_rust_string_lossy(scope))?;
        // Framing is the server's to state: a wrong length would corrupt the connection's next response.
        headers.remove(TRANSFER_ENCODING);
        if !(is_head && http_body::Body::is_end_stream(response.body())) {
            headers.remove(CONTENT_LENGTH);
        }
        *response.headers_mut() = headers;
    } else {
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain;charset=UTF-8"));
    }
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        io::upgraded(state, &mut response)?;
    }
    progress.answer(if content.is_number() { Answer::Streamed(response) } else { Answer::Whole(response) });
    Ok(())
}

/// Says that the handler has no response. The origin answers in its place if `pass_through` is set,
/// and the request can still be sent.
#[op2(fast)]
pub fn op_fail(state: &mut OpState, id: u32, pass_through: bool, #[string] thrown: String) {
    let Ok(exchange) = exchange(state, id) else { return };
    let request = if pass_through { exchange.untouched_request() } else { None };
    exchange.progress.answer(match request {
        Some(request) => Answer::PassThrough(exchange.caller(), Box::new(request)),
        None => Answer::Exception(Thrown(thrown)),
    });
}

/// Keeps a request going until `op_background_end`, and returns its id. 0 stands for the current one.
#[op2(fast)]
pub fn op_background_begin(state: &mut OpState, id: u32) -> Result<u32, JsErrorBox> {
    let id = if exchange(state, id).is_ok() { id } else { turn::current_id(state)?.0 };
    exchange(state, id)?.progress.begin_background();
    Ok(id)
}

#[op2(fast)]
pub fn op_background_end(state: &mut OpState, id: u32) {
    if let Ok(exchange) = exchange(state, id) {
        exchange.progress.end_background();
    }
}
