//! Calls between nodes. The stores speak HTTP to each other, with bodies streamed both ways: over the
//! backplane in a lab, and through a [`Switchboard`] in `dev` and in tests.
//!
//! Everything here runs on a `LocalSet`.

mod body;
mod bridge;
mod head;
mod link;
mod message;
mod network;
pub mod operation;
mod peers;
mod switchboard;
mod wire;

pub use edge_http::{Body, BoxError, full, generate};
pub use edgelab_base::Name;
pub use futures::future::LocalBoxFuture;
pub use message::{Unread, collect, empty, json, read_json, refuse};
pub use network::Backplane;
pub use peers::{Answer, Peers, Place, Unreachable};
pub use switchboard::Switchboard;

/// Each store at the core is handed a `POST` to this path, and has to be empty when it answers with success.
pub const RESET: &str = "/reset";
