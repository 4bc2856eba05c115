//! The `prefixes` key: the address space that PoPs announce.

use ipnet::IpNet;

use super::network::Pop;
use super::numbering::INFRASTRUCTURE;
use crate::plan::{Announcement, Name, Plan, Prefix, Relation};
use crate::yaml::{Map, Value};

const MAX_PREFIXES: usize = 64;
const DEFAULT_NETS: [&str; 2] = ["192.0.2.0/24", "2001:db8:a::/48"];
/// "This network", loopback, link-local and multicast addresses, which no router forwards as unicast.
const UNROUTABLE: [&str; 7] =
    ["0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/8", "fe80::/9", "ff00::/8"];

/// A prefix as the file states it.
pub struct Stated {
    name: Name,
    nets: Vec<IpNet>,
    /// Whether each PoP, in the file's order, announces it.
    from: Vec<bool>,
}

pub fn read(file: Map, pops: &[Pop]) -> Option<Vec<Stated>> {
    let entries = file.get("prefixes").map(Value::entries).unwrap_or_default();
    if entries.is_empty() {
        let nets = built_in(&DEFAULT_NETS).collect();
        return Some(vec![Stated { name: "anycast".parse().ok()?, nets, from: vec![true; pops.len()] }]);
    }
    if let Some((key, _)) = entries.get(MAX_PREFIXES) {
        return key.reject(format_args!("there are {} prefixes, and the limit is {MAX_PREFIXES}", entries.len()));
    }
    let mut names = Vec::new();
    let mut taken = Vec::new();
    let read = |(key, body): (Value, Value)| {
        let name = key.name();
        if let Some(name) = name.as_ref().filter(|&name| names.contains(name)) {
            key.fault(format_args!("duplicate name `{name}`; case is ignored"));
        }
        names.extend(name.clone());
        let map = body.map(&["net", "from"])?;
        let nets = map.require("net").and_then(|list| nets(list, &mut taken));
        let from = map.get("from").map_or(Some(vec![true; pops.len()]), |list| announcers(list, pops));
        Some(Stated { name: name?, nets: nets?, from: from? })
    };
    let prefixes: Vec<Option<Stated>> = entries.into_iter().map(read).collect();
    prefixes.into_iter().collect()
}

fn built_in(nets: &[&str]) -> impl Iterator<Item = IpNet> {
    nets.iter().filter_map(|net| net.parse().ok())
}

fn nets(list: Value, taken: &mut Vec<IpNet>) -> Option<Vec<IpNet>> {
    const RULE: &str = "a prefix has one IPv4 net, one IPv6 net, or one of each";
    if list.list().len() > 2 {
        return list.reject(RULE);
    }
    let mut nets = list.list_of(|item| net(item, taken))?;
    nets.sort();
    match nets[..] {
        [_] | [IpNet::V4(_), IpNet::V6(_)] => Some(nets),
        _ => list.reject(RULE),
    }
}

pub fn overlap(one: IpNet, other: IpNet) -> bool {
    one.contains(&other) || other.contains(&one)
}

/// A net that the lab's routers can carry beside their own.
pub fn routable(value: Value) -> Option<IpNet> {
    let net: IpNet = value.convert("a net, such as `192.0.2.0/24`", |text| text.parse().ok())?;
    let flaw = if net != net.trunc() {
        format!("has host bits set; did you mean `{}`?", net.trunc())
    } else if let Some(other) = built_in(&UNROUTABLE).find(|&other| overlap(net, other)) {
        format!("overlaps {other}, which cannot be routed")
    } else if let Some(other) = INFRASTRUCTURE.into_iter().find(|&other| overlap(net, other)) {
        format!("overlaps {other}, from which the lab numbers its own nodes and links")
    } else {
        return Some(net);
    };
    value.reject(format_args!("`{net}` {flaw}"))
}

fn net(value: Value, taken: &mut Vec<IpNet>) -> Option<IpNet> {
    let net = routable(value)?;
    let longest = net.max_prefix_len() - 2;
    let flaw = if net.prefix_len() > longest {
        format!("is too small to hold a service address; use a /{longest} or larger")
    } else if let Some(other) = taken.iter().find(|&&other| overlap(net, other)) {
        format!("overlaps {other}, which is listed before it")
    } else {
        taken.push(net);
        return Some(net);
    };
    value.reject(format_args!("`{net}` {flaw}"))
}

fn announcers(list: Value, pops: &[Pop]) -> Option<Vec<bool>> {
    if list.list().is_empty() {
        return list.reject("this list needs at least one PoP");
    }
    let mut from = vec![false; pops.len()];
    list.list_of(|item| {
        match pops.iter().position(|pop| item.is(&pop.name)) {
            Some(index) => from[index] = true,
            None if item.is("all") => from.fill(true),
            None => return item.unknown("PoP", pops.iter().map(|pop| &*pop.name).chain(["all"])),
        }
        Some(())
    })?;
    Some(from)
}

impl Stated {
    /// Each chosen PoP announces the prefix to all of its transits.
    pub fn announce(self, pops: &[Pop], plan: &Plan) -> Prefix {
        let mut providers = vec![Vec::new(); plan.nodes.len()];
        for [customer, provider] in plan.sessions.iter().map(|session| &session.speakers) {
            if customer.neighbour_is == Relation::Provider {
                providers[customer.node.0].push(provider.node);
            }
        }
        let chosen = pops.iter().zip(&plan.pops).zip(self.from).filter(|&(_, announces)| announces);
        let announcements = chosen.map(|((stated, pop), _)| Announcement {
            pop: pop.name.clone(),
            to: providers[pop.router.0].clone(),
            prepend: stated.prepend,
            communities: Vec::new(),
            standby: false,
        });
        Prefix {
            name: self.name,
            nets: self.nets,
            announcements: announcements.collect(),
            address: Vec::new(),
            roa: Default::default(),
        }
    }
}
