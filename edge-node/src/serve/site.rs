//! Which Worker answers a request, and what the edge tells it about the client.

use std::cell::Cell;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::rc::Rc;

use edge_ingress::{Body, Handler, Peer, text};
use edge_runtime::Worker;
use edgelab_topology::plan::SERVICE_DOMAIN;
use http::{HeaderName, HeaderValue, Request, Response, StatusCode};

use super::geography::Geography;

const CONNECTING_IP: HeaderName = HeaderName::from_static("cf-connecting-ip");
const RAY: HeaderName = HeaderName::from_static("cf-ray");

pub struct Site {
    geography: Rc<Geography>,
    kind: Kind,
}

enum Kind {
    Edge(Edge),
    /// One Worker for every host. It sees the headers as they were sent, an edge's among them.
    Origin(Worker),
}

struct Edge {
    colo: String,
    by_host: HashMap<String, Worker>,
    /// Counts from a random start, so that servers need not agree on anything to keep their rays apart.
    next_ray: Cell<u64>,
}

impl Site {
    /// Serves each Worker at its name under the service's domain.
    pub fn edge<'a>(geography: Geography, colo: String, workers: impl IntoIterator<Item = (&'a str, Worker)>) -> Self {
        let by_host = workers.into_iter().map(|(name, worker)| (format!("{name}.{SERVICE_DOMAIN}"), worker)).collect();
        let next_ray = Cell::new(RandomState::new().hash_one(&colo));
        Self { geography: geography.into(), kind: Kind::Edge(Edge { colo, by_host, next_ray }) }
    }

    pub fn origin(geography: Geography, worker: Worker) -> Self {
        Self { geography: geography.into(), kind: Kind::Origin(worker) }
    }
}

impl Handler for Site {
    async fn handle(&self, request: Request<Body>, peer: Peer) -> Response<Body> {
        let (geography, version) = (self.geography.clone(), request.version());
        let cf = Box::new(move || geography.cf(peer, version));
        match &self.kind {
            Kind::Edge(edge) => edge.fetch(request, peer.address, cf).await,
            Kind::Origin(worker) => worker.fetch(request, cf).await,
        }
    }

    fn country(&self, address: IpAddr) -> Option<&str> {
        self.geography.country(address)
    }
}

impl Edge {
    async fn fetch(&self, mut request: Request<Body>, client: IpAddr, cf: edge_runtime::Cf) -> Response<Body> {
        let value = |text: String| HeaderValue::try_from(text).expect("names and addresses are printable");
        let number = self.next_ray.replace(self.next_ray.get().wrapping_add(1));
        let ray = value(format!("{number:016x}-{}", self.colo));
        // These replace any that the client sent, so a Worker can trust them.
        request.headers_mut().insert(CONNECTING_IP, value(client.to_string()));
        request.headers_mut().insert(RAY, ray.clone());

        let host = request.uri().host().unwrap_or_default().trim_end_matches('.').to_ascii_lowercase();
        let mut response = match self.by_host.get(&host) {
            Some(worker) => worker.fetch(request, cf).await,
            None => text(StatusCode::NOT_FOUND, format!("No Worker serves {host}. Try hello.{SERVICE_DOMAIN}.\n")),
        };
        response.headers_mut().insert(RAY, ray);
        response
    }
}
