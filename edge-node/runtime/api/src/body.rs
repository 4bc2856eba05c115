//! HTTP bodies, whole or streamed.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use tokio::sync::mpsc;

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The body of a request or of a response.
pub type Body = UnsyncBoxBody<Bytes, BoxError>;

/// A body that is all in memory.
pub fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(BoxError::from).boxed_unsync()
}

/// Takes a body's chunks, then `None`. If it is dropped sooner the body fails, so that a client
/// never takes part of a response for all of it.
pub(crate) type Writer = mpsc::Sender<Option<Bytes>>;

/// A body that holds one chunk at a time, so that a slow client slows its writer.
pub(crate) fn streamed() -> (Writer, Body) {
    let (writer, chunks) = mpsc::channel(1);
    (writer, Streamed(chunks).boxed_unsync())
}

struct Streamed(mpsc::Receiver<Option<Bytes>>);

impl http_body::Body for Streamed {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        Poll::Ready(match ready!(self.0.poll_recv(cx)) {
            Some(chunk) => chunk.map(|chunk| Ok(Frame::data(chunk))),
            None => Some(Err("the Worker did not finish its response".into())),
        })
    }
}
