//! Which server of a PoP keeps an entry, and how the others ask it: HTTP/2 over the LAN.
//!
//! A connection starts with a password. The LAN is routed, and a Worker's `fetch` leaves from a
//! server's own address, so an address alone proves nothing.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use edge_ingress::{Body, BoxError, ThisThread};
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http2::SendRequest;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};

use crate::local;
use crate::store::{Key, Store};

/// TCP, between the servers of a PoP.
pub const PORT: u16 = 9102;

/// For a connection, and for the head of an answer. It allows for a few turns of a busy Worker.
const PATIENCE: Duration = Duration::from_millis(250);
/// How long a server that failed to answer is not asked.
const REST: Duration = Duration::from_secs(1);
/// How long a server may leave a ping unanswered while a body is on its way.
const SILENCE: Duration = Duration::from_secs(1);

const STREAM_WINDOW: u32 = 256 << 10;
/// So large that unread bodies do not hold up the rest.
const CONNECTION_WINDOW: u32 = 1 << 30;
const HEADER_BYTES: u32 = 512 << 10;

/// A server's place in its PoP.
pub struct Lan {
    /// On the address by which the others know this server.
    pub listener: std::net::TcpListener,
    pub neighbours: Vec<SocketAddr>,
    /// Any bytes that only the servers know. Only a digest of them is sent.
    pub secret: Vec<u8>,
}

pub struct Peers {
    listener: std::net::TcpListener,
    own: SocketAddr,
    neighbours: Vec<Peer>,
    password: u128,
}

impl Peers {
    pub fn new(Lan { listener, neighbours, secret }: Lan) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let Key(password) = Key::of([b"cache password".as_slice(), &secret]);
        let peer = |address| Peer { address, password, connection: Mutex::new(None), failed: Cell::new(None) };
        Ok(Self {
            own: listener.local_addr()?,
            listener,
            neighbours: neighbours.into_iter().map(peer).collect(),
            password,
        })
    }

    /// Rendezvous hashing: the server that scores highest for the key. `None` if it is this one.
    pub fn keeper(&self, key: Key) -> Option<&Peer> {
        let score = |server: SocketAddr| Key::of([&key.0.to_be_bytes(), server.to_string().as_bytes()]).0;
        self.neighbours
            .iter()
            .max_by_key(|peer| score(peer.address))
            .filter(|peer| score(peer.address) > score(self.own))
    }

    pub async fn serve(self: Rc<Self>, store: Rc<RefCell<Store>>) -> io::Result<Infallible> {
        let listener = TcpListener::from_std(self.listener.try_clone()?)?;
        loop {
            match listener.accept().await {
                Ok((stream, from)) if self.neighbours.iter().any(|peer| peer.address.ip() == from.ip()) => {
                    let answering = answer(stream, self.password, store.clone());
                    spawn_local(async move {
                        answering.await.inspect_err(|error| tracing::debug!(%from, "cache: {error}"))
                    });
                }
                Ok(_) => {}
                // With no descriptor left, `accept` fails at once for as long as a connection is waiting.
                Err(_) => sleep(PATIENCE).await,
            }
        }
    }
}

async fn answer(mut stream: TcpStream, password: u128, store: Rc<RefCell<Store>>) -> Result<(), BoxError> {
    if timeout(SILENCE, stream.read_u128()).await?? != password {
        return Err("wrong password".into());
    }
    stream.set_nodelay(true)?;
    let service = service_fn(move |request: Request<Incoming>| {
        let store = store.clone();
        async move {
            let key = Key(request.uri().path().trim_start_matches('/').parse()?);
            Ok::<_, BoxError>(local::answer(&store, key, request.map(boxed)).await)
        }
    });
    let mut http = hyper::server::conn::http2::Builder::new(ThisThread);
    http.timer(TokioTimer::new())
        // Frees what a server that has vanished was filling or reading.
        .keep_alive_interval(30 * SILENCE)
        .auto_date_header(false)
        .max_concurrent_streams(None)
        .max_pending_accept_reset_streams(1024)
        .max_header_list_size(HEADER_BYTES)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW);
    Ok(http.serve_connection(TokioIo::new(stream), service).await?)
}

pub struct Peer {
    address: SocketAddr,
    password: u128,
    connection: Mutex<Option<SendRequest<Body>>>,
    failed: Cell<Option<Instant>>,
}

impl Peer {
    /// `None` if the server does not answer.
    pub async fn ask(&self, key: Key, mut request: Request<Body>) -> Option<Response<Body>> {
        // A delete is always tried, since skipping one would leave an entry that the Worker wants gone.
        if request.method() != Method::DELETE && self.failed.get().is_some_and(|when| when.elapsed() < REST) {
            return None;
        }
        *request.uri_mut() = format!("http://{}/{}", self.address, key.0).try_into().ok()?;
        let Ok(Ok(mut connection)) = timeout(PATIENCE, self.connect()).await else { return self.fail() };
        // A PUT takes as long as its body does, so only the pings watch over it.
        let patience = if request.method() == Method::PUT { Duration::MAX } else { PATIENCE };
        match timeout(patience, connection.send_request(request)).await {
            Ok(Ok(response)) => Some(response.map(boxed)),
            // Only this call failed, as it does when the Worker's body does.
            Ok(Err(error)) if !error.is_timeout() => None,
            _ => self.fail(),
        }
    }

    fn fail(&self) -> Option<Response<Body>> {
        self.failed.set(Some(Instant::now()));
        None
    }

    async fn connect(&self) -> Result<SendRequest<Body>, BoxError> {
        let mut kept = self.connection.lock().await;
        if let Some(open) = kept.as_ref().filter(|connection| !connection.is_closed()) {
            return Ok(open.clone());
        }
        let mut stream = TcpStream::connect(self.address).await?;
        stream.set_nodelay(true)?;
        stream.write_u128(self.password).await?;
        let mut http = hyper::client::conn::http2::Builder::new(ThisThread);
        http.timer(TokioTimer::new())
            .keep_alive_interval(PATIENCE)
            .keep_alive_timeout(SILENCE)
            .max_header_list_size(HEADER_BYTES)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        let (sender, connection) = http.handshake(TokioIo::new(stream)).await?;
        spawn_local(connection);
        Ok(kept.insert(sender).clone())
    }
}

fn boxed(body: Incoming) -> Body {
    body.map_err(BoxError::from).boxed_unsync()
}
