//! The feed of a serving process: a socket on its standard input, with a line of JSON for each message.
//!
//! The process can open no file, so this is how it gets its Workers: from a server's agent, or from
//! `edgelab dev`. It ends when its feed does.

use std::io;
use std::marker::PhantomData;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream as StdStream;
use std::sync::Arc;

use edgelab_base::Name;
use edgelab_base::lines::{self, Lines};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use crate::{Bundle, Version};

/// To the serving process, which answers each with one [`Receipt`], in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    /// Serve this in place of any Worker of its name. Its isolate starts with its first request.
    Put {
        version: Version,
        bundle: Arc<Bundle>,
    },
    /// As `Put`, but start it first, and change nothing if it does not start.
    Try {
        version: Version,
        bundle: Arc<Bundle>,
    },
    Remove {
        name: Name,
    },
    /// Refuse this version's requests: it ended an earlier process.
    Quarantine {
        version: Version,
    },
    /// Begin to take connections. The orders before this one are the Workers to begin with.
    Serve,
}

/// Whether an [`Order`] was carried out. Only `Try` can fail.
pub type Receipt = Result<(), Refusal>;

/// Why a script did not start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct Refusal {
    pub file: String,
    /// From 1, as is the column.
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub message: String,
}

/// One end of a feed.
pub struct Feed<Out, In> {
    lines: Lines<UnixStream>,
    messages: PhantomData<fn(Out) -> In>,
}

impl Feed<Order, Receipt> {
    /// A new feed, and the other end of it, for the standard input of a serving process.
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = StdStream::pair()?;
        Ok((Self::over(ours)?, theirs.into()))
    }

    /// Gives an order, and waits for its receipt.
    pub async fn order(&mut self, order: &Order) -> io::Result<Receipt> {
        // A bundle can be 64 MiB, and the caller's thread has health checks to make.
        let order = order.clone();
        let line = tokio::task::spawn_blocking(move || lines::line(&order)).await??;
        self.lines.stream.write_all(&line).await?;
        self.lines.receive().await
    }
}

impl Feed<Receipt, Order> {
    pub fn from_standard_input() -> io::Result<Self> {
        Self::over(io::stdin().as_fd().try_clone_to_owned()?.into())
    }
}

impl<Out: Serialize, In: DeserializeOwned> Feed<Out, In> {
    fn over(stream: StdStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        let reader = BufReader::with_capacity(1 << 16, UnixStream::from_std(stream)?);
        Ok(Self { lines: Lines::new(reader), messages: PhantomData })
    }

    pub async fn send(&mut self, message: &Out) -> io::Result<()> {
        lines::send(&mut self.lines.stream, message).await
    }

    /// `None` once the other end has closed.
    pub async fn receive(&mut self) -> io::Result<Option<In>> {
        self.lines.next().await
    }
}
