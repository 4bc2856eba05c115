//! A PoP's router and servers. Health is a route: the PoP announces a prefix only while a server does.

use ipnet::IpNet;

use super::{Config, attached, blackholes, only_its_own, prefer, prepends, protocol_name};
use crate::peering::Peering;
use crate::plan::{Announcement, Plan, Pop, Relation};

/// Each net that the PoP announces, and how.
fn announced<'a>(plan: &'a Plan, pop: &'a Pop) -> impl Iterator<Item = (IpNet, &'a Announcement)> {
    plan.prefixes.iter().flat_map(move |prefix| {
        let own = prefix.announcements.iter().filter(move |announcement| announcement.pop == pop.name);
        own.flat_map(|announcement| prefix.nets.iter().map(move |&net| (net, announcement)))
    })
}

fn lan(plan: &Plan, pop: &Pop) -> [IpNet; 2] {
    let subnets = plan[pop.lan].subnets;
    [subnets.v4.into(), subnets.v6.into()]
}

pub(super) fn server(config: &mut Config, pop: &Pop) {
    let plan = config.plan;
    config.statics(
        "service",
        "The addresses that this server answers on. The agent enables these routes while it can serve,
         and the router then gives it a share of the traffic.",
        "  disabled;\n",
        &blackholes(plan.service_addresses(pop).into_iter().map(IpNet::from)),
    );
    config.statics(
        "announce",
        "The prefixes that draw traffic to this PoP. The agent disables these first, and the routes above
         only once the news has spread, so packets that are already on their way still get an answer.",
        "  disabled;\n",
        &blackholes(announced(plan, pop).map(|(net, _)| net)),
    );
    for peering in config.peerings.clone() {
        let comment = "The PoP's router. It is our default gateway, so we need no routes from it.";
        config.session(peering, comment, "", &["import none".into(), "export all".into()]);
    }
}

pub(super) fn router(config: &mut Config, pop: &Pop, extra_prepend: u8) {
    let plan = config.plan;
    let comment = "The PoP's LAN. It is always announced, so that even a sick server can be reached.";
    config.statics("lan", comment, "", &blackholes(lan(plan, pop)));
    let ecmp =
        format!("  merge paths on limit {};  # ECMP: share flows among the servers.\n", pop.servers.len().max(2));
    let guests = attached(plan, config.node);
    if guests.is_empty() {
        config.kernel("source != RTS_BGP", &ecmp);
    } else {
        config.statics("guests", "The nets of the guests that speak no BGP.", "", &guests);
        config.kernel("source != RTS_BGP && dest = RTD_BLACKHOLE", &ecmp);
    }

    config.comment("The prefixes that this PoP announces.");
    config.line("function is_anycast() {");
    announced(plan, pop).for_each(|(net, _)| config.line(format_args!("  if net = {net} then return true;")));
    config.line("  return false;\n}");
    config.comment(
        "A server sends its service addresses, to which we forward, and the prefixes around them, which we
         only pass on. The rest of such a prefix is dropped here, or the default route would bounce it back.",
    );
    config.line("filter from_server {\n  if is_anycast() then dest = RTD_BLACKHOLE;\n  accept;\n}");

    for peering in config.peerings.clone() {
        if peering.own.neighbour_is == Relation::Internal {
            config.session(peering, "A server.", "", &["import filter from_server".into(), "export none".into()]);
        } else if plan.is_guest(peering.other.node) {
            guest(config, pop, peering);
        } else {
            uplink(config, pop, peering, extra_prepend);
        }
    }
}

fn guest(config: &mut Config, pop: &Pop, peering: Peering) {
    let (comment, export) = if peering.own.neighbour_is == Relation::Peer {
        let [v4, v6] = lan(config.plan, pop);
        let export = format!("export where is_anycast() || net = {v4} || net = {v6}");
        ("A guest that peers: it hears the PoP's own nets, and its routes go no further.", export)
    } else {
        ("A guest that is a customer: it hears every route, and our providers hear of it.", "export all".into())
    };
    let import = format!("import {}", prefer(peering, &only_its_own(config.plan, peering.other.node)));
    config.session(peering, comment, "", &[import, export]);
}

/// The protocols that hold the routes of the guests for which the PoP provides transit.
fn carried_guests(config: &Config) -> Vec<String> {
    let customers = config.peerings.iter().filter(|peering| peering.own.neighbour_is == Relation::Customer);
    let mut protocols: Vec<String> = customers.map(|peering| protocol_name(config.plan, peering.other.node)).collect();
    if !attached(config.plan, config.node).is_empty() {
        protocols.extend(["guests4".into(), "guests6".into()]);
    }
    protocols
}

fn uplink(config: &mut Config, pop: &Pop, peering: Peering, extra_prepend: u8) {
    let plan = config.plan;
    let heard = announced(plan, pop).filter(|(_, announcement)| announcement.to.contains(&peering.other.node));
    let nets = heard
        .map(|(net, announcement)| (net, announcement.prepend + extra_prepend))
        .chain(lan(plan, pop).map(|net| (net, 0)));
    let rule = |(net, prepend): (IpNet, u8)| match prepends(prepend) + &prepends(peering.own.prepend) {
        prepends if prepends.is_empty() => format!("  if net = {net} then accept;"),
        prepends => format!("  if net = {net} then {{ {prepends}accept; }}"),
    };
    let interface = plan[peering.session.segment].end(config.node).map_or("", |end| &end.interface);
    config.comment(&format!("What {} hears from us.", plan[peering.other.node].name));
    config.line(format_args!("filter out_of_{interface} {{"));
    nets.map(rule).for_each(|rule| config.line(rule));
    for protocol in carried_guests(config) {
        config.line(format_args!("  if proto = \"{protocol}\" then accept;"));
    }
    config.line("  reject;\n}");
    config.session(
        peering,
        "A provider. PoPs share one ASN, so the other PoPs' LANs look like loops and
         must be let in. Their anycast routes must not: we would announce them as our own.",
        "  allow local as;\n",
        &[
            format!("import {}", prefer(peering, "if is_anycast() then reject; ")),
            format!("export filter out_of_{interface}"),
        ],
    );
}
