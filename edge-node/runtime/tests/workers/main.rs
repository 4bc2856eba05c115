//! Workers in real isolates.

mod bench;
mod limits;
mod pool;
mod requests;
mod sandbox;
mod scripts;
mod stores;
