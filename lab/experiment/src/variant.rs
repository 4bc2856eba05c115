//! What one variant of an experiment does in each trial: its set-up, its probes and its steps.

use std::sync::Arc;
use std::time::Duration;

use edgelab_base::Name;
use edgelab_bundle::Bundle;
use edgelab_probe::{Sample, Series, Target};
use edgelab_topology::Plan;
use edgelab_topology::fault::{Fault, FaultState};
use edgelab_topology::internet::Internet;
use edgelab_topology::plan::NodeId;
use serde::{Deserialize, Serialize};

use crate::{Experiment, Key, Track, phase, staleness};

/// The name of the only variant of an experiment that has no others.
pub const DEFAULT_VARIANT: &str = "default";

/// One version of an experiment.
#[derive(Clone, Debug, PartialEq)]
pub struct Variant {
    pub name: Name,
    /// Where it is in the sweep, if there is one.
    pub coordinates: Vec<Coordinate>,
    /// The text of its `topology:`.
    pub topology: String,
    pub plan: Plan,
    /// With this, each probe stands for all of its users, and has no clients.
    pub internet: Option<Arc<Internet>>,
    /// Deployed anew before each trial, in this order.
    pub workers: Vec<Arc<Bundle>>,
    /// Made after that, in this order.
    pub setup: Vec<SetupRequest>,
    pub probes: Vec<ProbeSet>,
    /// In order of time.
    pub steps: Vec<Step>,
}

/// A value on one axis of a sweep. With no `axis`, it is the name that a variant had before it was swept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coordinate {
    /// The setting's path.
    pub axis: Option<String>,
    pub value: String,
}

impl Variant {
    /// Every version of every Worker that it deploys, before its trials or in them.
    pub fn bundles(&self) -> impl Iterator<Item = &Arc<Bundle>> {
        self.workers.iter().chain(self.steps.iter().filter_map(Step::bundle))
    }

    pub fn bundles_mut(&mut self) -> impl Iterator<Item = &mut Arc<Bundle>> {
        let deployed = self.steps.iter_mut().filter_map(|step| match &mut step.action {
            Action::Deploy { bundle, .. } => Some(bundle),
            Action::Fault(_) => None,
        });
        self.workers.iter_mut().chain(deployed)
    }

    /// How many samples one trial takes.
    pub fn samples(&self) -> u64 {
        self.probes.iter().map(|set| set.clients.len() as u64 * u64::from(set.series.count)).sum()
    }

    /// Each probe, once for each client that sends it.
    pub(crate) fn senders(&self) -> impl Iterator<Item = (&ProbeSet, NodeId)> {
        self.probes.iter().flat_map(|set| set.clients.iter().map(move |&client| (set, client)))
    }

    /// What each of those sends in one trial and its warm-up, and how far into the warm-up it begins.
    pub(crate) fn series(
        &self,
        experiment: &Experiment,
        trial: u32,
    ) -> impl Iterator<Item = (NodeId, Series, Duration)> {
        let clients = Vec::from_iter(self.plan.clients().map(|(id, _)| id));
        self.senders().map(move |(set, client)| {
            let place = (clients.partition_point(|&other| other < client), clients.len());
            let ttl_left = phase::ttl_left(experiment.seed, (trial, experiment.trials), place);
            let is_read = self.probes.iter().any(|other| other.reads.contains(&set.name));
            let writer = is_read.then(|| staleness::writer(&set.name, &self.plan[client].name));
            let (early, more) = set.warm_up(experiment.warm_up);
            let series = Series { ttl_left, writer, count: set.series.count + more, ..set.series.clone() };
            (client, series, experiment.warm_up - early)
        })
    }

    /// From the samples of each series. Those of the warm-up are dropped.
    pub(crate) fn tracks(&self, warm_up: Duration, samples: Vec<Vec<Sample>>) -> Vec<Track> {
        let mut tracks = Vec::from_iter(self.senders().zip(samples).map(|((set, client), mut samples)| Track {
            key: Key {
                variant: self.name.to_string(),
                probe: set.name.to_string(),
                client: self.plan[client].name.to_string(),
            },
            protocol: set.series.target.protocol,
            samples: samples.split_off(set.warm_up(warm_up).1 as usize),
        }));
        staleness::mark(&self.probes, &mut tracks);
        tracks
    }
}

/// A request that is made before each trial, and is no part of its samples.
#[derive(Clone, Debug, PartialEq)]
pub struct SetupRequest {
    pub client: NodeId,
    pub target: Target,
}

/// One series of probes, sent by each of some clients.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbeSet {
    pub name: Name,
    pub clients: Vec<NodeId>,
    pub series: Series,
    /// The probes whose writes it reads back.
    pub reads: Vec<Name>,
}

impl ProbeSet {
    /// How long before the trial it begins, and how many probes it sends until then. It takes whole periods, so that
    /// its schedule within the trial is the same as with no warm-up.
    pub(crate) fn warm_up(&self, at_most: Duration) -> (Duration, u32) {
        let periods = (at_most.as_nanos() / self.series.every.as_nanos()) as u32;
        (self.series.every * periods, periods * self.series.connections)
    }
}

/// Something that is done to the lab, and when in each trial.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub at: Duration,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Fault(Fault),
    /// To every PoP, or to the `canary` alone.
    Deploy {
        bundle: Arc<Bundle>,
        canary: Option<Name>,
    },
}

impl Step {
    pub fn fault(&self) -> Option<&Fault> {
        if let Action::Fault(fault) = &self.action { Some(fault) } else { None }
    }

    /// The faults in force once `steps` have been taken.
    pub(crate) fn in_force<'a>(plan: &Plan, steps: impl Iterator<Item = &'a Self>) -> FaultState {
        let mut faults = FaultState::default();
        steps.filter_map(Self::fault).for_each(|fault| _ = faults.apply(plan, fault));
        faults
    }

    pub fn bundle(&self) -> Option<&Arc<Bundle>> {
        if let Action::Deploy { bundle, .. } = &self.action { Some(bundle) } else { None }
    }

    /// `cut lhr`, or `deploy shop`.
    pub fn describe(&self, plan: &Plan) -> String {
        match &self.action {
            Action::Fault(fault) => fault.describe(plan),
            Action::Deploy { bundle, canary: None } => format!("deploy {}", bundle.name),
            Action::Deploy { bundle, canary: Some(pop) } => format!("deploy {} --canary {pop}", bundle.name),
        }
    }
}
