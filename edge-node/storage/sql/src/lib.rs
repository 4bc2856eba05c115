//! SQLite that is safe for a Worker's statements, and replicated by pages.
//!
//! A [`Database`] keeps its pages in memory and opens no file, so it runs in a confined serving process. What a
//! transaction changed comes out as a [`Delta`], which another copy applies. Pages travel rather than statements, so
//! `random()` and `datetime()` give every copy the same rows.

mod allowance;
mod database;
mod delta;
mod durable;
mod error;
mod foreign_keys;
mod functions;
mod guard;
mod indexes;
mod limit;
mod pages;
mod rows;
mod script;
mod stride;
#[cfg(test)]
mod tests;
mod vfs;

pub use allowance::Interrupt;
pub use database::{Database, Limits};
pub use delta::{Delta, PAGE_SIZE};
pub use durable::open_durable;
pub use error::{Error, Result};
pub use guard::Access;
pub use rows::Rows;
pub use rusqlite;
pub use rusqlite::types::Value;
pub use script::statements;
