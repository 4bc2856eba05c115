//! Why the XDP program could not be loaded or used.

/// Why a server cannot steer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not a server of a PoP")]
    NotAServer(String),
    #[error("the XDP program takes at most {limit} {what}")]
    TooMany { what: &'static str, limit: usize },
    #[error("the servers of {0} need consecutive node IDs below 65,536, for QUIC connection IDs to name them")]
    BadIds(String),
    #[error("table {0} does not fit this PoP: the conductor has another Plan, or is another version")]
    BadTable(u64),
    #[error(transparent)]
    Rules(#[from] edgelab_control::mitigation::TooMany),
    #[error("cannot {action}")]
    Kernel { action: String, source: Box<dyn std::error::Error + Send + Sync> },
}

/// For `map_err`: names what failed, and keeps the kernel's cause.
pub fn failed_to<E: std::error::Error + Send + Sync + 'static>(action: impl Into<String>) -> impl FnOnce(E) -> Error {
    move |source| Error::Kernel { action: action.into(), source: source.into() }
}
