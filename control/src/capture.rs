//! Watching an interface of a node, and the servers' TLS secrets, without being root.
//!
//! The caller names an interface to the node's init, which answers with one line of JSON and then
//! sends [`Record`]s until the caller closes its half of the connection.

use std::io;
use std::time::Duration;

use edgelab_base::lines::{self, Lines};
use edgelab_topology::plan::NodeId;
use tokio::io::{AsyncReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};

use crate::{Error, Lab, Result, failed_to, socket};

/// The name of the init's socket in each node's folder.
pub const SOCKET: &str = "capture.sock";
/// The name of a serving process's socket. It writes NSS key log lines to whoever is connected.
pub const KEYS_SOCKET: &str = "keys.sock";

/// What a tap sends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    Frame(Frame),
    /// The last record, with a count of the frames that the kernel dropped because the caller was slow.
    End {
        dropped: u32,
    },
}

/// An Ethernet frame that crossed the interface.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// When the kernel saw it, since the Unix epoch.
    pub at: Duration,
    pub bytes: Vec<u8>,
}

impl Record {
    /// A frame is its length, its time and its bytes. A length of 0 marks the end.
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Frame(Frame { at, bytes }) => {
                [&(bytes.len() as u32).to_be_bytes()[..], &(at.as_nanos() as u64).to_be_bytes(), bytes].concat()
            }
            Self::End { dropped } => [[0; 4], dropped.to_be_bytes()].concat(),
        }
    }
}

/// The records of one interface.
pub struct Tap(BufReader<OwnedReadHalf>);

/// Dropping this ends the tap. The frames that it holds by then still come.
pub struct KeepTapping {
    _open: OwnedWriteHalf,
}

impl Tap {
    pub async fn next(&mut self) -> io::Result<Record> {
        let length = self.0.read_u32().await?;
        if length == 0 {
            return Ok(Record::End { dropped: self.0.read_u32().await? });
        }
        let (at, mut bytes) = (Duration::from_nanos(self.0.read_u64().await?), vec![0; length as usize]);
        self.0.read_exact(&mut bytes).await?;
        Ok(Record::Frame(Frame { at, bytes }))
    }
}

impl Lab {
    /// Returns once every frame that crosses `interface` in `node` is being copied.
    pub async fn tap(&self, node: NodeId, interface: &str) -> Result<(Tap, KeepTapping)> {
        let node = self.plan[node].name.to_string();
        let mut stream = socket::connect(&self.state, &node, SOCKET).await?;
        let ask = async {
            lines::send(&mut stream, &interface).await?;
            let (records, open) = stream.into_split();
            let mut records = Lines::new(BufReader::new(records));
            let answer: std::result::Result<(), String> = records.receive().await?;
            Ok(answer.map(|()| (Tap(records.stream), KeepTapping { _open: open })))
        };
        ask.await.map_err(failed_to("start a capture in", &node))?.map_err(|reason| Error::Refused { node, reason })
    }

    /// The secrets of the handshakes that a server or an origin makes while this stream is open.
    pub async fn key_log(&self, node: NodeId) -> Result<UnixStream> {
        socket::connect(&self.state, &self.plan[node].name, KEYS_SOCKET).await
    }
}
