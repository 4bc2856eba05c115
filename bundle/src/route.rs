//! Which Worker a URL belongs to.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::str::FromStr;

use edgelab_topology::plan::{Name, SERVICE_DOMAIN};
use serde::{Deserialize, Serialize};

/// A pattern for URLs, such as `*.shop.edge.test/api/*`. A `*` may begin the host and end the path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Route {
    host: String,
    any_host_prefix: bool,
    path: String,
    any_path_suffix: bool,
}

/// Why some text is not a [`Route`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{pattern:?} is not a route: {reason}")]
pub struct BadRoute {
    pattern: String,
    reason: &'static str,
}

impl FromStr for Route {
    type Err = BadRoute;

    fn from_str(pattern: &str) -> Result<Self, BadRoute> {
        let bad = |reason| Err(BadRoute { pattern: pattern.to_owned(), reason });
        let rest = pattern.strip_prefix("https://").or_else(|| pattern.strip_prefix("http://")).unwrap_or(pattern);
        let (host, path) = rest.find('/').map_or((rest, "/"), |slash| rest.split_at(slash));
        let (bare_host, bare_path) = (host.strip_prefix('*').unwrap_or(host), path.strip_suffix('*').unwrap_or(path));
        if bare_host.contains('*') || bare_path.contains('*') {
            return bad("a * may only begin the host or end the path");
        }
        if host.is_empty() || !bare_host.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b)) {
            return bad("it must begin with a host name, as in shop.edge.test/api/*");
        }
        if !path.bytes().all(|b| b.is_ascii_graphic() && !b"?#".contains(&b)) {
            return bad("its path must be percent-encoded, and have no query");
        }
        Ok(Self {
            host: bare_host.to_ascii_lowercase(),
            any_host_prefix: bare_host != host,
            path: bare_path.to_owned(),
            any_path_suffix: bare_path != path,
        })
    }
}

impl TryFrom<String> for Route {
    type Error = BadRoute;

    fn try_from(pattern: String) -> Result<Self, BadRoute> {
        pattern.parse()
    }
}

impl From<Route> for String {
    fn from(route: Route) -> Self {
        route.to_string()
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let star = |present| if present { "*" } else { "" };
        write!(f, "{}{}{}{}", star(self.any_host_prefix), self.host, self.path, star(self.any_path_suffix))
    }
}

impl Route {
    /// The host as it was written, with its `*` if it has one.
    pub fn host(&self) -> String {
        format!("{}{}", if self.any_host_prefix { "*" } else { "" }, self.host)
    }

    /// `host` must be in lower case.
    pub fn matches_host(&self, host: &str) -> bool {
        if self.any_host_prefix { host.ends_with(&self.host) } else { host == self.host }
    }

    /// As at Cloudflare, `target` includes the query, so only a path that ends in `*` matches one.
    pub fn matches(&self, host: &str, target: &str) -> bool {
        self.matches_host(host)
            && if self.any_path_suffix { target.starts_with(&self.path) } else { target == self.path }
    }

    fn specificity(&self) -> impl Ord {
        (!self.any_host_prefix, self.host.len(), self.path.len(), !self.any_path_suffix)
    }
}

/// Workers by name and by route. The most specific route wins, and then `NAME.edge.test`.
pub struct Router<T> {
    workers: HashMap<String, T>,
    routes: BTreeMap<Route, Name>,
}

impl<T> Default for Router<T> {
    fn default() -> Self {
        Self { workers: HashMap::new(), routes: BTreeMap::new() }
    }
}

impl<T> Router<T> {
    /// Replaces any Worker of that name, and all of its routes.
    pub fn insert(&mut self, name: &Name, routes: &[Route], worker: T) {
        self.remove(name);
        self.workers.insert(name.to_string(), worker);
        self.routes.extend(routes.iter().map(|route| (route.clone(), name.clone())));
    }

    pub fn remove(&mut self, name: &Name) {
        self.workers.remove(&**name);
        self.routes.retain(|_, owner| owner != name);
    }

    pub fn named(&self, name: &str) -> Option<&T> {
        self.workers.get(name)
    }

    pub fn workers(&self) -> impl Iterator<Item = &T> {
        self.workers.values()
    }

    /// The Worker for a host in lower case, and a path with its query.
    pub fn find(&self, host: &str, target: &str) -> Option<&T> {
        let matching = self.routes.iter().filter(|(route, _)| route.matches(host, target));
        match matching.max_by_key(|(route, _)| route.specificity()) {
            Some((_, name)) => self.named(name),
            None => self.named(host.strip_suffix(SERVICE_DOMAIN)?.strip_suffix('.')?),
        }
    }

    /// The Worker that a client most likely wants, knowing only the host.
    pub fn guess(&self, host: &str) -> Option<&T> {
        let by_route = || self.named(self.routes.iter().find(|(route, _)| route.matches_host(host))?.1);
        self.find(host, "/").or_else(by_route)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn router(workers: &[(&'static str, &[&str])]) -> Router<&'static str> {
        let mut router = Router::default();
        for (name, routes) in workers {
            let routes: Vec<Route> = routes.iter().map(|route| route.parse().unwrap()).collect();
            router.insert(&name.parse().unwrap(), &routes, *name);
        }
        router
    }

    #[test]
    fn the_most_specific_route_wins() {
        let router = router(&[
            ("shop", &[]),
            ("api", &["shop.edge.test/api/*"]),
            ("login", &["https://Shop.edge.test/api/login"]),
            ("tenants", &["*.shop.edge.test/*"]),
        ]);
        for (host, target, expected) in [
            ("shop.edge.test", "/", Some("shop")),
            ("shop.edge.test", "/api", Some("shop")),
            ("shop.edge.test", "/api/cart?x=1", Some("api")),
            ("shop.edge.test", "/api/login", Some("login")),
            ("shop.edge.test", "/api/login?next=/", Some("api")),
            ("ann.shop.edge.test", "/api/login", Some("tenants")),
            ("api.edge.test", "/", Some("api")),
            ("shopedge.test", "/", None),
        ] {
            assert_eq!(router.find(host, target).copied(), expected, "{host}{target}");
        }
    }

    #[test]
    fn a_new_version_gives_up_the_old_routes() {
        let router = router(&[("api", &["a.test/*"]), ("api", &["b.test/v2/*"])]);
        assert_eq!(router.find("a.test", "/"), None);
        assert_eq!(router.guess("b.test"), Some(&"api"));
    }

    #[test]
    fn a_pattern_reads_back_or_is_refused() {
        for pattern in ["*/*", "*a.test/", "a.test/b*"] {
            assert_eq!(pattern.parse::<Route>().unwrap().to_string(), pattern);
        }
        for pattern in ["", "/api", "a.*.test/", "a.test/*.jpg", "a.test/?q=1", "a.test:8080/", "a.test/a b"] {
            assert!(pattern.parse::<Route>().is_err(), "{pattern}");
        }
    }
}
