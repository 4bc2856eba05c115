//! Refusing a claim that its probes cannot put to the test, since it would be met whatever the lab did.

use std::time::Duration;

use edgelab_probe::{Reuse, Series};
use edgelab_topology::plan::NodeId;
use edgelab_topology::yaml::Value;

use crate::{Bounds, Claim, Expectation, ProbeSet, Step, Variant};

/// `line` is where the file has `expectation`, and `duration` is a trial's.
pub(super) fn check(line: Value, expectation: &Expectation, variant: &Variant, duration: Duration) -> Option<()> {
    let covers = |&(set, client): &(&ProbeSet, NodeId)| {
        expectation.probe.as_ref().is_none_or(|probe| *probe == set.name)
            && expectation.client.as_ref().is_none_or(|name| *name == variant.plan[client].name)
    };
    let series = Vec::from_iter(variant.senders().filter(covers).map(|(set, _)| &set.series));
    if series.is_empty() {
        return line.reject("no client sends the probe that this line is about");
    }
    let scope = Scope { series, steps: &variant.steps, step: expectation.step, duration };
    for claim in &expectation.claims {
        if let Some(why) = scope.why_untested(claim) {
            line.error(format_args!("`{claim}` tests nothing: {why}"));
        }
    }
    Some(())
}

/// What a line covers.
struct Scope<'a> {
    /// One for each client of each probe.
    series: Vec<&'a Series>,
    /// All of the variant's, and the one that the line names, if it does.
    steps: &'a [Step],
    step: Option<usize>,
    duration: Duration,
}

impl Scope<'_> {
    fn why_untested(&self, claim: &Claim) -> Option<String> {
        const NEVER_NEGATIVE: &str = "every count is at least 0";
        let sent = || self.series.iter().map(|series| series.count as usize);
        let at_most = |bound: usize, sent: usize| (bound >= sent).then(|| format!("only {sent} probes are sent"));
        let timeout = || self.series.iter().map(|series| series.timeout).max().unwrap_or_default();
        let keeps = |series: &&Series| series.target.protocol.is_http() && series.reuse == Reuse::Kept;
        match *claim {
            Claim::SpanningAtLeast(0)
            | Claim::FailedAtLeast(0)
            | Claim::BrokenAtLeast(0)
            | Claim::ServersAtLeast(0)
            | Claim::RebindsAtLeast(0)
            | Claim::StaleAtLeast(0)
            | Claim::LabelTotal(_, _, Bounds { low: Some(0), high: None }) => Some(NEVER_NEGATIVE.into()),
            Claim::BrokenAtMost(_) | Claim::BrokenAtLeast(_) if !self.series.iter().any(keeps) => {
                Some("only a kept connection of h1, h2 or h3 can break, and this line covers none".into())
            }
            Claim::FailedAtMost(most) | Claim::BrokenAtMost(most) | Claim::StaleAtMost(most) => {
                at_most(most, sent().max()?)
            }
            Claim::LabelTotal(_, _, Bounds { low: None | Some(0), high: Some(most) }) => at_most(most, sent().sum()),
            Claim::LostAtMost(most) if self.sent_in_windows().all(|sent| sent <= most) => {
                at_most(most, self.sent_in_windows().max()?).map(|why| why + " in the step's window")
            }
            Claim::P50Above(Duration::ZERO) => Some("every answer takes some time".into()),
            Claim::P50Below(limit) | Claim::P99Below(limit) if limit > timeout() => {
                Some(format!("an answer that takes over {:?} times out, and is not counted", timeout()))
            }
            Claim::P50Excess(ref reference, Bounds { low, high }) => {
                let is_plain = reference.times == 0.0 && reference.round_trips.is_empty();
                let low_is_idle = low.is_none_or(|low| low.is_zero() && is_plain);
                (low_is_idle && high.is_none_or(|high| high > timeout()))
                    .then(|| format!("every answer takes from 0 to {:?}, its timeout", timeout()))
            }
            Claim::StalenessBelow(limit) if limit >= self.duration => {
                Some(format!("a trial lasts only {:?}", self.duration))
            }
            // Each of the rest fails on some run, whatever its value.
            _ => None,
        }
    }

    /// By each client of each probe, in each step's window.
    fn sent_in_windows(&self) -> impl Iterator<Item = usize> {
        self.step.map_or(self.steps, |step| &self.steps[step..=step]).iter().flat_map(|step| {
            let next = self.steps.get(self.steps.partition_point(|other| other.at <= step.at));
            let end = next.map_or(self.duration, |next| next.at);
            self.series.iter().map(move |series| sent_before(series, end) - sent_before(series, step.at))
        })
    }
}

fn sent_before(series: &Series, time: Duration) -> usize {
    let due = (time.as_nanos() * u128::from(series.connections)).div_ceil(series.every.as_nanos());
    due.min(series.count.into()) as usize
}
