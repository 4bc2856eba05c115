//! A trial in virtual time: nothing waits, and the clock jumps from each event to the next.
//!
//! ```text
//!  Script ──► Lab: links, sessions, servers, BGP, OSPF, packets ──► samples and events
//!              │
//!              └─ what its routers know ──► the Internet's ASes ──► users, by their routes
//! ```
//!
//! Policy is the model's, and the links, the servers' announcements and the steering tables are a real lab's own
//! code. Only the daemons' timers and the kernel are written again here.

mod internet;
mod lab;
mod pace;
mod queue;
#[cfg(test)]
mod tests;

use std::net::IpAddr;
use std::time::Duration;

use edgelab_base::Timestamp;
use edgelab_control::event::Event;
use edgelab_control::load::Reading;
use edgelab_control::message::Hindered;
use edgelab_model::Model;
use edgelab_model::bgp::Conditions;
use edgelab_probe::{Sample, Series};
use edgelab_topology::Plan;
use edgelab_topology::demand::Governor;
use edgelab_topology::fault::{Fault, FaultState};
use edgelab_topology::plan::NodeId;
use ipnet::IpNet;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

pub use self::internet::{Cost, Followed, Moment, follow};
use self::lab::Lab;
pub use self::lab::packet_of;

/// When a script begins. The network has until then to converge.
pub const BEGINNING: Timestamp = Timestamp(60_000_000_000);

/// What is done to a network in one trial.
pub struct Script<'a> {
    pub plan: &'a Plan,
    /// In order of time.
    pub steps: Vec<(Timestamp, &'a Fault)>,
    /// The experiment's, and the trial's own.
    pub seeds: [u64; 2],
    /// Where in their periods the timers are as it begins, from 0 to 1. Each timer is ahead by an amount of its own,
    /// which is the same in every trial.
    pub phase: f64,
}

/// One client's probes, and when the first is due.
pub struct Sender {
    pub client: NodeId,
    pub series: Series,
    pub first: Timestamp,
}

pub struct Played {
    /// For each sender.
    pub samples: Vec<Vec<Sample>>,
    pub events: Vec<Event>,
    /// What links did to routers' own packets.
    pub hindered: Vec<Hindered>,
    /// If the Plan has a capacity: each PoP's, in order of time.
    pub readings: Vec<Reading>,
}

/// Runs until every step has been taken, and every probe has had its time.
pub fn play(script: &Script, senders: &[Sender]) -> Played {
    let timeouts = senders.iter().filter_map(|it| Some(it.series.schedule(it.first).last()? + it.series.timeout));
    let end = timeouts.chain(script.steps.iter().map(|&(at, _)| at)).max().unwrap_or(BEGINNING);
    let model = Model::new(script.plan);
    let mut lab = Lab::converged(&model, script, senders);
    for time in script.meter_times(end) {
        while lab.run_to_change(time).is_some() {}
        lab.loads().inspect(|loads| lab.meter(loads));
    }
    while lab.run_to_change(end + Duration::from_nanos(1)).is_some() {}
    lab.finish()
}

/// Each part of a trial has random numbers of its own, so that a change to one leaves the others' as they were.
#[derive(Clone, Copy)]
enum Purpose {
    Timers,
    Phases,
    Ports,
    Paces,
    Load,
}

impl Script<'_> {
    fn random(&self, purpose: Purpose) -> ChaCha8Rng {
        let mut random = ChaCha8Rng::seed_from_u64(self.seeds[usize::from(!matches!(purpose, Purpose::Phases))]);
        // The links have the lower streams.
        random.set_stream(u64::MAX - 1 - purpose as u64);
        random
    }

    fn has_load(&self) -> bool {
        self.plan.has_load(self.steps.iter().map(|&(_, fault)| fault))
    }

    /// When the PoPs read their load.
    fn meter_times(&self, end: Timestamp) -> impl Iterator<Item = Timestamp> + use<> {
        let first = self.plan.has_capacity().then(|| BEGINNING + Governor::INTERVAL.mul_f64(self.phase));
        std::iter::successors(first, |&last| Some(last + Governor::INTERVAL)).take_while(move |&time| time < end)
    }

    /// The nets around an address that anybody announces at some time, the longest first.
    fn nets_around(&self, address: IpAddr) -> Vec<IpNet> {
        let (mut faults, mut nets) = (FaultState::default(), Conditions::default().nets_around(self.plan, address));
        for (_, fault) in &self.steps {
            faults.apply(self.plan, fault);
            nets.extend(Conditions::of_policy(&faults).nets_around(self.plan, address));
        }
        nets.sort_by_key(|net| std::cmp::Reverse(net.prefix_len()));
        nets.dedup();
        nets
    }
}
