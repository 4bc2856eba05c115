//! A server's connections to the rest of the lab.
