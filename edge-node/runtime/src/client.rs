//! Whoever sent a request, as the request sees them.

use std::future::pending;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use edge_workers_api::{Answer, Body, BoxError};
use http_body::{Frame, SizeHint};
use tokio::sync::oneshot;

use crate::failure::Failure;

pub type Outcome = Result<Answer, Failure>;

pub enum Client {
    Waiting(oneshot::Sender<Outcome>),
    /// The receiver fails when the response's body is dropped.
    Reading(oneshot::Receiver<()>),
    Gone,
}

impl Client {
    /// Does nothing unless the client is waiting.
    pub fn answer(&mut self, outcome: Outcome) {
        match (std::mem::replace(self, Self::Gone), outcome) {
            (Self::Waiting(reply), Ok(Answer::Streamed(response))) => {
                let (_reading, dropped) = oneshot::channel();
                *self = Self::Reading(dropped);
                _ = reply.send(Ok(Answer::Streamed(response.map(|body| Body::new(Watched { body, _reading })))));
            }
            (Self::Waiting(reply), outcome) => _ = reply.send(outcome),
            (other, _) => *self = other,
        }
    }

    /// Waits until the client has all that it wants, or has gone away.
    pub async fn leave(&mut self) {
        match self {
            Self::Waiting(reply) => reply.closed().await,
            Self::Reading(dropped) => _ = dropped.await,
            Self::Gone => pending().await,
        }
        *self = Self::Gone;
    }
}

/// A body that tells when it is dropped.
struct Watched {
    body: Body,
    _reading: oneshot::Sender<()>,
}

impl http_body::Body for Watched {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
