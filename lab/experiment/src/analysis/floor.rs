//! What timers and distances allow, from the Plan alone.

use std::collections::HashMap;
use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use edgelab_probe::millis;
use edgelab_topology::Plan;
use edgelab_topology::fault::{Fault, Target, Verb};
use edgelab_topology::plan::{Medium, NodeId, SegmentId, Session};
use edgelab_topology::predict::Model;
use serde::{Deserialize, Serialize};

/// Light in glass: two thirds of its speed in a vacuum.
const FIBRE_KM_PER_MS: f64 = 200.0;

/// The median outage of a network whose software took no time at all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Floor {
    pub signal: Signal,
    /// How long the signal takes, for a fault in the middle of its timer's period.
    pub timer_ms: f64,
    /// From the client to the router that notices. A probe sent this much earlier is still saved.
    pub path_ms: f64,
    pub outage_ms: f64,
}

/// How a router learns of a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Signal {
    /// It is told: by an update, or by the end of a dead process's connection.
    Message,
    Carrier,
    Bfd,
    HoldTimer,
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Message => "BGP message",
            Self::Carrier => "carrier loss",
            Self::Bfd => "BFD",
            Self::HoldTimer => "hold timer",
        })
    }
}

/// A node on a probe's way, and how long the probe takes to reach it.
pub(super) type Hop = (NodeId, Duration);

/// The ways that probes take through one Plan.
pub(crate) struct Geography<'a> {
    plan: &'a Plan,
    model: Model<'a>,
    links: HashMap<(NodeId, NodeId), (SegmentId, Duration)>,
}

impl<'a> Geography<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let mut links = HashMap::new();
        for (id, segment) in plan.each_segment() {
            if let (Medium::LongHaul(line), [a, b]) = (&segment.medium, &segment.ends[..]) {
                links.extend([(a.node, b.node), (b.node, a.node)].map(|ends| (ends, (id, line.rtt / 2))));
            }
        }
        Self { plan, model: Model::new(plan), links }
    }

    /// From a client to an address, which leads to `pop` if that is known. Empty if there is no route.
    pub(super) fn way(&self, client: NodeId, address: IpAddr, pop: Option<&str>) -> Vec<Hop> {
        let plan = self.plan;
        let end = pop.and_then(|pop| plan.find_node(pop));
        let path = match plan.prefixes.iter().find(|prefix| prefix.addresses().any(|own| own == address)) {
            Some(prefix) => {
                let without = |pops: &[_]| self.model.routes_to_prefix(prefix, pops).path_from(client);
                without(&[]).filter(|usual| end.is_none_or(|end| usual.nodes.ends_with(&[end]))).or_else(|| {
                    let others = plan.pops.iter().filter(|pop| Some(pop.router) != end);
                    without(&others.map(|pop| pop.name.clone()).collect::<Vec<_>>())
                })
            }
            None => self.owner(address).and_then(|owner| self.model.path(client, owner)),
        };
        let hops = path.into_iter().flat_map(|path| path.nodes).scan((client, Duration::ZERO), |hop, node| {
            *hop = (node, hop.1 + self.links.get(&(hop.0, node)).map_or(Duration::ZERO, |&(_, delay)| delay));
            Some(*hop)
        });
        hops.collect()
    }

    fn owner(&self, address: IpAddr) -> Option<NodeId> {
        let pop = self.plan.pops.iter().find(|pop| pop.unicast.both().contains(&address));
        let node = self.plan.each_node().find(|(_, node)| node.addresses.is_some_and(|a| a.both().contains(&address)));
        pop.map(|pop| pop.router).or(node.map(|(id, _)| id))
    }

    /// The name of the way's end, and 2d/v along the great circle to it.
    pub(super) fn fibre_floor(&self, way: &[Hop]) -> Option<(String, f64)> {
        let (from, to) = (&self.plan[way.first()?.0], &self.plan[way.last()?.0]);
        let ms = 2.0 * from.place.as_ref()?.km_to(to.place.as_ref()?) / FIBRE_KM_PER_MS;
        Some((to.name.to_string(), (ms * 1e3).round() / 1e3))
    }

    /// The index of the last hop before the fault, and the node just beyond it.
    fn witness(&self, way: &[Hop], fault: &Fault) -> Option<(usize, NodeId)> {
        let hits_links = matches!(fault.verb, Verb::Cut | Verb::Blackhole | Verb::Delay(_) | Verb::Loss(_));
        if hits_links && !matches!(fault.target, Target::Server(_)) {
            let broken = fault.target.links(self.plan);
            let is_broken =
                |ends: &[Hop]| self.links.get(&(ends[0].0, ends[1].0)).is_some_and(|l| broken.contains(&l.0));
            return way.windows(2).position(is_broken).map(|index| (index, way[index + 1].0));
        }
        let server = *fault.target.servers(self.plan).first()?;
        (self.plan.pop_of(server)?.router == way.last()?.0).then(|| (way.len() - 1, server))
    }

    /// `None` if the fault is off the way, or is not one that routing notices.
    pub(super) fn floor(&self, way: &[Hop], fault: &Fault) -> Option<Floor> {
        let (index, beyond) = self.witness(way, fault)?;
        let (router, path) = way[index];
        let (signal, timer) = match (fault.verb, &fault.target) {
            // A server's port is on a bridge, which keeps its carrier.
            (Verb::Blackhole | Verb::Freeze, _) | (Verb::Cut, Target::Server(_)) => silence(
                self.plan.sessions_of(router).find(|session| session.speakers.iter().any(|s| s.node == beyond))?,
            ),
            (Verb::Cut, _) => (Signal::Carrier, Duration::ZERO),
            (Verb::Withdraw | Verb::Drain | Verb::Crash | Verb::Prepend(_), _) => (Signal::Message, Duration::ZERO),
            _ => return None,
        };
        let outage_ms = millis(timer.saturating_sub(path));
        Some(Floor { signal, timer_ms: millis(timer), path_ms: millis(path), outage_ms })
    }

    /// The nodes whose news can help a client, each with how long its probes take to get there.
    pub(super) fn helpers(&self, before: &[Hop], after: &[Hop], fault: &Fault) -> HashMap<&'a str, Duration> {
        let (reachable, ends) = match self.witness(before, fault) {
            // What the far side of a broken link learns changes nothing for the client.
            Some((index, _)) => (&before[..=index], Vec::new()),
            // The fault can still be on the way back.
            None => (before, fault.target.links(self.plan)),
        };
        let ends = ends.into_iter().flat_map(|link| &self.plan[link].ends).map(|end| (end.node, Duration::ZERO));
        let hops = ends.chain(after.iter().chain(reachable).copied());
        hops.map(|(node, delay)| (&*self.plan[node].name, delay)).collect()
    }
}

/// A timer runs from the last packet heard, which is on average half a period before the fault.
fn silence(session: &Session) -> (Signal, Duration) {
    // Keepalives come every third of the hold time, and BIRD shortens both timers by up to a quarter at random.
    let hold = (session.hold_time - session.hold_time / 6) * 7 / 8;
    let bfd = session.bfd.map(|bfd| bfd.interval * bfd.multiplier.into() - bfd.interval / 2);
    bfd.filter(|&bfd| bfd < hold).map_or((Signal::HoldTimer, hold), |bfd| (Signal::Bfd, bfd))
}
