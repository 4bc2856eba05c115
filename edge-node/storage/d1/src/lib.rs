//! D1: a primary at the core, and a read replica in each PoP.
//!
//! ```text
//!   Worker ─ Edge ─── a session's batch ──▶ Replica (the PoP's router)
//!             │                                ▲
//!             │ anything else, and what        │ the pages that each
//!             │ the replica declines           │ commit changed
//!             └─────────────────────────────▶ Central (the core) ─ Disk
//! ```
//!
//! Each commit has a bookmark, and a session carries the latest that it has seen. A replica answers only from a
//! state at least that new, so a session never goes back in time.

mod batch;
mod bookmark;
mod cell;
mod central;
mod directory;
mod disk;
mod edge;
mod feed;
mod history;
mod queue;
mod replica;
mod site;
#[cfg(test)]
mod tests;
pub mod wire;

pub use bookmark::Bookmark;
pub use central::Central;
pub use edge::Edge;
pub use replica::Replica;
pub use site::Site;

/// What the paths of the primary start with.
pub const PREFIX: &str = "/d1/";
/// What those of a replica start with.
pub const REPLICA_PREFIX: &str = "/d1-replica/";
