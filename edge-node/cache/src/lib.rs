//! The cache that a PoP's servers share.
