//! The Plan: every node, address, ASN and delay of a lab, with nothing left to derive.
//!
//! It keeps four things apart, since real networks vary each alone: [`Segment`]s, the BGP
//! [`Session`]s over them, named [`Prefix`]es, and [`Service`]s.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::{Deref, Index};
use std::time::Duration;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use serde::{Deserialize, Serialize};

use crate::guest::Guest;

pub use crate::edge::{Edge, Steering, Tls};

/// The version of the Plan's JSON form.
pub const VERSION: u32 = 1;

/// Every name under this domain resolves to the service address.
pub const SERVICE_DOMAIN: &str = "edge.test";

/// A whole lab.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub version: u32,
    pub name: Name,
    pub nodes: Vec<Node>,
    pub segments: Vec<Segment>,
    pub sessions: Vec<Session>,
    /// The first is the one that names resolve to.
    pub prefixes: Vec<Prefix>,
    pub services: Vec<Service>,
    pub transits: Vec<Transit>,
    pub pops: Vec<Pop>,
    pub edge: Edge,
}

/// A name that is safe as it stands in a path, a host name and a config:
/// lower-case letters, digits and inner hyphens.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

/// Why some text is not a [`Name`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a name: use up to {max} letters, digits and inner hyphens", max = Name::MAX_LEN)]
pub struct BadName(pub String);

impl Name {
    /// The length of a DNS label, since a node's name is its host name.
    pub const MAX_LEN: usize = 63;
}

impl TryFrom<String> for Name {
    type Error = BadName;

    fn try_from(text: String) -> Result<Self, BadName> {
        let fits = (1..=Self::MAX_LEN).contains(&text.len())
            && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
            && !text.starts_with('-')
            && !text.ends_with('-');
        if fits { Ok(Self(text.to_ascii_lowercase())) } else { Err(BadName(text)) }
    }
}

impl std::str::FromStr for Name {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        text.to_owned().try_into()
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An index into [`Plan::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub usize);

/// An index into [`Plan::segments`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SegmentId(pub usize);

/// An autonomous system number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Asn(pub u32);

/// An Ethernet address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mac(pub [u8; 6]);

/// One address in each family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Addresses {
    pub v4: Ipv4Addr,
    pub v6: Ipv6Addr,
}

impl Addresses {
    pub fn both(self) -> [IpAddr; 2] {
        [self.v4.into(), self.v6.into()]
    }
}

/// One subnet in each family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subnets {
    pub v4: Ipv4Net,
    pub v6: Ipv6Net,
}

/// A point on Earth, with what is known about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub lat: f64,
    pub lon: f64,
    /// The upper-case IATA code of the place, or of the nearest known city.
    pub code: String,
    pub city: String,
    /// ISO 3166-1 alpha-2.
    pub country: String,
    /// An IANA time zone.
    pub timezone: String,
}

/// One network namespace, or one container.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub name: Name,
    pub role: Role,
    /// `None` only for the wire, which is everywhere.
    pub place: Option<Place>,
    /// The AS that the node is in. A single-homed host is in its transit's. `None` only for the wire.
    pub asn: Option<Asn>,
    /// The addresses that reach the node from anywhere in the lab, and that it sends from.
    /// The IPv4 one is its BGP router id. They are on its loopback, unless one of its segments
    /// carries them, as a PoP's LAN does. `None` only for the wire.
    pub addresses: Option<Addresses>,
}

/// What a node is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Role {
    Client,
    TransitRouter { transit: Name },
    PopRouter { pop: Name },
    Server { pop: Name },
    Core,
    Origin { hosts: Vec<String>, worker: Option<String> },
    Guest(Box<Guest>),
    Wire,
}

/// One broadcast domain, with a subnet in each family.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    pub medium: Medium,
    pub subnets: Subnets,
    pub mtu: u32,
    pub ends: Vec<End>,
}

/// What joins a segment's ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Medium {
    /// Two ends, each a veth to the wire, which passes frames between them.
    LongHaul(Line),
    /// The first end is a bridge, and each other end is a veth to one of its ports.
    Bridge,
}

/// The physics of a long-haul link.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// Each direction takes half.
    pub rtt: Duration,
    /// Each frame's one-way delay varies uniformly by up to this much either way, without reordering.
    pub jitter: Duration,
    /// The share of frames lost in each direction, from 0 to 1.
    pub loss: f64,
    pub bits_per_second: u64,
}

/// A node's attachment to a segment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub node: NodeId,
    pub interface: String,
    pub mac: Mac,
    pub addresses: Addresses,
    /// The other end of the interface's veth, in the wire or on the bridge. `None` for a bridge itself.
    pub port: Option<Port>,
}

/// An interface with no address, which only passes frames on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub node: NodeId,
    pub interface: String,
}

/// A BGP session between two ends of one segment. It runs over IPv4 and carries both families.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub segment: SegmentId,
    /// The first connects, and the second waits for it.
    pub speakers: [Speaker; 2],
    pub hold_time: Duration,
    pub bfd: Option<Bfd>,
}

/// One side of a session, with the policy that it applies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Speaker {
    pub node: NodeId,
    /// What the other side is to this one.
    pub neighbour_is: Relation,
    /// Given to routes learnt over the session. `None` inside an AS, where they keep what they have.
    pub local_pref: Option<u32>,
    /// How many extra times this side puts its ASN on the routes that it sends.
    pub prepend: u8,
}

/// What one BGP speaker is to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Relation {
    Customer,
    Peer,
    Provider,
    /// In the same AS: another site of a transit, or a PoP's router and its server.
    Internal,
}

impl Relation {
    /// What this speaker is to the other, if the other is `self` to it.
    pub fn inverse(self) -> Self {
        match self {
            Self::Customer => Self::Provider,
            Self::Provider => Self::Customer,
            same => same,
        }
    }
}

/// Bidirectional Forwarding Detection: a session falls after `multiplier` silent intervals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bfd {
    pub interval: Duration,
    pub multiplier: u8,
}

/// Address space that PoPs announce. A catchment belongs to a prefix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prefix {
    pub name: Name,
    /// At most one in each family.
    pub nets: Vec<IpNet>,
    pub announcements: Vec<Announcement>,
}

/// Who announces a prefix, to whom, and how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Announcement {
    pub pop: Name,
    /// The routers that hear it.
    pub to: Vec<NodeId>,
    /// Extra copies of the PoP's ASN, on top of the session's.
    pub prepend: u8,
}

/// Something that every server runs on the service addresses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Service {
    pub name: Name,
    pub program: Program,
    pub tcp: Vec<u16>,
    pub udp: Vec<u16>,
    pub health: HealthCheck,
}

/// What answers on a service's ports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Program {
    /// The built-in runtime: HTTP on 80 and 443, and an echo on UDP 7.
    Workers,
}

/// How a server learns that a service works.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum HealthCheck {
    /// A plain HTTP GET that must answer 200.
    Http { port: u16, path: String },
}

/// A transit network: one AS with a router at each site.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transit {
    pub name: Name,
    pub asn: Asn,
    pub routers: Vec<NodeId>,
    /// Whether its routers tell each other every exit, or only their best.
    pub add_paths: bool,
}

/// A point of presence: a router, and servers on its LAN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pop {
    pub name: Name,
    pub router: NodeId,
    pub servers: Vec<NodeId>,
    /// Its ends are the router's bridge, then the servers in order.
    pub lan: SegmentId,
    /// Service addresses that reach this PoP and no other.
    pub unicast: Addresses,
    /// Each server's share of the buckets, in the order of `servers`.
    pub weights: Vec<u16>,
    /// With fewer healthy servers than this, the PoP prepends.
    pub min_healthy: usize,
}

impl Index<NodeId> for Plan {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl Index<SegmentId> for Plan {
    type Output = Segment;

    fn index(&self, id: SegmentId) -> &Segment {
        &self.segments[id.0]
    }
}

impl Segment {
    /// The end that `node` has on this segment.
    pub fn end(&self, node: NodeId) -> Option<&End> {
        self.ends.iter().find(|end| end.node == node)
    }
}

impl Prefix {
    /// The service addresses: the first host of each net.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.nets.iter().map(|net| match net.network() {
            IpAddr::V4(network) => Ipv4Addr::from_bits(network.to_bits() + 1).into(),
            IpAddr::V6(network) => Ipv6Addr::from_bits(network.to_bits() + 1).into(),
        })
    }
}

impl Plan {
    /// Every node, with its id.
    pub fn each_node(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index), node))
    }

    /// Every segment, with its id.
    pub fn each_segment(&self) -> impl Iterator<Item = (SegmentId, &Segment)> {
        self.segments.iter().enumerate().map(|(index, segment)| (SegmentId(index), segment))
    }

    /// The clients, in the file's order.
    pub fn clients(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.each_node().filter(|(_, node)| node.role == Role::Client)
    }

    /// How many times less often than in a small lab the nodes do their routine work. Hundreds of
    /// them at the usual pace would fill the machine while nothing happens.
    pub fn slowdown(&self) -> u32 {
        const NODES_AT_FULL_PACE: usize = 100;
        self.nodes.len().div_ceil(NODES_AT_FULL_PACE) as u32
    }

    pub fn find_node(&self, name: &str) -> Option<NodeId> {
        self.nodes.iter().position(|node| node.name.eq_ignore_ascii_case(name)).map(NodeId)
    }

    /// The PoP that a router or a server belongs to.
    pub fn pop_of(&self, node: NodeId) -> Option<&Pop> {
        match &self[node].role {
            Role::PopRouter { pop } | Role::Server { pop } => self.pops.iter().find(|p| p.name == *pop),
            _ => None,
        }
    }

    /// The sessions in which `node` speaks. A node with any runs BIRD.
    pub fn sessions_of(&self, node: NodeId) -> impl Iterator<Item = &Session> {
        self.sessions.iter().filter(move |session| session.speakers.iter().any(|s| s.node == node))
    }

    /// The link of each single-homed host, with the host's end and its router's. It carries no session.
    pub fn access_links(&self) -> impl Iterator<Item = (SegmentId, &End, &End)> {
        self.each_segment().filter_map(|(id, segment)| {
            let [host, router] = &segment.ends[..] else { return None };
            let is_host =
                matches!(self[host.node].role, Role::Client | Role::Core | Role::Origin { .. } | Role::Guest(_));
            (is_host && self[host.node].asn == self[router.node].asn).then_some((id, host, router))
        })
    }

    /// The addresses that every server of `pop` answers on: those of each prefix that the PoP
    /// announces, then its unicast ones.
    pub fn service_addresses(&self, pop: &Pop) -> Vec<IpAddr> {
        let announced = |prefix: &&Prefix| prefix.announcements.iter().any(|a| a.pop == pop.name);
        self.prefixes.iter().filter(announced).flat_map(Prefix::addresses).chain(pop.unicast.both()).collect()
    }

    /// The addresses of a host name inside the lab: an origin's host, a name under
    /// [`SERVICE_DOMAIN`], or a node's name. Empty for any other name.
    pub fn resolve(&self, host: &str) -> Vec<IpAddr> {
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        let origin = |node: &&Node| matches!(&node.role, Role::Origin { hosts, .. } if hosts.contains(&host));
        let node = self.nodes.iter().find(origin).or_else(|| self.find_node(&host).map(|id| &self[id]));
        if let Some(node) = node {
            node.addresses.iter().flat_map(|addresses| addresses.both()).collect()
        } else if host.strip_suffix(SERVICE_DOMAIN).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')) {
            self.prefixes.iter().take(1).flat_map(Prefix::addresses).collect()
        } else {
            Vec::new()
        }
    }
}
