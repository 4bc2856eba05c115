//! What happens to every request and response, whichever protocol carries it.

use std::time::SystemTime;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST};
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri};
use http_body::Body as _;
use http_body_util::{BodyExt, Full};

use crate::{Body, BoxError, Error, Handler, Peer, TlsVersion, protocol_name};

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

/// A plain-text response.
pub fn text(status: StatusCode, text: impl Into<Bytes>) -> Response<Body> {
    let mut response = Response::new(Full::new(text.into()).map_err(BoxError::from).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain;charset=UTF-8"));
    response
}

pub(crate) struct Front<H> {
    identity: Identity,
    server: HeaderValue,
    pop: Option<HeaderValue>,
    handler: H,
}

impl<H: Handler> Front<H> {
    pub fn new(identity: Identity, handler: H) -> Result<Self, Error> {
        let value = |name: &String| HeaderValue::try_from(name).map_err(|_| Error::Name(name.clone()));
        let (server, pop) = (value(&identity.server)?, identity.pop.as_ref().map(value).transpose()?);
        Ok(Self { identity, server, pop, handler })
    }

    pub async fn answer(&self, mut request: Request<Body>, peer: Peer) -> Response<Body> {
        let head_only = request.method() == Method::HEAD;
        let mut response = match make_absolute(&mut request, peer) {
            None => text(StatusCode::BAD_REQUEST, "The request needs a valid Host header and a path.\n"),
            Some(()) if request.uri().path() == "/cdn-cgi/trace" => self.trace(&request, peer),
            Some(()) if request.uri().path() == "/cdn-cgi/download" => {
                crate::download::answer(request.method(), request.uri().query().unwrap_or_default())
            }
            Some(()) => self.handler.handle(request, peer).await,
        };
        if head_only {
            let body = std::mem::take(response.body_mut());
            if let Some(length @ 1..) = body.size_hint().exact() {
                response.headers_mut().insert(CONTENT_LENGTH, length.into());
            }
        }
        let headers = response.headers_mut();
        headers.insert(SERVER, self.server.clone());
        match &self.pop {
            Some(pop) => headers.insert(POP, pop.clone()),
            None => headers.remove(POP),
        };
        response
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
