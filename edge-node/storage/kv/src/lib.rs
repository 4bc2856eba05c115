//! KV: written at the core, cached where it is read.
//!
//! A write is acknowledged once the [`Central`] has it on its disk. No other server is told: each [`Edge`] goes on
//! serving what it has read until that is older than the cache time, and for longer if the core is silent.

mod cache;
mod central;
mod edge;
mod protocol;
mod refusal;
mod table;
#[cfg(test)]
mod tests;

pub use central::Central;
pub use edge::Edge;
pub use protocol::{About, Entry, Listed, MAX_VALUE, Operation, Page, Pair, Put};
