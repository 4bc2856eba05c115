//! Experiments: probes and faults on a schedule, repeated, and what the clients saw.
//!
//! [`read`] turns a file into an [`Experiment`], a [`Runner`] turns that into [`Trial`]s, and
//! [`Summary`] and [`folder`] turn those into figures and files. Only the runner touches a lab.

pub mod analysis;
mod counters;
mod expect;
mod false_alarm;
mod file;
pub mod folder;
mod outage;
mod phase;
pub mod record;
mod runner;
mod summary;
mod tally;
mod trial;

#[cfg(test)]
mod tests;

use std::time::Duration;

use edgelab_probe::Series;
use edgelab_topology::Plan;
use edgelab_topology::fault::Fault;
use edgelab_topology::plan::{Name, NodeId};

pub use analysis::{Latency, OutageRow};
pub use counters::Counters;
pub use expect::{Claim, Expectation, Verdict};
pub use file::{is_experiment, read};
pub use outage::Outage;
pub use runner::Runner;
pub use summary::{Summary, TallyRow};
pub use tally::Tally;
pub use trial::{Key, Lateness, Timing, Tolerance, Track, Trial, by_key};

/// The name of the only variant of an experiment that has no others.
pub const DEFAULT_VARIANT: &str = "default";

/// An experiment file, checked against its topologies.
#[derive(Clone, Debug, PartialEq)]
pub struct Experiment {
    pub name: Name,
    pub seed: u64,
    /// Of each variant.
    pub trials: u32,
    /// How long each trial sends probes.
    pub duration: Duration,
    /// At least one.
    pub variants: Vec<Variant>,
    pub expectations: Vec<Expectation>,
    pub tolerance: Tolerance,
}

impl Experiment {
    /// How many trials a whole run has.
    pub fn all_trials(&self) -> usize {
        self.variants.len() * self.trials as usize
    }
}

/// One version of an experiment.
#[derive(Clone, Debug, PartialEq)]
pub struct Variant {
    pub name: Name,
    /// The text of its `topology:`.
    pub topology: String,
    pub plan: Plan,
    pub probes: Vec<ProbeSet>,
    /// In order of time.
    pub steps: Vec<Step>,
}

/// One series of probes, sent by each of some clients.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbeSet {
    pub name: Name,
    pub clients: Vec<NodeId>,
    pub series: Series,
}

/// A fault, and when in each trial it happens.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub at: Duration,
    pub fault: Fault,
}
