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

pub use central::Central;
pub use files::stream;
pub use protocol::{Attributes, Found, Listing, Object, Operation, PATH, Page};
pub use range::Range;
