//! The output gate: nothing leaves an object until its earlier writes are durable and its lease holds.
//!
//! All that can leave is a request or a response, with its body and its channel, or a socket's bytes.
//! So the gate is here, between the isolate and the `Host`, and no API of JavaScript's has to remember it.

use std::rc::Rc;

use edge_channel::{Allowance, End, Message, Parcel, Receiver, Sender};
use futures::stream::{self, FuturesOrdered};
use futures::{Stream, StreamExt};
use http_body::Body as _;
use http_body_util::BodyExt;
use tokio::task::spawn_local;

use super::storage::Storage;
use crate::body::Body;
use crate::streamed;

/// The bytes of one body or channel that may wait at the gate, and again beyond it.
const HELD: usize = 1 << 20;
/// What a waiting item costs beyond its bytes.
const OVERHEAD: usize = 256;

/// RFC 6455's code for a server that cannot go on.
const INTERNAL_ERROR: u16 = 1011;
const LONGEST_REASON: usize = 123;

#[derive(Clone)]
pub(super) struct OutputGate(pub Rc<dyn Storage>);

impl OutputGate {
    pub async fn pass(&self) -> Result<(), String> {
        if self.0.is_confirmed() { Ok(()) } else { self.0.confirmed().await }
    }

    /// Each item waits only for the writes before it, so many can be on their way through at once.
    fn pass_each<T: 'static>(
        self,
        items: impl Stream<Item = T> + 'static,
        size: fn(&T) -> usize,
    ) -> impl Stream<Item = Result<T, String>> {
        let start = (Box::pin(items.fuse()), FuturesOrdered::new(), 0, self);
        stream::unfold(start, move |(mut items, mut waiting, mut held, gate)| async move {
            loop {
                tokio::select! {
                    biased;
                    Some(passed) = waiting.next() => {
                        let (item, passed): (T, Result<(), String>) = passed;
                        held -= size(&item) + OVERHEAD;
                        return Some((passed.map(|()| item), (items, waiting, held, gate)));
                    }
                    Some(item) = items.next(), if held < HELD => {
                        held += size(&item) + OVERHEAD;
                        waiting.push_back(gate.clone().pass_one(item));
                    }
                    else => return None,
                }
            }
        })
    }

    async fn pass_one<T>(self, item: T) -> (T, Result<(), String>) {
        (item, self.pass().await)
    }

    pub fn body(&self, body: Body) -> Body {
        if body.is_end_stream() {
            return body;
        }
        let (writer, gated) = streamed::pipe(body.size_hint().exact());
        // That a body is complete is news too, so its end waits like a chunk.
        let chunks = body.into_data_stream().map(Some).chain(stream::iter([None]));
        let chunks = self.clone().pass_each(chunks, |chunk| chunk.iter().flatten().map(|chunk| chunk.len()).sum());
        spawn_local(async move {
            let mut chunks = std::pin::pin!(chunks);
            loop {
                let next = tokio::select! {
                    next = chunks.next() => next,
                    () = writer.chunks.closed() => return,
                };
                match next {
                    Some(Ok(Some(Ok(chunk)))) => _ = writer.chunks.send(chunk).await,
                    Some(Ok(None)) => break,
                    _ => return,
                }
            }
            _ = writer.complete.send(());
        });
        gated
    }

    /// An end that the object gives away.
    pub fn given(&self, parcel: &Parcel) -> Option<Parcel> {
        let (End { sender, receiver }, (near, far)) = (parcel.take()?, edge_channel::pair());
        spawn_local(self.clone().relay(receiver, near.sender));
        Some(Parcel::new(End { sender, receiver: far.receiver }))
    }

    /// An end that the object is given.
    pub fn taken(&self, parcel: &Parcel) -> Option<Parcel> {
        let (End { sender, receiver }, (near, far)) = (parcel.take()?, edge_channel::pair());
        spawn_local(self.clone().relay(far.receiver, sender));
        Some(Parcel::new(End { sender: near.sender, receiver }))
    }

    /// If the object ends first, the other side is told why.
    async fn relay(self, from: Receiver, to: Sender) {
        let messages = stream::unfold(from, async |mut from| Some((from.receive().await?, from)));
        let mut messages = std::pin::pin!(self.clone().pass_each(messages, Message::size));
        let allowance = Allowance::new(HELD as u32);
        let why = loop {
            let next = tokio::select! {
                next = messages.next() => next,
                () = to.unheard() => return,
            };
            match next {
                Some(Ok(Message::Close(status))) => return to.close(status),
                Some(Ok(message)) => to.send(message, &allowance).await,
                Some(Err(why)) => break why,
                None => match self.pass().await {
                    Ok(()) => return,
                    Err(why) => break why,
                },
            }
        };
        to.close(Some((INTERNAL_ERROR, why[..why.floor_char_boundary(LONGEST_REASON)].to_owned())));
    }
}
