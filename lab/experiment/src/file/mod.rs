//! The experiment file.

mod bounds;
mod evidence;
mod expect;
mod limits;
mod probes;
mod setup;
mod sweep;
mod target;
mod variants;
mod workers;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use edgelab_base::Name;
use edgelab_bundle::Bundle;
use edgelab_probe::Recorded;
use edgelab_topology::fault::Fault;
use edgelab_topology::plan::NodeId;
use edgelab_topology::yaml::{self, Map, Value};
use edgelab_topology::{Diagnostics, Plan, Source};

use self::variants::Parts;
pub use self::workers::WorkerSource;
use crate::{Action, Experiment, Step, Tolerance, Variant};

const VERSION: u32 = 1;
const KEYS: &[&str] = &[
    "version",
    "name",
    "topology",
    "settings",
    "seed",
    "trials",
    "duration",
    "warm_up",
    "workers",
    "setup",
    "probes",
    "steps",
    "variants",
    "sweep",
    "expect",
    "tolerance",
    "awake",
    "baseline",
];

const MILLISECOND: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_secs(3600);
const MAX_WARM_UP: Duration = Duration::from_secs(60);
/// They are all up at once, at tens of megabytes each.
const MAX_NODE_PROCESSES: u32 = 100;

/// Whether a file is meant as an experiment, and not as a topology.
pub fn is_experiment(source: &Source) -> bool {
    let mut found = false;
    let look = |root: Value| {
        found = root.entries().iter().any(|(key, _)| ["topology", "probes", "steps"].iter().any(|word| key.is(word)));
        Some(())
    };
    // The file's errors are for its real reader to report.
    yaml::read(source, look).ok();
    found
}

/// Reads and checks an experiment. The error lists every error in it and in its topologies.
///
/// `find_topology` is called with the text of each `topology:`, and `build_worker` with each Worker, perhaps
/// more than once.
pub fn read(
    source: &Source,
    mut find_topology: impl FnMut(&str) -> Result<Source>,
    mut build_worker: impl FnMut(&WorkerSource) -> Result<Arc<Bundle>>,
) -> Result<Experiment> {
    let mut named = Named { find_topology: &mut find_topology, build_worker: &mut build_worker, errors: Vec::new() };
    let experiment = yaml::read(source, |root| experiment(root.map(KEYS)?, &mut named, source.name()));
    experiment.map_err(|errors| {
        named.errors.iter().fold(errors.into(), |report: anyhow::Error, theirs| anyhow!("{report}\n\n{theirs}"))
    })
}

/// The topologies and Workers that a file names.
struct Named<'a> {
    find_topology: &'a mut dyn FnMut(&str) -> Result<Source>,
    build_worker: &'a mut dyn FnMut(&WorkerSource) -> Result<Arc<Bundle>>,
    /// Those found in the topologies.
    errors: Vec<Diagnostics>,
}

impl Named<'_> {
    fn source(&mut self, topology: Value) -> Option<Source> {
        (self.find_topology)(topology.text()?).map_err(|error| topology.error(format_args!("{error:#}"))).ok()
    }

    fn plan(&mut self, topology: Value, settings: &[Value]) -> Option<Plan> {
        edgelab_model::load_with(&self.source(topology)?, settings).unwrap_or_else(|theirs| {
            if !self.errors.contains(&theirs) {
                self.errors.push(theirs);
            }
            topology.reject("this topology has errors")
        })
    }
}

/// `Some(None)` for a key that is absent, and `None` for one with an error.
fn optional<'a, T>(map: Map<'a>, key: &str, read: impl FnOnce(Value<'a>) -> Option<T>) -> Option<Option<T>> {
    map.get(key).map_or(Some(None), |value| read(value).map(Some))
}

/// The map at `value`, none of whose `keys` is written without a value. Elsewhere such a key counts as absent.
fn filled<'a>(value: Value<'a>, keys: &'a [&'a str]) -> Option<Map<'a>> {
    let map = value.map(keys)?;
    let written = value.entries().into_iter().filter_map(|(key, _)| key.as_text()).filter(|key| keys.contains(key));
    (written.filter(|key| map.require(key).is_none()).count() == 0).then_some(map)
}

/// Without a Plan, it still reports the errors that need none.
fn experiment(file: Map, named: &mut Named, file_name: &str) -> Option<Experiment> {
    let version = file.version(VERSION);
    let stem = || Path::new(file_name).file_stem()?.to_str()?.parse().ok();
    let name = file.get("name").map_or_else(|| stem().or_else(|| file.require("name")?.name()), Value::name);
    let seed = file.get("seed").map_or(Some(1), |value| value.integer(0..=u64::MAX));
    let trials = file.get("trials").map_or(Some(1), |value| value.integer(1..=1000));
    let duration = file.require("duration").and_then(|value| value.duration_in(MILLISECOND..=HOUR));
    let warm_up = optional(file, "warm_up", |value| value.duration_in(Duration::ZERO..=MAX_WARM_UP));
    let tolerance = optional(file, "tolerance", tolerance);
    let awake = optional(file, "awake", Value::boolean);
    let node_processes = optional(file, "baseline", |value| {
        value.map(&["node_processes"])?.require("node_processes")?.integer(1..=MAX_NODE_PROCESSES)
    });

    let (readers, variants): (Vec<_>, Vec<_>) = variants::read(file, duration, named)?.into_iter().unzip();
    limits::check_run(file, variants.iter().flatten(), trials.unwrap_or(1), warm_up.flatten().unwrap_or_default())?;
    let expectations = optional(file, "expect", |lines| {
        limits::check_expectations(lines, readers.len())?;
        lines.list_of(|line| expect::line(line, &readers, &variants))
    });
    let variants: Vec<Variant> = variants.into_iter().collect::<Option<_>>()?;
    version?;
    Some(Experiment {
        name: name?,
        seed: seed?,
        trials: trials?,
        duration: duration?,
        warm_up: warm_up?.unwrap_or_default(),
        variants,
        expectations: expectations?.unwrap_or_default().concat(),
        tolerance: tolerance?.unwrap_or_default(),
        awake: awake?.unwrap_or_default(),
        node_processes: node_processes?,
    })
}

fn tolerance(value: Value) -> Option<Tolerance> {
    let (map, usual) = (value.map(&["p99", "max", "attempts"])?, Tolerance::default());
    let p99 = map.get("p99").map_or(Some(usual.p99), Value::duration);
    let max = map.get("max").map_or(Some(usual.max), Value::duration);
    let attempts = map.get("attempts").map_or(Some(usual.attempts), |value| value.integer(1..=100));
    Some(Tolerance { p99: p99?, max: max?, attempts: attempts? })
}

/// What the later parts of a variant are checked against. It also holds what is known of parts
/// with errors, so that one mistake makes one error.
struct Reader {
    name: Name,
    plan: Option<Plan>,
    duration: Option<Duration>,
    /// Each probe's name and clients.
    probes: Vec<(Option<Name>, Option<Vec<NodeId>>)>,
    /// Every version of its Workers, if all of them were built.
    bundles: Vec<Arc<Bundle>>,
    /// The headers that each probe records.
    recorded: Vec<(Option<Name>, Recorded)>,
    /// The probes that have `reads`, and those that it can name.
    readers: Vec<Name>,
    writers: Vec<Name>,
    /// Whether each step deploys.
    steps: Vec<bool>,
    last_step: Duration,
}

impl Reader {
    fn new(name: Name, plan: Option<Plan>, duration: Option<Duration>) -> Self {
        let (probes, bundles, recorded, readers, writers, steps, last_step) = Default::default();
        Self { name, plan, duration, probes, bundles, recorded, readers, writers, steps, last_step }
    }

    fn variant(&mut self, parts: &Parts, named: &mut Named) -> Option<Variant> {
        let workers = parts.workers.map_or(Some(Vec::new()), |value| named.workers(value));
        let steps = parts.steps.map_or(Some(Vec::new()), |value| value.list_of(|step| self.step(step, named)));
        if let (Some(workers), Some(steps)) = (&workers, &steps) {
            self.bundles = workers.iter().chain(steps.iter().filter_map(Step::bundle)).cloned().collect();
        }
        if !self.bundles.is_empty() && self.plan.as_ref().is_some_and(|plan| !plan.has_workers()) {
            let culprit = parts.workers.filter(|workers| !workers.list().is_empty()).or(parts.steps)?;
            culprit.error("this deploys a Worker, but the topology has `workers: false`");
        }
        let setup = parts.setup.map_or(Some(Vec::new()), |value| value.list_of(|request| self.setup_request(request)));
        let probes = parts.probes.and_then(|value| {
            let probes = value.list_of(|probe| self.probe(probe))?;
            let sends = probes.iter().any(|probe| !probe.clients.is_empty());
            sends.then_some(probes).or_else(|| value.reject("an experiment needs at least one probe from one client"))
        });
        let topology = parts.topology?.text()?.to_owned();
        Some(Variant {
            name: self.name.clone(),
            topology,
            plan: self.plan.clone()?,
            workers: workers?,
            setup: setup?,
            probes: probes?,
            steps: steps?,
        })
    }

    fn client(&self, value: Value) -> Option<NodeId> {
        let plan = self.plan.as_ref()?;
        let found = plan.clients().find(|(_, client)| value.is(&client.name)).map(|(id, _)| id);
        found.or_else(|| value.unknown("client", plan.clients().map(|(_, client)| &*client.name)))
    }

    fn step(&mut self, value: Value, named: &mut Named) -> Option<Step> {
        let map = value.map(&["at", "fault", "deploy"]);
        self.steps.push(map.is_none_or(|map| map.get("deploy").is_some()));
        let map = map?;
        let at = map.require("at").and_then(|value| match (value.duration()?, self.duration) {
            (at, Some(end)) if at >= end => value.reject(format_args!("a step at {at:?} is past the trial's {end:?}")),
            (at, _) if at < self.last_step => value.reject("this step is earlier than the one above it"),
            (at, _) => Some(at),
        });
        self.last_step = at.unwrap_or(self.last_step);
        let action = match map.get("deploy") {
            Some(worker) if map.get("fault").is_some() => worker.reject("a step has a `fault` or a `deploy`, not both"),
            Some(worker) => named.deployment(worker, self.plan.as_ref()),
            None => {
                let words = map.require("fault")?;
                let fault = Fault::parse(words.text()?, self.plan.as_ref()?);
                fault.map_err(|error| words.error(error)).ok().map(Action::Fault)
            }
        };
        Some(Step { at: at?, action: action? })
    }
}
