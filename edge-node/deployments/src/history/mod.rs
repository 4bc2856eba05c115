//! What the log's entries mean, and which changes may be added to them. It holds no code and no secret.

mod files;
mod retention;
#[cfg(test)]
mod tests;
mod warnings;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use edgelab_base::Name;
use edgelab_base::suggest::did_you_mean;
use edgelab_bundle::assets::{Hash, Upload};
use edgelab_bundle::{Binding, Bundle, Class, Route, Version};
use edgelab_topology::yaml::quote;
use serde::{Deserialize, Serialize};

/// The log keeps this many of a Worker's deployments, of its canaries, and of its rollbacks and deletions.
/// It also keeps this many deleted Workers.
pub const KEPT: usize = 10;

/// One change to one Worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub worker: Name,
    /// Seconds since 1970.
    pub time: u64,
    pub action: Action,
    /// The one PoP that is to serve this deployment, until the Worker's next change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canary: Option<Name>,
    /// The canary that it puts an end to. An entry says so itself, since the entries before it may be dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ends: Option<(Name, Version)>,
    /// For a canary that is withdrawn, the version that the other PoPs go on serving. A new one would restart
    /// their isolates and their objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keeps: Option<Version>,
    /// The versions that leave the log as this one enters it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drops: Vec<Version>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// The bundle is the body of the same record.
    Deploy(Outline),
    /// Serves the bundle of an earlier `Deploy` everywhere. That is also how a canary is promoted.
    Rollback {
        to: Version,
    },
    Delete,
    /// All of the Worker's secrets are the body of the same record.
    Secrets {
        names: Vec<String>,
        /// The `Deploy` that is now served with them, as this version.
        code: Option<Version>,
    },
    /// Static files of these hashes and sizes are the body of the same record. It is no version of the Worker.
    Files(Vec<(Hash, u32)>),
}

impl Action {
    fn changes_what_is_served(&self) -> bool {
        !matches!(self, Self::Secrets { code: None, .. } | Self::Files(_))
    }

    /// The earlier version whose bundle it serves.
    fn source(&self) -> Option<Version> {
        match *self {
            Self::Rollback { to } => Some(to),
            Self::Secrets { code, .. } => code,
            Self::Deploy(_) | Self::Delete | Self::Files(_) => None,
        }
    }
}

/// What may be shown of a bundle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// The bytes of its script and modules.
    pub size: usize,
    pub routes: Vec<Route>,
    /// The names alone.
    pub bindings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub required_secrets: Vec<String>,
    /// Whether only its routes and service bindings lead to it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_workers_dev: bool,
    /// The Workers that it is bound to.
    pub services: BTreeSet<Name>,
    /// Its own Durable Object classes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub classes: BTreeMap<String, Class>,
    /// The classes that it is bound to, each after its Worker.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub objects: BTreeSet<(Name, String)>,
    /// The records that hold its static files.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub files: BTreeSet<Version>,
    /// The queues that it consumes and the Workflows that it runs, in words. No other Worker can have them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub duties: Vec<String>,
}

/// A change that a user asks for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Change {
    Deploy(Arc<Bundle>),
    Canary {
        bundle: Arc<Bundle>,
        pop: Name,
    },
    Files(Name, Vec<Upload>),
    Promote(Name),
    Rollback {
        worker: Name,
        to: Option<Version>,
    },
    Delete(Name),
    /// With no value, it is deleted.
    Secret {
        worker: Name,
        name: String,
        value: Option<String>,
    },
}

/// The entries that a log has kept.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    entries: BTreeMap<Version, Entry>,
    deployed: BTreeMap<Name, Version>,
    canaries: BTreeMap<Name, Version>,
    secrets: BTreeMap<Name, Version>,
}

impl Outline {
    pub(crate) fn of(bundle: &Bundle) -> Self {
        let service = |binding: &Binding| match binding {
            Binding::Service { worker, .. } => Some(worker.clone()),
            _ => None,
        };
        let objects = |binding: &Binding| match binding {
            Binding::DurableObject { worker, class } => Some((worker.clone(), class.clone())),
            _ => None,
        };
        Self {
            size: bundle.size(),
            routes: bundle.routes.clone(),
            bindings: bundle.bindings.keys().cloned().collect(),
            required_secrets: bundle.required_secrets.clone(),
            no_workers_dev: !bundle.workers_dev,
            services: bundle.bindings.values().filter_map(service).collect(),
            classes: bundle.classes.clone(),
            objects: bundle.bindings.values().filter_map(objects).collect(),
            files: BTreeSet::new(),
            duties: bundle.duties().collect(),
        }
    }
}

impl History {
    pub(crate) fn push(&mut self, version: Version, entry: Entry) {
        for dropped in &entry.drops {
            if let Some(Entry { worker, action: Action::Secrets { .. }, .. }) = self.entries.remove(dropped) {
                self.secrets.remove(&worker);
            }
        }
        let worker = entry.worker.clone();
        if let Action::Secrets { .. } = entry.action {
            self.secrets.insert(worker.clone(), version);
        }
        if entry.action.changes_what_is_served() {
            self.canaries.remove(&worker);
            // In a compacted log, what an old entry kept may have gone since.
            let keeps = entry.keeps.filter(|kept| self.entries.contains_key(kept));
            match entry.action {
                _ if entry.canary.is_some() => self.canaries.insert(worker, version),
                Action::Delete => self.deployed.remove(&worker),
                _ => self.deployed.insert(worker, keeps.unwrap_or(version)),
            };
        }
        self.entries.insert(version, entry);
    }

    pub fn head(&self) -> Version {
        self.entries.keys().next_back().copied().unwrap_or_default()
    }

    /// `version` must be one that the log has kept.
    pub fn entry(&self, version: Version) -> &Entry {
        &self.entries[&version]
    }

    /// The version whose record holds a Worker's secrets.
    pub(crate) fn secrets(&self, worker: &Name) -> Option<Version> {
        self.secrets.get(worker).copied()
    }

    pub fn secret_names(&self, worker: &Name) -> &[String] {
        match self.secrets(worker).map(|version| &self.entry(version).action) {
            Some(Action::Secrets { names, .. }) => names,
            _ => &[],
        }
    }

    /// The Workers that are deployed everywhere, each with its version. Canaries are apart.
    pub fn workers(&self) -> impl Iterator<Item = (&Name, Version)> {
        self.deployed.iter().map(|(name, version)| (name, *version))
    }

    /// As `workers`, and then each canary.
    pub fn served(&self) -> impl Iterator<Item = (&Name, Version)> {
        self.workers().chain(self.canaries.iter().map(|(name, version)| (name, *version)))
    }

    /// The version of `worker` wherever it has no canary.
    pub fn current(&self, worker: &Name) -> Option<Version> {
        self.deployed.get(worker).copied()
    }

    /// The PoP that serves a version of `worker` of its own, and that version.
    pub fn canary(&self, worker: &Name) -> Option<(&Name, Version)> {
        let version = *self.canaries.get(worker)?;
        Some((self.entry(version).canary.as_ref()?, version))
    }

    /// The canary that `version` put an end to.
    pub fn canary_before(&self, version: Version) -> Option<(&Name, Version)> {
        self.entries.get(&version)?.ends.as_ref().map(|(pop, canary)| (pop, *canary))
    }

    /// Whether `version` took a canary to every PoP.
    pub fn is_promotion(&self, version: Version) -> bool {
        let Action::Rollback { to } = self.entry(version).action else { return false };
        self.canary_before(version).is_some_and(|(_, canary)| canary == to)
    }

    pub fn served_at(&self, pop: &Name, worker: &Name) -> Option<Version> {
        self.canary(worker).filter(|(at, _)| *at == pop).map(|(_, version)| version).or(self.current(worker))
    }

    /// Whether any PoP serves `worker`.
    pub fn is_served(&self, worker: &Name) -> bool {
        self.deployed.contains_key(worker) || self.canaries.contains_key(worker)
    }

    /// Every change to a Worker that the log has kept, oldest first. The error says that there was none.
    pub fn versions(&self, worker: &Name) -> Result<Vec<Version>, String> {
        let own = self.changes().filter(|(_, entry)| entry.worker == *worker);
        let versions: Vec<Version> = own.map(|(&version, _)| version).collect();
        if versions.is_empty() { Err(self.no_such(worker)) } else { Ok(versions) }
    }

    /// All entries but those of files.
    fn changes(&self) -> impl DoubleEndedIterator<Item = (&Version, &Entry)> {
        self.entries.iter().filter(|(_, entry)| !matches!(entry.action, Action::Files(_)))
    }

    /// The version whose record holds the bundle that `version` serves.
    pub fn source(&self, version: Version) -> Version {
        self.entries.get(&version).and_then(|entry| entry.action.source()).unwrap_or(version)
    }

    /// What `version` serves: nothing, if it deleted its Worker.
    pub fn outline(&self, version: Version) -> Option<&Outline> {
        if let Action::Deploy(outline) = &self.entries.get(&self.source(version))?.action {
            Some(outline)
        } else {
            None
        }
    }

    /// The entry that would carry out `change`, or why there can be none.
    pub(crate) fn admit(&self, change: &Change, time: u64) -> Result<Entry, String> {
        let (worker, action) = match change {
            Change::Deploy(bundle) | Change::Canary { bundle, .. } if bundle.size() > Bundle::MAX_SIZE => {
                let (name, size, limit) = (&bundle.name, bundle.size(), Bundle::MAX_SIZE >> 20);
                return Err(format!("`{name}` has {size} bytes, and the limit is {limit} MiB"));
            }
            Change::Deploy(bundle) | Change::Canary { bundle, .. } => {
                let outline = Outline { files: self.files_of(bundle)?, ..Outline::of(bundle) };
                self.check_claims(&bundle.name, &outline)?;
                (&bundle.name, Action::Deploy(outline))
            }
            Change::Files(worker, files) => {
                let sizes = files.iter().map(|Upload(bytes)| (Hash::of(bytes), bytes.len() as u32)).collect();
                return Ok(self.next_entry(worker.clone(), time, Action::Files(sizes), None));
            }
            Change::Promote(worker) | Change::Delete(worker) if !self.is_served(worker) => {
                return Err(self.no_such(worker));
            }
            Change::Promote(worker) => {
                let hint = "`edgelab deploy --canary POP` makes one";
                let (_, to) = self.canary(worker).ok_or_else(|| format!("`{worker}` has no canary: {hint}"))?;
                (worker, Action::Rollback { to })
            }
            // The canary's PoP gets what the others have, which may be nothing.
            Change::Rollback { worker, to: None } if self.canary(worker).is_some() => {
                let back = |current| Action::Rollback { to: self.source(current) };
                (worker, self.current(worker).map_or(Action::Delete, back))
            }
            Change::Rollback { worker, to } => (worker, Action::Rollback { to: self.way_back(worker, *to)? }),
            Change::Delete(worker) => (worker, Action::Delete),
            Change::Secret { worker, name, value } => {
                return Ok(self.admit_secrets(worker, self.names_after(worker, name, value.is_some())?, time));
            }
        };
        let canary = if let Change::Canary { pop, .. } = change { Some(pop.clone()) } else { None };
        let mut entry = self.next_entry(worker.clone(), time, action, canary);
        entry.drops = self.obsolete(&entry);
        // So that another Worker of the same name does not inherit them.
        entry.drops.extend(self.secrets(worker).filter(|_| matches!(change, Change::Delete(_))));
        Ok(entry)
    }

    /// The entry that replaces all of a Worker's secrets.
    pub(crate) fn admit_secrets(&self, worker: &Name, names: Vec<String>, time: u64) -> Entry {
        let code = self.current(worker).map(|version| self.source(version));
        let entry = self.next_entry(worker.clone(), time, Action::Secrets { names, code }, None);
        Entry { drops: self.obsolete(&entry), ..entry }
    }

    /// An entry that drops nothing.
    pub(crate) fn next_entry(&self, worker: Name, time: u64, action: Action, canary: Option<Name>) -> Entry {
        let ends = self.canary(&worker).filter(|_| action.changes_what_is_served());
        let returns_to = |&current: &Version| action == Action::Rollback { to: self.source(current) };
        let keeps = ends.and(self.current(&worker)).filter(returns_to);
        let ends = ends.map(|(pop, version)| (pop.clone(), version));
        Entry { worker, time, action, canary, ends, keeps, drops: Vec::new() }
    }

    /// The names of a Worker's secrets, once `name` is set or deleted.
    fn names_after(&self, worker: &Name, name: &str, is_set: bool) -> Result<Vec<String>, String> {
        // One version would stand for two bundles.
        if let Some((pop, _)) = self.canary(worker) {
            return Err(format!("`{worker}` has a canary at {pop}: promote it or roll it back first"));
        }
        let mut names: BTreeSet<&str> = self.secret_names(worker).iter().map(String::as_str).collect();
        if is_set {
            names.insert(name);
        } else if !names.remove(name) {
            self.versions(worker)?;
            return Err(format!("`{worker}` has no secret {}: see `edgelab secret list`", quote(name)));
        }
        Ok(names.into_iter().map(str::to_owned).collect())
    }

    fn outlines(&self) -> impl Iterator<Item = (&Name, Version, &Outline)> {
        self.served().filter_map(|(name, version)| Some((name, version, self.outline(version)?)))
    }

    fn check_claims(&self, worker: &Name, wanted: &Outline) -> Result<(), String> {
        for (other, _, outline) in self.outlines().filter(|(other, ..)| *other != worker) {
            let route = wanted.routes.iter().find(|route| outline.routes.contains(route));
            let duty = || wanted.duties.iter().find(|duty| outline.duties.contains(duty)).cloned();
            if let Some(taken) = route.map(|route| format!("the route {route}")).or_else(duty) {
                return Err(format!("{taken} belongs to `{other}`: deploy that without it, or delete it"));
            }
        }
        Ok(())
    }

    /// The deployment to roll back to. By default it is the last one that served everywhere before the present one.
    fn way_back(&self, worker: &Name, wanted: Option<Version>) -> Result<Version, String> {
        let versions = self.versions(worker)?;
        let serving = self.current(worker).map(|version| self.source(version));
        let served_everywhere =
            |&version: &Version| self.outline(version).is_some() && self.entry(version).canary.is_none();
        let mut earlier = versions.iter().rev().copied().filter(served_everywhere);
        let version = match wanted {
            Some(version) if versions.contains(&version) => version,
            Some(version) => {
                let kept = format!("the log keeps its last {KEPT} deployments");
                return Err(format!("`{worker}` has no version {version}: {kept}; see `edgelab versions {worker}`"));
            }
            None => (earlier.find(|&version| Some(self.source(version)) != serving))
                .ok_or_else(|| format!("`{worker}` has no earlier version"))?,
        };
        let outline = self.outline(version).ok_or_else(|| match self.entry(version).action {
            Action::Delete => format!("version {version} deleted `{worker}`"),
            _ => format!("version {version} of `{worker}` has secrets, and no code"),
        })?;
        self.check_claims(worker, outline)?;
        Ok(self.source(version))
    }

    fn no_such(&self, worker: &Name) -> String {
        format!("there is no Worker `{worker}`{}", did_you_mean(worker, self.served().map(|(name, _)| &**name)))
    }
}
