//! Predicted load against capacity, and `predict --failures`.

use std::collections::BTreeMap;

use anyhow::Result;
use edgelab_model::{Failure, Outlook, Row, Scenario, Shedding, Shortfall, Subject};
use edgelab_report::amount;
use edgelab_report::catchment::percent;
use edgelab_topology::demand::Gauge;
use serde::Serialize;

use crate::context::{Context, bad_input, table};
use crate::progress::Progress;

/// Of more gauges than this, the terminal gets the fullest.
const MOST_LINES: usize = 20;

/// `None` if neither the file nor a fault says anything of load.
pub fn outlook<'a>(subject: Subject<'a, '_>, scenario: &Scenario) -> Result<Option<Outlook<'a>>> {
    let has_load = scenario.has_load(subject.plan()).map_err(bad_input)?;
    has_load.then(|| subject.outlook(scenario)).transpose().map_err(bad_input)
}

#[derive(Serialize)]
pub struct Loaded<'a, R> {
    #[serde(flatten)]
    row: &'a R,
    #[serde(flatten)]
    amounts: Option<Amounts>,
}

#[derive(Serialize)]
struct Amounts {
    /// The user's own.
    demand: f64,
    dropped: f64,
    /// Its PoP's.
    load: Option<f64>,
    capacity: Option<f64>,
}

/// The rows of a catchment, each with its amounts.
pub fn beside<'a, R>(rows: &'a [R], own: fn(&R) -> &Row, outlook: Option<&Outlook>) -> Vec<Loaded<'a, R>> {
    let gauges = BTreeMap::from_iter(outlook.iter().flat_map(|it| &it.loads).map(|gauge| (&*gauge.name, gauge)));
    let loaded = |(index, row): (usize, &'a R)| {
        let pop = own(row).pop.as_deref().and_then(|pop| gauges.get(pop));
        let (load, capacity) = (pop.map(|it| it.load), pop.and_then(|it| it.capacity));
        let amounts =
            outlook.map(|it| it.users[index]).map(|[demand, dropped]| Amounts { demand, dropped, load, capacity });
        Loaded { row, amounts }
    };
    rows.iter().enumerate().map(loaded).collect()
}

/// Its name, load, capacity, how full it is, and what it drops.
pub fn cells(Gauge { name, load, capacity, dropped }: &Gauge) -> [String; 5] {
    let full = capacity.filter(|&it| it > 0.0).map_or("-".into(), |it| format!("{:.0}%", load / it * 100.0));
    [name.clone(), amount(*load), capacity.map_or("-".into(), amount), full, amount(*dropped)]
}

pub fn describe(outlook: &Outlook) -> String {
    let mut gauges = Vec::from_iter(&outlook.loads);
    if gauges.len() > MOST_LINES {
        let fullness = |it: &Gauge| it.capacity.map_or(0.0, |own| it.load / own.max(f64::MIN_POSITIVE));
        gauges.sort_by(|one, other| fullness(other).total_cmp(&fullness(one)).then(other.load.total_cmp(&one.load)));
    }
    let more = gauges.split_off(gauges.len().min(MOST_LINES)).len();
    let mut lines =
        vec![table(["POP OR UPLINK", "LOAD", "CAPACITY", "FULL", "DROPPED"], gauges.into_iter().map(cells))];
    lines.extend((more > 0).then(|| format!("and {more} that are less full")));
    lines.push(format!("\nDropped: {} of the users' demand of {}.", dropped(outlook), amount(outlook.demand)));
    if outlook.flood > 0.0 {
        lines.push(format!("Of floods of {}, {} is dropped.", amount(outlook.flood), amount(outlook.flood_dropped)));
    }
    lines.extend(outlook.shedding.iter().map(|Shedding { pop, overload, goes_back }| {
        let then = if *goes_back { format!(", and goes back {:?} later", overload.back_after) } else { String::new() };
        format!("{pop} is overloaded, so it {}{then}.", overload.reaction)
    }));
    lines.join("\n")
}

/// As in `120 (15.0%)`.
pub fn dropped(outlook: &Outlook) -> String {
    match outlook.dropped {
        0.0 => "0".into(),
        some => format!("{} ({})", amount(some), percent(some / outlook.demand)),
    }
}

pub fn print_failures(subject: Subject, scenario: &Scenario, progress: Progress, context: &mut Context) -> Result<()> {
    if !subject.plan().has_capacity() {
        return Err(bad_input("nothing in this topology has a `capacity`, so no failure can overload it"));
    }
    let mut failures = subject.failures(scenario, &progress.counting("Trying each failure")).map_err(bad_input)?;
    drop(progress);
    let tried = failures.len();
    failures.retain(|failure| !failure.overloaded.is_empty());
    let lines = |Failure { fault, dropped, shedding, overloaded }: &Failure| {
        let reactions = Vec::from_iter(shedding.iter().map(|it| format!("{} {}", it.pop, it.overload.reaction)));
        let mut once = [fault.clone(), amount(*dropped), reactions.join(", ")];
        Vec::from_iter(overloaded.iter().map(|Shortfall { gauge, enough }| {
            let ([name, load, capacity, ..], [fault, dropped, then]) = (cells(gauge), std::mem::take(&mut once));
            [fault, name, load, capacity, amount(rounded_up(*enough)), dropped, then]
        }))
    };
    context.print(&failures, || match failures.len() {
        0 => format!("None of the {tried} single failures overloads anything."),
        count => {
            let headings = ["FAILURE", "OVERLOADS", "LOAD", "CAPACITY", "ENOUGH", "DEMAND DROPPED", "AFTER"];
            let table = table(headings, failures.iter().flat_map(lines));
            format!("{table}\n\nOf {tried} single failures, {count} would overload something.")
        }
    })
}

/// To as many figures as are printed, so that what is printed is still enough.
fn rounded_up(enough: f64) -> f64 {
    let step = 10_f64.powf((enough.log10().floor() - 2.0).min(0.0));
    (enough / step - 1e-9).ceil() * step
}
