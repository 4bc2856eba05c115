//! The network as the file states it: transits, PoPs and hosts, with their names resolved.

use std::collections::HashMap;

use super::guests;
use super::numbering::{MAX_NODES, MAX_POPS, MAX_SERVERS, MAX_TRANSITS};
use super::places::Places;
use crate::fault::MAX_PREPEND;
use crate::plan::{Name, Place, Role, SERVICE_DOMAIN};
use crate::yaml::{Map, Value, quote};

/// The lab's own nodes, the word for every node, and names that resolvers or containerlab treat specially.
const RESERVED: [&str; 7] = ["core", "wire", "all", "localhost", "host", "mgmt-net", "macvlan"];
const MAX_GUESTS: usize = 256;
const MAX_WEIGHT: u16 = 1000;

pub struct Network<'a> {
    pub transits: Vec<Transit<'a>>,
    pub pops: Vec<Pop>,
    pub clients: Vec<Host<'a>>,
    /// The core, then the origins.
    pub backends: Vec<Host<'a>>,
    pub guests: Vec<guests::Stated<'a>>,
    /// False if a fault cost the network a part. What is then missing from it is not a further fault.
    pub whole: bool,
}

/// An index into [`Network::transits`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TransitId(pub usize);

/// A transit's name, where another transit's entry mentions it.
pub type Mention<'a> = (TransitId, Value<'a>);

pub struct Transit<'a> {
    pub name: Name,
    /// Each with its router's name.
    pub sites: Vec<(Name, Place)>,
    pub providers: Vec<Mention<'a>>,
    pub peers: Vec<Mention<'a>>,
    pub add_paths: bool,
}

pub struct Pop {
    pub name: Name,
    pub place: Place,
    pub servers: Vec<Name>,
    pub transits: Vec<TransitId>,
    pub prepend: u8,
    pub weights: Vec<u16>,
    pub min_healthy: usize,
}

/// A client, the core or an origin.
pub struct Host<'a> {
    pub key: Value<'a>,
    pub name: Name,
    pub role: Role,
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
    transits: Vec<Name>,
    /// Each node's name so far, with what it is and the line that made it.
    nodes: HashMap<Name, (&'static str, usize)>,
    /// Each origin's host name so far, with its line.
    host_names: HashMap<String, usize>,
    places: Places,
    damaged: bool,
}

impl<'a> Network<'a> {
    /// Gives up only on a file that is past a limit.
    pub fn read(file: Map<'a>) -> Option<Self> {
        let mut reader = Reader::default();
        let transits = reader.entries(file, "transits", MAX_TRANSITS)?;
        let pops = reader.entries(file, "pops", MAX_POPS)?;
        let clients = reader.entries(file, "clients", MAX_NODES)?;
        let origins = reader.entries(file, "origins", MAX_NODES)?;
        let guests = reader.entries(file, "guests", MAX_GUESTS)?;
        for key in ["transits", "pops"] {
            let section = file.require(key).filter(|section| section.is_map() && section.entries().is_empty());
            section.inspect(|section| section.fault(format_args!("`{key}` is empty, and a lab needs at least one")));
        }
        reader.damaged |= transits.is_empty() || pops.is_empty();
        reader.transits = transits.iter().map(|entry| entry.name.clone()).collect();

        let transits = transits.into_iter().map(|entry| reader.transit(entry)).collect();
        let pops: Vec<Pop> = pops.into_iter().map(|entry| reader.pop(entry)).collect();
        let clients = clients.into_iter().map(|entry| reader.client(entry)).collect();
        let mut backends = Vec::from_iter(reader.core(file, pops.first()));
        backends.extend(origins.into_iter().map(|entry| reader.origin(entry)));
        let guests = guests.into_iter().filter_map(|entry| guests::read(&mut reader, entry, &pops)).collect();
        Some(Self { transits, pops, clients, backends, guests, whole: !reader.damaged })
    }
}

impl Reader {
    /// Passes on a part of the network, noting whether a fault has cost it.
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
                key.fault(format_args!("the name `{name}` is reserved; choose another"));
            }
            match lines.insert(name.clone(), key.position().line) {
                Some(line) => key.fault(format_args!("duplicate name `{name}`, first on line {line}; case is ignored")),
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
            at.fault(format_args!("the {kind} `{name}` has the same name as the {other} from line {line}"));
            self.damaged = true;
        }
        Some(name)
    }

    pub fn place(&mut self, value: Option<Value>) -> Place {
        let place = value.and_then(|value| self.places.read(value));
        self.or_stand_in(place)
    }

    fn or_stand_in(&mut self, place: Option<Place>) -> Place {
        self.needed(place).unwrap_or_else(|| Place::at(0.0, 0.0))
    }

    /// The items of a list that must have some.
    fn some<'a>(&mut self, list: Option<Value<'a>>, kind: &str) -> Vec<Value<'a>> {
        let items = list.map(Value::list).unwrap_or_default();
        if items.is_empty() {
            list.inspect(|list| list.fault(format_args!("this list needs at least one {kind}")));
            self.damaged = true;
        }
        items
    }

    fn mentions<'a>(&mut self, items: Vec<Value<'a>>) -> Vec<Mention<'a>> {
        let mut mentions: Vec<Mention> = Vec::new();
        for item in items {
            let index = item.name().and_then(|name| {
                let index = self.transits.iter().position(|transit| *transit == name);
                index.or_else(|| item.unknown("transit", self.transits.iter().map(|transit| &**transit)))
            });
            let Some(index) = self.needed(index) else { continue };
            if mentions.iter().any(|(id, _)| id.0 == index) {
                item.fault(format_args!("`{}` is listed twice", self.transits[index]));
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

    fn transit<'a>(&mut self, Entry { name, body, .. }: Entry<'a>) -> Transit<'a> {
        let map = body.map(&["sites", "transit", "peers", "add_paths"]);
        let get = |key| map?.get(key);
        let mut sites = Vec::new();
        for site in self.some(map.and_then(|map| map.require("sites")), "site") {
            let place = self.places.read(site);
            let Some(place) = self.needed(place) else { continue };
            let router = self.claim(format!("{name}-{}", place.code.to_ascii_lowercase()), "transit router", site);
            if let Some(router) = router.as_deref().filter(|router| RESERVED.contains(router)) {
                site.fault(format_args!("this site's router would have the reserved name `{router}`"));
            }
            sites.extend(router.map(|router| (router, place)));
        }
        Transit {
            name,
            sites,
            providers: self.mentions(get("transit").map(Value::list).unwrap_or_default()),
            peers: self.mentions(get("peers").map(Value::list).unwrap_or_default()),
            add_paths: get("add_paths").and_then(Value::boolean).unwrap_or(true),
        }
    }

    fn pop(&mut self, Entry { key, name, body }: Entry) -> Pop {
        let map = body.map(&["at", "servers", "transit", "prepend", "weights", "min_healthy"]);
        let get = |key| map?.get(key);
        self.claim(name.to_string(), "PoP", key);
        let place = match get("at") {
            Some(at) => self.places.read(at),
            None => self.places.code(key, "name the PoP for an IATA code, or give it an `at`"),
        };
        let count = get("servers").and_then(|value| value.integer(1..=MAX_SERVERS)).unwrap_or(1);
        Pop {
            place: self.or_stand_in(place),
            servers: (1..=count).map_while(|number| self.claim(format!("{name}-{number}"), "server", key)).collect(),
            transits: self.uplinks(map.and_then(|map| map.require("transit"))),
            prepend: get("prepend").and_then(|value| value.integer(0..=MAX_PREPEND)).unwrap_or(0),
            weights: get("weights").and_then(|list| weights(list, count)).unwrap_or_else(|| vec![1; count]),
            min_healthy: get("min_healthy").and_then(|value| value.integer(1..=count)).unwrap_or(1),
            name,
        }
    }

    fn host<'a>(&mut self, key: Value<'a>, name: Name, role: Role, map: Option<Map>) -> Host<'a> {
        let place = self.place(map.and_then(|map| map.require("at")));
        Host { key, name, role, place, transits: self.uplinks(map.and_then(|map| map.require("transit"))) }
    }

    fn client<'a>(&mut self, Entry { key, name, body }: Entry<'a>) -> Host<'a> {
        self.claim(name.to_string(), "client", key);
        self.host(key, name, Role::Client, body.map(&["at", "transit"]))
    }

    /// What the file does not say of the core is as for the first PoP.
    fn core<'a>(&mut self, file: Map<'a>, first: Option<&Pop>) -> Option<Host<'a>> {
        let map = file.get("core").and_then(|core| core.map(&["at", "transit"]));
        let place = map.and_then(|map| map.get("at")).map(|at| self.place(Some(at)));
        let transits = map.and_then(|map| map.get("transit")).map(|list| self.uplinks(Some(list)));
        Some(Host {
            key: map.unwrap_or(file).value(),
            name: "core".parse().ok()?,
            role: Role::Core,
            place: place.or_else(|| Some(first?.place.clone()))?,
            transits: transits.or_else(|| Some(first?.transits.clone()))?,
        })
    }

    fn origin<'a>(&mut self, Entry { key, name, body }: Entry<'a>) -> Host<'a> {
        let map = body.map(&["at", "transit", "hosts", "worker"]);
        self.claim(name.to_string(), "origin", key);
        let hosts = map.and_then(|map| map.get("hosts")).map(Value::list).unwrap_or_default();
        let hosts = hosts.into_iter().filter_map(|host| self.host_name(host)).collect();
        let worker = map.and_then(|map| map.get("worker")?.text()).map(str::to_owned);
        self.host(key, name, Role::Origin { hosts, worker }, map)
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

fn weights(list: Value, servers: usize) -> Option<Vec<u16>> {
    let weights = list.list_of(|weight| weight.integer(0..=MAX_WEIGHT))?;
    if weights.len() != servers {
        return list.reject(format_args!("there are {} weights for {servers} servers", weights.len()));
    }
    if weights.iter().all(|&weight| weight == 0) {
        list.reject("at least one weight must be above 0")
    } else {
        Some(weights)
    }
}
