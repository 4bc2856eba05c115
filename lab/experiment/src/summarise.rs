//! From a run's trials to its [`Summary`].

use edgelab_probe::millis;

use crate::analysis::{Analysis, Estimate, FigureRow, Geography, LabelRow, Setting};
use crate::summary::{AttemptRow, CounterRow, StepRow};
use crate::{
    Baseline, DemandRow, ExcessRow, Expectation, Experiment, RolloutRow, SessionRow, StalenessRow, Summary, Tally,
    TallyRow, Trial, UserRow, Verdict, by_key, folder,
};

impl Summary {
    pub fn new(experiment: &Experiment, trials: &[Trial]) -> Self {
        Self::of_run(experiment, trials, Vec::new(), false)
    }

    /// Baselines are measured apart from the trials.
    pub fn of_run(experiment: &Experiment, trials: &[Trial], baselines: Vec<Baseline>, simulated: bool) -> Self {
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
            outcome: Default::default(),
            simulated,
            valid: trials.len() == experiment.all_trials() && !trials.iter().any(Trial::is_disturbed),
            trials: trials.len(),
            missing_trials: experiment.all_trials().saturating_sub(trials.len()),
            duration_ms: millis(experiment.duration),
            steps: steps.collect(),
            settings,
            latency,
            failovers,
            outages,
            users: trials.iter().flat_map(UserRow::all_of).collect(),
            demand: experiment
                .variants
                .iter()
                .flat_map(|it| DemandRow::all_of(it, experiment.duration, trials))
                .collect(),
            excesses: excesses(&experiment.expectations, &tallies),
            tallies,
            counters: counters.collect(),
            sessions: trials.iter().map(SessionRow::of).collect(),
            rollouts: experiment.variants.iter().flat_map(|variant| RolloutRow::all_of(variant, trials)).collect(),
            labels: tracks.iter().flat_map(|tracks| LabelRow::all_of(tracks)).collect(),
            figures: tracks.iter().flat_map(|tracks| FigureRow::all_of(tracks)).collect(),
            staleness: tracks.iter().filter_map(|tracks| StalenessRow::of(tracks)).collect(),
            baselines,
            expectations: Vec::new(),
            attempts: attempts.collect(),
        };
        Self { expectations: Verdict::all_of(&experiment.expectations, &figures), ..figures }.with_outcome()
    }
}

fn excesses(expectations: &[Expectation], tallies: &[TallyRow]) -> Vec<ExcessRow> {
    let mut rows = Vec::new();
    for line in expectations {
        for reference in line.claims.iter().filter_map(|claim| claim.reference.as_ref()) {
            for trials in tallies.chunk_by(|a, b| a.key == b.key).filter(|trials| line.covers(&trials[0].key)) {
                let row = ExcessRow {
                    key: trials[0].key.clone(),
                    over: reference.to_string(),
                    round_trips_ms: reference.round_trips_ms(),
                    p50_ms: Estimate::of(trials.iter().map(|row| row.tally.p50_ms)),
                    excess_ms: Estimate::of(trials.iter().map(|row| reference.excess_ms(row, tallies))),
                };
                if !rows.contains(&row) {
                    rows.push(row);
                }
            }
        }
    }
    rows
}
