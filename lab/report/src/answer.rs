//! A run's result in a sentence or two: who lost service, for how long, why, and whether the expectations held.

use std::collections::BTreeSet;

use edgelab_experiment::analysis::{Estimate, Failover, Signal};
use edgelab_experiment::{DEFAULT_VARIANT, Impact, Summary, UserRow};

use crate::canvas::{grouped, number};
use crate::places::Places;

/// How many clients are named before the rest are counted.
const NAMED: usize = 3;

/// What happened in one variant.
struct Story {
    /// Only for finding the worst and the best.
    cost: f64,
    words: String,
}

pub fn answer(summary: &Summary) -> String {
    let places = Places::of(summary);
    let mut stories =
        Vec::from_iter(summary.settings.iter().map(|it| (&it.variant, story(summary, &it.variant, &places))));
    stories.sort_by(|(_, a), (_, b)| b.cost.total_cmp(&a.cost));
    let what = match &stories[..] {
        [] => "Nothing was measured.".into(),
        [(variant, only)] if *variant == DEFAULT_VARIANT => format!("In this run, {}.", only.words),
        [(variant, only)] => format!("In `{variant}`, {}.", only.words),
        [(_, worst), ..] if worst.cost == 0.0 => {
            format!("Nobody lost service in any of the {} variants.", stories.len())
        }
        [(variant, worst), .., (other, best)] => format!(
            "In `{variant}`, the worst of {} variants, {}. In `{other}`, the best, {}.",
            stories.len(),
            worst.words,
            best.words
        ),
    };
    format!("{what} {}", expectations(summary))
}

fn expectations(summary: &Summary) -> String {
    let (all, unmet) = (summary.expectations.len(), summary.expectations.iter().filter(|it| !it.met).count());
    match (all, unmet) {
        _ if !summary.valid => "The run is invalid, so do not rely on its figures.".into(),
        (0, _) => "It had no expectations.".into(),
        (1, 0) => "Its expectation held.".into(),
        (1, _) => "Its expectation did not hold.".into(),
        (_, 0) => format!("All {all} expectations held."),
        _ => format!("{unmet} of {all} expectations did not hold."),
    }
}

fn story(summary: &Summary, variant: &str, places: &Places) -> Story {
    let fault = |step: usize| {
        let words =
            summary.steps_ending_with(variant, step).unwrap_or_else(|| summary.steps_of(variant)[step].fault.clone());
        format!("`{}`", places.spell_out(&words))
    };
    let users = grouped(summary.users.iter().filter(|row| row.variant == variant), |row| (&row.probe, row.step));
    let cost = |rows: &[&UserRow]| median(rows, |row| Some(row.cost.downtime_mean_ms)).unwrap_or_default();
    if let Some(rows) = users.iter().max_by(|a, b| cost(a).total_cmp(&cost(b))).filter(|rows| cost(rows) > 0.0) {
        return Story { cost: cost(rows), words: of_users(&fault(rows[0].step), rows) };
    }
    let own = || summary.failovers.iter().filter(|row| row.key.variant == variant);
    let cost = |row: &Failover| row.lost as f64 * row.resolution_ms / row.outage_ms.trials.len().max(1) as f64;
    if let Some(worst) = own().filter(|row| row.lost > 0).max_by(|a, b| cost(a).total_cmp(&cost(b))) {
        let hit = own().filter(|row| row.step == worst.step && row.lost > 0).map(|row| &*row.key.client);
        return Story { cost: cost(worst), words: of_clients(&fault(worst.step), hit.collect(), worst, places) };
    }
    let latency = || summary.latency.iter().filter(|row| row.key.variant == variant);
    let (sent, failed) = latency().fold((0, 0), |(sent, failed), row| (sent + row.sent, failed + row.failed));
    let moved = own().filter(|row| row.moves()).min_by_key(|row| row.step);
    let slowest = latency().filter_map(|row| Some((row.p50_ms?, &row.key.client))).max_by(|a, b| a.0.total_cmp(&b.0));
    let words = match (moved, slowest) {
        _ if failed > 0 => {
            let hit = latency().filter(|row| row.failed > 0).map(|row| &*row.key.client).collect();
            format!("{failed} of {sent} probes failed, from {}, and no step was the cause", listed(hit, places))
        }
        (Some(row), _) => {
            let (client, to) =
                (places.spell_out(&row.key.client), places.spell_out(row.last_pop().as_deref().unwrap_or("none")));
            format!("nobody lost service, though {} moved {client} to {to}", fault(row.step))
        }
        (_, Some((ms, client))) => {
            format!("nobody lost service, and the slowest median was {}, from {}", time(ms), places.spell_out(client))
        }
        _ => "nobody lost service".into(),
    };
    Story { cost: failed as f64 / f64::from(u32::MAX), words }
}

fn of_clients(fault: &str, hit: BTreeSet<&str>, worst: &Failover, places: &Places) -> String {
    let up_to = if hit.len() > 1 { "up to " } else { "" };
    let (who, figure) = (listed(hit, places), |estimate: &Estimate| estimate.median.unwrap_or_default());
    let how = match (worst.impact, worst.outage_ms.median) {
        (_, Some(0.0)) => return format!("{fault} cost {who} service in some trials, and none in most"),
        (Some(Impact::Loss), _) => {
            return format!(
                "{fault} made {up_to}{}% of the probes from {who} fail",
                number(figure(&worst.loss_percent))
            );
        }
        (_, None) => {
            return format!("{fault} left {who} without service, which had not returned by the next step or the end");
        }
        (Some(Impact::Intermittent), _) => format!("{} in all, in several gaps", time(figure(&worst.downtime_ms))),
        (_, Some(ms)) => time(ms),
    };
    let noticed = worst.floor.as_ref().map(|floor| match floor.signal {
        Signal::Message => "BGP spread the news",
        Signal::Carrier => "a router saw the carrier go",
        Signal::Bfd => "BFD noticed the silence",
        Signal::HoldTimer => "BGP's hold time ran out",
        Signal::DeadInterval => "OSPF gave up on its neighbour",
        Signal::RestartTimer => "the time for a graceful restart ran out",
    });
    let taken =
        worst.to_pop.as_ref().filter(|_| worst.moves()).map(|pop| format!("{} took over", places.spell_out(pop)));
    let why = Vec::from_iter(noticed.map(String::from).into_iter().chain(taken)).join(" and ");
    format!("{fault} left {who} without service for {up_to}{how}{}{why}", if why.is_empty() { "" } else { ", until " })
}

fn of_users(fault: &str, trials: &[&UserRow]) -> String {
    let percent = |share: fn(&UserRow) -> Option<f64>| median(trials, share).unwrap_or_default();
    let (hit, stranded) = (percent(|row| Some(row.cost.hit_percent)), percent(|row| Some(row.cost.stranded_percent)));
    let most = median(trials, |row| row.cost.downtime_p95_ms).filter(|_| stranded == 0.0);
    let length = most.map_or_else(
        || format!(", and {}% did not get it back", number(stranded)),
        |ms| format!(" while routes converged, nearly all for at most {}", time(ms)),
    );
    format!("{fault} left {}% of all users without service{length}", number(hit))
}

fn median(trials: &[&UserRow], figure: fn(&UserRow) -> Option<f64>) -> Option<f64> {
    Estimate::of(trials.iter().map(|row| figure(row))).median
}

fn listed(clients: BTreeSet<&str>, places: &Places) -> String {
    let mut names = Vec::from_iter(clients.iter().take(NAMED).map(|client| places.spell_out(client)));
    names.extend((clients.len() > NAMED).then(|| format!("{} more", clients.len() - NAMED)));
    match &names[..] {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => names.concat(),
    }
}

fn time(ms: f64) -> String {
    if ms < 1000.0 { format!("{} ms", number(ms)) } else { format!("{:.1} s", ms / 1000.0) }
}
