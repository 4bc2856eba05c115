//! Real clients against the ingress, on the loopback interface.

mod client;
mod limits;
mod moving;
mod protocols;
mod stopping;
mod tunnels;

use std::cell::RefCell;
use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;
use std::time::Duration;

use edge_ingress::{Body, Certificate, Config, Handler, Identity, Limits, Peer, Ports, Resumption, Sockets, text};
use http::{Request, Response, StatusCode};
use http_body_util::BodyExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::{JoinHandle, spawn_local};
use tokio_util::sync::CancellationToken;

use self::client::{Client, Connection, HOST};

const ANY_PORTS: Ports = Ports { http: 0, https: 0, quic: 0, echo: 0 };
const PROTOCOLS: [&str; 4] = ["plain", "http/1.1", "h2", "h3"];

/// The certificate and its key.
static PEM: LazyLock<(String, String)> = LazyLock::new(|| {
    let issued = rcgen::generate_simple_self_signed([HOST.to_owned()]).unwrap();
    (issued.cert.pem(), issued.signing_key.serialize_pem())
});

fn client(protocol: &'static str) -> Client {
    Client::new(protocol, &PEM.0)
}

thread_local! {
    /// The hosts that ClientHellos have named.
    static EXPECTED: RefCell<Vec<String>> = RefCell::default();
}

struct Mirror;

impl Handler for Mirror {
    async fn handle(&self, request: Request<Body>, _: Peer) -> Response<Body> {
        if request.headers().contains_key("upgrade") {
            return tunnels::echo();
        }
        let line = format!("{} {} {:?} ", request.method(), request.uri(), request.headers()["host"]);
        text(StatusCode::OK, [line.into(), request.collect().await.unwrap_or_default().to_bytes()].concat())
    }

    fn country(&self, _: IpAddr) -> Option<&str> {
        Some("FR")
    }

    fn expect(&self, server_name: &str) {
        EXPECTED.with_borrow_mut(|names| names.push(server_name.into()));
    }
}

struct Server {
    /// Like an anycast address, 127.0.0.2 is not the one that the kernel would choose to reply from.
    address: IpAddr,
    ports: Ports,
    metrics: SocketAddr,
    stop: CancellationToken,
    task: JoinHandle<Result<(), edge_ingress::Error>>,
}

impl Server {
    fn start(adjust: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config {
            identity: Identity { server: "lhr-1".into(), id: 1, pop: Some("lhr".into()) },
            certificate: Certificate::from_pem(PEM.0.as_bytes(), PEM.1.as_bytes()).unwrap(),
            resumption: Resumption::Tickets,
            stateless_reset: true,
            limits: Limits { ticket_lookup: Duration::from_secs(60), ..Limits::default() },
            registry: Default::default(),
        };
        adjust(&mut config);
        let mut sockets = Sockets::bind(ANY_PORTS, Some("lo")).unwrap();
        let metrics = sockets.add_metrics(([127, 0, 0, 1], 0).into()).unwrap();
        let (ports, stop) = (sockets.ports().unwrap(), CancellationToken::new());
        let task = spawn_local(edge_ingress::serve(sockets, config, Mirror, stop.clone().cancelled_owned()));
        Self { address: [127, 0, 0, 2].into(), ports, metrics, stop, task }
    }

    fn at(&self, protocol: &str) -> SocketAddr {
        let port = match protocol {
            "plain" => self.ports.http,
            "h3" => self.ports.quic,
            _ => self.ports.https,
        };
        (self.address, port).into()
    }

    async fn connect(&self, protocol: &'static str) -> Connection {
        client(protocol).connect(self.at(protocol)).await.unwrap()
    }

    /// Sends bytes as they are, and reads until the server closes.
    async fn raw(&self, request: &str) -> String {
        let (mut stream, mut answer) = (TcpStream::connect(self.at("plain")).await.unwrap(), String::new());
        stream.write_all(request.as_bytes()).await.unwrap();
        stream.read_to_string(&mut answer).await.unwrap();
        answer
    }

    async fn count(&self, pattern: &str) -> u64 {
        client::total(&client("plain").get(self.metrics, "/metrics").await, pattern)
    }

    async fn until(&self, pattern: &str, count: u64) {
        while self.count(pattern).await != count {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}
