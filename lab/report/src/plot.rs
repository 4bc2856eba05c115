//! Latency over time, as SVG.
//!
//! Marks carry classes and no colours, so that one drawing serves the light page and the dark.

use std::collections::{BTreeMap, BTreeSet};

use edgelab_experiment::{Summary, Track, Trial};
use edgelab_probe::{Answer, millis};
use maud::{Markup, html};

use crate::scale::Scale;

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
    answer.pop.as_deref().unwrap_or("origin")
}

/// One client's samples of one probe, from every trial.
pub(crate) fn latency_over_time(tracks: &[(&Trial, &Track)], summary: &Summary, palette: &Palette) -> Markup {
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
    let title = format!("{} ({}) from {}", first.key.probe, first.protocol, first.key.client);
    let axis = LANES_TOP + LANES_HEIGHT;
    html! {
        figure {
            figcaption { (title) }
            svg viewBox={ "0 0 " (WIDTH) " " (axis + 22) } role="img" aria-label={ "Latency over time: " (title) } {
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
                (steps(summary, &x))
                @for (pop, dots) in &dots { (cloud(pop, dots, palette)) }
            }
        }
    }
}

/// One PoP's dots, with its name beside them, so that colour is never the only clue.
fn cloud(pop: &str, dots: &BTreeSet<(i32, i32)>, palette: &Palette) -> Markup {
    let outline: String = dots.iter().map(|(x, y)| format!("M{x} {y}h0")).collect();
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
            if run[0].outcome.is_err() {
                let left = x.pixel(trial.ms(run[0].due) / 1000.0);
                let right = runs.peek().map_or(RIGHT, |next| x.pixel(trial.ms(next[0].due) / 1000.0));
                boxes.insert((index, left, (right - left).max(1)));
            }
        }
    }
    let draw = |(index, left, width)| {
        format!("M{left} {:.1}h{width}v{:.2}h-{width}z", f64::from(LANES_TOP) + lane * index as f64, lane * 0.85)
    };
    boxes.into_iter().map(draw).collect()
}

fn steps(summary: &Summary, x: &Scale) -> Markup {
    const CHARACTER_WIDTH: usize = 7;
    let pixels: Vec<i32> = summary.steps.iter().map(|step| x.pixel(step.at_ms / 1000.0)).chain([WIDTH]).collect();
    html! {
        @for (index, step) in summary.steps.iter().enumerate() {
            @let fits = step.fault.len() * CHARACTER_WIDTH < (pixels[index + 1] - pixels[index]) as usize;
            path.step d={ "M" (pixels[index]) " 4V" (LANES_TOP + LANES_HEIGHT) } {}
            text.label x=(pixels[index] + 5) y="14" {
                title { "step " (index) ": " (step.fault) }
                @if fits { (step.fault) } @else { (index) }
            }
        }
    }
}
