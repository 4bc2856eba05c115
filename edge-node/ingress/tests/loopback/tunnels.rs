//! Connections that go on in another protocol.

use std::time::Duration;

use edge_ingress::{Body, Tunnel};
use http::Response;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::Server;
use crate::client::{TRACE, run};

/// Switches to a protocol that repeats each byte, and says `!` when the server stops.
pub fn echo() -> Response<Body> {
    let tunnel = Tunnel::new(async |mut stream, stop| {
        while let Some(Ok(byte)) = stop.run_until_cancelled(stream.read_u8()).await {
            stream.write_u8(byte).await.unwrap();
        }
        stream.write_u8(b'!').await.unwrap();
    });
    Response::builder().status(101).extension(tunnel).body(Body::default()).unwrap()
}

#[test]
fn a_silent_tunnel_keeps_its_seat_and_is_told_when_the_server_stops() {
    run(async {
        let idle = Duration::from_millis(100);
        let server = Server::start(|config| (config.limits.idle, config.limits.connections) = (idle, 1));
        let mut stream = TcpStream::connect(server.at("plain")).await.unwrap();
        stream.write_all(b"GET / HTTP/1.1\r\nHost: a\r\nUpgrade: echo\r\n\r\n").await.unwrap();
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(stream.read_u8().await.unwrap());
        }
        assert!(head.starts_with(b"HTTP/1.1 101"));

        assert!(tokio::time::timeout(2 * idle, stream.read_u8()).await.is_err(), "it was closed as idle");
        assert_eq!(server.connect("plain").await.get(TRACE).await.unwrap().status(), 503);
        stream.write_u8(b'x').await.unwrap();
        assert_eq!(stream.read_u8().await.unwrap(), b'x');

        server.stop.cancel();
        assert_eq!(stream.read_u8().await.unwrap(), b'!');
        drop(stream);
        server.task.await.unwrap().unwrap();
    });
}
