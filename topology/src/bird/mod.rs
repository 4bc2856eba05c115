//! Each node's BIRD configuration, commented so that it can be read as course text.
//!
//! No text of the user's reaches a config but [`Name`](crate::plan::Name)s and parsed addresses.

mod pop;
mod transit;

use std::fmt::Display;

use ipnet::IpNet;

use crate::peering::Peering;
use crate::plan::{Addresses, Medium, NodeId, Plan, Role};

/// The whole `bird.conf` of a node. A node needs BIRD only if it has [sessions](Plan::sessions_of).
pub fn config(plan: &Plan, node: NodeId) -> String {
    config_prepending(plan, node, 0)
}

/// The same, for a PoP's router that puts `extra` more copies of its ASN on its anycast routes.
pub fn config_prepending(plan: &Plan, node: NodeId, extra: u8) -> String {
    let (Some(asn), Some(addresses)) = (plan[node].asn, plan[node].addresses) else { return String::new() };
    let mut config = Config { plan, node, addresses, peerings: Peering::of(node, &plan.sessions), text: String::new() };
    config.preamble(asn.0);
    match (&plan[node].role, plan.pop_of(node)) {
        (Role::TransitRouter { transit }, _) => transit::router(&mut config, transit),
        (Role::PopRouter { .. }, Some(pop)) => pop::router(&mut config, pop, extra),
        (Role::Server { .. }, Some(pop)) => pop::server(&mut config, pop),
        _ => multi_homed_host(&mut config),
    }
    config.text
}

/// What any node's config calls its BGP session with `neighbour`.
pub fn protocol_name(plan: &Plan, neighbour: NodeId) -> String {
    const MAX_SYMBOL_LEN: usize = 63;
    let mut name = format!("to_{}", plan[neighbour].name.replace('-', "_"));
    if name.len() > MAX_SYMBOL_LEN {
        // Names have no capitals, so this cannot be another node's.
        let suffix = format!("_N{}", neighbour.0);
        name.truncate(MAX_SYMBOL_LEN - suffix.len());
        name += &suffix;
    }
    name
}

fn multi_homed_host(config: &mut Config) {
    config.statics("own", "This host's addresses.", "", &blackholes(config.addresses.both().map(IpNet::from)));
    config.kernel("source != RTS_BGP", "");
    for peering in config.peerings.clone() {
        let comment = "A provider. It hears only our own addresses, so no traffic crosses this host.";
        let export =
            format!("filter {{ if source != RTS_STATIC then reject; {}accept; }}", prepends(peering.own.prepend));
        config.session(peering, comment, "", &[format!("import {}", prefer(peering, "")), format!("export {export}")]);
    }
}

/// A static route: a net, and what to do with its packets.
type Route = (IpNet, String);

/// Routes that exist only to be announced.
fn blackholes(nets: impl IntoIterator<Item = IpNet>) -> Vec<Route> {
    nets.into_iter().map(|net| (net, "blackhole".into())).collect()
}

/// Filter statements that lengthen a route's AS path.
fn prepends(times: u8) -> String {
    "bgp_path.prepend(OWN_AS); ".repeat(times.into())
}

/// Routes to the hosts and guests that hang on `router` with no session.
fn attached(plan: &Plan, router: NodeId) -> Vec<Route> {
    let mut routes = Vec::new();
    for (_, host, _) in plan.access_links().filter(|(_, _, end)| end.node == router) {
        let [v4, v6] = host.addresses.both();
        let route = |net: IpNet| (net, format!("via {}", if net.addr().is_ipv4() { v4 } else { v6 }));
        routes.extend(plan.nets_of(host.node).into_iter().map(route));
    }
    routes
}

/// A filter statement that holds a guest to its own nets, so that a slip of the user's cannot
/// draw the lab's traffic. Our own nodes need none.
fn only_its_own(plan: &Plan, neighbour: NodeId) -> String {
    if !plan.is_guest(neighbour) {
        return String::new();
    }
    let others: Vec<String> = plan.nets_of(neighbour).iter().map(|net| format!("net != {net}")).collect();
    format!("if {} then reject; ", others.join(" && "))
}

/// An import filter that runs the statements in `first`, then sets the session's local preference.
fn prefer(peering: Peering, first: &str) -> String {
    let preference = peering.own.local_pref.map(|value| format!("bgp_local_pref = {value}; ")).unwrap_or_default();
    format!("filter {{ {first}{preference}accept; }}")
}

/// A config being written.
struct Config<'a> {
    plan: &'a Plan,
    node: NodeId,
    addresses: Addresses,
    peerings: Vec<Peering<'a>>,
    text: String,
}

impl Config<'_> {
    fn line(&mut self, line: impl Display) {
        self.text += &format!("{line}\n");
    }

    /// Starts a paragraph.
    fn comment(&mut self, comment: &str) {
        self.line("");
        comment.lines().for_each(|line| self.line(format_args!("# {}", line.trim_start())));
    }

    fn preamble(&mut self, asn: u32) {
        let (plan, id, scan_seconds) = (self.plan, self.addresses.v4, self.plan.slowdown());
        self.line(format_args!("# BIRD on {}, in the lab {}. Written by edgelab.", plan[self.node].name, plan.name));
        self.line(format_args!(
            r#"
router id {id};
define OWN_AS = {asn};

log stderr all;
timeformat log "%F %T.%6f";
debug protocols {{ states }};

# Watches the interfaces. A lost carrier ends a session at once.
protocol device {{ scan time {scan_seconds}; }}"#
        ));
        if self.peerings.iter().any(|peering| peering.session.bfd.is_some()) {
            self.comment("BFD sends each neighbour a stream of small packets, and so notices silence long before BGP.");
            self.line("protocol bfd { accept ipv4 direct; debug { events }; }");
        }
        self.comment(
            "Every neighbour is one hop away. BIRD's own waits, up to minutes, protect the Internet from a
             flapping router; in a lab they would only hold up the next trial.",
        );
        self.line(
            "template bgp neighbour {
  direct;
  debug { states, events };
  connect delay time 1;
  connect retry time 1;
  error wait time 1, 1;
  error forget time 1;
}",
        );
    }

    /// The protocols `NAME4` and `NAME6`, each with the routes of its family. `options` ends in a newline.
    fn statics(&mut self, name: &str, comment: &str, options: &str, routes: &[Route]) {
        self.comment(comment);
        for (family, bits) in [(4, 32), (6, 128)] {
            self.line(format_args!("protocol static {name}{family} {{\n{options}  ipv{family};"));
            for (net, target) in routes.iter().filter(|(net, _)| net.max_prefix_len() == bits) {
                self.line(format_args!("  route {net} {target};"));
            }
            self.line("}");
        }
    }

    /// Installs the best routes in Linux, but for those that match `unless`. `options` ends in a newline.
    fn kernel(&mut self, unless: &str, options: &str) {
        self.comment(
            "BIRD chooses routes, and Linux forwards by them. The links' addresses are announced nowhere, so
             this node's own packets, ICMP errors among them, leave from an address that is.",
        );
        for (family, source) in [4, 6].into_iter().zip(self.addresses.both()) {
            let export = format!("filter {{ if {unless} then reject; krt_prefsrc = {source}; accept; }}");
            self.line(format_args!(
                "protocol kernel kernel{family} {{\n{options}  ipv{family} {{ export {export}; }};\n}}"
            ));
        }
    }

    /// One BGP session. `policy` holds the statements of both its channels, and `options` ends in a newline.
    fn session(&mut self, peering: Peering, comment: &str, options: &str, policy: &[String]) {
        let (plan, session) = (self.plan, peering.session);
        let segment = &plan[session.segment];
        let neighbour = peering.other.node;
        let (Some(own), Some(other), Some(asn)) = (segment.end(self.node), segment.end(neighbour), plan[neighbour].asn)
        else {
            return;
        };
        self.comment(&format!("{}, on {}. {comment}", plan[neighbour].name, own.interface));
        self.line(format_args!("protocol bgp {} from neighbour {{", protocol_name(plan, neighbour)));
        self.line(format_args!("  local {} as OWN_AS;", own.addresses.v4));
        self.line(format_args!("  neighbor {} as {};", other.addresses.v4, asn.0));
        if !peering.connects() {
            self.line("  passive;  # If both sides called, their calls could collide.");
        } else if let Medium::LongHaul(line) = segment.medium
            && let extra @ 1.. = (2 * line.rtt).as_secs()
        {
            self.line(format_args!("  connect retry time {};  # TCP needs time on so long a link.", 1 + extra));
        }
        self.line(format_args!("  hold time {};", session.hold_time.as_secs()));
        if let Some(bfd) = session.bfd {
            let (micros, multiplier) = (bfd.interval.as_micros(), bfd.multiplier);
            let time = if micros % 1000 == 0 { format!("{} ms", micros / 1000) } else { format!("{micros} us") };
            self.line(format_args!("  bfd {{ interval {time}; idle tx interval {time}; multiplier {multiplier}; }};"));
        }
        self.text += options;
        for (family, next_hop) in [4, 6].into_iter().zip(own.addresses.both()) {
            self.line(format_args!("  ipv{family} {{\n    next hop self;\n    next hop address {next_hop};"));
            if segment.medium != Medium::Bridge {
                self.line(format_args!("    cost {};", peering.cost(plan)));
            }
            policy.iter().for_each(|statement| self.line(format_args!("    {statement};")));
            self.line("  };");
        }
        self.line("}");
    }
}
