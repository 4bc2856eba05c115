//! The routers and nodes that a fault names.

use edgelab_base::Name;
use edgelab_base::suggest::did_you_mean;
use serde::{Deserialize, Serialize};

use crate::plan::{NodeId, Plan, Relation, Role};

/// Why some words are not a fault in this lab.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadFault(pub(super) String);

/// One or more routers, as a fault names them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Party {
    AllPops,
    Transit(Name),
    Router(NodeId),
}

impl Party {
    pub(super) fn parse(text: &str, plan: &Plan) -> Result<Self, BadFault> {
        match plan.transits.iter().find(|transit| transit.name.eq_ignore_ascii_case(text)) {
            Some(transit) => Ok(Self::Transit(transit.name.clone())),
            None if text == "all" && plan.find_node(text).is_none() => Ok(Self::AllPops),
            None => node(text, plan).map(Self::Router),
        }
    }

    pub(super) fn describe(&self, plan: &Plan) -> String {
        match self {
            Self::AllPops => "all".into(),
            Self::Transit(name) => name.to_string(),
            Self::Router(id) => plan[*id].name.to_string(),
        }
    }

    pub fn routers(&self, plan: &Plan) -> Vec<NodeId> {
        match self {
            Self::AllPops => plan.pops.iter().map(|pop| pop.router).collect(),
            Self::Transit(name) => {
                plan.transits.iter().filter(|t| t.name == *name).flat_map(|t| t.routers.clone()).collect()
            }
            Self::Router(id) => vec![*id],
        }
    }

    /// Its sessions with `other`, or with anybody, each as its own router and the neighbour.
    pub(super) fn sessions(&self, other: Option<&Self>, plan: &Plan) -> Vec<(NodeId, NodeId)> {
        let (routers, neighbours) = (self.routers(plan), other.map(|other| other.routers(plan)));
        let sides = plan.sessions.iter().flat_map(|session| {
            let [one, other] = &session.speakers;
            [(one, other.node), (other, one.node)]
        });
        sides
            .filter(|(own, _)| own.neighbour_is != Relation::Internal && routers.contains(&own.node))
            .filter(|(_, neighbour)| neighbours.as_ref().is_none_or(|wanted| wanted.contains(neighbour)))
            .map(|(own, neighbour)| (own.node, neighbour))
            .collect()
    }

    /// Only a router whose config edgelab writes can be told what to do.
    pub(super) fn check_is_ours(&self, plan: &Plan) -> Result<(), BadFault> {
        let is_ours = |id: NodeId| {
            matches!(plan[id].role, Role::PopRouter { .. } | Role::TransitRouter { .. } | Role::RouteServer { .. })
        };
        match self {
            &Self::Router(id) if !is_ours(id) => Err(BadFault(format!(
                "`{}` is named as the one that acts, but is not a PoP, a transit or an exchange",
                plan[id].name
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn check_meets(&self, other: &Self, plan: &Plan) -> Result<(), BadFault> {
        if !self.sessions(Some(other), plan).is_empty() {
            return Ok(());
        }
        let mut names: Vec<&str> = self.sessions(None, plan).iter().map(|&(_, id)| &*plan[id].name).collect();
        names.sort_unstable();
        names.dedup();
        let (own, other) = (self.describe(plan), other.describe(plan));
        Err(BadFault(format!("`{other}` is not a neighbour of `{own}`, which has {}", names.join(", "))))
    }
}

pub(super) fn node(name: &str, plan: &Plan) -> Result<NodeId, BadFault> {
    plan.find_node(name).ok_or_else(|| {
        let transits = plan.transits.iter().map(|transit| &*transit.name);
        let hint = did_you_mean(name, plan.nodes.iter().map(|node| &*node.name).chain(transits));
        BadFault(format!("lab `{}` has no node `{name}`{hint}", plan.name))
    })
}
