//! Path exploration on a timeline: a bar for each AS path that a router held, one after another.

use std::collections::BTreeSet;

use edgelab_experiment::record::EventRow;
use maud::{Markup, html};

use crate::canvas::{colour, grouped, swatch, text_width};
use crate::scale::Scale;

/// The `path` events of one net: the one that changed most often.
pub(crate) struct Paths<'a> {
    pub net: Option<&'a str>,
    held: Vec<Held<'a>>,
}

struct Held<'a> {
    from_ms: f64,
    node: &'a str,
    /// `None` while the router has no route.
    path: Option<&'a str>,
}

/// A detail is `NET via ROUTER: ASN ASN…`, or `NET withdrawn`.
fn net_of(event: &EventRow) -> Option<&str> {
    event.detail.split(' ').next().filter(|_| event.kind == "path")
}

fn length(path: &str) -> usize {
    path.split(' ').filter(|word| word.parse::<u32>().is_ok()).count()
}

impl<'a> Paths<'a> {
    pub fn of(events: &[(f64, &'a EventRow)]) -> Self {
        let nets = grouped(events.iter().filter(|(_, event)| net_of(event).is_some()), |(_, event)| net_of(event));
        let busiest = nets.into_iter().max_by_key(Vec::len).unwrap_or_default();
        let held = |&&(from_ms, event): &&(f64, &'a EventRow)| Held {
            from_ms,
            node: &event.node,
            path: event.detail.split_once(": ").map(|(_, path)| path),
        };
        Self { net: busiest.first().and_then(|(_, event)| net_of(event)), held: busiest.iter().map(held).collect() }
    }

    pub fn is_about(&self, event: &EventRow) -> bool {
        net_of(event) == self.net
    }

    pub fn has(&self, node: &str) -> bool {
        self.held.iter().any(|held| held.node == node)
    }

    /// Each bar is labelled with its path, or with as much of the path's start as fits.
    pub fn bars(&self, node: &str, x: &Scale, end_ms: f64) -> Markup {
        let own = Vec::from_iter(self.held.iter().filter(|held| held.node == node));
        let ends = own.iter().skip(1).map(|next| next.from_ms).chain([end_ms]);
        html! {
            @for (held, until) in own.iter().zip(ends) {
                @let (left, text) = (x.pixel(held.from_ms), held.path.unwrap_or("no route"));
                @let width = (x.pixel(until) - left - 1).max(1);
                rect class={ "solid " (class(held.path.map(length))) } x=(left) y="-8" width=(width) height="16" {
                    title { (text) }
                }
                @let starts = text.rmatch_indices(' ').filter(|_| held.path.is_some());
                @let mut labels = [text.to_owned()].into_iter().chain(starts.map(|(at, _)| format!("{}…", &text[..at])));
                @if let Some(label) = labels.find(|label| text_width(label) < width) {
                    text.paper.middle x=(left + width / 2) y="4" { (label) }
                }
            }
        }
    }

    pub fn legend(&self) -> impl Iterator<Item = (Markup, String)> + use<'a> {
        let lengths = BTreeSet::from_iter(self.held.iter().map(|held| held.path.map(length)));
        let mut net = self.net;
        lengths.into_iter().map(move |length| {
            let meaning = match (length, net.take()) {
                (None, net) => format!("no route to {}", net.unwrap_or_default()),
                (Some(length), Some(net)) => format!("path of {length} to {net}"),
                (Some(length), None) => format!("path of {length}"),
            };
            (swatch(&class(length)), meaning)
        })
    }
}

/// By the path's length. The first colours are left to the PoPs in the lanes below.
fn class(length: Option<usize>) -> String {
    const POPS: usize = 3;
    const OWN: usize = 5;
    length.map_or("idle".into(), |length| colour(POPS + length % OWN))
}
