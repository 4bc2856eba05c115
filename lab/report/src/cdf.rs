//! The distribution of latency. Failed probes count, so a curve that had any stops short of 100%.

use edgelab_experiment::Latency;
use edgelab_experiment::record::Record;
use maud::html;

use crate::canvas::{AXIS_HEIGHT, Figure, SERIES_COLOURS, WIDTH, colour, grouped, labels, legend, number, x_axis};
use crate::scale::Scale;

const LEFT: i32 = 64;
const RIGHT: i32 = WIDTH - 16;
const HEIGHT: i32 = 220;
pub(crate) const PIXELS: (f64, f64) = (LEFT as f64, RIGHT as f64);

/// A curve for each variant, probe and client. If those are too many, clients are pooled, and then each
/// probe gets a figure of its own.
pub(crate) fn figures(record: &Record) -> Vec<Figure> {
    let rows = &record.summary.latency;
    let pooled = rows.len() > SERIES_COLOURS;
    let curves = grouped(rows, |row| (&row.key.variant, &row.key.probe, (!pooled).then_some(&row.key.client)));
    let is_compared = |probe: &String| curves.iter().filter(|curve| curve[0].key.probe == *probe).count() > 1;
    let apart = |probe| (curves.len() > SERIES_COLOURS && is_compared(probe)).then_some(probe);
    let sheets = grouped(&curves, |curve| apart(&curve[0].key.probe));
    let sheets = Vec::from_iter(sheets.iter().flat_map(|curves| curves.chunks(SERIES_COLOURS)));
    let figure = |(index, curves): (usize, &&[&Vec<&Latency>])| {
        plot(&if sheets.len() == 1 { "cdf".into() } else { format!("cdf-{}", index + 1) }, curves, record)
    };
    sheets.iter().enumerate().map(figure).collect()
}

fn plot(name: &str, curves: &[&Vec<&Latency>], record: &Record) -> Figure {
    let distribution = |rows: &&Vec<&Latency>| {
        let points = || rows.iter().flat_map(|row| record.trials_of(&row.key)).flatten();
        let mut totals: Vec<f64> = points().filter_map(|point| point.total_ms).collect();
        totals.sort_by(f64::total_cmp);
        (totals, points().count().max(1) as f64)
    };
    let parts = |rows: &&Vec<&Latency>| {
        let clients = if let [row] = rows[..] { row.key.client.clone() } else { format!("{} clients", rows.len()) };
        [rows[0].key.variant.clone(), rows[0].key.probe.clone(), clients]
    };
    let distributions = Vec::from_iter(curves.iter().map(distribution));
    let (names, shared) = labels(&Vec::from_iter(curves.iter().map(parts)));
    let curve = |(name, (values, count)): (String, (Vec<f64>, f64))| {
        let failed = 100.0 * (1.0 - values.len() as f64 / count);
        let name = if failed > 0.0 { format!("{name} ({}% failed)", number(failed.max(0.01))) } else { name };
        Curve { name, values, count }
    };
    let curves = Vec::from_iter(names.into_iter().zip(distributions).map(curve));
    let ends = curves.iter().flat_map(|curve| curve.values.first().into_iter().chain(curve.values.last()).copied());
    let x = Scale::for_values(ends, PIXELS);
    draw(name, format!("Share of probes answered within a time{shared}"), "latency (ms)", &x, &curves)
}

/// A distribution. Those of its `count` members that have no value lie beyond the axis.
pub(crate) struct Curve {
    pub name: String,
    /// In order.
    pub values: Vec<f64>,
    pub count: f64,
}

pub(crate) fn draw(name: &str, title: String, caption: &str, x: &Scale, curves: &[Curve]) -> Figure {
    let mark = |index| html! { path class={ "line " (colour(index)) } d="M-8 0h16" {} };
    let (legend, top) = legend(LEFT, curves.iter().enumerate().map(|(index, curve)| (mark(index), curve.name.clone())));
    let (top, bottom) = (top + 6, top + 6 + HEIGHT);
    let y = Scale::linear(100.0, 5.0, (bottom.into(), top.into()));
    let body = html! {
        (legend)
        (x_axis(x, top, bottom, caption))
        @for &tick in &y.ticks {
            path.grid d={ "M" (LEFT) " " (y.pixel(tick)) "H" (RIGHT) } {}
            text.end x=(LEFT - 8) y=(y.pixel(tick) + 4) { (tick) "%" }
        }
        @for (index, curve) in curves.iter().enumerate() {
            path class={ "line " (colour(index)) } d=(stairs(&curve.values, curve.count, x, &y)) {}
        }
    };
    Figure::new(&[name], title, bottom + AXIS_HEIGHT, body)
}

/// A step for each pixel at which the curve rises.
fn stairs(totals: &[f64], sent: f64, x: &Scale, y: &Scale) -> String {
    let (mut answered, mut level) = (0, y.pixel(0.0));
    let mut path = format!("M{} {level}", x.pixel(totals.first().copied().unwrap_or_default()));
    for column in totals.chunk_by(|&a, &b| x.pixel(a) == x.pixel(b)) {
        answered += column.len();
        let next = y.pixel(100.0 * answered as f64 / sent);
        if std::mem::replace(&mut level, next) != next {
            path += &format!("H{}V{next}", x.pixel(column[0]));
        }
    }
    path + &format!("H{RIGHT}")
}
