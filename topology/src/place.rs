//! Places by IATA code, and the delay that distance gives.

use std::sync::LazyLock;
use std::time::Duration;

use crate::plan::Place;

const EARTH_RADIUS_KM: f64 = 6371.0;

/// A line for each code, in the codes' order: code, latitude, longitude, country, time zone, city.
static LINES: LazyLock<Vec<&str>> =
    LazyLock::new(|| include_str!("../data/places.tsv").lines().filter(|line| !line.starts_with('#')).collect());

/// The whole table from south to north. Only a search by position or by city pays for it.
static BY_LATITUDE: LazyLock<Vec<Place>> = LazyLock::new(|| {
    let mut places: Vec<Place> = LINES.iter().filter_map(|line| parse(line)).collect();
    places.sort_by(|a, b| a.lat.total_cmp(&b.lat));
    places
});

fn parse(line: &str) -> Option<Place> {
    let mut fields = line.split('\t');
    Some(Place {
        code: fields.next()?.into(),
        lat: fields.next()?.parse().ok()?,
        lon: fields.next()?.parse().ok()?,
        country: fields.next()?.into(),
        timezone: fields.next()?.into(),
        city: fields.next()?.into(),
    })
}

fn code_of(line: &str) -> &str {
    &line[..3]
}

/// Every known code, in upper case and in order.
pub fn codes() -> impl Iterator<Item = &'static str> {
    LINES.iter().map(|line| code_of(line))
}

/// The places whose city is called `name`, in any case.
pub fn in_city(name: &str) -> impl Iterator<Item = &'static Place> {
    BY_LATITUDE.iter().filter(move |place| place.city.eq_ignore_ascii_case(name))
}

impl Place {
    /// The airport or city with this IATA code, in any case.
    pub fn from_code(code: &str) -> Option<Self> {
        let code = code.to_ascii_uppercase();
        parse(LINES[LINES.binary_search_by_key(&code.as_str(), |line| code_of(line)).ok()?])
    }

    /// Any point, with the details of the nearest known place.
    pub fn at(lat: f64, lon: f64) -> Self {
        let (south, north) = BY_LATITUDE.split_at(BY_LATITUDE.partition_point(|place| place.lat < lat));
        let mut nearest = (f64::INFINITY, &BY_LATITUDE[0]);
        let mut search = |outwards: &mut dyn Iterator<Item = &'static Place>| {
            for place in outwards {
                // Latitude alone puts this place, and all after it, too far away.
                if (place.lat - lat).abs().to_radians() * EARTH_RADIUS_KM > nearest.0 {
                    break;
                }
                let km = place.km_to_point(lat, lon);
                if km < nearest.0 {
                    nearest = (km, place);
                }
            }
        };
        search(&mut north.iter());
        search(&mut south.iter().rev());
        Self { lat, lon, ..nearest.1.clone() }
    }

    /// The great-circle distance.
    pub fn km_to(&self, other: &Self) -> f64 {
        self.km_to_point(other.lat, other.lon)
    }

    fn km_to_point(&self, lat: f64, lon: f64) -> f64 {
        let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
        let narrowing = self.lat.to_radians().cos() * lat.to_radians().cos();
        let central = haversine(lat - self.lat) + narrowing * haversine(lon - self.lon);
        2.0 * EARTH_RADIUS_KM * central.sqrt().min(1.0).asin()
    }

    /// The round trip of a link to `other` that does not state its own, to the microsecond.
    pub fn rtt_to(&self, other: &Self) -> Duration {
        const EQUIPMENT_MS: f64 = 0.5;
        const FIBRE_KM_PER_MS: f64 = 200.0;
        /// Cables do not follow great circles. This is a fit to pings between real cities.
        const DETOUR: f64 = 1.774;
        let ms = EQUIPMENT_MS + DETOUR * 2.0 * self.km_to(other) / FIBRE_KM_PER_MS;
        Duration::from_micros((ms * 1e3).round() as u64)
    }
}
