//! A run's figures: the contents of `summary.json`.

use std::collections::BTreeMap;

use edgelab_probe::millis;
use serde::{Deserialize, Serialize};

use crate::analysis::{Analysis, Failover, FigureRow, Geography, LabelRow, Latency, OutageRow, Setting};
use crate::{
    Baseline, ExcessRow, Experiment, Key, RolloutRow, StalenessRow, Tally, Timing, Trial, Verdict, by_key, folder,
};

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
    pub settings: Vec<Setting>,
    pub latency: Vec<Latency>,
    pub failovers: Vec<Failover>,
    pub outages: Vec<OutageRow>,
    pub tallies: Vec<TallyRow>,
    pub counters: Vec<CounterRow>,
    #[serde(default)]
    pub rollouts: Vec<RolloutRow>,
    #[serde(default)]
    pub labels: Vec<LabelRow>,
    #[serde(default)]
    pub figures: Vec<FigureRow>,
    #[serde(default)]
    pub staleness: Vec<StalenessRow>,
    #[serde(default)]
    pub excesses: Vec<ExcessRow>,
    #[serde(default)]
    pub baselines: Vec<Baseline>,
    pub expectations: Vec<Verdict>,
    pub attempts: Vec<AttemptRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepRow {
    pub variant: String,
    pub at_ms: f64,
    /// The fault, or `deploy NAME`.
    pub fault: String,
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
        Self::with_baselines(experiment, trials, Vec::new())
    }

    /// Baselines are measured apart from the trials.
    pub fn with_baselines(experiment: &Experiment, trials: &[Trial], baselines: Vec<Baseline>) -> Self {
        let tracks = by_key(trials);
        let (mut settings, mut latency, mut failovers, mut outages) = (vec![], vec![], vec![], vec![]);
        for variant in experiment.variants.iter().filter(|variant| trials.iter().any(|t| t.variant == *variant.name)) {
            settings.push(Setting::of(variant, experiment.duration));
            let geography = Geography::new(&variant.plan);
            for mut analysis in tracks.iter().filter_map(|tracks| Analysis::new(tracks, variant, &geography)) {
                let rows = analysis.outages();
                latency.push(analysis.latency());
                failovers.extend(analysis.failovers(&rows));
                outages.extend(rows);
            }
        }
        let attempts = trials.iter().flat_map(|trial| {
            let row =
                |(attempt, timing)| AttemptRow { variant: trial.variant.clone(), trial: trial.number, attempt, timing };
            trial.timings.iter().cloned().enumerate().map(row)
        });
        let steps = experiment.variants.iter().flat_map(|variant| {
            variant.steps.iter().map(|step| StepRow {
                variant: variant.name.to_string(),
                at_ms: millis(step.at),
                fault: step.describe(&variant.plan),
            })
        });
        let tallies = tracks.iter().flatten().map(|(trial, track)| TallyRow {
            key: track.key.clone(),
            trial: trial.number,
            tally: Tally::of(&track.samples),
        });
        let tallies = Vec::from_iter(tallies);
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
            settings,
            latency,
            failovers,
            outages,
            excesses: ExcessRow::all_of(&experiment.expectations, &tallies),
            tallies,
            counters: counters.collect(),
            rollouts: experiment.variants.iter().flat_map(|variant| RolloutRow::all_of(variant, trials)).collect(),
            labels: tracks.iter().flat_map(|tracks| LabelRow::all_of(tracks)).collect(),
            figures: tracks.iter().flat_map(|tracks| FigureRow::all_of(tracks)).collect(),
            staleness: tracks.iter().filter_map(|tracks| StalenessRow::of(tracks)).collect(),
            baselines,
            expectations: Vec::new(),
            attempts: attempts.collect(),
        };
        Self { expectations: Verdict::all_of(&experiment.expectations, &figures), ..figures }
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
