//! A body that JavaScript writes chunk by chunk, in js/outgoing.js.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use http_body_util::BodyExt;
use tokio::sync::{mpsc, oneshot};

use crate::body::{Body, BoxError};

/// The chunks that may wait for the reader. Beyond them, a slow reader slows the writer.
const AHEAD: usize = 4;

pub(crate) struct Writer {
    pub chunks: mpsc::Sender<Bytes>,
    /// If this is dropped unused the body fails, so that no reader takes a part for the whole.
    pub complete: oneshot::Sender<()>,
    pub abandoned: Option<oneshot::Receiver<()>>,
}

struct Streamed {
    chunks: mpsc::Receiver<Bytes>,
    complete: oneshot::Receiver<()>,
    left: Option<u64>,
    ended: bool,
    _reading: oneshot::Sender<()>,
}

impl http_body::Body for Streamed {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if self.ended {
            return Poll::Ready(None);
        }
        let Some(chunk) = ready!(self.chunks.poll_recv(cx)) else {
            self.ended = true;
            let whole = self.complete.try_recv().is_ok() && self.left.unwrap_or(0) == 0;
            return Poll::Ready((!whole).then(|| Err("the Worker did not finish the body".into())));
        };
        if let Some(left) = self.left {
            self.left = Some(left.checked_sub(chunk.len() as u64).ok_or("the body is longer than its stated length")?);
        }
        Poll::Ready(Some(Ok(Frame::data(chunk))))
    }

    fn size_hint(&self) -> SizeHint {
        self.left.map(SizeHint::with_exact).unwrap_or_default()
    }
}

pub(crate) fn pipe(length: Option<u64>) -> (Writer, Body) {
    let (chunks, written) = mpsc::channel(AHEAD);
    let (complete, completed) = oneshot::channel();
    let (_reading, abandoned) = oneshot::channel();
    let body = Streamed { chunks: written, complete: completed, left: length, ended: false, _reading };
    (Writer { chunks, complete, abandoned: Some(abandoned) }, body.boxed_unsync())
}
