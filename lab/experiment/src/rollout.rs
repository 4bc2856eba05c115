//! When each server had a step's deployment live, beside the time that its packets need to get there.

use edgelab_model::Model;
use edgelab_probe::millis;
use edgelab_topology::plan::Role;

use serde::{Deserialize, Serialize};

use crate::analysis::Estimate;
use crate::{Action, Trial, Variant};

/// One server in one `deploy` step, over all trials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RolloutRow {
    pub variant: String,
    pub step: usize,
    /// Of the Worker's script and modules.
    pub bytes: usize,
    pub server: String,
    /// One way from the core, along the route that the model gives with no fault.
    pub path_ms: Option<f64>,
    /// From the core's commit. "Never" if it was not reached.
    pub live_ms: Estimate,
}

impl RolloutRow {
    /// Step by step, with the nearest server first.
    pub(crate) fn all_of(variant: &Variant, trials: &[Trial]) -> Vec<Self> {
        let (plan, mut rows) = (&variant.plan, Vec::new());
        let deployments =
            trials.iter().filter(|trial| trial.variant == *variant.name).flat_map(|trial| &trial.deployed);
        let core = plan.each_node().find(|(_, node)| matches!(node.role, Role::Core));
        let Some((core, _)) = core.filter(|_| deployments.clone().next().is_some()) else { return rows };
        let model = Model::new(plan);
        let servers = plan.pops.iter().flat_map(|pop| &pop.servers);
        let mut servers = Vec::from_iter(servers.map(|&id| (model.path(core, id).map(|path| path.delay), id)));
        servers.sort();
        for (step, taken) in variant.steps.iter().enumerate() {
            let Action::Deploy { bundle, canary } = &taken.action else { continue };
            let is_meant = |id| canary.is_none() || plan.pop_of(id).map(|pop| &pop.name) == canary.as_ref();
            rows.extend(servers.iter().filter(|&&(_, id)| is_meant(id)).map(|&(delay, id)| {
                let server = plan[id].name.to_string();
                let own = deployments.clone().filter(|deployed| deployed.step == step);
                let live_ms = Estimate::of(own.map(|deployed| deployed.live.get(&server).copied().map(millis)));
                let (variant, bytes) = (variant.name.to_string(), bundle.size());
                Self { variant, step, bytes, server, path_ms: delay.map(millis), live_ms }
            }));
        }
        rows
    }

    /// How long after the delay to the farthest of one step's servers the last was live. `None` if one never was.
    pub(crate) fn overhead_ms(servers: &[Self], trial: usize) -> Option<f64> {
        let farthest = servers.iter().filter_map(|row| row.path_ms).fold(0.0, f64::max);
        let last = servers.iter().try_fold(0.0, |last: f64, row| Some(last.max((*row.live_ms.trials.get(trial)?)?)));
        Some(last? - farthest)
    }
}
