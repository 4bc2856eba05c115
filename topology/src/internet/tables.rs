//! The four CSV files: where ASes are, their users, a measured catchment, and the PoPs.

use std::collections::HashMap;

use edgelab_base::Name;
use edgelab_base::suggest::did_you_mean;
use icu_normalizer::ComposingNormalizerBorrowed;

use super::sheet::{Column, Row, Sheet, asn};
use super::{AsId, Graph, Observation, Spot};
use crate::demand::MAX_AMOUNT;
use crate::place::{self, Site};
use crate::plan::Place;
use crate::yaml::{Plain, quote};

const ASN: Column = &["asn", "asnumber", "as", "autonomoussystem"];
const LAT: Column = &["lat", "latitude"];
const LON: Column = &["lon", "longitude", "lng", "long"];
const PLACE: Column = &["place", "iata", "iatacode", "at", "airport", "code", "location", "site"];
const CITY: Column = &["city"];
const WEIGHT: Column = &["weight", "users", "demand", "hosts", "count"];
const POP: Column = &["pop", "colo", "site", "iata", "iatacode", "code", "name"];
/// Keys of a PoP that a sheet of sites can give.
const TRANSIT: Column = &["transit", "transits", "providers", "carriers", "upstreams"];
const PEERS: Column = &["peers"];
const CAPACITY: Column = &["capacity"];
const COUNTS: [Column; 2] = [&["servers"], &["prepend"]];
/// Airports that are further apart are in different cities of one name.
const CITY_KM: f64 = 100.0;
/// Sums of such weights stay exact enough.
const MAX_WEIGHT: f64 = 1e15;

/// What some rows say, and a note on those that name an AS which the graph lacks.
pub type Table<T> = (Vec<T>, Option<String>);

pub fn places(text: &str, graph: &Graph) -> Result<Table<(AsId, Site)>, String> {
    let sheet = Sheet::read(text, &[ASN, LAT, LON, PLACE, CITY], &[LAT, LON])?;
    let mut spots = Spots::of(&sheet)?;
    by_as(&sheet, graph, |row| spots.read(row), |id, spot| (id, spot.site))
}

pub fn users(text: &str, graph: &Graph) -> Result<Table<(AsId, Spot, f64)>, String> {
    let sheet = Sheet::read(text, &[ASN, LAT, LON, PLACE, CITY, WEIGHT], &[LAT, LON, WEIGHT])?;
    let mut spots = Spots::of(&sheet)?;
    sheet.require(WEIGHT)?;
    let table =
        by_as(&sheet, graph, |row| Ok((spots.read(row)?, weight(row)?)), |id, (spot, weight)| (id, spot, weight))?;
    with_some_weight(table, |&(.., weight)| weight)
}

pub fn observed(text: &str, graph: &Graph, pops: &[&Name]) -> Result<Table<Observation>, String> {
    let sheet = Sheet::read(text, &[ASN, POP, WEIGHT], &[WEIGHT])?;
    [POP, WEIGHT].into_iter().try_for_each(|column| sheet.require(column))?;
    let pop = |row: Row| {
        let name = row.text(POP);
        let hint = || did_you_mean(name, pops.iter().map(|pop| &***pop));
        let index = pops.iter().position(|pop| pop.eq_ignore_ascii_case(name));
        index.ok_or_else(|| format!("the topology has no PoP {}{}", quote(name), hint()))
    };
    let table =
        by_as(&sheet, graph, |row| Ok((pop(row)?, weight(row)?)), |id, (pop, weight)| Observation { id, pop, weight })?;
    with_some_weight(table, |observation| observation.weight)
}

/// Each PoP as an entry of the `pops` key, with its line. `usual` has the keys that its row leaves out.
pub fn pops(text: &str, usual: &Plain) -> Result<Vec<(usize, String, Plain)>, String> {
    let sheet = Sheet::read(
        text,
        &[&[POP, LAT, LON, PLACE, CITY, TRANSIT, PEERS, CAPACITY][..], &COUNTS].concat(),
        &[LAT, LON],
    )?;
    sheet.require(POP)?;
    let mut spots = Spots::default();
    sheet.each(|row| {
        let mut keys = usual.clone();
        let has = |column: &Column| !row.text(column).is_empty();
        // A PoP that is named for a code is there, whatever its city is called.
        if [LAT, LON].iter().any(has)
            || Place::from_code(row.text(PLACE)).is_some()
            || Place::from_code(row.text(POP)).is_none()
        {
            keys.set("at", spots.read(row)?.into());
        }
        for column in [TRANSIT, PEERS].into_iter().filter(has) {
            let words = row.text(column).split(|c: char| c.is_whitespace() || ",;|/[]".contains(c));
            let names = words.filter(|word| !word.is_empty() && !word.eq_ignore_ascii_case("as"));
            keys.set(column[0], names.map(|name| asn(name).map_or(name.into(), |asn| asn.to_string())).collect());
        }
        for column in COUNTS.into_iter().filter(has) {
            keys.set(column[0], Plain::text(row.number(column, 0.0..=1000.0)?));
        }
        if has(&CAPACITY) {
            keys.set("capacity", Plain::text(row.number(CAPACITY, 0.0..=MAX_AMOUNT)?));
        }
        Ok((row.line(), row.text(POP).to_ascii_lowercase(), keys))
    })
}

fn weight(row: Row) -> Result<f64, String> {
    row.number(WEIGHT, 0.0..=MAX_WEIGHT)
}

fn with_some_weight<T>(table: Table<T>, weight: fn(&T) -> f64) -> Result<Table<T>, String> {
    if table.0.iter().any(|row| weight(row) > 0.0) {
        Ok(table)
    } else {
        Err("none of its rows has both an AS of the graph and a weight above 0".into())
    }
}

/// Reads every row, and keeps those whose AS is in the graph.
fn by_as<V, T>(
    sheet: &Sheet,
    graph: &Graph,
    mut read: impl FnMut(Row) -> Result<V, String>,
    join: impl Fn(AsId, V) -> T,
) -> Result<Table<T>, String> {
    sheet.require(ASN)?;
    let mut unknown = Vec::new();
    let rows = sheet.each(|row| {
        let cell = row.text(ASN);
        let asn = asn(cell).ok_or_else(|| {
            format!("the asn must be a plain number, such as `3320` or `AS3320`, not {}", quote(cell))
        })?;
        let (id, value) = (graph.find(asn), read(row)?);
        unknown.extend(id.is_none().then_some((asn, row.line())));
        Ok(id.map(|id| join(id, value)))
    })?;
    let note = unknown.first().map(|(asn, line)| match unknown.len() {
        1 => format!("1 row names an AS that is not in the graph, and is left out: {asn}, on line {line}"),
        count => format!(
            "{count} rows name an AS that is not in the graph, and are left out; the first is {asn}, on line {line}"
        ),
    });
    Ok((rows.into_iter().flatten().collect(), note))
}

/// Reads places. Many rows have the same one, so it remembers the site that is nearest to each.
#[derive(Default)]
struct Spots(HashMap<[u64; 2], Site>);

impl Spots {
    fn of(sheet: &Sheet) -> Result<Self, String> {
        let is_enough = sheet.has(LAT) && sheet.has(LON) || sheet.has(PLACE) || sheet.has(CITY);
        is_enough
            .then(Self::default)
            .ok_or_else(|| sheet.lacks("the columns `lat` and `lon`, or a column `place` of IATA codes"))
    }

    fn read(&mut self, row: Row) -> Result<Spot, String> {
        // A code may also stand in place of the latitude.
        let name =
            [LAT, PLACE, CITY].into_iter().map(|column| row.text(column)).find(|it| !it.is_empty()).unwrap_or_default();
        if row.text(LON).is_empty() && (row.text(LAT).is_empty() || name.contains(char::is_alphabetic)) {
            return by_name(name).map(|place| Site::of(&place).into());
        }
        let (lat, lon) = (row.number(LAT, -90.0..=90.0)?, row.number(LON, -180.0..=180.0)?);
        Ok(Spot {
            lat,
            lon,
            site: *self.0.entry([lat, lon].map(f64::to_bits)).or_insert_with(|| Site::nearest(lat, lon)),
        })
    }
}

/// An IATA code, or else a city that the table has only one of.
fn by_name(name: &str) -> Result<Place, String> {
    // Goa is a city in India, and GOA is Genoa.
    let is_code = name.chars().all(char::is_uppercase) || name.chars().all(char::is_lowercase);
    // An accent can be written as a character of its own.
    let composed = ComposingNormalizerBorrowed::new_nfc().normalize(name);
    let mut in_city = place::in_city(&composed).filter(|_| !name.is_empty());
    match (Place::from_code(name).filter(|_| is_code).ok_or_else(|| in_city.next()), quote(name)) {
        (Ok(place), _) => Ok(place),
        (Err(Some(first)), name) => match in_city.find(|other| other.km_to(first) > CITY_KM) {
            Some(other) => Err(format!("{name} could be {} or {}; give its IATA code", first.code, other.code)),
            None => Ok(first.clone()),
        },
        (Err(None), name) => Err(format!("it needs a `lat` and a `lon`, or a known IATA code, and has {name}")),
    }
}

/// As a topology file writes a place.
impl From<Spot> for Plain {
    fn from(spot: Spot) -> Self {
        if spot == spot.site.into() {
            return Self::text(spot.site);
        }
        Self::Map(vec![("lat".into(), Self::text(spot.lat)), ("lon".into(), Self::text(spot.lon))])
    }
}
