//! The steps whose failures were no single outage: scattered loss, and gaps with service between them.

use edgelab_experiment::analysis::{Estimate, Failover};
use edgelab_experiment::{Impact, Summary};

use crate::Table;
use crate::canvas::{Figure, grouped, interval, number};
use crate::medians::{Row, eventful, failover_parts, plot_in};
use crate::tables::{about, journey};

/// The share lost where there was loss, and the downtime where service was intermittent.
pub(crate) fn figures(summary: &Summary) -> Vec<Figure> {
    let alike = grouped(eventful(summary), |row| (&row.key.probe, row.step));
    let figure = |impact, title, unit, of: fn(&Failover) -> &Estimate| {
        // With the same step of the other variants, whatever its impact there, so that a sweep is whole.
        let steps = alike.iter().filter(|rows| rows.iter().any(|row| row.impact == Some(impact)));
        let rows = Vec::from_iter(steps.flatten().map(|row| Row {
            parts: failover_parts(row, summary),
            estimate: of(row).clone(),
            dots: of(row).trials.clone(),
            floor: None,
        }));
        (!rows.is_empty()).then(|| plot_in(unit, summary, title, &rows, ["a trial", "", "-"]))
    };
    let loss = figure(Impact::Loss, "Loss", "percent of the probes after the step", |row| &row.loss_percent);
    let downtime = figure(Impact::Intermittent, "Downtime", "milliseconds without service", |row| &row.downtime_ms);
    loss.into_iter().chain(downtime).collect()
}

/// Each such step over all trials.
pub fn loss_table(summary: &Summary) -> Table {
    let rows = summary.failovers.iter().filter(|row| Impact::is_partial(row.impact)).map(|row| {
        let impact = match row.impact {
            Some(Impact::Loss) => format!("{}% loss", row.loss_percent.median.map_or("-".into(), number)),
            _ if row.outage_ms.median.is_none() => "intermittent, down at the end".into(),
            _ => "intermittent".into(),
        };
        let figures = vec![
            journey([&row.from_pop, row.last_pop()]),
            impact,
            interval(&row.downtime_ms, "-"),
            interval(&row.longest_gap_ms, "unknown"),
            interval(&row.outage_ms, "no end"),
            row.loss_percent.trials.len().to_string(),
            row.lost.to_string(),
            if row.moved_ms.low.is_some() { interval(&row.moved_ms, "never") } else { "-".into() },
        ];
        [about(summary, &row.key, row.step), figures].concat()
    });
    let headings = &[
        "Variant",
        "Step",
        "Probe",
        "Client",
        "PoP",
        "Impact",
        "Downtime ms",
        "Longest gap ms",
        "Spread over ms",
        "Trials",
        "Failed",
        "Moved ms",
    ];
    Table::new(headings, 6, rows)
}
