//! What a server asks of the network for its Workers: HTTP/1.1, HTTP/2, WebSockets and plain TCP.

mod connector;
pub mod websocket;

use std::sync::Arc;
use std::time::Duration;

use edge_ingress::{Body, BoxError, Duplex};
use http::header::{CONNECTION, HOST, TE, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderName, Request, Response, StatusCode, Version};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tower_service::Service;

use self::connector::{Connector, in_time};
pub use self::connector::{MOST_CONNECTIONS, Resolver, Table};

const IDLE_PER_HOST: usize = 64;
const IDLE_TIME: Duration = Duration::from_secs(90);

/// How long an HTTP/2 connection with open requests may be silent, before a ping and again after it.
const SILENCE: Duration = Duration::from_secs(10);

/// How much of a response may wait for its reader.
const STREAM_WINDOW: u32 = 1 << 20;
/// Workers share connections. Were this small, one that left its responses unread would stall the others.
const CONNECTION_WINDOW: u32 = 1 << 30;

/// Whose certificates to trust.
pub enum Roots {
    Pem(Vec<u8>),
    System,
}

impl Roots {
    pub fn read(self) -> Result<RootCertStore, Error> {
        let mut trusted = RootCertStore::empty();
        match self {
            Self::Pem(pem) => {
                CertificateDer::pem_slice_iter(&pem).try_for_each(|it| Ok::<_, Error>(trusted.add(it?)?))?
            }
            // A machine with no roots can still fetch plain HTTP.
            Self::System => _ = trusted.add_parsable_certificates(rustls_native_certs::load_native_certs().certs),
        }
        Ok(trusted)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the CA's certificate as PEM")]
    Pem(#[from] rustls::pki_types::pem::Error),
    #[error("cannot use the CA's certificate")]
    Tls(#[from] rustls::Error),
}

/// A pool of connections. Clones share it.
#[derive(Clone)]
pub struct Client {
    pooled: legacy::Client<Connector, Body>,
    /// Offers only HTTP/1.1, since HTTP/2 has no `Upgrade`.
    upgrading: legacy::Client<Connector, Body>,
    connector: Connector,
}

impl Client {
    /// This is the only call that reads files.
    pub fn new(roots: Roots, resolver: Resolver) -> Result<Self, Error> {
        Self::trusting(roots.read()?, resolver)
    }

    /// A client that trusts nobody and knows no name.
    pub fn closed() -> Self {
        Self::trusting(RootCertStore::empty(), Resolver::Table(Arc::new(|_| Vec::new())))
            .expect("ring has TLS 1.2 and 1.3")
    }

    fn trusting(roots: RootCertStore, resolver: Resolver) -> Result<Self, Error> {
        let connector = Connector::new(roots, resolver)?;
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        builder
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIME)
            .pool_max_idle_per_host(IDLE_PER_HOST)
            .http2_keep_alive_interval(SILENCE)
            .http2_keep_alive_timeout(SILENCE)
            .http2_max_header_list_size(256 << 10)
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW);
        let pooled = builder.build(connector.offering(&["h2", "http/1.1"]));
        let upgrading = builder.pool_max_idle_per_host(0).build(connector.offering(&["http/1.1"]));
        Ok(Self { pooled, upgrading, connector })
    }

    /// Opens a TCP connection that is the caller's alone. `host` is a name, or an address without brackets.
    pub async fn connect(&self, host: &str, port: u16) -> Result<impl Duplex + use<>, BoxError> {
        let url = if host.contains(':') { format!("tcp://[{host}]:{port}") } else { format!("tcp://{host}:{port}") };
        let link = self.connector.clone().call(url.try_into()?).await;
        Ok(TokioIo::new(link.map_err(|error| innermost(&*error).to_string())?))
    }

    /// Begins TLS with a server that must prove itself to be `host`.
    pub async fn start_tls<T: Duplex>(&self, connection: T, host: &str) -> Result<impl Duplex + use<T>, BoxError> {
        in_time(self.connector.handshake(connection, host)).await
    }

    /// Sends a request that has an absolute URI. If it asks for a WebSocket and gets one, the
    /// response carries an [`edge_channel::Parcel`].
    pub async fn fetch(&self, mut request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let wants_socket = websocket::is_wanted(request.headers());
        *request.version_mut() = Version::HTTP_11;
        remove_hop_headers(request.headers_mut());
        request.headers_mut().remove(HOST);
        let mut response = if wants_socket {
            let key = websocket::offer(request.headers_mut());
            let response = send(&self.upgrading, request).await?;
            if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                return websocket::join(response, &key).await;
            }
            response
        } else {
            send(&self.pooled, request).await?
        };
        if response.status().is_informational() {
            return Err("the server switched protocols unasked".into());
        }
        remove_hop_headers(response.headers_mut());
        Ok(response.map(|body| body.map_err(BoxError::from).boxed_unsync()))
    }
}

async fn send(
    client: &legacy::Client<Connector, Body>,
    request: Request<Body>,
) -> Result<Response<Incoming>, BoxError> {
    let host = request.uri().authority().cloned().ok_or("the URL has no host")?;
    client.request(request).await.map_err(|error| {
        let failed = if error.is_connect() { "cannot connect to" } else { "no response from" };
        format!("{failed} {host}: {}", innermost(&error)).into()
    })
}

/// Only this says anything that a Worker's author can act on.
fn innermost<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a (dyn std::error::Error + 'static) {
    error.source().map_or(error, innermost)
}

/// These describe one connection, and not the message (RFC 9110, section 7.6.1).
fn remove_hop_headers(headers: &mut HeaderMap) {
    let others = ["keep-alive", "proxy-connection"].map(HeaderName::from_static);
    for name in [CONNECTION, TE, TRANSFER_ENCODING, UPGRADE].iter().chain(&others) {
        headers.remove(name);
    }
}
