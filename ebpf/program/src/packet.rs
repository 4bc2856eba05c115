//! From the TCP, UDP and ICMP headers to a flow.

use edge_xdp_shared::{Flow, Verdict, quic};

use crate::frame::{Frame, Header, Result};
use crate::ip::Ip;

pub const TCP: u8 = 6;
pub const UDP: u8 = 17;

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
pub struct Udp {
    ports: [u16; 2],
    length: u16,
    checksum: u16,
}

impl Header for Udp {}

#[derive(Clone, Copy)]
#[repr(C)]
struct Icmp {
    icmp_type: u8,
    code: u8,
    checksum: u16,
    mtu: [u16; 2],
}

impl Header for Icmp {}

/// How both TCP and UDP begin. An ICMP message need not quote much more.
impl Header for [u16; 2] {}

/// The kinds of packet that are steered differently.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A SYN, or UDP that is not QUIC: any server can take it.
    Fresh,
    /// TCP that only makes sense where its connection already is.
    Segment,
    Quic,
    Fragment,
    /// ICMP about a TCP packet that the service sent.
    TcpTooBig,
    UdpTooBig,
}

/// What steering needs to know of a packet.
pub struct Packet<const WORDS: usize> {
    pub flow: Flow<WORDS>,
    pub kind: Kind,
    pub ip_offset: usize,
    pub transport_offset: usize,
}

impl<const WORDS: usize> Packet<WORDS> {
    #[inline(always)]
    pub fn parse<I: Ip<WORDS>>(frame: &Frame, ip_offset: usize, ip: &I) -> Result<Self> {
        let transport_offset = after(ip_offset, ip)?;
        let flow = |ports| Flow { source: ip.source(), destination: ip.destination(), ports };
        let (flow, kind) = match ip.protocol() {
            // Only the first fragment has the ports. Hashed without them, all meet on one server.
            _ if ip.is_fragment() => (flow([0, 0]), Kind::Fragment),
            TCP => {
                let tcp: Tcp = frame.read(transport_offset)?;
                (flow(tcp.ports), if tcp.flags & Tcp::SYN == 0 { Kind::Segment } else { Kind::Fresh })
            }
            UDP => {
                let Udp { ports, .. } = frame.read(transport_offset)?;
                (flow(ports), if ports[1] == quic::PORT.to_be() { Kind::Quic } else { Kind::Fresh })
            }
            protocol if protocol == I::ICMP => quoted_flow::<I, WORDS>(frame, transport_offset)?,
            _ => return Err(Verdict::Passed),
        };
        Ok(Self { flow, kind, ip_offset, transport_offset })
    }
}

/// A too-big message comes from some router on the way, so its own addresses say nothing of the flow.
/// But it quotes the reply that did not fit, and that is the flow backwards.
#[inline(always)]
fn quoted_flow<I: Ip<N>, const N: usize>(frame: &Frame, icmp_offset: usize) -> Result<(Flow<N>, Kind)> {
    let icmp: Icmp = frame.read(icmp_offset)?;
    if !I::is_too_big(icmp.icmp_type, icmp.code) {
        return Err(Verdict::Passed);
    }
    let reply: I = frame.read(icmp_offset + Icmp::LEN)?;
    let kind = match reply.protocol() {
        _ if reply.is_fragment() => return Err(Verdict::Passed),
        TCP => Kind::TcpTooBig,
        UDP => Kind::UdpTooBig,
        _ => return Err(Verdict::Passed),
    };
    let [service_port, client_port]: [u16; 2] = frame.read(after(icmp_offset + Icmp::LEN, &reply)?)?;
    Ok((Flow { source: reply.destination(), destination: reply.source(), ports: [client_port, service_port] }, kind))
}

/// Where the payload of the IP header at `offset` starts.
#[inline(always)]
fn after<I: Ip<N>, const N: usize>(offset: usize, ip: &I) -> Result<usize> {
    if ip.len() < I::LEN { Err(Verdict::Malformed) } else { Ok(offset + ip.len()) }
}
