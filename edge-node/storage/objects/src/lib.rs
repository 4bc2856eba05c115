//! Durable Objects: who owns each, and its state at the core.
//!
//! ```text
//!  any server                  the owner                           the core
//!  Objects::call ── a call ──► Runtime (the isolate)
//!                                │ reads and writes
//!                             Ownership ── commits ───────────────► Central ──► objects.db
//!                                └── one lease ── heartbeats ────►   │
//! ```
//!
//! Start with `protocol`, which decides everything and does no I/O. `server` and `central` carry its messages.

mod address;
mod central;
mod messages;
mod pop_map;
mod protocol;
mod server;
#[cfg(test)]
mod tests;

pub use address::{Address, ObjectId};
pub use central::{Central, LIST, Listing, PAGES};
pub use pop_map::PopMap;
pub use protocol::Event;
pub use server::{Busy, Ended, Error, Objects, Ownership, Runtime};
