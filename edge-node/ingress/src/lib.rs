//! A server's front door: HTTP/1.1 and HTTP/2 over TCP, HTTP/3 over QUIC, and a UDP echo.
//!
//! Every task runs on the caller's thread, in its `LocalSet`, so a [`Handler`] need not be `Send`
//! and a request reaches it with no queue in between.
//!
//! ```text
//! TCP 80  ── accept ── a task a connection ─────────────── hyper ─┐
//! TCP 443 ── accept ── a task a connection ── rustls ───── hyper ─┼─ Front ── Handler
//! UDP 443 ── quinn ─── a task a connection ── a task a stream, h3 ┘    └───── /cdn-cgi/trace, /cdn-cgi/download
//! UDP 7   ── echo
//! TCP 9100 ─ metrics
//! ```

mod connection_ids;
mod download;
mod echo;
mod front;
mod limits;
mod metrics;
mod quic;
mod sockets;
mod tcp;
mod tls;
mod tunnel;

use std::io;
use std::net::IpAddr;
use std::rc::Rc;

pub use edge_http::{Body, BoxError};
pub use front::{Identity, text};
use http::{Request, Response};
pub use limits::Limits;
use prometheus_client::registry::Registry;
pub use sockets::{Ports, Sockets};
pub use tcp::ThisThread;
pub use tls::{Certificate, Handshake, KeyLog, Lan, Resumption, TlsVersion};
pub use tunnel::{Duplex, Tunnel};

/// The other end of a connection.
#[derive(Clone, Copy, Debug)]
pub struct Peer {
    pub address: IpAddr,
    /// `None` over plain HTTP.
    pub tls: Option<TlsVersion>,
    pub handshake: Handshake,
}

pub struct Config {
    pub identity: Identity,
    pub certificate: Certificate,
    pub resumption: Resumption,
    /// Whether to end the QUIC connections that belong to a server which no longer gets their packets.
    pub stateless_reset: bool,
    pub limits: Limits,
    /// The caller's own metrics, which are served along with the ingress's.
    pub registry: Registry,
}

/// The descriptors that a server needs beyond one for each of [`Limits::connections`].
pub const SPARE_DESCRIPTORS: usize = tcp::BEING_REFUSED + 256;

/// What answers requests.
pub trait Handler: 'static {
    /// Whatever the protocol, the request has an absolute URI and a `host` header.
    fn handle(&self, request: Request<Body>, peer: Peer) -> impl Future<Output = Response<Body>>;

    /// The ISO 3166 code of the country that an address is in.
    fn country(&self, address: IpAddr) -> Option<&str>;

    /// A ClientHello named this host. Our answer has left, so work done now overlaps the handshake's round trip.
    fn expect(&self, _server_name: &str) {}
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {protocol} port {port}")]
    Listen { protocol: &'static str, port: u16, source: io::Error },
    #[error("cannot read the {what} as PEM")]
    Pem { what: &'static str, source: rustls::pki_types::pem::Error },
    #[error("cannot use the certificate and its key")]
    Tls(#[from] rustls::Error),
    #[error("{0:?} cannot be sent in a header")]
    Name(String),
    #[error("a listening socket failed")]
    Socket(#[from] io::Error),
}

/// The name that `/cdn-cgi/trace` and `request.cf` give to a version of HTTP.
pub fn protocol_name(version: http::Version) -> &'static str {
    match version {
        http::Version::HTTP_3 => "HTTP/3",
        http::Version::HTTP_2 => "HTTP/2",
        http::Version::HTTP_11 => "HTTP/1.1",
        _ => "HTTP/1.0",
    }
}

/// Serves until `stop` comes, and then finishes what is in flight. It must run in a `LocalSet`.
pub async fn serve(sockets: Sockets, config: Config, handler: impl Handler, stop: impl Future) -> Result<(), Error> {
    let Config { identity, certificate, resumption, stateless_reset, limits, mut registry } = config;
    let metrics = metrics::Metrics::new(&mut registry);
    let front = Rc::new(front::Front::new(identity.clone(), sockets.ports()?.quic, limits, metrics, handler)?);
    let endpoint = quic::endpoint(sockets.quic, identity.id, stateless_reset.then(|| certificate.reset_key()))?;
    let (tcp_tls, quic_tls) = certificate.configure(resumption, &limits)?;

    let until_stopped = async {
        // Leaving this closes the TCP listeners.
        tokio::select! {
            Err(error) = tcp::serve(sockets.http, None, front.clone()) => return Err(error),
            Err(error) = tcp::serve(sockets.https, Some(tcp_tls), front.clone()) => return Err(error),
            _ = stop => {}
        }
        front.finish().await;
        Ok(())
    };
    tokio::select! {
        outcome = until_stopped => outcome,
        Err(error) = quic::serve(&endpoint, quic_tls, front.clone()) => Err(error),
        Err(error) = echo::serve(sockets.echo, &identity.server) => Err(error),
        Err(error) = metrics::serve(sockets.metrics, registry, limits.head) => Err(error),
    }?;
    quic::close(&endpoint, limits.parting).await;
    Ok(())
}

/// Like [`serve`], but only plain HTTP, on one socket.
pub async fn serve_plain(
    listener: std::net::TcpListener,
    identity: Identity,
    limits: Limits,
    handler: impl Handler,
    stop: impl Future,
) -> Result<(), Error> {
    listener.set_nonblocking(true)?;
    socket2::SockRef::from(&listener).set_tcp_nodelay(true)?;
    let metrics = metrics::Metrics::new(&mut Registry::default());
    let front = Rc::new(front::Front::new(identity, Ports::STANDARD.quic, limits, metrics, handler)?);
    tokio::select! {
        Err(error) = tcp::serve(listener, None, front.clone()) => return Err(error.into()),
        _ = stop => front.finish().await,
    }
    Ok(())
}

/// The UDP echo alone, for a server that has no Workers.
pub async fn echo_alone(server: &str) -> Result<std::convert::Infallible, Error> {
    Ok(echo::serve(sockets::echo()?, server).await?)
}
