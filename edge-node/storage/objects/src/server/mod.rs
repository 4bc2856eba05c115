//! A server's part: it calls objects wherever they are, and owns some.
//!
//! ```text
//! a call ─► finder ─┬─► Ownership here ─► Runtime       tasks: the heartbeat, while there is an ownership or a route;
//!                   └─► another server, which does             for each ownership, its alarm and its idleness;
//!                       the same                               for each commit, its delivery
//! ```
//!
//! A call that reaches a former owner is passed on, never sent back, since its body may be a stream.

mod alarm;
mod envelope;
mod finder;
mod lease;
mod ownership;

use std::rc::Rc;
use std::time::Duration;

use edge_calls::{Body, Name, Peers, collect, full, refuse};
use http::{Request, Response, StatusCode};
use http_body::Body as _;

use crate::messages::{TO_SERVER, ToServer, reply, unpack};
use crate::{Address, PopMap};
pub use envelope::Error;
use finder::{Finder, Owner};
pub use ownership::{Busy, Ended, Ownership, Runtime};

const IDLE_AFTER: Duration = Duration::from_secs(70);
/// How often a call may be passed on, or start again, while its object is on the move.
const MOST_TRIES: u8 = 4;
/// A body up to this size is kept, so that a call which never left can be made again.
const KEPT_BODY: u64 = 128 << 10;

#[derive(Clone)]
pub struct Objects {
    peers: Peers,
    runtime: Rc<dyn Runtime>,
    finder: Rc<Finder>,
}

impl Objects {
    /// Also answers other nodes, under `/objects/`.
    pub fn new(peers: Peers, pop_map: PopMap, runtime: Rc<dyn Runtime>) -> Self {
        Self::with_idleness(peers, pop_map, runtime, IDLE_AFTER)
    }

    pub(crate) fn with_idleness(peers: Peers, pop_map: PopMap, runtime: Rc<dyn Runtime>, idle_after: Duration) -> Self {
        let finder = Finder::new(peers.clone(), pop_map, runtime.clone(), idle_after);
        let objects = Self { peers, runtime, finder };
        let (called, asked) = (objects.clone(), objects.clone());
        objects.peers.serve(envelope::PATH, Rc::new(move |_: Name, call| called.clone().answer_call(call)));
        objects.peers.serve(TO_SERVER, Rc::new(move |_: Name, message| asked.clone().answer_message(message)));
        objects
    }

    /// Finds or makes the object's owner, and calls it. A call that may have run is never repeated.
    pub async fn call(&self, address: Address, request: Request<Body>) -> Result<Response<Body>, Error> {
        Ok(self.deliver(&address, request, 0).await?.1)
    }

    /// Also gives the server on which the call ran.
    async fn deliver(&self, address: &Address, request: Request<Body>, hops: u8) -> envelope::Outcome {
        let (head, body) = request.into_parts();
        let mut body = Payload::Stream(body);
        for _ in hops..MOST_TRIES {
            // A server that is called in error trusts only the core, or two of them could pass a call to and fro.
            let known = if hops == 0 { self.finder.known(&address.object) } else { None };
            let owner = match known {
                Some(owner) => owner,
                None => self.finder.find(address, false).await?,
            };
            match owner {
                // A server that has just thawed learns here that it has been fenced, and passes the call on.
                Owner::Here(ownership) if ownership.leased().await.is_err() => {}
                Owner::Here(ownership) => {
                    return self.run(&ownership, Request::from_parts(head, body.into_body())).await;
                }
                Owner::At(server) => {
                    let (sent, kept) = body.split().await?;
                    let call = envelope::seal(address, hops + 1, Request::from_parts(head.clone(), sent));
                    let outcome = match self.peers.call(&server, call).await {
                        Ok(response) => envelope::open_outcome(response).await,
                        Err(error) if error.may_have_arrived => Err(Error::Lost(server.clone())),
                        Err(error) => Err(Error::Unavailable(error.to_string())),
                    };
                    match &outcome {
                        Ok((owner, _)) => self.finder.learn(&address.object, owner),
                        Err(_) => self.finder.doubt(&address.object, &server),
                    }
                    match (outcome, kept) {
                        (Err(Error::Unavailable(_)), Some(kept)) if hops == 0 => body = kept,
                        (outcome, _) => return outcome,
                    }
                }
            }
        }
        Err(Error::Unavailable("no owner could be reached".into()))
    }

    async fn run(&self, ownership: &Rc<Ownership>, request: Request<Body>) -> envelope::Outcome {
        let _busy = ownership.busy();
        tokio::select! {
            biased;
            response = self.runtime.fetch(ownership, request) => Ok((self.peers.own().clone(), response)),
            why = ownership.ended() => Err(Error::Ended(why)),
        }
    }

    async fn answer_call(self, call: Request<Body>) -> Response<Body> {
        match envelope::open(call) {
            Some((address, hops, request)) => envelope::seal_outcome(self.deliver(&address, request, hops).await),
            None => refuse(StatusCode::BAD_REQUEST, "the call names no object"),
        }
    }

    async fn answer_message(self, message: Request<Body>) -> Response<Body> {
        match unpack(message.into_body()).await {
            Ok((ToServer::Ping, _)) => reply(&()),
            Ok((ToServer::Invite(address), _)) if !self.runtime.hosts(&address) => {
                refuse(StatusCode::NOT_FOUND, format!("the class {}/{} cannot run here", address.worker, address.class))
            }
            Ok((ToServer::Invite(address), _)) => match self.finder.find(&address, true).await {
                Ok(_) => reply(&()),
                Err(error) => refuse(StatusCode::SERVICE_UNAVAILABLE, error),
            },
            Err(error) => refuse(StatusCode::BAD_REQUEST, error),
        }
    }
}

enum Payload {
    Stream(Body),
    Kept(bytes::Bytes),
}

impl Payload {
    fn into_body(self) -> Body {
        match self {
            Self::Stream(body) => body,
            Self::Kept(bytes) => full(bytes),
        }
    }

    /// A body to send, and a copy if it is small.
    async fn split(self) -> Result<(Body, Option<Self>), Error> {
        let bytes = match self {
            Self::Kept(bytes) => bytes,
            Self::Stream(body) if body.size_hint().upper().is_some_and(|size| size <= KEPT_BODY) => {
                collect(body, usize::MAX).await.map_err(|error| Error::Unavailable(error.to_string()))?
            }
            Self::Stream(body) => return Ok((body, None)),
        };
        Ok((full(bytes.clone()), Some(Self::Kept(bytes))))
    }
}
