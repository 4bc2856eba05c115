//! What can happen in a lab, and the text that `events.jsonl` has for it.

use std::fmt::{self, Display};
use std::net::IpAddr;
use std::str::FromStr;

use edgelab_base::Name;
use edgelab_topology::service::Family;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::message::LinkTrouble;

/// A row is `Variant { fields } = "kind", "detail";`. The one template of the detail both writes and reads it.
macro_rules! events {
    ($($(#[$doc:meta])* $name:ident $({ $($field:ident: $type:ty),* })? = $kind:literal, $detail:literal;)*) => {
        /// What happened. In JSON it is two fields of text, `kind` and `detail`.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(from = "Text", into = "Text")]
        pub enum What {
            $($(#[$doc])* $name $({ $($field: $type),* })?,)*
            /// A stored event that fits no row, such as one of another version of edgelab. It is kept as it is.
            Unknown { kind: String, detail: String },
        }

        impl What {
    /// A PoP has begun to shed load in this way, or has stopped.
    pub fn shedding(reaction: Option<edgelab_topology::demand::Reaction>) -> Self {
        reaction.map_or(Self::SheddingEnded, |reaction| Self::Shedding { reaction: reaction.to_string() })
    }

            /// Lower-case words joined by hyphens, such as `bfd-down`.
            pub fn kind(&self) -> &str {
                match self {
                    $(Self::$name { .. } => $kind,)*
                    Self::Unknown { kind, .. } => kind,
                }
            }

            pub fn detail(&self) -> String {
                match self {
                    $(Self::$name $({ $($field),* })? => format!($detail),)*
                    Self::Unknown { detail, .. } => detail.clone(),
                }
            }
        }

        impl From<Text> for What {
            fn from(Text { kind, detail }: Text) -> Self {
                let rows: &[(&str, &str, fn(&mut Fields) -> Option<Self>)] =
                    &[$(($kind, $detail, |_fields| Some(Self::$name $({ $($field: _fields.next()?),* })?)),)*];
                let read = rows.iter().filter(|row| row.0 == kind).find_map(|&(_, template, read)| {
                    read(&mut Fields { template, text: &detail }).filter(|what| what.detail() == detail)
                });
                read.unwrap_or(Self::Unknown { kind, detail })
            }
        }

        #[cfg(test)]
        pub(super) fn one_of_each(random: &mut impl rand::Rng) -> Vec<What> {
            vec![$(What::$name $({ $($field: super::tests::Arbitrary::draw(random)),* })?),*]
        }
    };
}

events! {
    // An experiment's steps.
    Fault { step: String } = "fault", "{step}";
    FaultApplied { step: String } = "fault-applied", "{step}";
    Deploy { step: String } = "deploy", "{step}";

    // Routers.
    BfdUp { neighbour: Name } = "bfd-up", "{neighbour}";
    BfdDown { neighbour: Name } = "bfd-down", "{neighbour}";
    SessionUp { neighbour: Name } = "session-up", "{neighbour}";
    SessionDown { neighbour: Name, reason: String } = "session-down", "{neighbour}: {reason}";
    /// A link's own settings ended the session with this neighbour. The run adds it, from what the wire saw.
    EndedByLink { neighbour: Name, cause: LinkTrouble } = "ended-by-link", "{neighbour}: {cause}";
    OspfUp { neighbour: Name } = "ospf-up", "{neighbour}";
    OspfDown { neighbour: Name } = "ospf-down", "{neighbour}";
    /// The kernel's route to another of the transit's sites changed.
    IgpRoute { site: Name, via: Name } = "igp-route", "{site} via {via}";
    IgpRouteWithdrawn { site: Name } = "igp-route", "{site} withdrawn";
    /// By a fault.
    RoutingStopped = "routing-stopped", "";
    RoutingStarted = "routing-started", "";
    /// Graceful restart: a session has fallen, and the router goes on using its routes.
    StaleKept { neighbour: Name } = "stale-kept", "{neighbour}";
    StaleEnded { neighbour: Name, reason: String } = "stale-ended", "{neighbour}: {reason}";
    /// Graceful restart in FRR: BFD has fallen, and the router keeps the session.
    BfdIgnored { neighbour: Name } = "bfd-ignored", "{neighbour}";
    /// The kernel's route changed.
    Route { net: IpNet, via: List<Name> } = "route", "{net} via {via}";
    RouteWithdrawn { net: IpNet } = "route", "{net} withdrawn";
    /// FRR's best route changed, if only in its AS path.
    Path { net: IpNet, via: Name, path: AsPath } = "path", "{net} via {via}: {path}";
    PathOriginated { net: IpNet, path: AsPath } = "path", "{net} originated: {path}";
    PathWithdrawn { net: IpNet } = "path", "{net} withdrawn";
    Prepend { times: u8 } = "prepend", "{times}";
    PrependOn { times: u8, net: IpNet } = "prepend", "{times} more on {net}";
    /// A PoP does what its `overload` says, and later goes back.
    Shedding { reaction: String } = "shedding", "it {reaction}";
    SheddingEnded = "shedding-ended", "";
    FilterEdited = "filter", "edited";
    FilterReset = "filter", "reset";

    // Steering inside a PoP, and by DNS.
    Table { number: u64, shares: List<Share>, moving: usize } = "table", "table {number}: {shares}; {moving} with a second hop";
    /// For a table that only some of the PoP's addresses have.
    TableFor { number: u64, addresses: List<IpAddr>, shares: List<Share>, moving: usize } = "table", "table {number} for {addresses}: {shares}; {moving} with a second hop";
    Weight { server: Name, weight: u16 } = "weight", "{server} {weight}";
    CheckUp { pop: Unicast } = "check-up", "{pop}";
    CheckDown { pop: Unicast } = "check-down", "{pop}";
    DnsUp { pop: Unicast } = "dns-up", "{pop}";
    DnsDown { pop: Unicast } = "dns-down", "{pop}";
    DnsAnswer { pop: Unicast } = "dns-answer", "{pop}";

    // One service address of a server, when the others do not change with it.
    HealthyOn { address: IpAddr } = "healthy", "on {address}";
    UnhealthyOn { address: IpAddr, cause: String } = "unhealthy", "on {address}: {cause}";
    AnnouncedOn { address: IpAddr } = "announced", "on {address}";
    WithdrawnOn { address: IpAddr } = "withdrawn", "on {address}";
    LeftEcmpOn { address: IpAddr } = "left-ecmp", "on {address}";

    // Servers and processes. `service` is empty where the health is that of the Workers' serving process.
    Healthy { service: String } = "healthy", "{service}";
    Unhealthy { service: String } = "unhealthy", "{service}";
    Announced = "announced", "";
    Withdrawn = "withdrawn", "";
    LeftEcmp = "left-ecmp", "";
    Terminating = "terminating", "";
    /// A process ended or stuck unasked. The cause says which process, and how.
    Restart { cause: String } = "restart", "{cause}";
    ServiceRestarted { service: Name } = "service-restarted", "{service}";
    ServiceFailed { error: String } = "service-failed", "{error}";
    Quarantined { worker: String, version: u64 } = "quarantined", "{worker} {version}";

    // The log of deployments.
    Committed { version: u64, change: String } = "committed", "version {version}: {change}";
    Replicated { version: u64 } = "replicated", "version {version}";
    Live { version: u64 } = "live", "version {version}";
    ReplicaReady { version: u64 } = "replica-ready", "version {version}";
    LogAttached = "log-attached", "";
    LogDetached { reason: String } = "log-detached", "{reason}";
    LogRepaired { bytes: u64, version: u64 } = "log-repaired", "set aside {bytes} bytes after version {version}";
    LogRewound = "log-rewound", "";

    // Durable Objects.
    ObjectGranted { object: String, server: Name } = "object-granted", "{object} to {server}";
    ObjectReleased { object: String, server: Name } = "object-released", "{object} by {server}";
    ObjectFenced { object: String, server: Name } = "object-fenced", "{object} on {server}";
    LeaseExpired { server: Name } = "lease-expired", "{server}";
}

impl What {
    /// Whether packets now go another way.
    pub fn changes_forwarding(&self) -> bool {
        matches!(self, Self::Route { .. } | Self::RouteWithdrawn { .. } | Self::Table { .. } | Self::TableFor { .. })
            || self.is_igp_route()
    }

    pub fn is_igp_route(&self) -> bool {
        matches!(self, Self::IgpRoute { .. } | Self::IgpRouteWithdrawn { .. })
    }
}

#[derive(Serialize, Deserialize)]
struct Text {
    kind: String,
    detail: String,
}

impl From<What> for Text {
    fn from(what: What) -> Self {
        Self { kind: what.kind().into(), detail: what.detail() }
    }
}

/// What is left of a stored detail, and of its template.
struct Fields<'a> {
    template: &'a str,
    text: &'a str,
}

impl Fields<'_> {
    /// A field runs up to the words that follow it in the template. Free text can hold those words too, so the
    /// longest reading comes first.
    fn next<T: FromStr>(&mut self) -> Option<T> {
        let (before, rest) = self.template.split_once('{')?;
        self.template = rest.split_once('}')?.1;
        let (text, after) = (self.text.strip_prefix(before)?, self.template.split('{').next()?);
        let mut ends = [text.rfind(after), text.find(after)].into_iter().flatten();
        let (field, end) = ends.find_map(|end| Some((text[..end].parse().ok()?, end)))?;
        self.text = &text[end..];
        Some(field)
    }
}

/// Written with commas.
#[derive(Clone, Debug, PartialEq)]
pub struct List<T>(pub Vec<T>);

impl<T: Display> Display for List<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(T::to_string)).join(", "))
    }
}

impl<T: FromStr> FromStr for List<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        text.split_terminator(", ").map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

/// A PoP's unicast address in one family: `lhr`, or `lhr over IPv6`.
#[derive(Clone, Debug, PartialEq)]
pub struct Unicast(pub Name, pub Family);

const OVER_IPV6: &str = " over IPv6";

impl Display for Unicast {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.0, if self.1 == Family::Ipv6 { OVER_IPV6 } else { "" })
    }
}

impl FromStr for Unicast {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (pop, family) = text.strip_suffix(OVER_IPV6).map_or((text, Family::Ipv4), |pop| (pop, Family::Ipv6));
        Ok(Self(pop.parse().map_err(drop)?, family))
    }
}

/// A server, and how many buckets it owns.
#[derive(Clone, Debug, PartialEq)]
pub struct Share(pub Name, pub usize);

impl Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.0, self.1)
    }
}

impl FromStr for Share {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (server, buckets) = text.split_once(' ').ok_or(())?;
        Ok(Self(server.parse().map_err(drop)?, buckets.parse().map_err(drop)?))
    }
}

/// The nearest AS comes first. A route from the router's own AS has none, and is written `local`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AsPath(pub Vec<u32>);

impl Display for AsPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let numbers = Vec::from_iter(self.0.iter().map(u32::to_string)).join(" ");
        f.write_str(if numbers.is_empty() { "local" } else { &numbers })
    }
}

impl FromStr for AsPath {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.split(' ').filter(|_| text != "local").map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
impl super::tests::Arbitrary for LinkTrouble {
    fn draw(random: &mut impl rand::Rng) -> Self {
        Self::ALL[random.random_range(0..Self::ALL.len())]
    }
}
