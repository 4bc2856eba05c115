//! Faults as users write them, such as `blackhole lhr`, checked against a Plan.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::plan::{Medium, Name, NodeId, Plan, Role, SegmentId};
use crate::suggest::did_you_mean;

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
    /// Carrier loss, which both ends notice at once.
    Cut,
    /// Frames vanish, and nobody is told.
    Blackhole,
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

const VERBS: [(&str, Verb); 4] =
    [("withdraw", Verb::Withdraw), ("cut", Verb::Cut), ("blackhole", Verb::Blackhole), ("restore", Verb::Restore)];

impl Fault {
    /// Reads `VERB TARGET`.
    pub fn parse(text: &str, plan: &Plan) -> Result<Self, BadFault> {
        let text = text.to_ascii_lowercase();
        let words: Vec<&str> = text.split_whitespace().collect();
        let [verb, target] = words[..] else {
            return Err(BadFault("a fault is a verb and a target, such as `blackhole lhr`".into()));
        };
        let Some(&(_, verb)) = VERBS.iter().find(|(word, _)| *word == verb) else {
            let hint = did_you_mean(verb, VERBS.iter().map(|(word, _)| *word));
            return Err(BadFault(format!("there is no fault `{verb}`{hint}")));
        };
        let target = Target::parse(target, plan)?;
        match (verb, &target) {
            (Verb::Withdraw, Target::Link(_)) => Err(BadFault(format!("`{verb}` takes a PoP or a server, not a link"))),
            (Verb::Blackhole, Target::Server(_)) => {
                Err(BadFault(format!("`{verb}` takes a PoP or a link, not a server")))
            }
            _ => Ok(Self { verb, target }),
        }
    }

    /// The fault in the words that [`Fault::parse`] reads.
    pub fn describe(&self, plan: &Plan) -> String {
        format!("{} {}", self.verb, self.target.describe(plan))
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        VERBS.iter().filter(|(_, verb)| verb == self).try_for_each(|(word, _)| f.write_str(word))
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
            Self::Pop(name) => plan.find_node(name).into_iter().flat_map(|router| long_hauls(plan, router)).collect(),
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
