//! A run's figures: the contents of `summary.json`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::analysis::{Failover, FigureRow, LabelRow, Latency, OutageRow, Setting};
use crate::{Baseline, DemandRow, ExcessRow, RolloutRow, SessionRow, StalenessRow, TallyRow, Timing, UserRow};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub version: u32,
    pub name: String,
    /// It follows from `valid` and `expectations`.
    #[serde(default)]
    pub outcome: Outcome,
    /// Whether it ran in virtual time.
    #[serde(default)]
    pub simulated: bool,
    /// Whether every trial that the file asks for was finished undisturbed.
    pub valid: bool,
    /// How many trials the figures cover, over all variants.
    pub trials: usize,
    /// How many more the file asks for, if the run is unfinished.
    #[serde(default)]
    pub missing_trials: usize,
    pub duration_ms: f64,
    pub steps: Vec<StepRow>,
    pub settings: Vec<Setting>,
    pub latency: Vec<Latency>,
    pub failovers: Vec<Failover>,
    pub outages: Vec<OutageRow>,
    #[serde(default)]
    pub users: Vec<UserRow>,
    #[serde(default)]
    pub demand: Vec<DemandRow>,
    pub tallies: Vec<TallyRow>,
    pub counters: Vec<CounterRow>,
    #[serde(default)]
    pub sessions: Vec<SessionRow>,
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

/// From the best to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Passed,
    /// The run is valid, and an expectation was not met.
    Unmet,
    /// Trials are missing or were disturbed, so the expectations show nothing either way.
    Invalid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepRow {
    pub variant: String,
    pub at_ms: f64,
    /// The fault, or `deploy NAME`.
    pub fault: String,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub expect: String,
    pub met: bool,
    /// Each place where it did not hold.
    pub violations: Vec<String>,
}

impl Summary {
    /// One variant's steps, in order.
    pub fn steps_of(&self, variant: &str) -> Vec<&StepRow> {
        self.steps.iter().filter(|step| step.variant == variant).collect()
    }

    /// Steps at the same time have the same figures, so the last stands for them. `None` unless `step` is such a last.
    pub fn steps_ending_with(&self, variant: &str, step: usize) -> Option<String> {
        let all = self.steps_of(variant);
        let together = Vec::from_iter(all.iter().filter(|it| it.at_ms == all[step].at_ms).map(|it| &*it.fault));
        all.get(step + 1).is_none_or(|next| next.at_ms > all[step].at_ms).then(|| together.join(", "))
    }

    /// As in "only 8 of 100 trials finished". `None` if they all did.
    pub fn shortfall(&self) -> Option<String> {
        let all = self.trials + self.missing_trials;
        (self.missing_trials > 0).then(|| format!("only {} of {all} trials finished", self.trials))
    }

    /// Whether the run is valid and met every expectation.
    pub fn passed(&self) -> bool {
        self.valid && self.expectations.iter().all(|verdict| verdict.met)
    }

    pub(crate) fn with_outcome(self) -> Self {
        let failure = if self.valid { Outcome::Unmet } else { Outcome::Invalid };
        Self { outcome: if self.passed() { Outcome::Passed } else { failure }, ..self }
    }
}
