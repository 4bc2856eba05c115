//! Real clients against the ingress, on the loopback interface.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use edge_ingress::{Body, Certificate, Handler, Identity, Peer, Ports, Sockets, text};
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use quinn::crypto::rustls::QuicClientConfig;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};
use tokio::task::spawn_local;

const HOST: &str = "hello.edge.test";
const ANY_PORTS: Ports = Ports { http: 0, https: 0, quic: 0, echo: 0 };

/// A client's address, and the one that it asks. Like an anycast address, 127.0.0.2 is not the one
/// that the kernel would choose to reply from.
const PATHS: [(&str, &str); 2] = [("127.0.0.1", "127.0.0.2"), ("::1", "::1")];

struct Mirror;

impl Handler for Mirror {
    async fn handle(&self, request: Request<Body>, _: Peer) -> Response<Body> {
        let line = format!("{} {} {:?} ", request.method(), request.uri(), request.headers()["host"]);
        text(StatusCode::OK, [line.into(), request.collect().await.unwrap().to_bytes()].concat())
    }

    fn country(&self, _: IpAddr) -> Option<&str> {
        Some("FR")
    }
}

struct Client {
    ports: Ports,
    roots: RootCertStore,
    from: IpAddr,
    to: IpAddr,
}

/// Runs `test` in each family, against a server of its own.
fn with_server(test: impl AsyncFn(Client)) {
    for (from, to) in PATHS {
        let issued = rcgen::generate_simple_self_signed([HOST.to_owned()]).unwrap();
        let (chain, key) = (issued.cert.pem(), issued.signing_key.serialize_pem());
        let certificate = Certificate::from_pem(chain.as_bytes(), key.as_bytes()).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(issued.cert.der().clone()).unwrap();
        let sockets = Sockets::bind(ANY_PORTS, Some("lo")).unwrap();
        let client =
            Client { ports: sockets.ports().unwrap(), roots, from: from.parse().unwrap(), to: to.parse().unwrap() };
        let identity = Identity { server: "lhr-1".into(), id: 7, pop: Some("lhr".into()) };

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        tokio::task::LocalSet::new().block_on(&runtime, async {
            spawn_local(edge_ingress::serve(sockets, certificate, identity, Mirror));
            tokio::time::timeout(Duration::from_secs(60), test(client)).await.expect("an answer");
        });
    }
}

impl Client {
    fn tls(&self, protocol: &str) -> ClientConfig {
        #[expect(deprecated, reason = "the server uses ring too")]
        let mut config = ClientConfig::builder().with_root_certificates(self.roots.clone()).with_no_client_auth();
        config.alpn_protocols = vec![protocol.into()];
        config
    }

    /// `protocol` is an ALPN name, or `plain`.
    async fn send(&self, protocol: &str, method: &str, path: &str, body: &str) -> Response<String> {
        let request = Request::builder().method(method);
        let request = match protocol {
            "h2" | "h3" => request.uri(format!("https://{HOST}{path}")),
            _ => request.uri(path).header("host", HOST),
        };
        let request = request.body(Bytes::from(body.to_owned())).unwrap();
        let response = match protocol {
            "h3" => self.over_quic(request).await,
            "plain" => over_tcp(TcpStream::connect((self.to, self.ports.http)).await.unwrap(), request).await,
            _ => {
                let tcp = TcpStream::connect((self.to, self.ports.https)).await.unwrap();
                let connector = tokio_rustls::TlsConnector::from(Arc::new(self.tls(protocol)));
                over_tcp(connector.connect(HOST.try_into().unwrap(), tcp).await.unwrap(), request).await
            }
        };
        assert_eq!(response.headers()["edgelab-pop"], "lhr");
        assert_eq!(response.headers()["edgelab-server"], "lhr-1");
        response.map(|body| String::from_utf8(body).unwrap())
    }

    async fn over_quic(&self, request: Request<Bytes>) -> Response<Vec<u8>> {
        let config = quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(self.tls("h3")).unwrap()));
        let endpoint = quinn::Endpoint::client(SocketAddr::new(self.from, 0)).unwrap();
        let quic = endpoint.connect_with(config, (self.to, self.ports.quic).into(), HOST).unwrap().await.unwrap();
        let (mut driver, mut sender) = h3::client::new(h3_quinn::Connection::new(quic)).await.unwrap();
        spawn_local(async move { driver.wait_idle().await });
        let (head, body) = request.into_parts();
        let mut stream = sender.send_request(Request::from_parts(head, ())).await.unwrap();
        if !body.is_empty() {
            stream.send_data(body).await.unwrap();
        }
        stream.finish().await.unwrap();
        let mut response = stream.recv_response().await.unwrap().map(|()| Vec::new());
        while let Some(mut chunk) = stream.recv_data().await.unwrap() {
            response.body_mut().extend(chunk.copy_to_bytes(chunk.remaining()));
        }
        response
    }
}

async fn over_tcp(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<Bytes>,
) -> Response<Vec<u8>> {
    let (stream, request) = (TokioIo::new(stream), request.map(Full::new));
    let response = if request.uri().scheme().is_some() {
        let (mut sender, driver) = http2::handshake(TokioExecutor::new(), stream).await.unwrap();
        spawn_local(driver);
        sender.send_request(request).await
    } else {
        let (mut sender, driver) = http1::handshake(stream).await.unwrap();
        spawn_local(driver);
        sender.send_request(request).await
    };
    let (head, body) = response.unwrap().into_parts();
    Response::from_parts(head, body.collect().await.unwrap().to_bytes().into())
}

#[test]
fn the_trace_describes_the_connection() {
    with_server(async |client| {
        for (protocol, http, tls) in [
            ("plain", "http/1.1", "off"),
            ("http/1.1", "http/1.1", "TLSv1.3"),
            ("h2", "http/2", "TLSv1.3"),
            ("h3", "http/3", "TLSv1.3"),
        ] {
            let trace = client.send(protocol, "GET", "/cdn-cgi/trace", "").await.into_body();
            let expected = format!("fl=lhr-1 colo=LHR loc=FR h={HOST} ip={} http={http} tls={tls}", client.from);
            for line in expected.split(' ') {
                assert!(trace.lines().any(|other| other == line), "no {line} in\n{trace}");
            }
        }
    });
}

#[test]
fn every_protocol_carries_large_bodies_and_none_for_head() {
    with_server(async |client| {
        let upload = "0123456789".repeat(50_000);
        for (protocol, scheme) in [("plain", "http"), ("http/1.1", "https"), ("h2", "https"), ("h3", "https")] {
            let answer = client.send(protocol, "POST", "/a?b", &upload).await.into_body();
            assert!(answer == format!("POST {scheme}://{HOST}/a?b {HOST:?} {upload}"), "{protocol}");

            let head = client.send(protocol, "HEAD", "/", "").await;
            assert_eq!(
                head.headers()["content-length"],
                format!("HEAD {scheme}://{HOST}/ {HOST:?} ").len().to_string()
            );
            assert_eq!(head.body(), "");
        }
    });
}

#[test]
fn a_request_with_no_usable_host_is_refused() {
    with_server(async |client| {
        for host in ["", "Host: \r\n", "Host: a b\r\n", "Host: user@a\r\n"] {
            let mut stream = TcpStream::connect((client.to, client.ports.http)).await.unwrap();
            stream.write_all(format!("GET / HTTP/1.1\r\n{host}Connection: close\r\n\r\n").as_bytes()).await.unwrap();
            let mut answer = String::new();
            stream.read_to_string(&mut answer).await.unwrap();
            assert!(answer.starts_with("HTTP/1.1 400") && answer.contains("Host header"), "{answer}");
        }
    });
}

#[test]
fn the_echo_replies_from_the_address_that_was_asked() {
    with_server(async |client| {
        let socket = UdpSocket::bind((client.from, 0)).await.unwrap();
        let server = SocketAddr::new(client.to, client.ports.echo);
        for request in [&b"ping"[..], b"", &[0xff; 1400]] {
            socket.send_to(request, server).await.unwrap();
            let mut reply = [0; 2000];
            let (length, source) = socket.recv_from(&mut reply).await.unwrap();
            assert_eq!((&reply[..length], source), (&[b"lhr-1 ", request].concat()[..], server));
        }
    });
}

#[test]
fn a_taken_port_and_a_missing_key_are_named() {
    let first = Sockets::bind(ANY_PORTS, Some("lo")).unwrap();
    let echo = first.ports().unwrap().echo;
    let error = Sockets::bind(Ports { echo, ..ANY_PORTS }, Some("lo")).err().unwrap();
    assert_eq!(error.to_string(), format!("cannot listen on UDP port {echo}"));
    assert_eq!(Certificate::from_pem(b"", b"").err().unwrap().to_string(), "cannot read the private key as PEM");
}
