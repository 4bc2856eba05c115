//! The frames in flight on every link. It has no socket and no clock: it is handed frames and
//! the time, and polled for the frames that have arrived.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Context, Result};
use edgelab_control::Timestamp;
use edgelab_control::message::{LinkChange, WireStatus};
use edgelab_topology::plan::{Line, SegmentId};
use hdrhistogram::Histogram;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// How much traffic waits for a busy link before the newest frame is dropped.
const BUFFER: Duration = Duration::from_millis(50);

/// The kernel's index of one of the wire's interfaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PortIndex(pub u32);

/// A frame, and the port that it leaves by.
#[derive(Debug, PartialEq, Eq)]
pub struct Frame {
    pub exit: PortIndex,
    pub bytes: Vec<u8>,
}

/// One direction of a link.
struct Lane {
    exit: PortIndex,
    planned: Line,
    /// As faults have left it.
    line: Line,
    broken: bool,
    /// When the last frame has been put on the line.
    free_at: Timestamp,
    /// When the last frame arrives. Jitter never lets the next one pass it.
    last_due: Timestamp,
    /// Each lane has its own, so traffic on one link cannot change what happens on another.
    random: ChaCha8Rng,
}

pub struct Links {
    ports: HashMap<SegmentId, [PortIndex; 2]>,
    /// By the port that frames enter.
    lanes: HashMap<PortIndex, Lane>,
    /// By due time, then by order of entry.
    in_flight: BTreeMap<(Timestamp, u64), Frame>,
    entered: u64,
    overruns: u64,
    lateness_ns: Histogram<u64>,
}

impl Links {
    pub fn new() -> Self {
        Self {
            ports: HashMap::new(),
            lanes: HashMap::new(),
            in_flight: BTreeMap::new(),
            entered: 0,
            overruns: 0,
            lateness_ns: Histogram::new_with_max(60_000_000_000, 2).expect("the bounds are valid"),
        }
    }

    pub fn add(&mut self, id: SegmentId, ports: [PortIndex; 2], line: Line) {
        self.ports.insert(id, ports);
        for side in 0..2 {
            let (exit, start) = (ports[1 - side], Timestamp::default());
            let lane = Lane {
                exit,
                planned: line,
                line,
                broken: false,
                free_at: start,
                last_due: start,
                random: random(0, id, side),
            };
            self.lanes.insert(ports[side], lane);
        }
    }

    /// Takes a frame that came in by `entry` at the time `at`.
    pub fn enter(&mut self, entry: PortIndex, bytes: &[u8], at: Timestamp) {
        let Some(lane) = self.lanes.get_mut(&entry) else { return };
        if let Some(due) = lane.schedule(bytes.len(), at) {
            self.entered += 1;
            self.in_flight.insert((due, self.entered), Frame { exit: lane.exit, bytes: bytes.to_vec() });
        }
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.in_flight.keys().next().map(|&(due, _)| due)
    }

    /// The next frame that has arrived by `now`.
    pub fn leave(&mut self, now: Timestamp) -> Option<Frame> {
        let next = self.in_flight.first_entry().filter(|next| next.key().0 <= now)?;
        self.lateness_ns.saturating_record(now.since(next.key().0).as_nanos() as u64);
        Some(next.remove())
    }

    /// Changes the links, and returns their ports.
    pub fn change(&mut self, ids: &[SegmentId], change: LinkChange) -> Result<Vec<PortIndex>> {
        match change {
            LinkChange::Cut | LinkChange::Blackhole => self.set_broken(ids, true),
            LinkChange::Delay(rtt) => self.each_lane(ids, |lane| lane.line.rtt = lane.planned.rtt + rtt),
            LinkChange::Loss(share) => {
                self.each_lane(ids, |lane| lane.line.loss = 1.0 - (1.0 - lane.planned.loss) * (1.0 - share))
            }
            LinkChange::Restore => self.each_lane(ids, |lane| (lane.line, lane.broken) = (lane.planned, false)),
        }
    }

    pub fn set_broken(&mut self, ids: &[SegmentId], broken: bool) -> Result<Vec<PortIndex>> {
        let ports = self.each_lane(ids, |lane| lane.broken = broken)?;
        if broken {
            // Otherwise the far end would hear a dead link for one more link delay.
            self.in_flight.retain(|_, frame| !ports.contains(&frame.exit));
        }
        Ok(ports)
    }

    fn each_lane(&mut self, ids: &[SegmentId], change: impl Fn(&mut Lane)) -> Result<Vec<PortIndex>> {
        let mut ports = Vec::new();
        for id in ids {
            ports.extend(self.ports.get(id).with_context(|| format!("segment {} is not a long-haul link", id.0))?);
        }
        for port in &ports {
            self.lanes.entry(*port).and_modify(&change);
        }
        Ok(ports)
    }

    /// Counts frames that the kernel dropped because the wire was too slow.
    pub fn overran(&mut self, frames: u64) {
        self.overruns += frames;
    }

    pub fn reset(&mut self, seed: u64) {
        for (&id, ports) in &self.ports {
            for (side, port) in ports.iter().enumerate() {
                self.lanes.entry(*port).and_modify(|lane| lane.random = random(seed, id, side));
            }
        }
        self.overruns = 0;
        self.lateness_ns.reset();
    }

    pub fn status(&self) -> WireStatus {
        let late = |quantile| Duration::from_nanos(self.lateness_ns.value_at_quantile(quantile));
        let (frames, overruns) = (self.lateness_ns.len(), self.overruns);
        WireStatus { frames, overruns, late_p50: late(0.5), late_p99: late(0.99), late_max: late(1.0) }
    }
}

fn random(seed: u64, link: SegmentId, side: usize) -> ChaCha8Rng {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream((link.0 * 2 + side) as u64);
    random
}

impl Lane {
    /// When a frame reaches the far end, or `None` if it never does.
    fn schedule(&mut self, length: usize, at: Timestamp) -> Option<Timestamp> {
        let Line { rtt, jitter, loss, bits_per_second } = self.line;
        if self.broken || self.free_at.since(at) > BUFFER {
            return None;
        }
        self.free_at = self.free_at.max(at) + Duration::from_nanos(length as u64 * 8_000_000_000 / bits_per_second);
        if loss > 0.0 && self.random.random_bool(loss) {
            return None;
        }
        let mut delay = rtt / 2;
        if !jitter.is_zero() {
            delay = self.random.random_range(delay.saturating_sub(jitter)..=delay + jitter);
        }
        self.last_due = self.last_due.max(self.free_at + delay);
        Some(self.last_due)
    }
}

#[cfg(test)]
mod tests;
