//! What a client gets in place of a Worker's response.

use edge_workers_api::{Body, Thrown, text};
use http::{Response, StatusCode};

/// A limit that a turn passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("Worker exceeded CPU time limit.")]
    Cpu,
    #[error("Worker exceeded memory limit.")]
    Memory,
}

impl Limit {
    /// What the callers of a Durable Object are told.
    pub fn of_object(self) -> &'static str {
        match self {
            Self::Cpu => "Durable Object exceeded its CPU time limit and was reset.",
            Self::Memory => "Durable Object's isolate exceeded its memory limit and was reset.",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Exception,
    Limit,
}

impl Failure {
    /// The cause goes to the log and not to the client, since it may hold the Worker's secrets.
    pub fn response(self) -> Response<Body> {
        let mut response = match self {
            Self::Exception => text(StatusCode::INTERNAL_SERVER_ERROR, "error code: 1101\n"),
            Self::Limit => text(StatusCode::SERVICE_UNAVAILABLE, "error code: 1102\n"),
        };
        response.extensions_mut().insert(Thrown::default());
        response
    }
}
