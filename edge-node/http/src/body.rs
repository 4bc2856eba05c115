//! The body of an HTTP message, and the ways to make one.

use std::pin::Pin;
use std::task::{Context, Poll};

use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Frame, SizeHint};

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The body of a request or of a response.
pub type Body = UnsyncBoxBody<Bytes, BoxError>;

type Next<T> = Poll<Option<Result<T, BoxError>>>;

/// A body that is all in memory.
pub fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(BoxError::from).boxed_unsync()
}

/// A body of the chunks that `next` gives, which is told how many bytes it has given. It ends at `length`, if any.
pub fn generate(
    length: Option<u64>,
    next: impl FnMut(&mut Context, u64) -> Next<Bytes> + Send + Unpin + 'static,
) -> Body {
    Body::new(Generated { next, length, sent: 0 })
}

struct Generated<F> {
    next: F,
    length: Option<u64>,
    sent: u64,
}

impl<F: FnMut(&mut Context, u64) -> Next<Bytes> + Unpin> hyper::body::Body for Generated<F> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Next<Frame<Bytes>> {
        if self.is_end_stream() {
            return Poll::Ready(None);
        }
        let Self { next, sent, .. } = self.get_mut();
        next(cx, *sent).map_ok(|chunk| {
            *sent += chunk.len() as u64;
            Frame::data(chunk)
        })
    }

    fn is_end_stream(&self) -> bool {
        self.length == Some(self.sent)
    }

    fn size_hint(&self) -> SizeHint {
        self.length.map(|length| SizeHint::with_exact(length - self.sent)).unwrap_or_default()
    }
}

/// `body`, read through `poll`. Unlike a stream, it keeps the body's length.
pub fn intercept(
    body: Body,
    poll: impl FnMut(Pin<&mut Body>, &mut Context) -> Next<Frame<Bytes>> + Send + Unpin + 'static,
) -> Body {
    Body::new(Intercepted { body, poll })
}

struct Intercepted<F> {
    body: Body,
    poll: F,
}

impl<F: FnMut(Pin<&mut Body>, &mut Context) -> Next<Frame<Bytes>> + Unpin> hyper::body::Body for Intercepted<F> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Next<Frame<Bytes>> {
        let Self { body, poll } = self.get_mut();
        poll(Pin::new(body), cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
