//! How much a client may send, how long it may take, and how many may connect.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body::{Frame, SizeHint};
use tokio::time::{Sleep, sleep};

use crate::{Body, BoxError, text};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The names and values of a request's headers, together.
    pub header_bytes: usize,
    /// The path and the query.
    pub url_bytes: usize,
    /// TCP and QUIC together.
    pub connections: usize,
    /// For a handshake, and for a request's head.
    pub head: Duration,
    /// For a body that does not move, in either direction.
    pub stall: Duration,
    /// For a TCP connection with no request.
    pub idle: Duration,
    /// How long a connection that is to be closed must first be quiet. It exceeds any round trip.
    pub parting: Duration,
    /// For the requests in flight when the server stops.
    pub shutdown: Duration,
    /// For another server's answer about a single-use ticket.
    pub ticket_lookup: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            header_bytes: 128 * 1024,
            url_bytes: 16 * 1024,
            connections: 20_000,
            head: Duration::from_secs(10),
            stall: Duration::from_secs(30),
            idle: Duration::from_secs(400),
            parting: Duration::from_secs(2),
            shutdown: Duration::from_secs(30),
            ticket_lookup: Duration::from_millis(20),
        }
    }
}

impl Limits {
    /// Where the parsers give up, with a bare status. Below it, a refusal can say what is wrong.
    pub(crate) fn parser_bytes(&self) -> usize {
        2 * (self.header_bytes + self.url_bytes)
    }

    pub(crate) fn check<B>(&self, request: &Request<B>) -> Result<(), Refusal> {
        let url = request.uri().path_and_query().map_or(0, |path| path.as_str().len());
        let headers: usize = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
        if url > self.url_bytes {
            Err(Refusal::Url)
        } else if headers > self.header_bytes {
            Err(Refusal::Headers)
        } else {
            Ok(())
        }
    }
}

/// Why a client is turned away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Url,
    Headers,
    Connections,
    SlowHead,
    SlowUpload,
    SlowReader,
    TooEarly,
}

impl Refusal {
    pub fn name(self) -> &'static str {
        match self {
            Self::Url => "url",
            Self::Headers => "headers",
            Self::Connections => "connections",
            Self::SlowHead => "slow_head",
            Self::SlowUpload => "slow_upload",
            Self::SlowReader => "slow_reader",
            Self::TooEarly => "too_early",
        }
    }

    pub fn status(self) -> StatusCode {
        match self {
            Self::Url => StatusCode::URI_TOO_LONG,
            Self::Headers => StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
            Self::Connections => StatusCode::SERVICE_UNAVAILABLE,
            Self::SlowHead | Self::SlowUpload | Self::SlowReader => StatusCode::REQUEST_TIMEOUT,
            Self::TooEarly => StatusCode::TOO_EARLY,
        }
    }

    pub fn reason(self, limits: &Limits) -> String {
        match self {
            Self::Url => format!("The URL is longer than {} bytes.\n", limits.url_bytes),
            Self::Headers => format!("The headers are larger than {} bytes.\n", limits.header_bytes),
            Self::Connections => format!("The server is at its limit of {} connections.\n", limits.connections),
            Self::SlowHead => format!("The request's head did not arrive within {:?}.\n", limits.head),
            Self::SlowUpload => format!("The request's body stopped for {:?}.\n", limits.stall),
            Self::SlowReader => format!("The response was not read for {:?}.\n", limits.stall),
            Self::TooEarly => "Only safe methods run as early data. Send it again after the handshake.\n".into(),
        }
    }

    pub fn response(self, limits: &Limits) -> Response<Body> {
        text(self.status(), self.reason(limits))
    }
}

/// Counts things that are under way.
#[derive(Default)]
pub(crate) struct Seats(Rc<Cell<usize>>);

/// Vacated on drop.
pub(crate) struct Seat(Rc<Cell<usize>>);

impl Seats {
    /// A seat, if fewer than `limit` are taken.
    pub fn take(&self, limit: usize) -> Option<Seat> {
        (self.0.get() < limit).then(|| {
            self.0.update(|taken| taken + 1);
            Seat(self.0.clone())
        })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.update(|taken| taken - 1);
    }
}

/// A request's body, which fails if its reader is kept waiting for `patience`.
pub(crate) struct Upload {
    pub body: Body,
    pub patience: Duration,
    pub stalled: Arc<AtomicBool>,
    pub timer: Option<Pin<Box<Sleep>>>,
}

impl http_body::Body for Upload {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
            self.timer = None;
            return Poll::Ready(frame);
        }
        let patience = self.patience;
        ready!(self.timer.get_or_insert_with(|| Box::pin(sleep(patience))).as_mut().poll(cx));
        self.stalled.store(true, Ordering::Relaxed);
        Poll::Ready(Some(Err(format!("the request's body stopped for {patience:?}").into())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
