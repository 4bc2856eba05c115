//! Which database a binding means.
//!
//! A *reference* is a binding's name for a database, with its id if it has one. A *key* names a database on the disk
//! and at the replicas. A reference leads to one key for ever, so a replica's copy of an alias is never wrong.

use std::collections::BTreeMap;

use crate::wire::split;

/// The keys of the references that have an id, and of those without one that are not keys themselves.
pub(crate) struct Directory(pub BTreeMap<String, String>);

impl Directory {
    /// The key for a reference that is not yet an alias. `is_stored` says whether a key has data.
    pub fn choose(&self, wanted: &str, is_stored: impl Fn(&str) -> bool) -> String {
        let with_id = |id: &str| self.key_where(|_, its| its == Some(id));
        let is_taken = |key: &str| self.0.contains_key(key) || self.0.values().any(|its| its == key);
        let key = match split(wanted) {
            (name, None) if is_stored(name) || is_taken(name) => name,
            (name, None) => with_id(name).or_else(|| self.key_where(|its, _| its == name)).unwrap_or(name),
            // What was stored under a name alone goes to the first id that comes with that name.
            (name, Some(_)) if is_stored(name) && !is_taken(name) => name,
            (name, Some(id)) => with_id(id).unwrap_or(if is_taken(name) { wanted } else { name }),
        };
        key.to_owned()
    }

    pub fn aliases_of(&self, key: &str) -> Vec<String> {
        self.0.iter().filter(|(_, its)| *its == key).map(|(alias, _)| alias.clone()).collect()
    }

    fn key_where(&self, fits: impl Fn(&str, Option<&str>) -> bool) -> Option<&str> {
        let mut aliases = self.0.iter().map(|(alias, key)| (split(alias), key.as_str()));
        aliases.find(|&((name, id), _)| fits(name, id)).map(|(_, key)| key)
    }
}
