//! Latency over time, coloured by label, or else by PoP.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use edgelab_experiment::record::{Point, Record};
use edgelab_experiment::{Latency, Summary};
use maud::{Markup, html};

use crate::canvas::{AXIS_HEIGHT, Figure, Palette, WIDTH, grouped, shortened, text_width, titled, x_axis};
use crate::scale::Scale;

/// About how many plots a run gets, shared among its variants.
const PLOTS: usize = 18;
const LEFT: i32 = 64;
const RIGHT: i32 = WIDTH - 16;
const TOP: i32 = 24;
const BOTTOM: i32 = 170;
/// The band that marks failed probes.
const LANES_TOP: i32 = BOTTOM + 10;

/// A plot for each probe and client, or for those that lost most, and then for those that moved.
pub(crate) fn figures(record: &Record, palette: &Palette) -> Vec<Figure> {
    let summary = &record.summary;
    let moved = |row: &Latency| summary.failovers.iter().any(|step| step.key == row.key && step.moves());
    let variants = grouped(&summary.latency, |row| &row.key.variant);
    let each = PLOTS.div_ceil(variants.len().max(1));
    let chosen = variants.into_iter().flat_map(|mut rows| {
        if rows.len() > each {
            rows.sort_by_cached_key(|row| Reverse((row.failed, moved(row))));
        }
        rows.into_iter().take(each)
    });
    chosen.map(|row| plot(row, record, palette)).collect()
}

/// One client's samples of one probe, from every trial.
fn plot(row: &Latency, record: &Record, palette: &Palette) -> Figure {
    let (key, trials) = (&row.key, record.trials_of(&row.key));
    let answers = || trials.iter().flatten().filter_map(|point| Some((point, point.total_ms?.max(0.001))));
    let totals = || answers().map(|(_, total)| total);
    let (least, most) = totals().reduce(f64::min).zip(totals().reduce(f64::max)).unwrap_or((1.0, 1.0));
    let setting = record.summary.settings.iter().find(|setting| setting.variant == key.variant);
    let y = Scale::for_latency(least, most, (BOTTOM.into(), TOP.into()));
    let x = Scale::linear(setting.map_or(0.0, |own| own.duration_ms) / 1e3, 10.0, (LEFT.into(), RIGHT.into()));

    // Samples that fall under one dot are drawn once.
    let mut dots: BTreeMap<&str, BTreeSet<(i32, i32)>> = BTreeMap::new();
    for (point, total) in answers() {
        let dot = (x.pixel(point.sent_ms / 1e3) & !1, y.pixel(total));
        dots.entry(answerer(point, row)).or_default().insert(dot);
    }
    let lanes = (trials.len() as i32 * 2).clamp(18, 60);
    let axis = LANES_TOP + lanes;
    let body = html! {
        rect.band x=(LEFT) y=(LANES_TOP) width=(RIGHT - LEFT) height=(lanes) {}
        (x_axis(&x, axis, axis, "time sent (s)"))
        @for &tick in &y.ticks {
            path.grid d={ "M" (LEFT) " " (y.pixel(tick)) "H" (RIGHT) } {}
            text.end x=(LEFT - 8) y=(y.pixel(tick) + 4) { (tick) " ms" }
        }
        text.end x=(LEFT - 8) y=(LANES_TOP + lanes / 2 + 4) { "failed" }
        path.solid.failed d=(failures(trials, &x, lanes)) {}
        (steps(&record.summary, &key.variant, &x, [4, axis]))
        @for (pop, dots) in &dots { (cloud(pop, dots, palette)) }
    };
    let title = titled(&key.variant, &format!("{} ({}) from {}", key.probe, row.protocol, key.client));
    Figure::new(&[&key.variant, &key.probe, &key.client], title, axis + AXIS_HEIGHT, body)
}

/// A label says more than the PoP does. A bare TCP handshake does not say who answered it, and nor does an origin.
pub(crate) fn answerer<'a>(point: &'a Point, row: &'a Latency) -> &'a str {
    let origin = row.answered_by.as_deref().filter(|_| row.protocol.is_http());
    point.label.as_deref().or(point.pop.as_deref()).or(origin).unwrap_or("answered")
}

/// One PoP's dots, with its name beside them, so that colour is never the only clue.
fn cloud(pop: &str, dots: &BTreeSet<(i32, i32)>, palette: &Palette) -> Markup {
    // Neighbours in a row are one stroke, which keeps a dense cloud small.
    let by_row: BTreeSet<_> = dots.iter().map(|&(x, y)| (y, x)).collect();
    let by_row = Vec::from_iter(by_row);
    let strokes = by_row.chunk_by(|a, b| a.0 == b.0 && b.1 - a.1 <= 2);
    let outline: String =
        strokes.map(|run| format!("M{} {}h{}", run[0].1, run[0].0, run[run.len() - 1].1 - run[0].1)).collect();
    let (x, _) = dots.iter().nth(dots.len() / 2).copied().unwrap_or_default();
    let (y, _) = by_row[by_row.len() / 2];
    html! {
        path class={ "dots " (palette.class(pop)) } d=(outline) {}
        text class={ "label middle " (palette.class(pop)) } x=(x) y=(y - 8) { (shortened(pop, 30)) }
    }
}

/// A box for each run of failed probes, from the first of them to the next probe.
fn failures(trials: &[Vec<Point>], x: &Scale, height: i32) -> String {
    // Past a pixel each, trials share their lanes.
    let lanes = trials.len().min(height as usize);
    let lane = f64::from(height) / lanes as f64;
    let mut boxes = BTreeSet::new();
    for (trial, points) in trials.iter().enumerate() {
        for (_, from, to) in runs(points, |point| point.total_ms.is_some()).filter(|(answered, ..)| !answered) {
            boxes.insert((trial % lanes, x.pixel(from / 1e3), x.pixel(to / 1e3)));
        }
    }
    let mut merged: Vec<(usize, i32, i32)> = Vec::new();
    for (index, left, right) in boxes {
        match merged.last_mut() {
            Some(last) if last.0 == index && left <= last.2 => last.2 = last.2.max(right),
            _ => merged.push((index, left, right.max(left + 1))),
        }
    }
    let draw = |(index, left, right)| {
        format!("M{left} {:.1}H{right}v{:.1}H{left}z", f64::from(LANES_TOP) + lane * index as f64, lane * 0.85)
    };
    merged.into_iter().map(draw).collect()
}

/// Each run of probes with one outcome, from its first probe to the next run's.
pub(crate) fn runs<'a, F: PartialEq>(
    points: &'a [Point],
    outcome: impl Fn(&'a Point) -> F,
) -> impl Iterator<Item = (F, f64, f64)> {
    let mut runs: Vec<(F, f64, f64)> = Vec::new();
    for point in points {
        if let Some(last) = runs.last_mut() {
            last.2 = point.sent_ms;
        }
        if runs.last().is_none_or(|last| last.0 != outcome(point)) {
            runs.push((outcome(point), point.sent_ms, point.sent_ms));
        }
    }
    runs.into_iter()
}

pub(crate) fn steps(summary: &Summary, variant: &str, x: &Scale, [top, bottom]: [i32; 2]) -> Markup {
    let steps = summary.steps_of(variant);
    let pixels: Vec<i32> = steps.iter().map(|step| x.pixel(step.at_ms / 1000.0)).chain([WIDTH]).collect();
    html! {
        @for (index, step) in steps.iter().enumerate() {
            @let room = pixels[index + 1] - pixels[index];
            path.step d={ "M" (pixels[index]) " " (top) "V" (bottom) } {}
            text.label x=(pixels[index] + 5) y=(top + 10) {
                title { "step " (index) ": " (step.fault) }
                @if text_width(&step.fault) < room { (step.fault) } @else if room > 20 { (index) }
            }
        }
    }
}
