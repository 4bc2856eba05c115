//! The page: the answer first, then its explanation, then what it rests on.

use std::collections::BTreeSet;

use edgelab_experiment::analysis::SiteKind;
use edgelab_experiment::record::Record;
use edgelab_experiment::{Impact, Summary};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::canvas::{Figure, Palette, page_style};
use crate::places::Places;
use crate::terms::{self, linked};
use crate::{
    Table, cdf, data, load, loss, map, medians, outage_cdf, over_time, sweep, tables, timeline, users, workers,
};

pub struct Figures<'a> {
    sweep: Vec<Figure>,
    users: Vec<Figure>,
    load: Vec<Figure>,
    pub outages: Option<Figure>,
    loss: Vec<Figure>,
    outage_cdfs: Vec<Figure>,
    moves: Option<Figure>,
    pub split: Option<Figure>,
    pub latency: Option<Figure>,
    rollout: Option<Figure>,
    pub labels: Option<Figure>,
    pub staleness: Option<Figure>,
    maps: Vec<Figure>,
    timelines: Vec<(Figure, timeline::Events<'a>)>,
    cdfs: Vec<Figure>,
    over_time: Vec<Figure>,
}

impl<'a> Figures<'a> {
    pub fn of(record: &'a Record) -> Self {
        let summary = &record.summary;
        // There are only a few colours, so labels have the first pick, and then the PoPs that clients leave and join.
        let moves = summary.failovers.iter().filter(|row| row.moves());
        let pops = moves
            .flat_map(|row| [&row.from_pop, &row.to_pop])
            .chain(summary.latency.iter().map(|row| &row.answered_by));
        let sites = summary.settings.iter().flat_map(|setting| &setting.sites);
        let idle = sites.filter(|site| site.kind != SiteKind::Client).map(|site| &site.name);
        let mut seen = BTreeSet::new();
        let labels = summary.labels.iter().map(|row| &row.value);
        let palette =
            Palette(labels.chain(pops.flatten()).chain(idle).filter(|&pop| seen.insert(pop)).cloned().collect());
        Self {
            sweep: sweep::figures(summary),
            users: users::figures(record),
            load: load::figures(record),
            outages: medians::outages(summary),
            loss: loss::figures(summary),
            outage_cdfs: outage_cdf::figures(summary),
            moves: medians::moves(summary),
            split: medians::split(summary),
            latency: medians::latency(summary),
            rollout: workers::rollout(summary),
            labels: workers::labels(summary),
            staleness: data::staleness(summary),
            maps: map::figures(summary, &palette),
            timelines: timeline::figures(record, &palette),
            cdfs: cdf::figures(record),
            over_time: over_time::figures(record, &palette),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Figure> {
        let single =
            [&self.outages, &self.moves, &self.split, &self.latency, &self.rollout, &self.labels, &self.staleness]
                .into_iter()
                .flatten();
        let timelines = self.timelines.iter().map(|(figure, _)| figure);
        single
            .chain(&self.sweep)
            .chain(&self.users)
            .chain(&self.load)
            .chain(&self.loss)
            .chain(&self.outage_cdfs)
            .chain(&self.maps)
            .chain(timelines)
            .chain(&self.cdfs)
            .chain(&self.over_time)
    }
}

/// A longer table starts folded.
pub(crate) const OPEN_ROWS: usize = 24;

pub(crate) fn render(record: &Record, figures: &Figures) -> String {
    let summary = &record.summary;
    let has_steps = !summary.failovers.is_empty();
    let has_loss = summary.failovers.iter().any(|row| Impact::is_partial(row.impact));
    let has_outages = summary.failovers.iter().any(|row| !Impact::is_partial(row.impact));
    let has_readings = !summary.labels.is_empty() || !summary.figures.is_empty();
    let has_ended_sessions = summary.sessions.iter().any(|row| row.ended_by_links > 0);
    let has_probes = !summary.latency.is_empty();
    let sections = [
        (!figures.sweep.is_empty()).then(|| ("Sweep", html! { @for figure in &figures.sweep { (figure) } })),
        (!summary.demand.is_empty() || !figures.load.is_empty()).then(|| ("Load", loads(summary, figures))),
        (!summary.users.is_empty()).then(|| ("Users", all_users(summary, figures))),
        (!summary.rollouts.is_empty()).then(|| ("Deployments", deployments(summary, figures))),
        (!summary.staleness.is_empty()).then(|| ("Staleness", staleness(summary, figures))),
        (!summary.excesses.is_empty()).then(|| ("Added latency", excesses(summary))),
        has_readings.then(|| ("Responses", responses(summary, figures))),
        (!summary.baselines.is_empty()).then(|| ("Baseline", baseline(summary))),
        has_ended_sessions.then(|| ("Sessions that links ended", html! { (crate::session_table(summary)) })),
        has_loss.then(|| ("Loss and gaps", losses(summary, figures, !has_outages))),
        has_outages.then(|| ("Outages", outages(summary, figures))),
        has_steps.then(|| ("Explanation", explanation(summary, figures))),
        has_probes.then(|| ("Catchment", html! { @for map in &figures.maps { (map) } })),
        has_probes.then(|| ("Latency", latency(summary, figures))),
        has_probes.then(|| ("Over time", over_time(summary, figures))),
        has_probes.then(|| ("Connections", connections(summary))),
        Some(("Method", method(record))),
    ];
    frame(&summary.name, verdict(summary), &Vec::from_iter(sections.into_iter().flatten()))
}

/// A whole page: its answer, and then its sections under their titles.
pub(crate) fn frame(name: &str, answer: Markup, sections: &[(&str, Markup)]) -> String {
    let anchor = |title: &str| title.to_lowercase().replace(' ', "-");
    let terms = terms::explained(&Vec::from_iter(sections.iter().map(|(_, body)| body).chain([&answer])));
    let sections = [sections, Option::as_slice(&terms.map(|lines| ("Terms", lines)))].concat();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (name) " · edgelab" }
                style { (PreEscaped(page_style())) }
            }
            body {
                h1 { (name) }
                (answer)
                nav { @for (title, _) in &sections { a href={ "#" (anchor(title)) } { (title) } " " } }
                @for (title, body) in &sections { h2 id=(anchor(title)) { (title) } (body) }
            }
        }
    };
    page.into_string()
}

fn verdict(summary: &Summary) -> Markup {
    let unfinished = summary.shortfall().map(|why| format!("Invalid, since the run is unfinished: {why}."));
    let (class, outcome) = match (summary.valid, summary.passed()) {
        (false, _) => ("bad", "Invalid: some trials are missing, or were disturbed at every attempt."),
        (true, false) => ("bad", "Valid, but an expectation was not met."),
        (true, true) if summary.expectations.is_empty() => ("good", "Valid."),
        (true, true) => ("good", "Valid, and every expectation was met."),
    };
    let disturbed = summary.attempts.iter().filter(|row| !row.timing.disturbed.is_empty()).count();
    let (sent, failed) =
        summary.latency.iter().fold((0, 0), |(sent, failed), row| (sent + row.sent, failed + row.failed));
    html! {
        // Text between backticks is the user's own.
        p.answer { @for (piece, is_code) in crate::answer(summary).split('`').zip([false, true].into_iter().cycle()) {
            @if is_code { strong { (piece) } } @else { (linked(piece)) }
        } }
        p {
            strong class=(class) { (unfinished.as_deref().unwrap_or(outcome)) }
            " Trials: " (summary.trials) "."
            @if !summary.simulated || disturbed > 0 { " Disturbed attempts: " (disturbed) " of " (summary.attempts.len()) "." }
            @if sent > 0 { " Failed probes: " (failed) " of " (sent) "." }
            @if summary.latency.iter().any(|row| row.trial_p50_ms.too_few) {
                " Fewer than six trials of a variant are too few for a 95% interval, so its intervals are ranges."
            }
        }
        @for note in notes(summary) { p.note { (note) } }
        @if !summary.expectations.is_empty() {
            details open[!summary.passed()] {
                summary { "Expectations (" (summary.expectations.len()) ")" }
                ul {
                    @for verdict in &summary.expectations {
                        li {
                            @if verdict.met { strong.good { "Met " } } @else { strong.bad { "Not met " } }
                            code { (verdict.expect) }
                            ul { @for violation in &verdict.violations { li { (violation) } } }
                        }
                    }
                }
            }
        }
    }
}

/// What a reader must know before believing a run's figures.
pub fn notes(summary: &Summary) -> Vec<String> {
    let simulated = "Simulated in virtual time: no kernel, routing daemon or Worker ran, so software took no time.";
    let idle = "The MRAI had run out at every step, since no other update passed, so it held none of the first news back. \
                `background_updates: true` keeps it running.";
    let notes = [(summary.simulated, simulated), (summary.settings.iter().any(|setting| setting.idle_mrai), idle)];
    notes.into_iter().filter(|&(applies, _)| applies).map(|(_, note)| note.into()).collect()
}

fn loads(summary: &Summary, figures: &Figures) -> Markup {
    html! {
        p.note {
            "The demand that is dropped is each client's share of failed probes, weighed by its demand, from a step to the "
            "next. It has settled in the second half of that time. The model's figure is that of " code { "edgelab predict" }
            ". Each plot is of a variant's first trial, and has floods too."
        }
        (folded("Medians over trials, with their intervals", load::demand_table(summary), OPEN_ROWS))
        @for figure in &figures.load { (figure) }
    }
}

fn all_users(summary: &Summary, figures: &Figures) -> Markup {
    let [costs, convergence] = users::user_tables(summary);
    html! {
        p.note {
            "Each user's way to a PoP is followed along the routes of the moment, and users count by their weights. "
            "A user who loses service is hit, and stranded if it has not returned by the next step or the end. "
            "The time down is among those who were hit or moved. Lines are means of the trials."
        }
        (folded("Medians over trials, with their intervals", costs, OPEN_ROWS))
        @for figure in &figures.users { (figure) }
        p.note {
            "An AS has settled when it last changes its path or loses it. If it holds several new paths in turn, it is "
            "exploring routes that are dead already. These figures are of the users whose AS changed at all."
        }
        (folded("Convergence and path exploration", convergence, OPEN_ROWS))
    }
}

pub(crate) fn folded(caption: &str, table: Table, open_up_to: usize) -> Markup {
    html! {
        @if !table.rows.is_empty() {
            details open[table.rows.len() <= open_up_to] { summary { (caption) " (" (table.rows.len()) ")" } (table) }
        }
    }
}

fn deployments(summary: &Summary, figures: &Figures) -> Markup {
    html! {
        p.note {
            "From the core's commit until each server answered new requests with the new version. "
            "The floor is the one-way delay from the core, along the route that the model gives."
        }
        @if let Some(figure) = &figures.rollout { (figure) }
        (folded("Medians over trials, in ms, with their intervals", workers::rollout_table(summary), OPEN_ROWS))
    }
}

fn staleness(summary: &Summary, figures: &Figures) -> Markup {
    html! {
        p.note {
            "A read is stale if a newer write than the one it found had been acknowledged before it was sent. "
            "Its staleness is for how long. A read that failed is not counted."
        }
        @if let Some(figure) = &figures.staleness { (figure) }
        (folded("Reads in all trials, and the median of each trial's stalest", data::staleness_table(summary), OPEN_ROWS))
    }
}

fn excesses(summary: &Summary) -> Markup {
    html! {
        p.note {
            "One probe's median, less another's from the same client and trial, and less any round trips that the "
            "model gives between the places named."
        }
        (folded("Medians over trials, with their intervals", data::excess_table(summary), OPEN_ROWS))
    }
}

fn responses(summary: &Summary, figures: &Figures) -> Markup {
    html! {
        p.note {
            "The headers that the probes recorded. For each value of a label: when the first and the last probe "
            "that got it were sent, and how long such probes took."
        }
        @if let Some(figure) = &figures.labels { (figure) }
        (folded("Labels, counted over all clients and probes", data::total_table(summary), OPEN_ROWS))
        (folded("Labels: medians over trials, in ms", workers::label_table(summary), OPEN_ROWS))
        (folded("Figures, over all trials", workers::figure_table(summary), OPEN_ROWS))
    }
}

fn baseline(summary: &Summary) -> Markup {
    html! {
        p.note {
            "The alternative to isolates, measured before the trials: a process for each Worker, in fresh namespaces. "
            "Its start lasts until it has answered one request. Memory is for each, with all of them idle."
        }
        (workers::baseline_table(summary))
    }
}

/// With no section on outages to follow, it `is_alone`, and also has that one's figures.
fn losses(summary: &Summary, figures: &Figures, is_alone: bool) -> Markup {
    html! {
        p.note {
            "After these steps, probes failed with answers between them. A gap is a run of failed probes, and the "
            "downtime is all gaps together. Gaps about as short as chance would make them are loss; with longer ones, "
            "service is intermittent. They are spread over the time from the first failure to the last."
        }
        @for figure in &figures.loss { (figure) }
        (folded("Medians over trials, with their intervals", Places::of(summary).in_table(loss::loss_table(summary)), OPEN_ROWS))
        @if is_alone { @for figure in figures.outage_cdfs.iter().chain(&figures.moves) { (figure) } }
    }
}

fn outages(summary: &Summary, figures: &Figures) -> Markup {
    html! {
        p.note {
            "An outage runs from the first failed probe after a step to the first probe after the last failure. "
            "A move runs from the step to the first probe that the new PoP answered. "
            "Where a step hit more than three clients, one figure has them all, and the others the worst hit."
        }
        @for figure in figures.outage_cdfs.iter().chain(&figures.outages).chain(&figures.moves) { (figure) }
        (folded("Medians over trials, in ms, with their intervals", Places::of(summary).in_table(tables::failover_table(summary)), OPEN_ROWS))
    }
}

fn explanation(summary: &Summary, figures: &Figures) -> Markup {
    html! {
        p.note {
            "Detection lasts until a router on the client's way notices, and propagation until the last of them has "
            "changed its route or steering table. The rest is the client's: its next probe, or its next connection. "
            "Inside a transit, the first part of the propagation is its IGP's. "
            "Under DNS steering, detection is the health checks, and propagation the wait for the TTL. "
            "The floor is the timer's mean, less the time that a probe takes to reach the router that notices."
        }
        @if let Some(figure) = &figures.split { (figure) }
        (folded("Floors and mean parts, in ms", tables::floor_table(summary), OPEN_ROWS))
        (folded("Each trial", Places::of(summary).in_table(tables::outage_table(summary)), 0))
        p.note { "Each timeline is of a variant's costliest step, in the trial whose outage was the median." }
        @for (figure, events) in &figures.timelines { (figure) (folded("Its events", tables::event_table(events), 0)) }
    }
}

fn latency(summary: &Summary, figures: &Figures) -> Markup {
    html! {
        p.note {
            "Timed from the schedule. In the figures a failed probe is slower than any answer, so a curve stops "
            "short of 100% by the share that failed. The table's percentiles are of the answered probes of all trials."
        }
        @for figure in figures.latency.iter().chain(&figures.cdfs) { (figure) }
        (folded("Percentiles", Places::of(summary).in_table(tables::latency_table(summary)), OPEN_ROWS))
        (folded("Medians of the trials' percentiles, in ms", tables::trial_latency_table(summary), 0))
    }
}

fn over_time(summary: &Summary, figures: &Figures) -> Markup {
    let (shown, all) = (figures.over_time.len(), summary.latency.len());
    html! {
        p.note {
            "Each dot is an answered probe, at the time that it was sent; all trials are drawn together. "
            "The lanes below each plot mark failed probes, one lane for each trial."
            @if shown < all { " These are " (shown) " of " (all) " series: in each variant, those in which most failed." }
        }
        @for figure in &figures.over_time { (figure) }
    }
}

fn connections(summary: &Summary) -> Markup {
    html! {
        p.note { "A kept connection is broken by the first probe that fails on it, and is then replaced." }
        (folded("Failures by kind and server, in each trial", tables::tally_table(summary), OPEN_ROWS))
        (folded("Packets by XDP's verdict, over all servers and trials", tables::counter_table(summary), 0))
    }
}

fn method(record: &Record) -> Markup {
    html! {
        (folded("Timers", tables::timer_table(&record.summary), OPEN_ROWS))
        @if record.manifests.iter().any(|run| !run.is_simulated()) {
            (folded("How well the machine kept time, in each attempt", tables::timing_table(&record.summary), 0))
        }
        @for run in &record.manifests {
            p.note {
                (run.name) ": "
                @for (title, version) in run.software() {
                    @if let Some(version) = version { (title) " " (version) " · " }
                }
                (run.backend) " backend · " (run.cores) " × " (run.cpu)
                @if run.awake { ", kept awake" }
                " · seed " (run.seed) ". "
                @if !run.is_simulated() {
                    "The machine was allowed to be " (run.tolerance_p99_ms) " ms late at the 99th percentile, and "
                    (run.tolerance_max_ms) " ms at worst."
                }
            }
        }
    }
}
