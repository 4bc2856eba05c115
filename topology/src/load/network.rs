//! The network as the file states it: transits, PoPs, exchanges and hosts, with their names resolved.

use super::asns::Claims;
use super::exchanges::{self, Exchange, Member};
use super::internet::Data;
use super::numbering::{MAX_EXCHANGES, MAX_NODES, MAX_POPS, MAX_TRANSITS};
use super::pops::{self, Pop};
use super::reader::{Entry, Host, Reader};
use super::transits::{self, Transit};
use super::{backbone, capacity, databases, guests};
use crate::plan::{Asn, Role};
use crate::yaml::{Map, Value};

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

impl<'a> Network<'a> {
    /// Gives up only on a file that is past a limit.
    pub fn read(file: Map<'a>, internet: Option<&mut Data>) -> Option<Self> {
        let mut reader = Reader::default();
        let transits = reader.entries(file, "transits", MAX_TRANSITS)?;
        let pops = reader.entries(file, "pops", MAX_POPS)?;
        let exchanges = reader.entries(file, "exchanges", MAX_EXCHANGES)?;
        let clients = reader.entries(file, "clients", MAX_NODES)?;
        let origins = reader.entries(file, "origins", MAX_NODES)?;
        let guests = reader.entries(file, "guests", MAX_GUESTS)?;
        for key in ["transits", "pops"].into_iter().skip(internet.is_some().into()) {
            let section = file.require(key).filter(|section| section.is_map() && section.entries().is_empty());
            section.inspect(|section| section.error(format_args!("`{key}` is empty, and a lab needs at least one")));
        }
        reader.damaged |= transits.is_empty() && internet.is_none() || pops.is_empty();
        let ases =
            internet.as_ref().map_or(Some(Vec::new()), |internet| internet.named(&mut reader, file, &transits))?;
        reader.transits =
            transits.iter().map(|entry| &entry.name).chain(ases.iter().map(|it| &it.name)).cloned().collect();

        let asn = file.get("asn").and_then(|value| reader.asns.for_pops(value));
        let mut transits: Vec<Transit> =
            transits.into_iter().map(|entry| transits::read(&mut reader, entry)).chain(ases).collect();
        let pops: Vec<Pop> = pops.into_iter().map(|entry| pops::read(&mut reader, entry)).collect();
        if let Some(internet) = internet {
            internet.place(&mut reader, file, &mut transits, &pops);
        }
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
    fn client<'a>(&mut self, Entry { key, name, body }: Entry<'a>) -> Host<'a> {
        self.claim(name.to_string(), "client", key);
        let map = body.map(&["at", "transit", "asn", "demand"]);
        let asn = map.and_then(|map| {
            let asn = map.get("asn")?;
            if map.get("transit")?.list().len() == 1 {
                return asn.reject("a client with one transit is inside that transit's AS, and has no ASN of its own");
            }
            self.asns.exclusive(asn, format!("the client `{name}`"))
        });
        let demand = map.and_then(|map| capacity::amount(map.get("demand")?));
        Host { asn, demand, ..self.host(key, name, Role::Client, map) }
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
            demand: None,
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
}
