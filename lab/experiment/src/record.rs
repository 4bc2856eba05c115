//! A run as its folder holds it: all that a report is drawn from.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use edgelab_probe::millis;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::folder::{EventRow, LABEL_COLUMN, LOAD, Manifest, SERVICE, VERSION, inert};
use crate::{DEFAULT_VARIANT, GaugeRow, Key, ServiceRow, Summary, Trial};

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// One, unless several runs were joined.
    pub manifests: Vec<Manifest>,
    pub summary: Summary,
    /// Each key's probes, trial by trial.
    pub probes: HashMap<Key, Vec<Vec<Point>>>,
    pub events: Vec<EventRow>,
    /// Of the variants on an Internet.
    pub service: Vec<ServiceRow>,
    /// Of the variants that have a capacity.
    pub gauges: Vec<GaugeRow>,
}

/// The part of a sample that figures show.
#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    pub sent_ms: f64,
    /// `None` if it failed.
    pub total_ms: Option<f64>,
    pub pop: Option<String>,
    /// The value of its first label, by name.
    pub label: Option<String>,
}

impl Record {
    pub fn new(manifest: &Manifest, summary: &Summary, trials: &[Trial]) -> Self {
        let mut probes: HashMap<Key, Vec<_>> = HashMap::new();
        for trial in trials {
            for track in &trial.tracks {
                let points = track.samples.iter().map(|sample| Point {
                    sent_ms: trial.ms(sample.due),
                    total_ms: sample.outcome.as_ref().ok().map(|answer| millis(answer.total)),
                    pop: sample.outcome.as_ref().ok().and_then(|answer| answer.pop.clone()),
                    label: sample.labels().min().map(|(_, value)| inert(value).into()),
                });
                probes.entry(track.key.clone()).or_default().push(points.collect());
            }
        }
        let events = trials.iter().flat_map(EventRow::all_of).collect();
        let service = trials.iter().flat_map(ServiceRow::all_of).collect();
        let gauges = trials.iter().flat_map(GaugeRow::all_of).collect();
        Self { manifests: vec![manifest.clone()], summary: summary.clone(), probes, events, service, gauges }
    }

    /// Reads a run's folder, and checks that its files belong together.
    pub fn open(folder: &Path) -> Result<Self> {
        let summary = Summary::open(folder)?;
        let manifests = vec![Manifest::open(folder)?];
        let probes = read_probes(folder, &summary)?;
        let events = read(folder, "events.jsonl", |bytes| {
            Ok(serde_json::Deserializer::from_slice(bytes).into_iter().collect::<Result<_, _>>()?)
        })?;
        let service = if summary.users.is_empty() { Vec::new() } else { read(folder, SERVICE, rows)? };
        let gauges = if folder.join(LOAD).exists() { read(folder, LOAD, rows)? } else { Vec::new() };
        Ok(Self { manifests, summary, probes, events, service, gauges })
    }

    /// Several labelled runs as one, whose variants are `LABEL` or `LABEL/VARIANT`. `None` if there are no runs.
    pub fn join(runs: Vec<(String, Self)>) -> Option<Self> {
        let summary = Summary::join(runs.iter().map(|(label, run)| (&**label, &run.summary)))?;
        let (manifests, probes, events, service, gauges) = Default::default();
        let mut joint = Self { manifests, summary, probes, events, service, gauges };
        for (label, run) in runs {
            let rename = |key: Key| Key { variant: qualified(&label, &key.variant), ..key };
            joint.manifests.extend(run.manifests.into_iter().map(|own| Manifest { name: label.clone(), ..own }));
            joint.probes.extend(run.probes.into_iter().map(|(key, trials)| (rename(key), trials)));
            let service = run.service.into_iter();
            joint.service.extend(service.map(|row| ServiceRow { variant: qualified(&label, &row.variant), ..row }));
            let gauges = run.gauges.into_iter();
            joint.gauges.extend(gauges.map(|row| GaugeRow { variant: qualified(&label, &row.variant), ..row }));
            let events = run.events.into_iter();
            joint.events.extend(events.map(|row| EventRow { variant: qualified(&label, &row.variant), ..row }));
        }
        Some(joint)
    }

    /// One key's probes, trial by trial.
    pub fn trials_of(&self, key: &Key) -> &[Vec<Point>] {
        self.probes.get(key).map_or(&[], Vec::as_slice)
    }
}

impl Manifest {
    /// Reads the `manifest.json` of a run's folder.
    pub fn open(folder: &Path) -> Result<Self> {
        read(folder, "manifest.json", versioned)
    }
}

impl Summary {
    /// Reads the `summary.json` of a run's folder.
    pub fn open(folder: &Path) -> Result<Self> {
        read(folder, "summary.json", |bytes| {
            let mut summary: Self = versioned(bytes)?;
            // Earlier runs gave an outage of 0 to a window in which nothing was sent.
            summary.failovers.retain(|row| row.sent > 0);
            let steps = summary.outages.iter().map(|row| (&row.key, row.step));
            let steps = steps.chain(summary.failovers.iter().map(|row| (&row.key, row.step)));
            let deployments = summary.rollouts.iter().map(|row| (&row.variant, row.step));
            let users = summary.users.iter().map(|row| (&row.variant, row.step));
            let users = users.chain(summary.demand.iter().map(|row| (&row.variant, row.step)));
            for (variant, step) in steps.map(|(key, step)| (&key.variant, step)).chain(deployments).chain(users) {
                ensure!(step < summary.steps_of(variant).len(), "variant `{variant}` has no step {step}");
            }
            let has_results = !summary.latency.is_empty() || !summary.users.is_empty();
            ensure!(!summary.settings.is_empty() && has_results, "it has no results");
            summary.add_impacts(folder);
            Ok(summary.with_outcome())
        })
    }

    /// As [`Record::join`].
    pub fn join<'a>(runs: impl IntoIterator<Item = (&'a str, &'a Self)>) -> Option<Self> {
        let relabelled = runs.into_iter().map(|(label, summary)| {
            // Every table has a `variant` column, so one walk renames them all.
            let mut json = serde_json::to_value(summary).expect("a summary is plain data");
            let tables = json.as_object_mut().into_iter().flat_map(|fields| fields.values_mut());
            for row in tables.filter_map(Value::as_array_mut).flatten() {
                if let Some(Value::String(variant)) = row.get_mut("variant") {
                    *variant = qualified(label, variant);
                }
            }
            Self { name: label.into(), ..serde_json::from_value(json).expect("only names have changed") }
        });
        relabelled.reduce(|mut joint, next| {
            joint.name = format!("{}, {}", joint.name, next.name);
            joint.valid &= next.valid;
            joint.outcome = joint.outcome.max(next.outcome);
            joint.simulated |= next.simulated;
            joint.users.extend(next.users);
            joint.demand.extend(next.demand);
            joint.trials += next.trials;
            joint.missing_trials += next.missing_trials;
            joint.duration_ms = joint.duration_ms.max(next.duration_ms);
            joint.steps.extend(next.steps);
            joint.settings.extend(next.settings);
            joint.latency.extend(next.latency);
            joint.failovers.extend(next.failovers);
            joint.outages.extend(next.outages);
            joint.tallies.extend(next.tallies);
            joint.counters.extend(next.counters);
            joint.rollouts.extend(next.rollouts);
            joint.labels.extend(next.labels);
            joint.figures.extend(next.figures);
            joint.staleness.extend(next.staleness);
            joint.excesses.extend(next.excesses);
            joint.baselines.extend(next.baselines);
            joint.expectations.extend(next.expectations);
            joint.attempts.extend(next.attempts);
            joint
        })
    }
}

/// A variant's name among those of several runs.
pub fn qualified(label: &str, variant: &str) -> String {
    if variant == DEFAULT_VARIANT { label.into() } else { format!("{label}/{variant}") }
}

pub(crate) fn read<T>(folder: &Path, name: &str, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let path = folder.join(name);
    let bytes = fs::read(&path)
        .with_context(|| format!("{} is not the whole folder of a run: cannot read its {name}", folder.display()))?;
    parse(&bytes).with_context(|| format!("cannot use {}", path.display()))
}

fn rows<T: DeserializeOwned>(csv: &[u8]) -> Result<Vec<T>> {
    Ok(csv::Reader::from_reader(csv).deserialize().collect::<Result<_, _>>()?)
}

/// The version is read first, since another version's fields would only give a confusing error.
pub(crate) fn versioned<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Value,
    }
    let Versioned { version } = serde_json::from_slice(bytes).context("it is damaged")?;
    ensure!(version == VERSION, "it is of version {version}, and this edgelab reads version {VERSION}");
    serde_json::from_slice(bytes).context("it is damaged")
}

pub(crate) fn read_probes(folder: &Path, summary: &Summary) -> Result<HashMap<Key, Vec<Vec<Point>>>> {
    read(folder, "samples.csv", |bytes| probes(bytes, summary))
}

fn probes(csv: &[u8], summary: &Summary) -> Result<HashMap<Key, Vec<Vec<Point>>>> {
    #[derive(Deserialize)]
    struct Row {
        variant: String,
        trial: usize,
        probe: String,
        client: String,
        sent_ms: f64,
        total_ms: Option<f64>,
        pop: Option<String>,
    }
    let mut probes: HashMap<Key, Vec<Vec<Point>>> = HashMap::new();
    let mut csv = csv::Reader::from_reader(csv);
    let columns = csv.headers()?.clone();
    for (cells, line) in csv.records().zip(2..) {
        let cells = cells?;
        let Row { variant, trial, probe, client, sent_ms, total_ms, pop } = cells.deserialize(Some(&columns))?;
        let label =
            columns.iter().zip(&cells).find(|(column, cell)| column.starts_with(LABEL_COLUMN) && !cell.is_empty());
        let is_time = |ms: f64| ms.is_finite() && ms >= 0.0;
        ensure!(is_time(sent_ms) && total_ms.is_none_or(is_time), "line {line} has an impossible time");
        let trials = probes.entry(Key { variant, probe, client }).or_default();
        if trial == trials.len() {
            trials.push(Vec::new());
        }
        let Some(points) = trials.get_mut(trial) else { bail!("line {line} is of trial {trial}, out of order") };
        points.push(Point { sent_ms, total_ms, pop, label: label.map(|(_, value)| value.into()) });
    }
    for row in &summary.latency {
        let found: usize = probes.get(&row.key).into_iter().flatten().map(Vec::len).sum();
        let (Key { variant, probe, client }, sent) = (&row.key, row.sent);
        ensure!(found == sent, "it has {found} samples of {variant}/{probe}/{client}, where the summary counts {sent}");
    }
    // A file can be sorted by hand without losing anything.
    probes.values_mut().flatten().for_each(|points| points.sort_by(|a, b| a.sent_ms.total_cmp(&b.sent_ms)));
    Ok(probes)
}
