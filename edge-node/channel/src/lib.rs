//! Messages both ways between two ends in one process: a WebSocket as a Worker holds it, or an RPC session.
//!
//! An end travels in the extensions of a request or a response. Whoever takes it out reads it in an
//! isolate, or bridges it to a connection; the other end cannot tell which.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

pub const LARGEST_MESSAGE: usize = 32 << 20;

/// What a queued message costs beyond its bytes, so that empty ones are bounded too.
const OVERHEAD: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    Text(String),
    Binary(Bytes),
    /// A status code and a reason.
    Close(Option<(u16, String)>),
}

impl Message {
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) | Self::Close(Some((_, text))) => text.len(),
            Self::Binary(bytes) => bytes.len(),
            Self::Close(None) => 0,
        }
    }
}

/// How many bytes a party may have sent that nobody has read, over all of its channels.
#[derive(Clone)]
pub struct Allowance {
    left: Arc<Semaphore>,
    bytes: u32,
}

impl Allowance {
    pub fn new(bytes: u32) -> Self {
        Self { left: Arc::new(Semaphore::new(bytes as usize)), bytes }
    }

    /// A message that is larger than the whole allowance takes all of it.
    fn cost(&self, message: &Message) -> u32 {
        (message.size() + OVERHEAD).min(self.bytes as usize) as u32
    }
}

/// The sender's [`Allowance`] is used up.
#[derive(Debug, PartialEq, Eq)]
pub struct Full;

type Queued = (Message, Option<OwnedSemaphorePermit>);

/// What is sent after the receiver has gone is discarded, as on a network.
#[derive(Clone)]
pub struct Sender(mpsc::UnboundedSender<Queued>);

impl Sender {
    /// Waits for room.
    pub async fn send(&self, message: Message, allowance: &Allowance) {
        let room = allowance.left.clone().acquire_many_owned(allowance.cost(&message)).await;
        self.0.send((message, room.ok())).ok();
    }

    /// For a Worker, whose `send` cannot wait.
    pub fn try_send(&self, message: Message, allowance: &Allowance) -> Result<(), Full> {
        let room = allowance.left.clone().try_acquire_many_owned(allowance.cost(&message)).map_err(|_| Full)?;
        self.0.send((message, Some(room))).ok();
        Ok(())
    }

    /// There is always room for the last message.
    pub fn close(self, status: Option<(u16, String)>) {
        self.0.send((Message::Close(status), None)).ok();
    }

    /// Waits until the receiver has gone.
    pub async fn unheard(&self) {
        self.0.closed().await;
    }
}

pub struct Receiver(mpsc::UnboundedReceiver<Queued>);

impl Receiver {
    /// `None` once the sender has gone.
    pub async fn receive(&mut self) -> Option<Message> {
        self.0.recv().await.map(|(message, _)| message)
    }
}

pub struct End {
    pub sender: Sender,
    pub receiver: Receiver,
}

pub fn pair() -> (End, End) {
    let (there, back) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let end = |sender, receiver| End { sender: Sender(sender), receiver: Receiver(receiver) };
    (end(there.0, back.1), end(back.0, there.1))
}

/// An [`End`] as an HTTP extension, which has to be `Clone`. Only one taker gets it.
#[derive(Clone)]
pub struct Parcel(Arc<Mutex<Option<End>>>);

impl Parcel {
    pub fn new(end: End) -> Self {
        Self(Arc::new(Mutex::new(Some(end))))
    }

    pub fn take(&self) -> Option<End> {
        self.0.lock().ok()?.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_allowance_spans_channels_and_returns_as_messages_are_read_or_dropped() {
        let (allowance, message) = (Allowance::new(1000), Message::Binary(vec![0; 300].into()));
        let ((first, mut first_reader), (second, second_reader)) = (pair(), pair());
        let send = |end: &End| end.sender.try_send(message.clone(), &allowance);
        assert_eq!([send(&first), send(&second), send(&first)], [Ok(()), Ok(()), Err(Full)]);
        assert_eq!(first_reader.receiver.receive().await, Some(message.clone()));
        drop(second_reader);
        assert_eq!([send(&first), send(&first), send(&first)], [Ok(()), Ok(()), Err(Full)]);
    }
}
