//! What a fault hits, and the servers, links and sessions that this stands for.

use std::collections::BTreeSet;
use std::fmt;

use edgelab_base::suggest::did_you_mean;
use edgelab_base::{Name, units};
use serde::{Deserialize, Serialize};

use super::link::{links_of, list_links};
use super::party::node;
use super::value::Value;
use super::{BadFault, Direction, Link, OneWay, Party, Route, VERBS};
use crate::plan::{NodeId, Plan, Role};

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
    OneWay(OneWay),
    /// One of the Plan's groups of links.
    Group(Name),
    /// All that is at the place with this IATA code, in lower case.
    Place(String),
    /// An exchange, by its route server.
    Exchange(NodeId),
    /// A transit, or one of its routers.
    Transit(Party),
    /// The BGP sessions between two neighbours. The first is the one that acts.
    Sessions(Party, Party),
    /// A prefix, as some routers announce it.
    Route(Route),
    Client(NodeId),
    /// This share of all users.
    Users(f64),
}

/// The kinds of [`Target`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pop,
    Server,
    Link,
    OneWay,
    Group,
    Place,
    Transit,
    Exchange,
    Sessions,
    Core,
    Database,
    Prefix,
    Client,
    Users,
}

impl Kind {
    pub(super) const ALL: [Self; 14] = {
        use Kind::*;
        [Pop, Server, Link, OneWay, Group, Place, Transit, Exchange, Sessions, Core, Database, Prefix, Client, Users]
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
            Self::OneWay => "one direction",
            Self::Group => "a group of links",
            Self::Place => "a place",
            Self::Transit => "a transit",
            Self::Exchange => "an exchange",
            Self::Sessions => "two neighbours",
            Self::Core => "the core",
            Self::Database => "a database",
            Self::Prefix => "a prefix",
            Self::Client => "a client",
            Self::Users => "a share of all users",
        })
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
            Self::OneWay(_) => Kind::OneWay,
            Self::Group(_) => Kind::Group,
            Self::Place(_) => Kind::Place,
            Self::Exchange(_) => Kind::Exchange,
            Self::Transit(_) => Kind::Transit,
            Self::Sessions(..) => Kind::Sessions,
            Self::Route(_) => Kind::Prefix,
            Self::Client(_) => Kind::Client,
            Self::Users(_) => Kind::Users,
        }
    }

    /// Reads the name of a PoP, a server, the core, a database, a transit, an exchange or a client, or of a link
    /// as its two nodes, or a share of all users.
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
        if text.ends_with('%') {
            let share = units::percentage(text).filter(|&share| share > 0.0).map(Self::Users);
            return share
                .ok_or_else(|| BadFault(format!("a share of all users is above 0% and up to 100%, not `{text}`")));
        }
        if is_transit(text) {
            return Party::parse(text, plan).map(Self::Transit);
        }
        let id = node(text, plan).map_err(|unknown| {
            let mut meant = [Self::parse_group(text, plan), Self::parse_place(text, plan)].into_iter().flatten();
            let hint =
                |it: Self| BadFault(format!("`{text}` is {}, which is written `{}`", it.kind(), it.describe(plan)));
            meant.next().map_or(unknown, hint)
        })?;
        match &plan[id].role {
            Role::PopRouter { pop } => Ok(Self::Pop(pop.clone())),
            Role::Server { .. } => Ok(Self::Server(id)),
            Role::Core => Ok(Self::Core(id)),
            Role::Origin { postgres: Some(_), .. } => Ok(Self::Database(id)),
            Role::TransitRouter { .. } => Ok(Self::Transit(Party::Router(id))),
            Role::RouteServer { .. } => Ok(Self::Exchange(id)),
            Role::Client => Ok(Self::Client(id)),
            _ => Err(BadFault(format!("`{text}` is not a PoP, a server or a link{}", list_links(plan, id)))),
        }
    }

    /// Reads a target that begins with a keyword, and gives the words that follow it. `None` if there is no keyword.
    pub(super) fn parse_phrase<'w>(
        words: &'w [&'w str],
        plan: &Plan,
    ) -> Option<Result<(Self, &'w [&'w str]), BadFault>> {
        let read = match words {
            ["from" | "to", ..] => OneWay::parse(words, plan).map(|(one_way, rest)| (Self::OneWay(one_way), rest)),
            ["group", name, rest @ ..] => Self::parse_group(name, plan).map(|group| (group, rest)),
            ["place", code, rest @ ..] => Self::parse_place(code, plan).map(|place| (place, rest)),
            [keyword @ ("group" | "place")] => Err(BadFault(format!("`{keyword}` needs a name after it"))),
            _ => return None,
        };
        // A node can be called as a keyword is.
        (read.is_ok() || Self::parse(words[0], plan).is_err()).then_some(read)
    }

    fn parse_group(name: &str, plan: &Plan) -> Result<Self, BadFault> {
        let group = plan.link_groups.keys().find(|group| group.eq_ignore_ascii_case(name));
        group.cloned().map(Self::Group).ok_or_else(|| {
            let hint = did_you_mean(name, plan.link_groups.keys().map(|group| &**group));
            BadFault(format!("lab `{}` has no `{name}` among its `link_groups`{hint}", plan.name))
        })
    }

    fn parse_place(code: &str, plan: &Plan) -> Result<Self, BadFault> {
        let places = plan.nodes.iter().filter_map(|node| node.place.as_ref());
        let codes = BTreeSet::from_iter(places.map(|place| place.code.to_ascii_lowercase()));
        codes.get(code).cloned().map(Self::Place).ok_or_else(|| {
            let codes = Vec::from_iter(codes.iter().map(String::as_str)).join(", ");
            BadFault(format!("lab `{}` has nothing at `{code}`; its places are {codes}", plan.name))
        })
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
            Self::Client(id) => plan[*id].name.to_string(),
            Self::Users(share) => Value::Share(*share).to_string(),
            Self::Link(link) => link.describe(plan),
            Self::OneWay(one_way) => one_way.describe(plan),
            Self::Group(name) => format!("group {name}"),
            Self::Place(code) => format!("place {code}"),
            Self::Transit(party) => party.describe(plan),
            Self::Sessions(one, other) => format!("{}:{}", one.describe(plan), other.describe(plan)),
            Self::Route(route) => route.describe(plan),
        }
    }

    /// The end of a message that refuses this target: what the user may have meant.
    pub(super) fn hint(&self, plan: &Plan) -> String {
        match self {
            Self::Transit(Party::Router(node)) | Self::Client(node) => list_links(plan, *node),
            Self::OneWay(_) => {
                let verbs = VERBS.iter().filter(|verb| verb.targets.contains(&Kind::OneWay));
                format!("; these can be one-way: {}", Vec::from_iter(verbs.map(|verb| verb.word)).join(", "))
            }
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
            Self::Place(code) => nodes_at(plan, code, |role| {
                matches!(role, Role::Server { .. } | Role::Core | Role::Origin { postgres: Some(_), .. })
            }),
            _ => Vec::new(),
        }
    }

    /// The links that the target stands for: for a PoP, its uplinks.
    pub fn links(&self, plan: &Plan) -> Vec<Link> {
        match self {
            Self::Link(link) => vec![*link],
            Self::OneWay(one_way) => one_way.directions(plan).into_iter().map(Direction::link).collect(),
            Self::Group(name) => plan.link_groups.get(name).cloned().unwrap_or_default(),
            Self::Place(code) => {
                let links = nodes_at(plan, code, |_| true).into_iter().flat_map(|node| links_of(plan, node));
                BTreeSet::from_iter(links).into_iter().collect()
            }
            Self::Server(_) | Self::Route(_) | Self::Client(_) | Self::Users(_) => Vec::new(),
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

    /// Both directions of each of its links, unless it names one.
    pub fn directions(&self, plan: &Plan) -> Vec<Direction> {
        match self {
            Self::OneWay(one_way) => one_way.directions(plan),
            _ => self.links(plan).into_iter().flat_map(|link| link.directions(plan)).collect(),
        }
    }

    /// The routers of a target that is a whole PoP, transit, exchange or place.
    pub fn routers(&self, plan: &Plan) -> Vec<NodeId> {
        match self {
            Self::Exchange(server) => vec![*server],
            Self::Transit(party) => party.routers(plan),
            Self::Place(code) => nodes_at(plan, code, |role| {
                matches!(role, Role::PopRouter { .. } | Role::TransitRouter { .. } | Role::RouteServer { .. })
            }),
            _ => self.router(plan).into_iter().collect(),
        }
    }

    /// The BGP sessions that the target stands for, each as the router that acts and its neighbour.
    /// Those inside a PoP or a transit are not among them.
    pub fn sessions(&self, plan: &Plan) -> Vec<(NodeId, NodeId)> {
        match self {
            Self::Sessions(one, other) => one.sessions(Some(other), plan),
            Self::Route(route) => route.sessions(plan),
            Self::Link(_) | Self::Group(_) => {
                let ends = self.links(plan).into_iter().map(|link| link.ends(plan).map(Party::Router));
                ends.flat_map(|[one, other]| one.sessions(Some(&other), plan)).collect()
            }
            _ => self.routers(plan).into_iter().flat_map(|router| Party::Router(router).sessions(None, plan)).collect(),
        }
    }
}

fn nodes_at(plan: &Plan, code: &str, is_wanted: fn(&Role) -> bool) -> Vec<NodeId> {
    let there =
        plan.each_node().filter(|(_, node)| node.place.as_ref().is_some_and(|it| it.code.eq_ignore_ascii_case(code)));
    there.filter(|(_, node)| is_wanted(&node.role)).map(|(id, _)| id).collect()
}
