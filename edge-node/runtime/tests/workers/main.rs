//! Workers in real isolates.

mod bench;
mod requests;
