//! One track's probes, counted by outcome and by server.

use std::collections::BTreeMap;

use edgelab_probe::{FailureKind, Handshake, Sample, millis};
use serde::{Deserialize, Serialize};

use crate::analysis::MAX_VALUES;
use crate::{Key, Staleness, staleness};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TallyRow {
    #[serde(flatten)]
    pub key: Key,
    pub trial: u32,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub sent: usize,
    pub answered_by: BTreeMap<String, usize>,
    pub failed: BTreeMap<FailureKind, usize>,
    /// The failures on connections whose server was known.
    pub failed_on: BTreeMap<String, usize>,
    /// Kept connections, by the first failure on each.
    pub broken: BTreeMap<FailureKind, usize>,
    /// Connections opened during the trial: for a kept probe, the replacements.
    pub opened: usize,
    /// Changes of source port that an answer on the same connection followed.
    pub rebinds: usize,
    /// The TLS handshakes that were finished, by what they turned out to be.
    #[serde(default)]
    pub handshakes: BTreeMap<Handshake, usize>,
    /// The median time of the answered probes.
    pub p50_ms: Option<f64>,
    #[serde(default)]
    pub p99_ms: Option<f64>,
    /// How many responses gave each label each of its first few values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, BTreeMap<String, usize>>,
    /// The same, of the responses that failed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub failed_labels: BTreeMap<String, BTreeMap<String, usize>>,
    /// Those of the last probe.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub last_labels: BTreeMap<String, String>,
    /// The highest value of each figure.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub figures_max: BTreeMap<String, f64>,
    /// Of a probe that `reads`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staleness: Option<Staleness>,
}

impl Tally {
    /// How many responses gave a label this value.
    pub fn count_of(&self, label: &str, value: &str) -> usize {
        self.labels.get(label).and_then(|counts| counts.get(value)).copied().unwrap_or(0)
    }

    pub(crate) fn of(samples: &[Sample]) -> Self {
        let mut totals: Vec<_> = samples.iter().flat_map(|sample| &sample.outcome).map(|answer| answer.total).collect();
        totals.sort();
        let p50_ms = totals.get(totals.len().saturating_sub(1) / 2).copied().map(millis);
        let p99_ms = totals.get((totals.len() * 99).div_ceil(100).saturating_sub(1)).copied().map(millis);
        let last = samples.last().into_iter().flat_map(Sample::labels);
        let last_labels = last.map(|(label, value)| (label.into(), value.into())).collect();
        let staleness = Staleness::of(samples);
        let mut tally = Self { sent: samples.len(), p50_ms, p99_ms, last_labels, staleness, ..Self::default() };
        for sample in samples {
            for (label, value) in sample.labels() {
                count(&mut tally.labels, label, value);
                if sample.outcome.is_err() {
                    count(&mut tally.failed_labels, label, value);
                }
            }
            for (figure, value) in sample.figures().filter(|&(figure, _)| figure != staleness::FIGURE) {
                tally.figures_max.entry(figure.into()).and_modify(|max| *max = max.max(value)).or_insert(value);
            }
            if let Some(handshake) = sample.phases().handshake {
                *tally.handshakes.entry(handshake).or_default() += 1;
            }
            tally.opened += usize::from(sample.phases().connect.or(sample.phases().tls).is_some());
            let by_server = match &sample.outcome {
                Ok(answer) => {
                    tally.rebinds += answer.rebinds as usize;
                    &mut tally.answered_by
                }
                Err(failure) => {
                    *tally.failed.entry(failure.kind).or_default() += 1;
                    if failure.broke_connection {
                        *tally.broken.entry(failure.kind).or_default() += 1;
                    }
                    &mut tally.failed_on
                }
            };
            if let Some(server) = sample.server() {
                *by_server.entry(server.to_owned()).or_default() += 1;
            }
        }
        tally
    }
}

fn count(labels: &mut BTreeMap<String, BTreeMap<String, usize>>, label: &str, value: &str) {
    let counts = labels.entry(label.into()).or_default();
    if counts.len() < MAX_VALUES || counts.contains_key(value) {
        *counts.entry(value.into()).or_default() += 1;
    }
}
