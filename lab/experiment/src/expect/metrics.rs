//! The table of all that a line of `expect` can bound. To add a metric, add a row.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{self, Unbounded};
use std::ops::RangeBounds;

use edgelab_probe::FailureKind;

use self::{Form::*, Measure::*, Range::*};
use crate::analysis::MAX_VALUES;
use crate::{Impact, Outage, Reference, RolloutRow, Staleness, Summary, Tally, TallyRow};

#[derive(Debug)]
pub struct Metric {
    /// What `metric:` calls it, as `TABLE.FIELD`, with a space between several fields of one table. A last part in
    /// capitals stands for each of a kind.
    pub names: &'static str,
    /// Its own keys, with a space between them. For a number, the key's ending says which bound it sets.
    pub keys: &'static str,
    pub form: Form,
    pub range: Range,
    pub measure: Measure,
    /// How a violation gives a reading that is out of bounds.
    pub says: &'static str,
}

impl PartialEq for Metric {
    fn eq(&self, other: &Self) -> bool {
        (self.names, self.keys) == (other.names, other.keys)
    }
}

/// That a metric has a reading wherever the line looks, and that each is within the bounds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Claim {
    /// Much as the file has it.
    pub text: String,
    pub metric: &'static Metric,
    /// Which `label`, `value`, `figure`, `server` and so on it is about.
    pub about: BTreeMap<&'static str, String>,
    pub reference: Option<Reference>,
    /// Whether the bounds are on the median of the trials' readings, and not on each.
    pub of_median: bool,
    /// Times are in milliseconds.
    pub low: Bound<f64>,
    pub high: Bound<f64>,
}

impl Claim {
    pub fn allows(&self, value: f64) -> bool {
        (self.low, self.high).contains(&value)
    }

    pub(super) fn why_outside(&self, value: f64) -> Option<String> {
        if value == f64::INFINITY && self.high != Unbounded {
            return Some(NEVER.into());
        }
        (!self.allows(value)).then(|| {
            let why = self.metric.says.replace("{}", &value.to_string()).replace("{:.1}", &format!("{value:.1}"));
            why.replace("{label}", self.about.get("label").map_or("", String::as_str))
        })
    }
}

/// What a file writes after the key.
#[derive(Clone, Copy, Debug, PartialEq)]
#[rustfmt::skip]
pub enum Form { Time, Percent, Count, Number, Pop, Server, Site, Label, Handshake, Counter, Excess, LabelTotal, FigureMax }

/// The readings that any run can give. Bounds that allow them all test nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
#[rustfmt::skip]
pub enum Range { Any, FromZero, ToSent, ToSentInWindow, ToSentTogether, ToSentIfKept, ToTimeout, ToDuration, ToWindow, ToHundred }

/// A number, or why the claim fails whatever its bounds: mostly, that there is no evidence for it.
pub type Reading = Result<f64, String>;

/// Where a metric is read, and how.
#[derive(Clone, Copy, Debug)]
pub enum Measure {
    /// In each step's window, for each trial, probe and client.
    Window(fn(&Outage, &Claim) -> Reading),
    /// For each trial, probe and client.
    Track(fn(&TallyRow, &Claim, &Summary) -> Reading),
    /// For each trial, from all the line's probes and clients.
    Trial(fn(&[&TallyRow], &Claim, &Summary) -> Reading),
    /// For each `deploy` step and trial, from all its servers.
    Rollout(fn(&[RolloutRow], usize) -> Reading),
    Both(&'static Measure, &'static Measure),
    /// As `summary.json` has it, in a table whose rows these columns tell apart.
    Field(&'static [&'static str]),
}

type Text = &'static str;

const fn row(names: Text, keys: Text, form: Form, range: Range, says: Text, measure: Measure) -> Metric {
    Metric { names, keys, form, range, measure, says }
}

/// It has no bounds: any reading meets it.
const fn fact(key: Text, form: Form, measure: Measure) -> Metric {
    row("", key, form, Any, "", measure)
}

const fn fields(names: Text, form: Form, range: Range, columns: &'static [Text]) -> Metric {
    row(names, "", form, range, "it was {}", Field(columns))
}

const BY_SENDER: &[&str] = &["variant", "probe", "client"];
const BY_STEP: &[&str] = &["variant", "step", "probe", "client"];
const BY_WINDOW: &[&str] = &["variant", "trial", "step", "probe", "client"];
const BY_USERS: &[&str] = &["variant", "trial", "step", "probe"];
const BY_LABEL: &[&str] = &["variant", "probe", "client", "label", "value"];
const BY_ROLLOUT: &[&str] = &["variant", "step", "server"];
const BY_ATTEMPT: &[&str] = &["variant", "trial", "attempt"];
const NEVER: &str = "service never returned";
const SOME_FAILED: Measure = Trial(|rows, _, _| holds(rows.iter().any(|row| failed(row) > 0), "no probe failed"));

/// A line gives its claims in this order.
#[rustfmt::skip]
pub static METRICS: &[Metric] = &[
    fact("pop", Pop, Window(ended_at)),
    row("outages.outage_ms", "outage_below outage_above", Time, FromZero, "the outage was {} ms", Window(outage)),
    row("outages.downtime_ms", "downtime_below downtime_above", Time, ToWindow, "it was without service for {} ms",
        Window(|o, claim| time_down(o, o.downtime_ms, claim))),
    row("outages.longest_gap_ms", "longest_gap_below", Time, ToWindow, "the longest gap was {} ms",
        Window(|o, claim| time_down(o, o.longest_gap_ms, claim))),
    row("outages.loss_percent", "loss_below loss_above", Percent, ToHundred, "it lost {}%",
        Window(|o, claim| cost(o, o.loss_percent, claim))),
    row("outages.moved_ms", "moved_below", Time, FromZero, "it moved after {} ms", Window(moved)),
    row("outages.lost", "lost_at_most", Count, ToSentInWindow, "it lost {}", Window(|o, _| Ok(probed(o)?.lost as f64))),
    row("outages.spanning", "spanning_at_least", Count, FromZero, "{} spanned it", Window(|o, _| Ok(o.spanning as f64))),
    row("outages.gaps", "", Count, ToSentInWindow, "it had {} gaps", Window(|o, _| Ok(probed(o)?.gaps as f64))),
    row("", "rollout_overhead_below", Time, Any, "the last server was live {:.1} ms after the delay to the farthest",
        Rollout(|servers, trial| RolloutRow::overhead_ms(servers, trial).ok_or("a server was not reached".into()))),
    row("tallies.failed failed.FAILURE", "failed_at_most failed_at_least", Count, ToSent, "{} failed",
        Track(|row, claim, _| Ok(total(&row.tally.failed, claim)))),
    row("tallies.broken broken.FAILURE", "broken_at_most broken_at_least", Count, ToSentIfKept, "{} connections broke",
        Track(broken)),
    row("", "failures_only_on", Server, Any, "{} failed on other servers, or before any had answered",
        Both(&Track(|row, claim, _| Ok(failed(row) as f64 - total(&row.tally.failed_on, claim))), &SOME_FAILED)),
    row("", "failures_only_with", Label, Any, "{} failed without that {label}", Both(&Track(unlabelled), &SOME_FAILED)),
    row("", "servers_at_least", Count, FromZero, "{} servers answered",
        Track(|row, _, _| Ok(row.tally.answered_by.len() as f64))),
    row("tallies.rebinds", "rebinds_at_least", Count, FromZero, "it survived {} rebinds",
        Track(|row, _, _| Ok(row.tally.rebinds as f64))),
    row("tallies.p50_ms", "p50_below p50_above", Time, ToTimeout, "the median was {} ms",
        Track(|row, _, _| answered(row.tally.p50_ms))),
    row("tallies.p99_ms", "p99_below", Time, ToTimeout, "the p99 was {} ms", Track(|row, _, _| answered(row.tally.p99_ms))),
    row("", "p50_excess", Excess, ToTimeout, "the excess was {} ms", Track(excess)),
    row("tallies.staleness.stale", "stale_at_most stale_at_least", Count, ToSent, "{} were stale",
        Track(|row, _, _| Ok(staleness(row)?.stale as f64))),
    row("tallies.staleness.max_ms", "staleness_below", Time, ToDuration, "a read was {} ms stale",
        Track(|row, _, _| Ok(staleness(row)?.max_ms))),
    row("", "figure_max", FigureMax, Any, "the highest was {}", Trial(highest)),
    row("", "label_total", LabelTotal, ToSentTogether, "the total was {}", Trial(label_total)),
    fact("label_seen", Label, Track(label_seen)),
    fact("label_at_end", Label, Track(label_at_end)),
    fact("served_by", Site, Track(served_by)),
    fact("handshake", Handshake, Track(only_handshake)),
    fact("counter_rises", Counter, Trial(counter_rose)),
    row("tallies.handshakes.HANDSHAKE", "", Count, ToSent, "it made {}", Track(handshakes)),
    row("tallies.answered_by.SERVER", "", Count, ToSent, "it answered {}", Track(answered_by)),
    row("tallies.staleness.reads", "", Count, ToSent, "it read {}", Track(|row, _, _| Ok(staleness(row)?.reads as f64))),
    fields("tallies.sent opened failed_on.SERVER", Count, FromZero, &["variant", "trial", "probe", "client"]),
    fields("outages.sent lost_in_flight", Count, FromZero, BY_WINDOW),
    fields("outages.split.detection_ms split.propagation_ms split.igp_ms split.retry_ms", Time, FromZero, BY_WINDOW),
    fields("latency.sent failed", Count, FromZero, BY_SENDER),
    fields("latency.p50_ms p90_ms p99_ms max_ms", Time, ToTimeout, BY_SENDER),
    fields("latency.trial_p50_ms.ESTIMATE trial_p99_ms.ESTIMATE fibre_floor_ms", Time, FromZero, BY_SENDER),
    fields("failovers.sent lost", Count, FromZero, BY_STEP),
    fields("failovers.outage_ms.ESTIMATE moved_ms.ESTIMATE resolution_ms", Time, FromZero, BY_STEP),
    fields("failovers.downtime_ms.ESTIMATE longest_gap_ms.ESTIMATE", Time, ToWindow, BY_STEP),
    fields("failovers.loss_percent.ESTIMATE", Percent, ToHundred, BY_STEP),
    fields("failovers.floor.timer_ms floor.path_ms floor.outage_ms", Time, FromZero, BY_STEP),
    fields("counters.packets.COUNTER", Count, FromZero, &["variant", "trial", "server"]),
    fields("rollouts.bytes", Count, FromZero, BY_ROLLOUT),
    fields("rollouts.path_ms live_ms.ESTIMATE", Time, FromZero, BY_ROLLOUT),
    fields("labels.count failed", Count, FromZero, BY_LABEL),
    fields("labels.first_ms.ESTIMATE last_ms.ESTIMATE trial_p50_ms.ESTIMATE", Time, FromZero, BY_LABEL),
    fields("figures.count min p50 p99 max trial_p50.ESTIMATE", Number, Any, &["variant", "probe", "client", "figure"]),
    fields("staleness.reads stale", Count, FromZero, BY_SENDER),
    fields("staleness.trial_max_ms.ESTIMATE", Time, ToDuration, BY_SENDER),
    fields("excesses.round_trips_ms p50_ms.ESTIMATE excess_ms.ESTIMATE", Time, Any, &["variant", "probe", "client", "over"]),
    fields("baselines.processes pss_mb private_mb", Number, FromZero, &[]),
    fields("baselines.start_ms.ESTIMATE", Time, FromZero, &[]),
    fields("users.hit_percent stranded_percent moved_percent pops_percent.POP", Percent, ToHundred, BY_USERS),
    fields("users.downtime_p50_ms downtime_p80_ms downtime_p95_ms downtime_mean_ms", Time, ToWindow, BY_USERS),
    fields("users.moved_p50_ms moved_p80_ms settled_p50_ms settled_mean_ms", Time, ToWindow, BY_USERS),
    fields("users.paths_mean paths_max updates", Number, FromZero, BY_USERS),
    fields("demand.dropped_percent settled_percent model_percent gap_percent", Percent, ToHundred, BY_USERS),
    fields("sessions.ended_by_links", Count, FromZero, &["variant", "trial"]),
    fields("attempts.wire_overruns", Count, FromZero, BY_ATTEMPT),
    fields("attempts.phase_ms waited_ms wire.LATENESS probes.LATENESS steps.LATENESS", Time, FromZero, BY_ATTEMPT),
];

impl Metric {
    pub fn is_of_users(&self) -> bool {
        self.names.starts_with("users.")
    }

    pub fn is_of_demand(&self) -> bool {
        self.names.starts_with("demand.")
    }

    /// Why it has no median over the trials, if it has none.
    pub fn why_no_median(&self) -> Option<&'static str> {
        match (self.form, self.measure) {
            (Pop | Server | Site | Label | Handshake | Counter, _) => Some("it is not a number"),
            (_, Field(columns)) if !columns.contains(&"trial") => Some("it covers all the trials already"),
            (_, Field(columns)) if columns.contains(&"attempt") => {
                Some("it is a figure of attempts, and not of trials")
            }
            _ => None,
        }
    }

    /// Whether a line or its `where` can choose among the metric's rows by this column.
    pub fn has_column(&self, column: &str) -> bool {
        match self.measure {
            Field(columns) => columns.contains(&column),
            Window(_) | Rollout(_) => ["probe", "client", "step"].contains(&column),
            Track(_) | Trial(_) | Both(..) => ["probe", "client"].contains(&column),
        }
    }
}

fn holds(is_so: bool, otherwise: impl Into<String>) -> Reading {
    if is_so { Ok(0.0) } else { Err(otherwise.into()) }
}

/// Of the claim's kind, or else of all kinds.
fn total<K: ToString>(counts: &BTreeMap<K, usize>, claim: &Claim) -> f64 {
    let is_meant = |kind: &K| claim.about.get("kind").is_none_or(|own| *own == kind.to_string());
    counts.iter().filter(|(kind, _)| is_meant(kind)).map(|(_, count)| count).sum::<usize>() as f64
}

fn probed(window: &Outage) -> Result<&Outage, String> {
    holds(window.sent > 0, "no probe was sent in the step's window").map(|_| window)
}

fn ended_at(window: &Outage, claim: &Claim) -> Reading {
    let pop = probed(window)?.to_pop.as_deref().unwrap_or("no PoP");
    holds(pop == claim.about["kind"], format!("it ended at {pop}"))
}

fn outage(window: &Outage, claim: &Claim) -> Reading {
    let ms = probed(window)?.outage_ms.unwrap_or(f64::INFINITY);
    holds(window.was_served || claim.low == Unbounded, "no probe was answered before the outage").map(|_| ms)
}

/// An outage that the window's end cut short meets no upper bound.
fn time_down(window: &Outage, ms: Option<f64>, claim: &Claim) -> Reading {
    let is_open = window.impact == Some(Impact::Outage) && window.outage_ms.is_none();
    cost(window, if is_open && claim.high != Unbounded { Some(f64::INFINITY) } else { ms }, claim)
}

/// A step is not to blame for the failures of a probe that was never answered.
fn cost(window: &Outage, figure: Option<f64>, claim: &Claim) -> Reading {
    let was_answered = probed(window)?.was_served || Impact::is_partial(window.impact);
    holds(was_answered || claim.low == Unbounded, "no probe was answered before the outage")?;
    figure.ok_or("it was not measured".into())
}

fn moved(window: &Outage, _: &Claim) -> Reading {
    holds(probed(window)?.from_pop.is_some(), "no PoP answered before the step")?;
    window.moved_ms.ok_or("it did not move".into())
}

fn failed(row: &TallyRow) -> usize {
    row.tally.failed.values().sum()
}

fn answered(ms: Option<f64>) -> Reading {
    ms.ok_or("no probe was answered".into())
}

fn staleness(row: &TallyRow) -> Result<Staleness, String> {
    row.tally.staleness.ok_or("no read was answered after a write had been".into())
}

fn broken(row: &TallyRow, claim: &Claim, _: &Summary) -> Reading {
    let Tally { sent, broken, failed: kinds, .. } = &row.tally;
    let connected = *sent > failed(row) || !broken.is_empty() || kinds.contains_key(&FailureKind::Status);
    holds(connected || claim.high == Unbounded, "it never had a connection").map(|_| total(broken, claim))
}

fn unlabelled(row: &TallyRow, claim: &Claim, _: &Summary) -> Reading {
    let counts = row.tally.failed_labels.get(&claim.about["label"]);
    Ok((failed(row) - counts.and_then(|counts| counts.get(&claim.about["value"])).unwrap_or(&0)) as f64)
}

fn excess(row: &TallyRow, claim: &Claim, summary: &Summary) -> Reading {
    let reference = claim.reference.as_ref().expect("an excess is read with its reference");
    reference.excess_ms(row, &summary.tallies).ok_or(format!("it or `{}` had no answer", reference.probe))
}

fn highest(rows: &[&TallyRow], claim: &Claim, _: &Summary) -> Reading {
    let figure = &claim.about["figure"];
    let each = rows.iter().filter_map(|row| row.tally.figures_max.get(figure).copied());
    each.reduce(f64::max).ok_or(format!("no response had a number in {figure}"))
}

/// The responses that gave the claim's label its value.
fn labelled(row: &TallyRow, claim: &Claim) -> Reading {
    let label = &claim.about["label"];
    let count = row.tally.count_of(label, &claim.about["value"]);
    let is_full = row.tally.labels.get(label).is_some_and(|seen| seen.len() == MAX_VALUES);
    holds(count > 0 || !is_full, format!("{label} had too many values to count")).map(|_| count as f64)
}

fn label_total(rows: &[&TallyRow], claim: &Claim, _: &Summary) -> Reading {
    let label = &claim.about["label"];
    holds(rows.iter().any(|row| row.tally.labels.contains_key(label)), format!("no response had {label}"))?;
    rows.iter().map(|row| labelled(row, claim)).sum()
}

fn label_seen(row: &TallyRow, claim: &Claim, _: &Summary) -> Reading {
    holds(labelled(row, claim)? > 0.0, format!("no response had that {}", claim.about["label"]))
}

fn label_at_end(row: &TallyRow, claim: &Claim, _: &Summary) -> Reading {
    let label = &claim.about["label"];
    let last = row.tally.last_labels.get(label).ok_or(format!("the last probe had no {label}"))?;
    holds(*last == claim.about["value"], format!("it ended with {last}"))
}

fn answered_by(row: &TallyRow, claim: &Claim, _: &Summary) -> Reading {
    answered(row.tally.p50_ms)?;
    let unnamed = row.tally.sent - failed(row) - row.tally.answered_by.values().sum::<usize>();
    holds(unnamed == 0, format!("{unnamed} answers named no server")).map(|_| total(&row.tally.answered_by, claim))
}

fn served_by(row: &TallyRow, claim: &Claim, summary: &Summary) -> Reading {
    answered_by(row, claim, summary)?;
    let site = &claim.about["kind"];
    let is_there = |server: &str| server == site || server.rsplit_once('-').is_some_and(|(pop, _)| pop == site);
    row.tally
        .answered_by
        .keys()
        .find(|server| !is_there(server))
        .map_or(Ok(0.0), |other| Err(format!("{other} answered")))
}

fn handshakes(row: &TallyRow, claim: &Claim, _: &Summary) -> Reading {
    holds(!row.tally.handshakes.is_empty(), "it made no handshake").map(|_| total(&row.tally.handshakes, claim))
}

fn only_handshake(row: &TallyRow, claim: &Claim, summary: &Summary) -> Reading {
    match row.tally.handshakes.iter().find(|(kind, _)| kind.to_string() != claim.about["kind"]) {
        Some((other, count)) => Err(format!("{count} handshakes were {other}")),
        None => handshakes(row, claim, summary),
    }
}

fn counter_rose(rows: &[&TallyRow], claim: &Claim, summary: &Summary) -> Reading {
    let (TallyRow { key, trial, .. }, counter) = (rows[0], &claim.about["kind"]);
    let servers = summary.counters.iter().filter(|row| row.variant == key.variant && row.trial == *trial);
    let risen: BTreeSet<&str> = servers.flat_map(|row| row.packets.keys()).map(String::as_str).collect();
    let others = if risen.is_empty() { "none".into() } else { Vec::from_iter(risen.clone()).join(", ") };
    holds(risen.contains(&**counter), format!("`{counter}` did not rise; those that did: {others}"))
}
