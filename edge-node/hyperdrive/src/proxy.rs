//! The side of Hyperdrive that a Worker's driver takes for PostgreSQL.
//!
//! ```text
//!              ┌─► run ─► the cache, if it has every answer ─┐
//! client ─► session   └─► line ═► pool ═► line ──────────────┴─► ledger ─► client
//! ```

mod handshake;
mod ledger;
mod line;
mod run;
mod session;
mod statement;

use std::cell::RefCell;
use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::time::Duration;

use edge_calls::{Name, Peers};
use lru::LruCache;

use crate::cache::{Cache, Key};
use crate::classify::{Kind, classify};

/// How many bytes may wait in any one place before their source is held back.
const BUFFER: usize = 256 << 10;
const KINDS_KEPT: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// Where a binding leads.
#[derive(Clone)]
pub struct Route {
    pub peers: Peers,
    /// The node that has the pool.
    pub node: Name,
    pub id: String,
    /// The name that the binding gives the database.
    pub database: String,
    /// How long the answer to a read is kept.
    pub cache: Option<Duration>,
}

/// One for a serving process.
pub struct Proxy {
    cache: Cache,
    kinds: RefCell<LruCache<Key, Kind>>,
    /// Where each session leads, by the secret that it was given to cancel its statements with.
    cancellers: RefCell<HashMap<u64, Route>>,
}

impl Proxy {
    pub fn new(cache: edge_cache::Cache) -> Rc<Self> {
        // The parser's first run learns the stack's size from a file, which a confined process cannot open.
        classify("select 1");
        Rc::new(Self {
            cache: Cache::new(cache),
            kinds: LruCache::sparse(KINDS_KEPT).into(),
            cancellers: RefCell::default(),
        })
    }

    /// Each request has a new connection, and sends the same statements on it.
    fn kind(&self, sql: &str) -> Kind {
        *self.kinds.borrow_mut().get_or_insert(Key::ROOT.and([sql.as_bytes()]), || classify(sql))
    }
}

/// Why a session cannot go on.
struct Fatal {
    /// An SQLSTATE.
    code: &'static str,
    message: String,
}

impl Fatal {
    fn violation(cause: impl ToString) -> Self {
        Self { code: "08P01", message: cause.to_string() }
    }
}

impl From<crate::protocol::Malformed> for Fatal {
    fn from(cause: crate::protocol::Malformed) -> Self {
        Self::violation(cause)
    }
}
