//! The frames in flight on every link. It has no socket and no clock: it is handed frames and
//! the time, and polled for the frames that have arrived.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use edgelab_base::Timestamp;
use edgelab_control::message::{Hindered, Hindrance, WireStatus};
use edgelab_topology::fault::{Break, Direction, Link, LinkState};
use edgelab_topology::plan::{Line, Mac, NodeId, Plan, SegmentId};
use hdrhistogram::Histogram;

use crate::class::{Class, Classifier};
use crate::lane::{Lane, Passage};
use crate::uplinks::Uplinks;

/// How many of the latest hindered control packets are remembered, and the least wait that counts.
const HINDERED_KEPT: usize = 10_000;
const NOTABLE_WAIT: Duration = Duration::from_millis(1);

/// The kernel's index of one of the wire's interfaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PortIndex(pub u32);

/// A frame, and the port that it leaves by.
#[derive(Debug, PartialEq, Eq)]
pub struct Frame {
    pub exit: PortIndex,
    pub bytes: Vec<u8>,
}

/// A link whose carrier is now lost in another way than before, or no longer.
#[derive(Debug, PartialEq, Eq)]
pub struct CarrierChange {
    pub link: Link,
    pub lost: Option<Break>,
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

pub struct Links {
    classifier: Classifier,
    pub uplinks: Uplinks,
    /// Where frames enter each link, in each direction.
    ends: HashMap<Link, [(Direction, Terminal); 2]>,
    /// The links that have lost their carrier, and how.
    carriers: BTreeMap<Link, Break>,
    /// By where frames enter: the direction, where they leave the link, and the way there.
    lanes: HashMap<Terminal, (Direction, Terminal, Lane)>,
    /// The Plan has every MAC, so a switch has nothing to learn.
    switches: HashMap<SegmentId, Vec<(Mac, PortIndex)>>,
    /// By due time, then by order of entry.
    in_flight: BTreeMap<(Timestamp, u64), (Terminal, Vec<u8>)>,
    entered: u64,
    overruns: u64,
    lateness_ns: Histogram<u64>,
    hindered: VecDeque<Hindered>,
}

impl Links {
    pub fn new(classifier: Classifier) -> Self {
        Self {
            classifier,
            uplinks: Uplinks::default(),
            hindered: VecDeque::new(),
            ends: HashMap::new(),
            carriers: BTreeMap::new(),
            lanes: HashMap::new(),
            switches: HashMap::new(),
            in_flight: BTreeMap::new(),
            entered: 0,
            overruns: 0,
            lateness_ns: Histogram::new_with_max(60_000_000_000, 2).expect("the bounds are valid"),
        }
    }

    pub fn add(&mut self, id: SegmentId, ends: [(NodeId, PortIndex); 2], line: Line) {
        self.join(
            ends.map(|(node, port)| (Direction::AwayFrom(id, node), Terminal::Port(port))),
            line,
            id.0 as u64 * 2,
        );
    }

    pub fn add_member(&mut self, exchange: SegmentId, Member { node, mac, port, line }: Member) {
        let members = self.switches.entry(exchange).or_default();
        members.push((mac, port));
        let stream = ((members.len() as u64) << 32) + exchange.0 as u64 * 2;
        let inward = (Direction::ToSwitch(exchange, node), Terminal::Port(port));
        let outward = (Direction::FromSwitch(exchange, node), Terminal::Switch(exchange, port));
        self.join([inward, outward], line, stream);
    }

    fn join(&mut self, ends: [(Direction, Terminal); 2], line: Line, first_stream: u64) {
        let [(way, one), (back, other)] = ends;
        self.ends.insert(way.link(), ends);
        self.lanes.insert(one, (way, other, Lane::new(line, first_stream)));
        self.lanes.insert(other, (back, one, Lane::new(line, first_stream + 1)));
    }

    /// Gives each link the settings that it has in `plan`. Frames in flight arrive when they were due.
    pub fn set_lines(&mut self, plan: &Plan) {
        for (way, _, lane) in self.lanes.values_mut() {
            let link @ (Link::LongHaul(segment) | Link::Port(segment, _)) = way.link();
            lane.line = plan[segment].line_of(link.ends(plan)[0]).unwrap_or(lane.line);
        }
    }

    /// Takes a frame that came in by `entry` at the time `at`.
    pub fn enter(&mut self, entry: PortIndex, bytes: &[u8], at: Timestamp) {
        self.send(Terminal::Port(entry), bytes, at);
    }

    fn send(&mut self, entry: Terminal, bytes: &[u8], at: Timestamp) {
        let Some((way, exit, lane)) = self.lanes.get_mut(&entry) else { return };
        let class = self.classifier.class(bytes);
        if class == Class::Data && !self.uplinks.passes(*way, bytes, at, || lane.draw()) {
            return;
        }
        let Passage { due, hindrance } = lane.schedule(class, bytes.len(), at);
        if let Some(due) = due {
            self.entered += 1;
            self.in_flight.insert((due, self.entered), (*exit, bytes.to_vec()));
        }
        let is_notable = |by: &Hindrance| !matches!(*by, Hindrance::Wait(wait) if wait < NOTABLE_WAIT);
        if let Some(by) = hindrance.filter(|by| class != Class::Data && is_notable(by)) {
            if self.hindered.len() == HINDERED_KEPT {
                self.hindered.pop_front();
            }
            self.hindered.push_back(Hindered { link: way.link(), at, by });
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
    pub fn set_faults(&mut self, wanted: &BTreeMap<Direction, LinkState>) -> Vec<CarrierChange> {
        let lost = wanted.iter().filter_map(|(way, state)| Some((way.link(), state.broken?)));
        let old = std::mem::replace(&mut self.carriers, lost.filter(|&(_, how)| how != Break::Blackhole).collect());
        let mut changes = Vec::new();
        for link in BTreeSet::from_iter(old.keys().chain(self.carriers.keys()).copied()) {
            let lost = self.carriers.get(&link).copied();
            if let Some(ends) = self.ends.get(&link).filter(|_| lost.as_ref() != old.get(&link)) {
                let ports =
                    ends.iter().filter_map(|end| if let Terminal::Port(port) = end.1 { Some(port) } else { None });
                changes.push(CarrierChange { link, lost, ports: ports.collect() });
            }
        }
        for (way, entry) in Vec::from_iter(self.ends.values().flatten().copied()) {
            let (faults, lane) = (wanted.get(&way).copied().unwrap_or_default(), self.lane(entry));
            let before = std::mem::replace(&mut lane.faults, faults);
            if before.broken != faults.broken || changes.iter().any(|change| change.link == way.link()) {
                self.break_lane(entry, faults.broken.is_some());
            }
        }
        changes
    }

    /// Has the next [`Self::set_faults`] report every link's carrier as changed.
    pub fn forget_carriers(&mut self) {
        // No fault flaps this fast, so each link differs from what is wanted.
        self.carriers = self.ends.keys().map(|&link| (link, Break::Flap(Duration::ZERO))).collect();
    }

    pub fn set_broken(&mut self, link: Link, broken: bool) {
        self.ends[&link].into_iter().for_each(|(_, entry)| self.break_lane(entry, broken));
    }

    fn break_lane(&mut self, entry: Terminal, broken: bool) {
        self.lane(entry).broken = broken;
        if broken {
            // Otherwise the far end would hear a dead link for one more link delay.
            let (_, far_end, _) = self.lanes[&entry];
            self.in_flight.retain(|_, (exit, _)| *exit != far_end);
        }
    }

    fn lane(&mut self, entry: Terminal) -> &mut Lane {
        &mut self.lanes.get_mut(&entry).expect("each end of a link has a lane").2
    }

    /// Counts frames that the kernel dropped because the wire was too slow.
    pub fn overran(&mut self, frames: u64) {
        self.overruns += frames;
    }

    pub fn reset(&mut self, seed: u64) {
        self.lanes.values_mut().for_each(|(_, _, lane)| lane.reseed(seed));
        self.overruns = 0;
        self.lateness_ns.reset();
    }

    pub fn status(&self) -> WireStatus {
        let late = |quantile| Duration::from_nanos(self.lateness_ns.value_at_quantile(quantile));
        let (frames, overruns) = (self.lateness_ns.len(), self.overruns);
        WireStatus {
            frames,
            overruns,
            late_p99: late(0.99),
            late_max: late(1.0),
            hindered: self.hindered.iter().copied().collect(),
            uplinks: self.uplinks.counts(),
        }
    }
}

#[cfg(test)]
mod tests;
