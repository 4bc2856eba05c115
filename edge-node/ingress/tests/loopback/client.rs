//! A client of every protocol, which keeps its tickets. The lab's tests use it too.

use std::io::{Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::stream::{self, LocalBoxStream};
use futures::{StreamExt, TryStreamExt};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use quinn::crypto::rustls::QuicClientConfig;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore};
use tokio::net::TcpStream;
use tokio::task::spawn_local;
use tokio_util::either::Either;

pub const HOST: &str = "hello.edge.test";
pub const TRACE: &str = "/cdn-cgi/trace";

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
pub type Chunks = LocalBoxStream<'static, Result<Bytes>>;

/// Runs a test on one thread. The deadline only stops a broken one from hanging.
pub fn run(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    tokio::task::LocalSet::new().block_on(&runtime, async {
        tokio::time::timeout(std::time::Duration::from_secs(60), test).await.expect("an answer");
    });
}

/// One value of a trace.
#[track_caller]
pub fn field<'a>(trace: &'a str, key: &str) -> &'a str {
    trace.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).expect(trace)
}

/// The sum of the series on a page of metrics whose lines contain `pattern`.
pub fn total(page: &str, pattern: &str) -> u64 {
    let series = page.lines().filter(|line| !line.starts_with('#') && line.contains(pattern));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

#[derive(Clone)]
pub struct Client {
    /// An ALPN name, or `plain`.
    pub protocol: &'static str,
    tls: Arc<ClientConfig>,
}

pub enum Connection {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
    Http3 { sender: h3::client::SendRequest<h3_quinn::OpenStreams, Bytes>, quic: quinn::Connection },
}

impl Client {
    pub fn new(protocol: &'static str, authority: &str) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(authority.as_bytes()).flatten());
        #[expect(deprecated, reason = "the server uses ring too")]
        let mut tls = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        tls.alpn_protocols = vec![protocol.into()];
        tls.enable_early_data = protocol == "h3";
        Self { protocol, tls: tls.into() }
    }

    pub async fn connect(&self, to: SocketAddr) -> Result<Connection> {
        if self.protocol == "h3" {
            return Connection::over(self.dial(to).1.await?).await;
        }
        let tcp = TcpStream::connect(to).await?;
        tcp.set_nodelay(true)?;
        let stream = TokioIo::new(match self.protocol {
            "plain" => Either::Left(tcp),
            _ => {
                Either::Right(tokio_rustls::TlsConnector::from(self.tls.clone()).connect(HOST.try_into()?, tcp).await?)
            }
        });
        Ok(if self.protocol == "h2" {
            let (sender, driver) = http2::handshake(TokioExecutor::new(), stream).await?;
            spawn_local(driver);
            Connection::Http2(sender)
        } else {
            let (sender, driver) = http1::handshake(stream).await?;
            spawn_local(driver);
            Connection::Http1(sender)
        })
    }

    pub fn dial(&self, to: SocketAddr) -> (quinn::Endpoint, quinn::Connecting) {
        let config = quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(self.tls.clone()).unwrap()));
        let any: IpAddr = if to.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        let endpoint = quinn::Endpoint::client((any, 0).into()).unwrap();
        let connecting = endpoint.connect_with(config, to, HOST).unwrap();
        (endpoint, connecting)
    }

    /// One GET on a connection of its own.
    pub async fn get(&self, to: SocketAddr, path: &str) -> String {
        self.connect(to).await.unwrap().get(path).await.unwrap().into_body()
    }

    /// Asks for the trace in QUIC's first flight. An error means that the server refused early data.
    pub async fn early_over_quic(&self, to: SocketAddr, method: &str) -> Result<Response<String>> {
        let (quic, _) = self.dial(to).1.into_0rtt().expect("a ticket");
        let mut connection = Connection::over(quic).await?;
        let response = connection.send(method, TRACE, "").await?;
        // New tickets follow the handshake, which has ended when a later request is not early.
        while field(connection.get(TRACE).await?.body(), "early") == "true" {}
        Ok(response)
    }

    /// Asks for the trace in TLS's first flight, and holds back the rest of the handshake until it is answered.
    /// Returns that flight, and the response unless the server refused early data.
    pub async fn early_over_tcp(&self, to: SocketAddr, method: &str) -> (Vec<u8>, Option<String>) {
        let mut config = ClientConfig::clone(&self.tls);
        config.enable_early_data = true;
        let mut tls = ClientConnection::new(config.into(), HOST.try_into().unwrap()).unwrap();
        let request = format!("{method} {TRACE} HTTP/1.1\r\nHost: {HOST}\r\nConnection: close\r\n\r\n");
        tls.early_data().expect("a ticket").write_all(request.as_bytes()).unwrap();
        let exchange = move || {
            let (mut socket, mut flight, mut response) = (std::net::TcpStream::connect(to).unwrap(), vec![], vec![]);
            tls.write_tls(&mut flight).unwrap();
            socket.write_all(&flight).unwrap();
            let mut plain = 0;
            while tls.is_handshaking() || (tls.is_early_data_accepted() && plain == 0) {
                assert_ne!(tls.read_tls(&mut socket).unwrap(), 0);
                plain = tls.process_new_packets().unwrap().plaintext_bytes_to_read();
            }
            if !tls.is_early_data_accepted() {
                return (flight, None);
            }
            rustls::Stream::new(&mut tls, &mut socket).read_to_end(&mut response).unwrap();
            (flight, Some(String::from_utf8(response).unwrap()))
        };
        tokio::task::spawn_blocking(exchange).await.unwrap()
    }
}

impl Connection {
    pub async fn over(quic: quinn::Connection) -> Result<Self> {
        let (mut driver, sender) = h3::client::new(h3_quinn::Connection::new(quic.clone())).await?;
        spawn_local(async move { driver.wait_idle().await });
        Ok(Self::Http3 { sender, quic })
    }

    pub fn quic(&self) -> &quinn::Connection {
        let Self::Http3 { quic, .. } = self else { panic!("this connection is over TCP") };
        quic
    }

    pub async fn get(&mut self, path: &str) -> Result<Response<String>> {
        self.send("GET", path, "").await
    }

    pub async fn send(&mut self, method: &str, path: &str, body: &str) -> Result<Response<String>> {
        let (head, chunks) = self.start(Request::builder().method(method), path, body).await?.into_parts();
        Ok(Response::from_parts(head, String::from_utf8(whole(chunks).await?)?))
    }

    /// Returns at the response's head.
    pub async fn start(&mut self, request: http::request::Builder, path: &str, body: &str) -> Result<Response<Chunks>> {
        let (body, url) = (Bytes::from(body.to_owned()), format!("https://{HOST}{path}"));
        let response = match self {
            Self::Http1(sender) => {
                sender.ready().await?;
                sender.send_request(request.uri(path).header("host", HOST).body(body.into())?).await?
            }
            Self::Http2(sender) => sender.send_request(request.uri(url).body(body.into())?).await?,
            Self::Http3 { sender, .. } => {
                let mut stream = sender.send_request(request.uri(url).body(())?).await?;
                if !body.is_empty() {
                    stream.send_data(body).await?;
                }
                stream.finish().await?;
                let head = stream.recv_response().await?;
                let chunks = stream::try_unfold(stream, async |mut stream| {
                    let chunk = stream.recv_data().await?.map(|mut chunk| chunk.copy_to_bytes(chunk.remaining()));
                    Ok(chunk.map(|chunk| (chunk, stream)))
                });
                return Ok(head.map(|()| chunks.boxed_local()));
            }
        };
        Ok(response.map(|body| body.into_data_stream().err_into().boxed_local()))
    }

    pub async fn download(&mut self, query: &str) -> Response<Chunks> {
        self.start(Request::builder(), &format!("/cdn-cgi/download?{query}"), "").await.unwrap()
    }
}

async fn whole(chunks: Chunks) -> Result<Vec<u8>> {
    Ok(chunks.try_collect::<Vec<_>>().await?.concat())
}

/// Reads a download to its end, checks every byte, and counts them.
pub async fn checked_length(download: Response<Chunks>) -> Result<usize> {
    let bytes = whole(download.into_body()).await?;
    assert!(bytes.iter().enumerate().all(|(index, &byte)| usize::from(byte) == index % 251));
    Ok(bytes.len())
}
