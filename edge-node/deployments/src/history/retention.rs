//! Which records the log no longer needs. The core decides, and names them in the entry that makes them so.

use std::collections::{BTreeMap, BTreeSet};

use edgelab_base::Name;
use edgelab_bundle::Version;

use super::{Action, Entry, History, KEPT};

/// The built-in `hello`, which a lab can always return to.
const FIRST: Version = Version(1);

impl History {
    /// The versions that can go once `next` is in the log. Secrets are kept only while they are the newest.
    pub(super) fn obsolete(&self, next: &Entry) -> Vec<Version> {
        let own: Vec<_> = self.changes().rev().filter(|(_, entry)| entry.worker == next.worker).collect();
        let mut newer = BTreeMap::from([(kind(next), 1)]);
        let mut is_recent = |entry: &Entry| {
            let count = newer.entry(kind(entry)).or_insert(0);
            *count += 1;
            *count <= if kind(entry) == Kind::Secrets { 1 } else { KEPT }
        };
        let mut kept: BTreeSet<Version> =
            own.iter().filter(|(_, entry)| is_recent(entry)).map(|(version, _)| **version).collect();
        kept.extend(if next.canary.is_some() { self.current(&next.worker) } else { next.keeps });
        let sources: Vec<Version> = kept.iter().map(|&version| self.source(version)).collect();
        kept.extend(sources.into_iter().chain(next.action.source()).chain([FIRST]));

        let forgotten = self.long_deleted(next);
        let is_obsolete = |version: &Version, entry: &Entry| {
            if entry.worker == next.worker { !kept.contains(version) } else { forgotten.contains(&entry.worker) }
        };
        let obsolete = self.changes().filter(|(version, entry)| is_obsolete(version, entry));
        let mut dropped: Vec<Version> = obsolete.map(|(version, _)| *version).collect();
        dropped.extend(self.unused_files(next, &dropped));
        dropped
    }

    /// The Workers that are not served and have no secrets, but for the latest.
    fn long_deleted(&self, next: &Entry) -> BTreeSet<&Name> {
        let mut seen = BTreeSet::from([&next.worker]);
        seen.extend(self.entries.get(&FIRST).map(|entry| &entry.worker));
        let latest_first = self.changes().rev().map(|(_, entry)| &entry.worker).filter(|&name| seen.insert(name));
        let deleted = latest_first.filter(|name| !self.is_served(name) && self.secret_names(name).is_empty());
        deleted.skip(KEPT - usize::from(next.action == Action::Delete)).collect()
    }
}

/// Each is counted apart, so that a run of canaries does not push out the deployment to roll back to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Deployment,
    Canary,
    Secrets,
    Other,
}

fn kind(entry: &Entry) -> Kind {
    match entry.action {
        Action::Deploy(_) if entry.canary.is_some() => Kind::Canary,
        Action::Deploy(_) => Kind::Deployment,
        Action::Secrets { .. } => Kind::Secrets,
        Action::Rollback { .. } | Action::Delete | Action::Files(_) => Kind::Other,
    }
}
