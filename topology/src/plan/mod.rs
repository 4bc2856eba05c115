//! The Plan: every node, address, ASN and delay of a lab, with nothing left to derive.
//!
//! It keeps four things apart, since real networks vary each alone: [`Segment`]s, the BGP
//! [`Session`]s over them, named [`Prefix`]es, and [`Service`]s.

mod community;
mod ids;
mod pace;
mod part;
mod prefix;
mod segment;
mod session;
mod transit;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Index;

use edgelab_base::{Name, SERVICE_DOMAIN};
use serde::{Deserialize, Serialize};

use crate::demand::Capacity;
use crate::dns;
use crate::fault::Link;
use crate::guest::Guest;

pub use crate::database::{Hyperdrive, Postgres};
pub use crate::edge::{Balance, Edge, Steering, Tls};
pub use crate::service::{HealthCheck, Program, Service};
pub use crate::storage::{Limits, Storage};
pub use community::{BadCommunity, Community};
pub use ids::{Addresses, Asn, Mac, NodeId, SegmentId, Subnets};
pub use pace::{Damping, Pace, Paces};
pub use part::Part;
pub use prefix::{Announcement, Authorisation, Prefix, Roa};
pub use segment::{End, Line, Medium, Port, Queueing, Segment};
pub use session::{
    BACKBONE_LAN_LOCAL_PREF, BACKBONE_SERVICE_LOCAL_PREF, Bfd, DEFAULT_LOCAL_PREF, Relation, Session, Speaker,
};
pub use transit::{CommunityAction, Daemon, Export, Neighbours, Transit};

/// The version of the Plan's JSON form.
pub const VERSION: u32 = 1;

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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exchanges: Vec<Exchange>,
    /// How the lab's resolver steers clients, if names do not simply resolve to the first prefix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dns: Option<dns::Steering>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub storage: Storage,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hyperdrive: Vec<Hyperdrive>,
    /// Links that fail together, as those in one cable do.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub link_groups: BTreeMap<Name, Vec<Link>>,
}

/// A field that a file does not use stays out of the JSON.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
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
    /// carries them, as a PoP's LAN does. `None` only for the wire. Nobody announces a route server's.
    pub addresses: Option<Addresses>,
    /// A file of the user's own BIRD configuration: its path as written, relative to the topology file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bird: Option<String>,
    /// A client's, if the file states one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub demand: Option<f64>,
}

/// What a node is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Role {
    Client,
    TransitRouter {
        transit: Name,
    },
    PopRouter {
        pop: Name,
    },
    Server {
        pop: Name,
    },
    RouteServer {
        exchange: Name,
    },
    Core,
    Origin {
        hosts: Vec<String>,
        worker: Option<String>,
        /// With this, it runs no Worker.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        postgres: Option<Box<Postgres>>,
    },
    Guest(Box<Guest>),
    Wire,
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub capacity: Capacity,
}

/// An Internet exchange: a shared segment, on which each member has a session with the route server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub name: Name,
    /// It has the exchange's name.
    pub route_server: NodeId,
    /// Routers of PoPs and transits.
    pub members: Vec<NodeId>,
    /// Its ends are the route server, then the members in order.
    pub segment: SegmentId,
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

    /// Whether it stands on an Internet, for whose other ASes its last node then stands.
    pub fn has_internet(&self) -> bool {
        self.nodes.last().is_some_and(|node| node.role != Role::Wire)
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

    /// The sessions in which `node` speaks. A node with any runs its [daemon](Self::daemon).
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
