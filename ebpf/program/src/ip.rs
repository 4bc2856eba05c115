//! The two versions of the IP header, behind one trait.

use crate::frame::Header;

const IPV6_FRAGMENT: u8 = 44;

/// The header of an IP version whose addresses have `WORDS` 32-bit words.
pub trait Ip<const WORDS: usize>: Header {
    const ETHER_TYPE: u16;
    /// The protocol number of this version's ICMP.
    const ICMP: u8;

    /// Whether an ICMP message says that a packet did not fit a link.
    fn is_too_big(icmp_type: u8, code: u8) -> bool;

    fn source(&self) -> [u32; WORDS];
    fn destination(&self) -> [u32; WORDS];
    fn protocol(&self) -> u8;
    fn is_fragment(&self) -> bool;
    /// The header's length, with any options.
    fn len(&self) -> usize;
    /// The whole packet's, in network byte order.
    fn total_length(&self) -> u16;
    fn dscp(&self) -> u8;
}

#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub struct Ipv4 {
    version_and_length: u8,
    service_type: u8,
    total_length: u16,
    identification: u16,
    flags_and_offset: u16,
    time_to_live: u8,
    protocol: u8,
    checksum: u16,
    source: u32,
    destination: u32,
}

impl Header for Ipv4 {}

impl Ip<1> for Ipv4 {
    const ETHER_TYPE: u16 = 0x0800_u16.to_be();
    const ICMP: u8 = 1;

    fn is_too_big(icmp_type: u8, code: u8) -> bool {
        const UNREACHABLE: u8 = 3;
        const FRAGMENTATION_NEEDED: u8 = 4;
        icmp_type == UNREACHABLE && code == FRAGMENTATION_NEEDED
    }

    fn source(&self) -> [u32; 1] {
        [self.source]
    }

    fn destination(&self) -> [u32; 1] {
        [self.destination]
    }

    fn protocol(&self) -> u8 {
        self.protocol
    }

    fn is_fragment(&self) -> bool {
        const MORE_FRAGMENTS_AND_OFFSET: u16 = 0x3fff_u16.to_be();
        self.flags_and_offset & MORE_FRAGMENTS_AND_OFFSET != 0
    }

    fn len(&self) -> usize {
        usize::from(self.version_and_length & 0x0f) * 4
    }

    fn total_length(&self) -> u16 {
        self.total_length
    }

    fn dscp(&self) -> u8 {
        self.service_type >> 2
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub struct Ipv6 {
    version_class_and_label: u32,
    payload_length: u16,
    next_header: u8,
    hop_limit: u8,
    source: [u32; 4],
    destination: [u32; 4],
}

impl Header for Ipv6 {}

impl Ip<4> for Ipv6 {
    const ETHER_TYPE: u16 = 0x86dd_u16.to_be();
    const ICMP: u8 = 58;

    fn is_too_big(icmp_type: u8, _code: u8) -> bool {
        const PACKET_TOO_BIG: u8 = 2;
        icmp_type == PACKET_TOO_BIG
    }

    fn source(&self) -> [u32; 4] {
        self.source
    }

    fn destination(&self) -> [u32; 4] {
        self.destination
    }

    fn protocol(&self) -> u8 {
        self.next_header
    }

    fn is_fragment(&self) -> bool {
        self.next_header == IPV6_FRAGMENT
    }

    fn len(&self) -> usize {
        Self::LEN
    }

    fn total_length(&self) -> u16 {
        u16::from_be(self.payload_length).wrapping_add(Self::LEN as u16).to_be()
    }

    fn dscp(&self) -> u8 {
        (u32::from_be(self.version_class_and_label) >> 22) as u8 & 0x3f
    }
}
