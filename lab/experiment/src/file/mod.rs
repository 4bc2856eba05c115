//! The experiment file.

mod expect;
mod probes;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use edgelab_topology::fault::Fault;
use edgelab_topology::plan::{Name, NodeId};
use edgelab_topology::yaml::{self, Map, Value};
use edgelab_topology::{Diagnostics, Plan, Source};

use crate::{DEFAULT_VARIANT, Experiment, Step, Tolerance, Variant};

const VERSION: u32 = 1;
const KEYS: &[&str] = &[
    "version",
    "name",
    "topology",
    "settings",
    "seed",
    "trials",
    "duration",
    "probes",
    "steps",
    "variants",
    "expect",
    "tolerance",
];
const VARIANT_KEYS: &[&str] = &["topology", "settings", "probes", "steps"];
const MAX_VARIANTS: usize = 100;

const MILLISECOND: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_secs(3600);
/// A run holds its samples in memory, at about 300 bytes each.
const MAX_SAMPLES: u64 = 5_000_000;

/// Whether a file is meant as an experiment, and not as a topology.
pub fn is_experiment(source: &Source) -> bool {
    let mut found = false;
    let look = |root: Value| {
        found = root.entries().iter().any(|(key, _)| ["topology", "probes", "steps"].iter().any(|word| key.is(word)));
        Some(())
    };
    // The file's faults are for its real reader to report.
    yaml::read(source, look).ok();
    found
}

/// Reads and checks an experiment. The error lists every fault in it and in its topologies.
///
/// `load_topology` is called for each variant in order, with the text of its `topology:` and the
/// settings to hand to [`edgelab_topology::load_with`].
pub fn read(
    source: &Source,
    mut load_topology: impl FnMut(&str, &[Value]) -> Result<Option<Plan>>,
) -> Result<Experiment> {
    let mut topology_faults: Vec<Diagnostics> = Vec::new();
    let mut plan = |topology: Value, settings: &[Value]| {
        let error = match load_topology(topology.text()?, settings) {
            Ok(plan) => return plan,
            Err(error) => error,
        };
        let Some(theirs) = error.chain().find_map(|cause| cause.downcast_ref::<Diagnostics>()) else {
            return topology.reject(format_args!("{error:#}"));
        };
        if !topology_faults.contains(theirs) {
            topology_faults.push(theirs.clone());
        }
        topology.reject("this topology has faults")
    };
    let experiment = yaml::read(source, |root| experiment(root.map(KEYS)?, &mut plan, source.name()));
    experiment.map_err(|faults| {
        topology_faults.iter().fold(faults.into(), |report: anyhow::Error, theirs| anyhow!("{report}\n\n{theirs}"))
    })
}

/// `Some(None)` for a key that is absent, and `None` for one with a fault.
fn optional<'a, T>(map: Map<'a>, key: &str, read: impl FnOnce(Value<'a>) -> Option<T>) -> Option<Option<T>> {
    map.get(key).map_or(Some(None), |value| read(value).map(Some))
}

/// Without a Plan, it still reports the faults that need none.
fn experiment(file: Map, mut plan: impl FnMut(Value, &[Value]) -> Option<Plan>, file_name: &str) -> Option<Experiment> {
    let version = file.version(VERSION);
    let stem = || Path::new(file_name).file_stem()?.to_str()?.parse().ok();
    let name = file.get("name").map_or_else(|| stem().or_else(|| file.require("name")?.name()), Value::name);
    let seed = file.get("seed").map_or(Some(1), |value| value.integer(0..=u64::MAX));
    let trials = file.get("trials").map_or(Some(1), |value| value.integer(1..=1000));
    let duration = file.require("duration").and_then(|value| value.duration_in(MILLISECOND..=HOUR));
    let tolerance = optional(file, "tolerance", tolerance);

    let (mut readers, mut variants) = (Vec::new(), Vec::new());
    for (name, own) in variant_maps(file)? {
        // A variant's key replaces the file's, but its settings go on top of the file's.
        let holder = |key| own.filter(|own| own.get(key).is_some()).unwrap_or(file);
        let settings: Vec<Value> = [Some(file), own].into_iter().filter_map(|map| map?.get("settings")).collect();
        let plan = holder("topology").require("topology").and_then(|topology| plan(topology, &settings));
        let mut reader = Reader { name, plan, duration, probes: Vec::new(), steps: 0, last_step: Duration::ZERO };
        variants.push(reader.variant(holder("probes").require("probes"), holder("steps").get("steps")));
        readers.push(reader);
    }
    let expectations = optional(file, "expect", |value| value.list_of(|line| expect::line(line, &readers)));
    let variants: Vec<Variant> = variants.into_iter().collect::<Option<_>>()?;
    let probes = variants.iter().flat_map(|variant| &variant.probes);
    let each_trial: u64 = probes.map(|probe| probe.clients.len() as u64 * u64::from(probe.series.count)).sum();
    let samples = each_trial * u64::from(trials?);
    if samples > MAX_SAMPLES {
        let culprit = file.get("probes").unwrap_or(file.value());
        culprit.fault(format_args!("the run would take {samples} samples, and the limit is {MAX_SAMPLES}"));
    }
    version?;
    Some(Experiment {
        name: name?,
        seed: seed?,
        trials: trials?,
        duration: duration?,
        variants,
        expectations: expectations?.unwrap_or_default().concat(),
        tolerance: tolerance?.unwrap_or_default(),
    })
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
                key.fault(format_args!("two variants are called `{name}`"));
            }
            name => variants.push((name?, value.map(VARIANT_KEYS))),
        }
    }
    if variants.is_empty() {
        variants.push((DEFAULT_VARIANT.parse().ok()?, None));
    }
    Some(variants)
}

fn tolerance(value: Value) -> Option<Tolerance> {
    let (map, usual) = (value.map(&["p99", "max", "attempts"])?, Tolerance::default());
    let p99 = map.get("p99").map_or(Some(usual.p99), Value::duration);
    let max = map.get("max").map_or(Some(usual.max), Value::duration);
    let attempts = map.get("attempts").map_or(Some(usual.attempts), |value| value.integer(1..=100));
    Some(Tolerance { p99: p99?, max: max?, attempts: attempts? })
}

/// What the later parts of a variant are checked against. It also holds what is known of faulty
/// parts, so that one slip makes one fault.
struct Reader {
    name: Name,
    plan: Option<Plan>,
    duration: Option<Duration>,
    /// Each probe's name and clients.
    probes: Vec<(Option<Name>, Option<Vec<NodeId>>)>,
    steps: usize,
    last_step: Duration,
}

impl Reader {
    fn variant(&mut self, probes: Option<Value>, steps: Option<Value>) -> Option<Variant> {
        let probes = probes.and_then(|value| {
            let probes = value.list_of(|probe| self.probe(probe))?;
            let sends = probes.iter().any(|probe| !probe.clients.is_empty());
            sends.then_some(probes).or_else(|| value.reject("an experiment needs at least one probe from one client"))
        });
        let steps = steps.map_or(Some(Vec::new()), |value| value.list_of(|step| self.step(step)));
        Some(Variant { name: self.name.clone(), plan: self.plan.clone()?, probes: probes?, steps: steps? })
    }

    fn client(&self, value: Value) -> Option<NodeId> {
        let plan = self.plan.as_ref()?;
        let found = plan.clients().find(|(_, client)| value.is(&client.name)).map(|(id, _)| id);
        found.or_else(|| value.unknown("client", plan.clients().map(|(_, client)| &*client.name)))
    }

    fn step(&mut self, value: Value) -> Option<Step> {
        self.steps += 1;
        let map = value.map(&["at", "fault"])?;
        let at = map.require("at").and_then(|value| match (value.duration()?, self.duration) {
            (at, Some(end)) if at >= end => value.reject(format_args!("a step at {at:?} is past the trial's {end:?}")),
            (at, _) if at < self.last_step => value.reject("this step is earlier than the one above it"),
            (at, _) => Some(at),
        });
        self.last_step = at.unwrap_or(self.last_step);
        let words = map.require("fault")?;
        let fault = Fault::parse(words.text()?, self.plan.as_ref()?).map_err(|error| words.fault(error)).ok();
        Some(Step { at: at?, fault: fault? })
    }
}
