//! A run's figures: the contents of `summary.json`.

use std::collections::BTreeMap;
use std::time::Duration;

use edgelab_probe::{Protocol, Sample, millis};
use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::{Experiment, Key, Outage, Tally, Timing, Track, Trial, Verdict, by_key, folder, outage};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub version: u32,
    pub name: String,
    /// Whether every trial that the file asks for was finished undisturbed.
    pub valid: bool,
    /// How many trials the figures cover, over all variants.
    pub trials: usize,
    pub duration_ms: f64,
    pub steps: Vec<StepRow>,
    pub latency: Vec<Latency>,
    pub outages: Vec<OutageRow>,
    pub tallies: Vec<TallyRow>,
    pub counters: Vec<CounterRow>,
    pub expectations: Vec<Verdict>,
    pub attempts: Vec<AttemptRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepRow {
    pub variant: String,
    pub at_ms: f64,
    pub fault: String,
}

/// Over all trials. The percentiles are of the answered probes, and `None` if there were none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    #[serde(flatten)]
    pub key: Key,
    pub protocol: Protocol,
    pub sent: usize,
    pub failed: usize,
    pub p50_ms: Option<f64>,
    pub p90_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    pub max_ms: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutageRow {
    #[serde(flatten)]
    pub key: Key,
    pub trial: u32,
    pub step: usize,
    #[serde(flatten)]
    pub outage: Outage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TallyRow {
    #[serde(flatten)]
    pub key: Key,
    pub trial: u32,
    #[serde(flatten)]
    pub tally: Tally,
}

/// The packets that one server's XDP program saw in one trial, by verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterRow {
    pub variant: String,
    pub trial: u32,
    pub server: String,
    pub packets: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptRow {
    pub variant: String,
    pub trial: u32,
    pub attempt: usize,
    #[serde(flatten)]
    pub timing: Timing,
}

impl Summary {
    pub fn new(experiment: &Experiment, trials: &[Trial]) -> Self {
        let tracks = by_key(trials);
        let outages: Vec<_> =
            tracks.iter().flatten().flat_map(|(trial, track)| outages(experiment, trial, track)).collect();
        let attempts = trials.iter().flat_map(|trial| {
            let row =
                |(attempt, timing)| AttemptRow { variant: trial.variant.clone(), trial: trial.number, attempt, timing };
            trial.timings.iter().cloned().enumerate().map(row)
        });
        let steps = experiment.variants.iter().flat_map(|variant| {
            variant.steps.iter().map(|step| StepRow {
                variant: variant.name.to_string(),
                at_ms: millis(step.at),
                fault: step.fault.describe(&variant.plan),
            })
        });
        let tallies = tracks.iter().flatten().map(|(trial, track)| TallyRow {
            key: track.key.clone(),
            trial: trial.number,
            tally: Tally::of(&track.samples),
        });
        let counters = trials.iter().flat_map(|trial| {
            let row =
                |(server, packets)| CounterRow { variant: trial.variant.clone(), trial: trial.number, server, packets };
            trial.counters.0.clone().into_iter().map(row)
        });
        let figures = Self {
            version: folder::VERSION,
            name: experiment.name.to_string(),
            valid: trials.len() == experiment.all_trials() && !trials.iter().any(Trial::is_disturbed),
            trials: trials.len(),
            duration_ms: millis(experiment.duration),
            steps: steps.collect(),
            latency: tracks.iter().map(|tracks| latency(tracks)).collect(),
            outages,
            tallies: tallies.collect(),
            counters: counters.collect(),
            expectations: Vec::new(),
            attempts: attempts.collect(),
        };
        Self { expectations: experiment.expectations.iter().map(|line| line.judge(&figures)).collect(), ..figures }
    }

    /// One variant's steps, in order.
    pub fn steps_of(&self, variant: &str) -> Vec<&StepRow> {
        self.steps.iter().filter(|step| step.variant == variant).collect()
    }

    /// Whether the run is valid and met every expectation.
    pub fn passed(&self) -> bool {
        self.valid && self.expectations.iter().all(|verdict| verdict.met)
    }
}

fn outages(experiment: &Experiment, trial: &Trial, track: &Track) -> Vec<OutageRow> {
    let variant = experiment.variants.iter().filter(|variant| *variant.name == trial.variant);
    let steps: Vec<_> = variant.flat_map(|variant| &variant.steps).map(|step| trial.start + step.at).collect();
    let row = |(step, outage)| OutageRow { key: track.key.clone(), trial: trial.number, step, outage };
    outage::analyse(&track.samples, &steps).into_iter().enumerate().map(row).collect()
}

fn latency(tracks: &[(&Trial, &Track)]) -> Latency {
    let samples = || tracks.iter().flat_map(|(_, track)| &track.samples);
    let (answered, (_, first)) = (histogram(samples()), tracks[0]);
    let at =
        |quantile| (!answered.is_empty()).then(|| millis(Duration::from_nanos(answered.value_at_quantile(quantile))));
    Latency {
        key: first.key.clone(),
        protocol: first.protocol,
        sent: samples().count(),
        failed: samples().filter(|sample| sample.outcome.is_err()).count(),
        p50_ms: at(0.5),
        p90_ms: at(0.9),
        p99_ms: at(0.99),
        max_ms: at(1.0),
    }
}

/// The times of the answered probes, in nanoseconds, to four significant figures.
pub(crate) fn histogram<'a>(samples: impl IntoIterator<Item = &'a Sample>) -> Histogram<u64> {
    let mut histogram = Histogram::new(4).expect("four figures are allowed");
    for answer in samples.into_iter().flat_map(|sample| &sample.outcome) {
        histogram.record(answer.total.as_nanos() as u64).expect("the histogram grows to fit");
    }
    histogram
}
