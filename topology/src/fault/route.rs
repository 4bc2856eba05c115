//! Faults on one prefix: `VERB PREFIX from WHO [to NEIGHBOUR] [prepend N]`.

use edgelab_base::Name;
use edgelab_base::suggest::did_you_mean;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{BadFault, Party};
use crate::plan::{NodeId, Plan, Prefix, Role};

/// A prefix, as some routers announce it to some neighbours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub prefix: Name,
    /// One net, the prefix's own or a part of it, in place of all of the prefix's.
    pub net: Option<IpNet>,
    /// `None`, which only `restore` takes, is every router.
    pub from: Option<Party>,
    pub to: Option<Party>,
}

/// A prefix by its name, or the smallest that holds a net.
pub(super) fn find_prefix<'a>(text: &str, plan: &'a Plan) -> Result<(&'a Prefix, Option<IpNet>), BadFault> {
    if !text.contains('/') {
        let named = plan.prefixes.iter().find(|prefix| *prefix.name == *text);
        return named.map(|prefix| (prefix, None)).ok_or_else(|| {
            let hint = did_you_mean(text, plan.prefixes.iter().map(|prefix| &*prefix.name));
            BadFault(format!("lab `{}` has no prefix `{text}`{hint}", plan.name))
        });
    }
    let net: IpNet = text.parse().map_err(|_| BadFault(format!("`{text}` is not a net, such as `192.0.2.0/25`")))?;
    if net != net.trunc() {
        return Err(BadFault(format!("`{net}` has host bits set; did you mean `{}`?", net.trunc())));
    }
    if net.prefix_len() == net.max_prefix_len() {
        return Err(BadFault(format!("`{net}` is a single address, which only a server announces")));
    }
    let all = plan.prefixes.iter().flat_map(|prefix| prefix.nets.iter().map(move |own| (prefix, own)));
    let smallest = all.filter(|(_, own)| own.contains(&net)).max_by_key(|(_, own)| own.prefix_len());
    let refusal = || BadFault(format!("`{net}` is inside no prefix of lab `{}`", plan.name));
    smallest.map(|(prefix, _)| (prefix, Some(net))).ok_or_else(refusal)
}

impl Route {
    pub(super) fn cannot_be_announced(&self, plan: &Plan) -> Option<String> {
        self.refusal(plan, false, |who, prefix| {
            format!("the servers of `{who}` do not answer on `{prefix}`: list it under the prefix's `announce`, with `standby: true`")
        })
    }

    pub(super) fn cannot_be_leaked(&self, plan: &Plan) -> Option<String> {
        self.refusal(plan, true, |who, prefix| {
            format!("`{who}` has `{prefix}` from its own servers, so it has no learnt route to leak; try `announce`")
        })
    }

    /// Refuses a route server, and a PoP that `serves` the prefix, or that does not.
    fn refusal(&self, plan: &Plan, serves: bool, of_pop: impl Fn(&str, &str) -> String) -> Option<String> {
        let from = self.from.as_ref()?;
        let (who, sides) = (from.describe(plan), self.sessions(plan));
        let is_served = sides.iter().any(|&(router, _)| plan.announcements(&self.prefix, router).next().is_some());
        match plan[*from.routers(plan).first()?].role {
            Role::PopRouter { .. } if is_served == serves => Some(of_pop(&who, &self.prefix)),
            Role::RouteServer { .. } => Some(format!(
                "`{who}` is a route server, which passes on all of its members' routes and has none of its own"
            )),
            _ => None,
        }
    }

    pub(super) fn describe(&self, plan: &Plan) -> String {
        let clause = |word, party: &Option<Party>| {
            party.as_ref().map(|party| format!(" {word} {}", party.describe(plan))).unwrap_or_default()
        };
        let what = self.net.map_or_else(|| self.prefix.to_string(), |net| net.to_string());
        format!("{what}{}{}", clause("from", &self.from), clause("to", &self.to))
    }

    pub fn nets(&self, plan: &Plan) -> Vec<IpNet> {
        let whole = || plan.prefixes.iter().filter(|p| p.name == self.prefix).flat_map(|p| p.nets.clone()).collect();
        self.net.map_or_else(whole, |net| vec![net])
    }

    pub(super) fn sessions(&self, plan: &Plan) -> Vec<(NodeId, NodeId)> {
        let transits = plan.transits.iter().map(|transit| Party::Transit(transit.name.clone()));
        let exchanges = plan.each_node().filter(|(_, node)| matches!(node.role, Role::RouteServer { .. }));
        let everyone = transits.chain(exchanges.map(|(id, _)| Party::Router(id))).chain([Party::AllPops]);
        let parties: Vec<Party> = self.from.clone().map_or_else(|| everyone.collect(), |from| vec![from]);
        let sessions = parties.iter().flat_map(|party| party.sessions(self.to.as_ref(), plan));
        sessions.filter(|&ends| !is_backbone(plan, ends)).collect()
    }
}

/// Outside a PoP and a transit, only the backbone joins two routers of one AS.
pub(super) fn is_backbone(plan: &Plan, (router, neighbour): (NodeId, NodeId)) -> bool {
    plan[router].asn == plan[neighbour].asn
}
