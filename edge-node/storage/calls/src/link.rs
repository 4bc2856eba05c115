//! One connection between two nodes. Either may call the other on it, with a stream for each call.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use edge_backplane::HEARTBEATS_TO_END;
use edge_channel::{End, Parcel};
use edgelab_base::Name;
use http::{Request, Response};
use quinn::{Connection, RecvStream, SendStream};
use tokio::task::spawn_local;
use tokio::time::sleep;

use crate::head::{Head, Parts};
use crate::peers::Services;
use crate::wire::{self, Kind};
use crate::{Body, BoxError, body, bridge, empty};

/// How many streams a peer may open at first. Each costs memory, so more are granted only as they are used.
const FIRST_STREAMS: usize = 512;
/// Many streams' windows, so that a large body never takes the room that a short call needs.
const SEND_WINDOW: u64 = 256 << 20;
/// How long a channel waits for the head that names it, or a head for its channel.
const MEETING: Duration = Duration::from_secs(30);

pub struct Link {
    connection: Connection,
    /// By its stream, the second end of each channel whose head or whose stream has yet to come.
    unmet: RefCell<HashMap<u64, End>>,
}

impl Link {
    pub fn new(connection: Connection) -> Rc<Self> {
        connection.set_send_window(SEND_WINDOW);
        Rc::new(Self { connection, unmet: RefCell::default() })
    }

    pub fn is_open(&self) -> bool {
        self.connection.close_reason().is_none()
    }

    /// Ends the connection once the peer has been silent for some heartbeats. QUIC's own timer is no less than
    /// three round trips, and so waits long for a peer whose answers were once delayed by a freeze.
    pub async fn watch(&self, heartbeat: Duration) {
        let (mut heard, mut missed) = (0, 0);
        while missed < HEARTBEATS_TO_END {
            sleep(heartbeat).await;
            let datagrams = self.connection.stats().udp_rx.datagrams;
            missed = if std::mem::replace(&mut heard, datagrams) == datagrams { missed + 1 } else { 0 };
        }
        self.connection.close(0u8.into(), b"silent");
    }

    /// Nothing is sent yet.
    pub async fn open(&self) -> Option<(SendStream, RecvStream)> {
        self.connection.open_bi().await.ok()
    }

    pub async fn call(
        self: &Rc<Self>,
        (to, mut from): (SendStream, RecvStream),
        request: Request<Body>,
    ) -> Result<Response<Body>, BoxError> {
        // The response may come before the request's body has ended.
        spawn_local(self.clone().send(request.into(), to));
        match wire::receive(&mut from).await? {
            (Kind::Head, head) => self.receive(&head, from)?.into_response(),
            _ => Err(wire::unexpected().into()),
        }
    }

    /// Answers the peer until the connection ends.
    pub async fn attend(self: Rc<Self>, peer: &Name, services: &Rc<Services>) {
        let (in_use, mut granted) = (Rc::new(()), 0);
        loop {
            if Rc::strong_count(&in_use) * 2 > granted {
                granted = FIRST_STREAMS.max(granted * 2);
                self.connection.set_max_concurrent_bi_streams((granted as u32).into());
            }
            let Ok(streams) = self.connection.accept_bi().await else { return };
            let (answer, in_use) = (self.clone().answer(peer.clone(), services.clone(), streams), in_use.clone());
            spawn_local(async move {
                answer.await.inspect_err(|error| tracing::debug!("a call broke off: {error}")).ok();
                drop(in_use);
            });
        }
    }

    async fn answer(
        self: Rc<Self>,
        peer: Name,
        services: Rc<Services>,
        (to, mut from): (SendStream, RecvStream),
    ) -> Result<(), BoxError> {
        match wire::receive(&mut from).await? {
            (Kind::Head, head) => {
                let response = services.answer(peer, self.receive(&head, from)?.into_request()?).await;
                self.send(response.into(), to).await
            }
            (Kind::Channel, _) => {
                bridge::run(self.meet(from.id().into()), to, from).await;
                Ok(())
            }
            _ => Err(wire::unexpected().into()),
        }
    }

    async fn send(self: Rc<Self>, Parts { mut head, body, parcel }: Parts, mut to: SendStream) -> Result<(), BoxError> {
        if let Some(end) = parcel.as_ref().and_then(Parcel::take) {
            let (mut there, back) = self.connection.open_bi().await?;
            head.channel = Some(there.id().into());
            wire::send(&mut there, Kind::Channel, Bytes::new()).await?;
            spawn_local(bridge::run(end, there, back));
        }
        wire::send_json(&mut to, Kind::Head, &head).await?;
        if head.length != Some(0) {
            body::send(body, &mut to).await?;
        }
        Ok(())
    }

    fn receive(self: &Rc<Self>, head: &[u8], from: RecvStream) -> Result<Parts, BoxError> {
        let head: Head = serde_json::from_slice(head)?;
        let parcel = head.channel.map(|stream| Parcel::new(self.meet(stream)));
        let body = if head.length == Some(0) {
            wire::finish(from);
            empty()
        } else {
            body::receive(from, head.length)
        };
        Ok(Parts { head, body, parcel })
    }

    /// A channel's stream and the head that names it come in either order, and each takes one end.
    fn meet(self: &Rc<Self>, stream: u64) -> End {
        let mut unmet = self.unmet.borrow_mut();
        unmet.remove(&stream).unwrap_or_else(|| {
            let (first, second) = edge_channel::pair();
            unmet.insert(stream, second);
            let link = Rc::downgrade(self);
            spawn_local(async move {
                sleep(MEETING).await;
                link.upgrade().map(|link| link.unmet.borrow_mut().remove(&stream));
            });
            first
        })
    }
}
