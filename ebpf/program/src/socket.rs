//! Asks the kernel's own socket table whose a packet is, so that the balancer keeps no state for a connection.

#![allow(unsafe_code)]

use aya_ebpf::bindings::{BPF_F_CURRENT_NETNS, BPF_TCP_LISTEN, bpf_sock};
use aya_ebpf::helpers::{bpf_sk_release, bpf_skc_lookup_tcp, bpf_tcp_check_syncookie};

use crate::frame::{Frame, Header};
use crate::ip::Ip;
use crate::packet::{Kind, Packet, Tcp};

/// Whether `packet` is part of, or about, a TCP connection that this server does not have.
#[inline(always)]
pub fn is_stranger<I: Ip<N>, const N: usize>(frame: &Frame, packet: &Packet<N>) -> bool {
    if !matches!(packet.kind, Kind::Segment | Kind::TcpTooBig) {
        return false;
    }
    let mut flow = packet.flow;
    let (size, namespace) = (size_of_val(&flow) as u32, BPF_F_CURRENT_NETNS as u64);
    // SAFETY: a `Flow` has the layout of a `bpf_sock_tuple`, and its size tells the kernel the family.
    let socket = unsafe { bpf_skc_lookup_tcp(frame.context().cast(), (&raw mut flow).cast(), size, namespace, 0) };
    if socket.is_null() {
        return true;
    }
    // SAFETY: the lookup holds the socket until it is released.
    let only_listens = unsafe { (*socket).state } == BPF_TCP_LISTEN;
    let stranger = only_listens && !(packet.kind == Kind::Segment && has_our_cookie::<I, N>(frame, packet, socket));
    // SAFETY: it came from the lookup, and is not used again.
    unsafe { bpf_sk_release(socket.cast()) };
    stranger
}

/// A flooded listener keeps nothing for a SYN, so the handshake's last packet finds no connection
/// even on the right server. It is known by the cookie that it returns.
#[inline(always)]
fn has_our_cookie<I: Ip<N>, const N: usize>(frame: &Frame, packet: &Packet<N>, listener: *mut bpf_sock) -> bool {
    let Ok(ip) = frame.locate::<I>(packet.ip_offset) else { return false };
    let Ok(tcp) = frame.locate::<Tcp>(packet.transport_offset) else { return false };
    // SAFETY: the caller holds the listener, and both headers are inside the frame.
    unsafe { bpf_tcp_check_syncookie(listener.cast(), ip.cast(), I::LEN as u32, tcp.cast(), Tcp::LEN as u32) == 0 }
}
