//! A plausible world of any size, as a topology file.
//!
//! A few global transits peer with each other. Regional ones buy from them, and most PoPs and
//! clients buy from the nearest regional one, so policy, and not only distance, shapes the catchment.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::place;
use crate::plan::Place;

const CITIES: &str = include_str!("../data/cities.txt");
const GLOBAL_TRANSITS: [&str; 3] = ["meridian", "equator", "tropic"];
/// Every global transit is at the first few hubs, so that they meet on each continent.
const SHARED_HUBS: usize = 5;
const HUBS_OF_ITS_OWN: usize = 2;
const REGIONAL_SITES: usize = 3;
/// How likely a regional transit or a PoP is to have a second provider.
const MULTI_HOMED: f64 = 0.25;

/// How large a world to make.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub pops: usize,
    pub servers: usize,
    pub transits: usize,
    pub clients: usize,
}

impl Size {
    /// With transits and clients in proportion, and one server in each PoP.
    pub fn for_pops(pops: usize) -> Self {
        Self { pops, servers: 1, transits: (2 + pops / 8).min(24), clients: (pops / 2).clamp(6, 40) }
    }
}

struct Transit {
    name: String,
    sites: Vec<Place>,
}

impl Transit {
    fn km_from(&self, place: &Place) -> f64 {
        self.sites.iter().map(|site| site.km_to(place)).fold(f64::INFINITY, f64::min)
    }
}

/// The same size and seed always give the same text.
pub fn generate(size: Size, seed: u64) -> String {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let cities = cities(size.pops.max(size.transits), &mut random);
    let Size { pops, servers, transits, clients } = size;
    let mut lines = vec![
        format!(
            "# edgelab generate --pops {pops} --servers {servers} --transits {transits} --clients {clients} --seed {seed}"
        ),
        format!("version: 1\nname: world-{pops}\n\ntransits:"),
    ];

    let globals = &GLOBAL_TRANSITS[..transits.min(GLOBAL_TRANSITS.len())];
    let mut all = Vec::new();
    for (index, name) in globals.iter().enumerate() {
        let own = &cities[SHARED_HUBS + index * HUBS_OF_ITS_OWN..][..HUBS_OF_ITS_OWN];
        let sites = [&cities[..SHARED_HUBS], own].concat();
        lines.push(format!("  {name}: {{ sites: [{}], peers: [{}] }}", codes(&sites), globals[..index].join(", ")));
        all.push(Transit { name: name.to_string(), sites });
    }
    let served = &cities[..pops.max(transits).max(SHARED_HUBS * 4)];
    while all.len() < transits {
        // Where the transits so far serve worst.
        let gap = |city: &Place| all.iter().map(|transit| transit.km_from(city)).fold(f64::INFINITY, f64::min);
        let unnamed = served.iter().filter(|city| all.iter().all(|t| t.name != format!("{}-net", code(city))));
        let Some(home) = least_by(unnamed, |city| -gap(city)) else { break };
        let mut sites: Vec<Place> = served.to_vec();
        sites.sort_by(|a, b| a.km_to(home).total_cmp(&b.km_to(home)));
        sites.truncate(REGIONAL_SITES);
        let count = 1 + usize::from(random.random_bool(MULTI_HOMED));
        let providers: Vec<&str> = globals.choose_multiple(&mut random, count).copied().collect();
        let name = format!("{}-net", code(home));
        lines.push(format!("  {name}: {{ sites: [{}], transit: [{}] }}", codes(&sites), providers.join(", ")));
        all.push(Transit { name, sites });
    }

    lines.push("\npops:".into());
    for city in &cities[..pops] {
        let count = 1 + usize::from(random.random_bool(MULTI_HOMED));
        let transit = nearest(&all, city, count, &mut random);
        lines.push(format!("  {}: {{ servers: {servers}, transit: [{transit}] }}", code(city)));
    }

    lines.push(if clients == 0 { "\nclients: {}" } else { "\nclients:" }.into());
    let mut homes: Vec<&Place> = cities.iter().take(clients.max(100)).collect();
    homes.shuffle(&mut random);
    for (number, city) in (1..=clients).zip(homes.iter().cycle()) {
        let (code, transit) = (code(city), nearest(&all, city, 1, &mut random));
        lines.push(format!("  user-{code}-{number}: {{ at: {code}, transit: [{transit}] }}"));
    }
    lines.join("\n") + "\n"
}

/// The listed cities in order, then other places if more are needed.
fn cities(at_least: usize, random: &mut ChaCha8Rng) -> Vec<Place> {
    let mut codes: Vec<&str> =
        CITIES.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace).collect();
    let is_free = |code: &&str| *code != "ALL" && !codes.iter().any(|listed| listed.eq_ignore_ascii_case(code));
    let others: Vec<&str> = place::codes().filter(is_free).collect();
    codes.extend(others.choose_multiple(random, at_least.saturating_sub(codes.len())));
    codes.into_iter().filter_map(Place::from_code).collect()
}

/// The names of the `count` nearest transits. Chance decides among those that share a site.
fn nearest(transits: &[Transit], place: &Place, count: usize, random: &mut ChaCha8Rng) -> String {
    let mut ranked: Vec<(f64, &str)> = transits.iter().map(|t| (t.km_from(place), t.name.as_str())).collect();
    ranked.shuffle(random);
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked.iter().take(count).map(|(_, name)| *name).collect::<Vec<_>>().join(", ")
}

fn least_by<'a>(places: impl Iterator<Item = &'a Place>, key: impl Fn(&Place) -> f64) -> Option<&'a Place> {
    places.map(|place| (key(place), place)).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, place)| place)
}

fn code(place: &Place) -> String {
    place.code.to_ascii_lowercase()
}

fn codes(places: &[Place]) -> String {
    places.iter().map(code).collect::<Vec<_>>().join(", ")
}
