//! Load against capacity over time, and the share of the users' demand that each step cost.

use edgelab_experiment::analysis::Estimate;
use edgelab_experiment::record::Record;
use edgelab_experiment::{DemandRow, GaugeRow, Summary};
use maud::html;

use crate::canvas::{Figure, SERIES_COLOURS, grouped, interval, titled, x_axis};
use crate::lines::{self, PIXELS};
use crate::scale::Scale;
use crate::{Table, over_time};

/// A demand, a load or a capacity: whole, or to three significant figures.
pub fn amount(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 9.0) } else { 0.0 };
    let text = format!("{value:.*}", decimals as usize);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

/// For each variant, the first trial's fullest PoPs and uplinks. Trials react at different times, so a mean would blur them.
pub(crate) fn figures(record: &Record) -> Vec<Figure> {
    let figure = |rows: Vec<&GaugeRow>| {
        let (variant, first) = (&rows[0].variant, rows[0].trial);
        let mut gauges = grouped(rows.iter().copied().filter(|row| row.trial == first), |row| &row.name);
        let peak = |rows: &[&GaugeRow]| {
            rows.iter().filter_map(|it| Some(it.load / it.capacity.filter(|&it| it > 0.0)?)).fold(0.0, f64::max)
        };
        if gauges.len() > SERIES_COLOURS {
            gauges.sort_by(|one, other| peak(other).total_cmp(&peak(one)));
            gauges.truncate(SERIES_COLOURS);
        }
        let names = Vec::from_iter(gauges.iter().map(|rows| rows[0].name.clone()));
        let highest =
            gauges.iter().flatten().map(|row| row.load.max(row.capacity.unwrap_or_default())).fold(0.0, f64::max);
        let x = Scale::linear(rows.iter().map(|row| row.t_ms).fold(100.0, f64::max) / 1e3, 10.0, PIXELS);
        // Each reading is of the time before it.
        let stairs = |rows: &[&GaugeRow], y: &Scale, amount: fn(&GaugeRow) -> Option<f64>| {
            let points = rows.iter().filter_map(|row| Some((y.pixel(amount(row)?), x.pixel(row.t_ms / 1e3))));
            let points = Vec::from_iter(points);
            let levels = points.chunk_by(|one, other| one.0 == other.0).filter_map(<[_]>::last);
            points.first().map(|(y, _)| {
                format!("M{} {y}", PIXELS.0) + &String::from_iter(levels.map(|(y, x)| format!("V{y}H{x}")))
            })
        };
        lines::figure(
            (&["load", variant], titled(variant, "Load, against capacity in dashes")),
            &names,
            (highest, ""),
            |top, bottom| html! { (x_axis(&x, top, bottom, "time (s)")) (over_time::steps(&record.summary, variant, &x, [top - 16, bottom])) },
            |index, y| {
                html! {
                    @if let Some(outline) = stairs(&gauges[index], y, |row| row.capacity) { path.thin stroke-dasharray="6 4" d=(outline) {} }
                    @if let Some(outline) = stairs(&gauges[index], y, |row| Some(row.load)) { path.line d=(outline) {} }
                }
            },
        )
    };
    grouped(&record.gauges, |row| &row.variant).into_iter().map(figure).collect()
}

/// Each cell is a median over the trials.
pub fn demand_table(summary: &Summary) -> Table {
    let row = |trials: Vec<&DemandRow>| {
        let DemandRow { variant, probe, step, .. } = trials[0];
        let figures: [fn(&DemandRow) -> Option<f64>; 3] =
            [|it| it.dropped_percent, |it| it.settled_percent, |it| it.model_percent];
        let cells = figures.map(|figure| interval(&Estimate::of(trials.iter().copied().map(figure)), "-"));
        Some(
            [variant.clone(), summary.steps_ending_with(variant, *step)?, probe.clone()]
                .into_iter()
                .chain(cells)
                .collect(),
        )
    };
    let headings = &["Variant", "Step", "Probe", "Demand dropped %", "Once settled %", "Model %"];
    Table::new(headings, 3, summary.demand_by_step().into_iter().filter_map(row))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_amount_has_no_more_figures_than_it_needs() {
        assert_eq!(
            [0.0, 0.012345, 1.5, 99.96, 100.0, 123456.7].map(super::amount),
            ["0", "0.0123", "1.5", "100", "100", "123457"]
        );
    }
}
