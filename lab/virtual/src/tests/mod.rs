mod internet;
mod load;
mod settled;
mod slowness;
mod verbs;
#[path = "../../../../model/src/tests/worlds.rs"]
mod worlds;

use std::time::Duration;

use edgelab_model::load;
use edgelab_probe::{Reuse, Sample, Series, Target};
use edgelab_topology::fault::Fault;
use edgelab_topology::{Plan, Source};

use crate::{BEGINNING, Played, Script, Sender, play};

fn plan(text: &str) -> Plan {
    load(&Source::new("test.yaml", text.into())).unwrap_or_else(|errors| panic!("{errors}"))
}

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Each step is its time in milliseconds, and its words.
fn with_script<T>(plan: &Plan, steps: &[(u64, &str)], seed: u64, run: impl FnOnce(&Script) -> T) -> T {
    let faults = Vec::from_iter(steps.iter().map(|(_, words)| Fault::parse(words, plan).unwrap()));
    let steps = steps.iter().zip(&faults).map(|(&(at, _), fault)| (BEGINNING + ms(at), fault)).collect();
    run(&Script { plan, steps, seeds: [0, seed], phase: (seed as f64 * 0.618).fract() })
}

fn pings(plan: &Plan, prefix: Option<&str>, every: Duration, count: u32) -> Series {
    Series::new(Target::echo(plan, prefix, None).unwrap(), Reuse::Fresh, every, count, ms(1000))
}

/// From the first client, every 10 ms.
fn ping_for(seconds: u32, plan: &Plan, steps: &[(u64, &str)], seed: u64) -> Played {
    let (client, series) = (plan.clients().next().unwrap().0, pings(plan, None, ms(10), 100 * seconds));
    with_script(plan, steps, seed, |script| play(script, &[Sender { client, series, first: BEGINNING }]))
}

fn pop_of(sample: &Sample) -> Option<&str> {
    sample.outcome.as_ref().ok()?.pop.as_deref()
}

/// Who answered the first client in turn, or `-` for nobody, each with the millisecond from which that was so.
fn turns(played: &Played) -> Vec<(&str, u64)> {
    let turn = |same: &[Sample]| same[0].due.since(BEGINNING).as_millis() as u64;
    let runs = played.samples[0].chunk_by(|one, other| pop_of(one) == pop_of(other));
    runs.map(|same| (pop_of(&same[0]).unwrap_or("-"), turn(same))).collect()
}
