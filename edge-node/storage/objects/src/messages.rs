//! What servers and the core say to each other. A message is a line of JSON, and then any pages.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use edge_calls::{Body, Name, Peers, collect, full};
use edgelab_base::lines;
use futures::FutureExt;
use futures::future::select_ok;
use http::{Request, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use crate::protocol::{Claim, Epoch, Mark, Session, Term, Verdict};
use crate::{Address, ObjectId, PopMap};

pub const TO_CORE: &str = "/objects/core";
pub const TO_SERVER: &str = "/objects/server";

/// Time for a server to be dialled, and to ask the core, from the other side of the world.
const INVITATION: Duration = Duration::from_millis(1500);
const STAGGER: Duration = Duration::from_millis(250);

#[derive(Serialize, Deserialize)]
pub enum ToCore {
    /// Answered with a [`Roll`].
    Heartbeat(Session),
    /// Answered with a [`Ruling`], and the object's pages if it is granted.
    Claim(Address, Claim),
    /// Comes with the pages that changed. Answered with a [`Receipt`].
    Commit(Address, Mark, Option<Alarm>),
    Release(ObjectId, Epoch),
}

#[derive(Serialize, Deserialize)]
pub enum ToServer {
    Ping,
    /// Take this object, unless it has an owner.
    Invite(Address),
}

#[derive(Serialize, Deserialize)]
pub struct Roll {
    pub term: Term,
    /// The servers whose leases hold. Any other is not worth calling.
    pub present: BTreeSet<Name>,
}

#[derive(Serialize, Deserialize)]
pub struct Ruling {
    pub verdict: Verdict,
    pub alarm: Option<Alarm>,
    /// The most bytes that the object may store.
    pub limit: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Receipt {
    Stored,
    Fenced,
    Refused(String),
}

/// Times are in ms since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    /// What the Worker asked for.
    pub at: u64,
    /// The next attempt.
    pub due: u64,
    pub retries: u32,
}

pub fn wall_clock() -> u64 {
    if cfg!(test) {
        // The tests pause tokio's clock, and alarms must follow it.
        thread_local!(static START: tokio::time::Instant = tokio::time::Instant::now());
        return 1_000_000 + START.with(|start| start.elapsed().as_millis() as u64);
    }
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

pub fn pack(message: &impl Serialize, pages: &[u8]) -> Bytes {
    let mut bytes = lines::line(message).expect("a message is plain data");
    bytes.extend_from_slice(pages);
    bytes.into()
}

pub async fn unpack<T: DeserializeOwned>(body: Body) -> Result<(T, Bytes), String> {
    let bytes = collect(body, usize::MAX).await.map_err(|error| error.to_string())?;
    let mut pages = &bytes[..];
    let message = lines::read(&mut pages).map_err(|error| error.to_string())?;
    Ok((message, bytes.slice_ref(pages)))
}

pub fn reply(message: &impl Serialize) -> Response<Body> {
    Response::new(full(pack(message, &[])))
}

/// The body of the answer, or else why there is none.
pub async fn send(peers: &Peers, to: &Name, path: &str, message: Bytes) -> Result<Body, String> {
    let request = Request::post(path).body(full(message)).expect("the path is a constant");
    let (head, body) = peers.call(to, request).await.map_err(|error| error.to_string())?.into_parts();
    if head.status.is_success() {
        return Ok(body);
    }
    Err(String::from_utf8_lossy(&collect(body, usize::MAX).await.unwrap_or_default()).into_owned())
}

/// Asks a PoP to take an object, and gives the server that knows its owner.
pub async fn invite(peers: &Peers, pop_map: &PopMap, pop: &Name, address: &Address) -> Option<Name> {
    // The id spreads objects over the servers. The others are asked later, in case that the first is gone.
    let mut servers = pop_map.servers(pop).to_vec();
    let first = usize::from(address.object.id[0]).checked_rem(servers.len())?;
    servers.rotate_left(first);
    let message = pack(&ToServer::Invite(address.clone()), &[]);
    let attempts = servers.into_iter().zip(0..).map(|(server, place)| {
        let message = message.clone();
        async move {
            sleep(STAGGER * place).await;
            send(peers, &server, TO_SERVER, message).await.map(|_| server)
        }
        .boxed_local()
    });
    Some(timeout(INVITATION, select_ok(attempts)).await.ok()?.ok()?.0)
}
