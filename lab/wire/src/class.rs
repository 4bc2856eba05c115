//! Which frames are routers' control packets. A frame's DSCP is not trusted, since any client can set it.

use std::collections::HashSet;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use edge_xdp_shared::LOAD_DSCP;
use edgelab_topology::Plan;
use edgelab_topology::plan::{Medium, Role};

const ETHERNET_HEADER: usize = 14;
const ARP: u16 = 0x0806;
const IPV4: u16 = 0x0800;
const IPV6: u16 = 0x86dd;

const TCP: u8 = 6;
const UDP: u8 = 17;
const IPV6_FRAGMENT: u8 = 44;
const ICMPV6: u8 = 58;
const OSPF: u8 = 89;

const BGP_PORT: u16 = 179;
/// Single-hop, echo and multihop.
const BFD_PORTS: [u16; 3] = [3784, 3785, 4784];
/// ICMPv6's types, from router solicitation to redirect.
const NEIGHBOUR_DISCOVERY: RangeInclusive<u8> = 133..=137;

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Apart from the rest, since it cannot wait out a burst of updates.
    Bfd,
    /// BGP, OSPF, ARP and neighbour discovery.
    Routing,
    Data,
}

/// It knows the addresses between which routers hold their sessions.
#[derive(Default)]
pub struct Classifier(HashSet<IpAddr>);

impl Classifier {
    pub fn new(plan: &Plan) -> Self {
        let speakers: HashSet<_> = plan.sessions.iter().flat_map(|it| &it.speakers).map(|it| it.node).collect();
        let ends = plan.segments.iter().filter(|it| it.medium != Medium::Bridge).flat_map(|it| &it.ends);
        let on_links = ends.filter(|end| speakers.contains(&end.node)).map(|end| end.addresses);
        let transit_routers = plan.nodes.iter().filter(|node| matches!(node.role, Role::TransitRouter { .. }));
        let loopbacks = transit_routers.filter_map(|router| router.addresses);
        Self(on_links.chain(loopbacks).flat_map(|addresses| addresses.both()).collect())
    }

    pub fn class(&self, frame: &[u8]) -> Class {
        self.control_class(frame).unwrap_or(Class::Data)
    }

    fn control_class(&self, frame: &[u8]) -> Option<Class> {
        let Packet { from, to, protocol, payload } = match u16::from_be_bytes(field(frame, 12)?) {
            ARP => return Some(Class::Routing),
            IPV4 => Packet::v4(&frame[ETHERNET_HEADER..])?,
            IPV6 => Packet::v6(&frame[ETHERNET_HEADER..])?,
            _ => return None,
        };
        let port = |offset| field(payload, offset).map(u16::from_be_bytes);
        let class = match protocol {
            ICMPV6 => return NEIGHBOUR_DISCOVERY.contains(payload.first()?).then_some(Class::Routing),
            UDP if BFD_PORTS.contains(&port(2)?) => Class::Bfd,
            TCP if [port(0)?, port(2)?].contains(&BGP_PORT) => Class::Routing,
            OSPF => Class::Routing,
            _ => return None,
        };
        (self.is_router(from) && (self.is_router(to) || to.is_multicast())).then_some(class)
    }

    /// OSPFv3 speaks from link-local addresses, which no router forwards.
    fn is_router(&self, address: IpAddr) -> bool {
        matches!(address, IpAddr::V6(v6) if v6.is_unicast_link_local()) || self.0.contains(&address)
    }
}

/// Whether a frame stands for demand or for a flood.
pub fn is_load(frame: &[u8]) -> bool {
    let word = |offset| field(frame, offset).map(u16::from_be_bytes);
    let dscp = match word(12).zip(word(ETHERNET_HEADER)) {
        Some((IPV4, start)) => start >> 2,
        Some((IPV6, start)) => start >> 6,
        _ => 0,
    };
    dscp & 0x3f == u16::from(LOAD_DSCP)
}

struct Packet<'a> {
    from: IpAddr,
    to: IpAddr,
    protocol: u8,
    /// Empty in a fragment, which may not begin with a header.
    payload: &'a [u8],
}

impl<'a> Packet<'a> {
    fn v4(bytes: &'a [u8]) -> Option<Self> {
        let (from, to) = (field::<4>(bytes, 12)?.into(), field::<4>(bytes, 16)?.into());
        let is_fragment = u16::from_be_bytes(field(bytes, 6)?) & 0x3fff != 0;
        let payload = if is_fragment { &[] } else { bytes.get(usize::from(bytes[0] & 0xf) * 4..)? };
        Some(Self { from, to, protocol: bytes[9], payload })
    }

    fn v6(bytes: &'a [u8]) -> Option<Self> {
        let (from, to) = (field::<16>(bytes, 8)?.into(), field::<16>(bytes, 24)?.into());
        Some(match bytes[6] {
            IPV6_FRAGMENT => Self { from, to, protocol: *bytes.get(40)?, payload: &[] },
            protocol => Self { from, to, protocol, payload: &bytes[40..] },
        })
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn classifier() -> Classifier {
        Classifier(
            ["198.19.0.0", "198.19.0.1", "2001:db8:ff01::", "2001:db8:ff01::1"].map(|it| it.parse().unwrap()).into(),
        )
    }

    /// Each is marked CS6, as control packets are.
    fn frame(from: &str, to: &str, protocol: u8, ports: [u16; 2]) -> Vec<u8> {
        let header = match (from.parse().unwrap(), to.parse().unwrap()) {
            (IpAddr::V4(from), IpAddr::V4(to)) => {
                [&[8, 0, 0x45, 0xc0, 0, 0, 0, 0, 0x40, 0, 255, protocol, 0, 0][..], &from.octets(), &to.octets()]
                    .concat()
            }
            (IpAddr::V6(from), IpAddr::V6(to)) => {
                [&[0x86, 0xdd, 0x6c, 0, 0, 0, 0, 0, protocol, 255][..], &from.octets(), &to.octets()].concat()
            }
            _ => panic!("two families"),
        };
        [&[0; 12][..], &header, ports.map(u16::to_be_bytes).as_flattened()].concat()
    }

    pub fn frame_of(class: Class, length: usize) -> Vec<u8> {
        let (protocol, port) = [(UDP, 3784), (TCP, BGP_PORT), (TCP, 443)][class as usize];
        let mut frame = frame("198.19.0.0", "198.19.0.1", protocol, [50_000, port]);
        frame.resize(length, 0);
        frame
    }

    #[test]
    fn only_what_routers_say_to_each_other_is_control() {
        let cases = [
            ("198.19.0.0", "198.19.0.1", UDP, [50_000, 3784], Class::Bfd),
            ("fe80::1", "fe80::2", UDP, [50_000, 3784], Class::Bfd),
            ("198.19.0.0", "198.19.0.1", TCP, [50_000, 179], Class::Routing),
            ("2001:db8:ff01::1", "2001:db8:ff01::", TCP, [179, 50_000], Class::Routing),
            ("198.19.0.0", "224.0.0.5", OSPF, [0, 0], Class::Routing),
            ("fe80::1", "ff02::5", OSPF, [0, 0], Class::Routing),
            ("fe80::1", "fe80::2", IPV6_FRAGMENT, [u16::from(OSPF) << 8, 0], Class::Routing),
            ("::", "ff02::1:ff00:1", ICMPV6, [135 << 8, 0], Class::Routing),
            ("fe80::1", "fe80::2", ICMPV6, [128 << 8, 0], Class::Data),
            ("198.19.0.0", "198.19.0.1", TCP, [50_000, 5201], Class::Data),
            ("198.19.0.0", "198.19.0.1", UDP, [3784, 53], Class::Data),
            // A client's traffic, which happens to use the same ports.
            ("198.18.128.9", "192.0.2.1", UDP, [50_000, 3784], Class::Data),
            ("198.19.0.0", "192.0.2.1", TCP, [50_000, 179], Class::Data),
            ("192.0.2.1", "198.19.0.0", UDP, [7, 3784], Class::Data),
            ("2001:db8:ff00::9", "2001:db8:a::1", TCP, [179, 443], Class::Data),
        ];
        for (from, to, protocol, ports, class) in cases {
            let frame = frame(from, to, protocol, ports);
            assert_eq!(classifier().class(&frame), class, "{from} {to} {protocol} {ports:?}");
            (0..34).for_each(|length| assert_eq!(classifier().class(&frame[..length]), Class::Data));
        }
        assert_eq!(classifier().class(&[&[0xff; 12][..], &ARP.to_be_bytes()].concat()), Class::Routing);
    }
}
