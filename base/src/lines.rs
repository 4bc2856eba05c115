//! Messages as lines of JSON.

use std::io::{self, BufRead, ErrorKind};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

/// A message as it is sent.
pub fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

pub async fn send(to: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    to.write_all(&line(message)?).await
}

/// Reads one message. The peer must send nothing more until it has an answer.
pub async fn receive<T: DeserializeOwned>(from: &mut (impl AsyncRead + Unpin)) -> io::Result<T> {
    Lines::new(BufReader::new(from)).receive().await
}

/// Reads one message from a blocking stream or a slice, and leaves what follows it.
pub fn read<T: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    from.read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

/// A stream that carries many messages.
#[derive(Debug)]
pub struct Lines<S> {
    /// For writing, and for any raw bytes that follow the last message.
    pub stream: BufReader<S>,
    unfinished: Vec<u8>,
}

impl<S: AsyncRead + Unpin> Lines<S> {
    pub fn new(stream: BufReader<S>) -> Self {
        Self { stream, unfinished: Vec::new() }
    }

    /// `None` once the peer has closed. It loses nothing if it is cancelled, so it can be a branch of a `select!`.
    pub async fn next<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        self.stream.read_until(b'\n', &mut self.unfinished).await?;
        let line = std::mem::take(&mut self.unfinished);
        Ok(if line.is_empty() { None } else { Some(serde_json::from_slice(&line)?) })
    }

    /// As `next`, where a message is due.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.next().await?.ok_or_else(|| ErrorKind::UnexpectedEof.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_cancelled_read_loses_nothing_and_half_a_line_is_an_early_end() {
        let (mut peer, ours) = tokio::io::duplex(64);
        let mut lines = Lines::new(BufReader::new(ours));
        peer.write_all(b"[1,").await.unwrap();
        tokio::select! {
            biased;
            early = lines.receive::<Vec<u8>>() => panic!("{early:?}"),
            () = async {} => {}
        }
        peer.write_all(b"2]\n[3").await.unwrap();
        drop(peer);
        assert_eq!(lines.receive::<Vec<u8>>().await.unwrap(), [1, 2]);
        assert_eq!(lines.receive::<Vec<u8>>().await.unwrap_err().kind(), ErrorKind::UnexpectedEof);
        assert_eq!(lines.next::<Vec<u8>>().await.unwrap(), None);
    }
}
