//! The API that a Worker sees: the JavaScript in `js/`, and the ops behind it.
//!
//! This is a crate of its own because two programs need the very same ops: edge-runtime's build
//! script, which makes the snapshot, and the runtime that starts isolates from it.

mod body;
mod exchange;
mod extensions;
mod headers;
mod host;
mod io;
pub mod modules;
pub mod objects;
mod quota;
mod respond;
mod streamed;
pub mod turn;
pub mod uncaught;
mod web;

pub use body::{Body, BoxError, full};
pub use exchange::{Answer, ExchangeId, Progress, Thrown};
pub use extensions::{extensions, extensions_for_snapshot, lazy_modules};
pub use host::{Cached, Caller, Cf, Connecting, Connection, Host, Store, Target};
pub use io::RpcCall;
