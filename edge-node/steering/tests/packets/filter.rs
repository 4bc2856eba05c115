//! The rules of `mitigate`, and a server's capacity.

use std::net::{IpAddr, SocketAddr};

use edge_steering::Verdict::{
    Filtered, FragmentLocal, LoadDropped, LoadServed, Local, Overloaded, Passed, RateLimited,
};
use edge_xdp_shared::LOAD_DSCP;
use edgelab_topology::demand::{self, Action, Protocol, Rule};
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, TestRunner};

use crate::frames::{Packet, ROUTER, SYN};
use crate::kernel::{SERVICE, guarded, isolate, run};
use crate::{flows, runner};

const SOURCES: [&str; 6] = ["10.0.0.1", "10.0.1.129", "10.128.0.1", "11.0.0.1", "2001:db8::1", "2001:db8:8000::1:1"];
const NETS: [&str; 8] = [
    "10.0.0.0/8",
    "10.0.0.0/9",
    "10.0.1.128/25",
    "10.0.0.1",
    "0.0.0.0/0",
    "2001:db8::/32",
    "2001:db8::/33",
    "2001:db8::1",
];
/// On both sides of where a byte ends.
const NUMBERS: [u16; 8] = [1, 60, 61, 255, 256, 257, 511, 1280];

fn rule() -> impl Strategy<Value = String> {
    let span = |word: &'static str| {
        let words = move |(one, other): (u16, u16)| format!("{word} {}-{}", one.min(other), one.max(other));
        weighted(0.4, (select(&NUMBERS[..]), select(&NUMBERS[..])).prop_map(words))
    };
    let protocol = weighted(0.5, select(&["udp", "tcp"][..]).prop_map(String::from));
    let parts = (
        protocol,
        weighted(0.6, select(&NETS[..]).prop_map(|net| format!("from {net}"))),
        span("port"),
        span("source-port"),
        span("length"),
    );
    // So low a limit lets nothing through.
    (select(&["drop", "limit 0.0001"][..]), parts).prop_map(|(action, parts)| {
        <[_; 5]>::from(parts).into_iter().flatten().fold(action.to_owned(), |words, part| format!("{words} {part}"))
    })
}

#[test]
#[ignore = "needs root"]
fn the_program_decides_as_the_model_does_and_counts_under_a_rule_that_matches() {
    isolate();
    let number = || select(&NUMBERS[..]);
    let packets = prop::collection::vec((select(&SOURCES[..]), any::<bool>(), number(), number(), number()), 60);
    type Shape = (&'static str, bool, u16, u16, u16);
    let agree = |(words, packets): (Vec<String>, Vec<Shape>)| {
        let (program, rules) =
            (guarded(&words, None), Vec::from_iter(words.iter().map(|it| it.parse::<Rule>().unwrap())));
        let (mut dropped, mut seen) = (0, Vec::new());
        for (source, is_tcp, source_port, port, length) in packets {
            let source: IpAddr = source.parse().unwrap();
            let [from, to] =
                [(source, source_port), (SERVICE[usize::from(source.is_ipv6())], port)].map(SocketAddr::from);
            let payload = vec![0; usize::from(length).saturating_sub(Packet::udp(from, to).bytes.len())];
            let packet = if is_tcp { Packet::tcp(from, to, SYN) } else { Packet::datagram(from, to, &payload) };
            let (protocol, length) = (if is_tcp { Protocol::Tcp } else { Protocol::Udp }, packet.bytes.len() as u16);
            seen.push(demand::Packet { source: Some(source), protocol, port, source_port, length });
            let deciding = Rule::deciding(&rules, &seen[seen.len() - 1]).map(|index| rules[index].action);
            let right = deciding.map_or(Local, |action| if action == Action::Drop { Filtered } else { RateLimited });
            prop_assert_eq!(run(&program, &packet.plain(ROUTER, 0)).0, right, "{:?}", seen.last());
            dropped += u64::from(right != Local);
        }
        let hits = program.guard.hits().unwrap();
        prop_assert_eq!(hits.iter().map(|(_, count)| count).sum::<u64>(), dropped);
        prop_assert!(
            hits.iter().all(|(rule, count)| seen.iter().filter(|it| rule.packets.holds(it)).count() as u64 >= *count)
        );
        Ok(())
    };
    let mut runner = TestRunner::new(Config { cases: 40, ..runner().config().clone() });
    runner.run(&(prop::collection::vec(rule(), 1..8), packets), agree).unwrap();
}

#[test]
#[ignore = "needs root"]
fn a_rule_takes_only_packets_from_the_router_to_the_service_and_sees_no_ports_in_a_fragment() {
    isolate();
    let [all, by_port, icmp] = ["drop", "drop port 443", "drop icmp"].map(|words| guarded(&[words.into()], None));
    for (client, service) in flows() {
        let to_the_server = Packet::tcp(client, SocketAddr::new(client.ip(), 179), SYN);
        assert_eq!(run(&all, &to_the_server.plain(ROUTER, 0)).0, Passed);
        assert_eq!(run(&all, &Packet::udp(client, service).plain(ROUTER, 2)).0, Passed);
        assert_eq!(run(&icmp, &Packet::udp(service, client).too_big(service.ip()).plain(ROUTER, 0)).0, Filtered);
    }
    let mut fragment = Packet::udp(flows()[0].0, flows()[0].1);
    fragment.bytes[6..8].copy_from_slice(&[0, 9]);
    assert_eq!([&all, &by_port].map(|it| run(it, &fragment.plain(ROUTER, 0)).0), [Filtered, FragmentLocal]);
}

#[test]
#[ignore = "needs root"]
fn past_its_burst_a_limit_or_a_capacity_drops_and_a_probe_fares_as_the_load_did() {
    isolate();
    for (client, service) in flows() {
        let (probe, mut load) = (Packet::udp(client, service), Packet::udp(client, service));
        load.bytes[1] = LOAD_DSCP << if client.is_ipv4() { 2 } else { 6 };
        let verdicts = |program, packet: &Packet| {
            let all = Vec::from_iter((0..100).map(|_| run(program, &packet.plain(ROUTER, 0)).0));
            Vec::from_iter(all.chunk_by(PartialEq::eq).map(|same| (same[0], same.len())))
        };
        // One packet in 500 s.
        let (limited, small) = (guarded(&["limit 0.002 udp".into()], None), guarded(&[], Some(0.002)));
        assert_eq!(verdicts(&limited, &probe), [(Local, 21), (RateLimited, 79)]);
        assert_eq!(verdicts(&small, &probe), [(Local, 100)]);
        assert_eq!(verdicts(&small, &load), [(LoadServed, 21), (LoadDropped, 79)]);
        assert_eq!(verdicts(&small, &probe), [(Overloaded, 100)]);
    }
}
