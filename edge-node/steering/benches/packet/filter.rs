//! What a thousand rules cost: beside pass-all, and beside nftables.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};
use std::time::Instant;

use aya::programs::Xdp;
use edge_steering::Verdict::{Filtered, Local};
use socket2::{Domain, Socket, Type};

use crate::frames::{Packet, ROUTER};
use crate::kernel::{SERVICE, add_link, guarded, own_pins, run};
use crate::{CALLS, REPEAT, compare};

const RULES: u32 = 1000;
/// The one that the flood matches.
const MIDDLE: u32 = RULES / 2;

/// Each rule has a net and a port of its own: the net's address, its length, and the port.
fn parts(rule: u32, is_ipv6: bool) -> (IpAddr, u8, u16) {
    let (bits, port) = (rule.wrapping_mul(0x9e37_79b9) << 8, 1000 + rule as u16);
    if is_ipv6 {
        (Ipv6Addr::from_bits(u128::from(0x2001_0000_0000 | u64::from(bits)) << 80).into(), 48, port)
    } else {
        (Ipv4Addr::from_bits(bits).into(), 24, port)
    }
}

fn each(rules: impl Iterator<Item = u32>, is_ipv6: bool, words: fn(String, u16) -> String) -> Vec<String> {
    rules.map(|rule| parts(rule, is_ipv6)).map(|(net, length, port)| words(format!("{net}/{length}"), port)).collect()
}

fn of_xdp(net: String, port: u16) -> String {
    format!("drop udp from {net} port {port}")
}

fn frame(rule: u32, is_ipv6: bool) -> Vec<u8> {
    let (source, _, port) = parts(rule, is_ipv6);
    Packet::udp((source, 40_000).into(), (SERVICE[usize::from(is_ipv6)], port).into()).plain(ROUTER, 0)
}

pub fn beside_pass_all(pass_all: &Xdp) {
    for (family, is_ipv6) in [("IPv4", false), ("IPv6", true)] {
        let program = guarded(&each(0..RULES, is_ipv6, of_xdp), None);
        for (name, rule, verdict) in
            [("dropped, with 1,000 rules", MIDDLE, Filtered), ("local, with 1,000 rules", RULES, Local)]
        {
            let (frame, programs) = (frame(rule, is_ipv6), [program.xdp(), pass_all]);
            assert_eq!(run(&program, &frame).0, verdict);
            println!(
                "  {family} {name:28}{:30}{}",
                compare(programs, &frame, 1, CALLS),
                compare(programs, &frame, REPEAT, 40)
            );
        }
    }
}

/// Only a real interface runs nftables. So each has a veth, and its time has the sender's too.
pub fn beside_nftables() {
    const BATCHES: usize = 101;
    const FRAMES: u32 = 2000;
    let (pins, frame) = (own_pins(), frame(MIDDLE, false));
    let listed = |net, port| format!("ip saddr {net} udp dport {port} drop");
    let elements = each(0..RULES, false, |net, port| format!("{net} . {port}")).join(", ");
    let contenders = [
        ("XDP, 1 rule", each(MIDDLE..=MIDDLE, false, of_xdp)),
        ("XDP, 1,000 rules", each(0..RULES, false, of_xdp)),
        ("nftables, 1 rule", each(MIDDLE..=MIDDLE, false, listed)),
        ("nftables, 1,000 rules", each(0..RULES, false, listed)),
        ("nftables, a set of 1,000", vec![format!("ip saddr . udp dport {{ {elements} }} drop")]),
    ];
    let mut runs = Vec::from_iter(contenders.iter().enumerate().map(|(index, (name, rules))| {
        let [lan, port] = ["lan", "port"].map(|side| format!("{side}{index}"));
        add_link(&lan, &port);
        let mut program = name.starts_with("XDP").then(|| guarded(rules, None));
        if let Some(program) = &mut program {
            std::fs::create_dir(pins.join(&lan)).unwrap();
            program.attach(&lan, &pins.join(&lan)).unwrap();
        } else {
            let (hook, rules) = (format!("type filter hook ingress device {lan} priority 0"), rules.join("\n"));
            nft(&format!("table netdev {lan} {{\nchain filter {{\n{hook}\n{rules}\nmeta protocol ip counter\n}}\n}}"));
        }
        (name, sender(&port), program, Vec::new())
    }));
    for _ in 0..BATCHES {
        for (_, socket, _, times) in &mut runs {
            let start = Instant::now();
            (0..FRAMES).for_each(|_| _ = socket.send(&frame).unwrap());
            times.push(start.elapsed() / FRAMES);
        }
    }
    assert_eq!(nft("list ruleset").matches("counter packets 0 ").count(), 3, "nftables let a packet by");
    println!("Sending an IPv4 frame over a veth and dropping it, in ns");
    for (name, _, program, mut times) in runs {
        assert!(program.is_none_or(|it| it.counters().get(Filtered).unwrap() == BATCHES as u64 * u64::from(FRAMES)));
        times.sort();
        println!("  {name:28}{:6}", times[BATCHES / 2].as_nanos());
    }
}

fn sender(interface: &str) -> Socket {
    let own = nix::ifaddrs::getifaddrs().unwrap().filter(|it| it.interface_name == interface);
    let address = own.filter_map(|it| it.address?.as_link_addr().copied()).next().unwrap();
    let socket = Socket::new(Domain::PACKET, Type::RAW, None).unwrap();
    nix::sys::socket::bind(socket.as_raw_fd(), &address).unwrap();
    socket
}

fn nft(commands: &str) -> String {
    let child = Command::new("nft").args(["-f", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.expect("this benchmark needs nftables, which `make bench` installs");
    writeln!(child.stdin.take().unwrap(), "{commands}").unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "nft failed");
    String::from_utf8(output.stdout).unwrap()
}
