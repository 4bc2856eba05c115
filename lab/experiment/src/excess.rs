//! What a probe takes beyond another of the same client and trial. The machine's own speed cancels out.

use std::fmt;
use std::time::Duration;

use edgelab_base::Name;
use edgelab_probe::millis;

use serde::{Deserialize, Serialize};

use crate::analysis::Estimate;
use crate::{Key, TallyRow};

/// A time to measure against: a multiple of one probe's median, plus some round trips.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub probe: Name,
    pub times: f64,
    /// Each as `nrt:lhr`, with the time that the model gives it with no fault.
    pub round_trips: Vec<(String, Duration)>,
}

impl Reference {
    pub(crate) fn round_trips_ms(&self) -> f64 {
        millis(self.round_trips.iter().map(|&(_, time)| time).sum())
    }

    /// How far the median of `row` lies above it. `None` if either probe had no answer.
    pub(crate) fn excess_ms(&self, row: &TallyRow, tallies: &[TallyRow]) -> Option<f64> {
        let key = Key { probe: self.probe.to_string(), ..row.key.clone() };
        let other = tallies.iter().find(|other| other.trial == row.trial && other.key == key)?;
        let excess = row.tally.p50_ms? - other.tally.p50_ms? * self.times - self.round_trips_ms();
        Some((excess * 1e3).round() / 1e3)
    }
}

/// As a sum: `2 × plain + nrt:lhr`.
impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.times != 1.0 {
            write!(f, "{} × ", self.times)?;
        }
        f.write_str(&self.probe)?;
        self.round_trips.iter().try_for_each(|(ends, _)| write!(f, " + {ends}"))
    }
}

/// One client's probes against the reference of an expectation, over all trials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExcessRow {
    #[serde(flatten)]
    pub key: Key,
    pub over: String,
    /// The part of the reference that comes from the model.
    pub round_trips_ms: f64,
    /// Of the answered probes, as is the reference's.
    pub p50_ms: Estimate,
    pub excess_ms: Estimate,
}
