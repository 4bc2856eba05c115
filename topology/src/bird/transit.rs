//! A transit's router: commercial policy at its edge, and hot-potato routing inside.

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use super::{Config, attached, blackholes, only_its_own, prefer, prepends};
use crate::peering::Peering;
use crate::plan::{Name, Relation, Role};

const POLICY: &str = "
# A transit carries only traffic that a customer pays for. So routes from customers, and its own, go
# to every neighbour, while those from peers and providers go only to customers. The router that
# learns a route marks it with a community, which tells the transit's other routers which kind it is.
define FROM_CUSTOMER = (OWN_AS, 1, 1);

function is_paid_for() {
  if source = RTS_STATIC then return net.len > 0;
  return bgp_path.len = 0 || FROM_CUSTOMER ~ bgp_large_community;
}

# Of several routes to one net, BGP takes the one with:
#   1. the highest local preference: a customer's, then a peer's, then a provider's;
#   2. the shortest AS path;
#   3. an exit at this router rather than at another site;
#   4. the lowest cost, which here is the link's one-way delay in microseconds;
#   5. the lowest router id.
# Steps 3 and 4 are the hot potato: a packet leaves this AS by the nearest good exit.";

pub(super) fn router(config: &mut Config, transit: &Name) {
    let plan = config.plan;
    let mut own = blackholes(config.addresses.both().map(IpNet::from));
    own.extend(attached(plan, config.node));
    config.statics("own", "This router's addresses, and those of the hosts that have no other transit.", "", &own);
    let everything = blackholes([Ipv4Net::default().into(), Ipv6Net::default().into()]);
    config.statics("default", "A default route, only for customers that are not transits themselves.", "", &everything);
    config.kernel("net.len = 0 || dest = RTD_BLACKHOLE", "");
    config.line(POLICY);

    let add_paths = plan.transits.iter().any(|other| other.name == *transit && other.add_paths);
    for peering in config.peerings.clone() {
        if peering.own.neighbour_is == Relation::Internal {
            internal(config, peering, add_paths);
        } else {
            external(config, peering);
        }
    }
}

fn internal(config: &mut Config, peering: Peering, add_paths: bool) {
    let mut policy = vec!["import all".into(), "export where net.len > 0".into()];
    let comment = if add_paths {
        policy.push("add paths on".into());
        "Another of our sites. It hears all our exits, so it has a spare when its best goes."
    } else {
        "Another of our sites. It hears only our best exit, and must wait for news when that goes."
    };
    config.session(peering, comment, "", &policy);
}

fn external(config: &mut Config, peering: Peering) {
    const MARK: &str = "bgp_large_community.add(FROM_CUSTOMER); ";
    let is_transit = matches!(config.plan[peering.other.node].role, Role::TransitRouter { .. });
    let (comment, mark, guard) = match peering.own.neighbour_is {
        Relation::Customer if is_transit => ("A customer: it hears every route.", MARK, "if net.len = 0 then reject; "),
        Relation::Customer => ("A customer: it hears every route, and the default.", MARK, ""),
        Relation::Peer => ("A peer: we swap our customers' routes.", "", "if !is_paid_for() then reject; "),
        _ => ("A provider: it hears our customers' routes.", "", "if !is_paid_for() then reject; "),
    };
    let export = match format!("{guard}{}", prepends(peering.own.prepend)) {
        statements if statements.is_empty() => "export all".into(),
        statements => format!("export filter {{ {statements}accept; }}"),
    };
    let first = only_its_own(config.plan, peering.other.node) + mark;
    config.session(peering, comment, "", &[format!("import {}", prefer(peering, &first)), export]);
}
