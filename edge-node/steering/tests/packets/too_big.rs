//! Steering of ICMP too-big messages by the flow that they quote.

use std::net::{SocketAddr, TcpListener, TcpStream};

use edge_steering::Verdict::{Malformed, Passed, Received, SecondHop, TooBigForwarded, TooBigLocal};
use edge_steering::bucket_of;
use edgelab_control::steering::ServerIndex;

use crate::flows;
use crate::frames::{ACK, NO_HOP, Packet, ROUTER};
use crate::kernel::{SERVICE, isolate, load, run, server, table};

#[test]
#[ignore = "needs root"]
fn it_goes_to_the_owner_of_the_quoted_flow() {
    isolate();
    let mut program = load(0);
    for (client, service) in flows() {
        let mut table = table(1, None);
        table.buckets[bucket_of(client, service).0].owner = Some(ServerIndex(2));
        program.install(&table).unwrap();
        for reply in [Packet::tcp(service, client, ACK), Packet::udp(service, client)] {
            let message = reply.too_big(service.ip());
            let frame = message.plain(ROUTER, 0);
            assert_eq!(run(&program, &frame), (TooBigForwarded, message.tunnelled(0, 2, NO_HOP)));
            assert_eq!(run(&program, &frame[..frame.len() - 5]).0, Malformed);
        }
        let about_a_ping = Packet::ip(service.ip(), client.ip(), 1, &[0; 8]).too_big(service.ip());
        assert_eq!(run(&program, &about_a_ping.plain(ROUTER, 0)).0, Passed);
    }
}

#[test]
#[ignore = "needs root"]
fn it_follows_its_connection_to_the_second_hop() {
    isolate();
    let owner = server(1, 1, Some(2));
    for address in SERVICE {
        let listener = TcpListener::bind((address, 443)).unwrap();
        let service = listener.local_addr().unwrap();
        let client = TcpStream::connect(service).unwrap();
        let about = |client| Packet::tcp(service, client, ACK).too_big(address);
        let (known, stranger) = (about(client.local_addr().unwrap()), about(SocketAddr::new(address, 9)));
        assert_eq!(run(&owner, &known.plain(ROUTER, 1)).0, TooBigLocal);
        assert_eq!(run(&owner, &known.tunnelled(0, 1, 2)).0, Received);
        for frame in [stranger.plain(ROUTER, 1), stranger.tunnelled(0, 1, 2)] {
            assert_eq!(run(&owner, &frame), (SecondHop, stranger.tunnelled(1, 2, NO_HOP)));
        }
    }
}
