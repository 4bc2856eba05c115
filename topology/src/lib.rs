//! From a topology file to a checked [`Plan`], and from a Plan to everything that follows from it.
//!
//! This crate does no I/O: callers hand it text and get values and text back.

pub mod fault;
pub mod plan;
pub mod quantity;
pub mod suggest;
pub mod yaml;

pub use plan::Plan;
pub use yaml::{Diagnostics, Source};
