//! Smart Placement. A request that makes five dependent trips to a far database is faster if it makes one trip
//! to a PoP beside that database, and the five from there.
//!
//! ```text
//!  wait_log    what did one request wait for, and when? ──────┐
//!  survey      how far is each PoP from here, and from that? ─┴─► latency_map   what would it have cost in each PoP?
//!                                                                   ▼
//!  server      runs a request here, or sends it there ◄───────── decision   is the gain clear?
//! ```
//!
//! Each server decides alone, for the clients that reach it. Everything here runs on a `LocalSet`.

mod decision;
mod envelope;
mod evidence;
mod latency_map;
mod replay;
mod server;
mod socket;
mod survey;
#[cfg(test)]
mod tests;
mod wait_log;

pub use decision::{Move, Reason};
pub use envelope::Job;
pub use server::{Placement, Runner};
pub use socket::Watched;
pub use survey::{Pop, World};
pub use wait_log::{Destination, WaitLog};
