//! The configuration of a transit's router that runs FRR.
