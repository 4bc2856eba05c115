//! Places by IATA code, and the delay that distance gives.

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use crate::plan::Place;

const EARTH_RADIUS_KM: f64 = 6371.0;
/// What a home or mobile connection adds to a client's round trip.
pub const LAST_MILE: Duration = Duration::from_millis(3);

/// A line for each code, in the codes' order: code, latitude, longitude, country, time zone, city, and then
/// the three fields of [`Place::region`].
static LINES: LazyLock<Vec<&str>> =
    LazyLock::new(|| include_str!("../data/places.tsv").lines().filter(|line| !line.starts_with('#')).collect());

/// The whole table from south to north. Only a search by position or by city pays for it.
static BY_LATITUDE: LazyLock<Vec<Place>> = LazyLock::new(|| {
    let mut places: Vec<Place> = LINES.iter().filter_map(|line| parse(line)).collect();
    places.sort_by(|a, b| a.lat.total_cmp(&b.lat));
    places
});

/// The same as points on a sphere of radius 1, between which distances compare with no trigonometry.
static POINTS: LazyLock<Vec<[f64; 3]>> = LazyLock::new(|| BY_LATITUDE.iter().map(|it| point(it.lat, it.lon)).collect());

fn point(lat: f64, lon: f64) -> [f64; 3] {
    let ((up, out), (east, ahead)) = (lat.to_radians().sin_cos(), lon.to_radians().sin_cos());
    [out * ahead, out * east, up]
}

fn squared_chord([a, b, c]: [f64; 3], [x, y, z]: [f64; 3]) -> f64 {
    (a - x) * (a - x) + (b - y) * (b - y) + (c - z) * (c - z)
}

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

/// A place of the table, in two bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site(u16);

impl Site {
    pub fn nearest(lat: f64, lon: f64) -> Self {
        let (places, points, here) = (&*BY_LATITUDE, &*POINTS, point(lat, lon));
        let first_north = places.partition_point(|place| place.lat < lat);
        let mut nearest = (f64::INFINITY, 0);
        let mut search = |outwards: &mut dyn Iterator<Item = usize>| {
            for index in outwards {
                // Latitude alone puts this place, and all after it, too far away.
                if (points[index][2] - here[2]).powi(2) > nearest.0 {
                    break;
                }
                let gap = squared_chord(points[index], here);
                if gap < nearest.0 {
                    nearest = (gap, index);
                }
            }
        };
        search(&mut (first_north..places.len()));
        search(&mut (0..first_north).rev());
        Self(nearest.1 as u16)
    }

    /// The one with the place's code.
    pub fn of(place: &Place) -> Self {
        let lat = Place::from_code(&place.code).expect("every place has a code of the table").lat;
        let first = BY_LATITUDE.partition_point(|other| other.lat < lat);
        Self((first + BY_LATITUDE[first..].iter().take_while(|other| other.code != place.code).count()) as u16)
    }

    pub fn place(self) -> &'static Place {
        &BY_LATITUDE[self.index()]
    }

    /// Below [`Self::count`].
    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn count() -> usize {
        BY_LATITUDE.len()
    }

    /// A number that rises with the distance, and is quick to work out.
    pub fn gap_to(self, other: Self) -> u64 {
        // Numbers that are not negative are in the order of their bits.
        squared_chord(POINTS[self.index()], POINTS[other.index()]).to_bits()
    }

    /// The one-way delay of a link between the two.
    pub fn delay_to(self, other: Self) -> Duration {
        rtt_over(if self == other { 0.0 } else { self.place().km_to(other.place()) }) / 2
    }
}

/// In lower case, as files and routers' names have it.
impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.place().code.to_ascii_lowercase())
    }
}

impl Place {
    /// The airport or city with this IATA code, in any case.
    pub fn from_code(code: &str) -> Option<Self> {
        let code = code.to_ascii_uppercase();
        parse(LINES[LINES.binary_search_by_key(&code.as_str(), |line| code_of(line)).ok()?])
    }

    /// The code of its continent, and the code and the name of its part of the country. Each is empty if unknown.
    pub fn region(&self) -> [&'static str; 3] {
        let line = LINES.binary_search_by_key(&self.code.as_str(), |line| code_of(line)).map_or("", |at| LINES[at]);
        let mut fields = line.split('\t').skip(6);
        std::array::from_fn(|_| fields.next().unwrap_or_default())
    }

    /// Any point, with the details of the nearest known place.
    pub fn at(lat: f64, lon: f64) -> Self {
        Self { lat, lon, ..Site::nearest(lat, lon).place().clone() }
    }

    /// The great-circle distance.
    pub fn km_to(&self, other: &Self) -> f64 {
        self.km_to_point(other.lat, other.lon)
    }

    pub fn km_to_point(&self, lat: f64, lon: f64) -> f64 {
        let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
        let narrowing = self.lat.to_radians().cos() * lat.to_radians().cos();
        let central = haversine(lat - self.lat) + narrowing * haversine(lon - self.lon);
        2.0 * EARTH_RADIUS_KM * central.sqrt().min(1.0).asin()
    }

    pub fn rtt_to(&self, other: &Self) -> Duration {
        rtt_over(self.km_to(other))
    }
}

/// The round trip of a link that does not state its own, to the microsecond.
pub fn rtt_over(km: f64) -> Duration {
    const EQUIPMENT_MS: f64 = 0.5;
    const FIBRE_KM_PER_MS: f64 = 200.0;
    /// Cables do not follow great circles. This is a fit to pings between real cities.
    const DETOUR: f64 = 1.774;
    let ms = EQUIPMENT_MS + DETOUR * 2.0 * km / FIBRE_KM_PER_MS;
    Duration::from_micros((ms * 1e3).round() as u64)
}
