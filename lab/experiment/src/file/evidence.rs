//! Refusing a claim that its probes cannot put to the test, since it would be met whatever the lab did.

use std::ops;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::time::Duration;

use edgelab_probe::{Reuse, Series, millis};
use edgelab_topology::plan::NodeId;
use edgelab_topology::yaml::Value;

use crate::expect::Claim;
use crate::expect::metrics::{Form, Range};
use crate::{Expectation, ProbeSet, Step, Variant};

/// `line` is where the file has `expectation`, and `duration` is a trial's.
pub(super) fn check(line: Value, expectation: &Expectation, variant: &Variant, duration: Duration) -> Option<()> {
    let covers = |&(set, client): &(&ProbeSet, NodeId)| {
        expectation.probe.as_ref().is_none_or(|probe| *probe == set.name)
            && expectation.client.as_ref().is_none_or(|name| *name == variant.plan[client].name)
    };
    let has_demand =
        variant.probes_of_demand().any(|set| expectation.probe.as_ref().is_none_or(|probe| *probe == set.name));
    let is_amiss = |claim: &&Claim| match claim.metric.is_of_demand() {
        true => !has_demand,
        false => claim.metric.is_of_users() != variant.internet.is_some(),
    };
    match expectation.claims.iter().find(is_amiss) {
        Some(claim) if claim.metric.is_of_demand() => {
            let needs = "a capacity, a flood or a rule, and a UDP probe to the first prefix";
            return line.reject(format_args!("`{}` needs {needs}", claim.text));
        }
        Some(claim) if claim.metric.is_of_users() => {
            return line.reject(format_args!("`{}` needs a topology with an `internet`", claim.text));
        }
        Some(claim) => {
            let instead = "bound a figure of all its users, such as `metric: users.downtime_p50_ms`";
            return line
                .reject(format_args!("`{}` is about probes, and an Internet sends none; {instead}", claim.text));
        }
        None => {}
    }
    let of_users = variant.probes.iter().filter(|_| variant.internet.is_some());
    let sets = variant.senders().filter(covers).map(|(set, _)| set).chain(of_users);
    let series = Vec::from_iter(sets.map(|set| &set.series));
    if series.is_empty() {
        return line.reject("no client sends the probe that this line is about");
    }
    let scope = Scope { series, steps: &variant.steps, step: expectation.step, duration };
    for claim in &expectation.claims {
        if let Some(why) = scope.why_untested(claim) {
            line.error(format_args!("`{}` tests nothing: {why}", claim.text));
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
        let sent = || self.series.iter().map(|series| series.count as usize);
        let only =
            |sent: usize, place| claim.allows(sent as f64).then(|| format!("only {sent} probes are sent{place}"));
        let timeout = self.series.iter().map(|series| series.timeout).max()?;
        let keeps = |series: &&Series| series.target.protocol.is_http() && series.reuse == Reuse::Kept;
        // An answer takes some time, but an excess over another can be less than none.
        let is_plain = claim.reference.as_ref().is_none_or(|other| other.times == 0.0 && other.round_trips.is_empty());
        let low_is_idle = match claim.low {
            Unbounded => true,
            Included(low) => low <= 0.0,
            Excluded(low) => low < 0.0 || low == 0.0 && claim.metric.range == Range::ToTimeout && is_plain,
        };
        match claim.metric.range {
            Range::Any => None,
            Range::ToSentIfKept if !self.series.iter().any(keeps) => {
                Some("only a kept connection of h1, h2 or h3 can break, and this line covers none".into())
            }
            _ if !low_is_idle => None,
            Range::ToTimeout if claim.metric.form == Form::Excess => {
                claim.allows(millis(timeout)).then(|| format!("every answer takes from 0 to {timeout:?}, its timeout"))
            }
            Range::ToTimeout if claim.high == Unbounded => Some("every answer takes some time".into()),
            _ if claim.high == Unbounded => Some("every count is at least 0, and so is every time".into()),
            Range::FromZero => None,
            Range::ToSent | Range::ToSentIfKept => only(sent().max()?, ""),
            Range::ToSentTogether => only(sent().sum(), ""),
            Range::ToSentInWindow => only(self.sent_in_windows().max()?, " in the step's window"),
            Range::ToTimeout => claim
                .allows(millis(timeout))
                .then(|| format!("an answer that takes over {timeout:?} times out, and is not counted")),
            Range::ToHundred => claim.allows(100.0).then(|| "no more than 100% can be lost".into()),
            Range::ToWindow => {
                let longest = self.windows().map(|window| window.end - window.start).max()?;
                claim.allows(millis(longest)).then(|| format!("the step's window lasts only {longest:?}"))
            }
            Range::ToDuration => claim
                .allows(millis(self.duration).next_down())
                .then(|| format!("a trial lasts only {:?}", self.duration)),
        }
    }

    /// From each step to the next.
    fn windows(&self) -> impl Iterator<Item = ops::Range<Duration>> {
        self.step.map_or(self.steps, |step| &self.steps[step..=step]).iter().map(|step| {
            let next = self.steps.get(self.steps.partition_point(|other| other.at <= step.at));
            step.at..next.map_or(self.duration, |next| next.at)
        })
    }

    /// By each client of each probe, in each step's window.
    fn sent_in_windows(&self) -> impl Iterator<Item = usize> {
        self.windows().flat_map(|window| {
            self.series.iter().map(move |series| sent_before(series, window.end) - sent_before(series, window.start))
        })
    }
}

fn sent_before(series: &Series, time: Duration) -> usize {
    let due = (time.as_nanos() * u128::from(series.connections)).div_ceil(series.every.as_nanos());
    due.min(series.count.into()) as usize
}
