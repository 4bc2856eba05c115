//! R2: streamed objects at the core.
//!
//! An object is a file that never changes, and a row in an index that names it. The file is on the disk before the
//! row is committed, and is removed after the row has gone, so a crash can leave only files that no row names.

mod central;
mod condition;
mod digests;
mod encryption;
mod error;
mod files;
mod index;
mod listing;
mod protocol;
mod range;
#[cfg(test)]
mod tests;
mod uploads;

use edge_calls::{Body, Peers, operation};
use http::{Request, Response};

pub use central::Central;
pub use files::stream;
pub use protocol::{Attributes, Found, Listing, Object, Operation, Page};
pub use range::Range;

/// R2 in a serving process, which keeps nothing: every call goes to the core.
#[derive(Clone)]
pub struct Edge(Peers);

impl Edge {
    pub fn new(peers: Peers) -> Self {
        Self(peers)
    }

    pub async fn handle(&self, bucket: &str, request: Request<Body>) -> Response<Body> {
        operation::forward(&self.0, protocol::PATH, bucket, request).await
    }
}
