//! A connection and its responses, each reporting to the connection's [`Pace`].

use std::cell::{RefCell, RefMut};
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_util::either::Either;

use super::pace::Pace;
use crate::tls::TlsStream;
use crate::{Body, BoxError, Handshake, TlsVersion};

type Transport = Either<TcpStream, Box<TlsStream>>;

/// Shared, since hyper never hands a connection back, and there is more to do when it has finished.
#[derive(Clone)]
pub struct Watched(Rc<RefCell<Shared>>);

struct Shared {
    transport: Transport,
    pace: Pace,
    socket_is_full: bool,
}

impl Watched {
    pub fn new(transport: Transport) -> Self {
        Self(Rc::new(RefCell::new(Shared { transport, pace: Pace::new(Instant::now()), socket_is_full: false })))
    }

    pub fn pace(&self) -> RefMut<'_, Pace> {
        RefMut::map(self.0.borrow_mut(), |shared| &mut shared.pace)
    }

    pub fn security(&self) -> (Option<TlsVersion>, Handshake) {
        match &self.0.borrow().transport {
            Either::Left(_) => (None, Handshake::None),
            Either::Right(tls) => (Some(tls.version()), tls.handshake()),
        }
    }

    /// Notes a request, which is in flight until the result is dropped.
    pub fn begin(&self) -> Reply {
        self.pace().request_began();
        Reply { body: Body::default(), connection: self.clone(), is_held: false }
    }
}

impl AsyncRead for Watched {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let (Shared { transport, pace, .. }, before) = (&mut *self.0.borrow_mut(), buffer.filled().len());
        ready!(Pin::new(transport).poll_read(cx, buffer))?;
        if buffer.filled().len() > before {
            pace.received(&buffer.filled()[before..], Instant::now());
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Watched {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        let Shared { transport, pace, socket_is_full } = &mut *self.0.borrow_mut();
        let written = match transport {
            Either::Left(plain) => Pin::new(plain).poll_write_vectored(cx, slices),
            Either::Right(tls) => Pin::new(tls).poll_write_vectored(cx, slices),
        };
        let now = Instant::now();
        pace.set_waiting(socket_is_full, written.is_pending(), now);
        if written.is_ready() {
            pace.sent(now);
        }
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let Shared { transport, pace, socket_is_full } = &mut *self.0.borrow_mut();
        let flushed = Pin::new(transport).poll_flush(cx);
        if flushed.is_pending() != *socket_is_full {
            pace.set_waiting(socket_is_full, flushed.is_pending(), Instant::now());
        }
        flushed
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.borrow_mut().transport).poll_shutdown(cx)
    }
}

/// A response's body.
pub struct Reply {
    body: Body,
    connection: Watched,
    /// hyper has taken a frame, and has had no room to ask for the next.
    is_held: bool,
}

impl Reply {
    pub fn with(mut self, body: Body) -> Self {
        self.body = body;
        self
    }
}

impl http_body::Body for Reply {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self { body, connection, is_held } = self.get_mut();
        let frame = Pin::new(body).poll_frame(cx);
        connection.pace().set_waiting(is_held, frame.is_ready(), Instant::now());
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        let (mut pace, now) = (self.connection.pace(), Instant::now());
        pace.set_waiting(&mut self.is_held, false, now);
        pace.request_ended(now);
    }
}
