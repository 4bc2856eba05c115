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
mod peers;
mod store;

use std::cell::RefCell;
use std::convert::Infallible;
use std::io;
use std::rc::Rc;
use std::time::SystemTime;

use edge_ingress::Body;
use http::{HeaderMap, HeaderName, Method, Request, Response, StatusCode};
use http_body_util::BodyExt;

use self::entry::Entry;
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
            Some(peers) => peers.clone().serve(self.clone()).await,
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
            None => self.answer(key, request).await,
        }
    }

    async fn answer(&self, key: Key, request: Request<Body>) -> Response<Body> {
        let asked = prefixed(request.headers(), "request-");
        let done = match *request.method() {
            Method::PUT => self.put(key, &asked, request).await.is_some(),
            Method::DELETE => self.store.borrow_mut().remove(key, SystemTime::now()),
            _ => {
                let now = SystemTime::now();
                return self
                    .store
                    .borrow_mut()
                    .find(key, &asked, now)
                    .map_or_else(miss, |entry| entry.answer(&asked, now));
            }
        };
        if done { bare(StatusCode::NO_CONTENT) } else { miss() }
    }

    async fn put(&self, key: Key, asked: &HeaderMap, request: Request<Body>) -> Option<()> {
        let (head, mut body) = request.into_parts();
        let status = StatusCode::from_bytes(head.headers.get("status")?.as_bytes()).ok()?;
        let mut entry = Entry::new(asked, status, prefixed(&head.headers, "response-"), SystemTime::now())?;
        let mut room = self.store.borrow().room();
        self.store.borrow_mut().grow(&mut room, entry.head_size())?;
        while let Some(frame) = body.frame().await {
            let chunk = frame.ok()?.into_data().unwrap_or_default();
            self.store.borrow_mut().grow(&mut room, chunk.len())?;
            entry.append(&chunk);
        }
        self.store.borrow_mut().insert(key, asked, entry.complete(room));
        Some(())
    }
}

fn bare(status: StatusCode) -> Response<Body> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

fn miss() -> Response<Body> {
    bare(StatusCode::GATEWAY_TIMEOUT)
}

/// The headers whose names have `prefix`, without it. They are copied, lest they pin a connection's buffer.
fn prefixed(headers: &HeaderMap, prefix: &str) -> HeaderMap {
    let lines = headers.iter().filter_map(|(name, value)| {
        Some((HeaderName::try_from(name.as_str().strip_prefix(prefix)?).ok()?, value.as_bytes().try_into().ok()?))
    });
    lines.collect()
}

#[cfg(test)]
mod tests;
