//! From a user's script or wrangler project to a bundle.
