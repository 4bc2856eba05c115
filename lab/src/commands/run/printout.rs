//! A run's results, as the terminal shows them.

use std::path::Path;

use comfy_table::{CellAlignment, presets};
use edgelab_experiment::{Experiment, Outcome, Summary, TallyRow};
use edgelab_report::{
    Table, baseline_table, excess_table, figure_table, label_table, rollout_table, staleness_table, terminal,
    total_table,
};

/// Past this many rows, a table is left to the report.
const MAX_ROWS_PRINTED: usize = 40;

/// `folder` is where the results are, if they could be written.
pub fn describe(summary: &Summary, experiment: &Experiment, folder: Option<&Path>) -> String {
    let mut lines =
        Vec::from_iter((!summary.latency.is_empty()).then(|| columns(edgelab_report::latency_table(summary))));
    lines.extend(edgelab_report::user_tables(summary).into_iter().filter_map(short));
    lines.extend(short(edgelab_report::demand_table(summary)));
    lines.extend(short(edgelab_report::loss_table(summary)));
    let mut sessions = edgelab_report::session_table(summary);
    sessions.rows.truncate(MAX_ROWS_PRINTED);
    lines.extend(short(sessions));
    // A deployment that cost nothing has a table of its own.
    if summary.rollouts.is_empty() || summary.failovers.iter().any(|row| row.lost > 0 || row.moves()) {
        lines.extend(short(edgelab_report::failover_table(summary)));
    }
    let tables = [rollout_table, label_table, total_table, figure_table, staleness_table, excess_table, baseline_table];
    lines.extend(tables.iter().filter_map(|of| short(of(summary))));
    let is_eventful = |row: &TallyRow| !row.tally.broken.is_empty() || row.tally.rebinds > 0;
    if summary.tallies.len() <= MAX_ROWS_PRINTED && summary.tallies.iter().any(is_eventful) {
        lines.push(columns(edgelab_report::tally_table(summary)));
    }
    lines.push(terminal::line(&edgelab_report::answer(summary)));
    lines.extend(edgelab_report::notes(summary));
    for verdict in &summary.expectations {
        lines.push(format!(
            "{} {}",
            if verdict.met { "Met:    " } else { "NOT MET:" },
            terminal::line(&verdict.expect)
        ));
        lines.extend(verdict.violations.iter().take(MAX_ROWS_PRINTED).map(|why| format!("  {}", terminal::line(why))));
    }
    let spells = summary.attempts.iter().filter(|attempt| attempt.timing.noise.is_some());
    if let Some(ms) = spells.map(|attempt| attempt.timing.waited_ms).reduce(|a, b| a + b) {
        lines.push(format!("Waited {:.1} s for noisy spells to end.", ms / 1e3));
    }
    if let Some(shortfall) = summary.shortfall() {
        lines.push(format!("INVALID: {shortfall}."));
    } else if !summary.valid {
        let attempts = experiment.tolerance.attempts;
        let awake = if experiment.awake { "" } else { " set `awake: true`," };
        lines.push(format!(
            "INVALID: a trial was disturbed at every attempt ({attempts}). Quieten the machine,{awake} or widen `tolerance`."
        ));
        let trials = summary.attempts.chunk_by(|a, b| (&a.variant, a.trial) == (&b.variant, b.trial));
        let causes = trials.filter_map(<[_]>::last).flat_map(|attempt| &attempt.timing.disturbed);
        lines.extend(causes.take(MAX_ROWS_PRINTED).map(|cause| format!("  {}", terminal::line(cause))));
    }
    if summary.outcome == Outcome::Unmet {
        let (unmet, all) =
            (summary.expectations.iter().filter(|verdict| !verdict.met).count(), summary.expectations.len());
        lines.push(format!("UNMET: the run is valid, and missed {unmet} of its {all} expectations."));
    }
    lines.extend(folder.map(|folder| terminal::line(&format!("Report: {}", folder.join("report.html").display()))));
    lines.join("\n")
}

fn short(table: Table) -> Option<String> {
    (1..=MAX_ROWS_PRINTED).contains(&table.rows.len()).then(|| columns(table))
}

pub fn columns(Table { headings, first_figure, rows }: Table) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_header(headings.iter().map(|heading| heading.to_uppercase()))
        .add_rows(rows.iter().map(|row| Vec::from_iter(row.iter().map(|cell| terminal::line(cell)))));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index < first_figure { CellAlignment::Left } else { CellAlignment::Right });
    }
    table.trim_fmt() + "\n"
}
