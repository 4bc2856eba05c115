//! The feed of a serving process: a socket on its standard input, with a line of JSON for each message.
//!
//! The process can open no file, so this is how it gets its Workers: from a server's agent, or from
//! `edgelab dev`. It ends when its feed does.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream as StdStream;
use std::sync::Arc;

use bytes::Bytes;
use edgelab_base::Name;
use edgelab_base::lines::{self, Lines};
use sendfd::{RecvWithFd, SendWithFd};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use crate::assets::{Contents, Hash};
use crate::{Bundle, Code, Version};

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
    /// Make its code, which follows the receipt. See [`Feed::compile`].
    Compile(Arc<Bundle>),
    /// Take all static files from these places of one open file, which follows the receipt. See [`Feed::give_files`].
    Files(Places),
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

pub type Places = Vec<(Hash, Range<u64>)>;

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

    /// What goes into [`Bundle::code`].
    pub async fn compile(&mut self, bundle: Arc<Bundle>) -> io::Result<Vec<Code>> {
        self.order(&Order::Compile(bundle)).await?.map_err(io::Error::other)?;
        self.lines.receive().await
    }

    /// The process maps `file`, and so needs no copy. Those places of it must never change.
    pub async fn give_files(&mut self, file: &File, places: Places) -> io::Result<()> {
        self.order(&Order::Files(places)).await?.map_err(io::Error::other)?;
        let read_only = File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        // The process has read all that was sent, so there is room.
        self.lines.stream.get_ref().send_with_fd(&[0], &[read_only.as_raw_fd()])?;
        self.lines.receive::<Receipt>().await?.map_err(io::Error::other)
    }
}

impl Feed<Receipt, Order> {
    pub fn from_standard_input() -> io::Result<Self> {
        Self::over(io::stdin().as_fd().try_clone_to_owned()?.into())
    }

    /// Follows the receipt for [`Order::Compile`].
    pub async fn send_code(&mut self, code: &[Code]) -> io::Result<()> {
        lines::send(&mut self.lines.stream, &code).await
    }

    /// Carries out [`Order::Files`], but for its last receipt.
    #[allow(unsafe_code)]
    pub async fn take_files(&mut self, places: Places) -> io::Result<Contents> {
        self.send(&Ok(())).await?;
        let (stream, mut descriptors) = (self.lines.stream.get_ref(), [0]);
        let count = loop {
            stream.readable().await?;
            match stream.recv_with_fd(&mut [0], &mut descriptors) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                received => break received?.1,
            }
        };
        let &[descriptor] = &descriptors[..count] else { return Err(io::ErrorKind::UnexpectedEof.into()) };
        let length = places.iter().map(|(_, place)| place.end).max().unwrap_or(0) as usize;
        // SAFETY: the kernel has just made the descriptor for this process, and its sender only ever adds to the file.
        let all =
            Bytes::from_owner(unsafe { memmap2::MmapOptions::new().len(length).map(&File::from_raw_fd(descriptor))? });
        Ok(places.into_iter().map(|(hash, at)| (hash, all.slice(at.start as usize..at.end as usize))).collect())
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
