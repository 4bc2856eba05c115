//! The network as the file states it: transits, PoPs, exchanges and hosts, with their names resolved.

use std::collections::HashMap;

use edgelab_base::{Name, SERVICE_DOMAIN};

use super::asns::Claims;
use super::exchanges::{self, Exchange, Member};
use super::numbering::{MAX_EXCHANGES, MAX_NODES, MAX_POPS, MAX_TRANSITS};
use super::places::Places;
use super::pops::{self, Pop};
use super::transits::{self, Transit};
use super::{backbone, databases, guests};
use crate::plan::{Asn, Place, Role};
use crate::yaml::{Map, Value, quote};

/// The lab's own nodes, the word for every node, and names that resolvers or containerlab treat specially.
pub const RESERVED: [&str; 7] = ["core", "wire", "all", "localhost", "host", "mgmt-net", "macvlan"];
const MAX_GUESTS: usize = 256;

pub struct Network<'a> {
    pub transits: Vec<Transit<'a>>,
    pub pops: Vec<Pop<'a>>,
    pub exchanges: Vec<Exchange>,
    /// Pairs of indices into the PoPs.
    pub backbone: Vec<[usize; 2]>,
    pub clients: Vec<Host<'a>>,
    /// The core, then the origins.
    pub backends: Vec<Host<'a>>,
    pub guests: Vec<guests::Stated<'a>>,
    pub asns: Claims,
    /// Of the PoPs that the file gives none.
    pub pop_asn: Asn,
    /// False if an error cost the network a part. What is then missing from it is not a further error.
    pub whole: bool,
}

/// An index into [`Network::transits`].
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
    damaged: bool,
}

impl<'a> Network<'a> {
    /// Gives up only on a file that is past a limit.
    pub fn read(file: Map<'a>) -> Option<Self> {
        let mut reader = Reader::default();
        let transits = reader.entries(file, "transits", MAX_TRANSITS)?;
        let pops = reader.entries(file, "pops", MAX_POPS)?;
        let exchanges = reader.entries(file, "exchanges", MAX_EXCHANGES)?;
        let clients = reader.entries(file, "clients", MAX_NODES)?;
        let origins = reader.entries(file, "origins", MAX_NODES)?;
        let guests = reader.entries(file, "guests", MAX_GUESTS)?;
        for key in ["transits", "pops"] {
            let section = file.require(key).filter(|section| section.is_map() && section.entries().is_empty());
            section.inspect(|section| section.error(format_args!("`{key}` is empty, and a lab needs at least one")));
        }
        reader.damaged |= transits.is_empty() || pops.is_empty();
        reader.transits = transits.iter().map(|entry| entry.name.clone()).collect();

        let asn = file.get("asn").and_then(|value| reader.asns.for_pops(value));
        let transits: Vec<Transit> = transits.into_iter().map(|entry| transits::read(&mut reader, entry)).collect();
        let pops: Vec<Pop> = pops.into_iter().map(|entry| pops::read(&mut reader, entry)).collect();
        let exchange = |entry| exchanges::read(&mut reader, entry, &transits, &pops);
        let exchanges: Vec<Exchange> = exchanges.into_iter().map(exchange).collect();
        for (index, pop) in pops.iter().enumerate() {
            if exchanges.iter().all(|exchange| exchange.whole && !exchange.members.contains(&Member::Pop(index))) {
                pop.require_a_neighbour(&mut reader);
            }
        }
        let clients = clients.into_iter().map(|entry| reader.client(entry)).collect();
        let mut backends = Vec::from_iter(reader.core(file, &pops));
        backends.extend(origins.into_iter().map(|entry| reader.origin(entry)));
        let guests = guests.into_iter().filter_map(|entry| guests::read(&mut reader, entry, &pops)).collect();
        // Last, once every chosen number is known.
        let pop_asn = asn.unwrap_or_else(|| reader.asns.usual_for_pops());
        let backbone = file.get("backbone").and_then(|value| reader.needed(backbone::read(value, &pops, pop_asn)));
        let backbone = backbone.unwrap_or_default();
        let Reader { asns, damaged, .. } = reader;
        Some(Self { transits, pops, exchanges, backbone, clients, backends, guests, asns, pop_asn, whole: !damaged })
    }
}

impl Reader {
    /// Passes on a part of the network, noting whether an error has cost it.
    pub fn needed<T>(&mut self, part: Option<T>) -> Option<T> {
        self.damaged |= part.is_none();
        part
    }

    fn entries<'a>(&mut self, file: Map<'a>, section: &str, limit: usize) -> Option<Vec<Entry<'a>>> {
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
                index.or_else(|| item.unknown("transit", self.transits.iter().map(|transit| &**transit)))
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

    fn host<'a>(&mut self, key: Value<'a>, name: Name, role: Role, map: Option<Map>) -> Host<'a> {
        let place = self.place(map.and_then(|map| map.require("at")));
        Host { key, name, role, asn: None, place, transits: self.uplinks(map.and_then(|map| map.require("transit"))) }
    }

    fn client<'a>(&mut self, Entry { key, name, body }: Entry<'a>) -> Host<'a> {
        self.claim(name.to_string(), "client", key);
        let map = body.map(&["at", "transit", "asn"]);
        let asn = map.and_then(|map| {
            let asn = map.get("asn")?;
            if map.get("transit")?.list().len() == 1 {
                return asn.reject("a client with one transit is inside that transit's AS, and has no ASN of its own");
            }
            self.asns.exclusive(asn, format!("the client `{name}`"))
        });
        Host { asn, ..self.host(key, name, Role::Client, map) }
    }

    /// What the file does not say of the core is as for the first PoP that has a transit.
    fn core<'a>(&mut self, file: Map<'a>, pops: &[Pop]) -> Option<Host<'a>> {
        let model = pops.iter().find(|pop| !pop.transits.is_empty());
        let map = file.get("core").and_then(|core| core.map(&["at", "transit"]));
        let key = map.unwrap_or(file).value();
        let place = map.and_then(|map| map.get("at")).map(|at| self.place(Some(at)));
        let transits = map.and_then(|map| map.get("transit")).map(|list| self.uplinks(Some(list)));
        let transits = transits.or_else(|| Some(model?.transits.clone()));
        if transits.is_none() && !self.damaged {
            key.error("no PoP has a transit for the core to share; give it one, as in `core: { transit: NAME }`");
        }
        Some(Host {
            key,
            name: "core".parse().ok()?,
            role: Role::Core,
            asn: None,
            place: place.or_else(|| Some(model.or(pops.first())?.place.clone()))?,
            transits: self.needed(transits)?,
        })
    }

    fn origin<'a>(&mut self, Entry { key, name, body }: Entry<'a>) -> Host<'a> {
        let map = body.map(&["at", "transit", "hosts", "worker", "postgres"]);
        self.claim(name.to_string(), "origin", key);
        let hosts = map.and_then(|map| map.get("hosts")).map(Value::list).unwrap_or_default();
        let hosts = hosts.into_iter().filter_map(|host| self.host_name(host)).collect();
        let worker = map.and_then(|map| map.get("worker")?.text()).map(str::to_owned);
        let postgres = map.and_then(databases::postgres).map(Box::new);
        self.host(key, name, Role::Origin { hosts, worker, postgres }, map)
    }

    fn host_name(&mut self, value: Value) -> Option<String> {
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

/// The path under a router's `bird` key. Whoever has the topology's folder reads the file.
pub fn bird_file(map: Map) -> Option<String> {
    let is_path = |text: &&str| !text.is_empty() && !text.contains(char::is_control);
    map.get("bird")?
        .convert("the path of a file of BIRD configuration", |text| Some(text).filter(is_path))
        .map(Into::into)
}
