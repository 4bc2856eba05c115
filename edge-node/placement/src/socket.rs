//! Finds the waits on a connection without knowing its protocol: each runs from a write to the next read.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::{Destination, WaitLog};

/// A connection whose waits go into a wait log.
pub struct Watched<S> {
    stream: S,
    wait_log: WaitLog,
    to: Destination,
    /// The first write since the last read. Those that follow it are pipelined, and share its trip.
    asked: Option<Instant>,
}

impl<S> Watched<S> {
    pub fn new(stream: S, wait_log: WaitLog, to: Destination) -> Self {
        Self { stream, wait_log, to, asked: None }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        if buffer.filled().len() > before
            && let Some(asked) = self.asked.take()
        {
            self.wait_log.waited(&self.to, asked);
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.asked.get_or_insert_with(Instant::now);
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
