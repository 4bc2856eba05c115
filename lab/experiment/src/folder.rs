//! The files of a run's folder, as bytes. The caller decides where they go, and whose they are.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, anyhow};
use edgelab_control::daemons;
use edgelab_control::event::What;
use edgelab_probe::{FailureKind, Protocol, Sample, millis};
use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{IntervalLogWriterBuilder, Tag};
use serde::{Deserialize, Serialize};

use crate::analysis::histogram;
use crate::{Experiment, GaugeRow, Key, OutageRow, ServiceRow, Shard, Summary, Trial, simulation};

/// The version of every format in the folder.
pub const VERSION: u32 = 1;

/// What a run was made from, and on what.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    pub name: String,
    pub seed: u64,
    pub backend: String,
    /// If it is only a part of a run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    pub started_unix_s: u64,
    pub versions: Versions,
    pub kernel: String,
    /// TCP's, in every node. `None` in a run of an edgelab that left it to the host, and in virtual time.
    pub congestion_control: Option<String>,
    pub cpu: String,
    pub cores: usize,
    /// Whether they were kept from sleeping.
    #[serde(default)]
    pub awake: bool,
    pub tolerance_p99_ms: f64,
    pub tolerance_max_ms: f64,
    /// The copies, as paths in the folder: the experiment, its topologies, and any Workers.
    pub inputs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Versions {
    pub edgelab: String,
    /// What edgelab was built from, with `-dirty` if that had been changed. `None` if it is not known.
    pub commit: Option<String>,
    /// Each daemon that a lab of the run had, by its key. `None` if it could not be asked.
    #[serde(flatten)]
    pub daemons: BTreeMap<String, Option<String>>,
}

impl Manifest {
    /// For a run that starts now, on this machine.
    pub fn new(experiment: &Experiment, backend: String, commit: Option<String>, inputs: Vec<String>) -> Self {
        let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        Self {
            version: VERSION,
            name: experiment.name.to_string(),
            seed: experiment.seed,
            shard: None,
            started_unix_s: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(),
            versions: Versions { edgelab: env!("CARGO_PKG_VERSION").into(), commit, daemons: BTreeMap::new() },
            kernel: fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default().trim().into(),
            congestion_control: (backend != simulation::BACKEND).then(|| edgelab_control::CONGESTION_CONTROL.into()),
            backend,
            cpu: model.map_or(std::env::consts::ARCH, |(_, model)| model).into(),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            awake: false,
            tolerance_p99_ms: millis(experiment.tolerance.p99),
            tolerance_max_ms: millis(experiment.tolerance.max),
            inputs,
        }
    }

    pub fn is_simulated(&self) -> bool {
        self.backend == simulation::BACKEND
    }

    /// The software that was measured: each part's title, and its version if that was recorded.
    pub fn software(&self) -> Vec<(&str, Option<&str>)> {
        let Versions { edgelab, commit, daemons } = &self.versions;
        let known = daemons::ALL.iter().filter_map(|it| Some((it.title, daemons.get(it.key)?.as_deref())));
        let own = [("edgelab", Some(&**edgelab)), ("commit", commit.as_deref())];
        let system = [("Linux", Some(&*self.kernel)), ("TCP congestion control", self.congestion_control.as_deref())];
        own.into_iter().chain(known).chain(system.into_iter().filter(|_| !self.is_simulated())).collect()
    }

    /// Each part that both runs had, and in which they are not known to be alike. This run's version comes first.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let theirs = BTreeMap::from_iter(other.software());
        let differ = |(title, ours): (&str, Option<&str>)| {
            let both = [ours, *theirs.get(title)?].map(|version| version.unwrap_or("not recorded"));
            (both[0] != both[1]).then(|| format!("{title} ({} against {})", both[0], both[1]))
        };
        self.software().into_iter().filter_map(differ).collect()
    }
}

/// The name and contents of each file but the report and the inputs.
pub fn files(manifest: &Manifest, summary: &Summary, trials: &[Trial]) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let mut files = vec![
        ("manifest.json", pretty(manifest)?),
        ("samples.csv", samples_csv(trials)?),
        ("outages.csv", outages_csv(summary)?),
        ("events.jsonl", events_jsonl(trials)?.into()),
        ("latency.hlog", histogram_log(manifest, summary, trials)?),
        ("summary.json", pretty(summary)?),
    ];
    let service = plain_csv(trials.iter().flat_map(ServiceRow::all_of))?;
    let load = plain_csv(trials.iter().flat_map(GaugeRow::all_of))?;
    files.extend([(SERVICE, service), (LOAD, load)].into_iter().filter(|(_, bytes)| !bytes.is_empty()));
    Ok(files)
}

fn plain_csv(mut rows: impl Iterator<Item = impl Serialize>) -> Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    rows.try_for_each(|row| csv.serialize(row))?;
    Ok(csv.into_inner()?)
}

pub(crate) const SERVICE: &str = "service.csv";
pub(crate) const LOAD: &str = "load.csv";

pub(crate) fn pretty(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok((serde_json::to_string_pretty(value)? + "\n").into())
}

/// Those of a [`SampleRow`]. A column follows for each label, and then for each figure.
const COLUMNS: &str = "variant,trial,probe,client,protocol,sent_ms,total_ms,pop,server,error,late_ms,\
                       connect_ms,tls_ms,first_byte_ms,broke_connection";
pub(crate) const LABEL_COLUMN: &str = "label:";

#[derive(Serialize)]
struct SampleRow<'a> {
    variant: Cow<'a, str>,
    trial: u32,
    probe: &'a str,
    client: &'a str,
    protocol: Protocol,
    sent_ms: f64,
    total_ms: Option<f64>,
    pop: Option<Cow<'a, str>>,
    server: Option<Cow<'a, str>>,
    error: Option<FailureKind>,
    late_ms: f64,
    connect_ms: Option<f64>,
    tls_ms: Option<f64>,
    first_byte_ms: Option<f64>,
    broke_connection: bool,
}

fn samples_csv(trials: &[Trial]) -> Result<Vec<u8>> {
    let samples = || trials.iter().flat_map(|trial| &trial.tracks).flat_map(|track| &track.samples);
    let labels = BTreeSet::from_iter(samples().flat_map(Sample::labels).map(|(name, _)| name));
    let figures = BTreeSet::from_iter(samples().flat_map(Sample::figures).map(|(name, _)| name));
    let mut csv = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    let columns = COLUMNS.split(',').map(String::from).chain(labels.iter().map(|name| format!("{LABEL_COLUMN}{name}")));
    csv.write_record(columns.chain(figures.iter().map(|name| format!("figure:{name}"))))?;
    for (trial, track) in trials.iter().flat_map(|trial| trial.tracks.iter().map(move |track| (trial, track))) {
        for sample in &track.samples {
            let (answer, phases) = (sample.outcome.as_ref().ok(), sample.phases());
            let row = SampleRow {
                variant: inert(&trial.variant),
                trial: trial.number,
                probe: &track.key.probe,
                client: &track.key.client,
                protocol: track.protocol,
                sent_ms: trial.ms(sample.due),
                total_ms: answer.map(|answer| millis(answer.total)),
                pop: answer.and_then(|answer| answer.pop.as_deref()).map(inert),
                server: sample.server().map(inert),
                error: sample.outcome.as_ref().err().map(|failure| failure.kind),
                late_ms: millis(sample.late),
                connect_ms: phases.connect.map(millis),
                tls_ms: phases.tls.map(millis),
                first_byte_ms: phases.first_byte.map(millis),
                broke_connection: sample.outcome.as_ref().is_err_and(|failure| failure.broke_connection),
            };
            let label = |&name: &&str| sample.labels().find(|&(own, _)| own == name).map(|(_, value)| inert(value));
            let figure = |&name: &&str| sample.figures().find(|&(own, _)| own == name).map(|(_, value)| value);
            csv.serialize((row, Vec::from_iter(labels.iter().map(label)), Vec::from_iter(figures.iter().map(figure))))?;
        }
    }
    Ok(csv.into_inner()?)
}

const OUTAGE_COLUMNS: &str = "variant,trial,probe,client,step,from_pop,to_pop,sent,lost,gaps,\
                              impact,outage_ms,downtime_ms,longest_gap_ms,loss_percent,moved_ms";

fn outages_csv(summary: &Summary) -> Result<Vec<u8>> {
    let mut csv = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    csv.write_record(OUTAGE_COLUMNS.split(','))?;
    for OutageRow { key, trial, step, outage, .. } in &summary.outages {
        csv.serialize((
            (inert(&key.variant), trial, &key.probe, &key.client, step),
            [&outage.from_pop, &outage.to_pop].map(|pop| pop.as_deref().map(inert)),
            (outage.sent, outage.lost, outage.gaps, outage.impact),
            [outage.outage_ms, outage.downtime_ms, outage.longest_gap_ms, outage.loss_percent, outage.moved_ms],
        ))?;
    }
    Ok(csv.into_inner()?)
}

/// Text that a spreadsheet will not run as a formula. A Worker can put anything in its headers.
pub(crate) fn inert(text: &str) -> Cow<'_, str> {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}").into() } else { text.into() }
}

/// A line of `events.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventRow {
    pub variant: String,
    pub trial: u32,
    pub t_ms: f64,
    pub node: String,
    #[serde(flatten)]
    pub what: What,
}

impl EventRow {
    pub(crate) fn all_of(trial: &Trial) -> impl Iterator<Item = Self> {
        trial.events.iter().map(|event| Self {
            variant: trial.variant.clone(),
            trial: trial.number,
            t_ms: trial.ms(event.at),
            node: event.node.clone(),
            what: event.what.clone(),
        })
    }
}

fn events_jsonl(trials: &[Trial]) -> Result<String> {
    trials.iter().flat_map(EventRow::all_of).map(|row| Ok(serde_json::to_string(&row)? + "\n")).collect()
}

/// An HdrHistogram interval log, with an interval for each track of each trial.
fn histogram_log(manifest: &Manifest, summary: &Summary, trials: &[Trial]) -> Result<Vec<u8>> {
    let (mut log, mut serializer) = (Vec::new(), V2DeflateSerializer::new());
    let mut writer = IntervalLogWriterBuilder::new()
        .add_comment("Answered probes, in nanoseconds. Tags are variant/probe/client; each interval is a trial.")
        .with_start_time(UNIX_EPOCH + Duration::from_secs(manifest.started_unix_s))
        .with_max_value_divisor(1e6)
        .begin_log_with(&mut log, &mut serializer)?;
    let length = Duration::from_secs_f64(summary.duration_ms / 1000.0);
    for trial in trials {
        for track in &trial.tracks {
            let Key { variant, probe, client } = &track.key;
            let (tag, offset) = (format!("{variant}/{probe}/{client}"), trial.start.since(trials[0].start));
            let written = writer.write_histogram(&histogram(&track.samples), offset, length, Tag::new(&tag));
            written.map_err(|error| anyhow!("cannot encode the histogram of {tag}: {error:?}"))?;
        }
    }
    Ok(log)
}
