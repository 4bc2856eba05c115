//! Workers in real isolates.

mod bench;
mod budget;
mod limits;
mod pool;
mod requests;
mod sandbox;
mod scripts;
mod stores;
