//! The API that a Worker sees: the JavaScript in `js/`, and the ops behind it.
//!
//! This is a crate of its own because two programs need the very same ops: edge-runtime's build
//! script, which makes the snapshot, and the runtime that starts isolates from it.

mod body;
mod body_ops;
mod exchange;
mod extensions;
mod headers;
mod host;
mod io;
pub mod modules;
mod node;
pub mod objects;
mod own;
mod progress;
mod quota;
mod respond;
mod streamed;
pub mod turn;
pub mod uncaught;
mod web;
mod work;

pub use body::{Body, BoxError, full};
pub use edge_http::text;
pub use extensions::{extensions, extensions_for_snapshot, lazy_modules};
pub use host::{Cached, Caller, Cf, Connecting, Connection, Fetching, Host, Props, RpcCall, Target};
pub use progress::{Answer, ExchangeId, Progress, Thrown};
