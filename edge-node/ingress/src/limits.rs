//! How much a client may send, how long it may take, and how many may connect.

use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::task::{Poll, ready};
use std::time::Duration;

use http::{Request, StatusCode};
use http_body::Body as _;
use tokio::time::sleep;

use crate::Body;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The names and values of a request's headers, together.
    pub header_bytes: usize,
    /// The path and the query.
    pub url_bytes: usize,
    /// A request's body.
    pub body_bytes: u64,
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
            body_bytes: 100 << 20,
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

    pub(crate) fn check(&self, request: &Request<Body>) -> Result<(), Refusal> {
        let url = request.uri().path_and_query().map_or(0, |path| path.as_str().len());
        let headers: usize = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
        if url > self.url_bytes {
            Err(Refusal::Url)
        } else if headers > self.header_bytes {
            Err(Refusal::Headers)
        } else if request.body().size_hint().lower() > self.body_bytes {
            Err(Refusal::Body)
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
    Body,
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
            Self::Body => "body",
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
            Self::Body => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Connections => StatusCode::SERVICE_UNAVAILABLE,
            Self::SlowHead | Self::SlowUpload | Self::SlowReader => StatusCode::REQUEST_TIMEOUT,
            Self::TooEarly => StatusCode::TOO_EARLY,
        }
    }

    pub fn reason(self, limits: &Limits) -> String {
        match self {
            Self::Url => format!("The URL is longer than {} bytes.\n", limits.url_bytes),
            Self::Headers => format!("The headers are larger than {} bytes.\n", limits.header_bytes),
            Self::Body => format!("The request's body is larger than {} bytes.\n", limits.body_bytes),
            Self::Connections => format!("The server is at its limit of {} connections.\n", limits.connections),
            Self::SlowHead => format!("The request's head did not arrive within {:?}.\n", limits.head),
            Self::SlowUpload => format!("The request's body stopped for {:?}.\n", limits.stall),
            Self::SlowReader => format!("The response was not read for {:?}.\n", limits.stall),
            Self::TooEarly => "Only safe methods run as early data. Send it again after the handshake.\n".into(),
        }
    }
}

/// Counts things that are under way, each of which holds a reference.
#[derive(Default)]
pub(crate) struct Seats(Rc<()>);

impl Seats {
    /// A seat, if fewer than `limit` are taken. It is vacated on drop.
    pub fn take(&self, limit: usize) -> Option<Rc<()>> {
        let taken = Rc::strong_count(&self.0) - 1;
        (taken < limit).then(|| self.0.clone())
    }
}

/// A request's body, which fails if it grows too large or keeps its reader waiting too long. `refused` learns why.
pub(crate) fn upload(body: Body, limits: Limits, refused: Arc<OnceLock<Refusal>>) -> Body {
    let (mut received, mut timer) = (0, None);
    edge_http::intercept(body, move |body, cx| {
        let refusal = if let Poll::Ready(frame) = body.poll_frame(cx) {
            timer = None;
            if let Some(Ok(frame)) = &frame {
                received += frame.data_ref().map_or(0, |chunk| chunk.len() as u64);
            }
            if received <= limits.body_bytes {
                return Poll::Ready(frame);
            }
            Refusal::Body
        } else {
            ready!(timer.get_or_insert_with(|| Box::pin(sleep(limits.stall))).as_mut().poll(cx));
            Refusal::SlowUpload
        };
        Poll::Ready(Some(Err(refused.get_or_init(|| refusal).reason(&limits).trim_end().into())))
    })
}
