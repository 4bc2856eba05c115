//! What a run found out about stored data: how stale it was, what reaching it cost, and what the answers add up to.

use edgelab_experiment::analysis::Estimate;
use edgelab_experiment::{Key, Summary};

use crate::Table;
use crate::canvas::{Figure, grouped, interval, number};
use crate::medians::{Row, plot};
use crate::tables::share;

pub(crate) fn staleness(summary: &Summary) -> Option<Figure> {
    let rows = Vec::from_iter(summary.staleness.iter().take(crate::workers::MAX_ROWS).map(|row| {
        let Key { variant, probe, client } = row.key.clone();
        let estimate = row.trial_max_ms.clone();
        Row { parts: [variant, probe, client], dots: estimate.trials.clone(), estimate, floor: None }
    }));
    let any = summary.staleness.iter().any(|row| row.stale > 0);
    any.then(|| plot(summary, "Staleness", &rows, ["a trial's stalest read", "", "never"]))
}

pub fn staleness_table(summary: &Summary) -> Table {
    let rows = summary.staleness.iter().map(|row| {
        let Key { variant, probe, client } = row.key.clone();
        let (reads, stale, stalest) = (row.reads.to_string(), row.stale.to_string(), interval(&row.trial_max_ms, "-"));
        vec![variant, probe, client, reads, stale, share(row.stale, row.reads), stalest]
    });
    Table::new(&["Variant", "Probe", "Client", "Reads", "Stale", "Share", "Stalest ms"], 3, rows)
}

pub fn excess_table(summary: &Summary) -> Table {
    let rows = summary.excesses.iter().map(|row| {
        let Key { variant, probe, client } = row.key.clone();
        // Differences are small, and can be negative.
        let fine = |ms: Option<f64>| ms.map_or("-".into(), |ms| format!("{ms:.2}"));
        let Estimate { median, low, high, ref trials, .. } = row.excess_ms;
        let range = if trials.len() > 1 { format!(" ({} to {})", fine(low), fine(high)) } else { String::new() };
        let times = [interval(&row.p50_ms, "-"), number(row.round_trips_ms), fine(median) + &range];
        [variant, probe, client, row.over.clone()].into_iter().chain(times).collect()
    });
    Table::new(&["Variant", "Probe", "Client", "Over", "p50 ms", "Round trips ms", "Excess ms"], 4, rows)
}

/// The values of labels that more than one client or probe saw, counted over all of them in each trial.
pub fn total_table(summary: &Summary) -> Table {
    let shared = grouped(&summary.labels, |row| (&row.key.variant, &row.label, &row.value));
    let rows = shared.into_iter().filter(|rows| rows.len() > 1).map(|rows| {
        let (variant, label, value) = (&rows[0].key.variant, &rows[0].label, &rows[0].value);
        let trials = grouped(summary.tallies.iter().filter(|row| row.key.variant == *variant), |row| row.trial);
        let totals = trials.iter().map(|rows| rows.iter().map(|row| row.tally.count_of(label, value)).sum::<usize>());
        let Estimate { median, low, high, .. } = Estimate::of(totals.map(|total| Some(total as f64)));
        let [median, low, high] = [median, low, high].map(Option::unwrap_or_default);
        let total = if low == high { median.to_string() } else { format!("{median} ({low}–{high})") };
        vec![variant.clone(), format!("{label}: {}", value.escape_debug()), total]
    });
    Table::new(&["Variant", "Label", "Total in a trial"], 2, rows)
}
