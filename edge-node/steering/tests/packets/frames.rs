//! Frames built byte by byte, apart from the program's own idea of their layout.

use std::net::{IpAddr, SocketAddr};

pub const ROUTER: u8 = 0xfe;
pub const NO_HOP: u8 = 0xff;
pub const SYN: u8 = 0x02;
pub const ACK: u8 = 0x10;

pub fn mac(server: u8) -> [u8; 6] {
    [2, 0, 0, 0, 1, server]
}

/// An IP packet. Its checksums are zero, since the program reads none.
#[derive(Clone, Debug)]
pub struct Packet {
    pub ether_type: [u8; 2],
    pub bytes: Vec<u8>,
}

impl Packet {
    pub fn ip(from: IpAddr, to: IpAddr, protocol: u8, payload: &[u8]) -> Self {
        let length = |header: usize| ((header + payload.len()) as u16).to_be_bytes();
        match (from, to) {
            (IpAddr::V4(from), IpAddr::V4(to)) => {
                let middle = [0, 0, 0x40, 0, 64, protocol, 0, 0];
                let bytes = [&[0x45, 0][..], &length(20), &middle, &from.octets(), &to.octets(), payload].concat();
                Self { ether_type: [0x08, 0x00], bytes }
            }
            (IpAddr::V6(from), IpAddr::V6(to)) => {
                let (start, middle) = ([0x60, 0, 0, 0], [protocol, 64]);
                let bytes = [&start[..], &length(0), &middle, &from.octets(), &to.octets(), payload].concat();
                Self { ether_type: [0x86, 0xdd], bytes }
            }
            _ => panic!("{from} and {to} are of two families"),
        }
    }

    pub fn tcp(from: SocketAddr, to: SocketAddr, flags: u8) -> Self {
        let rest = [0, 0, 0, 1, 0, 0, 0, 1, 0x50, flags, 0xff, 0xff, 0, 0, 0, 0];
        Self::ip(from.ip(), to.ip(), 6, &[&from.port().to_be_bytes()[..], &to.port().to_be_bytes(), &rest].concat())
    }

    pub fn udp(from: SocketAddr, to: SocketAddr) -> Self {
        Self::datagram(from, to, &[])
    }

    pub fn datagram(from: SocketAddr, to: SocketAddr, payload: &[u8]) -> Self {
        let header = [from.port(), to.port(), 8 + payload.len() as u16, 0].map(u16::to_be_bytes);
        Self::ip(from.ip(), to.ip(), 17, &[header.as_flattened(), payload].concat())
    }

    /// What a router says of this packet if it does not fit. It quotes the least that it may.
    pub fn too_big(&self, sender: IpAddr) -> Self {
        let (router, protocol, kind, quoted) = match sender {
            IpAddr::V4(_) => ("198.18.9.9", 1, [3, 4], 28),
            IpAddr::V6(_) => ("2001:db8::99", 58, [2, 0], 48),
        };
        let message = [&kind[..], &[0, 0, 0, 0, 5, 0], &self.bytes[..quoted]].concat();
        Self::ip(router.parse().unwrap(), sender, protocol, &message)
    }

    /// In a plain Ethernet frame.
    pub fn plain(&self, from: u8, to: u8) -> Vec<u8> {
        [&mac(to)[..], &mac(from), &self.ether_type, &self.bytes].concat()
    }

    /// In the tunnel between two servers.
    pub fn tunnelled(&self, from: u8, to: u8, second_hop: u8) -> Vec<u8> {
        [&mac(to)[..], &mac(from), &[0x88, 0xb5, 1, second_hop], &self.ether_type, &self.bytes].concat()
    }
}
