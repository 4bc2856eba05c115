//! Why the pool ends a call.
//!
//! Every failure is `FATAL`. If a call went on after a `BEGIN` had been lost, the statements behind it would each
//! commit on their own.

use std::io;
use std::time::Duration;

use pgwire::messages::response::ErrorResponse;

use crate::protocol::{Frame, Malformed};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("there is no pool with this id beside the database")]
    NoSuchPool,
    #[error("cannot connect to the database: {0}")]
    Unreachable(io::Error),
    #[error("cannot log in to the database: {0}")]
    Login(String),
    #[error("the connection to the database was lost: {0}")]
    Lost(#[from] io::Error),
    #[error("the database does not answer")]
    Silent,
    #[error("all {size} connections of the pool stayed busy for {wait:?}")]
    Busy { size: usize, wait: Duration },
    #[error("the client was idle for {0:?} in a transaction, which has been rolled back")]
    Idle(Duration),
    #[error(
        "the client was idle for {0:?} while the pool was full, and has lost the connection that held its temporary \
         tables, advisory locks, `LISTEN` or other state"
    )]
    IdlePinned(Duration),
    #[error("only the client_encoding UTF8 is spoken here")]
    Encoding,
    #[error("canceling statement due to user request")]
    Cancelled,
    #[error("the client has gone")]
    Gone,
    #[error("{0}")]
    Protocol(String),
    /// The database's own `ErrorResponse`.
    #[error("the database refused")]
    Refused(Frame),
}

impl From<Malformed> for Failure {
    fn from(malformed: Malformed) -> Self {
        Self::Protocol(malformed.to_string())
    }
}

impl Failure {
    pub fn frame(&self) -> Frame {
        let code = match self {
            Self::Refused(error) => return as_fatal(error).unwrap_or_else(|_| error.clone()),
            Self::NoSuchPool => "08004",
            Self::Unreachable(_) => "08001",
            Self::Login(_) => "28000",
            Self::Lost(_) | Self::Silent | Self::Gone => "08006",
            Self::Busy { .. } => TOO_MANY_CONNECTIONS,
            Self::Idle(_) => "25P03",
            Self::IdlePinned(_) => "57P05",
            Self::Cancelled => "57014",
            Self::Encoding => "0A000",
            Self::Protocol(_) => "08P01",
        };
        Frame::error("FATAL", code, &format!("Hyperdrive: {self}"))
    }

    pub fn database_is_full(&self) -> bool {
        let Self::Refused(error) = self else { return false };
        error.decode::<ErrorResponse>().is_ok_and(|error| error.fields.contains(&(b'C', TOO_MANY_CONNECTIONS.into())))
    }
}

const TOO_MANY_CONNECTIONS: &str = "53300";

fn as_fatal(error: &Frame) -> Result<Frame, Malformed> {
    let mut error: ErrorResponse = error.decode()?;
    for (_, severity) in error.fields.iter_mut().filter(|(field, _)| b"SV".contains(field)) {
        *severity = "FATAL".into();
    }
    Frame::encode(&error)
}
