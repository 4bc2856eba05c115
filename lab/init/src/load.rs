//! On a PoP's router: reading the PoP's load from its servers' and its uplinks' counters, and doing what its
//! `overload` says.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};
use edge_xdp_shared::Verdict;
use edgelab_base::Timestamp;
use edgelab_control::Lab;
use edgelab_control::event::{EventLog, What};
use edgelab_control::load::Reading;
use edgelab_control::message::{ConductorRequest, WireRequest};
use edgelab_topology::demand::{Gauge, Governor, Strain};
use edgelab_topology::plan::Pop;
use tokio::time::{MissedTickBehavior, interval};

use crate::policy::Policy;
use crate::shared::Init;

/// More than the longest trial has.
const READINGS_KEPT: usize = 20_000;
/// A burst is let through, so a gauge can be over for a while with nothing dropped. It counts as overloaded from here.
const CLEARLY_OVER: f64 = 1.05;

#[derive(Default)]
pub struct Load(Mutex<State>);

#[derive(Default)]
struct State {
    readings: VecDeque<Reading>,
    governor: Governor,
    is_paused: bool,
}

/// For each gauge: its name, its capacity, and the packets that it has taken and dropped so far.
type Counts = Vec<(String, Option<f64>, [u64; 2])>;

impl Load {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("nothing panics while it holds this")
    }

    pub fn is_shedding(&self) -> bool {
        self.state().governor.is_shedding
    }

    pub fn since(&self, since: Timestamp) -> Vec<Reading> {
        self.state().readings.iter().filter(|reading| reading.at > since).cloned().collect()
    }

    pub fn govern(&self, is_on: bool) {
        let mut state = self.state();
        (state.governor, state.is_paused) = (Governor::default(), !is_on);
    }
}

/// For ever, while the lab has a capacity.
pub async fn follow(init: &Init, policy: &Policy) -> Result<()> {
    let mut ticks = interval(Governor::INTERVAL * init.lab.plan.slowdown());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut labs, mut last) = (init.labs.subscribe(), None::<(Timestamp, f64, Counts)>);
    while init.lab.plan.pops.iter().any(|pop| pop.router == init.node) {
        let lab = labs.wait_for(|lab| lab.plan.has_capacity()).await?.clone();
        ticks.tick().await;
        let (pop, strain) = (lab.plan.pop_of(init.node).context("it is in no PoP")?, init.strain.borrow().clone());
        // The conductor or the wire may be starting.
        let Ok(counts) = count(&lab, pop, &strain).await else { continue };
        let (at, scale) = (Timestamp::now(), strain.scale(&lab.plan));
        // Packets that were counted under two scales add up to nothing.
        let earlier =
            last.replace((at, scale, counts.clone())).filter(|it| it.1 == scale && it.2.len() == counts.len());
        let Some((from, _, earlier)) = earlier else { continue };
        let gauges = gauges(counts, &earlier, at.since(from).as_secs_f64() * scale);
        if let Some(what) = observe(&mut init.load.state(), pop, gauges, [from, at]) {
            EventLog::open(&lab.state, init.name())?.record(what);
        }
        if pop.capacity.overload.is_some() {
            // It fails while BIRD starts, and the next reading tries again.
            policy.update(init, None).await.ok();
        }
    }
    Ok(())
}

async fn count(lab: &Lab, pop: &Pop, strain: &Strain) -> Result<Counts> {
    let servers = lab.call(pop.router, ConductorRequest::Count).await?.servers;
    let total = |verdict: Verdict| servers.iter().filter_map(|it| it.counters.get(verdict.name())).sum();
    let needs_spares = servers.iter().all(|it| !it.serving || it.weight == 0);
    let takes = |&server: &usize| servers[server].serving && (servers[server].weight > 0 || needs_spares);
    let left = (0..pop.servers.len()).filter(takes).filter_map(|server| strain.capacity(pop, server));
    let capacity = pop.capacity.servers.map(|_| left.fold(0.0, |sum, own| sum + own));
    let mut counts = vec![(pop.name.to_string(), capacity, [Verdict::LoadServed, Verdict::LoadDropped].map(total))];
    if !pop.capacity.uplinks.is_empty() {
        let counted = lab.tell_wire(WireRequest::Status).await?.uplinks;
        for uplink in &pop.capacity.uplinks {
            let &(_, own) =
                counted.iter().find(|(link, _)| *link == uplink.link).context("the wire has an older Plan")?;
            counts.push((uplink.link.describe(&lab.plan), Some(uplink.capacity), own));
        }
    }
    Ok(counts)
}

/// `packets_a_unit` is how many one unit of demand has sent between the two counts.
fn gauges(counts: Counts, earlier: &Counts, packets_a_unit: f64) -> Vec<Gauge> {
    let gauge = |((name, capacity, new), (.., old)): ((_, _, [u64; 2]), &(_, _, [u64; 2]))| {
        let [taken, dropped] = [0, 1].map(|kind| new[kind].saturating_sub(old[kind]) as f64 / packets_a_unit);
        Gauge { name, load: taken + dropped, capacity, dropped }
    };
    counts.into_iter().zip(earlier).map(gauge).collect()
}

/// Keeps a reading. Gives the event if the PoP is to begin or to end its shedding.
fn observe(state: &mut State, pop: &Pop, gauges: Vec<Gauge>, times @ [_, at]: [Timestamp; 2]) -> Option<What> {
    let is_over = |it: &Gauge| it.is_overloaded() || it.capacity.is_some_and(|own| it.load > own * CLEARLY_OVER);
    let overload = pop.capacity.overload.filter(|_| !state.is_paused);
    let changed = overload.filter(|it| state.governor.observe(it, gauges.iter().any(is_over), times));
    let is_shedding = state.governor.is_shedding && overload.is_some();
    state.readings.push_back(Reading { at, gauges, is_shedding });
    state.readings.drain(..state.readings.len().saturating_sub(READINGS_KEPT));
    changed.map(|it| What::shedding(is_shedding.then_some(it.reaction)))
}
