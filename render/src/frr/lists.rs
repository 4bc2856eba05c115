//! The lists and route maps of FRR's policy language.
//!
//! A list is written where it is first needed. Its name settles its contents, so a running router
//! never has one edited, only added or removed.

use std::collections::BTreeSet;

use edgelab_topology::plan::Community;
use ipnet::IpNet;

use super::writer::Config;

pub(super) const FAMILIES: [&str; 2] = ["ip", "ipv6"];

/// How a command about `net` begins.
pub(super) fn family(net: IpNet) -> &'static str {
    FAMILIES[usize::from(net.addr().is_ipv6())]
}

/// A line of a prefix list: it matches `net`, and its parts up to a length.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Range {
    pub permit: bool,
    pub net: IpNet,
    pub up_to: u8,
}

impl Range {
    pub fn exactly(net: IpNet) -> Self {
        Self { permit: true, net, up_to: net.prefix_len() }
    }

    pub fn within(net: IpNet) -> Self {
        Self { permit: true, net, up_to: net.max_prefix_len() }
    }
}

/// An entry of a route map. The first whose conditions all hold decides, and without one a route is denied.
#[derive(Clone)]
pub(super) struct Entry {
    pub why: String,
    pub permit: bool,
    pub lines: Vec<String>,
}

impl Entry {
    pub fn permit(why: &str, lines: impl IntoIterator<Item = String>) -> Self {
        Self { why: why.into(), permit: true, lines: lines.into_iter().collect() }
    }

    pub fn deny(why: &str) -> Self {
        Self { why: why.into(), permit: false, lines: Vec::new() }
    }

    pub fn when(mut self, condition: String) -> Self {
        self.lines.insert(0, condition);
        self
    }
}

fn action(permit: bool) -> &'static str {
    if permit { "permit" } else { "deny" }
}

impl Config {
    /// The first range that matches decides, and without one a net is denied.
    pub(super) fn prefix_list(&mut self, name: &str, ranges: &[Range]) {
        if !self.is_new(name) {
            return;
        }
        let mut seen = BTreeSet::new();
        for (place, &Range { permit, net, up_to }) in (1..).zip(ranges.iter().filter(|&range| seen.insert(range))) {
            let parts = if up_to > net.prefix_len() { format!(" le {up_to}") } else { String::new() };
            self.line(format_args!("{} prefix-list {name} seq {place} {} {net}{parts}", family(net), action(permit)));
        }
    }

    /// `entry`, for these nets alone. A condition sees one family, so each has an entry of its own.
    pub(super) fn for_nets(&mut self, name: &str, ranges: &[Range], entry: &Entry) -> Vec<Entry> {
        self.prefix_list(name, ranges);
        let used = FAMILIES.into_iter().filter(|&ip| ranges.iter().any(|range| family(range.net) == ip));
        used.map(|ip| entry.clone().when(format!("match {ip} address prefix-list {name}"))).collect()
    }

    /// The condition that the AS path matches a regular expression, in which `_` is the edge of an ASN.
    pub(super) fn path_is(&mut self, name: &str, pattern: &str) -> String {
        if self.is_new(name) {
            self.line(format_args!("bgp as-path access-list {name} permit {pattern}"));
        }
        format!("match as-path {name}")
    }

    /// The condition that a route carries a community.
    pub(super) fn carries(&mut self, name: &str, community: Community) -> String {
        self.community_list(name, &[community]);
        format!("match {} {name}", kind(community))
    }

    /// It matches any of these, which are of one kind.
    pub(super) fn community_list(&mut self, name: &str, communities: &[Community]) {
        if self.is_new(name) {
            for &community in communities {
                self.line(format_args!("bgp {}-list standard {name} permit {community}", kind(community)));
            }
        }
    }

    pub(super) fn route_map(&mut self, name: &str, entries: &[Entry]) {
        let mut said = "";
        for (place, entry) in (1..).zip(entries) {
            self.line(format_args!("route-map {name} {} {}", action(entry.permit), place * 10));
            if std::mem::replace(&mut said, &entry.why) != entry.why {
                self.line(format_args!(" ! {}", entry.why));
            }
            entry.lines.iter().for_each(|line| self.line(format_args!(" {line}")));
            self.line("exit");
        }
    }
}

/// The statements that add these communities to a route.
pub(super) fn adding(communities: &[Community]) -> Vec<String> {
    let of_kind = |wanted: &str| {
        let own = BTreeSet::from_iter(communities.iter().filter(|&&community| kind(community) == wanted));
        let words = Vec::from_iter(own.into_iter().map(Community::to_string));
        (!words.is_empty()).then(|| format!("set {wanted} {} additive", words.join(" ")))
    };
    ["community", "large-community"].into_iter().filter_map(of_kind).collect()
}

fn kind(community: Community) -> &'static str {
    match community {
        Community::Standard(..) => "community",
        Community::Large(..) => "large-community",
    }
}
