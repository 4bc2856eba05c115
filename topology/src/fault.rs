//! Faults as users write them, such as `blackhole lhr`, checked against a Plan.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::plan::{Medium, Name, NodeId, Plan, Role, SegmentId};
use crate::quantity;
use crate::suggest::did_you_mean;

/// The most extra copies of its ASN that a PoP can be told to announce.
pub const MAX_PREPEND: u8 = 16;
const FLAP_TIMES: RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_secs(3600);
const MAX_DELAY: Duration = Duration::from_secs(10);

/// Something to do to a lab.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub verb: Verb,
    pub target: Target,
}

/// What happens to the target.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    /// A server's routes go, and its service stays.
    Withdraw,
    /// A server takes no new flows, and keeps its connections and its forwarding.
    Drain,
    /// SIGKILL for a server's agent, BIRD and services.
    Crash,
    /// SIGSTOP for the same.
    Freeze,
    /// Carrier loss, which both ends notice at once.
    Cut,
    /// Frames vanish, and nobody is told.
    Blackhole,
    /// The carrier goes off and on, each for this long.
    Flap(Duration),
    /// No packet passes between a PoP and the core. Its clients notice nothing.
    Isolate,
    /// This much more round trip.
    Delay(Duration),
    /// This share of frames is lost each way.
    Loss(f64),
    /// A PoP announces this many more copies of its ASN.
    Prepend(u8),
    /// Undoes all of the target's faults.
    Restore,
}

/// What a fault hits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Target {
    Pop(Name),
    Server(NodeId),
    Link(SegmentId),
}

/// Why some words are not a fault in this lab.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadFault(String);

const VERBS: [&str; 12] = [
    "withdraw",
    "drain",
    "crash",
    "freeze",
    "cut",
    "blackhole",
    "flap",
    "isolate",
    "delay",
    "loss",
    "prepend",
    "restore",
];

impl Fault {
    /// Reads `VERB TARGET [VALUE]`.
    pub fn parse(text: &str, plan: &Plan) -> Result<Self, BadFault> {
        let text = text.to_ascii_lowercase();
        let words: Vec<&str> = text.split_whitespace().collect();
        let [word, target, ref value @ ..] = words[..] else {
            return Err(BadFault("a fault is a verb and a target, such as `blackhole lhr`".into()));
        };
        let verb = Verb::parse(word, &value.join(" "))?;
        let target = Target::parse(target, plan)?;
        let takes = match (verb, &target) {
            (Verb::Withdraw | Verb::Drain | Verb::Crash | Verb::Freeze, Target::Link(_)) => {
                "a PoP or a server, not a link"
            }
            (Verb::Blackhole | Verb::Flap(_) | Verb::Delay(_) | Verb::Loss(_), Target::Server(_)) => {
                "a PoP or a link, not a server"
            }
            (Verb::Prepend(_) | Verb::Isolate, Target::Server(_) | Target::Link(_)) => "a PoP",
            _ => return Ok(Self { verb, target }),
        };
        Err(BadFault(format!("`{word}` takes {takes}")))
    }

    /// The fault in the words that [`Fault::parse`] reads.
    pub fn describe(&self, plan: &Plan) -> String {
        let value = match self.verb {
            Verb::Delay(time) | Verb::Flap(time) => format!(" {}ms", time.as_micros() as f64 / 1e3),
            Verb::Loss(share) => format!(" {}%", (share * 1e8).round() / 1e6),
            Verb::Prepend(times) => format!(" {times}"),
            _ => String::new(),
        };
        format!("{} {}{value}", self.verb, self.target.describe(plan))
    }
}

impl Verb {
    fn parse(word: &str, value: &str) -> Result<Self, BadFault> {
        let (verb, needs) = match word {
            "withdraw" => (Some(Self::Withdraw), None),
            "drain" => (Some(Self::Drain), None),
            "crash" => (Some(Self::Crash), None),
            "freeze" => (Some(Self::Freeze), None),
            "cut" => (Some(Self::Cut), None),
            "blackhole" => (Some(Self::Blackhole), None),
            "restore" => (Some(Self::Restore), None),
            "isolate" => (Some(Self::Isolate), None),
            "flap" => {
                let time = quantity::duration(value).filter(|time| FLAP_TIMES.contains(time));
                (time.map(Self::Flap), Some("how long each state lasts, from 10ms to an hour, such as `500ms`"))
            }
            "delay" => {
                let rtt = quantity::duration(value).filter(|rtt| *rtt <= MAX_DELAY);
                (rtt.map(Self::Delay), Some("a duration of up to 10s, such as `40ms`"))
            }
            "loss" => (quantity::percentage(value).map(Self::Loss), Some("a share from 0% to 100%, such as `2%`")),
            "prepend" => {
                let times = value.parse().ok().filter(|times| *times <= MAX_PREPEND);
                (times.map(Self::Prepend), Some("a count of up to 16, such as `3`"))
            }
            _ => return Err(BadFault(format!("there is no fault `{word}`{}", did_you_mean(word, VERBS)))),
        };
        match (verb, needs) {
            (Some(verb), needs) if needs.is_some() || value.is_empty() => Ok(verb),
            (_, Some(needs)) => Err(BadFault(format!("after its target, `{word}` needs {needs}"))),
            (_, None) => Err(BadFault(format!("`{word}` takes no value, but `{value}` follows its target"))),
        }
    }
}

/// The verb's word, without its value.
impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Withdraw => "withdraw",
            Self::Drain => "drain",
            Self::Crash => "crash",
            Self::Freeze => "freeze",
            Self::Cut => "cut",
            Self::Blackhole => "blackhole",
            Self::Flap(_) => "flap",
            Self::Isolate => "isolate",
            Self::Delay(_) => "delay",
            Self::Loss(_) => "loss",
            Self::Prepend(_) => "prepend",
            Self::Restore => "restore",
        })
    }
}

impl Target {
    /// Reads the name of a PoP, of a server, or of a link as its two nodes in either order.
    pub fn parse(text: &str, plan: &Plan) -> Result<Self, BadFault> {
        let node = |name: &str| {
            plan.find_node(name).ok_or_else(|| {
                let hint = did_you_mean(name, plan.nodes.iter().map(|node| &*node.name));
                BadFault(format!("lab `{}` has no node `{name}`{hint}", plan.name))
            })
        };
        if let Some((a, b)) = text.split_once(':') {
            let (one, other) = (node(a)?, node(b)?);
            return long_hauls(plan, one)
                .find(|&id| one != other && plan[id].end(other).is_some())
                .map(Self::Link)
                .ok_or_else(|| BadFault(format!("no link joins `{a}` and `{b}`{}", list_links(plan, one))));
        }
        let id = node(text)?;
        match &plan[id].role {
            Role::PopRouter { pop } => Ok(Self::Pop(pop.clone())),
            Role::Server { .. } => Ok(Self::Server(id)),
            _ => Err(BadFault(format!("`{text}` is not a PoP, a server or a link{}", list_links(plan, id)))),
        }
    }

    pub fn describe(&self, plan: &Plan) -> String {
        match *self {
            Self::Pop(ref name) => name.to_string(),
            Self::Server(id) => plan[id].name.to_string(),
            Self::Link(id) => plan[id].ends.iter().map(|end| &*plan[end.node].name).collect::<Vec<_>>().join(":"),
        }
    }

    /// The target's router, if it is a PoP.
    pub fn router(&self, plan: &Plan) -> Option<NodeId> {
        if let Self::Pop(name) = self { plan.find_node(name) } else { None }
    }

    /// The servers that the target stands for.
    pub fn servers(&self, plan: &Plan) -> Vec<NodeId> {
        match self {
            Self::Pop(name) => plan.pops.iter().filter(|p| p.name == *name).flat_map(|p| p.servers.clone()).collect(),
            Self::Server(id) => vec![*id],
            Self::Link(_) => Vec::new(),
        }
    }

    /// The long-haul links that the target stands for: for a PoP, its uplinks.
    pub fn links(&self, plan: &Plan) -> Vec<SegmentId> {
        match self {
            Self::Pop(_) => self.router(plan).into_iter().flat_map(|router| long_hauls(plan, router)).collect(),
            Self::Server(_) => Vec::new(),
            Self::Link(id) => vec![*id],
        }
    }
}

fn long_hauls(plan: &Plan, node: NodeId) -> impl Iterator<Item = SegmentId> {
    plan.each_segment()
        .filter(move |(_, segment)| matches!(segment.medium, Medium::LongHaul(_)) && segment.end(node).is_some())
        .map(|(id, _)| id)
}

fn list_links(plan: &Plan, node: NodeId) -> String {
    let links: Vec<String> = long_hauls(plan, node).map(|id| Target::Link(id).describe(plan)).collect();
    if links.is_empty() { String::new() } else { format!("; `{}` has the links {}", plan[node].name, links.join(", ")) }
}
