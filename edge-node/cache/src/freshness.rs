//! Whether a shared cache may keep a response, and for how long (RFC 9111).

use std::time::{Duration, SystemTime};

use http::HeaderMap;
use http::header::{AGE, AsHeaderName, CACHE_CONTROL, DATE, EXPIRES, SET_COOKIE};

/// RFC 9111, section 1.2.2.
const MOST_SECONDS: u64 = 1 << 31;

#[derive(Clone, Copy, Debug)]
pub struct Freshness {
    /// When the response's age was zero.
    born: SystemTime,
    lifetime: Duration,
}

impl Freshness {
    /// `None` if a response with these headers must not be stored, states no lifetime, or has outlived it.
    pub fn of(headers: &HeaderMap, now: SystemTime) -> Option<Self> {
        let (mut max_age, mut shared_max_age, mut has_cookie) = (None, None, headers.contains_key(SET_COOKIE));
        for directive in list(headers, CACHE_CONTROL).map(str::to_ascii_lowercase) {
            let (name, value) = directive.split_once('=').unwrap_or((&directive, ""));
            match (name, value.trim_matches('"')) {
                ("private" | "no-cache", "set-cookie") => has_cookie = false,
                ("private" | "no-cache" | "no-store", _) => return None,
                ("max-age", value) => max_age = Some(seconds(value)),
                ("s-maxage", value) => shared_max_age = Some(seconds(value)),
                _ => {}
            }
        }
        let until_expiry = || date(headers, EXPIRES)?.duration_since(date(headers, DATE).unwrap_or(now)).ok();
        let lifetime = shared_max_age.or(max_age).or_else(until_expiry)?;
        let age = list(headers, AGE).next().map(seconds).unwrap_or_default();
        (!has_cookie && age < lifetime).then(|| Self { born: now - age, lifetime })
    }

    pub fn age(self, now: SystemTime) -> Duration {
        now.duration_since(self.born).unwrap_or_default()
    }

    pub fn is_fresh(self, now: SystemTime) -> bool {
        self.age(now) < self.lifetime
    }
}

/// The items of a header that is a list, over all of its lines.
pub fn list(headers: &HeaderMap, name: impl AsHeaderName) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(name).into_iter().filter_map(|line| str::from_utf8(line.as_bytes()).ok());
    lines.flat_map(|line| line.split(',')).map(str::trim).filter(|item| !item.is_empty())
}

pub fn date(headers: &HeaderMap, name: impl AsHeaderName) -> Option<SystemTime> {
    httpdate::parse_http_date(headers.get(name)?.to_str().ok()?).ok()
}

fn seconds(text: &str) -> Duration {
    Duration::from_secs(text.parse::<u128>().unwrap_or(0).min(MOST_SECONDS.into()) as u64)
}
