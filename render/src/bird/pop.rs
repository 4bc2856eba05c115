//! A PoP's router and servers. Health is a route: the PoP announces a prefix only while a server does.

mod weights;

use edgelab_topology::fault::Offer;
use edgelab_topology::peering::Peering;
use edgelab_topology::plan::{BACKBONE_LAN_LOCAL_PREF, Plan, Pop, Relation};
use edgelab_topology::service::{host_protocol, prefix_protocol};
use ipnet::IpNet;

use super::filter::{Rules, dress, is_among, is_within_prefixes, only_for, poison};
use super::protocol_name;
use super::session::Options;
use super::writer::{Config, attached, blackholes};

fn lan(plan: &Plan, pop: &Pop) -> [IpNet; 2] {
    let subnets = plan[pop.lan].subnets;
    [subnets.v4.into(), subnets.v6.into()]
}

pub(super) fn server(config: &mut Config, pop: &Pop) {
    let plan = config.plan;
    config.comment(
        "The addresses that this server answers on. The agent enables each route while the server is healthy on
         that address, and the router then gives it a share of the traffic.",
    );
    for address in plan.service_addresses(pop) {
        disabled_route(config, &host_protocol(address), address.into());
    }
    config.comment(
        "The prefixes that draw traffic to this PoP. The agent disables these first, and the routes above
         only once the news has spread, so packets that are already on their way still get an answer.",
    );
    for net in plan.nets_announced_by(pop) {
        disabled_route(config, &prefix_protocol(net), net);
    }
    for peering in config.peerings.clone() {
        let comment = "The PoP's router. It is our default gateway, so we need no routes from it.";
        let options = Options { channel: &["import none", "export all"], ..Options::default() };
        config.fixed_session(peering, comment, options);
    }
}

/// A protocol for one route, so that the agent can switch it alone.
fn disabled_route(config: &mut Config, protocol: &str, net: IpNet) {
    let family = if net.addr().is_ipv4() { 4 } else { 6 };
    config.line(format_args!("protocol static {protocol} {{ disabled; ipv{family}; route {net} blackhole; }}"));
}

pub(super) fn router(config: &mut Config, pop: &Pop) {
    let plan = config.plan;
    let comment = "The PoP's LAN. It is always announced, so that even a sick server can be reached.";
    config.statics("lan", comment, "", &blackholes(lan(plan, pop)));
    let ecmp =
        format!("  merge paths on limit {};  # ECMP: share flows among the servers.\n", pop.servers.len().max(2));
    let guests = attached(plan, config.node);
    if !guests.is_empty() {
        config.statics("guests", "The nets of the guests that speak no BGP.", "", &guests);
    }
    let forwards_by_statics = !guests.is_empty() || plan[config.node].bird.is_some();
    config.kernel(
        if forwards_by_statics { "source != RTS_BGP && dest != RTD_UNICAST" } else { "source != RTS_BGP" },
        &ecmp,
    );

    config.comment("The prefixes that this PoP serves.");
    config.line(format_args!("function is_anycast() {{\n  return {};\n}}", is_among(plan.nets_announced_by(pop))));
    config.comment(
        "A server sends its service addresses, to which we forward, and the prefixes around them, which we
         only pass on. The rest of such a prefix is dropped here, or the default route would bounce it back.",
    );
    let weights = weights::rules(config, pop);
    config.line(format_args!(
        "filter from_server {{\n  if is_anycast() then dest = RTD_BLACKHOLE;\n{weights}  accept;\n}}"
    ));
    define_parts(config, pop);
    config.users_file();

    for peering in config.peerings.clone() {
        match peering.own.neighbour_is {
            Relation::Internal => own_server(config, peering),
            Relation::Backbone => backbone(config, pop, peering),
            _ if plan.is_guest(peering.other.node) => guest(config, pop, peering),
            _ => uplink(config, pop, peering),
        }
    }
}

/// The nets, smaller than their prefixes, that faults have the PoP announce.
fn parts(config: &Config, pop: &Pop) -> Vec<IpNet> {
    let whole = config.plan.nets_announced_by(pop);
    config.changes.announced_by(&[config.node]).into_iter().filter(|net| !whole.contains(net)).collect()
}

fn define_parts(config: &mut Config, pop: &Pop) {
    let parts = parts(config, pop);
    if parts.is_empty() {
        return;
    }
    config.comment(
        "A fault has us announce parts of our prefixes, which no server sends. Each is looked up among the
         prefixes that servers do send, so it becomes unreachable, and is withdrawn, with the last of them.",
    );
    for (family, bits) in [(4, 32), (6, 128)] {
        let pipe = format!("table master{family}; peer table served{family}; import none; export where is_anycast();");
        config.line(format_args!("ipv{family} table served{family};\nprotocol pipe serving{family} {{ {pipe} }}"));
        config.line(format_args!("protocol static parts{family} {{\n  ipv{family};\n  igp table served{family};"));
        for net in parts.iter().filter(|net| net.max_prefix_len() == bits) {
            config.line(format_args!("  route {net} recursive {};", net.addr()));
        }
        config.line("}");
    }
}

/// Tests for the routes that came from neighbours of one kind.
fn learnt_from(config: &Config, kind: Relation) -> Vec<String> {
    let sessions = config.peerings.iter().filter(|peering| peering.own.neighbour_is == kind);
    sessions.map(|peering| format!("proto = \"{}\"", protocol_name(config.plan, peering.other.node))).collect()
}

fn own_server(config: &mut Config, peering: Peering) {
    let (comment, protocol): (_, &[&str]) = if learnt_from(config, Relation::Backbone).is_empty() {
        ("A server.", &[])
    } else {
        ("A server. iBGP lets its routes cross the backbone only if we reflect them.", &["rr client"])
    };
    config.fixed_session(
        peering,
        comment,
        Options { protocol, channel: &["import filter from_server", "export none"] },
    );
}

fn backbone(config: &mut Config, pop: &Pop, peering: Peering) {
    let (plan, changes) = (config.plan, config.changes);
    let addresses = is_among(plan.anycast_addresses(pop).into_iter().map(IpNet::from));
    let mut export = vec![
        format!("if {} then bgp_local_pref = {BACKBONE_LAN_LOCAL_PREF};", is_among(lan(plan, pop))),
        format!("else if {addresses} then bgp_local_pref = {};", changes.backbone_local_pref(config.node)),
        "else reject;".into(),
    ];
    if changes.session(config.node, peering.other.node).graceful {
        export.push("bgp_local_pref = 0;".into());
    }
    let comment = "Another PoP, over the backbone. It hears of our LAN, and of the addresses that our
         servers answer on. Its own servers' routes have local preference 100, so below that we are only its spare.";
    let import = [config.screen(peering), config.rank(peering, Rules::new())].concat();
    config.session(peering, comment, Options::default(), import, export);
}

fn guest(config: &mut Config, pop: &Pop, peering: Peering) {
    let plan = config.plan;
    let forced = config.offered(peering, |offer| offer != Offer::Withheld);
    let on_standby = plan.prefixes.iter().filter(|prefix| {
        let mut own = prefix.announcements.iter().filter(|stated| stated.pop == pop.name).peekable();
        own.peek().is_some() && own.all(|stated| stated.standby)
    });
    let unsaid = on_standby.flat_map(|prefix| prefix.nets.clone()).chain(parts(config, pop));
    let unsaid: Vec<IpNet> = unsaid.filter(|net| !forced.contains(net)).collect();
    let mut refusals = Vec::from_iter((!unsaid.is_empty()).then(|| is_among(unsaid)));
    refusals.extend((!parts(config, pop).is_empty()).then(|| "dest = RTD_UNREACHABLE".into()));
    let comment = if peering.own.neighbour_is == Relation::Peer {
        refusals.push(format!("!(is_anycast() || {})", is_among(lan(plan, pop).into_iter().chain(forced))));
        "A guest that peers: it hears the PoP's own nets, and its routes go no further."
    } else {
        refusals.extend(learnt_from(config, Relation::Backbone));
        "A guest that is a customer: it hears every route, and our providers hear of it."
    };
    let export = refusals.iter().map(|refusal| format!("if {refusal} then reject;")).collect();
    let import = [config.screen(peering), config.rank(peering, Rules::new())].concat();
    config.session(peering, comment, Options::default(), import, export);
}

fn uplink(config: &mut Config, pop: &Pop, peering: Peering) {
    let plan = config.plan;
    let announced = config.changes.announced(plan, config.node, peering.other.node);
    let leaked = config.offered(peering, |offer| offer == Offer::Leaked);
    let mut sent = vec![is_among(announced.iter().map(|own| own.net).chain(lan(plan, pop)).chain(leaked))];
    sent.extend(learnt_from(config, Relation::Customer));
    if !attached(plan, config.node).is_empty() {
        sent.push("proto ~ \"guests?\"".into());
    }
    if plan[config.node].bird.is_some() {
        sent.push("(source = RTS_STATIC && proto !~ \"parts?\")".into());
    }
    let mut export = vec![format!("if !({}) then reject;", sent.join("\n    || "))];
    if !parts(config, pop).is_empty() {
        export.push("if dest = RTD_UNREACHABLE then reject;".into());
    }
    for own in &announced {
        export.extend(only_for(own.net, &[poison(&own.poison), dress(own.prepend, &own.communities)].concat()));
    }

    let kind = match peering.own.neighbour_is {
        Relation::Peer => "A peer",
        Relation::RouteServer => "An exchange's route server",
        _ => "A provider",
    };
    let comment = format!(
        "{kind}.
         Where PoPs share an ASN, the others' LANs look like loops and must be let in.
         Their anycast routes must not: we would announce them as our own."
    );
    let mut refusals = vec!["if is_anycast() then reject;".into()];
    if needs_only_the_default(config, peering) {
        let anycast = is_within_prefixes(plan);
        refusals.push("# This is our only way out, so the default route serves for the rest.".into());
        refusals.push(format!("if net.len > 0 && !({anycast}) then reject;"));
    }
    let import = [refusals, config.screen(peering), config.rank(peering, Rules::new())].concat();
    config.session(peering, &comment, Options { protocol: &["allow local as"], ..Options::default() }, import, export);
}

/// If every PoP held a route to every other, those would be most of a large lab's routes, and of its start.
fn needs_only_the_default(config: &Config, uplink: Peering) -> bool {
    let plan = config.plan;
    let ways_out = config.peerings.iter().filter(|peering| peering.own.neighbour_is != Relation::Internal);
    let has_users_filters = [config.node, uplink.other.node].iter().any(|&node| plan[node].bird.is_some());
    plan.slowdown() > 1 && ways_out.count() == 1 && uplink.own.neighbour_is == Relation::Provider && !has_users_filters
}
