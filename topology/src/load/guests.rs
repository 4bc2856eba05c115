//! The `guests` key: where the user's own nodes join the lab, and how they route.

use edgelab_base::Name;
use ipnet::IpNet;

use super::pops::{self, Pop};
use super::reader::{Entry, Reader, TransitId};
use super::{container, numbering};
use crate::guest::Guest;
use crate::plan::{Asn, Place, Prefix, Relation};
use crate::yaml::{Map, Value};

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "at", "transit", "pop", "interface", "bgp", "asn", "bfd", "announces",
    "kind", "image", "entrypoint", "cmd", "env", "binds", "exec", "cap_add", "privileged",
];
const BGP: [(&str, Option<Relation>); 3] =
    [("customer", Some(Relation::Customer)), ("peer", Some(Relation::Peer)), ("off", None)];
const MAX_ANNOUNCED: usize = 256;
/// Linux's limit.
const MAX_INTERFACE_LEN: usize = 15;

/// A guest as the file states it.
pub struct Stated<'a> {
    pub name: Name,
    pub guest: Guest,
    pub place: Place,
    pub attachment: Attachment,
    /// One for each link, or none for the usual names.
    pub interfaces: Vec<String>,
    /// What it is to our routers, if it speaks BGP.
    pub bgp: Option<Relation>,
    pub asn: Option<Asn>,
    pub bfd: bool,
    announced: Vec<(IpNet, Value<'a>)>,
}

pub enum Attachment {
    Transits(Vec<TransitId>),
    /// An index into the PoPs.
    Pop(usize),
}

pub fn read<'a>(reader: &mut Reader, Entry { key, name, body }: Entry<'a>, pops: &[Pop]) -> Option<Stated<'a>> {
    reader.claim(name.to_string(), "guest", key);
    let map = reader.needed(body.map(KEYS))?;
    let (place, attachment) = attachment(reader, map, pops);
    let links = if let Attachment::Transits(transits) = &attachment { transits.len() } else { 1 };
    let announced = map.get("announces").map(announced).unwrap_or_default();
    let announces: Vec<IpNet> = announced.iter().map(|&(net, _)| net).collect();

    let usual = (links > 1 || !announces.is_empty()).then_some(Relation::Customer);
    let bgp = map.get("bgp").and_then(|value| value.choice("BGP role", &BGP)).unwrap_or(usual);
    let bfd = map.get("bfd").filter(|value| value.boolean() == Some(true));
    let asn = map.get("asn").and_then(|value| reader.asns.exclusive(value, format!("the guest `{name}`")));
    if bgp.is_none() {
        map.get("asn").inspect(|asn| asn.error("a guest without BGP is inside its router's AS; add `bgp: customer`"));
        bfd.inspect(|bfd| bfd.error("BFD watches a BGP session, and this guest has none; add `bgp: customer`"));
        map.get("bgp").filter(|_| links > 1).inspect(|off| off.error("a guest with several transits needs BGP"));
    }
    let interfaces = map.get("interface").and_then(|list| interfaces(list, links)).unwrap_or_default();
    let guest = Guest { container: container::read(map), announces };
    Some(Stated { name, guest, place, attachment, interfaces, bgp, asn, bfd: bfd.is_some(), announced })
}

/// A guest of a PoP is where the PoP is, unless it says otherwise.
fn attachment(reader: &mut Reader, map: Map, pops: &[Pop]) -> (Place, Attachment) {
    let Some(pop) = map.get("pop") else {
        let place = reader.place(map.require("at"));
        let transits = map.get("transit").or_else(|| map.value().reject("a guest needs a `transit` or a `pop`"));
        return (place, Attachment::Transits(reader.uplinks(transits)));
    };
    map.get("transit").inspect(|transit| transit.error("a guest takes a `transit` or a `pop`, not both"));
    let index = reader.needed(pops::find(pop, pops));
    let place = match (map.get("at"), index) {
        (None, Some(index)) => pops[index].place.clone(),
        (at, _) => reader.place(at),
    };
    (place, index.map_or(Attachment::Transits(Vec::new()), Attachment::Pop))
}

fn announced(list: Value<'_>) -> Vec<(IpNet, Value<'_>)> {
    let items = list.list();
    if let Some(extra) = items.get(MAX_ANNOUNCED) {
        extra.error(format_args!("a guest announces at most {MAX_ANNOUNCED} nets"));
    }
    let mut nets = Vec::new();
    for item in items.into_iter().take(MAX_ANNOUNCED) {
        match numbering::routable(item) {
            Some(net) if nets.iter().any(|&(other, _)| other == net) => {
                item.error(format_args!("`{net}` is listed twice"));
            }
            net => nets.extend(net.map(|net| (net, item))),
        }
    }
    nets
}

fn interfaces(list: Value, links: usize) -> Option<Vec<String>> {
    let mut taken = vec!["lo".to_owned()];
    let names = list.list_of(|item| {
        let name = container::word(item, "-_./", "an interface, such as `eth1`")?;
        if name.len() > MAX_INTERFACE_LEN {
            return item.expected(format_args!("an interface's name of up to {MAX_INTERFACE_LEN} characters"));
        }
        if taken.contains(&name) {
            return item.reject(format_args!("the guest already has an interface `{name}`"));
        }
        taken.push(name.clone());
        Some(name)
    })?;
    // With no link at all, the error is elsewhere.
    if names.len() != links && links > 0 {
        return list.reject(format_args!("name one interface for each of the guest's links: it has {links}"));
    }
    Some(names)
}

impl Stated<'_> {
    /// A guest that could draw a prefix's traffic would make every prediction wrong.
    pub fn check_clear_of(&self, prefixes: &[Prefix]) {
        for &(net, value) in &self.announced {
            let overlaps = |prefix: &&Prefix| prefix.nets.iter().any(|&other| numbering::overlap(net, other));
            if let Some(prefix) = prefixes.iter().find(overlaps) {
                value.error(format_args!("`{net}` overlaps the prefix `{}`, which is the PoPs' own", prefix.name));
            }
        }
    }
}
