//! One server's entries, within a fixed number of bytes. It is handed the time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use http::{HeaderMap, Uri};
use lru::LruCache;
use ring::digest::{Context, SHA256};

use crate::entry::{Entry, Room};

/// One entry may take this fraction of the capacity.
const LARGEST_SHARE: usize = 4;
/// For one URL. They are searched in turn.
const MOST_VARIANTS: usize = 16;

/// A digest of a Worker's name, its cache's name and a URL. No Worker can make another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub u128);

impl Key {
    pub fn new(worker: &str, cache: Option<&str>, url: &Uri) -> Self {
        let url = url.to_string();
        Self::of([worker, &url].into_iter().chain(cache).map(str::as_bytes))
    }

    pub fn of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut digest = Context::new(&SHA256);
        for part in parts {
            digest.update(&part.len().to_be_bytes());
            digest.update(part);
        }
        Self(u128::from_be_bytes(*digest.finish().as_ref().first_chunk().expect("SHA-256 has 32 bytes")))
    }
}

pub struct Store {
    capacity: usize,
    /// By entries that are stored, being filled, or evicted and still being read.
    used: Arc<AtomicUsize>,
    /// The newest variant comes first.
    entries: LruCache<Key, Vec<Arc<Entry>>>,
}

impl Store {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, used: Arc::default(), entries: LruCache::unbounded() }
    }

    pub fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    pub fn room(&self) -> Room {
        Room { bytes: 0, used: self.used.clone() }
    }

    /// Adds `bytes` to `room`, evicting what was used longest ago. `None` if they cannot be had.
    pub fn grow(&mut self, room: &mut Room, bytes: usize) -> Option<()> {
        if room.bytes + bytes > self.capacity / LARGEST_SHARE {
            return None;
        }
        while self.used() + bytes > self.capacity {
            self.entries.pop_lru()?;
        }
        self.used.fetch_add(bytes, Ordering::Relaxed);
        room.bytes += bytes;
        Some(())
    }

    /// Replaces whatever a request with the headers `asked` would have found.
    pub fn insert(&mut self, key: Key, asked: &HeaderMap, entry: Arc<Entry>) {
        let variants = self.entries.get_or_insert_mut(key, Vec::new);
        variants.retain(|old| !old.suits(asked));
        variants.insert(0, entry);
        variants.truncate(MOST_VARIANTS);
    }

    pub fn find(&mut self, key: Key, asked: &HeaderMap, now: SystemTime) -> Option<Arc<Entry>> {
        let variants = self.entries.get_mut(&key)?;
        variants.retain(|entry| entry.freshness.is_fresh(now));
        let found = variants.iter().find(|entry| entry.suits(asked)).cloned();
        if variants.is_empty() {
            self.entries.pop(&key);
        }
        found
    }

    /// Removes every variant, and says whether one was still fresh.
    pub fn remove(&mut self, key: Key, now: SystemTime) -> bool {
        self.entries.pop(&key).is_some_and(|variants| variants.iter().any(|entry| entry.freshness.is_fresh(now)))
    }
}
