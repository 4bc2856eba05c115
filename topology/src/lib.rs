//! From a topology file to a checked [`Plan`], and from a fault to its effects on that Plan.
//!
//! This crate does no I/O: callers hand it text, or a way to open files, and get values and text back.

pub mod changes;
mod database;
pub mod demand;
pub mod dns;
mod edge;
pub mod fault;
pub mod generate;
pub mod guest;
pub mod igp;
pub mod internet;
mod load;
pub mod peering;
pub mod place;
pub mod plan;
pub mod service;
mod storage;
pub mod yaml;

pub use load::{Reachability, has_internet, read, read_internet, read_internet_with};
pub use plan::Plan;
pub use yaml::{Diagnostics, Source};
