//! Runs the real XDP program through the kernel's test-run call. This binary needs nothing but root.

mod filter;
mod frames;
mod kernel;
mod quic;
mod too_big;

use std::io::Read;
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use edge_steering::Verdict::{Forwarded, FragmentForwarded, Local, Malformed, Passed, Received, SecondHop, Unowned};
use edge_steering::{Error, Program, Setup, bucket_of, busy_buckets};
use edge_xdp_shared::BUCKETS;
use edge_xdp_shared::quic::encode;
use edgelab_control::steering::{ServerIndex, Table};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use socket2::{Domain, Protocol, SockRef, Socket, Type};

use crate::frames::{ACK, NO_HOP, Packet, ROUTER, SYN};
use crate::kernel::{
    FIRST_ID, SERVERS, SERVICE, add_link, is_sent_on, isolate, load, own_pins, run, server, setup, table,
};

/// A client and the service, in each family.
fn flows() -> [(SocketAddr, SocketAddr); 2] {
    let clients = ["198.18.0.7:40000", "[2001:db8::7]:40000"];
    [0, 1].map(|family| (clients[family].parse().unwrap(), (SERVICE[family], 443).into()))
}

fn runner() -> TestRunner {
    TestRunner::new(Config { cases: 2000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })
}

#[test]
#[ignore = "needs root"]
fn a_packet_goes_through_the_tunnel_to_its_owner_unchanged() {
    isolate();
    let (first, owner) = (server(0, 1, Some(2)), load(1));
    for (client, service) in flows() {
        for packet in [Packet::tcp(client, service, SYN), Packet::udp(client, service)] {
            assert_eq!(run(&first, &packet.plain(ROUTER, 0)), (Forwarded, packet.tunnelled(0, 1, 2)));
            assert_eq!(run(&owner, &packet.tunnelled(0, 1, 2)), (Received, packet.plain(0, 1)));
        }
    }
}

#[test]
#[ignore = "needs root"]
fn a_packet_stays_with_its_owner_or_when_it_has_none() {
    isolate();
    for (client, service) in flows() {
        let frame = Packet::tcp(client, service, ACK).plain(ROUTER, 0);
        assert_eq!(run(&server(0, 0, None), &frame), (Local, frame.clone()));
        assert_eq!(run(&load(0), &frame), (Unowned, frame));
    }
}

#[test]
#[ignore = "needs root"]
fn only_tcp_with_no_connection_takes_the_second_hop() {
    isolate();
    let (owner, previous) = (server(1, 1, Some(2)), server(2, 1, Some(2)));
    for address in SERVICE {
        let listener = TcpListener::bind((address, 443)).unwrap();
        let service = listener.local_addr().unwrap();
        let stream = TcpStream::connect(service).unwrap();
        let (_accepted, client) = listener.accept().unwrap();
        assert!(busy_buckets(&SERVICE).unwrap().contains(&bucket_of(stream.local_addr().unwrap(), service)));

        let known = Packet::tcp(client, service, ACK);
        assert_eq!(run(&owner, &known.plain(ROUTER, 1)).0, Local);
        assert_eq!(run(&owner, &known.tunnelled(0, 1, 2)), (Received, known.plain(0, 1)));

        let other = SocketAddr::new(address, 9);
        assert_eq!(run(&owner, &Packet::tcp(other, service, SYN).plain(ROUTER, 1)).0, Local);
        for port_with_and_without_listener in [443, 444] {
            let stranger = Packet::tcp(other, (address, port_with_and_without_listener).into(), ACK);
            let passed_on = stranger.tunnelled(1, 2, NO_HOP);
            assert_eq!(run(&owner, &stranger.plain(ROUTER, 1)), (SecondHop, passed_on.clone()));
            assert_eq!(run(&owner, &stranger.tunnelled(0, 1, 2)), (SecondHop, passed_on.clone()));
            assert_eq!(run(&previous, &passed_on), (Received, stranger.plain(1, 2)));
        }
    }
}

#[test]
#[ignore = "needs root"]
fn an_ack_with_our_syn_cookie_stays() {
    isolate();
    std::fs::write("/proc/sys/net/ipv4/tcp_syncookies", "2").unwrap();
    let mut capture = Socket::new(Domain::IPV4, Type::RAW, Some(Protocol::TCP)).unwrap();
    let listener = TcpListener::bind((SERVICE[0], 443)).unwrap();
    let _client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    // A reset leaves no socket behind, so only the cookie speaks for the handshake's last packet.
    SockRef::from(&listener.accept().unwrap().0).set_linger(Some(Duration::ZERO)).unwrap();
    assert_eq!(busy_buckets(&SERVICE).unwrap(), []);

    let [_syn, _syn_ack, mut ack] = [(); 3].map(|()| {
        let mut bytes = [0; 128];
        let length = capture.read(&mut bytes).unwrap();
        Packet { ether_type: [0x08, 0x00], bytes: bytes[..length].to_vec() }
    });
    let owner = server(1, 1, Some(2));
    assert_eq!(run(&owner, &ack.plain(ROUTER, 1)).0, Local);
    ack.bytes[29] ^= 0xff;
    assert_eq!(run(&owner, &ack.plain(ROUTER, 1)).0, SecondHop);
}

#[test]
#[ignore = "needs root"]
fn everything_else_passes() {
    isolate();
    let program = server(0, 1, Some(2));
    let mut frames = vec![Packet { ether_type: [0x08, 0x06], bytes: vec![0; 28] }.plain(ROUTER, 0)];
    for (client, service) in flows() {
        let own = SocketAddr::new(client.ip(), 179);
        frames.push(Packet::tcp(client, own, ACK).plain(ROUTER, 0));
        frames.push(Packet::udp(service, own).plain(ROUTER, 0));
        frames.push(Packet::ip(client.ip(), service.ip(), 1, &[8; 8]).plain(ROUTER, 0));
        // As a bridge floods them.
        frames.push(Packet::udp(client, service).plain(ROUTER, 2));
        frames.push(Packet::tcp(client, service, ACK).tunnelled(1, 2, 1));
    }
    for frame in frames {
        assert_eq!(run(&program, &frame), (Passed, frame));
    }
}

#[test]
#[ignore = "needs root"]
fn a_short_header_or_an_unknown_tunnel_is_dropped() {
    isolate();
    let program = server(0, 1, None);
    for (client, service) in flows() {
        for packet in [Packet::tcp(client, service, SYN), Packet::udp(client, service)] {
            let frame = packet.plain(ROUTER, 0);
            assert_eq!(run(&program, &frame[..frame.len() - 1]).0, Malformed);
            let mut frame = packet.tunnelled(1, 0, NO_HOP);
            frame[14] = 2;
            assert_eq!(run(&program, &frame).0, Malformed);
        }
    }
}

#[test]
#[ignore = "needs root"]
fn options_and_fragments_keep_a_flow_together() {
    isolate();
    let [(client, service), _] = flows();
    let portless = |address: SocketAddr| SocketAddr::new(address.ip(), 0);
    let mut table = table(0, None);
    table.buckets[bucket_of(client, service).0].owner = Some(ServerIndex(1));
    table.buckets[bucket_of(portless(client), portless(service)).0].owner = Some(ServerIndex(2));
    let mut program = load(0);
    program.install(&table).unwrap();

    let mut with_options = Packet::udp(client, service);
    with_options.bytes[0] = 0x46;
    with_options.bytes.splice(20..20, [1; 4]);
    assert_eq!(run(&program, &with_options.plain(ROUTER, 0)).1, with_options.tunnelled(0, 1, NO_HOP));
    for flags_and_offset in [[0x20, 0], [0, 9]] {
        let mut fragment = Packet::udp(client, service);
        fragment.bytes[6..8].copy_from_slice(&flags_and_offset);
        assert_eq!(run(&program, &fragment.plain(ROUTER, 0)), (FragmentForwarded, fragment.tunnelled(0, 2, NO_HOP)));
    }
}

#[test]
#[ignore = "needs root"]
fn the_program_and_its_loader_hash_alike() {
    isolate();
    let mut table = table(1, None);
    table.buckets.iter_mut().step_by(2).for_each(|bucket| bucket.owner = Some(ServerIndex(0)));
    let mut program = load(0);
    program.install(&table).unwrap();
    let address = prop_oneof![any::<[u8; 4]>().prop_map(IpAddr::from), any::<[u8; 16]>().prop_map(IpAddr::from)];
    let agree = |(address, from, to): (IpAddr, u16, u16)| {
        let (client, service) = ((address, from).into(), (SERVICE[usize::from(address.is_ipv6())], to).into());
        let verdict = run(&program, &Packet::udp(client, service).plain(ROUTER, 0)).0;
        prop_assert_eq!(verdict, [Local, Forwarded][bucket_of(client, service).0 % 2]);
        Ok(())
    };
    runner().run(&(address, any::<u16>(), any::<u16>()), agree).unwrap();
}

#[test]
#[ignore = "needs root"]
fn one_clients_ports_spread_evenly() {
    for (client, service) in flows() {
        let mut flows = [0; BUCKETS];
        (0..=u16::MAX).for_each(|port| flows[bucket_of((client.ip(), port).into(), service).0] += 1);
        // The mean is 64, and chance alone gives a standard deviation of 8.
        assert!(flows.iter().all(|count| (24..=104).contains(count)), "{flows:?}");
    }
}

#[test]
#[ignore = "needs root"]
fn no_frame_loops_whatever_its_bytes_and_the_tables() {
    isolate();
    // Each thinks that the next is the owner.
    let servers = [server(0, 1, Some(2)), server(1, 2, Some(0)), server(2, 0, Some(1))];
    let damage = prop::collection::vec((12..118_usize, prop_oneof![0..4_u8, any::<u8>()]), 0..4);
    let ends = |(family, kind, tunnelled, damage, length): (usize, usize, bool, Vec<(usize, u8)>, usize)| {
        let (client, service) = flows()[family];
        let packet = &[
            Packet::tcp(client, service, ACK),
            Packet::datagram(client, service, &[&[0x40][..], &encode(FIRST_ID + 1, [0; 9])].concat()),
            Packet::tcp(service, client, ACK).too_big(service.ip()),
        ][kind];
        let mut frame = if tunnelled { packet.tunnelled(1, 0, 2) } else { packet.plain(ROUTER, 0) };
        frame.resize(118, 0);
        damage.into_iter().for_each(|(index, byte)| frame[index] = byte);
        frame.truncate(length);
        for _visit in 0..3 {
            let (verdict, out) = run(&servers[usize::from(frame[5])], &frame);
            if !is_sent_on(verdict) {
                return Ok(());
            }
            prop_assert!(out[5] < SERVERS && out[5] != frame[5]);
            frame = out;
        }
        Err(TestCaseError::fail("it took a third hop"))
    };
    runner().run(&(0..2_usize, 0..3_usize, any::<bool>(), damage, 14..240_usize), ends).unwrap();
}

#[test]
#[ignore = "needs root"]
fn each_address_is_steered_by_its_own_table() {
    isolate();
    let addresses = ["2001:db8:a::1", "192.0.2.1", "2001:db8:b::1", "198.51.100.1"].map(|it| it.parse().unwrap());
    for apart in addresses {
        let mut program = Program::load(&Setup { service_addresses: addresses.into(), ..setup(0) }, None).unwrap();
        program.install(&Table { addresses: addresses.into(), ..table(1, None) }).unwrap();
        program.install(&Table { addresses: vec![apart], ..table(2, None) }).unwrap();
        for address in addresses {
            let packet = Packet::udp(flows()[usize::from(address.is_ipv6())].0, (address, 7).into());
            let owner = if address == apart { 2 } else { 1 };
            assert_eq!(run(&program, &packet.plain(ROUTER, 0)), (Forwarded, packet.tunnelled(0, owner, NO_HOP)));
        }
    }
}

#[test]
#[ignore = "needs root"]
fn a_table_for_another_pop_is_refused() {
    let mut program = load(0);
    assert!(matches!(program.install(&table(SERVERS, None)), Err(Error::BadTable(1))));
}

#[test]
#[ignore = "needs root"]
fn a_restarted_agent_takes_over_the_link_and_the_table() {
    isolate();
    let pins = own_pins();
    add_link("lan", "port");
    let start = || {
        let mut program = Program::load(&setup(0), Some(pins)).unwrap();
        program.attach("lan", pins).unwrap();
        program
    };
    let attached = || {
        let link = aya::programs::links::PinnedLink::from_pin(pins.join("steering-link")).unwrap();
        aya::programs::links::FdLink::from(link).info().unwrap().program_id()
    };

    let mut first = start();
    first.install(&table(1, None)).unwrap();
    let id = first.xdp().info().unwrap().id();
    drop(first);
    assert_eq!(attached(), id);

    let second = start();
    assert_eq!(attached(), second.xdp().info().unwrap().id());
    let [(client, service), _] = flows();
    assert_eq!(run(&second, &Packet::udp(client, service).plain(ROUTER, 0)).0, Forwarded);
}
