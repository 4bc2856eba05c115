//! Faults on one prefix: `VERB PREFIX from WHO [to NEIGHBOUR] [prepend N]`.

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::target::node;
use super::{BadFault, Fault, MAX_PREPEND, Target, Verb, is_backbone};
use crate::plan::{Announcement, Name, NodeId, Plan, Prefix, Relation, Role};
use crate::suggest::did_you_mean;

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

/// Reads the words of a fault for which [`Route::is_meant`].
pub(super) fn parse(word: &str, prefix: &str, rest: &[&str], plan: &Plan) -> Result<Fault, BadFault> {
    let (prefix, net) = find_prefix(prefix, plan)?;
    let usage = || {
        let prepend = if word == "announce" { " [prepend N]" } else { "" };
        BadFault(format!("write `{word} PREFIX from WHO [to NEIGHBOUR]{prepend}`"))
    };
    let (mut from, mut to, mut prepend) = (None, None, None);
    for pair in rest.chunks(2) {
        match *pair {
            ["from", who] if from.is_none() => from = Some(Party::parse(who, plan)?),
            ["to", who] if from.is_some() && to.is_none() => to = Some(Party::parse(who, plan)?),
            ["prepend", count] if word == "announce" && prepend.is_none() => {
                let times = count.parse().ok().filter(|times| *times <= MAX_PREPEND);
                let refusal = || BadFault(format!("`prepend` needs a count of up to {MAX_PREPEND}, not `{count}`"));
                prepend = Some(times.ok_or_else(refusal)?);
            }
            _ => return Err(usage()),
        }
    }
    let verb = match word {
        "announce" => Verb::Announce(prepend),
        "withdraw" => Verb::Withdraw,
        "leak" => Verb::Leak,
        _ => Verb::Restore,
    };
    let route = Route { prefix: prefix.name.clone(), net, from, to };
    match &route.from {
        Some(from) => route.check(verb, from, plan)?,
        None if verb == Verb::Restore => {}
        None => return Err(usage()),
    }
    Ok(Fault { verb, target: Target::Route(route) })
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
    pub(super) fn is_meant(word: &str, target: &str, rest: &[&str], plan: &Plan) -> bool {
        let names_a_prefix = || {
            let is_prefix = target.contains('/') || plan.prefixes.iter().any(|prefix| *prefix.name == *target);
            is_prefix && Party::parse(target, plan).is_err()
        };
        match word {
            "announce" | "leak" => true,
            "withdraw" | "restore" => rest.first() == Some(&"from") || names_a_prefix(),
            _ => false,
        }
    }

    fn check(&self, verb: Verb, from: &Party, plan: &Plan) -> Result<(), BadFault> {
        from.check_is_ours(plan)?;
        self.to.iter().try_for_each(|to| from.check_meets(to, plan))?;
        let (routers, who, prefix) = (from.routers(plan), from.describe(plan), &self.prefix);
        let serves = self.sessions(plan).iter().any(|&(router, _)| self.announcements(router, plan).next().is_some());
        let flaw = match (verb, routers.first().map(|&router| &plan[router].role)) {
            _ if self.to.is_some() && self.sessions(plan).is_empty() => {
                "no prefix crosses the backbone, only the routes to its service addresses".into()
            }
            (Verb::Announce(_), Some(Role::PopRouter { .. })) if !serves => format!(
                "the servers of `{who}` do not answer on `{prefix}`: list it under the prefix's `announce`, with `standby: true`"
            ),
            (Verb::Leak, Some(Role::PopRouter { .. })) if serves => {
                format!(
                    "`{who}` has `{prefix}` from its own servers, so it has no learnt route to leak; try `announce`"
                )
            }
            (Verb::Announce(_) | Verb::Leak, Some(Role::RouteServer { .. })) => {
                format!("`{who}` is a route server, which passes on all of its members' routes and has none of its own")
            }
            _ => return Ok(()),
        };
        Err(BadFault(flaw))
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

    /// What the file says that `router` does with the prefix. Nothing, unless it is a PoP's that serves it.
    pub(crate) fn announcements<'a>(&self, router: NodeId, plan: &'a Plan) -> impl Iterator<Item = &'a Announcement> {
        let prefix = plan.prefixes.iter().find(|prefix| prefix.name == self.prefix);
        let pop = plan.pop_of(router).map(|pop| &pop.name);
        prefix.into_iter().flat_map(|prefix| &prefix.announcements).filter(move |stated| Some(&stated.pop) == pop)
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
