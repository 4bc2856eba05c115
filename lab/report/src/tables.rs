//! A run's tables, for the page and for the terminal.

use std::collections::BTreeMap;
use std::fmt::Display;

use edgelab_experiment::{DEFAULT_VARIANT, Summary};
use maud::{Markup, Render, html};

pub struct Table {
    pub headings: &'static [&'static str],
    /// The columns from this one on hold figures.
    pub first_figure: usize,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// The first column is the variant, and is left out if the experiment has none.
    fn new(headings: &'static [&'static str], first_figure: usize, rows: impl Iterator<Item = Vec<String>>) -> Self {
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
                        th.figure[column >= self.first_figure] { (heading) }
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

fn ms(value: Option<f64>, otherwise: &str) -> String {
    value.map_or(otherwise.into(), |ms| format!("{ms:.1} ms"))
}

pub fn outage_table(summary: &Summary) -> Table {
    let rows = summary.outages.iter().map(|row| {
        let outage = &row.outage;
        let [from, to] = [&outage.from_pop, &outage.to_pop].map(|pop| pop.as_deref().unwrap_or("none"));
        vec![
            row.key.variant.clone(),
            format!("{}: {}", row.step, summary.steps_of(&row.key.variant)[row.step].fault),
            row.key.probe.clone(),
            row.key.client.clone(),
            if from == to || outage.sent == 0 { from.into() } else { format!("{from} → {to}") },
            row.trial.to_string(),
            outage.lost.to_string(),
            outage.gaps.to_string(),
            outage.spanning.to_string(),
            ms(outage.outage_ms, "no return"),
            ms(outage.moved_ms, "-"),
        ]
    });
    let headings =
        &["Variant", "Step", "Probe", "Client", "PoP", "Trial", "Lost", "Gaps", "Spanning", "Outage", "Moved after"];
    Table::new(headings, 5, rows)
}

pub fn latency_table(summary: &Summary) -> Table {
    let rows = summary.latency.iter().map(|row| {
        let names = [row.key.variant.clone(), row.key.probe.clone(), row.key.client.clone(), row.protocol.to_string()];
        let counts = [row.sent, row.failed].map(|count| count.to_string());
        let times = [row.p50_ms, row.p90_ms, row.p99_ms, row.max_ms].map(|value| ms(value, "-"));
        names.into_iter().chain(counts).chain(times).collect()
    });
    let headings = &["Variant", "Probe", "Client", "Protocol", "Sent", "Failed", "p50", "p90", "p99", "Max"];
    Table::new(headings, 4, rows)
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

pub fn counter_table(summary: &Summary) -> Table {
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
        let verdict = if timing.disturbed.is_empty() { "on time".into() } else { timing.disturbed.join("; ") };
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
