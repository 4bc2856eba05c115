//! Experiments: probes, faults and deployments on a schedule, repeated, and what the clients saw.
//!
//! [`read`] turns a file into an [`Experiment`], a [`Runner`] turns that into [`Trial`]s, and
//! [`Summary`] and [`folder`] turn those into figures and files. Only the runner touches a lab, and
//! [`simulation`] does its work in virtual time.

pub mod analysis;
mod attempts;
mod awake;
mod baseline;
mod counters;
mod excess;
mod expect;
mod false_alarm;
mod file;
pub mod folder;
mod impact;
mod link_trouble;
mod load;
pub mod noise;
mod outage;
mod phase;
pub mod record;
mod restarts;
mod rollout;
mod runner;
mod setup;
mod shard;
pub mod simulation;
mod staleness;
mod steps;
mod summarise;
mod summary;
mod tally;
mod trial;
pub mod unfinished;
mod upgrade;
mod users;
mod variant;

#[cfg(test)]
mod tests;

use std::time::Duration;

use edgelab_base::Name;

pub use analysis::{Latency, OutageRow};
pub use attempts::Attempts;
pub use awake::Awake;
pub use baseline::Baseline;
pub use counters::Counters;
pub use excess::{ExcessRow, Reference};
pub use expect::Expectation;
pub use file::{WorkerSource, is_experiment, read, read_with_data};
pub use impact::Impact;
pub use link_trouble::{Ended, SessionRow};
pub use load::{DemandRow, GaugeRow};
pub use outage::{Outage, analyse as outages};
pub use rollout::RolloutRow;
pub use runner::Runner;
pub use shard::Shard;
pub use staleness::{Staleness, StalenessRow};
pub use summary::{Outcome, Summary, Verdict};
pub use tally::{Tally, TallyRow};
use trial::by_step;
pub use trial::{Deployed, Key, Lateness, Timing, Tolerance, Track, Trial, by_key};
pub use users::{Cost, Moment, ServiceRow, UserRow, Users};
pub use variant::{Action, Coordinate, DEFAULT_VARIANT, ProbeSet, SetupRequest, Step, Variant};

/// An experiment file, checked against its topologies.
#[derive(Clone, Debug, PartialEq)]
pub struct Experiment {
    pub name: Name,
    pub seed: u64,
    /// Of each variant.
    pub trials: u32,
    /// How long each trial sends probes.
    pub duration: Duration,
    /// How long the same probes are sent before each trial, unrecorded.
    pub warm_up: Duration,
    /// At least one.
    pub variants: Vec<Variant>,
    pub expectations: Vec<Expectation>,
    pub tolerance: Tolerance,
    /// Whether to keep the processors [`Awake`].
    pub awake: bool,
    /// How many Node processes to measure as a [`Baseline`].
    pub node_processes: Option<u32>,
}

impl Experiment {
    /// How many trials a whole run has.
    pub fn all_trials(&self) -> usize {
        self.variants.len() * self.trials as usize
    }

    /// The trials of a whole run or of one shard, in order. Each is an index into the variants, and a number.
    pub fn trials_of(&self, shard: Option<Shard>) -> Vec<(usize, u32)> {
        let all = (0..self.variants.len()).flat_map(|variant| (0..self.trials).map(move |number| (variant, number)));
        all.enumerate().filter(|&(place, _)| shard.is_none_or(|shard| shard.has(place))).map(|(_, it)| it).collect()
    }

    /// Where a trial comes among those.
    pub fn place_of(&self, trial: &Trial) -> (usize, u32) {
        (self.variants.iter().position(|variant| *variant.name == trial.variant).unwrap_or_default(), trial.number)
    }
}
