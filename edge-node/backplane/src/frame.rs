//! Messages on a stream. Each is two lengths (u32, little-endian), then JSON, then an attachment of raw bytes.

use std::io::{self, ErrorKind};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const MAX_MESSAGE: u32 = 1 << 20;

/// Sends a message. The caller must then write the `attached` bytes, in as many pieces as it likes.
pub async fn send(to: &mut (impl AsyncWrite + Unpin), message: &impl Serialize, attached: u32) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    to.write_all(&[&(json.len() as u32).to_le_bytes(), &attached.to_le_bytes(), &json[..]].concat()).await
}

/// Receives a message and its attachment, which may have up to `limit` bytes.
pub async fn receive<T: DeserializeOwned>(from: &mut (impl AsyncRead + Unpin), limit: u32) -> io::Result<(T, Vec<u8>)> {
    let (length, attached) = (from.read_u32_le().await?, from.read_u32_le().await?);
    if length > MAX_MESSAGE || attached > limit {
        return Err(io::Error::new(ErrorKind::InvalidData, "the message is too long"));
    }
    let (mut json, mut attachment) = (vec![0; length as usize], vec![0; attached as usize]);
    from.read_exact(&mut json).await?;
    from.read_exact(&mut attachment).await?;
    Ok((serde_json::from_slice(&json)?, attachment))
}
