//! Opening connections to one target, and making its request.

use std::collections::BTreeMap;
use std::error::Error;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::{Buf, Bytes};
use edgelab_base::Timestamp;
use futures::FutureExt;
use http_body_util::{BodyExt, Full};
use quinn::crypto::rustls::QuicClientConfig;
use rustls::client::WebPkiServerVerifier;
use rustls::crypto::ring::kx_group;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::net::TcpStream;

use crate::FailureKind::{Other, Reset, Tls};
use crate::connection::{Connection, Greeted, Sender, quic_failure};
use crate::lookup::Destination;
use crate::reading::{STAMP_HEADER, stamp};
use crate::visitor::{EarlyStream, Visitor};
use crate::{Answer, Download, Failure, FailureKind, Handshake, HttpRequest, Phases, Protocol, Response, Target};

/// What to do with a response's body, besides timing it.
#[derive(Clone, Copy)]
pub(crate) enum Body {
    Keep,
    Discard,
    Check(Download),
}

/// How far one probe has come. It outlives a timeout, so a failure can tell too.
pub(crate) struct Stopwatch {
    pub due: Timestamp,
    pub phases: Phases,
}

impl Stopwatch {
    pub fn new(due: Timestamp) -> Self {
        Self { due, phases: Phases::default() }
    }

    pub fn elapsed(&self) -> Duration {
        Timestamp::now().since(self.due)
    }

    fn note_handshake(&mut self, greeted: Greeted, visitor: Option<&Visitor>) {
        self.phases.tls = Some(greeted.at.since(self.due));
        self.phases.handshake = Some(if visitor.is_none_or(Visitor::saw_certificate) {
            Handshake::Full
        } else if greeted.took_early_data {
            Handshake::Early
        } else {
            Handshake::Resumed
        });
    }
}

pub(crate) struct Dialer {
    pub target: Target,
    pub destination: Destination,
    /// If set, each request but those made ahead carries a stamp in this name.
    pub writer: Option<String>,
    request: HttpRequest,
    /// For a client that remembers nothing.
    tls: Arc<rustls::ClientConfig>,
    verifier: Arc<WebPkiServerVerifier>,
    body: Body,
}

impl Dialer {
    pub fn new(mut target: Target, ca_certificate: &Path, body: Body) -> anyhow::Result<Self> {
        let mut request = target.request.take().context("an HTTP probe needs a URL")?;
        if let Body::Check(download) = body {
            request.url = download.url(&request.url);
        }
        let ca = CertificateDer::from_pem_file(ca_certificate)
            .with_context(|| format!("cannot read the lab's CA from {}", ca_certificate.display()))?;
        let mut roots = rustls::RootCertStore::empty();
        roots.add(ca)?;
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, which a closed lab does without")]
        let mut provider = rustls::crypto::ring::default_provider();
        // In a browser's order. The provider's own starts with P-384, which costs both ends milliseconds of CPU.
        provider.kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
        let provider = Arc::new(provider);
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
        let mut tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_webpki_verifier(verifier.clone())
            .with_no_client_auth();
        let alpn = if target.protocol == Protocol::H1 { "http/1.1".into() } else { target.protocol.to_string() };
        tls.alpn_protocols = vec![alpn.into()];
        tls.resumption = rustls::client::Resumption::disabled();
        // It writes only if SSLKEYLOGFILE is set.
        tls.key_log = Arc::new(rustls::KeyLogFile::new());
        Ok(Self {
            destination: Destination::of(&target)?,
            target,
            writer: None,
            request,
            tls: tls.into(),
            verifier,
            body,
        })
    }

    pub fn new_visitor(&self) -> Visitor {
        Visitor::new(&self.tls, self.verifier.clone())
    }

    /// With a ticket for early data, it returns before the handshake has ended.
    pub async fn connect(&self, visitor: Option<&Visitor>, watch: &mut Stopwatch) -> Result<Connection, Failure> {
        let address = self.destination.address();
        let mut connection = self.connect_to(address, visitor, watch).await?;
        connection.peer = Some(address);
        Ok(connection)
    }

    async fn connect_to(
        &self,
        address: SocketAddr,
        visitor: Option<&Visitor>,
        watch: &mut Stopwatch,
    ) -> Result<Connection, Failure> {
        let protocol = self.target.protocol;
        // What an earlier, failed handshake saw is not this one's.
        visitor.map(Visitor::saw_certificate);
        let config = visitor.map_or(&self.tls, |visitor| &visitor.tls).clone();
        if protocol == Protocol::H3 {
            return self.connect_quic(address, config, visitor, watch).await;
        }
        let tcp = connect_tcp(address, watch).await?;
        if !self.request.url.is_secure() {
            return Connection::over_tcp(protocol, tcp).await.map_err(fail(Reset));
        }
        let name = ServerName::try_from(self.request.url.host().to_owned()).map_err(fail(Tls))?;
        let connector = tokio_rustls::TlsConnector::from(config).early_data(true);
        let tls = connector.connect(name, tcp).await.map_err(fail(Tls))?;
        if tls.get_ref().1.is_handshaking() {
            let (stream, greeting) = EarlyStream::new(tls);
            let mut connection = Connection::over_tcp(protocol, stream).await.map_err(fail(Reset))?;
            connection.greeting = Some(greeting);
            return Ok(connection);
        }
        watch.note_handshake(Greeted::now(false), visitor);
        Connection::over_tcp(protocol, tls).await.map_err(fail(Reset))
    }

    /// Each connection has an endpoint of its own, and so its own source port, as with TCP.
    async fn connect_quic(
        &self,
        address: SocketAddr,
        tls: Arc<rustls::ClientConfig>,
        visitor: Option<&Visitor>,
        watch: &mut Stopwatch,
    ) -> Result<Connection, Failure> {
        let config = quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).map_err(fail(Tls))?));
        let endpoint = quinn::Endpoint::client(self.target.any_source()).map_err(fail(Other))?;
        let handshake = endpoint.connect_with(config, address, self.request.url.host()).map_err(fail(Tls))?;
        match handshake.into_0rtt() {
            Ok((quic, taken)) => {
                Connection::over_quic(endpoint, quic, Some(taken.map(Greeted::now).boxed().shared())).await
            }
            Err(handshake) => {
                let quic = handshake.await.map_err(|error| quic_failure(Tls, &error))?;
                watch.note_handshake(Greeted::now(false), visitor);
                Connection::over_quic(endpoint, quic, None).await
            }
        }
    }

    /// Sends the request, and reads its response to the end.
    pub async fn exchange(&self, over: &Connection, watch: &mut Stopwatch) -> Result<Response, Failure> {
        let stamped = self.writer.as_ref().map(|writer| {
            let mut request = self.request.clone();
            request.headers.push((STAMP_HEADER.into(), stamp(writer, watch.due)));
            request
        });
        send(stamped.as_ref().unwrap_or(&self.request), self.body, self.target.protocol, over, watch).await
    }

    /// The request, on a new connection that resumes the visitor's last.
    pub async fn revisit(&self, visitor: &Visitor, watch: &mut Stopwatch) -> Result<Response, Failure> {
        let mut connection = self.connect(Some(visitor), watch).await?;
        let greeting = connection.greeting.clone();
        let mut outcome = self.exchange(&connection, watch).await;
        if outcome.is_err()
            && let Some(anew) = connection.after_refusal().await
        {
            connection = anew?;
            outcome = self.exchange(&connection, watch).await;
        }
        let mut response = outcome?;
        if let Some(greeting) = greeting {
            watch.note_handshake(greeting.await, Some(visitor));
            response.answer.phases = watch.phases;
        }
        visitor.last_connection.replace(Some(connection));
        Ok(response)
    }

    /// A connection that has had an answer, so that its server is known. A download is not waited for, and a
    /// request that may change something is not made: one byte of the built-in download will do.
    pub async fn open_ahead(&self, visitor: Option<&Visitor>) -> Result<Connection, Failure> {
        let mut request = self.request.clone();
        if matches!(self.body, Body::Check(_)) || self.writer.is_some() || !["GET", "HEAD"].contains(&&*request.method)
        {
            request = HttpRequest::get(Download { bytes: 1, over: None }.url(&request.url));
        }
        let mut watch = Stopwatch::new(Timestamp::now());
        let connection = self.connect(visitor, &mut watch).await?;
        send(&request, Body::Discard, self.target.protocol, &connection, &mut watch).await?;
        Ok(connection)
    }
}

pub(crate) async fn connect_tcp(address: SocketAddr, watch: &mut Stopwatch) -> Result<TcpStream, Failure> {
    let tcp = TcpStream::connect(address).await.map_err(fail(Other))?;
    tcp.set_nodelay(true).map_err(fail(Other))?;
    watch.phases.connect = Some(watch.elapsed());
    Ok(tcp)
}

async fn send(
    request: &HttpRequest,
    body: Body,
    protocol: Protocol,
    over: &Connection,
    watch: &mut Stopwatch,
) -> Result<Response, Failure> {
    let head = request.head(protocol).map_err(fail(Other))?;
    let content = Bytes::from(request.body.clone());
    let response = match &over.sender {
        Sender::H1(sender) => {
            let mut sender = sender.lock().await;
            sender.ready().await.map_err(fail(Reset))?;
            sender.send_request(head.map(|()| Full::new(content))).await
        }
        Sender::H2(sender) => sender.clone().send_request(head.map(|()| Full::new(content))).await,
        Sender::H3(sender) => {
            let mut stream = sender.clone().send_request(head).await.map_err(fail(Reset))?;
            if !content.is_empty() {
                stream.send_data(content).await.map_err(fail(Reset))?;
            }
            stream.finish().await.map_err(fail(Reset))?;
            let mut reading = Reading::begin(&stream.recv_response().await.map_err(fail(Reset))?, body, over, watch);
            while let Some(mut data) = stream.recv_data().await.map_err(fail(Reset))? {
                reading.extend(&data.copy_to_bytes(data.remaining()), watch)?;
            }
            return reading.finish();
        }
    };
    let mut incoming = response.map_err(fail(Reset))?;
    let mut reading = Reading::begin(&incoming, body, over, watch);
    while let Some(frame) = incoming.frame().await {
        reading.extend(&frame.map_err(fail(Reset))?.into_data().unwrap_or_default(), watch)?;
    }
    reading.finish()
}

/// A response whose head has arrived.
struct Reading {
    response: Response,
    body: Body,
    length: u64,
}

impl Reading {
    fn begin<B>(head: &http::Response<B>, body: Body, over: &Connection, watch: &mut Stopwatch) -> Self {
        let total = watch.elapsed();
        watch.phases.first_byte = Some(total);
        let joined = |name: &http::HeaderName| {
            let values = head.headers().get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
            (name.to_string(), values.collect::<Vec<_>>().join(", "))
        };
        let headers: BTreeMap<_, _> = head.headers().keys().map(joined).collect();
        let [pop, server] = ["edgelab-pop", "edgelab-server"].map(|name| Some(headers.get(name)?.to_ascii_lowercase()));
        over.server.replace(server.clone());
        let named = Answer::from_server(server);
        let answer = Answer { total, phases: watch.phases, pop: pop.or(named.pop), ..named };
        // The body of a refusal is no download, and its status says more than its bytes would.
        let body = if matches!(body, Body::Check(_)) && head.status().as_u16() >= 400 { Body::Discard } else { body };
        Self {
            response: Response { status: head.status().as_u16(), headers, body: Vec::new(), answer, peer: over.peer },
            body,
            length: 0,
        }
    }

    fn extend(&mut self, data: &[u8], watch: &Stopwatch) -> Result<(), Failure> {
        self.response.answer.total = watch.elapsed();
        match self.body {
            Body::Keep => self.response.body.extend_from_slice(data),
            Body::Check(download) => download.check_part(self.length, data)?,
            Body::Discard => {}
        }
        self.length += data.len() as u64;
        Ok(())
    }

    fn finish(self) -> Result<Response, Failure> {
        if let Body::Check(download) = self.body {
            download.check_length(self.length)?;
        }
        Ok(self.response)
    }
}

fn fail<E: Error + 'static>(otherwise: FailureKind) -> impl Fn(E) -> Failure {
    move |error| Failure::new(otherwise, &error)
}
