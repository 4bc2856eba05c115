//! The cache behind the Workers Cache API. Each entry is in the memory of one server of a PoP.
//!
//! A call is an HTTP request for the entry's URL, whether it stays here or crosses the LAN.
//!
//! | Call | Method | Answer |
//! |---|---|---|
//! | `match` | GET | the entry, with `cf-cache-status: HIT`; or else 504 |
//! | `put` | PUT | 204 if it was stored |
//! | `delete` | DELETE | 204 if there was one; 502 if the server that keeps it did not answer |
//!
//! The headers of the Worker's request travel as `request-NAME`. A PUT has those of its response as
//! `response-NAME`, and the status as `status`. So none of them is taken for the call's own.

mod entry;
mod freshness;
mod local;
mod peers;
mod store;

use std::cell::RefCell;
use std::convert::Infallible;
use std::io;
use std::rc::Rc;

use edge_ingress::Body;
use http::{Method, Request, Response, StatusCode};

use self::local::{bare, miss};
use self::peers::Peers;
pub use self::peers::{Lan, PORT};
use self::store::{Key, Store};

/// Clones share it. It must be used in a `LocalSet`.
#[derive(Clone)]
pub struct Cache {
    store: Rc<RefCell<Store>>,
    peers: Option<Rc<Peers>>,
}

impl Cache {
    /// A cache of `capacity` bytes.
    pub fn alone(capacity: usize) -> Self {
        Self { store: Rc::new(RefCell::new(Store::new(capacity))), peers: None }
    }

    /// This server's part of a PoP's cache.
    pub fn shared(capacity: usize, lan: Lan) -> io::Result<Self> {
        Ok(Self { peers: Some(Peers::new(lan)?.into()), ..Self::alone(capacity) })
    }

    /// Answers the PoP's other servers.
    pub async fn serve(&self) -> io::Result<Infallible> {
        match &self.peers {
            Some(peers) => peers.clone().serve(self.store.clone()).await,
            None => std::future::pending().await,
        }
    }

    /// Answers a call by `worker` to its default cache, or to the one with that `name`.
    pub async fn handle(&self, worker: &str, name: Option<&str>, request: Request<Body>) -> Response<Body> {
        let key = Key::new(worker, name, request.uri());
        match self.peers.as_ref().and_then(|peers| peers.keeper(key)) {
            Some(keeper) if request.method() == Method::DELETE => {
                keeper.ask(key, request).await.unwrap_or_else(|| bare(StatusCode::BAD_GATEWAY))
            }
            Some(keeper) => keeper.ask(key, request).await.unwrap_or_else(miss),
            None => local::answer(&self.store, key, request).await,
        }
    }
}

#[cfg(test)]
mod tests;
