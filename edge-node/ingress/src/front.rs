//! What happens to every request and response, whichever protocol carries it.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Instant, SystemTime};

use http::header::{ALT_SVC, CONTENT_LENGTH, HOST};
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri, Version};
use http_body::Body as _;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::limits::{Refusal, Seats, upload};
use crate::metrics::Metrics;
use crate::{Body, Error, Handshake, Limits, TlsVersion, download, protocol_name, text};

/// The other end of a connection.
#[derive(Clone, Copy, Debug)]
pub struct Peer {
    pub address: IpAddr,
    /// `None` over plain HTTP.
    pub tls: Option<TlsVersion>,
    pub handshake: Handshake,
}

/// What answers requests.
pub trait Handler: 'static {
    /// Whatever the protocol, the request has an absolute URI and a `host` header.
    fn handle(&self, request: Request<Body>, peer: Peer) -> impl Future<Output = Response<Body>>;

    /// The ISO 3166 code of the country that an address is in.
    fn country(&self, address: IpAddr) -> Option<&str>;

    /// A ClientHello named this host. Our answer has left, so work done now overlaps the handshake's round trip.
    fn expect(&self, _server_name: &str) {}
}

const EARLY_DATA: HeaderName = HeaderName::from_static("early-data");
const POP: HeaderName = HeaderName::from_static("edgelab-pop");
const SERVER: HeaderName = HeaderName::from_static("edgelab-server");

/// Who is answering.
#[derive(Clone, Debug)]
pub struct Identity {
    pub server: String,
    /// Unique in the lab. QUIC connection IDs carry it.
    pub id: u16,
    /// `None` for an origin.
    pub pop: Option<String>,
}

impl Identity {
    /// The PoP's name as Cloudflare writes a data centre's.
    pub fn colo(&self) -> Option<String> {
        self.pop.as_deref().map(str::to_ascii_uppercase)
    }
}

/// What all of a server's connections share.
pub(crate) struct Front<H> {
    pub limits: Limits,
    pub metrics: Metrics,
    pub admitted: Seats,
    pub being_refused: Seats,
    pub connections: TaskTracker,
    pub stop: CancellationToken,
    identity: Identity,
    server: HeaderValue,
    pop: Option<HeaderValue>,
    alt_svc: HeaderValue,
    pub handler: H,
}

impl<H: Handler> Front<H> {
    pub fn new(
        identity: Identity,
        quic_port: u16,
        limits: Limits,
        metrics: Metrics,
        handler: H,
    ) -> Result<Self, Error> {
        let value = |name: &String| HeaderValue::try_from(name).map_err(|_| Error::Name(name.clone()));
        Ok(Self {
            limits,
            metrics,
            admitted: Seats::default(),
            being_refused: Seats::default(),
            connections: TaskTracker::new(),
            stop: CancellationToken::new(),
            server: value(&identity.server)?,
            pop: identity.pop.as_ref().map(value).transpose()?,
            alt_svc: value(&format!("h3=\":{quic_port}\"; ma=86400"))?,
            identity,
            handler,
        })
    }

    pub async fn answer(&self, request: Request<Body>, peer: Peer) -> Response<Body> {
        let (head_only, version, began) = (request.method() == Method::HEAD, request.version(), Instant::now());
        let mut response = self.route(request, peer).await.unwrap_or_else(|refusal| self.refuse(refusal));
        if head_only {
            let body = std::mem::take(response.body_mut());
            if let Some(length @ 1..) = body.size_hint().exact() {
                response.headers_mut().insert(CONTENT_LENGTH, length.into());
            }
        }
        if peer.tls.is_some() && version != Version::HTTP_3 {
            response.headers_mut().entry(ALT_SVC).or_insert_with(|| self.alt_svc.clone());
        }
        self.metrics.answered(version, peer.handshake, response.status(), began.elapsed());
        self.signed(response)
    }

    /// Tells every connection to end, and waits for them.
    pub async fn finish(&self) {
        self.stop.cancel();
        self.connections.close();
        if tokio::time::timeout(self.limits.shutdown, self.connections.wait()).await.is_err() {
            tracing::warn!("{} connections had not finished after {:?}", self.connections.len(), self.limits.shutdown);
        }
    }

    pub fn refuse(&self, refusal: Refusal) -> Response<Body> {
        self.metrics.refused(refusal);
        text(refusal.status(), refusal.reason(&self.limits))
    }

    /// Names the response's source.
    pub fn signed(&self, mut response: Response<Body>) -> Response<Body> {
        let headers = response.headers_mut();
        headers.insert(SERVER, self.server.clone());
        match &self.pop {
            Some(pop) => headers.insert(POP, pop.clone()),
            None => headers.remove(POP),
        };
        response
    }

    async fn route(&self, mut request: Request<Body>, peer: Peer) -> Result<Response<Body>, Refusal> {
        self.limits.check(&request)?;
        if make_absolute(&mut request, peer).is_none() {
            return Ok(text(StatusCode::BAD_REQUEST, "The request needs a valid Host header and a path.\n"));
        }
        if peer.handshake == Handshake::Early {
            // A ticket works once, but a client whose early data is refused elsewhere sends it again (RFC 8470).
            if !request.method().is_safe() {
                return Err(Refusal::TooEarly);
            }
            request.headers_mut().insert(EARLY_DATA, HeaderValue::from_static("1"));
        }
        match request.uri().path() {
            "/cdn-cgi/trace" => Ok(self.trace(&request, peer)),
            "/cdn-cgi/download" => Ok(download::answer(request.method(), request.uri().query().unwrap_or_default())),
            _ if request.body().is_end_stream() => Ok(self.handler.handle(request, peer).await),
            _ => {
                let refused = Arc::new(OnceLock::new());
                let request = request.map(|body| upload(body, self.limits, refused.clone()));
                let response = self.handler.handle(request, peer).await;
                refused.get().map_or(Ok(response), |&refusal| Err(refusal))
            }
        }
    }

    fn trace(&self, request: &Request<Body>, peer: Peer) -> Response<Body> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let fields = [
            ("fl", self.identity.server.as_str()),
            ("h", header("host")),
            ("ip", &peer.address.to_string()),
            ("ts", &format!("{:.3}", now.as_secs_f64())),
            ("visit_scheme", request.uri().scheme_str().unwrap_or_default()),
            ("uag", header("user-agent")),
            ("colo", &self.identity.colo().unwrap_or_else(|| "none".into())),
            ("http", &protocol_name(request.version()).to_ascii_lowercase()),
            ("loc", self.handler.country(peer.address).unwrap_or("XX")),
            ("tls", peer.tls.map_or("off", TlsVersion::name)),
            ("resumed", &matches!(peer.handshake, Handshake::Resumed | Handshake::Early).to_string()),
            ("early", &(peer.handshake == Handshake::Early).to_string()),
        ];
        text(StatusCode::OK, fields.map(|(key, value)| format!("{key}={value}\n")).concat())
    }
}

/// HTTP/1.1 names the host in a header, and later versions in the URI. This fills in both.
fn make_absolute(request: &mut Request<Body>, peer: Peer) -> Option<()> {
    let authority = match request.uri().authority().cloned() {
        Some(authority) => {
            request.headers_mut().insert(HOST, authority.as_str().try_into().ok()?);
            authority
        }
        None => Authority::try_from(request.headers().get(HOST)?.as_bytes()).ok()?,
    };
    if authority.host().is_empty() || authority.as_str().contains('@') {
        return None;
    }
    let path: PathAndQuery = request.uri().path_and_query().filter(|path| path.path().starts_with('/'))?.clone();
    let scheme = if peer.tls.is_some() { Scheme::HTTPS } else { Scheme::HTTP };
    *request.uri_mut() = Uri::builder().scheme(scheme).authority(authority).path_and_query(path).build().ok()?;
    Some(())
}
