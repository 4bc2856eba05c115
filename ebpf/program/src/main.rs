//! The load balancer that runs on every server, on each frame, before the kernel's stack sees it.
//!
//! ```text
//!          ECMP              tunnel                 tunnel, if the owner has no socket
//! router ───────▶ any server ───────▶ bucket's owner ─────────────────────────────────▶ second hop
//! ```
//!
//! No packet can loop. Only a packet from outside the tunnel is looked up in the table, and taking
//! the second hop erases it from the header. So there are two hops at most, whatever the tables say.

#![no_std]
#![no_main]

mod capacity;
mod filter;
mod frame;
mod ip;
mod packet;
mod quic;
mod socket;
mod tunnel;

use aya_ebpf::bindings::xdp_action::{XDP_DROP, XDP_PASS, XDP_TX};
use aya_ebpf::macros::{map, xdp};
use aya_ebpf::maps::{Array, PerCpuArray};
use aya_ebpf::programs::XdpContext;
use edge_xdp_shared::{Addresses, Bucket, Config, Server, TUNNEL_VERSION, Table, Verdict};

use crate::frame::{Ethernet, Frame, Header, Result};
use crate::ip::{Ip, Ipv4, Ipv6};
use crate::packet::{Kind, Packet, Udp};
use crate::tunnel::Tunnel;

#[map]
static CONFIG: Array<Config> = Array::with_max_entries(1, 0);

/// One for each service address, the IPv4 ones first. The loader sets how many.
#[map]
static TABLES: Array<Table> = Array::with_max_entries(1, 0);

/// Each CPU counts for itself, so that none waits for another.
#[map]
static COUNTERS: PerCpuArray<u64> = PerCpuArray::with_max_entries(Verdict::ALL.len() as u32, 0);

#[xdp]
pub fn steer(context: XdpContext) -> u32 {
    carry_out(judge(&Frame::new(context)))
}

/// It takes the place of [`steer`] while a server has a rule or the lab a capacity, so that otherwise they cost nothing.
#[xdp]
pub fn guard(context: XdpContext) -> u32 {
    carry_out(judge_guarded(&Frame::new(context)))
}

#[inline(always)]
fn judge_guarded(frame: &Frame) -> Result<Verdict> {
    let config = CONFIG.get(0).ok_or(Verdict::Failed)?;
    filter::screen(frame, config)?;
    let verdict = judge(frame)?;
    if config.has_capacity != 0 && verdict != Verdict::Passed && action(verdict) == XDP_PASS {
        capacity::admit(frame)?;
    }
    Ok(verdict)
}

#[inline(always)]
fn carry_out((Ok(verdict) | Err(verdict)): Result<Verdict>) -> u32 {
    count(verdict);
    action(verdict)
}

#[inline(always)]
fn action(verdict: Verdict) -> u32 {
    match verdict {
        Verdict::Passed | Verdict::Unowned | Verdict::Local | Verdict::Received => XDP_PASS,
        Verdict::QuicLocal | Verdict::TooBigLocal | Verdict::FragmentLocal => XDP_PASS,
        Verdict::Forwarded | Verdict::SecondHop => XDP_TX,
        Verdict::QuicForwarded | Verdict::TooBigForwarded | Verdict::FragmentForwarded => XDP_TX,
        Verdict::Filtered | Verdict::RateLimited | Verdict::Malformed | Verdict::Failed => XDP_DROP,
        Verdict::LoadServed | Verdict::LoadDropped | Verdict::Overloaded => XDP_DROP,
    }
}

/// The least that an XDP program can do. It is never attached: the benchmark measures [`steer`] against it.
#[xdp]
pub fn pass_all(_context: XdpContext) -> u32 {
    XDP_PASS
}

#[inline(always)]
fn judge(frame: &Frame) -> Result<Verdict> {
    let config = CONFIG.get(0).ok_or(Verdict::Failed)?;
    let ethernet: Ethernet = frame.read(0)?;
    // A bridge floods a frame whose port it does not know. Steering every copy would multiply it.
    if !ethernet.is_for(config.own_mac) {
        return Ok(Verdict::Passed);
    }
    match ethernet.ether_type {
        Ipv4::ETHER_TYPE => from_router::<Ipv4, _>(frame, config, &config.ipv4, 0),
        Ipv6::ETHER_TYPE => from_router::<Ipv6, _>(frame, config, &config.ipv6, config.ipv4.count),
        Tunnel::ETHER_TYPE => from_server(frame, config),
        _ => Ok(Verdict::Passed),
    }
}

/// A packet that ECMP happened to give to this server.
#[inline(always)]
fn from_router<I: Ip<N>, const N: usize>(
    frame: &Frame,
    config: &Config,
    service: &Addresses<N>,
    first_table: u32,
) -> Result<Verdict> {
    let header: I = frame.read(Ethernet::LEN).map_err(|_| Verdict::Passed)?;
    let position = service.position(&header.destination()).ok_or(Verdict::Passed)?;
    let table = TABLES.get(first_table + position).ok_or(Verdict::Failed)?;
    let packet = Packet::parse(frame, Ethernet::LEN, &header)?;
    if packet.kind == Kind::Quic
        && let Some(server) = quic::named_server(frame, packet.transport_offset + Udp::LEN, config, table)
    {
        if server == config.me {
            return Ok(Verdict::QuicLocal);
        }
        tunnel::enter(frame, I::ETHER_TYPE)?;
        tunnel::address(frame, config, server, Server::NONE)?;
        return Ok(Verdict::QuicForwarded);
    }

    let Bucket { owner, second_hop } = table.buckets[packet.flow.bucket()];
    let (local, forwarded) = match packet.kind {
        Kind::Fresh | Kind::Segment | Kind::Quic => (Verdict::Local, Verdict::Forwarded),
        Kind::Fragment => (Verdict::FragmentLocal, Verdict::FragmentForwarded),
        Kind::TcpTooBig | Kind::UdpTooBig => (Verdict::TooBigLocal, Verdict::TooBigForwarded),
    };
    if table.number == 0 || owner == Server::NONE {
        Ok(Verdict::Unowned)
    } else if owner != config.me {
        tunnel::enter(frame, I::ETHER_TYPE)?;
        tunnel::address(frame, config, owner, second_hop)?;
        Ok(forwarded)
    } else if config.is_neighbour(second_hop) && socket::is_stranger::<I, N>(frame, &packet) {
        tunnel::enter(frame, I::ETHER_TYPE)?;
        take_second_hop(frame, config, second_hop)
    } else {
        Ok(local)
    }
}

/// A packet that another server sent here. Its header says all, so the two need not have the same table.
#[inline(always)]
fn from_server(frame: &Frame, config: &Config) -> Result<Verdict> {
    let tunnel: Tunnel = frame.read(Ethernet::LEN)?;
    let has_second_hop = config.is_neighbour(tunnel.second_hop);
    let goes_on = match (tunnel.version, tunnel.ether_type) {
        (TUNNEL_VERSION, Ipv4::ETHER_TYPE) => has_second_hop && carries_stranger::<Ipv4, _>(frame)?,
        (TUNNEL_VERSION, Ipv6::ETHER_TYPE) => has_second_hop && carries_stranger::<Ipv6, _>(frame)?,
        _ => return Err(Verdict::Malformed),
    };
    if goes_on {
        take_second_hop(frame, config, tunnel.second_hop)
    } else {
        tunnel::leave(frame, tunnel.ether_type)?;
        Ok(Verdict::Received)
    }
}

#[inline(always)]
fn carries_stranger<I: Ip<N>, const N: usize>(frame: &Frame) -> Result<bool> {
    let start = Ethernet::LEN + Tunnel::LEN;
    let packet = Packet::parse(frame, start, &frame.read::<I>(start)?).map_err(|_| Verdict::Malformed)?;
    Ok(socket::is_stranger::<I, N>(frame, &packet))
}

#[inline(always)]
fn take_second_hop(frame: &Frame, config: &Config, second_hop: Server) -> Result<Verdict> {
    tunnel::address(frame, config, second_hop, Server::NONE)?;
    Ok(Verdict::SecondHop)
}

#[inline(always)]
#[allow(unsafe_code)]
fn count(verdict: Verdict) {
    if let Some(counter) = COUNTERS.get_ptr_mut(verdict as u32) {
        // SAFETY: the counter is this CPU's own, and the program runs to its end on one CPU.
        unsafe { *counter += 1 };
    }
}

/// The kernel keeps its SYN cookie check for programs whose licence is compatible with the GPL.
#[allow(unsafe_code)]
#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

/// The verifier refuses an endless loop, so a program that could panic does not load.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
