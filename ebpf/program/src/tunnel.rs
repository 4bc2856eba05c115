//! The encapsulation between the servers of a PoP.
//!
//! They share one Ethernet segment, so it needs no outer IP header and no checksum: four bytes
//! between the Ethernet header and the client's packet, which is never changed.

use edge_xdp_shared::{Config, Server, TUNNEL_ETHER_TYPE, TUNNEL_VERSION};

use crate::frame::{Ethernet, Frame, Header, Result};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tunnel {
    pub version: u8,
    /// Where the packet goes next if the receiver has no socket for it.
    pub second_hop: Server,
    /// That of the packet inside.
    pub ether_type: u16,
}

impl Header for Tunnel {}

impl Tunnel {
    pub const ETHER_TYPE: u16 = TUNNEL_ETHER_TYPE.to_be();
}

/// Wraps a packet. It still has to be [`address`]ed.
#[inline(always)]
pub fn enter(frame: &Frame, ether_type: u16) -> Result<()> {
    frame.move_start(-(Tunnel::LEN as i32))?;
    frame.write(Ethernet::LEN, Tunnel { version: TUNNEL_VERSION, second_hop: Server::NONE, ether_type })
}

/// Points a wrapped packet at the server `to`.
#[inline(always)]
pub fn address(frame: &Frame, config: &Config, to: Server, second_hop: Server) -> Result<()> {
    let destination = config.macs[usize::from(to.0)];
    frame.write(0, Ethernet { destination, source: config.own_mac, ether_type: Tunnel::ETHER_TYPE })?;
    frame.write(Ethernet::LEN, Tunnel { second_hop, ..frame.read(Ethernet::LEN)? })
}

/// Unwraps a packet, so that the kernel sees what the client sent.
#[inline(always)]
pub fn leave(frame: &Frame, ether_type: u16) -> Result<()> {
    let outer: Ethernet = frame.read(0)?;
    frame.move_start(Tunnel::LEN as i32)?;
    frame.write(0, Ethernet { ether_type, ..outer })
}
