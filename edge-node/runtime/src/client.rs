//! Whoever sent a request, as the request sees them.

use std::future::pending;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use edge_workers_api::{Answer, Body, BoxError};
use http_body::{Body as _, Frame, SizeHint};
use tokio::sync::oneshot;

use crate::failure::Failure;

pub type Outcome = Result<Answer, Failure>;

pub enum Client {
    Waiting(oneshot::Sender<Outcome>),
    /// When the response's body is dropped, the receiver is told whether it had been read to its end.
    Reading(oneshot::Receiver<bool>),
    Gone,
}

impl Client {
    /// Does nothing unless the client is waiting.
    pub fn answer(&mut self, outcome: Outcome) {
        match (std::mem::replace(self, Self::Gone), outcome) {
            (Self::Waiting(reply), Ok(Answer::Streamed(response))) => {
                let (reading, dropped) = oneshot::channel();
                *self = Self::Reading(dropped);
                let watched = |body| Body::new(Watched { body, has_ended: false, reading: Some(reading) });
                _ = reply.send(Ok(Answer::Streamed(response.map(watched))));
            }
            (Self::Waiting(reply), outcome) => _ = reply.send(outcome),
            (other, _) => *self = other,
        }
    }

    /// Waits until the client has all that it wants, or has gone away. Returns whether it had the whole response.
    pub async fn leave(&mut self) -> bool {
        let had_all = match self {
            Self::Waiting(reply) => {
                reply.closed().await;
                false
            }
            Self::Reading(dropped) => dropped.await == Ok(true),
            Self::Gone => pending().await,
        };
        *self = Self::Gone;
        had_all
    }
}

/// A body that tells when it is dropped.
struct Watched {
    body: Body,
    has_ended: bool,
    reading: Option<oneshot::Sender<bool>>,
}

impl Drop for Watched {
    fn drop(&mut self) {
        // A reader that knows the length lets go after the last byte.
        let had_all = self.has_ended || self.size_hint().exact() == Some(0);
        if let Some(reading) = self.reading.take() {
            _ = reading.send(had_all);
        }
    }
}

impl http_body::Body for Watched {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        self.has_ended = matches!(frame, Poll::Ready(None));
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
