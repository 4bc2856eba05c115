//! Which Worker a URL belongs to, found without a look at the routes of other hosts.

use std::collections::HashMap;

use edgelab_base::{Name, SERVICE_DOMAIN};

use crate::{Bundle, Route};

/// Workers by name and by route. The most specific route wins, and then `NAME.edge.test` if that is public.
pub struct Router<T> {
    workers: HashMap<String, Served<T>>,
    /// By host, and then by path.
    routes: Patterns<Patterns<Name>>,
}

struct Served<T> {
    worker: T,
    routes: Vec<Route>,
    workers_dev: bool,
}

/// Values by a text that is to be matched whole, or that has a `*` at one end.
struct Patterns<T> {
    whole: HashMap<String, T>,
    starred: HashMap<String, T>,
    /// Of the starred texts, the longest first. A search tries no other lengths, however long its text is.
    lengths: Vec<usize>,
}

impl<T> Default for Router<T> {
    fn default() -> Self {
        Self { workers: HashMap::new(), routes: Patterns::default() }
    }
}

impl<T> Router<T> {
    /// Replaces any Worker of that name, and all of its routes.
    pub fn insert(&mut self, bundle: &Bundle, worker: T) {
        let Bundle { name, routes, workers_dev, .. } = bundle;
        self.remove(name);
        self.workers.insert(name.to_string(), Served { worker, routes: routes.clone(), workers_dev: *workers_dev });
        for route in routes {
            let mut paths = self.routes.take(&route.host, route.any_host_prefix).unwrap_or_default();
            paths.insert(&route.path, route.any_path_suffix, name.clone());
            self.routes.insert(&route.host, route.any_host_prefix, paths);
        }
    }

    pub fn remove(&mut self, name: &Name) {
        for route in self.workers.remove(&**name).into_iter().flat_map(|served| served.routes) {
            let Some(mut paths) = self.routes.take(&route.host, route.any_host_prefix) else { continue };
            // Another Worker may have taken the route since.
            if let Some(other) = paths.take(&route.path, route.any_path_suffix).filter(|owner| owner != name) {
                paths.insert(&route.path, route.any_path_suffix, other);
            }
            if paths.first().is_some() {
                self.routes.insert(&route.host, route.any_host_prefix, paths);
            }
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.workers.values().map(|served| &served.worker)
    }

    pub fn named(&self, name: &str) -> Option<&T> {
        self.workers.get(name).map(|served| &served.worker)
    }

    /// The Worker for a host in lower case, and a path with its query.
    pub fn find(&self, host: &str, target: &str) -> Option<&T> {
        match self.paths_of(host).find_map(|paths| paths.matching(target, |length| target.get(..length)).next()) {
            Some(name) => self.named(name),
            None => {
                let served = self.workers.get(host.strip_suffix(SERVICE_DOMAIN)?.strip_suffix('.')?)?;
                served.workers_dev.then_some(&served.worker)
            }
        }
    }

    /// The Worker that a client most likely wants, knowing only the host.
    pub fn guess(&self, host: &str) -> Option<&T> {
        self.find(host, "/").or_else(|| self.named(self.paths_of(host).find_map(Patterns::first)?))
    }

    fn paths_of(&self, host: &str) -> impl Iterator<Item = &Patterns<Name>> {
        self.routes.matching(host, |length| host.get(host.len().checked_sub(length)?..))
    }
}

impl<T> Default for Patterns<T> {
    fn default() -> Self {
        Self { whole: HashMap::new(), starred: HashMap::new(), lengths: Vec::new() }
    }
}

impl<T> Patterns<T> {
    fn insert(&mut self, text: &str, starred: bool, value: T) {
        if starred && let Err(place) = self.lengths.binary_search_by(|length| text.len().cmp(length)) {
            self.lengths.insert(place, text.len());
        }
        (if starred { &mut self.starred } else { &mut self.whole }).insert(text.to_owned(), value);
    }

    /// Its length stays listed, which costs a search one look-up.
    fn take(&mut self, text: &str, starred: bool) -> Option<T> {
        (if starred { &mut self.starred } else { &mut self.whole }).remove(text)
    }

    fn first(&self) -> Option<&T> {
        self.whole.iter().chain(&self.starred).min_by_key(|(text, _)| *text).map(|(_, value)| value)
    }

    /// The most specific comes first. `part` gives so many bytes of `text`, from the end that has no `*`.
    fn matching<'t>(&self, text: &'t str, part: impl Fn(usize) -> Option<&'t str>) -> impl Iterator<Item = &T> {
        let starred = self.lengths.iter().filter_map(move |&length| self.starred.get(part(length)?));
        self.whole.get(text).into_iter().chain(starred)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bundle(name: Name, routes: &[Route]) -> Bundle {
        Bundle { routes: routes.to_vec(), ..Bundle::from_module(name, "index.js", "") }
    }

    fn router(workers: &[(&'static str, &[&str])]) -> Router<&'static str> {
        let mut router = Router::default();
        for (name, routes) in workers {
            let routes: Vec<Route> = routes.iter().map(|route| route.parse().unwrap()).collect();
            router.insert(&bundle(name.parse().unwrap(), &routes), *name);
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
    fn without_workers_dev_only_routes_and_bindings_lead_to_a_worker() {
        let mut router = router(&[("api", &[])]);
        let routed = bundle("api".parse().unwrap(), &["api.edge.test/public/*".parse().unwrap()]);
        router.insert(&Bundle { workers_dev: false, ..routed }, "api");
        assert_eq!(["/", "/public/a"].map(|path| router.find("api.edge.test", path)), [None, Some(&"api")]);
        assert_eq!(router.named("api"), Some(&"api"));
    }

    #[test]
    fn a_new_version_gives_up_the_old_routes() {
        let router = router(&[("api", &["a.test/*"]), ("api", &["b.test/v2/*"])]);
        assert_eq!(router.find("a.test", "/"), None);
        assert_eq!(router.guess("b.test"), Some(&"api"));
    }

    #[test]
    fn the_index_agrees_with_a_scan_of_all_routes() {
        let hosts = ["*", "*.test", "*a.test", "a.test", "b.a.test"];
        let patterns =
            hosts.iter().flat_map(|host| ["/", "/*", "/a", "/a*", "/a/b*"].map(|path| format!("{host}{path}")));
        let routes: Vec<Route> = patterns.map(|pattern| pattern.parse().unwrap()).collect();
        let name = |index: usize| format!("w{index}").parse::<Name>().unwrap();
        let mut router = Router::default();
        routes
            .iter()
            .enumerate()
            .for_each(|(index, route)| router.insert(&bundle(name(index), std::slice::from_ref(route)), index));

        let mut left: Vec<usize> = (0..routes.len()).collect();
        while !left.is_empty() {
            for host in ["a.test", "b.a.test", "ba.test", "é.test", "other", ""] {
                for target in ["/", "/a", "/a?b", "/a/b", "/é"] {
                    let scanned =
                        left.iter().filter(|&&index| routes[index].matches(host, target)).max_by_key(|&&index| {
                            let route = &routes[index];
                            (!route.any_host_prefix, route.host.len(), route.path.len(), !route.any_path_suffix)
                        });
                    assert_eq!(router.find(host, target), scanned, "{host}{target} among {left:?}");
                }
            }
            router.remove(&name(left.remove(7 % left.len())));
        }
    }

    #[test]
    fn a_route_that_moved_outlives_its_first_worker() {
        let mut router = router(&[("old", &["a.test/*"]), ("new", &["a.test/*"])]);
        router.remove(&"old".parse().unwrap());
        assert_eq!(router.find("a.test", "/"), Some(&"new"));
    }
}
