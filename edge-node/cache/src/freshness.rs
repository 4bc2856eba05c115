//! Whether a shared cache may keep a response, and for how long (RFC 9111).

use std::time::{Duration, SystemTime};

use edge_http::headers::{date, list};
use http::header::{AGE, CACHE_CONTROL, DATE, EXPIRES, SET_COOKIE};
use http::{HeaderMap, HeaderName};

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
        let (mut max_age, mut shared_max_age) = (None, None);
        for (name, argument) in directives(headers) {
            match &*name {
                // `private` with a list of fields keeps only those out. `no-cache` with one is taken as without.
                "private" if fields(argument).next().is_some() => {}
                "private" | "no-cache" | "no-store" => return None,
                // A quote that never ends may have swallowed any directive.
                _ if argument.starts_with('"') && unquoted(argument) == argument => return None,
                "max-age" => max_age = Some(seconds(unquoted(argument))),
                "s-maxage" => shared_max_age = Some(seconds(unquoted(argument))),
                _ => {}
            }
        }
        let has_cookie = headers.contains_key(SET_COOKIE) && !private_fields(headers).contains(&SET_COOKIE);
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

/// The headers that `private=...` names, which a shared cache must not keep.
pub fn private_fields(headers: &HeaderMap) -> Vec<HeaderName> {
    directives(headers).filter(|(name, _)| name == "private").flat_map(|(_, argument)| fields(argument)).collect()
}

/// Each directive of `Cache-Control`: its name in lower case, and its argument as it was written.
fn directives(headers: &HeaderMap) -> impl Iterator<Item = (String, &str)> {
    list(headers, CACHE_CONTROL).map(|directive| {
        let (name, argument) = directive.split_once('=').unwrap_or((directive, ""));
        (name.trim().to_ascii_lowercase(), argument.trim())
    })
}

fn unquoted(argument: &str) -> &str {
    argument.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(argument)
}

/// None at all, unless each is a header's name.
fn fields(argument: &str) -> impl Iterator<Item = HeaderName> {
    let names = unquoted(argument).split(',').map(str::trim).filter(|name| !name.is_empty());
    names.map(HeaderName::try_from).collect::<Result<Vec<_>, _>>().into_iter().flatten()
}

fn seconds(text: &str) -> Duration {
    Duration::from_secs(text.parse::<u128>().unwrap_or(0).min(MOST_SECONDS.into()) as u64)
}
