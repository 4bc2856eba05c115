//! One UDP socket, from which a node both calls and is called.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use edgelab_base::Name;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use nix::sys::socket::{setsockopt, sockopt};
use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::{ClientConfig, Connection, EndpointConfig, ServerConfig, TokioRuntime, TransportConfig};
use quinn_proto::RandomConnectionIdGenerator;
use tokio::time::{MissedTickBehavior, interval};

use crate::identity::{self, Identity};
use crate::window;

/// QUIC doubles its wait after each lost packet, so a caller starts afresh this often. With
/// `ASSUMED_RTT`, a first packet then leaves at least every 400 ms.
const DIAL_INTERVAL: Duration = Duration::from_secs(1);
const ASSUMED_RTT: Duration = Duration::from_millis(30);
/// A connection ends after this many silent heartbeats.
pub const HEARTBEATS_TO_END: u32 = 4;
/// Enough to fill 200 Mbit/s to the other side of the world.
const STREAM_WINDOW: u32 = 8 << 20;
const SOCKET_BUFFER: usize = 4 << 20;

/// What an endpoint speaks.
#[derive(Clone, Copy, Debug)]
pub struct Protocol {
    /// Its name in ALPN, with its version.
    pub name: &'static str,
    /// How long a connection may be quiet before it is tested.
    pub heartbeat: Duration,
}

#[derive(Clone)]
pub struct Endpoint(quinn::Endpoint, Protocol);

impl Endpoint {
    /// Needs a tokio runtime.
    pub fn bind(address: SocketAddr, identity: &Identity, protocol: Protocol) -> io::Result<Self> {
        let socket = UdpSocket::bind(address)
            .map_err(|error| io::Error::new(error.kind(), format!("cannot listen on UDP {address}: {error}")))?;
        Self::on(socket, identity, protocol)
    }

    /// The same, on a socket that is bound already.
    pub fn on(socket: UdpSocket, identity: &Identity, protocol: Protocol) -> io::Result<Self> {
        // Without the right to pass the host's limit, a large transfer is only slower.
        setsockopt(&socket, sockopt::RcvBufForce, &SOCKET_BUFFER).ok();
        setsockopt(&socket, sockopt::SndBufForce, &SOCKET_BUFFER).ok();

        let transport = Arc::new(transport(protocol.heartbeat)?);
        let mut tls = identity.as_server().map_err(io::Error::other)?;
        tls.alpn_protocols = vec![protocol.name.into()];
        let mut server =
            ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).map_err(io::Error::other)?));
        server.transport_config(transport.clone());
        let mut tls = identity.as_client().map_err(io::Error::other)?;
        tls.alpn_protocols = vec![protocol.name.into()];
        let mut client = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).map_err(io::Error::other)?));
        client.transport_config(transport);

        let mut config = EndpointConfig::new(Arc::new(identity.reset_key()));
        // quinn's usual IDs are signed by the process, and the next one would ignore them and not reset them.
        config.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(8))).min_reset_interval(Duration::ZERO);
        let mut endpoint = quinn::Endpoint::new(config, Some(server), socket, Arc::new(TokioRuntime))?;
        endpoint.set_default_client_config(client);
        Ok(Self(endpoint, protocol))
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    /// Calls until `node` answers and proves its name, however long that takes.
    pub async fn dial(&self, node: &Name, address: SocketAddr) -> Connection {
        // Earlier attempts stay, since on a long path one may only be slow.
        let mut attempts = FuturesUnordered::new();
        // A large lab has a slower heartbeat, and hundreds of callers whose attempts would pile up.
        let mut again = interval(DIAL_INTERVAL.max(self.1.heartbeat));
        again.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = again.tick() => attempts.extend(self.0.connect(address, &identity::host_name(node)).ok()),
                Some(outcome) = attempts.next() => if let Ok(connection) = outcome {
                    return connection;
                },
            }
        }
    }

    /// Waits for a call. The second future is its handshake, which gives nothing unless the caller is a node.
    pub async fn accept(&self) -> Option<impl Future<Output = Option<(Name, Connection)>> + use<>> {
        let incoming = self.0.accept().await?;
        Some(async move {
            let connection = incoming.await.ok()?;
            Some((identity::peer(&connection)?, connection))
        })
    }
}

fn transport(heartbeat: Duration) -> io::Result<TransportConfig> {
    let mut transport = TransportConfig::default();
    transport
        .keep_alive_interval(Some(heartbeat))
        .max_idle_timeout(Some((heartbeat * HEARTBEATS_TO_END).try_into().map_err(io::Error::other)?))
        .initial_rtt(ASSUMED_RTT)
        .congestion_controller_factory(Arc::new(window::Factory))
        .stream_receive_window(STREAM_WINDOW.into())
        .send_window(STREAM_WINDOW.into())
        // The path can change to one with a smaller MTU at any time, and 1,200 bytes fit them all.
        .mtu_discovery_config(None)
        // The lab's veths have no checksum offload, without which older kernels drop the first batch.
        .enable_segmentation_offload(false);
    Ok(transport)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Authority, frame};

    const PROTOCOL: Protocol = Protocol { name: "test/1", heartbeat: Duration::from_secs(5) };

    fn name(text: &str) -> Name {
        text.parse().unwrap()
    }

    fn endpoint(pem: &str) -> Endpoint {
        Endpoint::bind(([127, 0, 0, 1], 0).into(), &Identity::from_pem(pem.as_bytes()).unwrap(), PROTOCOL).unwrap()
    }

    #[tokio::test]
    async fn nodes_know_each_other_by_their_certificates() {
        let lab = Authority::generate().unwrap();
        let [core, router] = ["core", "lhr"].map(|node| endpoint(&lab.issue(&name(node)).unwrap()));
        let (callee, address) = (name("core"), core.address().unwrap());
        let answer = async { core.accept().await.unwrap().await.unwrap() };
        let (calling, (caller, called)) = tokio::join!(router.dial(&callee, address), answer);
        assert_eq!(caller, name("lhr"));

        let mut stream = calling.open_uni().await.unwrap();
        for attachment in [&b"abc"[..], b"abcd"] {
            frame::send(&mut stream, &"put", attachment.len() as u32).await.unwrap();
            stream.write_all(attachment).await.unwrap();
        }
        let mut stream = called.accept_uni().await.unwrap();
        assert_eq!(frame::receive::<String>(&mut stream, 3).await.unwrap(), ("put".into(), b"abc".into()));
        assert!(frame::receive::<String>(&mut stream, 3).await.is_err());

        let misdialled = router.0.connect(address, &identity::host_name(&name("fra"))).unwrap();
        let (outcome, _) = tokio::join!(misdialled, async { core.accept().await.unwrap().await });
        assert!(outcome.is_err());
    }

    #[tokio::test]
    async fn a_caller_without_the_labs_certificate_cannot_join() {
        let issue = |node| Authority::generate().unwrap().issue(&name(node)).unwrap();
        let (ours, theirs) = (issue("core"), issue("lhr"));
        let (core, stranger) = (endpoint(&ours), endpoint(&theirs));
        // It trusts the core, so that the refusal is the core's.
        let block = |pem: &str, index| format!("-----BEGIN{}", pem.split("-----BEGIN").nth(index).unwrap());
        let pem = block(&theirs, 1) + &block(&ours, 2) + &block(&theirs, 3);
        let foreign = Identity::from_pem(pem.as_bytes()).unwrap().as_client().unwrap();

        #[derive(Debug)]
        struct NoCertificate;
        impl rustls::client::ResolvesClientCert for NoCertificate {
            fn resolve(&self, _: &[&[u8]], _: &[rustls::SignatureScheme]) -> Option<Arc<rustls::sign::CertifiedKey>> {
                None
            }

            fn has_certs(&self) -> bool {
                false
            }
        }
        let mut anonymous = foreign.clone();
        anonymous.client_auth_cert_resolver = Arc::new(NoCertificate);

        for mut tls in [foreign, anonymous] {
            tls.alpn_protocols = vec![PROTOCOL.name.into()];
            let config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).unwrap()));
            let call = stranger.0.connect_with(config, core.address().unwrap(), "core.node.internal").unwrap();
            let (_, answer) = tokio::join!(call, async { core.0.accept().await.unwrap().await });
            let refusal = answer.unwrap_err().to_string();
            assert!(refusal.contains("certificate"), "{refusal}");
        }
    }
}
