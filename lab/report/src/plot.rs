//! Latency over time, as SVG.
//!
//! Marks carry classes and no colours, so that one drawing serves the light page and the dark.

use std::collections::{BTreeMap, BTreeSet};

use edgelab_experiment::{DEFAULT_VARIANT, Key, Summary, Track, Trial};
use edgelab_probe::{Answer, Sample, millis};
use maud::{Markup, PreEscaped, html};

use crate::scale::Scale;

pub(crate) const STYLE: &str = include_str!("plot.css");

const TITLE_HEIGHT: i32 = 22;
const WIDTH: i32 = 900;
const LEFT: i32 = 64;
const RIGHT: i32 = WIDTH - 16;
const TOP: i32 = 24;
const BOTTOM: i32 = 190;
/// The band that marks failed probes.
const LANES_TOP: i32 = BOTTOM + 10;
const LANES_HEIGHT: i32 = 18;
/// How many `popN` classes the style sheet has.
const COLOURS: usize = 6;

/// Where a plot is shown. A file must carry its own style.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Setting {
    Page,
    OwnFile,
}

/// A colour for each PoP, the same in every plot.
pub(crate) struct Palette<'a>(Vec<&'a str>);

impl<'a> Palette<'a> {
    pub fn of(trials: &'a [Trial]) -> Self {
        let samples = trials.iter().flat_map(|trial| &trial.tracks).flat_map(|track| &track.samples);
        let mut seen = BTreeSet::new();
        Self(samples.flat_map(|sample| &sample.outcome).map(answerer).filter(|pop| seen.insert(*pop)).collect())
    }

    fn class(&self, pop: &str) -> String {
        format!("pop{}", self.0.iter().position(|known| *known == pop).unwrap_or_default() % COLOURS)
    }
}

fn answerer(answer: &Answer) -> &str {
    answer.pop.as_deref().unwrap_or("answered")
}

/// One client's samples of one probe, from every trial.
pub(crate) fn latency_over_time(
    tracks: &[(&Trial, &Track)],
    summary: &Summary,
    palette: &Palette,
    setting: Setting,
) -> Markup {
    let answers = || {
        tracks.iter().flat_map(|(trial, track)| {
            track.samples.iter().filter_map(|sample| Some((trial.ms(sample.due), sample.outcome.as_ref().ok()?)))
        })
    };
    let totals = || answers().map(|(_, answer)| millis(answer.total).max(0.001));
    let (least, most) = totals().reduce(f64::min).zip(totals().reduce(f64::max)).unwrap_or((1.0, 1.0));
    let y = Scale::for_latency(least, most, (BOTTOM.into(), TOP.into()));
    let x = Scale::linear(summary.duration_ms / 1000.0, 10.0, (LEFT.into(), RIGHT.into()));

    // Samples that fall on one pixel are drawn once.
    let mut dots: BTreeMap<&str, BTreeSet<(i32, i32)>> = BTreeMap::new();
    for (sent_ms, answer) in answers() {
        dots.entry(answerer(answer)).or_default().insert((x.pixel(sent_ms / 1000.0), y.pixel(millis(answer.total))));
    }
    let (_, first) = tracks[0];
    let Key { variant, probe, client } = &first.key;
    let prefix = if variant == DEFAULT_VARIANT { String::new() } else { format!("{variant}: ") };
    let title = format!("{prefix}{probe} ({}) from {client}", first.protocol);
    let axis = LANES_TOP + LANES_HEIGHT;
    let height = TITLE_HEIGHT + axis + 22;
    html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 " (-TITLE_HEIGHT) " " (WIDTH) " " (height) }
            role="img" aria-label={ "Latency over time: " (title) }
        {
            @if setting == Setting::OwnFile { style { (PreEscaped(STYLE)) } }
            rect.paper y=(-TITLE_HEIGHT) width=(WIDTH) height=(height) {}
            text.title x="4" y="-6" { (title) }
            @for &tick in &y.ticks {
                path.grid d={ "M" (LEFT) " " (y.pixel(tick)) "H" (RIGHT) } {}
                text x=(LEFT - 8) y=(y.pixel(tick) + 4) text-anchor="end" { (tick) " ms" }
            }
            @for &tick in &x.ticks {
                text x=(x.pixel(tick)) y=(axis + 16) text-anchor="middle" { (tick) " s" }
            }
            text x=(LEFT - 8) y=(axis - 5) text-anchor="end" { "failed" }
            rect.lanes x=(LEFT) y=(LANES_TOP) width=(RIGHT - LEFT) height=(LANES_HEIGHT) {}
            path.failures d=(failures(tracks, &x)) {}
            (steps(summary, variant, &x))
            @for (pop, dots) in &dots { (cloud(pop, dots, palette)) }
        }
    }
}

/// One PoP's dots, with its name beside them, so that colour is never the only clue.
fn cloud(pop: &str, dots: &BTreeSet<(i32, i32)>, palette: &Palette) -> Markup {
    // Neighbours in a row are one stroke, which keeps a dense cloud small.
    let by_row: BTreeSet<_> = dots.iter().map(|&(x, y)| (y, x)).collect();
    let by_row = Vec::from_iter(by_row);
    let strokes = by_row.chunk_by(|a, b| a.0 == b.0 && b.1 - a.1 <= 2);
    let outline: String =
        strokes.map(|run| format!("M{} {}h{}", run[0].1, run[0].0, run[run.len() - 1].1 - run[0].1)).collect();
    let (x, y) = dots.iter().nth(dots.len() / 2).copied().unwrap_or_default();
    html! {
        path class={ "dots " (palette.class(pop)) } d=(outline) {}
        text class={ "label " (palette.class(pop)) } x=(x) y=(y - 8) text-anchor="middle" { (pop) }
    }
}

/// A box for each run of failed probes, from the first of them to the next probe.
fn failures(tracks: &[(&Trial, &Track)], x: &Scale) -> String {
    let lane = f64::from(LANES_HEIGHT) / tracks.len() as f64;
    let mut boxes = BTreeSet::new();
    for (index, (trial, track)) in tracks.iter().enumerate() {
        let mut runs = track.samples.chunk_by(|a, b| a.outcome.is_ok() == b.outcome.is_ok()).peekable();
        while let Some(run) = runs.next() {
            if let [Sample { outcome: Err(_), .. }, ..] = run {
                let left = x.pixel(trial.ms(run[0].due) / 1000.0);
                let right = x.pixel(trial.ms(runs.peek().map_or(&run[run.len() - 1], |next| &next[0]).due) / 1000.0);
                boxes.insert((index, left, (right - left).max(1)));
            }
        }
    }
    let draw = |(index, left, width)| {
        format!("M{left} {:.1}h{width}v{:.2}h-{width}z", f64::from(LANES_TOP) + lane * index as f64, lane * 0.85)
    };
    boxes.into_iter().map(draw).collect()
}

fn steps(summary: &Summary, variant: &str, x: &Scale) -> Markup {
    const CHARACTER_WIDTH: usize = 7;
    let steps = summary.steps_of(variant);
    let pixels: Vec<i32> = steps.iter().map(|step| x.pixel(step.at_ms / 1000.0)).chain([WIDTH]).collect();
    html! {
        @for (index, step) in steps.iter().enumerate() {
            @let fits = step.fault.len() * CHARACTER_WIDTH < (pixels[index + 1] - pixels[index]) as usize;
            path.step d={ "M" (pixels[index]) " 4V" (LANES_TOP + LANES_HEIGHT) } {}
            text.label x=(pixels[index] + 5) y="14" {
                title { "step " (index) ": " (step.fault) }
                @if fits { (step.fault) } @else { (index) }
            }
        }
    }
}
