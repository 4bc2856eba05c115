//! Which Worker answers a request, and what the edge tells it about the client.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::net::IpAddr;
use std::rc::Rc;

use edge_ingress::{Body, Handler, Peer, text};
use edge_outbound::websocket;
use edge_runtime::Call;
use edgelab_base::Name;
use http::header::ACCEPT_ENCODING;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode};

use super::geography::Geography;
use super::provenance::{self, Signer};
use super::workers::Workers;
use super::{clock, placement};

const ADDRESSES: [HeaderName; 3] = [
    HeaderName::from_static("cf-connecting-ip"),
    HeaderName::from_static("x-real-ip"),
    HeaderName::from_static("x-forwarded-for"),
];
const SCHEME: HeaderName = HeaderName::from_static("x-forwarded-proto");
const VISITOR: HeaderName = HeaderName::from_static("cf-visitor");
const COUNTRY: HeaderName = HeaderName::from_static("cf-ipcountry");
const RAY: HeaderName = HeaderName::from_static("cf-ray");

pub struct Site {
    geography: Rc<Geography>,
    workers: Rc<Workers>,
    signer: Signer,
    /// The Worker that takes every request that is no other's.
    fallback: Option<Name>,
    /// Counts from a random start, so that servers need not agree on anything to keep their rays apart.
    next_ray: Cell<u64>,
}

impl Site {
    /// Serves each Worker on its routes, and at its name under the service's domain.
    pub fn new(geography: Geography, workers: Rc<Workers>, signer: Signer, fallback: Option<Name>) -> Self {
        Self {
            geography: geography.into(),
            workers,
            signer,
            fallback,
            next_ray: RandomState::new().hash_one(()).into(),
        }
    }

    /// What the edge itself knows of a client, under the names that Cloudflare and other proxies use.
    fn describe_client(&self, headers: &mut HeaderMap, peer: Peer) {
        let address = header(format_args!("{}", peer.address));
        // For these and the ray, so that the map grows only once.
        headers.reserve(ADDRESSES.len() + 4);
        for name in ADDRESSES {
            headers.insert(name, address.clone());
        }
        let [scheme, visitor] = match peer.tls {
            Some(_) => ["https", r#"{"scheme":"https"}"#],
            None => ["http", r#"{"scheme":"http"}"#],
        };
        headers.insert(SCHEME, HeaderValue::from_static(scheme));
        headers.insert(VISITOR, HeaderValue::from_static(visitor));
        let country = self.geography.country(peer.address).and_then(|country| country.try_into().ok());
        headers.insert(COUNTRY, country.unwrap_or(HeaderValue::from_static("XX")));
    }

    fn ray(&self, colo: &str) -> HeaderValue {
        let number = self.next_ray.replace(self.next_ray.get().wrapping_add(1));
        header(format_args!("{number:016x}-{colo}"))
    }
}

/// Of a name or an address, which are short and printable.
fn header(text: std::fmt::Arguments) -> HeaderValue {
    let mut buffer = std::io::Cursor::new([0; 128]);
    buffer.write_fmt(text).expect("it is short");
    HeaderValue::from_bytes(&buffer.get_ref()[..buffer.position() as usize]).expect("it is printable")
}

impl Handler for Site {
    async fn handle(&self, mut request: Request<Body>, peer: Peer) -> Response<Body> {
        // An origin has no colo. It sees the headers as they were sent, an edge's among them.
        let ray = self.geography.colo().map(|colo| self.ray(colo));
        let headers = request.headers_mut();
        let depth = if let Some(ray) = &ray {
            let depth = self.signer.remove_claims(headers);
            self.describe_client(headers, peer);
            headers.insert(RAY, ray.clone());
            depth
        } else {
            provenance::depth(headers).unwrap_or(0)
        };
        let fallback = || self.workers.router.borrow().named(self.fallback.as_ref()?).cloned();
        let mut response = match self.workers.find(&request).or_else(fallback) {
            Some(deployed) => {
                let (geography, version) = (self.geography.clone(), request.version());
                let accepted = request.headers().get(ACCEPT_ENCODING).cloned();
                let cf = Rc::new(move || geography.cf(peer, version, accepted.as_ref()));
                let call = Call { cf, depth, entrypoint: None };
                if self.geography.is_dev() && clock::is_trigger_path(&request) {
                    return Box::pin(clock::trigger(&self.workers, &deployed, request, call)).await;
                }
                let upgrade = websocket::take_upgrade(&mut request);
                websocket::finish(upgrade, placement::fetch(&self.workers, &deployed, request, call).await)
            }
            None => {
                let (host, path) = (request.uri().host().unwrap_or_default(), request.uri().path());
                let advice = "`edgelab workers` says where each is served";
                text(StatusCode::NOT_FOUND, format!("No Worker serves {host}{path}. {advice}.\n"))
            }
        };
        if let Some(ray) = ray {
            response.headers_mut().insert(RAY, ray);
        }
        response
    }

    fn expect(&self, server_name: &str) {
        self.workers.expect(server_name);
    }

    fn country(&self, address: IpAddr) -> Option<&str> {
        self.geography.country(address)
    }
}
