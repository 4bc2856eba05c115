//! The experiment file.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use edgelab_probe::{Family, HttpRequest, Protocol, Reuse, Series, Target, Url};
use edgelab_topology::fault::Fault;
use edgelab_topology::plan::{Name, NodeId};
use edgelab_topology::yaml::{self, Map, Value};
use edgelab_topology::{Diagnostics, Plan, Source};

use crate::{Expectation, Experiment, ProbeSet, Step, Tolerance};

const VERSION: u32 = 1;
const KEYS: &[&str] =
    &["version", "name", "topology", "seed", "trials", "duration", "probes", "steps", "expect", "tolerance"];
const PROBE_KEYS: &[&str] = &["name", "from", "protocol", "url", "prefix", "family", "connection", "every", "timeout"];
const EXPECT_KEYS: &[&str] = &["client", "probe", "step", "pop", "outage_below", "moved_below", "lost_at_most"];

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

/// Reads and checks an experiment. `load_topology` is handed the text of its `topology:`.
/// The error lists every fault in both files.
pub fn read(source: &Source, load_topology: impl FnOnce(&str) -> Result<Plan>) -> Result<Experiment> {
    let mut topology_faults = None;
    let experiment = yaml::read(source, |root| {
        let file = root.map(KEYS)?;
        let plan = file.require("topology").and_then(|value| {
            let error = match load_topology(value.text()?) {
                Ok(plan) => return Some(plan),
                Err(error) => error,
            };
            topology_faults = error.chain().find_map(|cause| cause.downcast_ref::<Diagnostics>()).cloned();
            value.reject(if topology_faults.is_some() {
                "this topology has faults".into()
            } else {
                format!("{error:#}")
            })
        });
        experiment(file, plan, source.name())
    });
    experiment.map_err(|faults| match topology_faults {
        Some(theirs) => anyhow!("{faults}\n\n{theirs}"),
        None => faults.into(),
    })
}

/// `Some(None)` for a key that is absent, and `None` for one with a fault.
fn optional<'a, T>(map: Map<'a>, key: &str, read: impl FnOnce(Value<'a>) -> Option<T>) -> Option<Option<T>> {
    map.get(key).map_or(Some(None), |value| read(value).map(Some))
}

/// Without a Plan, it still reports the faults that need none.
fn experiment(file: Map, plan: Option<Plan>, file_name: &str) -> Option<Experiment> {
    let version = file.version(VERSION);
    let stem = || Path::new(file_name).file_stem()?.to_str()?.parse().ok();
    let name = file.get("name").map_or_else(|| stem().or_else(|| file.require("name")?.name()), Value::name);
    let seed = file.get("seed").map_or(Some(1), |value| value.integer(0..=u64::MAX));
    let trials = file.get("trials").map_or(Some(1), |value| value.integer(1..=1000));
    let duration = file.require("duration").and_then(|value| value.duration_in(MILLISECOND..=HOUR));
    let tolerance = optional(file, "tolerance", tolerance);

    let mut reader = Reader { plan: plan.as_ref(), duration, probes: Vec::new(), steps: 0, last_step: Duration::ZERO };
    let probes = file.require("probes").and_then(|value| {
        let probes = value.list_of(|probe| reader.probe(probe))?;
        let each_trial: u64 =
            probes.iter().map(|probe| probe.clients.len() as u64 * u64::from(probe.series.count)).sum();
        match each_trial * u64::from(trials.unwrap_or(1)) {
            0 => value.reject("an experiment needs at least one probe from one client"),
            1..=MAX_SAMPLES => Some(probes),
            all => value.reject(format_args!("the run would take {all} samples, and the limit is {MAX_SAMPLES}")),
        }
    });
    let steps = optional(file, "steps", |value| value.list_of(|step| reader.step(step)));
    let expectations = optional(file, "expect", |value| value.list_of(|line| reader.expectation(line)));
    version?;
    Some(Experiment {
        name: name?,
        plan: plan?,
        seed: seed?,
        trials: trials?,
        duration: duration?,
        probes: probes?,
        steps: steps?.unwrap_or_default(),
        expectations: expectations?.unwrap_or_default(),
        tolerance: tolerance?.unwrap_or_default(),
    })
}

fn tolerance(value: Value) -> Option<Tolerance> {
    let (map, usual) = (value.map(&["p99", "max", "attempts"])?, Tolerance::default());
    let p99 = map.get("p99").map_or(Some(usual.p99), Value::duration);
    let max = map.get("max").map_or(Some(usual.max), Value::duration);
    let attempts = map.get("attempts").map_or(Some(usual.attempts), |value| value.integer(1..=100));
    Some(Tolerance { p99: p99?, max: max?, attempts: attempts? })
}

/// What the later parts of a file are checked against. It also holds what is known of faulty
/// parts, so that one slip makes one fault.
struct Reader<'p> {
    plan: Option<&'p Plan>,
    duration: Option<Duration>,
    /// Each probe's name and clients.
    probes: Vec<(Option<Name>, Option<Vec<NodeId>>)>,
    steps: usize,
    last_step: Duration,
}

impl Reader<'_> {
    fn probe(&mut self, value: Value) -> Option<ProbeSet> {
        let map = value.map(PROBE_KEYS)?;
        let protocol = map.require("protocol").and_then(|value| value.choice("protocol", &Protocol::WORDS));
        let name = map.get("name").map_or_else(|| protocol?.to_string().parse().ok(), Value::name);
        if let Some(name) = name.as_ref().filter(|_| self.probes.iter().any(|(other, _)| *other == name)) {
            map.get("name").unwrap_or(value).fault(format_args!("two probes are called `{name}`; give each a `name`"));
        }
        let clients = match map.get("from").filter(|from| !from.list().iter().any(|client| client.is("all"))) {
            Some(from) => {
                from.list_of(|client| self.client(client)).map(|ids| BTreeSet::from_iter(ids).into_iter().collect())
            }
            None => self.plan.map(|plan| plan.clients().map(|(id, _)| id).collect()),
        };
        self.probes.push((name.clone(), clients.clone()));

        let is_udp = protocol == Some(Protocol::Udp);
        let shortest = if is_udp { MILLISECOND / 10 } else { MILLISECOND };
        let every = map.require("every").and_then(|value| value.duration_in(shortest..=HOUR));
        let timeout = optional(map, "timeout", |value| value.duration_in(MILLISECOND..=Duration::from_secs(60)));
        let reuse = optional(map, "connection", |value| {
            value.choice("kind of connection", &[("fresh", Reuse::Fresh), ("kept", Reuse::Kept)])
        });
        let series = Series {
            target: self.target(map, protocol)?,
            reuse: reuse?.unwrap_or(if is_udp { Reuse::Kept } else { Reuse::Fresh }),
            every: every?,
            count: self.duration?.as_nanos().div_ceil(every?.as_nanos()) as u32,
            timeout: timeout?.unwrap_or(Duration::from_secs(1)),
        };
        Some(ProbeSet { name: name?, clients: clients?, series })
    }

    fn target(&self, probe: Map, protocol: Option<Protocol>) -> Option<Target> {
        let families = [("ipv4", Family::Ipv4), ("ipv6", Family::Ipv6), ("4", Family::Ipv4), ("6", Family::Ipv6)];
        let family = optional(probe, "family", |value| value.choice("address family", &families));
        let url = optional(probe, "url", Value::parse::<Url>);
        let prefix = optional(probe, "prefix", Value::text);
        let (key, target) = match (protocol?, url?, prefix?) {
            (Protocol::Udp, None, prefix) => ("prefix", Target::echo(self.plan?, prefix, family?)),
            (Protocol::Udp, Some(_), _) => ("url", Err(anyhow!("a UDP probe goes to the echo, and takes no `url`"))),
            (_, _, Some(_)) => ("prefix", Err(anyhow!("an HTTP probe goes to its `url`, and takes no `prefix`"))),
            (protocol, url, None) => {
                ("url", Target::http(self.plan?, protocol, HttpRequest::get(url.unwrap_or_else(Url::hello)), family?))
            }
        };
        target.map_err(|error| probe.get(key).unwrap_or(probe.value()).fault(error)).ok()
    }

    fn client(&self, value: Value) -> Option<NodeId> {
        let plan = self.plan?;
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
        let fault = Fault::parse(words.text()?, self.plan?).map_err(|error| words.fault(error)).ok();
        Some(Step { at: at?, fault: fault? })
    }

    fn expectation(&self, value: Value) -> Option<Expectation> {
        let map = value.map(EXPECT_KEYS)?;
        if EXPECT_KEYS[3..].iter().all(|key| map.get(key).is_none()) && value.file_is_sound() {
            value.fault(format_args!("this line expects nothing; give it one of: {}", EXPECT_KEYS[3..].join(", ")));
        }
        let client = optional(map, "client", |value| self.client(value));
        let probe = optional(map, "probe", |value| {
            let names: Vec<&Name> = self.probes.iter().map(|(name, _)| name.as_ref()).collect::<Option<_>>()?;
            let found = names.iter().find(|name| value.is(name)).map(|&name| name.clone());
            found.or_else(|| value.unknown("probe", names.iter().map(|name| &***name)))
        });
        let step = match self.steps.checked_sub(1) {
            Some(last) => optional(map, "step", |value| value.integer(0..=last)),
            None => value.reject("an expectation is about what follows a step, and there are no `steps`"),
        };
        let pop = optional(map, "pop", |value| {
            let mut pops = self.plan?.pops.iter().map(|pop| &pop.name);
            let known = pops.clone().map(|name| &**name);
            pops.find(|name| value.is(name)).cloned().or_else(|| value.unknown("PoP", known))
        });
        let outage_below = optional(map, "outage_below", Value::duration);
        let moved_below = optional(map, "moved_below", Value::duration);
        let lost_at_most = optional(map, "lost_at_most", |value| value.integer(0..=u32::MAX as usize));

        let (plan, client, probe) = (self.plan?, client?, probe?);
        let mut probes = self.probes.iter().filter(|(name, _)| probe.is_none() || *name == probe);
        if let Some(id) = client
            && !probes.any(|(_, clients)| clients.as_ref().is_none_or(|clients| clients.contains(&id)))
        {
            return value.reject(format_args!("`{}` sends no such probe: it is not in `from`", plan[id].name));
        }
        Some(Expectation {
            client: client.map(|id| plan[id].name.clone()),
            probe,
            step: step?,
            pop: pop?,
            outage_below: outage_below?,
            moved_below: moved_below?,
            lost_at_most: lost_at_most?,
        })
    }
}
