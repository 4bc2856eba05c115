//! The UDP echo: the cheapest way to ask which server answers, and how far away it is.

use std::convert::Infallible;
use std::io::{self, IoSliceMut};

use quinn::udp::{RecvMeta, Transmit, UdpSocketState};
use tokio::io::Interest;
use tokio::net::UdpSocket;

/// Answers each datagram with the server's name, a space, and the datagram.
pub async fn serve(socket: std::net::UdpSocket, server: &str) -> io::Result<Infallible> {
    // A plain `send_to` would leave from the server's own address, and a client that asked the anycast
    // one would discard it. quinn's socket layer reports and sets the local address of each datagram.
    let state = UdpSocketState::new((&socket).into())?;
    let socket = UdpSocket::from_std(socket)?;
    let mut buffer = vec![0; usize::from(u16::MAX)];
    loop {
        let mut received = [RecvMeta::default()];
        let receive = || state.recv((&socket).into(), &mut [IoSliceMut::new(&mut buffer)], &mut received);
        if let Err(error) = socket.async_io(Interest::READABLE, receive).await {
            tracing::debug!("cannot receive an echo request: {error}");
            continue;
        }
        let [RecvMeta { addr, dst_ip, len, stride, .. }] = received;
        // The kernel may have joined several datagrams of `stride` bytes. An empty one is answered too.
        for start in (0..len.max(1)).step_by(stride.max(1)) {
            let reply = [server.as_bytes(), b" ", &buffer[start..len.min(start + stride)]].concat();
            let reply = Transmit { destination: addr, src_ip: dst_ip, contents: &reply, ecn: None, segment_size: None };
            if let Err(error) = state.try_send((&socket).into(), &reply) {
                tracing::debug!("cannot echo to {addr}: {error}");
            }
        }
    }
}
