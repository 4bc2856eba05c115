//! The log of deployments, and its way from the core to every server.
