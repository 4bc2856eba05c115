//! The first summaries had no `settings` and no `failovers`. Most of both follows from their other tables.

use crate::Summary;
use crate::analysis::{Estimate, Failover, Setting};

impl Summary {
    /// Sites, timers, floors and the percentiles of several trials cannot be made up for, and stay empty.
    pub(crate) fn upgrade(&mut self) {
        for row in &self.latency {
            let variant = &row.key.variant;
            if self.settings.iter().all(|setting| setting.variant != *variant) {
                let (variant, duration_ms) = (variant.clone(), self.duration_ms);
                self.settings.push(Setting { variant, duration_ms, sites: Vec::new(), timers: Vec::new() });
            }
            let trials = self.tallies.iter().filter(|tally| tally.key == row.key).count();
            // Too coarse for a probe that stopped early, so `compare` errs toward finding no difference.
            let resolution_ms = self.duration_ms * trials as f64 / row.sent.max(1) as f64;
            let outages = Vec::from_iter(self.outages.iter().filter(|outage| outage.key == row.key).cloned());
            let steps = 0..self.steps_of(variant).len();
            self.failovers
                .extend(steps.filter_map(|step| Failover::of(row.key.clone(), step, &outages, resolution_ms)));
        }
        // Those of a lone trial that lost nothing are the pooled ones.
        for row in self.latency.iter_mut().filter(|row| row.failed == 0) {
            if self.tallies.iter().filter(|tally| tally.key == row.key).count() == 1 {
                (row.trial_p50_ms, row.trial_p99_ms) = (Estimate::of([row.p50_ms]), Estimate::of([row.p99_ms]));
            }
        }
    }
}
