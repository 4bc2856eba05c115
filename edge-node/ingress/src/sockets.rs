//! The listening sockets. They are opened apart from serving, so that root can be given up in between.

use std::io;
use std::net::{Ipv6Addr, SocketAddr, TcpListener, UdpSocket};
use std::time::Duration;

use nix::sys::socket::{setsockopt, sockopt};
use socket2::{Domain, Socket, Type};
use tokio::time::sleep;

use crate::Error;

const BACKLOG: i32 = 4096;

/// One socket takes every QUIC connection's packets, and Linux's default holds about a hundred.
const UDP_BUFFER: usize = 4 << 20;

/// With less queued in the kernel, a slow reader's progress is seen sooner.
const UNSENT_BYTES: u32 = 128 * 1024;

/// Where to listen. Port 0 takes any that is free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ports {
    pub http: u16,
    pub https: u16,
    pub quic: u16,
    pub echo: u16,
}

impl Ports {
    pub const STANDARD: Self = Self { http: 80, https: 443, quic: 443, echo: 7 };
}

/// One socket a port, each for every address in both families.
pub struct Sockets {
    pub(crate) http: TcpListener,
    pub(crate) https: TcpListener,
    pub(crate) quic: UdpSocket,
    pub(crate) echo: UdpSocket,
    pub(crate) metrics: Vec<TcpListener>,
}

impl Sockets {
    /// Listens on one interface, or on all of them.
    pub fn bind(ports: Ports, interface: Option<&str>) -> Result<Self, Error> {
        let open = |kind, port| listen(kind, (Ipv6Addr::UNSPECIFIED, port).into(), interface);
        Ok(Self {
            http: open(Type::STREAM, ports.http)?.into(),
            https: open(Type::STREAM, ports.https)?.into(),
            quic: open(Type::DGRAM, ports.quic)?.into(),
            echo: open(Type::DGRAM, ports.echo)?.into(),
            metrics: Vec::new(),
        })
    }

    /// Serves `/metrics` on one address too, and returns it with its port.
    pub fn add_metrics(&mut self, address: SocketAddr) -> Result<SocketAddr, Error> {
        let listener: TcpListener = listen(Type::STREAM, address, None)?.into();
        let address = listener.local_addr()?;
        self.metrics.push(listener);
        Ok(address)
    }

    pub fn ports(&self) -> io::Result<Ports> {
        Ok(Ports {
            http: self.http.local_addr()?.port(),
            https: self.https.local_addr()?.port(),
            quic: self.quic.local_addr()?.port(),
            echo: self.echo.local_addr()?.port(),
        })
    }
}

/// The socket of the UDP echo, without the others.
pub(crate) fn echo() -> Result<UdpSocket, Error> {
    Ok(listen(Type::DGRAM, (Ipv6Addr::UNSPECIFIED, Ports::STANDARD.echo).into(), None)?.into())
}

fn listen(kind: Type, address: SocketAddr, interface: Option<&str>) -> Result<Socket, Error> {
    let protocol = if kind == Type::STREAM { "TCP" } else { "UDP" };
    open(kind, address, interface).map_err(|source| Error::Listen { protocol, port: address.port(), source })
}

fn open(kind: Type, address: SocketAddr, interface: Option<&str>) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), kind.nonblocking(), None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    if let Some(interface) = interface {
        socket.bind_device(Some(interface.as_bytes()))?;
    }
    if kind == Type::STREAM {
        // A restarted process must not wait for its predecessor's connections to expire.
        socket.set_reuse_address(true)?;
        // Accepted sockets inherit these.
        socket.set_tcp_nodelay(true)?;
        socket.set_tcp_notsent_lowat(UNSENT_BYTES)?;
    } else if setsockopt(&socket, sockopt::RcvBufForce, &UDP_BUFFER).is_err() {
        // Only root may pass the system's limit.
        socket.set_recv_buffer_size(UDP_BUFFER)?;
    }
    socket.bind(&address.into())?;
    if kind == Type::STREAM {
        socket.listen(BACKLOG)?;
    }
    Ok(socket)
}

/// With no descriptor left, `accept` fails at once for as long as a connection is waiting.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(50);

pub async fn accept(listener: &tokio::net::TcpListener) -> (tokio::net::TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => tracing::warn!("cannot accept a connection: {error}"),
        }
        sleep(ACCEPT_BACKOFF).await;
    }
}
