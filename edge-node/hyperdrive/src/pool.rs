//! A bounded pool beside the database, which lends a connection for one transaction at a time.
//!
//! ```text
//! call ── relay (a task for each call) ── state ── connection ── PostgreSQL
//!           │                               │                        │
//!        progress: when a loan is over      └── liveness: is it alive? ─┘
//!        survey: what its SQL may have done
//!        session: what the client keeps from one loan to the next
//! ```

mod connection;
mod failure;
mod liveness;
mod login;
mod progress;
mod relay;
mod session;
mod state;
mod survey;

use std::collections::HashMap;
use std::future::ready;
use std::rc::Rc;
use std::time::Duration;

use edge_calls::{Answer, Body, LocalBoxFuture, Name};
use futures::FutureExt;
use http::{Request, Response};

use crate::protocol;
use failure::Failure;
use state::PoolState;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Database {
    pub host: String,
    pub port: u16,
    pub name: String,
    pub user: String,
    pub password: String,
}

#[derive(Clone)]
pub struct Settings {
    pub database: Database,
    /// The most connections that are open at once.
    pub size: usize,
    /// How long a borrower may stand in the queue.
    pub wait: Duration,
    /// How long a borrower may hold a connection and neither speak nor read. It is less than `wait`, so that the
    /// queue outlasts those who dawdle.
    pub idle: Duration,
    /// How long a live database may take to greet a new connection.
    pub patience: Duration,
}

impl Settings {
    pub fn new(database: Database, size: usize) -> Self {
        let [wait, idle, patience] = [15, 10, 2].map(Duration::from_secs);
        Self { database, size, wait, idle, patience }
    }
}

/// Opens connections as they are needed, and keeps them.
#[derive(Clone)]
pub struct Pool(Rc<PoolState>);

impl Pool {
    pub fn new(settings: Settings) -> Self {
        Self(Rc::new(PoolState::new(settings)))
    }
}

impl Answer for Pool {
    fn answer(&self, _: Name, request: Request<Body>) -> LocalBoxFuture<'static, Response<Body>> {
        let pool = self.0.clone();
        async move { Response::new(relay::start(pool, request.into_body())) }.boxed_local()
    }
}

/// The pools of one node, by their ids. It answers [`protocol::PREFIX`].
pub struct Pools(HashMap<String, Pool>);

impl FromIterator<(String, Pool)> for Pools {
    fn from_iter<I: IntoIterator<Item = (String, Pool)>>(pools: I) -> Self {
        Self(pools.into_iter().map(|(id, pool)| (protocol::path(&id), pool)).collect())
    }
}

impl Answer for Pools {
    fn answer(&self, from: Name, request: Request<Body>) -> LocalBoxFuture<'static, Response<Body>> {
        match self.0.get(request.uri().path()) {
            Some(pool) => pool.answer(from, request),
            None => ready(Response::new(edge_calls::full(Failure::NoSuchPool.frame().into_bytes()))).boxed_local(),
        }
    }
}
