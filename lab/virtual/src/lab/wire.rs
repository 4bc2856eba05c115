//! The links. Each direction is the same [`Lane`] as in a real lab.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use edgelab_base::Timestamp;
use edgelab_control::message::Hindered;
use edgelab_topology::Plan;
use edgelab_topology::fault::{Break, Direction, Effect, FaultState, Link};
use edgelab_topology::plan::{Medium, NodeId, SegmentId};
use edgelab_wire::{Class, Lane, Passage};

struct Track {
    lane: Lane,
    /// A break also takes the frames that are on their way.
    last_broken: Option<Timestamp>,
}

/// A frame on its way. Across an exchange it takes two lanes, and on a LAN none.
#[derive(Clone, Copy, Default)]
pub struct Flight {
    pub due: Timestamp,
    sent: Timestamp,
    lanes: [Option<usize>; 2],
}

pub struct Wire {
    numbers: BTreeMap<Direction, usize>,
    tracks: Vec<Track>,
    /// The links that flap, each with when it next changes, and whether it is on until then.
    flapping: BTreeMap<Link, (Timestamp, bool)>,
    without_carrier: BTreeSet<Link>,
    unplugged: BTreeSet<NodeId>,
    pub hindered: Vec<Hindered>,
}

impl Flight {
    /// For a frame that crosses several links, whose breaks on the way are not followed.
    pub fn until(due: Timestamp) -> Self {
        Self { due, ..Self::default() }
    }
}

impl Wire {
    pub fn new(plan: &Plan, seed: u64) -> Self {
        let (numbers, tracks, flapping, without_carrier, unplugged, hindered) = Default::default();
        let mut wire = Self { numbers, tracks, flapping, without_carrier, unplugged, hindered };
        for (id, segment) in plan.each_segment() {
            let links = match segment.medium {
                Medium::LongHaul(_) => vec![Link::LongHaul(id)],
                _ => segment.ends.iter().map(|end| Link::Port(id, end.node)).collect(),
            };
            for (link, line) in links.into_iter().filter_map(|link| Some((link, link.line(plan)?))) {
                for direction in link.directions(plan) {
                    let mut lane = Lane::new(line, wire.tracks.len() as u64);
                    lane.reseed(seed);
                    wire.numbers.insert(direction, wire.tracks.len());
                    wire.tracks.push(Track { lane, last_broken: None });
                }
            }
        }
        wire
    }

    /// Returns each link that has begun to flap, with how long each state lasts.
    pub fn set_faults(&mut self, faults: &FaultState, now: Timestamp) -> Vec<(Link, Duration)> {
        let (states, mut begun) = (faults.links(), BTreeMap::new());
        for (&direction, &number) in &self.numbers {
            let (state, lane) = (states.get(&direction).copied().unwrap_or_default(), &mut self.tracks[number].lane);
            if std::mem::replace(&mut lane.faults, state).broken != state.broken {
                self.flapping.remove(&direction.link());
                begun.extend(flap_time(state.broken).map(|time| (direction.link(), time)));
            }
        }
        self.flapping.extend(begun.iter().map(|(&link, &time)| (link, (now + time, false))));
        let unplugged = |effect: &Effect| if let Effect::Unplug(server) = *effect { Some(server) } else { None };
        self.unplugged = faults.effects().filter_map(unplugged).collect();
        self.break_lanes(now);
        begun.into_iter().collect()
    }

    /// Switches a link that flaps, if it is due. Returns how long its new state lasts.
    pub fn flap(&mut self, link: Link, plan: &Plan, now: Timestamp) -> Option<Duration> {
        let time = flap_time(self.tracks[self.numbers[&link.directions(plan)[0]]].lane.faults.broken)?;
        let (next, is_on) = self.flapping.get_mut(&link).filter(|(next, _)| *next == now)?;
        (*next, *is_on) = (now + time, !*is_on);
        self.break_lanes(now);
        Some(time)
    }

    fn break_lanes(&mut self, now: Timestamp) {
        self.without_carrier.clear();
        for (direction, &number) in &self.numbers {
            let (Track { lane, last_broken }, link) = (&mut self.tracks[number], direction.link());
            let broken = lane.faults.broken.filter(|_| self.flapping.get(&link).is_none_or(|&(_, is_on)| !is_on));
            *last_broken = if broken.is_some() && !lane.broken { Some(now) } else { *last_broken };
            lane.broken = broken.is_some();
            self.without_carrier.extend(broken.filter(|&how| how != Break::Blackhole).map(|_| link));
        }
    }

    pub fn is_plugged(&self, server: NodeId) -> bool {
        !self.unplugged.contains(&server)
    }

    pub fn has_carrier(&self, plan: &Plan, segment: SegmentId, node: NodeId) -> bool {
        match &plan[segment].ends[..] {
            // A bridge has a carrier for as long as any of its ports does.
            [bridge, ports @ ..] if plan[segment].medium == Medium::Bridge && bridge.node == node => {
                ports.iter().any(|port| self.is_plugged(port.node))
            }
            _ => {
                let links = [Link::LongHaul(segment), Link::Port(segment, node)];
                self.is_plugged(node) && !links.iter().any(|link| self.without_carrier.contains(link))
            }
        }
    }

    pub fn is_broken(&self, way: Direction) -> bool {
        self.numbers.get(&way).is_some_and(|&number| self.tracks[number].lane.broken)
    }

    /// The directions in which nothing passes now.
    pub fn broken(&self) -> BTreeSet<Direction> {
        self.numbers.keys().copied().filter(|&way| self.is_broken(way)).collect()
    }

    /// Sends a frame of so many bytes from one node of a segment to another. `None` if it is lost.
    pub fn carry(
        &mut self,
        (segment, ends): (SegmentId, [NodeId; 2]),
        (class, bytes): (Class, usize),
        now: Timestamp,
    ) -> Option<Flight> {
        ends.iter().all(|&node| self.is_plugged(node)).then_some(())?;
        let mut flight = Flight { due: now, sent: now, lanes: [None; 2] };
        let ways =
            Direction::between(segment, ends).into_iter().filter_map(|way| Some((way, *self.numbers.get(&way)?)));
        for ((way, number), slot) in ways.zip(&mut flight.lanes) {
            let Passage { due, hindrance } = self.tracks[number].lane.schedule(class, bytes, now);
            let hindrance = hindrance.filter(|_| class != Class::Data);
            self.hindered.extend(hindrance.map(|by| Hindered { link: way.link(), at: now, by }));
            (flight.due, *slot) = (flight.due + due?.since(now), Some(number));
        }
        Some(flight)
    }

    /// Whether no link broke under a frame.
    pub fn spared(&self, flight: &Flight) -> bool {
        flight.lanes.iter().flatten().all(|&number| self.tracks[number].last_broken.is_none_or(|at| at < flight.sent))
    }
}

fn flap_time(broken: Option<Break>) -> Option<Duration> {
    if let Some(Break::Flap(time)) = broken { Some(time) } else { None }
}
