//! What a PoP remembers of the database's answers, as the frames that they came in.
//!
//! Each entry is in the PoP's cache, where every server finds it. A server also keeps a copy of those that it has
//! used, until the same moment, since a request's queries would otherwise cross the LAN one after another.

use std::cell::RefCell;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use edge_calls::{Body, collect, empty, full};
use http::{Method, Request, Response, request};
use lru::LruCache;
use ring::digest::{Context, SHA256};
use tokio::task::spawn_local;

/// No Worker can have this name, so none reaches these entries through the Cache API.
const OWNER: &str = "<hyperdrive>";
/// In milliseconds since 1970. HTTP's own headers count whole seconds.
const EXPIRES: &str = "expires-ms";

/// A longer answer is passed on and not kept.
pub const LARGEST: usize = 1 << 20;
const COPY_BYTES: usize = 8 << 20;
/// About what the map and the allocator spend on each copy.
const OVERHEAD: usize = 192;

/// A digest of all that can change an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u128);

impl Key {
    pub const ROOT: Self = Self(0);

    /// The key of something that depends on all that this one does, and on `parts`.
    pub fn and<'a>(self, parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut digest = Context::new(&SHA256);
        digest.update(&self.0.to_be_bytes());
        for part in parts {
            digest.update(&part.len().to_be_bytes());
            digest.update(part);
        }
        Self(u128::from_be_bytes(*digest.finish().as_ref().first_chunk().expect("SHA-256 has 32 bytes")))
    }

    /// This key, for the sessions whose settings have the key `session`.
    pub fn within(self, session: Self) -> Self {
        session.and([&self.0.to_be_bytes()[..]])
    }

    fn request(self, method: Method) -> request::Builder {
        Request::builder().method(method).uri(format!("/{:x}", self.0))
    }
}

#[derive(Clone)]
struct Entry {
    frames: Bytes,
    expires: SystemTime,
}

impl Entry {
    async fn read(response: Response<Body>) -> Option<Self> {
        let expires = UNIX_EPOCH + Duration::from_millis(response.headers().get(EXPIRES)?.to_str().ok()?.parse().ok()?);
        // A copy, lest it pin a connection's buffer.
        let frames = Bytes::copy_from_slice(&collect(response.into_body(), LARGEST).await.ok()?);
        Some(Self { frames, expires })
    }

    fn is_fresh(&self) -> bool {
        SystemTime::now() < self.expires
    }
}

struct Copies {
    entries: LruCache<Key, Entry>,
    size: usize,
}

impl Copies {
    fn insert(&mut self, key: Key, entry: Entry) {
        self.remove(key);
        self.size += OVERHEAD + entry.frames.len();
        self.entries.put(key, entry);
        while self.size > COPY_BYTES
            && let Some((&oldest, _)) = self.entries.peek_lru()
        {
            self.remove(oldest);
        }
    }

    fn remove(&mut self, key: Key) {
        self.size -= self.entries.pop(&key).map_or(0, |entry| OVERHEAD + entry.frames.len());
    }
}

pub struct Cache {
    pop: edge_cache::Cache,
    copies: RefCell<Copies>,
}

impl Cache {
    pub fn new(pop: edge_cache::Cache) -> Self {
        Self { pop, copies: RefCell::new(Copies { entries: LruCache::unbounded(), size: 0 }) }
    }

    fn copy(&self, key: Key) -> Option<Bytes> {
        self.copies.borrow_mut().entries.get(&key).filter(|entry| entry.is_fresh()).map(|entry| entry.frames.clone())
    }

    pub async fn get(&self, key: Key) -> Option<Bytes> {
        if let Some(frames) = self.copy(key) {
            return Some(frames);
        }
        let response = self.pop.handle(OWNER, None, key.request(Method::GET).body(empty()).ok()?).await;
        let entry = Entry::read(response).await.filter(Entry::is_fresh)?;
        self.copies.borrow_mut().insert(key, entry.clone());
        Some(entry.frames)
    }

    pub fn put(&self, key: Key, frames: &[u8], expires: SystemTime) {
        let Ok(left) = expires.duration_since(SystemTime::now()) else { return };
        if self.copy(key).is_some_and(|known| known == frames) {
            return;
        }
        let frames = Bytes::copy_from_slice(frames);
        self.copies.borrow_mut().insert(key, Entry { frames: frames.clone(), expires });
        let since_1970 = expires.duration_since(UNIX_EPOCH).unwrap_or_default();
        let request = key
            .request(Method::PUT)
            .header("status", "200")
            .header("response-cache-control", format!("max-age={}", left.as_secs() + 1))
            .header(format!("response-{EXPIRES}"), since_1970.as_millis().to_string());
        self.tell(request, full(frames));
    }

    pub fn forget(&self, key: Key) {
        self.copies.borrow_mut().remove(key);
        self.tell(key.request(Method::DELETE), empty());
    }

    /// No query waits for this.
    fn tell(&self, request: request::Builder, body: Body) {
        let (pop, request) = (self.pop.clone(), request.body(body).expect("its head is plain ASCII"));
        spawn_local(async move { drop(pop.handle(OWNER, None, request).await) });
    }
}
