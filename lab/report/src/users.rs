//! A run on a whole Internet: how many of its users were without service, for how long, and what BGP did meanwhile.

use std::collections::BTreeMap;

use edgelab_experiment::record::Record;
use edgelab_experiment::{Cost, ServiceRow, Summary, UserRow};
use maud::html;

use crate::Table;
use crate::canvas::{Figure, SERIES_COLOURS, grouped, interval, labels, number, x_axis};
use crate::lines::{self, PIXELS};
use crate::scale::Scale;

type Share = fn(&ServiceRow) -> f64;

const SHARES: [(&str, &str, Share); 3] = [
    ("without-service", "Users without service", |row| {
        row.black_hole_percent + row.loop_percent + row.overload_percent
    }),
    ("black-holes", "Of all users, those whose packets are dropped", |row| row.black_hole_percent),
    ("loops", "Of all users, those whose packets loop", |row| row.loop_percent),
];

/// Each share over time, with a line for each variant and probe: the mean of its trials.
pub(crate) fn figures(record: &Record) -> Vec<Figure> {
    let all = grouped(&record.service, |row| (&row.variant, &row.probe));
    let last_ms = record.service.iter().map(|row| row.t_ms).fold(0.0, f64::max);
    let x = Scale::linear((last_ms * 1.1).min(record.summary.duration_ms).max(100.0) / 1e3, 10.0, PIXELS);
    let figure = |sheet: usize, series: &[Vec<&ServiceRow>], (name, title, share): (&str, &str, Share)| {
        let (names, shared) =
            labels(&Vec::from_iter(series.iter().map(|it| [it[0].variant.clone(), it[0].probe.clone()])));
        let means = Vec::from_iter(series.iter().map(|rows| mean(rows, share)));
        let (highest, number) =
            (means.iter().flatten().map(|&(_, it)| it).fold(0.0, f64::max), (sheet + 1).to_string());
        let name = (&[name, &number][..if sheet == 0 { 1 } else { 2 }], format!("{title}{shared}"));
        lines::figure(
            name,
            &names,
            (highest, "%"),
            |top, bottom| x_axis(&x, top, bottom, "time (s)"),
            |index, y| {
                let mut stairs =
                    Vec::from_iter(means[index].iter().map(|&(ms, percent)| (x.pixel(ms / 1e3), y.pixel(percent))));
                stairs.dedup_by_key(|&mut (_, y)| y);
                let steps = String::from_iter(stairs.iter().map(|(x, y)| format!("H{x}V{y}")));
                html! { path.line d={ "M" (PIXELS.0) " " (stairs[0].1) (steps) "H" (PIXELS.1) } {} }
            },
        )
    };
    let sheets = all.chunks(SERIES_COLOURS).enumerate();
    sheets.flat_map(|(sheet, series)| SHARES.map(|share| figure(sheet, series, share))).collect()
}

/// At each time that any trial's share changes.
fn mean(rows: &[&ServiceRow], share: Share) -> Vec<(f64, f64)> {
    let (mut rows, mut latest) = (rows.to_vec(), BTreeMap::new());
    rows.sort_by(|one, other| one.t_ms.total_cmp(&other.t_ms));
    let at_once = rows.chunk_by(|one, other| one.t_ms == other.t_ms).map(|rows| {
        latest.extend(rows.iter().map(|row| (row.trial, share(row))));
        (rows[0].t_ms, latest.values().sum::<f64>() / latest.len() as f64)
    });
    at_once.collect()
}

/// What the steps cost users, and what BGP did. Each cell is a median over the trials.
pub fn user_tables(summary: &Summary) -> [Table; 2] {
    let steps = summary.users_by_step();
    let table = |headings, cells: fn(&[&UserRow]) -> Vec<String>| {
        let row = |trials: &Vec<&UserRow>| {
            let UserRow { variant, probe, step, .. } = trials[0];
            Some(
                [vec![variant.clone(), summary.steps_ending_with(variant, *step)?, probe.clone()], cells(trials)]
                    .concat(),
            )
        };
        Table::new(headings, 3, steps.iter().filter_map(row))
    };
    let of_users = &["Variant", "Step", "Probe", "Hit", "Stranded", "Moved", "Down p50 s", "Down p95 s", "Moved p80 s"];
    let of_bgp = &["Variant", "Step", "Probe", "Settled p50 s", "Mean s", "Paths held", "Most", "Updates"];
    [
        table(of_users, |trials| {
            let shares: [fn(&Cost) -> f64; 3] = [|it| it.hit_percent, |it| it.stranded_percent, |it| it.moved_percent];
            let times =
                [seconds(trials, |it| it.downtime_p50_ms, "never"), seconds(trials, |it| it.downtime_p95_ms, "never")];
            let shares = shares.into_iter().map(|share| number(median(trials, share)) + "%");
            shares.chain(times).chain([seconds(trials, |it| it.moved_p80_ms, "-")]).collect()
        }),
        table(of_bgp, |trials| {
            vec![
                seconds(trials, |it| it.settled_p50_ms, "-"),
                seconds(trials, |it| it.settled_mean_ms, "-"),
                number(median(trials, |it| it.paths_mean)),
                format!("{:.0}", median(trials, |it| it.paths_max.into())),
                format!("{:.0}", median(trials, |it| it.updates as f64)),
            ]
        }),
    ]
}

fn median(trials: &[&UserRow], figure: fn(&Cost) -> f64) -> f64 {
    UserRow::estimate(trials, |cost| Some(figure(cost))).median.unwrap_or_default()
}

fn seconds(trials: &[&UserRow], ms: fn(&Cost) -> Option<f64>, never: &str) -> String {
    interval(&UserRow::estimate(trials, |cost| Some(ms(cost)? / 1e3)), never)
}
