//! The keys that have an effect only beside others, and what each of them needs.

use std::fmt::Display;

use super::timers;
use crate::plan::{Authorisation, Balance, Bfd, Daemon, Plan, Pop, Relation, Steering, Transit};
use crate::yaml::{Map, Value};

/// The keys that only Workers read, each with what it is about.
const OF_WORKERS: [(&str, &str); 4] = [
    ("tls", "Workers' TLS"),
    ("stateless_reset", "Workers' QUIC"),
    ("storage", "Workers' stores"),
    ("hyperdrive", "Workers' pools of connections"),
];

/// A key, and its value if the file has one.
#[derive(Clone, Copy)]
struct Key<'k, 'a>(&'k str, Option<Value<'a>>);

impl<'a> Key<'_, 'a> {
    /// A key of the map that this one holds.
    fn key<'n>(self, name: &'n str) -> Key<'n, 'a> {
        let entries = self.1.filter(|value| value.is_map()).map(Value::entries).unwrap_or_default();
        Key(name, entries.into_iter().find(|(key, _)| key.is(name)).map(|(_, value)| value))
    }

    fn needs(self, is_met: bool, why_not: impl Display) {
        if let Some(value) = self.1.filter(|value| !value.list().is_empty()) {
            value.needs(is_met, format_args!("`{}` has no effect: {why_not}", self.0));
        }
    }
}

pub fn check(file: Map, plan: &Plan, has_internet: bool) {
    let top = |name| Key(name, file.get(name));
    for (name, subject) in OF_WORKERS {
        top(name).needs(plan.has_workers(), format_args!("it is about {subject}, and this lab has `workers: false`"));
    }
    let may_use_tcp = plan.edge.tcp_mtu_probing == 0 || !plan.services.is_empty();
    top("tcp_mtu_probing").needs(may_use_tcp, "it is about the servers' TCP, and they run no service");
    let shares_asn = |pop: &Pop| top("pops").key(&pop.name).key("asn").1.is_none_or(|own| own.list().is_empty());
    top("asn").needs(plan.pops.iter().any(shares_asn), "every PoP has an `asn` of its own");
    if file.get("backbone").is_some_and(|backbone| backbone.is("mesh")) {
        top("backbone").needs(plan.pops.len() > 1, "there is only one PoP");
    }
    if plan.edge.balance == Balance::Load {
        let can_move = plan.edge.steering == Steering::Xdp && plan.pops.iter().any(|pop| pop.servers.len() > 1);
        top("balance").needs(can_move, "it moves buckets, which takes `steering: xdp` and a PoP with two servers");
    }
    if let Some(dns) = file.get("dns").filter(|_| plan.dns.is_some() && plan.has_capacity()) {
        dns.error(
            "`dns` steering cannot go with a `capacity`: demand follows the routes to a prefix, and looks up no name",
        );
    }
    check_timers(top("hold_time"), top("bfd"), plan);
    // On the Internet, a transit has neighbours that the Plan does not show.
    plan.transits
        .iter()
        .filter(|_| !has_internet)
        .for_each(|transit| check_transit(top("transits").key(&transit.name), transit, plan));
    plan.pops.iter().for_each(|pop| check_pop(top("pops").key(&pop.name), pop, plan));

    for prefix in plan.prefixes.iter().filter(|prefix| prefix.roa != Authorisation::Exact) {
        // With `validate_origins: false`, the file itself says that the ROA goes unread.
        let has_say = |transit: &Transit| top("transits").key(&transit.name).key("validate_origins").1.is_some();
        let roa = top("prefixes").key(&prefix.name).key("roa");
        roa.needs(plan.transits.iter().any(has_say), "no transit has `validate_origins`, so none reads a ROA");
    }
}

fn check_timers(hold_time: Key, bfd: Key, plan: &Plan) {
    const OVERRIDDEN: &str = "`sessions` gives every session another";
    if let Some(time) = hold_time.1.and_then(timers::hold_time) {
        hold_time.needs(plan.sessions.iter().any(|session| session.hold_time == time), OVERRIDDEN);
    }
    let in_force = || plan.sessions.iter().filter_map(|session| session.bfd);
    if let Some(interval) = bfd.key("interval").1.filter(|value| value.as_text().is_some()).and_then(Value::duration) {
        bfd.key("interval").needs(in_force().any(|own| own.interval == interval), OVERRIDDEN);
    }
    if let Some(multiplier) = bfd.key("multiplier").1.and_then(|value| value.as_text()?.trim().parse::<u8>().ok()) {
        // Beside FRR, it may have been raised.
        let has_frr = plan.transits.iter().any(|transit| transit.daemon != Daemon::Bird);
        let follows = |own: Bfd| own.multiplier == multiplier || has_frr && own.multiplier > multiplier;
        bfd.key("multiplier").needs(in_force().any(follows), OVERRIDDEN);
    }
    if bfd.1.filter(|value| value.as_text().is_some()).and_then(Value::boolean) == Some(false) {
        bfd.needs(in_force().count() < plan.sessions.len(), OVERRIDDEN);
    }
}

fn check_transit(keys: Key, transit: &Transit, plan: &Plan) {
    let name = &transit.name;
    let has_neighbour = |is_meant: fn(Relation) -> bool| {
        let mut speakers = plan.sessions.iter().flat_map(|session| &session.speakers);
        speakers.any(|speaker| is_meant(speaker.neighbour_is) && transit.routers.contains(&speaker.node))
    };
    if !transit.add_paths {
        keys.key("add_paths").needs(transit.routers.len() > 1, format_args!("`{name}` has only one site"));
    }
    let for_customers =
        [("filter_customers", transit.filter_customers), ("communities", !transit.communities.is_empty())];
    for (key, _) in for_customers.into_iter().filter(|&(_, is_set)| is_set) {
        let why_not = format_args!("no customer of `{name}` speaks BGP; a host with one transit does not");
        keys.key(key).needs(has_neighbour(|relation| relation == Relation::Customer), why_not);
    }
    for key in ["validate_origins", "no_export", "graceful_shutdown", "mrai", "damping"].map(|key| keys.key(key)) {
        if key.1.is_some() {
            key.needs(has_neighbour(Relation::is_external), format_args!("`{name}` has no session with another AS"));
        }
    }
}

fn check_pop(keys: Key, pop: &Pop, plan: &Plan) {
    let name = &pop.name;
    if pop.weights.iter().any(|&weight| weight != 1) {
        keys.key("weights").needs(pop.servers.len() > 1, format_args!("`{name}` has only one server"));
    }
    keys.key("overload").needs(pop.capacity.is_stated(), format_args!("`{name}` and its uplinks have no `capacity`"));
    let announces = plan.prefixes.iter().flat_map(|prefix| &prefix.announcements).any(|it| it.pop == *name);
    for (key, usual) in [(keys.key("prepend"), "0"), (keys.key("min_healthy"), "1")] {
        if key.1.is_some_and(|value| !value.is(usual)) {
            key.needs(announces, format_args!("`{name}` announces no prefix"));
        }
    }
}
