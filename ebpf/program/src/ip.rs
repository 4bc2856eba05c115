//! From the IP, TCP and UDP headers to a flow.

use edge_xdp_shared::{Flow, Verdict};

use crate::Result;
use crate::frame::{Frame, Header};

const TCP: u8 = 6;
const UDP: u8 = 17;
const IPV6_FRAGMENT: u8 = 44;

/// The header of an IP version whose addresses have `WORDS` 32-bit words.
pub trait Ip<const WORDS: usize>: Header {
    const ETHER_TYPE: u16;

    fn source(&self) -> [u32; WORDS];
    fn destination(&self) -> [u32; WORDS];
    fn protocol(&self) -> u8;
    fn is_fragment(&self) -> bool;
    /// The header's length, with any options.
    fn len(&self) -> usize;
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
}

#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub struct Tcp {
    ports: [u16; 2],
    sequence: u32,
    acknowledgement: u32,
    data_offset: u8,
    flags: u8,
    window: u16,
    checksum: u16,
    urgent_pointer: u16,
}

impl Header for Tcp {}

impl Tcp {
    const SYN: u8 = 0x02;
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Udp {
    ports: [u16; 2],
    length: u16,
    checksum: u16,
}

impl Header for Udp {}

/// What steering needs to know of a packet.
pub struct Packet<const WORDS: usize> {
    pub flow: Flow<WORDS>,
    /// Whether it is TCP that only makes sense where its connection already is: anything but a SYN.
    pub needs_socket: bool,
    pub ip_offset: usize,
    pub transport_offset: usize,
}

impl<const WORDS: usize> Packet<WORDS> {
    #[inline(always)]
    pub fn parse<I: Ip<WORDS>>(frame: &Frame, ip_offset: usize, ip: &I) -> Result<Self> {
        if ip.len() < I::LEN {
            return Err(Verdict::Malformed);
        }
        let transport_offset = ip_offset + ip.len();
        let (ports, needs_socket) = match ip.protocol() {
            // Only the first fragment has the ports. Hashed without them, all meet on one server.
            _ if ip.is_fragment() => ([0, 0], false),
            TCP => {
                let tcp: Tcp = frame.read(transport_offset)?;
                (tcp.ports, tcp.flags & Tcp::SYN == 0)
            }
            UDP => (frame.read::<Udp>(transport_offset)?.ports, false),
            _ => return Err(Verdict::Passed),
        };
        let flow = Flow { source: ip.source(), destination: ip.destination(), ports };
        Ok(Self { flow, needs_socket, ip_offset, transport_offset })
    }
}
