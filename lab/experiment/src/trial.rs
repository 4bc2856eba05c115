//! The record of one trial, and whether the machine kept time well enough for it to count.

use std::collections::BTreeMap;
use std::time::Duration;

use edgelab_base::Timestamp;
use edgelab_probe::{Protocol, Sample, millis};

use edgelab_control::event::Event;
use edgelab_control::load::Reading;
use serde::{Deserialize, Serialize};

use crate::{Counters, Users};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub variant: String,
    /// From 0.
    pub number: u32,
    /// When its first probes were due.
    pub start: Timestamp,
    pub tracks: Vec<Track>,
    /// On an Internet, these take the place of the tracks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub users: Vec<Users>,
    pub events: Vec<Event>,
    pub deployed: Vec<Deployed>,
    /// How far they rose in the trial.
    pub counters: Counters,
    /// Of the PoPs' load, if any has a capacity.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readings: Vec<Reading>,
    /// Of each attempt. The samples and events are those of the last.
    pub timings: Vec<Timing>,
}

impl Trial {
    pub fn is_disturbed(&self) -> bool {
        self.timings.last().is_some_and(|timing| !timing.disturbed.is_empty())
    }

    /// A time as the run's files give it.
    pub fn ms(&self, time: Timestamp) -> f64 {
        millis(time.since(self.start))
    }
}

/// One `deploy` step in one trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deployed {
    pub step: usize,
    /// From the core's commit, by server. One that was not reached is absent.
    pub live: BTreeMap<String, Duration>,
}

/// One client's samples of one probe, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Track {
    pub key: Key,
    pub protocol: Protocol,
    pub samples: Vec<Sample>,
}

/// What the tracks of different trials have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub variant: String,
    pub probe: String,
    pub client: String,
}

/// Each key's tracks, with their trials, in the file's order of probes and the topology's of clients.
pub fn by_key(trials: &[Trial]) -> Vec<Vec<(&Trial, &Track)>> {
    let variants = trials.chunk_by(|a, b| a.variant == b.variant);
    let columns = variants.flat_map(|trials| {
        (0..trials[0].tracks.len()).map(move |index| trials.iter().map(|trial| (trial, &trial.tracks[index])).collect())
    });
    columns.collect()
}

/// The rows that have the same variant, probe and step, in the order of each one's first.
pub(crate) fn by_step<T>(rows: &[T], key: impl Fn(&T) -> (&String, &String, usize)) -> Vec<Vec<&T>> {
    let (mut places, mut groups) = (BTreeMap::new(), Vec::<Vec<_>>::new());
    for row in rows {
        let place = *places.entry(key(row)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(row);
    }
    groups
}

/// How late the lab's own machinery may be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// For 99% of the wire's frames, and of each client's UDP probes.
    pub p99: Duration,
    /// For every frame, probe and step.
    pub max: Duration,
    /// How many times one trial is tried, apart from the attempts that a noisy spell disturbs.
    pub attempts: u32,
    /// How long one trial, or the start of one lab, may lose to noisy spells.
    pub wait: Duration,
}

impl Default for Tolerance {
    fn default() -> Self {
        // Half of the default BFD interval, so no stall within it can bring a session down.
        Self {
            p99: Duration::from_millis(2),
            max: Duration::from_millis(25),
            attempts: 4,
            wait: Duration::from_secs(180),
        }
    }
}

/// How long after their due times some things happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lateness {
    pub p99_ms: f64,
    pub max_ms: f64,
}

impl Lateness {
    pub(crate) fn of(delays: impl IntoIterator<Item = Duration>) -> Self {
        let mut delays = Vec::from_iter(delays);
        delays.sort();
        let rank = |percent: usize| delays.get((delays.len() * percent).div_ceil(100).saturating_sub(1)).copied();
        Self { p99_ms: rank(99).map_or(0.0, millis), max_ms: rank(100).map_or(0.0, millis) }
    }
}

/// How well one attempt at a trial kept time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// How long its start was put off, to vary where its steps fall among the lab's timers.
    #[serde(default)]
    pub phase_ms: f64,
    pub wire: Lateness,
    /// Frames that the wire lost by falling behind.
    pub wire_overruns: u64,
    /// The worst of the tracks. The p99 is of UDP alone, since handshakes wait for each other's CPU.
    pub probes: Lateness,
    pub steps: Lateness,
    /// Why the attempt does not count. Empty if it does.
    pub disturbed: Vec<String>,
    /// How long the run then watched the machine and waited for it. A trial's only attempt has its wait before it.
    #[serde(default)]
    pub waited_ms: f64,
    /// How the machine was first late in that wait, if it was.
    #[serde(default)]
    pub noise: Option<String>,
}

impl Timing {
    pub(crate) fn judge(
        wire: Lateness,
        wire_overruns: u64,
        tracks: &[Track],
        steps: Lateness,
        limit: Tolerance,
    ) -> Self {
        let mut probes = Lateness::default();
        for track in tracks {
            let late = Lateness::of(track.samples.iter().map(|sample| sample.late));
            probes.max_ms = probes.max_ms.max(late.max_ms);
            let connects = || track.samples.iter().any(|sample| sample.phases().connect.is_some());
            if track.protocol == Protocol::Udp || (track.protocol == Protocol::Dns && !connects()) {
                probes.p99_ms = probes.p99_ms.max(late.p99_ms);
            }
        }
        let timing = Self { wire, wire_overruns, probes, steps, ..Self::default() };
        Self { disturbed: timing.beyond(limit).collect(), ..timing }
    }

    /// Each way in which it was later than `limit` allows.
    pub(crate) fn beyond(&self, limit: Tolerance) -> impl Iterator<Item = String> + use<> {
        let Self { wire, wire_overruns, probes, steps, .. } = *self;
        let checks = [
            ("1% of the wire's frames were", wire.p99_ms, limit.p99),
            ("a frame on the wire was", wire.max_ms, limit.max),
            ("1% of a client's probes were", probes.p99_ms, limit.p99),
            ("a probe was", probes.max_ms, limit.max),
            ("a step was", steps.max_ms, limit.max),
        ];
        checks
            .into_iter()
            .filter(|&(_, ms, limit)| ms > millis(limit))
            .map(|(what, ms, limit)| format!("{what} {ms} ms late, where {limit:?} is allowed"))
            .chain((wire_overruns > 0).then(|| format!("the wire fell behind and lost {wire_overruns} frames")))
    }
}
