//! Faults on one prefix: `VERB PREFIX from WHO [to NEIGHBOUR] [prepend N]`.

use edgelab_base::Name;
use edgelab_base::suggest::did_you_mean;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::target::node;
use super::verbs::RESTORE;
use super::{BadFault, Kind, Verb, is_backbone};
use crate::plan::{NodeId, Plan, Prefix, Relation, Role};

/// One or more routers, as a fault names them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Party {
    AllPops,
    Transit(Name),
    Router(NodeId),
}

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

/// A prefix by its name, or the smallest that holds a net.
fn find_prefix<'a>(text: &str, plan: &'a Plan) -> Result<(&'a Prefix, Option<IpNet>), BadFault> {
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
    /// Whether a fault's words are about a prefix. `withdraw` and `restore` also take nodes, which come first.
    pub(super) fn is_meant(verb: &Verb, target: &str, rest: &[&str], plan: &Plan) -> bool {
        let names_a_prefix = || {
            let is_prefix = target.contains('/') || plan.prefixes.iter().any(|prefix| *prefix.name == *target);
            is_prefix && Party::parse(target, plan).is_err()
        };
        let takes_no_other = verb.targets == [Kind::Prefix];
        takes_no_other || (verb.targets.contains(&Kind::Prefix) && (rest.first() == Some(&"from") || names_a_prefix()))
    }

    /// Reads `PREFIX from WHO [to NEIGHBOUR]`, and gives the words of the verb's value.
    pub(super) fn parse<'w>(
        verb: &Verb,
        prefix: &str,
        mut rest: &'w [&'w str],
        plan: &Plan,
    ) -> Result<(Self, &'w [&'w str]), BadFault> {
        let (prefix, net) = find_prefix(prefix, plan)?;
        let keyword = verb.value.as_ref().and_then(|form| form.keyword);
        let usage = || {
            let value = keyword.map(|keyword| format!(" [{keyword} N]")).unwrap_or_default();
            BadFault(format!("write `{} PREFIX from WHO [to NEIGHBOUR]{value}`", verb.word))
        };
        let (mut from, mut to, mut value) = (None, None, &[][..]);
        while let Some((pair, later)) = rest.split_at_checked(2) {
            match *pair {
                ["from", who] if from.is_none() => from = Some(Party::parse(who, plan)?),
                ["to", who] if from.is_some() && to.is_none() => to = Some(Party::parse(who, plan)?),
                [word, _] if Some(word) == keyword && value.is_empty() => value = pair,
                _ => return Err(usage()),
            }
            rest = later;
        }
        if !rest.is_empty() || (from.is_none() && verb.word != RESTORE) {
            return Err(usage());
        }
        let route = Self { prefix: prefix.name.clone(), net, from, to };
        if let Some(from) = &route.from {
            from.check_is_ours(plan)?;
            route.to.iter().try_for_each(|to| from.check_meets(to, plan))?;
        }
        if route.to.is_some() && route.sessions(plan).is_empty() {
            return Err(BadFault("no prefix crosses the backbone, only the routes to its service addresses".into()));
        }
        Ok((route, value))
    }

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
