//! Which addresses and AS numbers things get. All are reserved for tests, documentation or private use.

use std::net::{Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use crate::plan::{Addresses, Asn, Mac, NodeId, SegmentId, Subnets};
use crate::yaml::Value;

/// Every address that the lab gives out is in one of these, so a user's prefix must stay clear of them.
pub const INFRASTRUCTURE: [IpNet; 2] = [
    IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(198, 18, 0, 0), 15)),
    IpNet::V6(Ipv6Net::new_assert(Ipv6Addr::new(0x2001, 0xdb8, 0xff00, 0, 0, 0, 0, 0), 40)),
];

/// As many as there are /26s in a /17.
pub const MAX_POPS: usize = 512;
/// As many as there are /31s in a /16.
pub const MAX_LINKS: usize = 32_768;
pub const MAX_NODES: usize = 20_000;
/// Their ASNs stay within the private 16-bit range.
pub const MAX_TRANSITS: usize = 1_000;
pub const MAX_SERVERS: usize = 32;
/// As many as there are /25s in a /19.
pub const MAX_EXCHANGES: usize = 64;
/// As many as a /25 has hosts, beside the route server.
pub const MAX_MEMBERS: usize = 125;

pub const POP_ASN: Asn = Asn(64_512);

pub fn transit_asn(index: usize) -> Asn {
    Asn(POP_ASN.0 + 1 + index as u32)
}

/// For a node that is an AS of its own: a host with several transits, a route server or a guest.
pub fn stub_asn(node: NodeId) -> Asn {
    Asn(4_200_000_000 + node.0 as u32)
}

pub fn mac(segment: SegmentId, end: usize) -> Mac {
    const LOCALLY_ADMINISTERED: u8 = 0x02;
    let [_, high, middle, low] = (segment.0 as u32).to_be_bytes();
    Mac([LOCALLY_ADMINISTERED, 0, high, middle, low, end as u8 + 1])
}

/// They rise with the node's id, and so do router ids.
pub fn loopback(node: NodeId) -> Addresses {
    host(subnets(Ipv4Addr::new(198, 18, 128, 0), 17, 0xff00, 0), node.0 + 1)
}

/// The subnets of the `index`th long-haul link.
pub fn link(index: usize) -> Subnets {
    subnets(Ipv4Addr::new(198, 19, 0, 0), 31, 0xff01, index)
}

/// A /31 has just its two hosts, but the first address of an IPv6 subnet means "any router".
pub fn link_end(link: Subnets, end: usize) -> Addresses {
    Addresses { v4: host(link, end).v4, v6: host(link, end + 1).v6 }
}

/// The subnets of the `index`th PoP.
pub fn lan(index: usize) -> Subnets {
    subnets(Ipv4Addr::new(198, 18, 0, 0), 26, 0xff02, index)
}

pub fn lan_router(lan: Subnets) -> Addresses {
    host(lan, 1)
}

pub fn lan_unicast(lan: Subnets) -> Addresses {
    host(lan, 2)
}

/// Servers count from 1, so that `lhr-3` ends in 13.
pub fn lan_server(lan: Subnets, number: usize) -> Addresses {
    host(lan, 10 + number)
}

/// The subnets of the `index`th exchange. They lie above the last node's loopback.
pub fn exchange(index: usize) -> Subnets {
    subnets(Ipv4Addr::new(198, 18, 224, 0), 25, 0xff03, index)
}

/// The route server is end 0.
pub fn exchange_end(exchange: Subnets, end: usize) -> Addresses {
    host(exchange, end + 1)
}

fn subnets(first_v4: Ipv4Addr, v4_length: u8, v6_group: u16, index: usize) -> Subnets {
    let v4 = Ipv4Addr::from_bits(first_v4.to_bits() + ((index as u32) << (32 - v4_length)));
    let v6 = Ipv6Addr::new(0x2001, 0xdb8, v6_group, index as u16, 0, 0, 0, 0);
    Subnets { v4: Ipv4Net::new_assert(v4, v4_length), v6: Ipv6Net::new_assert(v6, 64) }
}

fn host(subnets: Subnets, offset: usize) -> Addresses {
    Addresses {
        v4: Ipv4Addr::from_bits(subnets.v4.network().to_bits() + offset as u32),
        v6: Ipv6Addr::from_bits(subnets.v6.network().to_bits() + offset as u128),
    }
}

/// "This network", loopback, link-local and multicast addresses, which no router forwards as unicast.
const UNROUTABLE: [&str; 7] =
    ["0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/8", "fe80::/9", "ff00::/8"];

pub fn built_in(nets: &[&str]) -> impl Iterator<Item = IpNet> {
    nets.iter().filter_map(|net| net.parse().ok())
}

pub fn overlap(one: IpNet, other: IpNet) -> bool {
    one.contains(&other) || other.contains(&one)
}

/// A net that the lab's routers can carry beside their own.
pub fn routable(value: Value) -> Option<IpNet> {
    let net: IpNet = value.convert("a net, such as `192.0.2.0/24`", |text| text.parse().ok())?;
    let flaw = if net != net.trunc() {
        format!("has host bits set; did you mean `{}`?", net.trunc())
    } else if let Some(other) = built_in(&UNROUTABLE).find(|&other| overlap(net, other)) {
        format!("overlaps {other}, which cannot be routed")
    } else if let Some(other) = INFRASTRUCTURE.into_iter().find(|&other| overlap(net, other)) {
        format!("overlaps {other}, from which the lab numbers its own nodes and links")
    } else {
        return Some(net);
    };
    value.reject(format_args!("`{net}` {flaw}"))
}
