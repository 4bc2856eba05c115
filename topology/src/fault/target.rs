//! What a fault hits, and the servers, links and sessions that this stands for.

use edgelab_base::Name;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::party::node;
use super::{BadFault, Party, Route};
use crate::plan::{Medium, NodeId, Plan, Role, SegmentId};

/// What a fault hits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Target {
    Pop(Name),
    Server(NodeId),
    Core(NodeId),
    /// A PostgreSQL origin.
    Database(NodeId),
    Link(Link),
    /// An exchange, by its route server.
    Exchange(NodeId),
    /// A transit, or one of its routers.
    Transit(Party),
    /// The BGP sessions between two neighbours. The first is the one that acts.
    Sessions(Party, Party),
    /// A prefix, as some routers announce it.
    Route(Route),
}

/// A line through the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Link {
    LongHaul(SegmentId),
    /// From a member of an exchange to the exchange's switch.
    Port(SegmentId, NodeId),
}

/// The kinds of [`Target`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pop,
    Server,
    Link,
    Transit,
    Exchange,
    Sessions,
    Core,
    Database,
    Prefix,
}

impl Kind {
    pub(super) const ALL: [Self; 9] = {
        use Kind::*;
        [Pop, Server, Link, Transit, Exchange, Sessions, Core, Database, Prefix]
    };

    /// Such as "a PoP, a server or the core".
    pub fn list(kinds: &[Self]) -> String {
        let mut names: Vec<String> = kinds.iter().map(Self::to_string).collect();
        let last = names.pop().unwrap_or_default();
        if names.is_empty() { last } else { format!("{} or {last}", names.join(", ")) }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Pop => "a PoP",
            Self::Server => "a server",
            Self::Link => "a link",
            Self::Transit => "a transit",
            Self::Exchange => "an exchange",
            Self::Sessions => "two neighbours",
            Self::Core => "the core",
            Self::Database => "a database",
            Self::Prefix => "a prefix",
        })
    }
}

impl Link {
    /// Those that a frame may pass between two nodes of a segment: a long-haul link, or their ports on an exchange.
    pub fn between(segment: SegmentId, [one, other]: [NodeId; 2]) -> [Self; 3] {
        [Self::LongHaul(segment), Self::Port(segment, one), Self::Port(segment, other)]
    }

    /// The two nodes that name it.
    pub fn ends(self, plan: &Plan) -> [NodeId; 2] {
        match self {
            Self::LongHaul(id) => [plan[id].ends[0].node, plan[id].ends[1].node],
            Self::Port(exchange, member) => [member, plan[exchange].ends[0].node],
        }
    }

    pub fn describe(self, plan: &Plan) -> String {
        self.ends(plan).map(|end| &*plan[end].name).join(":")
    }
}

impl Target {
    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::Pop(_) => Kind::Pop,
            Self::Server(_) => Kind::Server,
            Self::Core(_) => Kind::Core,
            Self::Database(_) => Kind::Database,
            Self::Link(_) => Kind::Link,
            Self::Exchange(_) => Kind::Exchange,
            Self::Transit(_) => Kind::Transit,
            Self::Sessions(..) => Kind::Sessions,
            Self::Route(_) => Kind::Prefix,
        }
    }

    /// Reads the name of a PoP, a server, the core, a database, a transit or an exchange, or of a link
    /// as its two nodes.
    pub fn parse(text: &str, plan: &Plan) -> Result<Self, BadFault> {
        let is_transit = |name: &str| plan.transits.iter().any(|transit| transit.name.eq_ignore_ascii_case(name));
        if let Some((a, b)) = text.split_once(':') {
            if is_transit(a) || is_transit(b) {
                return Self::parse_sessions(text, plan);
            }
            let (one, other) = (node(a, plan)?, node(b, plan)?);
            let joins = |link: &Link| [[one, other], [other, one]].contains(&link.ends(plan));
            let link = links_of(plan, one).find(joins).map(Self::Link);
            return link.ok_or_else(|| BadFault(format!("no link joins `{a}` and `{b}`{}", list_links(plan, one))));
        }
        if is_transit(text) {
            return Party::parse(text, plan).map(Self::Transit);
        }
        let id = node(text, plan)?;
        match &plan[id].role {
            Role::PopRouter { pop } => Ok(Self::Pop(pop.clone())),
            Role::Server { .. } => Ok(Self::Server(id)),
            Role::Core => Ok(Self::Core(id)),
            Role::Origin { postgres: Some(_), .. } => Ok(Self::Database(id)),
            Role::TransitRouter { .. } => Ok(Self::Transit(Party::Router(id))),
            Role::RouteServer { .. } => Ok(Self::Exchange(id)),
            _ => Err(BadFault(format!("`{text}` is not a PoP, a server or a link{}", list_links(plan, id)))),
        }
    }

    /// Reads two neighbours, such as `lhr:atlantic`.
    pub(super) fn parse_sessions(text: &str, plan: &Plan) -> Result<Self, BadFault> {
        let (a, b) = text.split_once(':').unwrap_or((text, ""));
        let (one, other) = (Party::parse(a, plan)?, Party::parse(b, plan)?);
        one.check_is_ours(plan)?;
        one.check_meets(&other, plan)?;
        Ok(Self::Sessions(one, other))
    }

    pub fn describe(&self, plan: &Plan) -> String {
        match self {
            Self::Pop(name) => name.to_string(),
            Self::Server(id) | Self::Core(id) | Self::Database(id) | Self::Exchange(id) => plan[*id].name.to_string(),
            Self::Link(link) => link.describe(plan),
            Self::Transit(party) => party.describe(plan),
            Self::Sessions(one, other) => format!("{}:{}", one.describe(plan), other.describe(plan)),
            Self::Route(route) => route.describe(plan),
        }
    }

    /// The end of a message that refuses this target: what the user may have meant.
    pub(super) fn hint(&self, plan: &Plan) -> String {
        match self {
            Self::Transit(Party::Router(router)) => list_links(plan, *router),
            Self::Sessions(one, other) => {
                one.sessions(Some(other), plan).first().map(|&(node, _)| list_links(plan, node)).unwrap_or_default()
            }
            _ => String::new(),
        }
    }

    /// The target's router, if it is a PoP.
    pub fn router(&self, plan: &Plan) -> Option<NodeId> {
        if let Self::Pop(name) = self { plan.find_node(name) } else { None }
    }

    /// The servers that the target stands for, or the core or the database that it is.
    pub fn hosts(&self, plan: &Plan) -> Vec<NodeId> {
        match self {
            Self::Pop(name) => plan.pops.iter().filter(|p| p.name == *name).flat_map(|p| p.servers.clone()).collect(),
            Self::Server(id) | Self::Core(id) | Self::Database(id) => vec![*id],
            _ => Vec::new(),
        }
    }

    /// The links that the target stands for: for a PoP, its uplinks.
    pub fn links(&self, plan: &Plan) -> Vec<Link> {
        match self {
            Self::Link(link) => vec![*link],
            Self::Server(_) | Self::Route(_) => Vec::new(),
            Self::Core(host) | Self::Database(host) => links_of(plan, *host).collect(),
            Self::Pop(_) | Self::Exchange(_) | Self::Transit(_) => {
                self.routers(plan).into_iter().flat_map(|router| links_of(plan, router)).collect()
            }
            Self::Sessions(..) => {
                let between = |(router, neighbour)| {
                    links_of(plan, router).filter(move |link| link.ends(plan).contains(&neighbour))
                };
                self.sessions(plan).into_iter().flat_map(between).collect()
            }
        }
    }

    /// The routers of a target that is a whole PoP, transit or exchange.
    pub fn routers(&self, plan: &Plan) -> Vec<NodeId> {
        match self {
            Self::Exchange(server) => vec![*server],
            Self::Transit(party) => party.routers(plan),
            _ => self.router(plan).into_iter().collect(),
        }
    }

    /// The BGP sessions that the target stands for, each as the router that acts and its neighbour.
    /// Those inside a PoP or a transit are not among them.
    pub fn sessions(&self, plan: &Plan) -> Vec<(NodeId, NodeId)> {
        match self {
            Self::Sessions(one, other) => one.sessions(Some(other), plan),
            Self::Route(route) => route.sessions(plan),
            Self::Link(link) => {
                let [one, other] = link.ends(plan).map(Party::Router);
                one.sessions(Some(&other), plan)
            }
            _ => self.routers(plan).into_iter().flat_map(|router| Party::Router(router).sessions(None, plan)).collect(),
        }
    }
}

/// The links that bear a node's name. For a route server, they are its members' ports.
fn links_of(plan: &Plan, node: NodeId) -> impl Iterator<Item = Link> {
    plan.each_segment().filter(move |(_, segment)| segment.end(node).is_some()).flat_map(move |(id, segment)| {
        match segment.medium {
            Medium::LongHaul(_) => vec![Link::LongHaul(id)],
            Medium::Exchange(_) => {
                let members = segment.ends[1..].iter().map(|end| end.node);
                let own = members.filter(|&member| member == node || segment.ends[0].node == node);
                own.map(|member| Link::Port(id, member)).collect()
            }
            Medium::Bridge => Vec::new(),
        }
    })
}

fn list_links(plan: &Plan, node: NodeId) -> String {
    let links: Vec<String> = links_of(plan, node).map(|link| link.describe(plan)).collect();
    if links.is_empty() { String::new() } else { format!("; `{}` has the links {}", plan[node].name, links.join(", ")) }
}
