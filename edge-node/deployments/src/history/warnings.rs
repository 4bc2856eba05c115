//! What a change has done that its user may not have meant.

use edgelab_base::Name;
use edgelab_bundle::Version;

use super::{History, Outline};

impl History {
    /// About the latest change to `worker`.
    pub(crate) fn warnings(&self, worker: &Name) -> Vec<String> {
        let mut loose = [self.loose_services(worker), self.loose_objects(worker)].concat();
        // A Worker and its canary mostly have the same bindings.
        loose.sort();
        loose.dedup();
        loose.extend(self.lost_classes(worker).into_iter().chain(self.moved_canary(worker)));
        loose.extend(self.ill_fitting_secrets(worker));
        loose
    }

    /// Where the secrets and the newest code that is served do not fit each other.
    fn ill_fitting_secrets(&self, worker: &Name) -> Vec<String> {
        let newest = self.canary(worker).map(|(_, version)| version).or(self.current(worker));
        let Some(outline) = newest.and_then(|version| self.outline(version)) else { return Vec::new() };
        let names = self.secret_names(worker);
        let hiding = names.iter().filter(|name| outline.bindings.contains(name));
        let hiding = hiding.map(|name| format!("the secret `{name}` takes the place of the config's `{name}`"));
        let missing = outline.required_secrets.iter().filter(|name| !names.contains(name));
        hiding.chain(missing.map(|name| format!("`{worker}` requires the secret `{name}`, which is not set"))).collect()
    }

    /// The service bindings from or to `worker` that lead nowhere.
    fn loose_services(&self, worker: &Name) -> Vec<String> {
        let bindings = self
            .outlines()
            .flat_map(|(from, version, outline)| outline.services.iter().map(move |to| (from, version, to)));
        let loose =
            bindings.filter(|&(from, _, to)| from == worker || to == worker).filter_map(|(from, version, to)| {
                let why = self.reached_from(version, to).err()?;
                Some(format!("`{from}` has a service binding to `{to}`, which {why}"))
            });
        loose.collect()
    }

    fn loose_objects(&self, worker: &Name) -> Vec<String> {
        let bindings = self
            .outlines()
            .flat_map(|(from, version, outline)| outline.objects.iter().map(move |to| (from, version, to)));
        let bindings = bindings.filter(|&(from, _, (to, _))| from == worker || to == worker);
        let loose = bindings.filter_map(|(from, version, (to, class))| {
            let why = match self.reached_from(version, to) {
                Ok(outline) if outline.classes.contains_key(class) => return None,
                Ok(_) => "has no such class".into(),
                Err(why) => why,
            };
            Some(format!("`{from}` is bound to the Durable Object class `{class}` of `{to}`, which {why}"))
        });
        loose.collect()
    }

    /// What a binding of the version `caller` finds as `worker`, or why it finds nothing.
    fn reached_from(&self, caller: Version, worker: &Name) -> Result<&Outline, String> {
        let found = match &self.entry(caller).canary {
            Some(pop) => self.served_at(pop, worker),
            None => self.current(worker),
        };
        found.and_then(|version| self.outline(version)).ok_or_else(|| match self.canary(worker) {
            Some((pop, _)) => format!("is only a canary at {pop}"),
            None => "is not deployed".into(),
        })
    }

    /// The classes of the version before whose data no class has now. A forgotten migration looks like this.
    fn lost_classes(&self, worker: &Name) -> Vec<String> {
        let versions = self.versions(worker).unwrap_or_default();
        let Some((&now, earlier)) = versions.split_last() else { return Vec::new() };
        let Some(&before) = earlier.iter().rfind(|&&version| self.entry(version).canary.is_none()) else {
            return Vec::new();
        };
        let classes = |version| self.outline(version).into_iter().flat_map(|outline| &outline.classes);
        let lost = classes(before).filter(|(_, old)| classes(now).all(|(_, new)| new.namespace != old.namespace));
        let warning = |name| {
            format!(
                "the objects that the class `{name}` had in version {before} are now out of reach; \
                 `edgelab rollback {worker} {before}` brings them back"
            )
        };
        lost.map(|(name, _)| warning(name)).collect()
    }

    fn moved_canary(&self, worker: &Name) -> Option<String> {
        let (pop, version) = self.canary(worker)?;
        let (old_pop, old) = self.canary_before(version).filter(|(old_pop, _)| *old_pop != pop)?;
        Some(format!("a Worker has one canary at a time, so {old_pop} no longer serves version {old}"))
    }
}
