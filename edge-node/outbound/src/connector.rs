//! From a URL to a connection: the name, TCP, and TLS.

use std::io::{self, IoSlice};
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use edge_ingress::{BoxError, Duplex};
use futures::future::BoxFuture;
use http::Uri;
use http::uri::Scheme;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use rustls::crypto::ring::kx_group;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tower_service::Service;

/// Open at once: busy, idle or upgraded. Each takes a descriptor.
pub const MOST_CONNECTIONS: usize = 4096;

/// Gives a name's addresses, or none.
pub type Table = Arc<dyn Fn(&str) -> Vec<IpAddr> + Send + Sync>;

#[derive(Clone)]
pub enum Resolver {
    Table(Table),
    System,
}

/// For the name, TCP and TLS together.
const CONNECT_TIME: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(30);

impl Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let resolver = self.clone();
        Box::pin(async move {
            let found: Vec<_> = match resolver {
                Self::Table(table) => table(name.as_str()).into_iter().map(|address| (address, 0).into()).collect(),
                Self::System => tokio::net::lookup_host((name.as_str(), 0)).await?.collect(),
            };
            if found.is_empty() { Err(io::Error::other("the lab has no such name")) } else { Ok(found.into_iter()) }
        })
    }
}

#[derive(Clone)]
pub struct Connector {
    tcp: HttpConnector<Resolver>,
    tls: Arc<ClientConfig>,
    seats: Arc<Semaphore>,
}

impl Connector {
    pub fn new(roots: RootCertStore, resolver: Resolver) -> Result<Self, rustls::Error> {
        let mut tcp = HttpConnector::new_with_resolver(resolver);
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, which a closed lab does not need")]
        let mut provider = rustls::crypto::ring::default_provider();
        // A key is sent for the first group, and one that the server lacks costs a round trip.
        provider.kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
        let tls = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { tcp, tls: tls.into(), seats: Semaphore::new(MOST_CONNECTIONS).into() })
    }

    /// A connector that offers `protocols` in ALPN, and shares this one's limit.
    pub fn offering(&self, protocols: &[&str]) -> Self {
        let mut tls = ClientConfig::clone(&self.tls);
        tls.alpn_protocols = protocols.iter().map(|&name| name.into()).collect();
        Self { tls: tls.into(), ..self.clone() }
    }

    async fn connect(mut self, url: Uri) -> Result<Link, BoxError> {
        let full = |_| format!("the server is at its limit of {MOST_CONNECTIONS} outgoing connections");
        let _seat = self.seats.clone().try_acquire_owned().map_err(full)?;
        let tcp = self.tcp.call(url.clone()).await?.into_inner();
        if url.scheme() != Some(&Scheme::HTTPS) {
            return Ok(Link { stream: TokioIo::new(Box::new(tcp)), is_http2: false, _seat });
        }
        let tls = self.handshake(tcp, url.host().unwrap_or_default().trim_matches(['[', ']'])).await?;
        let is_http2 = tls.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(Link { stream: TokioIo::new(Box::new(tls)), is_http2, _seat })
    }

    pub async fn handshake<T: Duplex>(&self, connection: T, host: &str) -> Result<TlsStream<T>, BoxError> {
        let name = ServerName::try_from(host.to_owned())?;
        Ok(TlsConnector::from(self.tls.clone()).connect(name, connection).await?)
    }
}

pub async fn in_time<T>(connecting: impl Future<Output = Result<T, BoxError>>) -> Result<T, BoxError> {
    let outcome = tokio::time::timeout(CONNECT_TIME, connecting).await;
    outcome.unwrap_or_else(|_| Err(format!("no answer within {CONNECT_TIME:?}").into()))
}

impl Service<Uri> for Connector {
    type Response = Link;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Link, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        Box::pin(in_time(self.clone().connect(url)))
    }
}

/// A connection, which holds its place under the limit.
pub struct Link {
    stream: TokioIo<Box<dyn Duplex + Send>>,
    is_http2: bool,
    _seat: OwnedSemaphorePermit,
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        if self.is_http2 { Connected::new().negotiated_h2() } else { Connected::new() }
    }
}

impl Read for Link {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: ReadBufCursor) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl Write for Link {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
