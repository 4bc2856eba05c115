//! A bounded pool beside the database, which lends a connection for one transaction at a time.
//!
//! ```text
//! call ── relay (a task for each call) ── state ── connection ── PostgreSQL
//!           │                               │                        │
//!        progress: when a loan is over      └─────── liveness ───────┘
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
mod settings;
mod state;
mod survey;
mod tls;

use std::collections::HashMap;
use std::future::ready;
use std::rc::Rc;

use edge_calls::{Answer, Body, LocalBoxFuture, Name};
use futures::FutureExt;
use http::{Method, Request, Response};

use crate::protocol;
use failure::Failure;
pub use settings::{Database, Settings};
use state::PoolState;
pub use tls::Tls;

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
        let (pool, secret) = (self.0.clone(), protocol::secret(&request));
        if request.method() == Method::DELETE {
            secret.inspect(|&secret| pool.cancel(secret));
            return ready(Response::default()).boxed_local();
        }
        async move { Response::new(relay::start(pool, request.into_body(), secret)) }.boxed_local()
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
