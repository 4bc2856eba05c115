//! What a proxy and a pool say to each other: one call, with PostgreSQL's own frames streamed both ways.
//!
//! The request begins with the client's start-up parameters, and its messages follow at once, so a query costs one
//! round trip. A call may carry one transaction or many, pipelined or not. The pool borrows a connection when a
//! message needs one, and takes it back whenever the database is ready and outside a transaction. So:
//!
//! - The pool remembers no statement. Ahead of **every** `Bind` and every `Describe` of a statement, named or not,
//!   the proxy sends [`Frame::recall`] of its `Parse`. Nothing answers a recall but the error that it may cause.
//! - The pool does remember the session's [`State`], and tells of each change ahead of the `ReadyForQuery` that ends
//!   a transaction. A proxy that has to call again sends the last one after the start-up parameters.
//! - In the same place, [`Frame::CACHEABLE`] says that the transaction only read, and called nothing volatile.
//! - Otherwise the response is what PostgreSQL would have sent. When the pool cannot go on, it sends an error of severity
//!   `FATAL` and ends the response, as PostgreSQL does.
//! - After the request's end, what was sent is still answered, and an open transaction is then rolled back.
//!   Dropping the response cancels the running statement too.
//! - A call may name a secret. A [`cancellation`] with the same one ends its running statement, and the call goes on.

mod frame;

use std::collections::BTreeMap;

use bytes::Bytes;
use edge_calls::{Body, BoxError};
use futures::{Stream, StreamExt};
use http::Request;
use http_body_util::{BodyExt, StreamBody};
use serde::{Deserialize, Serialize};

pub use frame::{Frame, Malformed};

/// The start of every call's path. The number is the protocol's version.
pub const PREFIX: &str = "/hyperdrive/2/";

/// Settings by their names, such as a client's start-up parameters without `user` and `database`.
pub type Parameters = BTreeMap<String, String>;

/// What a session keeps from one transaction to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// Those that the client has changed since it started up.
    pub settings: Parameters,
    /// It has something that cannot be moved, such as a temporary table, and so keeps its connection.
    pub is_pinned: bool,
}

impl State {
    pub fn frame(&self) -> Frame {
        Frame::new(Frame::STATE, &serde_json::to_vec(self).expect("it is plain data"))
    }

    pub fn read(frame: &Frame) -> Result<Self, Malformed> {
        Ok(serde_json::from_slice(frame.body())?)
    }
}

/// Whether this names the one `client_encoding` that a proxy can read.
pub fn is_utf8(encoding: &str) -> bool {
    encoding.replace(['-', '\''], "").eq_ignore_ascii_case("utf8")
}

/// Where the pool `id` is served.
pub fn path(id: &str) -> String {
    let hex: String = id.bytes().map(|byte| format!("{byte:02x}")).collect();
    format!("{PREFIX}{hex}")
}

/// A call to the pool `id`. `frames` may be cut into pieces anywhere.
pub fn request(id: &str, parameters: &Parameters, frames: impl Stream<Item = Bytes> + Send + 'static) -> Request<Body> {
    let opening = Frame::new(Frame::PARAMETERS, &serde_json::to_vec(parameters).expect("a map of text is JSON"));
    let pieces = futures::stream::iter([opening.into_bytes()]).chain(frames);
    Request::post(path(id)).body(body(pieces)).expect("the path is plain ASCII")
}

const SECRET: &str = "secret";

pub fn with_secret(mut call: Request<Body>, secret: u64) -> Request<Body> {
    call.headers_mut().insert(SECRET, secret.into());
    call
}

pub fn secret(call: &Request<Body>) -> Option<u64> {
    call.headers().get(SECRET)?.to_str().ok()?.parse().ok()
}

pub fn cancellation(id: &str, secret: u64) -> Request<Body> {
    with_secret(Request::delete(path(id)).body(Body::default()).expect("the path is plain ASCII"), secret)
}

pub(crate) fn body(pieces: impl Stream<Item = Bytes> + Send + 'static) -> Body {
    Body::new(StreamBody::new(pieces.map(|piece| Ok(http_body::Frame::data(piece)))))
}

/// Reads either body of a call.
pub struct Frames {
    body: Body,
    buffer: bytes::BytesMut,
}

impl Frames {
    pub fn new(body: Body) -> Self {
        Self { body, buffer: Default::default() }
    }

    /// The next frame, if it has already arrived.
    pub fn buffered(&mut self) -> Result<Option<Frame>, Malformed> {
        Frame::take(&mut self.buffer)
    }

    /// `None` is the body's end. Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Result<Option<Frame>, BoxError> {
        loop {
            if let Some(frame) = self.buffered()? {
                return Ok(Some(frame));
            }
            match self.body.frame().await {
                Some(piece) => self.buffer.extend_from_slice(&piece?.into_data().unwrap_or_default()),
                None if self.buffer.is_empty() => return Ok(None),
                None => return Err("the call ended in the middle of a message".into()),
            }
        }
    }
}
