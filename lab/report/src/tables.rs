//! A run's tables, for the page and for the terminal.

use edgelab_experiment::Summary;
use maud::{Markup, Render, html};

pub struct Table {
    pub headings: &'static [&'static str],
    /// The columns from this one on hold figures.
    pub first_figure: usize,
    pub rows: Vec<Vec<String>>,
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
            format!("{}: {}", row.step, summary.steps[row.step].fault),
            row.key.probe.clone(),
            row.key.client.clone(),
            if from == to { to.into() } else { format!("{from} → {to}") },
            row.trial.to_string(),
            outage.lost.to_string(),
            outage.gaps.to_string(),
            ms(outage.outage_ms, "no return"),
            ms(outage.moved_ms, "-"),
        ]
    });
    let headings = &["Step", "Probe", "Client", "PoP", "Trial", "Lost", "Gaps", "Outage", "Moved after"];
    Table { headings, first_figure: 4, rows: rows.collect() }
}

pub fn latency_table(summary: &Summary) -> Table {
    let rows = summary.latency.iter().map(|row| {
        let names = [row.key.probe.clone(), row.key.client.clone(), row.protocol.to_string()];
        let counts = [row.sent, row.failed].map(|count| count.to_string());
        let times = [row.p50_ms, row.p90_ms, row.p99_ms, row.max_ms].map(|value| ms(value, "-"));
        names.into_iter().chain(counts).chain(times).collect()
    });
    let headings = &["Probe", "Client", "Protocol", "Sent", "Failed", "p50", "p90", "p99", "Max"];
    Table { headings, first_figure: 3, rows: rows.collect() }
}

pub(crate) fn timing_table(summary: &Summary) -> Table {
    let rows = summary.attempts.iter().map(|row| {
        let timing = &row.timing;
        let verdict = if timing.disturbed.is_empty() { "on time".into() } else { timing.disturbed.join("; ") };
        let late =
            [timing.wire.p99_ms, timing.wire.max_ms, timing.probes.p99_ms, timing.probes.max_ms, timing.steps.max_ms];
        [row.trial.to_string(), verdict].into_iter().chain(late.map(|ms| format!("{ms:.2} ms"))).collect()
    });
    let headings = &["Trial", "Attempt", "Wire p99", "Wire max", "UDP p99", "Probe max", "Step max"];
    Table { headings, first_figure: 2, rows: rows.collect() }
}
