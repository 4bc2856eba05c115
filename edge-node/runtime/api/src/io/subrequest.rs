//! The requests that a Worker makes. The [`Host`](crate::Host) carries them.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use deno_core::{JsRuntime, OpState, ToV8, op2, serde_v8, v8};
use deno_error::JsErrorBox;
use edge_channel::Parcel;
use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::{Method, Request, Response, Uri};
use http_body::Body as _;
use hyper::ext::ReasonPhrase;
use serde::Serialize;
use tokio::sync::{Semaphore, oneshot};

use super::channel;
use crate::body::Body;
use crate::host::{RpcCall, Target};
use crate::progress::Thrown;
use crate::{body_ops, headers, turn};

/// How many of a request's fetches may await their headers at once.
const AWAITING_HEADERS: usize = 6;

const URL_BYTES: usize = 16 << 10;
/// A cache call carries a request's headers and a response's.
const HEADER_BYTES: usize = 256 << 10;

struct Subrequests {
    seats: Rc<Semaphore>,
    aborts: BTreeMap<u32, oneshot::Sender<()>>,
}

impl Default for Subrequests {
    fn default() -> Self {
        Self { seats: Rc::new(Semaphore::new(AWAITING_HEADERS)), aborts: BTreeMap::new() }
    }
}

/// Counts a subrequest, which is sent when the result is first polled.
pub(super) fn send(
    state: &mut OpState,
    target: Target,
    request: Request<Body>,
) -> Result<impl Future<Output = Result<Response<Body>, JsErrorBox>> + use<>, JsErrorBox> {
    let exchange = turn::current(state)?;
    exchange.count_subrequest()?;
    let (caller, seats) = (exchange.caller(), exchange.own::<Subrequests>().seats.clone());
    let (host, is_network) = (turn::host(state), matches!(target, Target::Network | Target::Public));
    Ok(async move {
        let _seat = if is_network { seats.acquire().await.ok() } else { None };
        host.fetch(caller, target, request).await.map_err(|error| {
            JsErrorBox::generic(if is_network {
                format!("Network connection lost: {error}")
            } else {
                error.to_string()
            })
        })
    })
}

fn request(method: &str, url: &str, lines: &str, body: Body) -> Result<Request<Body>, JsErrorBox> {
    if url.len() > URL_BYTES || lines.len() > HEADER_BYTES {
        return Err(JsErrorBox::type_error("The request's URL or headers are too large."));
    }
    let method = Method::try_from(method).ok().filter(|method| method != Method::CONNECT);
    let method = method.ok_or_else(|| JsErrorBox::type_error("Fetch API cannot use this method."))?;
    let uri = Uri::try_from(url).map_err(|_| JsErrorBox::type_error(format!("Fetch API cannot load: {url}")))?;

    let mut headers = headers::from_lines(lines)?;
    for name in [CONTENT_LENGTH, HOST, TRANSFER_ENCODING] {
        headers.remove(name);
    }
    if let Some(host) = uri.authority().and_then(|host| host.as_str().try_into().ok()) {
        headers.insert(HOST, host);
    }
    let expects_body = matches!(method, Method::POST | Method::PUT | Method::PATCH);
    if let Some(length) = body.size_hint().exact().filter(|&length| length > 0 || expects_body) {
        headers.insert(CONTENT_LENGTH, length.into());
    }
    let mut request = Request::new(body);
    (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (method, uri, headers);
    Ok(request)
}

/// `abort` is a number by which `op_subrequest_abort` can name it, or 0.
#[op2]
#[allow(clippy::too_many_arguments)]
pub fn op_subrequest<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    #[serde] target: Target,
    #[string] method: String,
    #[string] url: String,
    #[string] lines: String,
    content: v8::Local<'s, v8::Value>,
    abort: u32,
) -> Result<v8::Local<'s, v8::Promise>, JsErrorBox> {
    let request = request(&method, &url, &lines, body_ops::from_js(scope, state, content)?)?;
    let response = send(state, target, request)?;
    let mut signal = Signal(None);
    if abort != 0 {
        let (sender, receiver) = oneshot::channel();
        let aborts = &mut turn::current(state)?.own::<Subrequests>().aborts;
        aborts.retain(|_, sender| !sender.is_closed());
        aborts.insert(abort, sender);
        signal = Signal(Some(receiver));
    }
    turn::wait(scope, state, async move {
        let response = tokio::select! {
            biased;
            () = poll_fn(|cx| signal.poll(cx)) => return Err(JsErrorBox::generic("The operation was aborted.")),
            response = response => response?,
        };
        Ok(Answered(response.map(|body| match abort {
            _ if method == "HEAD" => Body::default(),
            0 => body,
            _ => abortable(body, signal),
        })))
    })
}

#[op2(fast)]
pub fn op_subrequest_abort(state: &mut OpState, abort: u32) {
    let exchange = turn::current(state).ok();
    if let Some(sender) = exchange.and_then(|exchange| exchange.own::<Subrequests>().aborts.remove(&abort)) {
        _ = sender.send(());
    }
}

/// Never fires once its sender is gone, since a body that was passed on outlives its request.
struct Signal(Option<oneshot::Receiver<()>>);

impl Signal {
    fn poll(&mut self, cx: &mut Context) -> Poll<()> {
        let Some(Poll::Ready(sent)) = self.0.as_mut().map(|fired| Pin::new(fired).poll(cx)) else {
            return Poll::Pending;
        };
        self.0 = None;
        if sent.is_ok() { Poll::Ready(()) } else { Poll::Pending }
    }
}

fn abortable(body: Body, mut signal: Signal) -> Body {
    edge_http::intercept(body, move |body, cx| match signal.poll(cx) {
        Poll::Ready(()) => Poll::Ready(Some(Err("the fetch was aborted".into()))),
        Poll::Pending => body.poll_frame(cx),
    })
}

struct Answered(Response<Body>);

/// A response as JavaScript gets it. Its body and its WebSocket are ids, or 0.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer<'a> {
    status: u16,
    status_text: &'a str,
    lines: String,
    body: u32,
    channel: u32,
    thrown: Option<&'a str>,
}

impl<'a> ToV8<'a> for Answered {
    type Error = JsErrorBox;

    fn to_v8<'i>(self, scope: &mut v8::PinScope<'a, 'i>) -> Result<v8::Local<'a, v8::Value>, JsErrorBox> {
        let (mut head, body) = self.0.into_parts();
        // A response from this process has not been framed.
        if let Some(length @ 1..) = body.size_hint().exact() {
            head.headers.insert(CONTENT_LENGTH, length.into());
        }
        let reason = head.extensions.get::<ReasonPhrase>().map(|reason| String::from_utf8_lossy(reason.as_bytes()));
        let (body, channel) = {
            let state = JsRuntime::op_state_from(scope);
            let state = &mut state.borrow_mut();
            let end = head.extensions.get().and_then(Parcel::take);
            (body_ops::put(state, body)?, end.map_or(Ok(0), |end| channel::put(state, end, true))?)
        };
        let status_text = reason.as_deref().or(head.status.canonical_reason()).unwrap_or_default();
        let lines = headers::to_lines(&head.headers);
        let thrown = head.extensions.get().map(|Thrown(thrown)| thrown.as_str());
        let answer = Answer { status: head.status.as_u16(), status_text, lines, body, channel, thrown };
        serde_v8::to_v8(scope, answer).map_err(JsErrorBox::from_err)
    }
}

/// Starts an RPC session. It returns our end's id, and a promise of the response.
#[op2]
pub fn op_rpc_open<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    #[serde] target: Target,
) -> Result<v8::Local<'s, v8::Array>, JsErrorBox> {
    let (ours, theirs) = edge_channel::pair();
    let mut request = request("POST", "https://rpc.invalid/", "", Body::default())?;
    request.extensions_mut().insert(RpcCall(Parcel::new(theirs)));
    let response = send(state, target, request)?;
    let id = v8::Integer::new_from_unsigned(scope, channel::put(state, ours, false)?);
    let outcome = turn::wait(scope, state, async move { response.await.map(Answered) })?;
    Ok(v8::Array::new_with_elements(scope, &[id.into(), outcome.into()]))
}

/// The id of the callee's end of the session that the current request is.
#[op2(fast)]
pub fn op_rpc_accept(state: &mut OpState) -> Result<u32, JsErrorBox> {
    let end = turn::current(state)?.head.extensions.get().and_then(|RpcCall(parcel)| parcel.take());
    channel::put(state, end.ok_or_else(|| JsErrorBox::type_error("This request is not an RPC session."))?, false)
}
