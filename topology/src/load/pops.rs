//! The `pops` key: each PoP's servers and neighbours.

use edgelab_base::Name;

use super::capacity;
use super::numbering::MAX_SERVERS;
use super::reader::{Entry, Reader, TransitId, bird_file};
use crate::demand::Capacity;
use crate::fault::MAX_PREPEND;
use crate::plan::{Asn, Place};
use crate::yaml::{Map, Value};

const KEYS: &[&str] =
    &["at", "servers", "transit", "peers", "asn", "bird", "prepend", "weights", "min_healthy", "capacity", "overload"];
const MAX_WEIGHT: u16 = 1000;

/// A PoP as the file states it.
pub struct Pop<'a> {
    pub key: Value<'a>,
    map: Option<Map<'a>>,
    pub name: Name,
    /// If it has one of its own.
    pub asn: Option<Asn>,
    pub place: Place,
    pub servers: Vec<Name>,
    pub transits: Vec<TransitId>,
    pub peers: Vec<TransitId>,
    pub bird: Option<String>,
    pub prepend: u8,
    pub weights: Vec<u16>,
    pub min_healthy: usize,
    /// Without its uplinks.
    pub capacity: Capacity,
}

pub fn read<'a>(reader: &mut Reader, Entry { key, name, body }: Entry<'a>) -> Pop<'a> {
    let map = reader.needed(body.map(KEYS));
    let get = |key| map?.get(key);
    reader.claim(name.to_string(), "PoP", key);
    let place = match get("at") {
        Some(at) => reader.places.read(at),
        None => reader.places.code(key, "name the PoP for an IATA code, or give it an `at`"),
    };
    let count = get("servers").and_then(|value| value.integer(1..=MAX_SERVERS)).unwrap_or(1);
    let transits = reader.mentions(get("transit").map(Value::list).unwrap_or_default());
    let transits: Vec<TransitId> = transits.into_iter().map(|(id, _)| id).collect();
    Pop {
        asn: get("asn").and_then(|value| reader.asns.for_pops(value)),
        place: reader.or_stand_in(place),
        servers: (1..=count).map_while(|number| reader.claim(format!("{name}-{number}"), "server", key)).collect(),
        peers: get("peers").map(|list| peers(reader, list, &name, &transits)).unwrap_or_default(),
        bird: map.and_then(bird_file),
        prepend: get("prepend").and_then(|value| value.integer(0..=MAX_PREPEND)).unwrap_or(0),
        weights: get("weights").and_then(|list| weights(list, count)).unwrap_or_else(|| vec![1; count]),
        min_healthy: get("min_healthy").and_then(|value| value.integer(1..=count)).unwrap_or(1),
        capacity: Capacity {
            servers: get("capacity").and_then(capacity::amount),
            uplinks: Vec::new(),
            overload: get("overload").and_then(capacity::overload),
        },
        key,
        map,
        name,
        transits,
    }
}

fn peers(reader: &mut Reader, list: Value, pop: &Name, providers: &[TransitId]) -> Vec<TransitId> {
    let mut peers = Vec::new();
    for (id, mention) in reader.mentions(list.list()) {
        if providers.contains(&id) {
            let transit = &reader.transits[id.0];
            mention.error(format_args!("`{pop}` and `{transit}` cannot be peers, since one is the other's customer"));
        } else {
            peers.push(id);
        }
    }
    peers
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

impl Pop<'_> {
    /// For a PoP that is at no exchange: unless it has peers, it cannot do without a transit.
    pub fn require_a_neighbour(&self, reader: &mut Reader) {
        if let Some(map) = self.map.filter(|map| map.get("peers").is_none_or(|peers| peers.list().is_empty())) {
            reader.some(map.require("transit"), "transit");
        }
    }
}

/// The index of the PoP that `value` names.
pub fn find(value: Value, pops: &[Pop]) -> Option<usize> {
    let index = pops.iter().position(|pop| value.is(&pop.name));
    index.or_else(|| value.unknown("PoP", pops.iter().map(|pop| &*pop.name)))
}
