//! A Plan, and the faults in force, as the files of other programs: BIRD, FRR and containerlab.
//!
//! This crate does no I/O.

pub mod bird;
pub mod containerlab;
pub mod frr;
