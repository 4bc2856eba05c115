//! What a run found out about its Workers: their way to the servers, and what their responses said.

use edgelab_experiment::{Key, RolloutRow, Summary};

use crate::Table;
use crate::canvas::{Figure, grouped, interval, number};
use crate::medians::{Row, plot};

/// A figure shows no more rows than this. The tables have them all.
pub(crate) const MAX_ROWS: usize = 40;

fn step_name(row: &RolloutRow, summary: &Summary) -> String {
    format!("{}: {}", row.step, summary.steps_of(&row.variant)[row.step].fault)
}

/// Of too many servers, an even choice from the farthest to the nearest.
pub(crate) fn rollout(summary: &Summary) -> Option<Figure> {
    let chosen = summary.rollouts.iter().rev().step_by(summary.rollouts.len().div_ceil(MAX_ROWS).max(1)).rev();
    let rows = Vec::from_iter(chosen.map(|row| Row {
        parts: [row.variant.clone(), step_name(row, summary), row.server.clone()],
        estimate: row.live_ms.clone(),
        dots: row.live_ms.trials.clone(),
        floor: row.path_ms,
    }));
    (!rows.is_empty()).then(|| plot(summary, "Rollout", &rows, ["a trial", "routed delay from the core", "never"]))
}

/// Latency by value, for the labels that had more than one.
pub(crate) fn labels(summary: &Summary) -> Option<Figure> {
    let answered = summary.labels.iter().filter(|row| row.trial_p50_ms.median.is_some());
    let varied = grouped(answered, |row| (&row.key, &row.label)).into_iter().filter(|values| values.len() > 1);
    let rows = Vec::from_iter(varied.flatten().take(MAX_ROWS).map(|row| {
        let Key { variant, probe, client } = row.key.clone();
        Row {
            parts: [variant, probe, client, row.label.clone(), row.value.clone()],
            estimate: row.trial_p50_ms.clone(),
            dots: row.trial_p50_ms.trials.clone(),
            floor: None,
        }
    }));
    (!rows.is_empty()).then(|| plot(summary, "Labels", &rows, ["a trial's p50", "", "failed"]))
}

pub fn rollout_table(summary: &Summary) -> Table {
    let rows = summary.rollouts.iter().map(|row| {
        let beyond = row.live_ms.median.zip(row.path_ms).map(|(live, path)| live - path);
        let [path, beyond] = [row.path_ms, beyond].map(|ms| ms.map_or("-".into(), number));
        let (step, live) = (step_name(row, summary), interval(&row.live_ms, "never"));
        vec![row.variant.clone(), step, row.server.clone(), row.bytes.to_string(), path, live, beyond]
    });
    Table::new(&["Variant", "Step", "Server", "Bytes", "Path ms", "Live ms", "Beyond"], 3, rows)
}

pub fn label_table(summary: &Summary) -> Table {
    let rows = summary.labels.iter().map(|row| {
        let Key { variant, probe, client } = row.key.clone();
        let counts = [row.count, row.failed].map(|count| count.to_string());
        let times = [&row.first_ms, &row.last_ms, &row.trial_p50_ms].map(|estimate| interval(estimate, "-"));
        let label = format!("{}: {}", row.label, row.value.escape_debug());
        [variant, probe, client, label].into_iter().chain(counts).chain(times).collect()
    });
    Table::new(&["Variant", "Probe", "Client", "Label", "Count", "Failed", "First at", "Last at", "p50"], 4, rows)
}

pub fn figure_table(summary: &Summary) -> Table {
    let rows = summary.figures.iter().map(|row| {
        let Key { variant, probe, client } = row.key.clone();
        let values = [row.count as f64, row.min, row.p50, row.p99, row.max].map(|value| value.to_string());
        [variant, probe, client, row.figure.clone()].into_iter().chain(values).collect()
    });
    Table::new(&["Variant", "Probe", "Client", "Figure", "Count", "Min", "p50", "p99", "Max"], 4, rows)
}

pub fn baseline_table(summary: &Summary) -> Table {
    let rows = summary.baselines.iter().map(|row| {
        let start = interval(&row.start_ms, "never");
        vec![row.runtime.clone(), row.processes.to_string(), start, number(row.pss_mb), number(row.private_mb)]
    });
    let headings = &["Baseline", "Processes", "Start ms", "PSS MB", "Private MB"];
    Table { headings, first_figure: 1, rows: rows.collect() }
}
