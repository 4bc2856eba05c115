//! What an experiment expects, and whether a run met it.

use std::fmt;
use std::time::Duration;

use edgelab_probe::millis;
use edgelab_topology::plan::Name;
use serde::{Deserialize, Serialize};

use crate::{Outage, OutageRow};

/// One line of `expect`. It must hold in every trial, for every client, probe and step unless it names one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Expectation {
    pub client: Option<Name>,
    pub probe: Option<Name>,
    pub step: Option<usize>,
    pub pop: Option<Name>,
    pub outage_below: Option<Duration>,
    pub moved_below: Option<Duration>,
    pub lost_at_most: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub expect: String,
    pub met: bool,
    /// Each place where it did not hold.
    pub violations: Vec<String>,
}

impl Expectation {
    pub(crate) fn judge(&self, outages: &[OutageRow]) -> Verdict {
        let matches = |wanted: &Option<Name>, name: &str| wanted.as_deref().is_none_or(|wanted| wanted == name);
        let rows = outages.iter().filter(|row| {
            matches(&self.client, &row.key.client)
                && matches(&self.probe, &row.key.probe)
                && self.step.is_none_or(|step| step == row.step)
        });
        let describe = |OutageRow { key, trial, step, outage }: &OutageRow| {
            Some(format!("trial {trial}, step {step}, {} from {}: {}", key.probe, key.client, self.violation(outage)?))
        };
        let mut violations: Vec<String> = rows.clone().filter_map(describe).collect();
        if rows.count() == 0 {
            violations.push("no trial finished".into());
        }
        Verdict { expect: self.to_string(), met: violations.is_empty(), violations }
    }

    fn violation(&self, outage: &Outage) -> Option<String> {
        let exceeds =
            |ms: Option<f64>, limit: Option<Duration>| limit.is_some_and(|l| ms.is_none_or(|ms| ms >= millis(l)));
        if outage.sent == 0 {
            Some("no probe was sent in the step's window".into())
        } else if self.pop.is_some() && self.pop.as_deref() != outage.to_pop.as_deref() {
            Some(format!("it ended at {}", outage.to_pop.as_deref().unwrap_or("no PoP")))
        } else if exceeds(outage.outage_ms, self.outage_below) {
            Some(outage.outage_ms.map_or("service never returned".into(), |ms| format!("the outage was {ms} ms")))
        } else if exceeds(outage.moved_ms, self.moved_below) {
            Some(outage.moved_ms.map_or("it did not move".into(), |ms| format!("it moved after {ms} ms")))
        } else {
            self.lost_at_most.filter(|&most| outage.lost > most).map(|_| format!("it lost {}", outage.lost))
        }
    }
}

/// The line much as the file has it.
impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = [
            self.client.as_ref().map(|client| format!("client: {client}")),
            self.probe.as_ref().map(|probe| format!("probe: {probe}")),
            self.step.map(|step| format!("step: {step}")),
            self.pop.as_ref().map(|pop| format!("pop: {pop}")),
            self.outage_below.map(|limit| format!("outage_below: {limit:?}")),
            self.moved_below.map(|limit| format!("moved_below: {limit:?}")),
            self.lost_at_most.map(|most| format!("lost_at_most: {most}")),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
