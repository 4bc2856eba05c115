//! What a server remembers of KV, misses too. Age evicts nothing, since an old copy serves when the core is silent.

use std::time::Duration;

use lru::LruCache;
use tokio::time::Instant;

use crate::protocol::{Entry, Revision};

/// About what the map and the allocator spend on each key.
const OVERHEAD: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Address {
    pub namespace: String,
    pub key: String,
}

#[derive(Clone)]
pub struct Known {
    pub entry: Option<Entry>,
    pub revision: Revision,
    /// When the core was asked. `None` once a write of ours has left it in doubt.
    pub asked: Option<Instant>,
}

impl Known {
    pub fn is_fresh(&self, now: Instant, cache_time: Duration) -> bool {
        self.asked.is_some_and(|asked| now - asked < cache_time)
    }
}

pub struct Cache {
    known: LruCache<Address, Known>,
    size: usize,
    capacity: usize,
}

impl Cache {
    pub fn new(capacity: usize) -> Self {
        Self { known: LruCache::unbounded(), size: 0, capacity }
    }

    pub fn get(&mut self, address: &Address) -> Option<&Known> {
        self.known.get(address)
    }

    /// Answers may overtake each other, so the later revision stays.
    pub fn learn(&mut self, address: Address, known: Known) {
        if let Some(old) = self.known.peek(&address) {
            if old.revision > known.revision {
                return;
            }
            self.size -= weight(&address, old);
        }
        self.size += weight(&address, &known);
        self.known.put(address, known);
        while self.size > self.capacity
            && let Some((address, known)) = self.known.pop_lru()
        {
            self.size -= weight(&address, &known);
        }
    }

    pub fn doubt(&mut self, address: &Address) {
        if let Some(known) = self.known.peek_mut(address) {
            known.asked = None;
        }
    }
}

fn weight(address: &Address, known: &Known) -> usize {
    let entry =
        known.entry.as_ref().map_or(0, |entry| entry.value.len() + entry.metadata.as_ref().map_or(0, String::len));
    OVERHEAD + address.namespace.len() + address.key.len() + entry
}
