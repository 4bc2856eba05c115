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
mod server;
mod sockets;
mod tcp;
mod tls;
mod tunnel;

use std::io;

pub use edge_http::{Body, BoxError, Duplex, text};
pub use front::{Handler, Identity, Peer};
pub use limits::Limits;
pub use server::{Config, SPARE_DESCRIPTORS, echo_alone, serve, serve_plain};
pub use sockets::{Ports, Sockets};
pub use tcp::ThisThread;
pub use tls::{Certificate, Handshake, KeyLog, Lan, Resumption, TlsVersion};
pub use tunnel::Tunnel;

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
