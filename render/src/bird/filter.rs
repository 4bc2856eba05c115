//! The statements of BIRD's filter language that every kind of router uses.

use edgelab_topology::fault::Offer;
use edgelab_topology::peering::Peering;
use edgelab_topology::plan::{Asn, Community, Plan};
use ipnet::IpNet;

use super::writer::{self, Config};

/// The statements of a filter, in order. A route that gets past them all is accepted.
pub(super) type Rules = Vec<String>;

/// A test for exactly these nets, or with `suffix` `+` for their parts too. One set holds one family.
fn matches(nets: impl IntoIterator<Item = IpNet>, suffix: &str) -> String {
    const NETS_PER_LINE: usize = 6;
    let (v4, v6): (Vec<IpNet>, Vec<IpNet>) = nets.into_iter().partition(|net| net.addr().is_ipv4());
    let set = |nets: Vec<IpNet>| {
        let line = |nets: &[IpNet]| nets.iter().map(|net| format!("{net}{suffix}")).collect::<Vec<_>>().join(", ");
        format!("net ~ [{}]", nets.chunks(NETS_PER_LINE).map(line).collect::<Vec<_>>().join(",\n      "))
    };
    let sets: Vec<String> = [v4, v6].into_iter().filter(|nets| !nets.is_empty()).map(set).collect();
    if sets.is_empty() { "false".into() } else { sets.join(" || ") }
}

/// A test for exactly these nets.
pub(super) fn is_among(nets: impl IntoIterator<Item = IpNet>) -> String {
    matches(nets, "")
}

/// A test for the lab's prefixes and their parts.
pub(super) fn is_within_prefixes(plan: &Plan) -> String {
    matches(plan.prefixes.iter().flat_map(|prefix| prefix.nets.clone()), "+")
}

/// A community as BIRD writes it, and the attribute that holds its kind.
fn spelt(community: Community) -> (String, &'static str) {
    match community {
        Community::NO_EXPORT => ("NO_EXPORT".into(), "bgp_community"),
        Community::GRACEFUL_SHUTDOWN => ("GRACEFUL_SHUTDOWN".into(), "bgp_community"),
        Community::Standard(asn, value) => (format!("({asn}, {value})"), "bgp_community"),
        Community::Large(asn, first, second) => (format!("({asn}, {first}, {second})"), "bgp_large_community"),
    }
}

pub(super) fn carries(community: Community) -> String {
    let (value, attribute) = spelt(community);
    format!("{value} ~ {attribute}")
}

pub(super) fn remove(community: Community) -> String {
    let (value, attribute) = spelt(community);
    format!("{attribute}.delete({value});")
}

/// Statements that lengthen a route's AS path and add communities to it.
pub(super) fn dress(prepend: u8, communities: &[Community]) -> Rules {
    let add = |&community| {
        let (value, attribute) = spelt(community);
        format!("{attribute}.add({value});")
    };
    let prepends = std::iter::repeat_n("bgp_path.prepend(OWN_AS);".to_owned(), prepend.into());
    prepends.chain(communities.iter().map(add)).collect()
}

/// Statements that put other ASes in a new route's path. Ours stays last, so that its ROA still holds.
pub(super) fn poison(ases: &[Asn]) -> Rules {
    let origin = (!ases.is_empty()).then(|| "OWN_AS".to_owned());
    let path = origin.into_iter().chain(ases.iter().rev().map(|asn| asn.0.to_string()));
    path.map(|asn| format!("bgp_path.prepend({asn});")).collect()
}

/// A statement that runs `rules` on one net's route, if there are any.
pub(super) fn only_for(net: IpNet, rules: &[String]) -> Option<String> {
    (!rules.is_empty()).then(|| format!("if net = {net} then {{ {} }}", rules.join(" ")))
}

impl Config<'_> {
    /// The rules that drop what a neighbour may not send, whatever kind of router this is.
    pub(super) fn screen(&self, peering: Peering) -> Rules {
        let (plan, neighbour, mut rules) = (self.plan, peering.other.node, Rules::new());
        if plan.is_guest(neighbour) {
            // So that a slip of the user's cannot draw the lab's traffic.
            rules.push(format!("if !({}) then reject;", is_among(plan.nets_of(neighbour))));
        }
        if let Some(names) = &peering.own.accept {
            let listed = plan.prefixes.iter().filter(|prefix| names.contains(&prefix.name));
            let listed = is_among(listed.flat_map(|prefix| prefix.nets.clone()));
            let all = is_within_prefixes(plan);
            rules.push("# Of the lab's prefixes and their parts, we take only these.".into());
            rules.push(format!("if ({all})\n    && !({listed}) then reject;"));
        }
        rules
    }

    /// The rules that set a route's local preference. `requests` may depart from the session's.
    pub(super) fn rank(&self, peering: Peering, requests: Rules) -> Rules {
        let change = self.changes.session(self.node, peering.other.node);
        if change.graceful {
            return vec!["bgp_local_pref = 0;  # We are shutting this session down.".into()];
        }
        let Some(value) = change.local_pref.or(peering.own.local_pref) else { return requests };
        let heeds = self.plan.transit_of(self.node).is_none_or(|own| own.honours(Community::GRACEFUL_SHUTDOWN));
        let heed = heeds.then(|| "heed_shutdown();".into());
        [format!("bgp_local_pref = {value};")].into_iter().chain(requests).chain(heed).collect()
    }

    /// The nets on which a fault has overruled the policy toward a neighbour, in the way that `is_meant` picks.
    pub(super) fn offered(&self, peering: Peering, is_meant: fn(Offer) -> bool) -> Vec<IpNet> {
        let offers = self.changes.offers(self.node, peering.other.node);
        offers.filter(|&(_, offer)| is_meant(offer)).map(|(net, _)| net).collect()
    }

    /// The whole export filter of a session, given the rules of the router's own kind.
    pub(super) fn outgoing(&self, peering: Peering, own: Rules) -> Rules {
        let withheld = self.offered(peering, |offer| offer == Offer::Withheld);
        let mut rules = Rules::new();
        if !withheld.is_empty() {
            rules.push(format!("if {} then reject;  # Withdrawn by a fault.", is_among(withheld)));
        }
        rules.extend(own.into_iter().chain(dress(peering.own.prepend, &peering.own.communities)));
        if self.changes.session(self.node, peering.other.node).graceful {
            rules.extend(dress(0, &[Community::GRACEFUL_SHUTDOWN]));
        }
        rules
    }

    /// A channel's `import` or `export` statement. A filter too long for one line is defined here first.
    pub(super) fn filter(&mut self, direction: &str, peering: Peering, mut rules: Rules) -> String {
        const LONGEST_INLINE: usize = 96;
        let neighbour = peering.other.node;
        if self.plan[self.node].bird.is_some() {
            rules.push(format!("on_{direction}(\"{}\");", self.plan[neighbour].name));
        }
        let inline = rules.join(" ");
        if rules.is_empty() {
            format!("{direction} all")
        } else if inline.len() <= LONGEST_INLINE && !inline.contains(['#', '\n']) {
            format!("{direction} filter {{ {inline} accept; }}")
        } else {
            let name = writer::symbol(direction, self.plan, neighbour);
            self.line(format_args!("filter {name} {{\n  {}\n  accept;\n}}", rules.join("\n  ")));
            format!("{direction} filter {name}")
        }
    }
}
