//! A run's tables, for the page and for the terminal.

use std::collections::BTreeMap;
use std::fmt::Display;

use edgelab_experiment::analysis::{Comparison, Finding};
use edgelab_experiment::folder::EventRow;
use edgelab_experiment::{DEFAULT_VARIANT, Impact, Key, Summary};
use maud::{Markup, Render, html};

use crate::canvas::{interval, number};
use crate::medians::{mean_igp, mean_split};
use crate::terms::linked;
use crate::timeline::Events;

pub struct Table {
    pub headings: &'static [&'static str],
    /// The columns from this one on hold figures.
    pub first_figure: usize,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// The first column is the variant, and is left out if the experiment has none.
    pub(crate) fn new(
        headings: &'static [&'static str],
        first_figure: usize,
        rows: impl Iterator<Item = Vec<String>>,
    ) -> Self {
        let mut rows: Vec<_> = rows.collect();
        let skipped = usize::from(rows.iter().all(|row| row[0] == DEFAULT_VARIANT));
        rows.iter_mut().for_each(|row| drop(row.drain(..skipped)));
        Self { headings: &headings[skipped..], first_figure: first_figure - skipped, rows }
    }
}

impl Render for Table {
    fn render(&self) -> Markup {
        html! {
            .scroll { table {
                thead { tr {
                    @for (column, heading) in self.headings.iter().enumerate() {
                        th.figure[column >= self.first_figure] { (linked(heading)) }
                    }
                } }
                tbody {
                    @for row in &self.rows {
                        tr { @for (column, cell) in row.iter().enumerate() { td.figure[column >= self.first_figure] { (cell) } } }
                    }
                }
            } }
        }
    }
}

pub(crate) fn ms(value: Option<f64>, otherwise: &str) -> String {
    value.map_or(otherwise.into(), |ms| format!("{ms:.1} ms"))
}

/// As a percentage, which is 0 or 100 only if it is exactly that.
pub(crate) fn share(part: usize, whole: usize) -> String {
    match part {
        _ if whole == 0 => "-".into(),
        0 => "0%".into(),
        _ if part == whole => "100%".into(),
        _ => format!("{:.1}%", (part as f64 / whole as f64 * 100.0).clamp(0.1, 99.9)),
    }
}

/// The cells that say which step a row is about.
pub(crate) fn about(summary: &Summary, key: &Key, step: usize) -> Vec<String> {
    let step = format!("{step}: {}", summary.steps_of(&key.variant)[step].fault);
    vec![key.variant.clone(), step, key.probe.clone(), key.client.clone()]
}

pub(crate) fn journey(pops: [&Option<String>; 2]) -> String {
    match pops.map(|pop| pop.as_deref()) {
        [None, None] => "-".into(),
        [Some(from), Some(to)] if from == to => to.into(),
        [from, to] => format!("{} → {}", from.unwrap_or("none"), to.unwrap_or("none")),
    }
}

/// Each step over all trials, but for those of the [`loss_table`](crate::loss_table).
pub fn failover_table(summary: &Summary) -> Table {
    let rows = summary.failovers.iter().filter(|row| !Impact::is_partial(row.impact)).map(|row| {
        let figures = vec![
            journey([&row.from_pop, &row.to_pop]),
            row.outage_ms.trials.len().to_string(),
            row.lost.to_string(),
            interval(&row.outage_ms, "never"),
            row.floor.as_ref().map_or("-".into(), |floor| number(floor.outage_ms)),
            if row.moved_ms.low.is_some() { interval(&row.moved_ms, "never") } else { "-".into() },
            share(row.sent.saturating_sub(row.lost), row.sent),
        ];
        [about(summary, &row.key, row.step), figures].concat()
    });
    let headings = &[
        "Variant",
        "Step",
        "Probe",
        "Client",
        "PoP",
        "Trials",
        "Failed",
        "Outage ms",
        "Floor",
        "Moved ms",
        "Answered",
    ];
    Table::new(headings, 5, rows)
}

pub(crate) fn floor_table(summary: &Summary) -> Table {
    let rows = summary.failovers.iter().filter(|row| row.lost > 0).map(|row| {
        let (floor, parts) = (row.floor.as_ref(), mean_split(row, summary));
        let signal = floor.map_or("-".into(), |floor| floor.signal.to_string());
        let floors = [floor.map(|own| own.timer_ms), floor.map(|own| own.path_ms), floor.map(|own| own.outage_ms)];
        let [detection, propagation, retry] = [0, 1, 2].map(|part| Some(parts?[part]));
        let parts = [detection, propagation, mean_igp(row, summary), retry];
        let times = floors.into_iter().chain(parts).map(|ms| ms.map_or("-".into(), number));
        about(summary, &row.key, row.step).into_iter().chain([signal]).chain(times).collect()
    });
    let headings = &[
        "Variant",
        "Step",
        "Probe",
        "Client",
        "Signal",
        "Timer",
        "Path",
        "Floor",
        "Detection",
        "Propagation",
        "Of it, IGP",
        "Retry",
    ];
    Table::new(headings, 5, rows)
}

/// Each step in each trial.
pub(crate) fn outage_table(summary: &Summary) -> Table {
    let rows = summary.outages.iter().map(|row| {
        let outage = &row.outage;
        let measured = |figure: String| if outage.sent > 0 { figure } else { "-".into() };
        let parts = row.split.as_ref().map(|split| [split.detection_ms, split.propagation_ms, split.retry_ms]);
        let figures = vec![
            measured(journey([&outage.from_pop, &outage.to_pop])),
            outage.impact.map_or("-".into(), |impact| impact.to_string()),
            row.trial.to_string(),
            measured(outage.lost.to_string()),
            share(outage.lost, outage.sent),
            measured(outage.gaps.to_string()),
            outage.spanning.to_string(),
            ms(outage.downtime_ms, "-"),
            measured(ms(outage.longest_gap_ms, "unknown")),
            measured(ms(outage.outage_ms, "no end")),
            parts.map_or("-".into(), |parts| parts.map(number).join(" + ")),
            ms(outage.moved_ms, "-"),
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
        "Trial",
        "Failed",
        "Share",
        "Gaps",
        "Spanning",
        "Downtime",
        "Longest gap",
        "Spread over",
        "Split",
        "Moved after",
    ];
    Table::new(headings, 6, rows)
}

pub fn latency_table(summary: &Summary) -> Table {
    let rows = summary.latency.iter().map(|row| {
        let Key { variant, probe, client } = row.key.clone();
        let names = [variant, probe, client, row.protocol.to_string(), row.answered_by.clone().unwrap_or("-".into())];
        let counts = [row.sent, row.failed].map(|count| count.to_string());
        let times = [row.fibre_floor_ms, row.p50_ms, row.p90_ms, row.p99_ms, row.max_ms].map(|value| ms(value, "-"));
        names.into_iter().chain(counts).chain(times).collect()
    });
    let headings =
        &["Variant", "Probe", "Client", "Protocol", "To", "Sent", "Failed", "2d/v", "p50", "p90", "p99", "Max"];
    Table::new(headings, 5, rows)
}

pub(crate) fn trial_latency_table(summary: &Summary) -> Table {
    let rows = summary.latency.iter().map(|row| {
        let Key { variant, probe, client } = row.key.clone();
        let [p50, p99] = [&row.trial_p50_ms, &row.trial_p99_ms].map(|estimate| interval(estimate, "failed"));
        vec![variant, probe, client, format!("{:.1}%", row.trial_p50_ms.confidence * 100.0), p50, p99]
    });
    Table::new(&["Variant", "Probe", "Client", "Confidence", "p50", "p99"], 3, rows)
}

pub fn comparison_table(comparison: &Comparison) -> Table {
    let rows = comparison.figures.iter().map(|row| {
        let (figure, step) = (&row.figure, row.figure.step.map(|step| format!(", step {step}")));
        let never = if step.is_some() { "never" } else { "failed" };
        let verdict = match row.verdict {
            Finding::Differ => "differ",
            Finding::WithinNoise => "within noise",
            Finding::TooFewTrials => "too few trials",
        };
        vec![
            figure.probe.clone(),
            figure.client.clone(),
            format!("{}{}", figure.metric, step.unwrap_or_default()),
            verdict.into(),
            interval(&row.a, never),
            interval(&row.b, never),
            row.change.map_or("-".into(), |ms| format!("{}{}", if ms > 0.0 { "+" } else { "" }, number(ms))),
            if row.p < 0.001 { "<0.001".into() } else { format!("{:.3}", row.p) },
        ]
    });
    let headings = &["Probe", "Client", "Figure", "Verdict", "A", "B", "Change", "p"];
    Table { headings, first_figure: 4, rows: rows.collect() }
}

pub(crate) fn event_table(events: &Events) -> Table {
    let row = |(after, event): &(f64, &EventRow)| {
        vec![event.node.clone(), event.what.kind().into(), event.what.detail(), format!("{after:.2} ms")]
    };
    Table { headings: &["Node", "Event", "Detail", "After"], first_figure: 3, rows: events.iter().map(row).collect() }
}

pub(crate) fn timer_table(summary: &Summary) -> Table {
    let rows = summary.settings.iter().flat_map(|setting| {
        setting.timers.iter().map(|timers| {
            let bfd = timers.bfd_multiplier.zip(timers.bfd_interval_ms);
            vec![
                setting.variant.clone(),
                timers.between.clone(),
                timers.sessions.to_string(),
                bfd.map_or("off".into(), |(multiplier, interval)| format!("{multiplier} × {interval} ms")),
                format!("{} s", timers.hold_ms / 1e3),
                timers.restart_ms.map_or("off".into(), |ms| format!("{} s", ms / 1e3)),
            ]
        })
    });
    Table::new(&["Variant", "BGP between", "Sessions", "BFD", "Hold time", "Graceful restart"], 2, rows)
}

pub fn tally_table(summary: &Summary) -> Table {
    let rows = summary.tallies.iter().map(|row| {
        let (key, tally) = (row.key.clone(), &row.tally);
        let lists = [listed(&tally.failed), listed(&tally.broken), listed(&tally.failed_on)];
        let counts = [row.trial as usize, tally.sent, tally.opened, tally.rebinds].map(|count| count.to_string());
        [key.variant, key.probe, key.client].into_iter().chain(lists).chain(counts).collect()
    });
    let headings =
        &["Variant", "Probe", "Client", "Failed", "Broken", "Failed on", "Trial", "Sent", "Opened", "Rebinds"];
    Table::new(headings, 6, rows)
}

fn listed(counts: &BTreeMap<impl Display, usize>) -> String {
    let parts: Vec<_> = counts.iter().map(|(what, count)| format!("{what}: {count}")).collect();
    if parts.is_empty() { "-".into() } else { parts.join(", ") }
}

pub(crate) fn counter_table(summary: &Summary) -> Table {
    let rows = summary.counters.chunk_by(|a, b| a.variant == b.variant).flat_map(|rows| {
        let mut totals: BTreeMap<&String, u64> = BTreeMap::new();
        for (verdict, packets) in rows.iter().flat_map(|row| &row.packets) {
            *totals.entry(verdict).or_default() += packets;
        }
        totals.into_iter().map(|(verdict, packets)| vec![rows[0].variant.clone(), verdict.clone(), packets.to_string()])
    });
    Table::new(&["Variant", "Verdict", "Packets"], 2, rows)
}

pub(crate) fn timing_table(summary: &Summary) -> Table {
    let rows = summary.attempts.iter().map(|row| {
        let timing = &row.timing;
        let mut verdict = if timing.disturbed.is_empty() { "on time".into() } else { timing.disturbed.join("; ") };
        if let Some(noise) = &timing.noise {
            verdict += &format!(". Waited {:.1} s for a noisy spell, in which {noise}", timing.waited_ms / 1e3);
        }
        let late =
            [timing.wire.p99_ms, timing.wire.max_ms, timing.probes.p99_ms, timing.probes.max_ms, timing.steps.max_ms];
        [row.variant.clone(), row.trial.to_string(), verdict]
            .into_iter()
            .chain(late.map(|ms| format!("{ms:.2} ms")))
            .collect()
    });
    let headings = &["Variant", "Trial", "Attempt", "Wire p99", "Wire max", "UDP p99", "Probe max", "Step max"];
    Table::new(headings, 3, rows)
}
