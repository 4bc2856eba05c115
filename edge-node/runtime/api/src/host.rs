//! What a Worker can ask of the process that runs it.

use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use edge_channel::Parcel;
use edge_http::Duplex;
use edgelab_base::{Name, StoreKind};
use edgelab_bundle::work::{Consumer, Workflow};
use edgelab_bundle::{Bundle, RateLimit, Version, tail};
use futures::future::LocalBoxFuture;
use http::{Request, Response};
use serde::Deserialize;

use crate::body::{Body, BoxError};

/// Makes the JSON of `request.cf`. It is called only if the Worker looks.
pub type Cf = Rc<dyn Fn() -> String>;

/// What is behind a socket. Dropping it closes it.
pub type Connection = Box<dyn Duplex>;

pub type Fetching = LocalBoxFuture<'static, Result<Response<Body>, BoxError>>;
pub type Connecting = LocalBoxFuture<'static, Result<Connection, BoxError>>;

/// A Worker's only way out of its isolate.
pub trait Host {
    /// Carries a subrequest.
    fn fetch(&self, from: Caller, to: Target, request: Request<Body>) -> Fetching;

    /// A value of KV that this process has and still trusts. Any other read is a subrequest.
    fn cached(&self, _namespace: String, _key: String, _cache_ttl: Option<i64>) -> Option<Cached> {
        None
    }

    /// Opens a socket. `host` is a name in lower case, or an address without brackets.
    fn connect(&self, _from: Caller, _host: &str, _port: u16) -> Connecting {
        Box::pin(async { Err("there is no network here".into()) })
    }

    /// Begins TLS on a socket, with a server that must prove itself to be `host`.
    fn start_tls(&self, _connection: Connection, _host: &str) -> Connecting {
        Box::pin(async { Err("there is no TLS here".into()) })
    }

    /// Another Worker, as it is deployed here.
    fn bundle(&self, _worker: &Name) -> Option<Arc<Bundle>> {
        None
    }

    /// The Worker that takes a queue's messages, as it is deployed here.
    fn consumer(&self, _queue: &str) -> Option<(Name, Consumer)> {
        None
    }

    fn workflow(&self, _name: &str) -> Option<(Name, Workflow)> {
        None
    }

    /// Hears of console output, exceptions and limits. It may be called during a turn.
    fn tail(&self, worker: &Name, version: Version, what: tail::What);
}

pub struct Cached {
    pub value: Bytes,
    /// In JSON.
    pub metadata: Option<String>,
}

/// Who makes a subrequest.
#[derive(Clone)]
pub struct Caller {
    pub worker: Name,
    /// The Workers that the request passed through before this one.
    pub depth: u8,
    pub cf: Cf,
}

/// Where a subrequest goes.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// Wherever its URL leads.
    Network,
    /// The same, but the caller's own route leads to the caller, and not to the origin behind it.
    Public,
    Service {
        worker: Name,
        entrypoint: Option<String>,
        /// As JSON.
        props: Option<String>,
    },
    /// The caller's own static files.
    Assets,
    /// The request's body is the key.
    RateLimit(RateLimit),
    /// `caches.default`, or the named cache.
    Cache { name: Option<String> },
    /// The store that a binding names. Nothing in a request can lead to another.
    Store { kind: StoreKind, id: String },
    /// A Durable Object of a Worker's class.
    Object {
        worker: Name,
        class: String,
        /// In hexadecimal.
        id: String,
        /// What the id was made from, if it was.
        name: Option<String>,
        /// The region that it should be made in.
        hint: Option<String>,
    },
}

/// The extension that makes a request an RPC session, whose messages js/io/rpc/session.js describes.
/// No client can send one, as it could a header. The response comes when the session is over.
#[derive(Clone)]
pub struct RpcCall(pub Parcel);

/// The extension that gives a request's handler its `ctx.props`, as JSON.
#[derive(Clone)]
pub struct Props(pub String);
