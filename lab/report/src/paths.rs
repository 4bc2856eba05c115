//! Path exploration on a timeline: a bar for each AS path that a router held, one after another.

use std::collections::BTreeSet;

use edgelab_control::event::{AsPath, What};
use edgelab_experiment::folder::EventRow;
use ipnet::IpNet;
use maud::{Markup, html};

use crate::canvas::{colour, grouped, swatch, text_width};
use crate::scale::Scale;

/// The `path` events of one net: the one that changed most often.
pub(crate) struct Paths<'a> {
    pub net: Option<IpNet>,
    held: Vec<Held<'a>>,
}

struct Held<'a> {
    net: IpNet,
    from_ms: f64,
    node: &'a str,
    /// `None` while the router has no route.
    path: Option<&'a AsPath>,
}

/// The net and the path, if this is a `path` event.
pub(crate) fn path_of(event: &EventRow) -> Option<(IpNet, Option<&AsPath>)> {
    match &event.what {
        What::Path { net, path, .. } | What::PathOriginated { net, path } => Some((*net, Some(path))),
        What::PathWithdrawn { net } => Some((*net, None)),
        _ => None,
    }
}

fn length(path: &AsPath) -> usize {
    path.0.len()
}

impl<'a> Paths<'a> {
    pub fn of(events: &[(f64, &'a EventRow)]) -> Self {
        let held = events.iter().filter_map(|&(from_ms, event)| {
            path_of(event).map(|(net, path)| Held { net, from_ms, node: &event.node, path })
        });
        let held = grouped(held, |held| held.net).into_iter().max_by_key(Vec::len).unwrap_or_default();
        Self { net: held.first().map(|held| held.net), held }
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
                @let (left, text) = (x.pixel(held.from_ms), held.path.map_or("no route".into(), AsPath::to_string));
                @let width = (x.pixel(until) - left - 1).max(1);
                rect class={ "solid " (class(held.path.map(length))) } x=(left) y="-8" width=(width) height="16" {
                    title { (text) }
                }
                @let starts = text.rmatch_indices(' ').filter(|_| held.path.is_some());
                @let mut labels = [text.clone()].into_iter().chain(starts.map(|(at, _)| format!("{}…", &text[..at])));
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
                (None, net) => format!("no route to {}", net.map(|net| net.to_string()).unwrap_or_default()),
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
