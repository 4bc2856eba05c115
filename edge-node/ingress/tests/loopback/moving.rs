//! Clients that come back to another server, or from another address.

use std::cell::Cell;
use std::net::{SocketAddr, UdpSocket};
use std::rc::Rc;

use edge_ingress::{Lan, Resumption};
use futures::future::join_all;
use quinn::ConnectionError;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::spawn_local;

use crate::client::{Connection, TRACE, checked_length, field, run};
use crate::{Server, client};

/// Two servers with single-use tickets.
fn pop() -> [Server; 2] {
    let sockets = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let mut addresses = Vec::from_iter(sockets.iter().map(|socket| socket.local_addr().unwrap()));
    let lans = sockets.map(|socket| Lan { socket, neighbours: vec![addresses.pop().unwrap()] });
    lans.map(|lan| Server::start(|config| config.resumption = Resumption::EarlyData(lan)))
}

/// Stands for the network between one QUIC client and whichever server the cell names.
async fn route(server: Rc<Cell<SocketAddr>>, largest_datagram: usize) -> SocketAddr {
    let socket = tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let (address, mut buffer, mut client) = (socket.local_addr().unwrap(), [0; 2000], None);
    spawn_local(async move {
        while let Ok((length, from)) = socket.recv_from(&mut buffer).await {
            let client = *client.get_or_insert(from);
            if length <= largest_datagram {
                socket.send_to(&buffer[..length], if from == client { server.get() } else { client }).await.unwrap();
            }
        }
    });
    address
}

#[test]
fn a_ticket_resumes_at_a_server_that_shares_only_the_certificate() {
    run(async {
        let servers = [Server::start(|_| {}), Server::start(|_| {})];
        for protocol in ["http/1.1", "h2", "h3"] {
            let client = client(protocol);
            for (server, resumed) in servers.iter().zip(["false", "true"]) {
                let trace = client.get(server.at(protocol), TRACE).await;
                assert_eq!((field(&trace, "resumed"), field(&trace, "early")), (resumed, "false"), "{protocol}");
            }
        }
    });
}

#[test]
fn early_data_over_tcp_runs_once_in_one_pop_if_it_is_safe() {
    run(async {
        let (servers, client) = (pop(), client("http/1.1"));
        let [first, second] = servers.each_ref().map(|server| server.at(client.protocol));
        client.get(first, TRACE).await;
        let (flight, response) = client.early_over_tcp(second, "GET").await;
        assert_eq!(field(&response.unwrap(), "early"), "true");

        for (server, early_requests) in servers.iter().zip([0, 1]) {
            let mut replay = TcpStream::connect(server.at(client.protocol)).await.unwrap();
            replay.write_all(&flight).await.unwrap();
            // The server reads a request along with the hello, so it would have run before this answer is read.
            replay.read_u8().await.unwrap();
            assert_eq!(server.count(r#"handshake="early""#).await, early_requests);
        }
        assert!(client.early_over_tcp(first, "POST").await.1.unwrap().starts_with("HTTP/1.1 425"));
        assert_eq!(client.early_over_tcp(pop()[0].at(client.protocol), "GET").await.1, None);
    });
}

#[test]
fn early_data_over_quic_runs_in_one_pop_if_it_is_safe() {
    run(async {
        let (servers, client) = (pop(), client("h3"));
        let [first, second] = servers.each_ref().map(|server| server.at("h3"));
        client.get(first, TRACE).await;
        // Loopback is so short that the handshake can overtake a request.
        while field(client.early_over_quic(second, "GET").await.unwrap().body(), "early") == "false" {}
        loop {
            let response = client.early_over_quic(first, "POST").await.unwrap();
            if response.status() == 425 {
                break;
            }
            assert_eq!(field(response.body(), "early"), "false");
        }
        assert!(client.early_over_quic(pop()[0].at("h3"), "GET").await.is_err());
    });
}

#[test]
fn another_server_resets_many_connections_at_once() {
    run(async {
        let [old, new] = [1, 2].map(|id| Server::start(|config| config.identity.id = id));
        let (server, client) = (Rc::new(Cell::new(old.at("h3"))), client("h3"));
        let mut connections = Vec::new();
        for _ in 0..200 {
            connections.push(client.connect(route(server.clone(), 2000).await).await.unwrap());
        }
        server.set(new.at("h3"));
        let outcomes = connections.iter_mut().map(async |connection| {
            connection.get(TRACE).await.unwrap_err();
            connection.quic().close_reason()
        });
        assert_eq!(join_all(outcomes).await, vec![Some(ConnectionError::Reset); 200]);
    });
}

#[test]
fn only_the_switch_makes_a_server_answer_for_another() {
    run(async {
        for stateless_reset in [true, false] {
            let server = Server::start(|config| config.stateless_reset = stateless_reset);
            let socket = tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
            // A reset is smaller than its cause, so its length tells which of these was answered first.
            for (owner, padding) in [(2, 20), (1, 1000)] {
                let packet = [&[0x40][..], &edge_xdp_shared::quic::encode(owner, [0; 9]), &vec![0; padding]].concat();
                socket.send_to(&packet, server.at("h3")).await.unwrap();
            }
            assert_eq!(socket.recv(&mut [0; 2000]).await.unwrap() < 33, stateless_reset);
        }
    });
}

#[test]
fn quic_fits_a_path_of_1280_bytes() {
    run(async {
        let ipv6_and_udp = 48;
        let narrow = route(Rc::new(Server::start(|_| {}).at("h3").into()), 1280 - ipv6_and_udp).await;
        let mut connection = client("h3").connect(narrow).await.unwrap();
        assert_eq!(checked_length(connection.download("bytes=3000000").await).await.unwrap(), 3_000_000);
    });
}

#[test]
fn a_download_follows_its_client_to_a_new_address() {
    run(async {
        let (endpoint, connecting) = client("h3").dial(Server::start(|_| {}).at("h3"));
        let mut connection = Connection::over(connecting.await.unwrap()).await.unwrap();
        let download = connection.download("bytes=5000000").await;
        endpoint.rebind(UdpSocket::bind("127.0.0.3:0").unwrap()).unwrap();
        assert_eq!(checked_length(download).await.unwrap(), 5_000_000);
        assert_eq!(field(connection.get(TRACE).await.unwrap().body(), "ip"), "127.0.0.3");
    });
}
