//! What never changes in a lab: its nodes, its links, and the faults that each takes.

use std::net::IpAddr;
use std::time::Duration;

use edgelab_probe::millis;
use edgelab_topology::Plan;
use edgelab_topology::fault::{Fault, Link};
use edgelab_topology::plan::{Medium, NodeId, Role};
use serde_json::{Value, json};

/// Each verb that a menu offers, with a value that shows its effect.
const MENU: [(&str, &str); 18] = [
    ("blackhole", ""),
    ("cut", ""),
    ("withdraw", ""),
    ("drain", ""),
    ("crash", ""),
    ("freeze", ""),
    ("fail-check", ""),
    ("fail-service", ""),
    ("restart-routing", ""),
    ("stop-routing", ""),
    ("shutdown", ""),
    ("graceful-shutdown", ""),
    ("prepend", " 3"),
    ("delay", " 40ms"),
    ("loss", " 2%"),
    ("flap", " 500ms"),
    ("isolate", ""),
    ("slow", " 50%"),
];

pub fn describe(plan: &Plan, address: IpAddr, every: Duration) -> Value {
    let names = |ids: &[NodeId]| Vec::from_iter(ids.iter().map(|&id| &plan[id].name));
    let pops = plan.pops.iter().map(|pop| json!({ "name": pop.name, "servers": names(&pop.servers) }));
    let transits =
        plan.transits.iter().map(|it| json!({ "name": it.name, "asn": it.asn, "routers": names(&it.routers) }));
    let links = links(plan).map(|(link, [one, other], rtt)| {
        let name = link.describe(plan);
        json!({ "ends": names(&[one, other]), "rtt_ms": millis(rtt), "faults": menu(plan, &name), "name": name })
    });
    let shores = edgelab_report::LAND.lines().filter(|line| !line.starts_with('#'));
    json!({
        "lab": plan.name,
        "prefix": plan.prefixes.first().map(|prefix| &prefix.name),
        "address": address,
        "probe_every_ms": millis(every),
        "nodes": Vec::from_iter(plan.each_node().filter_map(|(id, _)| node(plan, id))),
        "pops": Vec::from_iter(pops),
        "transits": Vec::from_iter(transits),
        "links": Vec::from_iter(links),
        "land": Vec::from_iter(shores.map(|shore| Vec::from_iter(shore.split(' ').flat_map(str::parse::<i16>)))),
    })
}

/// Each long-haul link and each port at an exchange, with its ends and its round trip.
pub fn links(plan: &Plan) -> impl Iterator<Item = (Link, [NodeId; 2], Duration)> {
    plan.each_segment().flat_map(|(id, segment)| {
        let first = segment.ends[0].node;
        segment.ends[1..].iter().filter_map(move |end| {
            let rtt = segment.line_of(end.node)?.rtt;
            Some(match segment.medium {
                Medium::Exchange(_) => (Link::Port(id, end.node), [end.node, first], rtt),
                _ => (Link::LongHaul(id), [first, end.node], rtt),
            })
        })
    })
}

fn node(plan: &Plan, id: NodeId) -> Option<Value> {
    let node = &plan[id];
    let (kind, of) = match &node.role {
        Role::Client => ("client", None),
        Role::TransitRouter { transit } => ("transit-router", Some(transit)),
        Role::PopRouter { pop } => ("pop-router", Some(pop)),
        Role::Server { pop } => ("server", Some(pop)),
        Role::RouteServer { exchange } => ("route-server", Some(exchange)),
        Role::Core => ("core", None),
        Role::Origin { .. } => ("origin", None),
        Role::Guest(_) => ("guest", None),
        Role::Wire => return None,
    };
    let place = node.place.as_ref()?;
    Some(json!({
        "name": node.name, "kind": kind, "of": of, "lat": place.lat, "lon": place.lon, "city": place.city,
        "asn": node.asn, "bgp": plan.sessions_of(id).next().is_some() && !plan.is_guest(id),
        "faults": menu(plan, &node.name),
    }))
}

/// Whatever `edgelab fault` would accept, so that its rules are in one place.
fn menu(plan: &Plan, target: &str) -> Vec<String> {
    let largest = plan.pops.iter().filter_map(|pop| pop.capacity.servers).reduce(f64::max);
    let flood = largest.map(|capacity| format!("flood {target} {capacity}"));
    let words = MENU.iter().map(|(verb, value)| format!("{verb} {target}{value}")).chain(flood);
    words.filter(|words| Fault::parse(words, plan).is_ok()).collect()
}
