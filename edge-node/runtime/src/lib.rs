//! Runs Workers in V8 isolates.
//!
//! A [`Pool`] is the isolates of one thread, which is also the thread that ends TLS. [`Worker::fetch`]
//! calls into V8 directly, and a handler that waits for nothing has answered by the time it returns.
//! Workers must be used in a `LocalSet` on a current-thread tokio runtime.
//!
//! ```text
//!  Worker::fetch ── first turn ─┐                         ┌─ watchdog (a thread): CPU time
//!  request ──────── later turns ┼─ scheduler ── isolate ──┤
//!  object ───────── its turns ──┤                         │
//!  instance ─────── V8's tasks ─┘                         └─ memory: heap, buffers, Wasm
//!  pool: makes spares, evicts the idle
//!  budget: the memory of all isolates together
//! ```

mod budget;
mod client;
mod code;
mod failure;
mod imports;
mod instance;
mod isolate;
mod memory;
mod object;
mod platform;
mod pool;
mod request;
mod scheduler;
mod start;
mod stopwatch;
mod watchdog;
mod worker;

pub use budget::Usage;
pub use edge_workers_api::objects::{Interrupt, KeyRange, Rows, SqlValue, Storage};
pub use edge_workers_api::{
    Body, BoxError, Cached, Caller, Cf, Connecting, Connection, Fetching, Host, Props, RpcCall, Target, Thrown, full,
};
pub use isolate::Error;
pub use object::{Identity, Object};
pub use pool::{Pool, Settings};
pub use request::Call;
pub use worker::Worker;
