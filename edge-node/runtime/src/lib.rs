//! Runs Workers in V8 isolates.
//!
//! A [`Worker`] is one isolate, started from a snapshot. Many share a thread, which is also the one
//! that ends TLS: [`Worker::fetch`] calls into V8 directly, and a handler that waits for nothing has
//! answered by the time the call returns. Each Worker has one more task, which runs its event loop.
//! Everything here must run in a `LocalSet` on a current-thread tokio runtime.

mod isolate;
mod loader;
mod start;
mod worker;

pub use edge_workers_api::{Body, BoxError, Cf, full};
pub use start::{Script, StartError};
pub use worker::Worker;
