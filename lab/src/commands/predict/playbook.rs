//! The playbook as a table. A file's clients are named and counted, and the Internet's users are weighed.

use std::collections::BTreeMap;

use anyhow::Result;
use edgelab_base::Name;
use edgelab_base::suggest::did_you_mean;
use edgelab_model::internet::percentile;
use edgelab_model::{Move, Play, Scenario, Step, Subject};
use edgelab_report::amount;
use edgelab_report::catchment::percent;
use edgelab_topology::demand::Gauge;

use super::{load, millis, pop_name};
use crate::context::{Context, bad_input, wide_table};
use crate::progress::Progress;

/// How many flows of a play, and how many clients of a flow, are named in the whole playbook.
const NAMED: usize = 3;

/// `only` is the PoP that was asked for.
pub fn print(
    subject: Subject,
    scenario: &Scenario,
    only: Option<&Name>,
    progress: Progress,
    context: &mut Context,
) -> Result<()> {
    let plays = subject.playbook(scenario, only, &progress.counting("Playing each PoP")).map_err(bad_input)?;
    drop(progress);
    let (plan, total) = (subject.plan(), if let Subject::World(world) = subject { Some(world.weight()) } else { None });
    if let Some(pop) = only.filter(|_| plays.is_empty()) {
        let pops = || plan.pops.iter().map(|pop| &*pop.name);
        return Err(bad_input(if pops().any(|name| name == &**pop) {
            format!("`{pop}` does not announce the prefix, so it has nothing to withdraw or prepend")
        } else {
            format!("lab `{}` has no PoP `{pop}`{}", plan.name, did_you_mean(pop, pops()))
        }));
    }
    context.print(&plays, || Sheet { in_full: only.is_some(), total }.of(&plays))
}

struct Sheet {
    in_full: bool,
    /// On the Internet, all users' weight.
    total: Option<f64>,
}

/// From, to, the round trips before and after, and who.
type Line = [String; 5];

impl Sheet {
    fn of(&self, plays: &[Play]) -> String {
        let mut rows = Vec::new();
        for plays in plays.chunk_by(|one, other| one.pop == other.pop) {
            for play in plays {
                let fault = match play.step {
                    Step::Withdraw => format!("withdraw {}", play.pop),
                    Step::Prepend(times) => format!("prepend {} {times}", play.pop),
                };
                let (after, before) = (
                    self.amount(play.clients_after, play.weight_after),
                    self.amount(play.clients_before, play.weight_before),
                );
                let mut heading = [fault, format!("{after} of {before}")];
                let lines = match &play.moves[..] {
                    [] => vec![remark("nobody".into())],
                    moves if self.in_full && self.total.is_none() => {
                        moves.iter().map(|one| self.flow(&[one])).collect()
                    }
                    moves => self.largest_flows(moves),
                };
                let first = rows.len();
                rows.extend(lines.into_iter().map(|line| beside(std::mem::take(&mut heading), line)));
                rows[first].extend(play.outlook.iter().flat_map(|it| [load::dropped(it), loads(&it.loads)]));
            }
            if let [Play { pop, clients_before: clients @ 1.., weight_before, .. }] = plays {
                let kept = self.amount(*clients, *weight_before);
                rows.push(beside([format!("prepend {pop}"), format!("{kept} of {kept}")], remark("nobody".into())));
            }
        }
        let of_load = ["DROPPED", "LOAD"].into_iter().filter(|_| plays.iter().any(|play| play.outlook.is_some()));
        let headings = ["FAULT", "KEEPS", "FROM", "TO", "BEFORE", "AFTER", "WHO MOVES"].into_iter().chain(of_load);
        wide_table(headings.map(String::from), rows)
    }

    fn amount(&self, clients: usize, weight: Option<f64>) -> String {
        weight.zip(self.total).map_or(clients.to_string(), |(weight, total)| percent(weight / total))
    }

    /// A flow is the clients that go from one PoP to one other.
    fn largest_flows<'a>(&self, moves: &[Move<'a>]) -> Vec<Line> {
        let mut flows: BTreeMap<_, Vec<&Move>> = BTreeMap::new();
        let key = |one: &Move<'a>| (one.from_pop, one.to_pop, one.from_unknown.is_some(), one.to_unknown.is_some());
        moves.iter().for_each(|one| flows.entry(key(one)).or_default().push(one));
        let mut flows = Vec::from_iter(flows.into_values().map(|flow| (weight(&flow), flow)));
        // Clients that lose their route must never be left to the remainder.
        let is_served = |flow: &[&Move]| flow[0].to_pop.is_some();
        flows.sort_by(|one, other| is_served(&one.1).cmp(&is_served(&other.1)).then(other.0.total_cmp(&one.0)));
        let (named, rest) = flows.split_at(if flows.len() > NAMED + 1 && !self.in_full { NAMED } else { flows.len() });
        let mut lines: Vec<Line> = named.iter().map(|(_, moves)| self.flow(moves)).collect();
        if !rest.is_empty() {
            let others = Vec::from_iter(rest.iter().flat_map(|(_, moves)| moves).copied());
            lines.push(remark(format!(
                "{} more, in {} smaller flows",
                self.amount(others.len(), Some(weight(&others))),
                rest.len()
            )));
        }
        lines
    }

    fn flow(&self, moves: &[&Move]) -> Line {
        let median = |rtt: fn(&Move) -> Option<f64>| {
            if self.total.is_some() {
                return millis(percentile(moves.iter().filter_map(|one| rtt(one).zip(one.weight)), 0.5));
            }
            let mut all: Vec<f64> = moves.iter().filter_map(|one| rtt(one)).collect();
            all.sort_by(f64::total_cmp);
            millis(all.get(all.len() / 2).map(|upper| upper.midpoint(all[(all.len() - 1) / 2])))
        };
        let names = || moves.iter().take(NAMED).map(|one| &**one.client).collect::<Vec<_>>().join(", ");
        let who = match self.total {
            Some(total) => format!("{} of all users", percent(weight(moves) / total)),
            None if moves.len() > NAMED => format!("{} and {} more", names(), moves.len() - NAMED),
            None => names(),
        };
        let first = moves[0];
        let (from, to) = (pop_name(first.from_pop, &first.from_unknown), pop_name(first.to_pop, &first.to_unknown));
        [from, to, median(|one| one.from_rtt_ms), median(|one| one.to_rtt_ms), who]
    }
}

fn weight(moves: &[&Move]) -> f64 {
    moves.iter().map(|one| one.weight.unwrap_or(1.0)).sum()
}

/// Those that drop most, and then those that carry most.
fn loads(gauges: &[Gauge]) -> String {
    let mut gauges = Vec::from_iter(gauges.iter().filter(|gauge| gauge.load > 0.0));
    gauges.sort_by(|one, other| other.dropped.total_cmp(&one.dropped).then(other.load.total_cmp(&one.load)));
    let describe = |Gauge { name, load, capacity, .. }: &Gauge| {
        format!("{name} {}{}", amount(*load), capacity.map(|it| format!(" of {}", amount(it))).unwrap_or_default())
    };
    let more = gauges.split_off(gauges.len().min(NAMED + 1)).len();
    Vec::from_iter(gauges.into_iter().map(describe).chain((more > 0).then(|| format!("and {more} more")))).join(", ")
}

fn beside(heading: [String; 2], line: Line) -> Vec<String> {
    heading.into_iter().chain(line).collect()
}

fn remark(who: String) -> Line {
    [String::new(), String::new(), String::new(), String::new(), who]
}
