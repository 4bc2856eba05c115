//! The stores as a serving process has them.

use edge_calls::{Body, Peers, operation, refuse};
use edgelab_base::StoreKind;
use edgelab_topology::plan::Storage;
use http::{Request, Response, StatusCode};

pub struct Edges {
    pub kv: edge_kv::Edge,
    d1: edge_d1::Edge,
    /// Durable Objects live in isolates, so the serving process starts them itself, with this.
    pub peers: Peers,
}

impl Edges {
    pub(crate) fn new(peers: Peers, settings: &Storage) -> Self {
        Self { kv: edge_kv::Edge::new(peers.clone(), settings.kv_cache), d1: edge_d1::Edge::new(peers.clone()), peers }
    }

    /// Answers a Worker's binding to the store `id`.
    pub async fn handle(&self, kind: StoreKind, id: &str, request: Request<Body>) -> Response<Body> {
        match kind {
            StoreKind::Kv => self.kv.handle(id, request).await,
            // A server keeps nothing of R2: every call goes to the core.
            StoreKind::R2 => operation::forward(&self.peers, edge_r2::PATH, id, request).await,
            StoreKind::D1 => self.d1.handle(id, request).await,
            StoreKind::Objects => refuse(StatusCode::BAD_REQUEST, "An object is called through its stub."),
        }
    }
}
