//! What an experiment expects, and whether a run met it.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use edgelab_base::Name;
use edgelab_probe::{FailureKind, Handshake, millis};

use serde::{Deserialize, Serialize};

use crate::analysis::MAX_VALUES;
use crate::{DEFAULT_VARIANT, Key, Outage, Reference, RolloutRow, Summary, Tally, TallyRow};

/// One line of `expect`, for one variant. It must hold in every trial, for every client, probe and
/// step unless it names one.
#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    pub variant: Name,
    pub client: Option<Name>,
    pub probe: Option<Name>,
    pub step: Option<usize>,
    pub claims: Vec<Claim>,
}

/// One key of a line, with its value.
#[derive(Clone, Debug, PartialEq)]
pub enum Claim {
    // Of a step's `Outage`.
    Pop(Name),
    OutageBelow(Duration),
    OutageAbove(Duration),
    MovedBelow(Duration),
    LostAtMost(usize),
    SpanningAtLeast(usize),
    // Of a step's servers together.
    RolloutOverheadBelow(Duration),
    // Of a trial's `Tally`.
    FailedAtMost(usize),
    FailedAtLeast(usize),
    BrokenAtMost(usize),
    BrokenAtLeast(usize),
    FailuresOnlyOn(Name),
    FailuresOnlyWith(String, String),
    ServersAtLeast(usize),
    RebindsAtLeast(usize),
    P50Below(Duration),
    P50Above(Duration),
    P99Below(Duration),
    LabelSeen(String, String),
    LabelAtEnd(String, String),
    ServedBy(Name),
    Handshake(Handshake),
    StaleAtMost(usize),
    StaleAtLeast(usize),
    StalenessBelow(Duration),
    // Of a trial's `Tally`, beside another probe's.
    P50Excess(Reference, Bounds<Duration>),
    // Of a trial's clients and probes together.
    LabelTotal(String, String, Bounds<usize>),
    FigureMax(String, Bounds<f64>),
    // Of a trial's servers together.
    CounterRises(&'static str),
}

/// At least one of the two is set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds<T> {
    pub low: Option<T>,
    pub high: Option<T>,
}

impl<T: fmt::Debug + PartialOrd + Copy> Bounds<T> {
    /// Each bound is itself within them.
    fn include(&self, value: T) -> bool {
        self.low.is_none_or(|low| value >= low) && self.high.is_none_or(|high| value <= high)
    }

    fn describe(&self, keys: [&str; 2]) -> String {
        let bounds = keys.iter().zip([&self.low, &self.high]);
        Vec::from_iter(bounds.filter_map(|(key, bound)| Some(format!("{key}: {:?}", bound.as_ref()?)))).join(", ")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub expect: String,
    pub met: bool,
    /// Each place where it did not hold.
    pub violations: Vec<String>,
}

impl Expectation {
    pub(crate) fn judge(&self, summary: &Summary) -> Verdict {
        let mut violations = Vec::new();
        for row in summary.outages.iter().filter(|row| self.covers(&row.key)) {
            let place = format!("trial {}, step {}, {} from {}", row.trial, row.step, row.key.probe, row.key.client);
            let why = self.claims.iter().find_map(|claim| claim.against_outage(&row.outage));
            let is_covered = self.step.is_none_or(|step| step == row.step);
            violations.extend(why.filter(|_| is_covered).map(|why| format!("{place}: {why}")));
        }
        let mut trials = BTreeSet::new();
        for row in summary.tallies.iter().filter(|row| self.covers(&row.key)) {
            let place = format!("trial {}, {} from {}", row.trial, row.key.probe, row.key.client);
            let why = self
                .claims
                .iter()
                .find_map(|claim| claim.against_tally(&row.tally).or_else(|| claim.against_other(row, summary)));
            violations.extend(why.map(|why| format!("{place}: {why}")));
            trials.insert(row.trial);
        }
        for &trial in &trials {
            let covered = || summary.tallies.iter().filter(|row| row.trial == trial && self.covers(&row.key));
            let why = self.claims.iter().find_map(|claim| {
                let why = claim.against_total(covered()).or_else(|| claim.against_highest(covered()));
                let why = why.or_else(|| claim.against_no_failures(covered()));
                why.or_else(|| claim.against_counters(summary, &self.variant, trial))
            });
            violations.extend(why.map(|why| format!("trial {trial}: {why}")));
        }
        for servers in summary.rollouts.chunk_by(|a, b| (&a.variant, a.step) == (&b.variant, b.step)) {
            let RolloutRow { variant, step, .. } = &servers[0];
            for &trial in
                trials.iter().filter(|_| *self.variant == **variant && self.step.is_none_or(|own| own == *step))
            {
                let why = self.claims.iter().find_map(|claim| claim.against_rollout(servers, trial as usize));
                violations.extend(why.map(|why| format!("trial {trial}, step {step}: {why}")));
            }
        }
        if trials.is_empty() {
            violations.push("no trial finished".into());
        }
        Verdict { expect: self.to_string(), met: violations.is_empty(), violations }
    }

    pub(crate) fn covers(&self, key: &Key) -> bool {
        let matches = |wanted: &Option<Name>, name: &str| wanted.as_deref().is_none_or(|wanted| wanted == name);
        *self.variant == key.variant && matches(&self.client, &key.client) && matches(&self.probe, &key.probe)
    }
}

/// Each `against_` method says how its figures break the claim, or that they hold no evidence for it. It leaves a
/// claim about other figures to the method for those.
impl Claim {
    pub(crate) fn is_about_a_step(&self) -> bool {
        self.is_about_a_window() || matches!(self, Self::SpanningAtLeast(_) | Self::RolloutOverheadBelow(_))
    }

    fn is_about_a_window(&self) -> bool {
        matches!(
            self,
            Self::Pop(_) | Self::OutageBelow(_) | Self::OutageAbove(_) | Self::MovedBelow(_) | Self::LostAtMost(_)
        )
    }

    fn against_outage(&self, outage: &Outage) -> Option<String> {
        let reaches = |ms: Option<f64>, limit: Duration| ms.is_none_or(|ms| ms >= millis(limit));
        Some(match *self {
            _ if self.is_about_a_window() && outage.sent == 0 => "no probe was sent in the step's window".into(),
            Self::Pop(ref pop) if outage.to_pop.as_deref() != Some(pop) => {
                format!("it ended at {}", outage.to_pop.as_deref().unwrap_or("no PoP"))
            }
            Self::OutageBelow(limit) if reaches(outage.outage_ms, limit) => {
                outage.outage_ms.map_or("service never returned".into(), |ms| format!("the outage was {ms} ms"))
            }
            Self::OutageAbove(_) if !outage.was_served => "no probe was answered before the outage".into(),
            Self::MovedBelow(_) if outage.from_pop.is_none() => "no PoP answered before the step".into(),
            Self::OutageAbove(limit) => {
                format!("the outage was {} ms", outage.outage_ms.filter(|&ms| ms <= millis(limit))?)
            }
            Self::MovedBelow(limit) if reaches(outage.moved_ms, limit) => {
                outage.moved_ms.map_or("it did not move".into(), |ms| format!("it moved after {ms} ms"))
            }
            Self::LostAtMost(most) if outage.lost > most => format!("it lost {}", outage.lost),
            Self::SpanningAtLeast(least) if outage.spanning < least => format!("{} spanned it", outage.spanning),
            _ => return None,
        })
    }

    fn against_rollout(&self, servers: &[RolloutRow], trial: usize) -> Option<String> {
        let &Self::RolloutOverheadBelow(limit) = self else { return None };
        let Some(ms) = RolloutRow::overhead_ms(servers, trial) else { return Some("a server was not reached".into()) };
        (ms >= millis(limit)).then(|| format!("the last server was live {ms:.1} ms after the delay to the farthest"))
    }

    fn against_tally(&self, tally: &Tally) -> Option<String> {
        let (failed, broken) = (tally.failed.values().sum::<usize>(), tally.broken.values().sum::<usize>());
        let answered = tally.sent - failed;
        Some(match *self {
            Self::FailedAtMost(most) if failed > most => format!("{failed} failed"),
            Self::FailedAtLeast(least) if failed < least => format!("{failed} failed"),
            Self::BrokenAtMost(most) if broken > most => format!("{broken} connections broke"),
            Self::BrokenAtMost(_) if answered + broken == 0 && !tally.failed.contains_key(&FailureKind::Status) => {
                "it never had a connection".into()
            }
            Self::BrokenAtLeast(least) if broken < least => format!("{broken} connections broke"),
            Self::FailuresOnlyOn(ref server) => {
                let elsewhere = failed - tally.failed_on.get(&**server).unwrap_or(&0);
                (elsewhere > 0).then(|| format!("{elsewhere} failed on other servers, or before any had answered"))?
            }
            Self::FailuresOnlyWith(ref label, ref value) => {
                let others = failed - tally.failed_labels.get(label).and_then(|counts| counts.get(value)).unwrap_or(&0);
                (others > 0).then(|| format!("{others} failed without that {label}"))?
            }
            Self::ServersAtLeast(least) if tally.answered_by.len() < least => {
                format!("{} servers answered", tally.answered_by.len())
            }
            Self::RebindsAtLeast(least) if tally.rebinds < least => format!("it survived {} rebinds", tally.rebinds),
            Self::P50Below(_) | Self::P50Above(_) | Self::P99Below(_) | Self::ServedBy(_) if tally.p50_ms.is_none() => {
                "no probe was answered".into()
            }
            Self::P50Below(limit) => format!("the median was {} ms", tally.p50_ms.filter(|&ms| ms >= millis(limit))?),
            Self::P50Above(limit) => format!("the median was {} ms", tally.p50_ms.filter(|&ms| ms <= millis(limit))?),
            Self::P99Below(limit) => format!("the p99 was {} ms", tally.p99_ms.filter(|&ms| ms >= millis(limit))?),
            Self::LabelSeen(ref label, ref value)
                if tally.labels.get(label).is_none_or(|seen| !seen.contains_key(value)) =>
            {
                let is_full = tally.labels.get(label).is_some_and(|seen| seen.len() == MAX_VALUES);
                if is_full {
                    format!("{label} had too many values to count")
                } else {
                    format!("no response had that {label}")
                }
            }
            Self::LabelAtEnd(ref label, ref value) if tally.last_labels.get(label) != Some(value) => tally
                .last_labels
                .get(label)
                .map_or(format!("the last probe had no {label}"), |last| format!("it ended with {last}")),
            Self::ServedBy(_) if tally.answered_by.values().sum::<usize>() < answered => {
                format!("{} answers named no server", answered - tally.answered_by.values().sum::<usize>())
            }
            Self::ServedBy(ref site) => {
                let is_there =
                    |server: &str| server == &**site || server.rsplit_once('-').is_some_and(|(pop, _)| pop == &**site);
                format!("{} answered", tally.answered_by.keys().find(|server| !is_there(server))?)
            }
            Self::Handshake(_) if tally.handshakes.is_empty() => "it made no handshake".into(),
            Self::Handshake(wanted) => {
                let (other, count) = tally.handshakes.iter().find(|&(&kind, _)| kind != wanted)?;
                format!("{count} handshakes were {other}")
            }
            Self::StaleAtMost(_) | Self::StaleAtLeast(_) | Self::StalenessBelow(_) if tally.staleness.is_none() => {
                "no read was answered after a write had been".into()
            }
            Self::StaleAtMost(most) => format!("{} were stale", tally.staleness.filter(|own| own.stale > most)?.stale),
            Self::StaleAtLeast(least) => {
                format!("{} were stale", tally.staleness.filter(|own| own.stale < least)?.stale)
            }
            Self::StalenessBelow(limit) => {
                format!("a read was {} ms stale", tally.staleness.filter(|own| own.max_ms >= millis(limit))?.max_ms)
            }
            _ => return None,
        })
    }

    fn against_other(&self, row: &TallyRow, summary: &Summary) -> Option<String> {
        let Self::P50Excess(reference, Bounds { low, high }) = self else { return None };
        let Some(ms) = reference.excess_ms(row, &summary.tallies) else {
            return Some(format!("it or `{}` had no answer", reference.probe));
        };
        let is_outside = low.is_some_and(|low| ms <= millis(low)) || high.is_some_and(|high| ms >= millis(high));
        is_outside.then(|| format!("the excess was {ms} ms"))
    }

    fn against_total<'a>(&self, rows: impl Iterator<Item = &'a TallyRow>) -> Option<String> {
        let Self::LabelTotal(label, value, bounds) = self else { return None };
        let (mut total, mut is_seen) = (0, false);
        for TallyRow { tally, .. } in rows {
            if tally.labels.get(label).is_some_and(|seen| seen.len() == MAX_VALUES && !seen.contains_key(value)) {
                return Some(format!("{label} had too many values to count"));
            }
            total += tally.count_of(label, value);
            is_seen |= tally.labels.contains_key(label);
        }
        if !is_seen {
            return Some(format!("no response had {label}"));
        }
        (!bounds.include(total)).then(|| format!("the total was {total}"))
    }

    fn against_no_failures<'a>(&self, mut rows: impl Iterator<Item = &'a TallyRow>) -> Option<String> {
        let is_about_failures = matches!(self, Self::FailuresOnlyOn(_) | Self::FailuresOnlyWith(..));
        (is_about_failures && rows.all(|row| row.tally.failed.is_empty())).then(|| "no probe failed".into())
    }

    fn against_highest<'a>(&self, rows: impl Iterator<Item = &'a TallyRow>) -> Option<String> {
        let Self::FigureMax(figure, bounds) = self else { return None };
        match rows.filter_map(|row| row.tally.figures_max.get(figure).copied()).reduce(f64::max) {
            Some(highest) => (!bounds.include(highest)).then(|| format!("the highest was {highest}")),
            None => Some(format!("no response had a number in {figure}")),
        }
    }

    fn against_counters(&self, summary: &Summary, variant: &str, trial: u32) -> Option<String> {
        let Self::CounterRises(counter) = self else { return None };
        let rows = summary.counters.iter().filter(|row| row.variant == variant && row.trial == trial);
        let risen: BTreeSet<&str> = rows.flat_map(|row| row.packets.keys()).map(String::as_str).collect();
        let others = if risen.is_empty() { "none".into() } else { Vec::from_iter(risen.clone()).join(", ") };
        (!risen.contains(counter)).then(|| format!("`{counter}` did not rise; those that did: {others}"))
    }
}

/// The line much as the file has it.
impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let scope = [
            (&*self.variant != DEFAULT_VARIANT).then(|| format!("variant: {}", self.variant)),
            self.client.as_ref().map(|client| format!("client: {client}")),
            self.probe.as_ref().map(|probe| format!("probe: {probe}")),
            self.step.map(|step| format!("step: {step}")),
        ];
        let parts = scope.into_iter().flatten().chain(self.claims.iter().map(Claim::to_string));
        f.write_str(&parts.collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pop(pop) => write!(f, "pop: {pop}"),
            Self::OutageBelow(limit) => write!(f, "outage_below: {limit:?}"),
            Self::OutageAbove(limit) => write!(f, "outage_above: {limit:?}"),
            Self::MovedBelow(limit) => write!(f, "moved_below: {limit:?}"),
            Self::LostAtMost(count) => write!(f, "lost_at_most: {count}"),
            Self::SpanningAtLeast(count) => write!(f, "spanning_at_least: {count}"),
            Self::FailedAtMost(count) => write!(f, "failed_at_most: {count}"),
            Self::FailedAtLeast(count) => write!(f, "failed_at_least: {count}"),
            Self::BrokenAtMost(count) => write!(f, "broken_at_most: {count}"),
            Self::BrokenAtLeast(count) => write!(f, "broken_at_least: {count}"),
            Self::FailuresOnlyOn(server) => write!(f, "failures_only_on: {server}"),
            Self::FailuresOnlyWith(label, value) => write!(f, "failures_only_with: {{ {label}: {value} }}"),
            Self::ServersAtLeast(count) => write!(f, "servers_at_least: {count}"),
            Self::RebindsAtLeast(count) => write!(f, "rebinds_at_least: {count}"),
            Self::P50Below(limit) => write!(f, "p50_below: {limit:?}"),
            Self::P50Above(limit) => write!(f, "p50_above: {limit:?}"),
            Self::P99Below(limit) => write!(f, "p99_below: {limit:?}"),
            Self::RolloutOverheadBelow(limit) => write!(f, "rollout_overhead_below: {limit:?}"),
            Self::LabelSeen(label, value) => write!(f, "label_seen: {{ {label}: {value} }}"),
            Self::LabelAtEnd(label, value) => write!(f, "label_at_end: {{ {label}: {value} }}"),
            Self::ServedBy(site) => write!(f, "served_by: {site}"),
            Self::Handshake(kind) => write!(f, "handshake: {kind}"),
            Self::StaleAtMost(count) => write!(f, "stale_at_most: {count}"),
            Self::StaleAtLeast(count) => write!(f, "stale_at_least: {count}"),
            Self::StalenessBelow(limit) => write!(f, "staleness_below: {limit:?}"),
            Self::P50Excess(reference, bounds) => {
                write!(f, "p50_excess: {{ over: {reference}, {} }}", bounds.describe(["above", "below"]))
            }
            Self::LabelTotal(label, value, bounds) => {
                write!(f, "label_total: {{ {label}: {value}, {} }}", bounds.describe(["at_least", "at_most"]))
            }
            Self::FigureMax(figure, bounds) => {
                write!(f, "figure_max: {{ figure: {figure}, {} }}", bounds.describe(["at_least", "at_most"]))
            }
            Self::CounterRises(counter) => write!(f, "counter_rises: {counter}"),
        }
    }
}
