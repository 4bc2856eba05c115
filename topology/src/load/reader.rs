//! What the readers of transits, PoPs, exchanges and guests share: the names, ASNs and places so far.

use std::collections::HashMap;

use edgelab_base::{Name, SERVICE_DOMAIN};

use super::asns::Claims;
use super::places::Places;
use crate::plan::{Asn, Place, Role};
use crate::yaml::{Map, Value, quote};

/// The lab's own nodes, the word for every node, and names that resolvers or containerlab treat specially.
pub const RESERVED: [&str; 7] = ["core", "wire", "all", "localhost", "host", "mgmt-net", "macvlan"];

/// An index into the network's transits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TransitId(pub usize);

/// A transit's name, where another entry mentions it.
pub type Mention<'a> = (TransitId, Value<'a>);

/// A client, the core or an origin.
pub struct Host<'a> {
    pub key: Value<'a>,
    pub name: Name,
    pub role: Role,
    pub asn: Option<Asn>,
    pub demand: Option<f64>,
    pub place: Place,
    pub transits: Vec<TransitId>,
}

/// A key that is a name, and the value under it.
pub struct Entry<'a> {
    pub key: Value<'a>,
    pub name: Name,
    pub body: Value<'a>,
}

#[derive(Default)]
pub struct Reader {
    pub transits: Vec<Name>,
    /// Each node's name so far, with what it is and the line that made it.
    nodes: HashMap<Name, (&'static str, usize)>,
    /// Each origin's host name so far, with its line.
    host_names: HashMap<String, usize>,
    pub places: Places,
    pub asns: Claims,
    /// If the file has an `internet`: the ASNs that its PoPs take from that.
    pub replaced: Option<Vec<Asn>>,
    pub damaged: bool,
}

/// The path under a router's `bird` key. Whoever has the topology's folder reads the file.
pub fn bird_file(map: Map) -> Option<String> {
    let is_path = |text: &&str| !text.is_empty() && !text.contains(char::is_control);
    map.get("bird")?
        .convert("the path of a file of BIRD configuration", |text| Some(text).filter(is_path))
        .map(Into::into)
}

impl Reader {
    /// Passes on a part of the network, noting whether an error has cost it.
    pub fn needed<T>(&mut self, part: Option<T>) -> Option<T> {
        self.damaged |= part.is_none();
        part
    }

    pub fn entries<'a>(&mut self, file: Map<'a>, section: &str, limit: usize) -> Option<Vec<Entry<'a>>> {
        let pairs = file.get(section).map(Value::entries).unwrap_or_default();
        if let Some((key, _)) = pairs.get(limit) {
            return key.reject(format_args!("there are {} {section}, and the limit is {limit}", pairs.len()));
        }
        let mut lines = HashMap::new();
        let mut entries = Vec::new();
        for (key, body) in pairs {
            let Some(name) = self.needed(key.name()) else { continue };
            if RESERVED.contains(&&*name) {
                key.error(format_args!("the name `{name}` is reserved; choose another"));
            }
            match lines.insert(name.clone(), key.position().line) {
                Some(line) => key.error(format_args!("duplicate name `{name}`, first on line {line}; case is ignored")),
                None => entries.push(Entry { key, name, body }),
            }
        }
        Some(entries)
    }

    /// Takes a name for a node of some `kind`, which must be the only one to have it.
    pub fn claim(&mut self, text: String, kind: &'static str, at: Value) -> Option<Name> {
        let Ok(name) = text.parse::<Name>() else {
            self.damaged = true;
            return at.reject(format_args!("the {kind}'s name `{text}` is over {} characters long", Name::MAX_LEN));
        };
        if let Some((other, line)) = self.nodes.insert(name.clone(), (kind, at.position().line)) {
            at.error(format_args!("the {kind} `{name}` has the same name as the {other} from line {line}"));
            self.damaged = true;
        }
        Some(name)
    }

    pub fn place(&mut self, value: Option<Value>) -> Place {
        let place = value.and_then(|value| self.places.read(value));
        self.or_stand_in(place)
    }

    pub fn or_stand_in(&mut self, place: Option<Place>) -> Place {
        self.needed(place).unwrap_or_else(|| Place::at(0.0, 0.0))
    }

    /// The items of a list that must have some.
    pub fn some<'a>(&mut self, list: Option<Value<'a>>, kind: &str) -> Vec<Value<'a>> {
        let items = list.map(Value::list).unwrap_or_default();
        if items.is_empty() {
            list.inspect(|list| list.error(format_args!("this list needs at least one {kind}")));
            self.damaged = true;
        }
        items
    }

    pub fn mentions<'a>(&mut self, items: Vec<Value<'a>>) -> Vec<Mention<'a>> {
        let mut mentions: Vec<Mention> = Vec::new();
        for item in items {
            let index = item.name().and_then(|name| {
                let index = self.transits.iter().position(|transit| *transit == name);
                index.or_else(|| match (Asn::from_name(&name), &self.replaced) {
                    (Some(asn), Some(own)) if own.contains(&asn) => {
                        item.reject(format_args!("{asn} is the PoPs' own AS"))
                    }
                    (Some(asn), Some(_)) => item.reject(format_args!("{asn} is not in the graph of the `internet`")),
                    (None, Some(_)) if name.parse::<u32>().is_ok() => {
                        item.reject(format_args!("an AS is written `AS{name}`"))
                    }
                    _ => item.unknown("transit", self.transits.iter().map(|transit| &**transit)),
                })
            });
            let Some(index) = self.needed(index) else { continue };
            if mentions.iter().any(|(id, _)| id.0 == index) {
                item.error(format_args!("`{}` is listed twice", self.transits[index]));
            } else {
                mentions.push((TransitId(index), item));
            }
        }
        mentions
    }

    pub fn uplinks(&mut self, list: Option<Value>) -> Vec<TransitId> {
        let items = self.some(list, "transit");
        self.mentions(items).into_iter().map(|(id, _)| id).collect()
    }

    pub fn host<'a>(&mut self, key: Value<'a>, name: Name, role: Role, map: Option<Map>) -> Host<'a> {
        let place = self.place(map.and_then(|map| map.require("at")));
        let transits = self.uplinks(map.and_then(|map| map.require("transit")));
        Host { key, name, role, asn: None, demand: None, place, transits }
    }

    pub fn host_name(&mut self, value: Value) -> Option<String> {
        const MAX_LEN: usize = 253;
        let host = value.convert("a host name, such as `origin.test`", |text| {
            let text = text.strip_suffix('.').unwrap_or(text);
            let valid = text.len() <= MAX_LEN && text.split('.').all(|label| label.parse::<Name>().is_ok());
            (valid && text.parse::<std::net::IpAddr>().is_err()).then(|| text.to_ascii_lowercase())
        })?;
        if format!(".{host}").ends_with(&format!(".{SERVICE_DOMAIN}")) {
            return value
                .reject(format_args!("{} is under `{SERVICE_DOMAIN}`, which is the PoPs' domain", quote(&host)));
        }
        match self.host_names.insert(host.clone(), value.position().line) {
            Some(line) => value.reject(format_args!("duplicate host {}, first on line {line}", quote(&host))),
            None => Some(host),
        }
    }
}
