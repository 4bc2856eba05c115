//! The frames in flight on every link. It has no socket and no clock: it is handed frames and
//! the time, and polled for the frames that have arrived.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use edgelab_base::Timestamp;
use edgelab_control::message::WireStatus;
use edgelab_topology::fault::{Break, Link, LinkState};
use edgelab_topology::plan::{Line, Mac, NodeId, SegmentId};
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

/// A link that is now broken in another way than before, or no longer.
#[derive(Debug, PartialEq, Eq)]
pub struct BreakChange {
    pub link: Link,
    pub broken: Option<Break>,
    pub ports: Vec<PortIndex>,
}

/// A member's attachment to an exchange.
pub struct Member {
    pub node: NodeId,
    pub mac: Mac,
    pub port: PortIndex,
    pub line: Line,
}

/// Where a lane begins or ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Terminal {
    Port(PortIndex),
    /// An exchange's switch, where the line from this port ends.
    Switch(SegmentId, PortIndex),
}

/// One direction of a link.
struct Lane {
    exit: Terminal,
    /// Which of a seed's streams of random numbers is this lane's.
    stream: u64,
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
    ends: HashMap<Link, [Terminal; 2]>,
    /// The links that are not as the Plan has them.
    faults: BTreeMap<Link, LinkState>,
    /// By where frames enter.
    lanes: HashMap<Terminal, Lane>,
    /// The Plan has every MAC, so a switch has nothing to learn.
    switches: HashMap<SegmentId, Vec<(Mac, PortIndex)>>,
    /// By due time, then by order of entry.
    in_flight: BTreeMap<(Timestamp, u64), (Terminal, Vec<u8>)>,
    entered: u64,
    overruns: u64,
    lateness_ns: Histogram<u64>,
}

impl Links {
    pub fn new() -> Self {
        Self {
            ends: HashMap::new(),
            faults: BTreeMap::new(),
            lanes: HashMap::new(),
            switches: HashMap::new(),
            in_flight: BTreeMap::new(),
            entered: 0,
            overruns: 0,
            lateness_ns: Histogram::new_with_max(60_000_000_000, 2).expect("the bounds are valid"),
        }
    }

    pub fn add(&mut self, id: SegmentId, ports: [PortIndex; 2], line: Line) {
        self.join(Link::LongHaul(id), ports.map(Terminal::Port), line, id.0 as u64 * 2);
    }

    pub fn add_member(&mut self, exchange: SegmentId, Member { node, mac, port, line }: Member) {
        let members = self.switches.entry(exchange).or_default();
        members.push((mac, port));
        let stream = ((members.len() as u64) << 32) + exchange.0 as u64 * 2;
        self.join(Link::Port(exchange, node), [Terminal::Port(port), Terminal::Switch(exchange, port)], line, stream);
    }

    fn join(&mut self, link: Link, ends: [Terminal; 2], line: Line, first_stream: u64) {
        self.ends.insert(link, ends);
        for side in 0..2 {
            let (start, stream) = (Timestamp::default(), first_stream + side as u64);
            let lane = Lane {
                exit: ends[1 - side],
                stream,
                planned: line,
                line,
                broken: false,
                free_at: start,
                last_due: start,
                random: random(0, stream),
            };
            self.lanes.insert(ends[side], lane);
        }
    }

    /// Takes a frame that came in by `entry` at the time `at`.
    pub fn enter(&mut self, entry: PortIndex, bytes: &[u8], at: Timestamp) {
        self.send(Terminal::Port(entry), bytes, at);
    }

    fn send(&mut self, entry: Terminal, bytes: &[u8], at: Timestamp) {
        let Some(lane) = self.lanes.get_mut(&entry) else { return };
        if let Some(due) = lane.schedule(bytes.len(), at) {
            self.entered += 1;
            self.in_flight.insert((due, self.entered), (lane.exit, bytes.to_vec()));
        }
    }

    /// Passes a frame to the member that it is addressed to, or else to all but its sender.
    fn switch(&mut self, exchange: SegmentId, sender: PortIndex, bytes: &[u8], at: Timestamp) {
        let members = &self.switches[&exchange];
        let exits = match members.iter().find(|(mac, _)| bytes.starts_with(&mac.0)) {
            Some(&(_, port)) => vec![port],
            None => members.iter().map(|&(_, port)| port).collect(),
        };
        for exit in exits.into_iter().filter(|&exit| exit != sender) {
            self.send(Terminal::Switch(exchange, exit), bytes, at);
        }
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.in_flight.keys().next().map(|&(due, _)| due)
    }

    /// The next frame that has arrived by `now`.
    pub fn leave(&mut self, now: Timestamp) -> Option<Frame> {
        loop {
            let ((due, _), (exit, bytes)) =
                self.in_flight.first_entry().filter(|next| next.key().0 <= now)?.remove_entry();
            match exit {
                // From when it was due, so that the wire's lateness does not add up along the way.
                Terminal::Switch(exchange, sender) => self.switch(exchange, sender, &bytes, due),
                Terminal::Port(exit) => {
                    self.lateness_ns.saturating_record(now.since(due).as_nanos() as u64);
                    return Some(Frame { exit, bytes });
                }
            }
        }
    }

    /// Makes every link as `wanted` says, or else as the Plan does.
    pub fn set_faults(&mut self, wanted: &BTreeMap<Link, LinkState>) -> Vec<BreakChange> {
        let old = std::mem::replace(&mut self.faults, wanted.clone());
        let mut changes = Vec::new();
        for &link in BTreeSet::from_iter(old.keys().chain(wanted.keys())) {
            let Some(&ends) = self.ends.get(&link) else { continue };
            let LinkState { broken, delay, loss } = wanted.get(&link).copied().unwrap_or_default();
            for end in ends {
                self.lanes.entry(end).and_modify(|Lane { planned, line, .. }| {
                    (line.rtt, line.loss) = (planned.rtt + delay, planned.loss + (1.0 - planned.loss) * loss);
                });
            }
            if broken != old.get(&link).and_then(|old| old.broken) {
                self.set_broken(link, broken.is_some());
                let ports =
                    ends.into_iter().filter_map(|end| if let Terminal::Port(port) = end { Some(port) } else { None });
                changes.push(BreakChange { link, broken, ports: ports.collect() });
            }
        }
        changes
    }

    /// Has the next [`Self::set_faults`] report every link as changed.
    pub fn forget_faults(&mut self) {
        // No fault flaps this fast, so each link differs from what is wanted.
        let unknown = LinkState { broken: Some(Break::Flap(Duration::ZERO)), ..LinkState::default() };
        self.faults = self.ends.keys().map(|&link| (link, unknown)).collect();
    }

    pub fn set_broken(&mut self, link: Link, broken: bool) {
        let ends = self.ends[&link];
        ends.into_iter().for_each(|end| _ = self.lanes.entry(end).and_modify(|lane| lane.broken = broken));
        if broken {
            // Otherwise the far end would hear a dead link for one more link delay.
            self.in_flight.retain(|_, (exit, _)| !ends.contains(exit));
        }
    }

    /// Counts frames that the kernel dropped because the wire was too slow.
    pub fn overran(&mut self, frames: u64) {
        self.overruns += frames;
    }

    pub fn reset(&mut self, seed: u64) {
        self.lanes.values_mut().for_each(|lane| lane.random = random(seed, lane.stream));
        self.overruns = 0;
        self.lateness_ns.reset();
    }

    pub fn status(&self) -> WireStatus {
        let late = |quantile| Duration::from_nanos(self.lateness_ns.value_at_quantile(quantile));
        let (frames, overruns) = (self.lateness_ns.len(), self.overruns);
        WireStatus { frames, overruns, late_p99: late(0.99), late_max: late(1.0) }
    }
}

fn random(seed: u64, stream: u64) -> ChaCha8Rng {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(stream);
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
