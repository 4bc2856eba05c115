//! What the XDP program costs for each packet, beside one that passes everything, by the kernel's own clock.

// Each uses its own part of these.
#[path = "packet/filter.rs"]
mod filter;
#[allow(dead_code)]
#[path = "../tests/packets/frames.rs"]
mod frames;
#[allow(dead_code)]
#[path = "../tests/packets/kernel.rs"]
mod kernel;

use std::net::{TcpListener, TcpStream};

use aya::programs::{TestRun, TestRunOptions, Xdp};
use edge_steering::Verdict::{Forwarded, Local, QuicForwarded, Received, SecondHop};
use edge_xdp_shared::quic::encode;

use crate::frames::{ACK, NO_HOP, Packet, ROUTER};
use crate::kernel::{FIRST_ID, SERVICE, isolate, load, run, server};

const CALLS: usize = 100_000;
const REPEAT: u32 = 100_000;

fn main() {
    isolate();
    let mut baseline = load(0);
    let pass_all = baseline.pass_all().unwrap();
    let (other, owner, moving) = (server(0, 1, None), server(0, 0, None), server(0, 0, Some(2)));
    println!("XDP, in ns a packet: the program, pass-all, and their ratio");
    println!("{:38}{:30}{REPEAT} packets a call", "", "one packet a call");
    for address in SERVICE {
        let listener = TcpListener::bind((address, 443)).unwrap();
        let service = listener.local_addr().unwrap();
        let stream = TcpStream::connect(service).unwrap();
        let client = stream.local_addr().unwrap();
        let (known, stranger) = (Packet::tcp(client, service, ACK), Packet::tcp((address, 9).into(), service, ACK));
        let quic = Packet::datagram(client, service, &[&[0x40][..], &encode(FIRST_ID + 1, [0; 9])].concat());
        let cases = [
            ("forwarded", &other, known.plain(ROUTER, 0), Forwarded),
            ("forwarded by QUIC ID", &owner, quic.plain(ROUTER, 0), QuicForwarded),
            ("received from the tunnel", &owner, known.tunnelled(1, 0, NO_HOP), Received),
            ("local", &owner, known.plain(ROUTER, 0), Local),
            ("local, with socket lookup", &moving, known.plain(ROUTER, 0), Local),
            ("second hop, with lookup", &moving, stranger.plain(ROUTER, 0), SecondHop),
        ];
        for (name, program, frame, verdict) in cases {
            assert_eq!(run(program, &frame).0, verdict, "{name}");
            let single = compare([program.xdp(), pass_all], &frame, 1, CALLS);
            // The kernel does not restore a frame between repeats, so only one that stays as it is can be repeated.
            let repeated = (verdict == Local).then(|| compare([program.xdp(), pass_all], &frame, REPEAT, 40));
            let family = if address.is_ipv4() { "IPv4" } else { "IPv6" };
            println!("  {family} {name:28}{single:30}{}", repeated.unwrap_or_default());
        }
    }
    filter::beside_pass_all(pass_all);
    filter::beside_nftables();
}

/// Runs the two programs by turns, a batch at a time, so that both see the same machine.
fn compare(programs: [&Xdp; 2], frame: &[u8], repeat: u32, calls: usize) -> String {
    const BATCHES: usize = 20;
    let mut durations = [Vec::new(), Vec::new()];
    for _ in 0..BATCHES {
        for (program, durations) in programs.iter().zip(&mut durations) {
            let options = || TestRunOptions { data_in: Some(frame), repeat, ..TestRunOptions::default() };
            durations.extend((0..calls / BATCHES).map(|_| program.test_run(options()).unwrap().duration.as_nanos()));
        }
    }
    let [program, pass_all] = durations.map(trimmed_mean);
    format!("{program:6.1} {pass_all:6.1} {:5.2}x", program / pass_all)
}

/// The clock's steps are too coarse for a median, and the slowest hundredth holds the interrupts.
fn trimmed_mean(mut values: Vec<u128>) -> f64 {
    values.sort_unstable();
    values.truncate(values.len() - values.len() / 100);
    values.iter().sum::<u128>() as f64 / values.len() as f64
}
