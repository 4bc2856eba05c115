//! The rules of `edgelab mitigate`. They come before steering, so that a flood costs no server more than a look.
//!
//! Only packets to a service address are judged, so no rule can cut a server off from its router.

#![allow(unsafe_code)]

use aya_ebpf::helpers::bpf_ktime_get_ns;
use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use edge_xdp_shared::filter::{self, Key, Node, Step};
use edge_xdp_shared::{Addresses, Config, Meter, Verdict};

use crate::frame::{Ethernet, Frame, Header, Result};
use crate::ip::{Ip, Ipv4, Ipv6};
use crate::packet::{TCP, UDP};

/// The loader sets how many entries each of these has.
#[map]
static TREE: Array<Node> = Array::with_max_entries(1, 0);

/// For each rule: how many packets it has dropped, and its rate if it has one.
#[map]
static HITS: Array<u64> = Array::with_max_entries(1, 0);
#[map]
static LIMITS: Array<Meter> = Array::with_max_entries(1, 0);

/// An `Err` if the frame is to be dropped.
#[inline(always)]
pub fn screen(frame: &Frame, config: &Config) -> Result<()> {
    let ethernet: Ethernet = frame.read(0)?;
    let rule = match ethernet.ether_type {
        Ipv4::ETHER_TYPE => matching_rule::<Ipv4, _>(frame, &config.ipv4, config.roots[0]),
        Ipv6::ETHER_TYPE => matching_rule::<Ipv6, _>(frame, &config.ipv6, config.roots[1]),
        _ => None,
    };
    let Some((rule, drops)) = rule.filter(|_| ethernet.is_for(config.own_mac)) else { return Ok(()) };
    // SAFETY: the interface has one queue, so no other CPU runs the program on these maps meanwhile.
    unsafe {
        if !drops && (*LIMITS.get_ptr_mut(rule).ok_or(Verdict::Failed)?).admits(bpf_ktime_get_ns()) {
            return Ok(());
        }
        *HITS.get_ptr_mut(rule).ok_or(Verdict::Failed)? += 1;
    }
    Err(if drops { Verdict::Filtered } else { Verdict::RateLimited })
}

#[inline(always)]
fn matching_rule<I: Ip<N>, const N: usize>(frame: &Frame, service: &Addresses<N>, root: Step) -> Option<(u32, bool)> {
    let ip: I = frame.read(Ethernet::LEN).ok()?;
    service.position(&ip.destination())?;
    let has_ports = matches!(ip.protocol(), TCP | UDP) && !ip.is_fragment();
    let [source_port, port]: [u16; 2] = if has_ports { frame.read(Ethernet::LEN + ip.len()).ok()? } else { [0; 2] };

    let mut key = Aligned([0; _]);
    key.put(filter::PROTOCOL, [if ip.protocol() == I::ICMP { Ipv4::ICMP } else { ip.protocol() }, 0]);
    key.put(filter::PORT, port.to_ne_bytes());
    key.put(filter::SOURCE_PORT, source_port.to_ne_bytes());
    key.put(filter::LENGTH, ip.total_length().to_ne_bytes());
    // The source is repeated to the key's end: zeroes there would take a call of `memset`, which BPF lacks.
    for word in 0..(filter::KEY_LENGTH - filter::SOURCE) / 4 {
        key.put(filter::SOURCE + 4 * word, ip.source()[word % N].to_ne_bytes());
    }
    root.decide(&key.0, |node| TREE.get(node))
}

/// So that each field takes one instruction to write, and not one for each byte.
#[repr(align(8))]
struct Aligned(Key);

impl Aligned {
    #[inline(always)]
    fn put<const BYTES: usize>(&mut self, start: usize, field: [u8; BYTES]) {
        self.0[start..start + BYTES].copy_from_slice(&field);
    }
}
