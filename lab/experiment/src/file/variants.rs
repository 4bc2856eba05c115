//! The variants of a file: those that it names, each times the values that it sweeps.

use std::time::Duration;

use edgelab_base::Name;

use edgelab_topology::yaml::{self, Map, Value};

use super::sweep::{Draft, Sweep};
use super::{Named, Reader, limits, optional};
use crate::{DEFAULT_VARIANT, Variant};

const VARIANT_KEYS: &[&str] = &["topology", "settings", "workers", "setup", "probes", "steps"];
const MAX_VARIANTS: usize = 100;

/// Each variant, if it is sound, with what its expectations are checked against.
pub(super) fn read(file: Map, duration: Option<Duration>, files: &mut Named) -> Option<Vec<(Reader, Option<Variant>)>> {
    let sweep = optional(file, "sweep", Sweep::read);
    let named: Vec<_> = variant_maps(file)?.into_iter().map(|(name, own)| (name, Parts::of(file, own))).collect();
    let copies = sweep.as_ref().and_then(Option::as_ref).map_or(1, |sweep| sweep.values.len().min(MAX_VARIANTS));
    limits::check_parts(named.iter().flat_map(|(_, parts)| parts.values()), copies)?;
    let unswept: Vec<_> = named.iter().map(|(name, parts)| parts.read(name.clone(), duration, files)).collect();
    let Some(sweep) = sweep? else { return Some(unswept) };
    // Any other error would be found again with each value, and blamed on it.
    file.value().file_is_sound().then_some(())?;

    let mut swept = Vec::new();
    let mut names = Vec::new();
    for (variant, parts) in &named {
        let base = parts.swept_key(sweep.top(), files);
        for (name, value) in &sweep.values {
            let name = if &**variant == DEFAULT_VARIANT { name.to_string() } else { format!("{variant}-{name}") };
            let name: Name = name.parse().map_err(|error| value.error(error)).ok()?;
            if names.contains(&name) {
                return value.reject(format_args!("two variants are called `{name}`"));
            } else if names.len() == MAX_VARIANTS {
                return value.reject(format_args!("an experiment has at most {MAX_VARIANTS} variants"));
            }
            names.push(name.clone());
            let read = |map: Value| Some(parts.clone().with(map).read(name, duration, files));
            swept.push(sweep.with_value(base.as_ref(), *value, read));
        }
    }
    swept.into_iter().collect()
}

/// The keys that make one variant.
#[derive(Clone)]
pub(super) struct Parts<'a> {
    pub topology: Option<Value<'a>>,
    /// The last wins.
    settings: Vec<Value<'a>>,
    pub workers: Option<Value<'a>>,
    pub setup: Option<Value<'a>>,
    pub probes: Option<Value<'a>>,
    pub steps: Option<Value<'a>>,
}

impl<'a> Parts<'a> {
    /// A variant's key replaces the file's, but its settings go on top of the file's.
    fn of(file: Map<'a>, own: Option<Map<'a>>) -> Self {
        let holder = |key| own.filter(|own| own.get(key).is_some()).unwrap_or(file);
        Self {
            topology: holder("topology").require("topology"),
            settings: [Some(file), own].into_iter().filter_map(|map| map?.get("settings")).collect(),
            workers: holder("workers").get("workers"),
            setup: holder("setup").get("setup"),
            probes: holder("probes").require("probes"),
            steps: holder("steps").get("steps"),
        }
    }

    fn values(&self) -> impl Iterator<Item = Value<'a>> {
        [self.workers, self.setup, self.probes, self.steps].into_iter().flatten().chain(self.settings.iter().copied())
    }

    fn read(&self, name: Name, duration: Option<Duration>, files: &mut Named) -> (Reader, Option<Variant>) {
        let plan = self.topology.and_then(|topology| files.plan(topology, &self.settings));
        let mut reader = Reader::new(name, plan, duration);
        let variant = reader.variant(self, files);
        (reader, variant)
    }

    /// What stands under the sweep's top-level key before it is swept.
    fn swept_key(&self, key: &str, files: &mut Named) -> Option<Draft> {
        match key {
            "topology" => None,
            "probes" => self.probes.map(Draft::list),
            "workers" => Some(self.workers.map_or(Draft::List(Vec::new()), Draft::list)),
            "steps" => Some(self.steps.map_or(Draft::List(Vec::new()), Draft::list)),
            _ => {
                self.settings.iter().rev().find_map(|&settings| Draft::within(settings, key)).or_else(|| {
                    yaml::read(&files.source(self.topology?)?, |root| Some(Draft::within(root, key))).ok()?
                })
            }
        }
    }

    /// These parts, with a map of one key in place of their own.
    fn with(mut self, map: Value<'a>) -> Self {
        match map.entries()[..] {
            [(key, value)] if key.is("topology") => self.topology = Some(value),
            [(key, value)] if key.is("workers") => self.workers = Some(value),
            [(key, value)] if key.is("probes") => self.probes = Some(value),
            [(key, value)] if key.is("steps") => self.steps = Some(value),
            _ => self.settings.push(map),
        }
        self
    }
}

/// Each variant's name, and its own keys if it has any.
fn variant_maps(file: Map<'_>) -> Option<Vec<(Name, Option<Map<'_>>)>> {
    let entries = file.get("variants").map(Value::entries).unwrap_or_default();
    if let Some((extra, _)) = entries.get(MAX_VARIANTS) {
        return extra.reject(format_args!("an experiment has at most {MAX_VARIANTS} variants"));
    }
    let mut variants: Vec<(Name, _)> = Vec::new();
    for (key, value) in entries {
        match key.name() {
            Some(name) if variants.iter().any(|(other, _)| *other == name) => {
                key.error(format_args!("two variants are called `{name}`"));
            }
            name => variants.push((name?, value.map(VARIANT_KEYS))),
        }
    }
    if variants.is_empty() {
        variants.push((DEFAULT_VARIANT.parse().ok()?, None));
    }
    Some(variants)
}
