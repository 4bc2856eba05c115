//! One HTTP connection of any version.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use bytes::{Buf, Bytes};
use edgelab_control::Timestamp;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use quinn::crypto::rustls::QuicClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::FailureKind::{Other, Reset, Tls};
use crate::{Answer, Failure, FailureKind, HttpRequest, Phases, Protocol, Response, Target};

/// Opens connections to one target, and sends its request.
pub(crate) struct Dialer {
    target: Target,
    request: HttpRequest,
    tls: Arc<rustls::ClientConfig>,
    /// A series only times its bodies.
    keep_body: bool,
}

pub(crate) enum Connection {
    H1(http1::SendRequest<Full<Bytes>>),
    H2(http2::SendRequest<Full<Bytes>>),
    H3(h3::client::SendRequest<h3_quinn::OpenStreams, Bytes>),
}

impl Connection {
    /// Another handle, if the connection can carry several requests at once.
    pub fn share(&self) -> Option<Self> {
        match self {
            Self::H1(_) => None,
            Self::H2(sender) => Some(Self::H2(sender.clone())),
            Self::H3(sender) => Some(Self::H3(sender.clone())),
        }
    }
}

impl Dialer {
    pub fn new(mut target: Target, ca_certificate: &Path, keep_body: bool) -> anyhow::Result<Self> {
        let request = target.request.take().context("an HTTP probe needs a URL")?;
        let ca = CertificateDer::from_pem_file(ca_certificate)
            .with_context(|| format!("cannot read the lab's CA from {}", ca_certificate.display()))?;
        let mut roots = rustls::RootCertStore::empty();
        roots.add(ca)?;
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, which a closed lab does without")]
        let provider = rustls::crypto::ring::default_provider();
        let mut tls = rustls::ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let alpn = if target.protocol == Protocol::H1 { "http/1.1".into() } else { target.protocol.to_string() };
        tls.alpn_protocols = vec![alpn.into()];
        tls.resumption = rustls::client::Resumption::disabled();
        Ok(Self { target, request, tls: tls.into(), keep_body })
    }

    /// A new connection, and how long after `due` its handshakes ended.
    pub async fn connect(&self, due: Timestamp) -> Result<(Connection, Phases), Failure> {
        let elapsed = || Some(Timestamp::now().since(due));
        let mut phases = Phases::default();
        if self.target.protocol == Protocol::H3 {
            let quic = self.quic_handshake().await?;
            phases.tls = elapsed();
            let (mut driver, sender) = h3::client::new(h3_quinn::Connection::new(quic)).await.map_err(fail(Reset))?;
            tokio::spawn(async move { driver.wait_idle().await });
            return Ok((Connection::H3(sender), phases));
        }
        let tcp = TcpStream::connect(self.target.address).await.map_err(fail(Other))?;
        tcp.set_nodelay(true).map_err(fail(Other))?;
        phases.connect = elapsed();
        if !self.request.url.is_secure() {
            return Ok((self.start_http(tcp).await.map_err(fail(Reset))?, phases));
        }
        let name = ServerName::try_from(self.request.url.host().to_owned()).map_err(fail(Tls))?;
        let tls = tokio_rustls::TlsConnector::from(self.tls.clone()).connect(name, tcp).await.map_err(fail(Tls))?;
        phases.tls = elapsed();
        Ok((self.start_http(tls).await.map_err(fail(Reset))?, phases))
    }

    /// Each connection has an endpoint of its own, and so its own source port, as with TCP.
    async fn quic_handshake(&self) -> Result<quinn::Connection, Failure> {
        let config =
            quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(self.tls.clone()).map_err(fail(Tls))?));
        let endpoint = quinn::Endpoint::client(self.target.any_source()).map_err(fail(Other))?;
        let handshake =
            endpoint.connect_with(config, self.target.address, self.request.url.host()).map_err(fail(Tls))?;
        handshake.await.map_err(|error| match error {
            quinn::ConnectionError::TimedOut => Failure::new(FailureKind::Timeout, &error),
            quinn::ConnectionError::Reset => Failure::new(Reset, &error),
            _ => Failure::new(Tls, &error),
        })
    }

    async fn start_http(&self, io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> hyper::Result<Connection> {
        if self.target.protocol == Protocol::H1 {
            let (sender, driver) = http1::handshake(TokioIo::new(io)).await?;
            tokio::spawn(driver);
            Ok(Connection::H1(sender))
        } else {
            let (sender, driver) = http2::handshake(TokioExecutor::new(), TokioIo::new(io)).await?;
            tokio::spawn(driver);
            Ok(Connection::H2(sender))
        }
    }

    /// Sends the request, and reads its response to the end.
    pub async fn exchange(&self, over: &mut Connection, due: Timestamp, phases: Phases) -> Result<Response, Failure> {
        let head = self.request.head(self.target.protocol).map_err(fail(Other))?;
        let content = Bytes::from(self.request.body.clone());
        let response = match over {
            Connection::H1(sender) => {
                sender.ready().await.map_err(fail(Reset))?;
                sender.send_request(head.map(|()| Full::new(content))).await
            }
            Connection::H2(sender) => sender.send_request(head.map(|()| Full::new(content))).await,
            Connection::H3(sender) => {
                let mut stream = sender.send_request(head).await.map_err(fail(Reset))?;
                if !content.is_empty() {
                    stream.send_data(content).await.map_err(fail(Reset))?;
                }
                stream.finish().await.map_err(fail(Reset))?;
                let mut response = begin(&stream.recv_response().await.map_err(fail(Reset))?, due, phases);
                while let Some(mut data) = stream.recv_data().await.map_err(fail(Reset))? {
                    self.extend(&mut response, &data.copy_to_bytes(data.remaining()), due);
                }
                return Ok(response);
            }
        };
        let mut incoming = response.map_err(fail(Reset))?;
        let mut response = begin(&incoming, due, phases);
        while let Some(frame) = incoming.frame().await {
            self.extend(&mut response, &frame.map_err(fail(Reset))?.into_data().unwrap_or_default(), due);
        }
        Ok(response)
    }

    fn extend(&self, response: &mut Response, data: &[u8], due: Timestamp) {
        response.answer.total = Timestamp::now().since(due);
        if self.keep_body {
            response.body.extend_from_slice(data);
        }
    }
}

/// A response whose head has just arrived.
fn begin<B>(head: &http::Response<B>, due: Timestamp, phases: Phases) -> Response {
    let total = Timestamp::now().since(due);
    let joined = |name: &http::HeaderName| {
        let values = head.headers().get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        (name.to_string(), values.collect::<Vec<_>>().join(", "))
    };
    let headers: BTreeMap<_, _> = head.headers().keys().map(joined).collect();
    let [pop, server] = ["edgelab-pop", "edgelab-server"].map(|name| Some(headers.get(name)?.to_ascii_lowercase()));
    let answer = Answer { total, phases: Phases { first_byte: Some(total), ..phases }, pop, server };
    Response { status: head.status().as_u16(), headers, body: Vec::new(), answer }
}

fn fail<E: Error + 'static>(otherwise: FailureKind) -> impl Fn(E) -> Failure {
    move |error| Failure::new(otherwise, &error)
}
