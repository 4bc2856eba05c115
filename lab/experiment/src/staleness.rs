//! How old the data in each read was, by the clients' own clock: a Worker's stands still, so it cannot say.
//!
//! Each write carries a stamp of its own, which the Worker stores, and a read gives back the stamp that it found.
//! The read is stale if a newer write had been acknowledged before it was sent. A write is newer than another
//! only if it was sent once the other was known to be in force, so writes that overlap make no read stale.

use std::collections::HashMap;
use std::time::Duration;

use edgelab_base::Timestamp;
use edgelab_probe::{Reading, Sample, millis, stamp};
use serde::{Deserialize, Serialize};

use crate::analysis::Estimate;
use crate::{Key, ProbeSet, Track, Trial};

/// The figure that each answered read gains: for how long a newer write had been acknowledged, or 0.
pub(crate) const FIGURE: &str = "stale_ms";

/// What makes the stamps of one client's writes differ from all others'.
pub(crate) fn writer(probe: &str, client: &str) -> String {
    format!("{probe}/{client}")
}

/// Adds the figure to the reads of one trial. A client that read nothing once a write had been acknowledged
/// cannot have read anything stale, so it gets none.
pub(crate) fn mark(probes: &[ProbeSet], tracks: &mut [Track]) {
    for set in probes {
        let is_read = |track: &Track| track.key.probe == *set.name;
        let writers = tracks.iter().filter(|track| set.reads.iter().any(|name| **name == track.key.probe));
        let writes = Writes::of(writers, tracks.iter().filter(|track| is_read(track)));
        let Some(&(_, first)) = writes.acknowledged.first() else { continue };
        let is_tested = |track: &Track| track.samples.iter().any(|read| read.outcome.is_ok() && read.due > first);
        let tested = tracks.iter_mut().filter(|track| is_read(track) && is_tested(track));
        for read in tested.flat_map(|track| &mut track.samples) {
            let age = writes.staleness(read);
            if let Ok(answer) = &mut read.outcome {
                answer.readings.push(Reading::Figure(FIGURE.into(), millis(age)));
            }
        }
    }
}

struct Writes {
    /// By stamp: when the write was acknowledged or first read, whichever came first. One that failed can still be read.
    in_force: HashMap<String, Option<Timestamp>>,
    /// In order of sending: when each was sent, and the first acknowledgement of it or of any sent after it.
    acknowledged: Vec<(Timestamp, Timestamp)>,
}

impl Writes {
    fn of<'a>(writers: impl Iterator<Item = &'a Track>, readers: impl Iterator<Item = &'a Track>) -> Self {
        let (mut in_force, mut acknowledged) = (HashMap::new(), Vec::new());
        for Track { key, samples, .. } in writers {
            for write in samples {
                in_force.insert(stamp(&writer(&key.probe, &key.client), write.due), answered(write));
                acknowledged.extend(answered(write).map(|at| (write.due, at)));
            }
        }
        for read in readers.flat_map(|track| &track.samples) {
            if let Some(known) = read.stamp().and_then(|stamp| in_force.get_mut(stamp)) {
                *known = known.iter().copied().chain(answered(read)).min();
            }
        }
        acknowledged.sort();
        for index in (1..acknowledged.len()).rev() {
            acknowledged[index - 1].1 = acknowledged[index - 1].1.min(acknowledged[index].1);
        }
        Self { in_force, acknowledged }
    }

    /// A read with no stamp of this trial's found what was there before every write.
    fn staleness(&self, read: &Sample) -> Duration {
        let found = read.stamp().and_then(|stamp| *self.in_force.get(stamp)?);
        let newer = found.map_or(0, |at| self.acknowledged.partition_point(|&(sent, _)| sent < at));
        self.acknowledged.get(newer).map_or(Duration::ZERO, |&(_, at)| read.due.since(at))
    }
}

fn answered(sample: &Sample) -> Option<Timestamp> {
    sample.outcome.as_ref().ok().map(|answer| sample.due + answer.total)
}

/// The reads of one track that could be judged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Staleness {
    pub reads: usize,
    pub stale: usize,
    pub max_ms: f64,
}

impl Staleness {
    pub(crate) fn of(samples: &[Sample]) -> Option<Self> {
        let ages = || samples.iter().flat_map(Sample::figures).filter(|&(name, _)| name == FIGURE).map(|(_, ms)| ms);
        let max_ms = ages().reduce(f64::max)?;
        Some(Self { reads: ages().count(), stale: ages().filter(|&ms| ms > 0.0).count(), max_ms })
    }
}

/// One client's reads of one kind, over all trials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StalenessRow {
    #[serde(flatten)]
    pub key: Key,
    /// In all trials together.
    pub reads: usize,
    pub stale: usize,
    /// Of each trial's stalest read.
    pub trial_max_ms: Estimate,
}

impl StalenessRow {
    pub(crate) fn of(tracks: &[(&Trial, &Track)]) -> Option<Self> {
        let trials = Vec::from_iter(tracks.iter().filter_map(|(_, track)| Staleness::of(&track.samples)));
        (!trials.is_empty()).then(|| Self {
            key: tracks[0].1.key.clone(),
            reads: trials.iter().map(|trial| trial.reads).sum(),
            stale: trials.iter().map(|trial| trial.stale).sum(),
            trial_max_ms: Estimate::of(trials.iter().map(|trial| Some(trial.max_ms))),
        })
    }
}
