//! The one stream between a follower and its upstream, and the task that works it.

use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use edge_backplane::{Connection, frame};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use crate::store::Extent;

/// A record is sent from the file in pieces, so that the core does not hold a copy for each PoP.
const PIECE: usize = 64 << 10;

/// What came over a link: a message and its attachment, or `None` when it has ended.
pub type Heard<In> = Option<(In, Vec<u8>)>;

/// Why a link ended.
#[derive(PartialEq)]
pub enum Ending {
    /// By our own choice.
    Dropped,
    Lost,
}

/// The sending side. Dropping it closes the connection.
pub struct Link<Out> {
    connection: Connection,
    outbox: mpsc::UnboundedSender<(Out, Option<Extent>)>,
    datagrams_seen: u64,
}

/// The other side of a [`Link`], which carries its messages.
pub struct Carrier<Out>(mpsc::UnboundedReceiver<(Out, Option<Extent>)>);

impl<Out> Link<Out> {
    pub fn new(connection: Connection) -> (Self, Carrier<Out>) {
        let (outbox, queue) = mpsc::unbounded_channel();
        (Self { connection, outbox, datagrams_seen: 0 }, Carrier(queue))
    }

    pub fn send(&self, message: Out, attachment: Option<Extent>) {
        // If the carrier has ended, word of that is on its way.
        self.outbox.send((message, attachment)).ok();
    }

    /// The round trip, if any packet has come since the last call.
    pub fn sign_of_life(&mut self) -> Option<Duration> {
        let datagrams = self.connection.stats().udp_rx.datagrams;
        (std::mem::replace(&mut self.datagrams_seen, datagrams) != datagrams).then(|| self.connection.rtt())
    }
}

impl<Out> Drop for Link<Out> {
    fn drop(&mut self) {
        self.connection.close(0u8.into(), b"");
    }
}

impl<Out: Serialize> Carrier<Out> {
    /// Runs until the link ends. An attachment that comes may have up to `limit` bytes.
    pub async fn run<In: DeserializeOwned, Input>(
        mut self,
        (to, mut from): (impl AsyncWrite + Unpin, impl AsyncRead + Unpin),
        limit: u32,
        inbox: &mpsc::Sender<Input>,
        label: impl Fn(Heard<In>) -> Input,
    ) -> Ending {
        let listen = async {
            while let Ok(heard) = frame::receive(&mut from, limit).await
                && inbox.send(label(Some(heard))).await.is_ok()
            {}
        };
        tokio::select! {
            () = listen => {}
            _ = self.speak(to) => {}
        }
        let ending = if self.0.is_closed() { Ending::Dropped } else { Ending::Lost };
        inbox.send(label(None)).await.ok();
        ending
    }

    async fn speak(&mut self, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
        while let Some((message, attachment)) = self.0.recv().await {
            let length = attachment.as_ref().map_or(0, |extent| extent.range.end - extent.range.start);
            frame::send(&mut to, &message, length as u32).await?;
            let Some(Extent { file, range }) = attachment else { continue };
            for start in range.clone().step_by(PIECE) {
                let mut piece = vec![0; PIECE.min((range.end - start) as usize)];
                file.read_exact_at(&mut piece, start)?;
                to.write_all(&piece).await?;
            }
        }
        Ok(())
    }
}
