//! What timers and distances allow, from the Plan alone.

use std::collections::HashMap;
use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use edgelab_model::Model;
use edgelab_probe::millis;
use edgelab_topology::Plan;
use edgelab_topology::fault::{Break, Effect, Fault, Halt, Link, Part};
use edgelab_topology::plan::{Daemon, Medium, NodeId, Prefix, SegmentId, Session};

use serde::{Deserialize, Serialize};

/// Light in glass: two thirds of its speed in a vacuum.
const FIBRE_KM_PER_MS: f64 = 200.0;

/// The median outage of a network whose software took no time at all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Floor {
    pub signal: Signal,
    /// How long the signal takes, for a fault in the middle of its timer's period. If a route server
    /// has to notice, this includes the flight of its update.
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
        for (id, segment) in plan.each_segment().filter(|(_, segment)| segment.medium != Medium::Bridge) {
            for from in segment.ends.iter().map(|end| end.node) {
                let others = segment.ends.iter().map(|end| end.node).filter(|&to| to != from);
                links.extend(others.map(|to| ((from, to), (id, segment.rtt(from, to) / 2))));
            }
        }
        Self { plan, model: Model::new(plan), links }
    }

    /// From a client to an address, which leads to `pop` if that is known. Empty if there is no route.
    pub(super) fn way(&self, client: NodeId, address: IpAddr, pop: Option<&str>) -> Vec<Hop> {
        let plan = self.plan;
        let end = pop.and_then(|pop| plan.find_node(pop));
        let path = if plan.prefixes.iter().flat_map(Prefix::addresses).any(|own| own == address) {
            let without = |pops: &[_]| self.model.routes_to_service(address, pops).path_from(client);
            without(&[]).filter(|usual| end.is_none_or(|end| usual.nodes.ends_with(&[end]))).or_else(|| {
                let others = plan.pops.iter().filter(|pop| Some(pop.router) != end);
                without(&others.map(|pop| pop.name.clone()).collect::<Vec<_>>())
            })
        } else {
            self.owner(address).and_then(|owner| self.model.path(client, owner))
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

    /// Where a fault meets a way: the index of the last hop before it, the node just beyond it, and its effects there.
    fn witness(&self, way: &[Hop], fault: &Fault) -> Option<(usize, NodeId, Vec<Effect>)> {
        let effects = fault.effects(self.plan);
        let on = |parts: &[Part]| {
            let there = Vec::from_iter(effects.iter().filter(|effect| parts.contains(&effect.part())).cloned());
            (!there.is_empty()).then_some(there)
        };
        let on_a_link = way.array_windows().enumerate().find_map(|(index, &[(from, _), (to, _)])| {
            let &(segment, _) = self.links.get(&(from, to))?;
            Some((index, to, on(&Link::between(segment, [from, to]).map(Part::Link))?))
        });
        on_a_link.or_else(|| {
            let pop = self.plan.pop_of(way.last()?.0)?;
            let at = |&server| Some((way.len() - 1, server, on(&[server, pop.router].map(Part::Node))?));
            pop.servers.iter().find_map(at)
        })
    }

    /// The route server of the exchange that joins two routers, if one does.
    fn route_server(&self, ends: (NodeId, NodeId)) -> Option<NodeId> {
        let &(link, _) = self.links.get(&ends)?;
        self.plan.exchanges.iter().find(|exchange| exchange.segment == link).map(|exchange| exchange.route_server)
    }

    /// Whether timers and distances are all that a failover waits for. An MRAI holds updates back by
    /// an amount that depends on the ones before, and a user's own configuration may do anything.
    fn is_reckonable(&self, way: &[Hop]) -> bool {
        let has_mrai = |daemon| matches!(daemon, Daemon::Frr { mrai } if !mrai.is_zero());
        !self.plan.transits.iter().any(|transit| has_mrai(transit.daemon))
            && way.iter().all(|&(node, _)| self.plan[node].bird.is_none())
    }

    /// `None` if the fault is off the way, is not one that routing notices, or changes only policy.
    pub(super) fn floor(&self, way: &[Hop], fault: &Fault) -> Option<Floor> {
        let (index, beyond, effects) = self.witness(way, fault).filter(|_| self.is_reckonable(way))?;
        let (router, path) = way[index];
        let route_server = self.route_server((router, beyond));
        let is_own_port = effects.iter().any(|it| matches!(it.part(), Part::Link(Link::Port(_, own)) if own == router));
        let noticed = |effect: &Effect| match (effect, route_server) {
            // Members share no carrier, so the route server has to miss the far one, and then say so.
            (Effect::Break(_, Break::Cut | Break::Blackhole), Some(server)) if !is_own_port => {
                self.silence(server, beyond).map(|(signal, timer)| (signal, timer + self.links[&(server, router)].1))
            }
            // A server's port is on a bridge, which keeps its carrier.
            (Effect::Break(_, Break::Blackhole) | Effect::Halt(_, Halt::Freeze) | Effect::Unplug(_), _) => {
                self.silence(router, route_server.unwrap_or(beyond))
            }
            (Effect::Break(_, Break::Cut), _) => Some((Signal::Carrier, Duration::ZERO)),
            (Effect::Halt(_, Halt::Crash) | Effect::Duty(..) | Effect::Prepend(..), _) => {
                Some((Signal::Message, Duration::ZERO))
            }
            _ => None,
        };
        // A server that is unplugged cannot say that it has crashed, so the slowest signal counts.
        let (signal, timer) = effects.iter().filter_map(noticed).max_by_key(|&(_, timer)| timer)?;
        let outage_ms = millis(timer.saturating_sub(path));
        Some(Floor { signal, timer_ms: millis(timer), path_ms: millis(path), outage_ms })
    }

    /// How, and how soon, `router` notices that a neighbour has fallen silent.
    fn silence(&self, router: NodeId, neighbour: NodeId) -> Option<(Signal, Duration)> {
        let session = self.plan.sessions_of(router).find(|it| it.speakers.iter().any(|s| s.node == neighbour))?;
        let is_bird = [router, neighbour].iter().all(|&node| self.plan.daemon(node) == Daemon::Bird);
        // The hold timer's figure rests on BIRD's jitter.
        Some(first_timer(session)).filter(|&(signal, _)| is_bird || signal == Signal::Bfd)
    }

    /// The nodes whose news can help a client, each with how long its probes take to get there.
    pub(super) fn helpers(&self, before: &[Hop], after: &[Hop], fault: &Fault) -> HashMap<&'a str, Duration> {
        let (reachable, effects) = match self.witness(before, fault) {
            // What the far side of a broken link learns changes nothing for the client.
            Some((index, ..)) => (&before[..=index], Vec::new()),
            // The fault can still be on the way back.
            None => (before, fault.effects(self.plan)),
        };
        let ends = effects.iter().flat_map(|effect| match effect.part() {
            Part::Link(link @ Link::LongHaul(_)) => link.ends(self.plan).to_vec(),
            _ => Vec::new(),
        });
        let ends = ends.map(|node| (node, Duration::ZERO));
        let pairs = after.windows(2).chain(before.windows(2).take(reachable.len()));
        let route_servers = pairs.filter_map(|pair| Some((self.route_server((pair[0].0, pair[1].0))?, pair[0].1)));
        let hops = ends.chain(route_servers).chain(after.iter().chain(reachable).copied());
        hops.map(|(node, delay)| (&*self.plan[node].name, delay)).collect()
    }
}

/// A timer runs from the last packet heard, which is on average half a period before the fault.
fn first_timer(session: &Session) -> (Signal, Duration) {
    // Keepalives come every third of the hold time, and BIRD shortens both timers by up to a quarter at random.
    let hold = (session.hold_time - session.hold_time / 6) * 7 / 8;
    let bfd = session.bfd.map(|bfd| bfd.interval * bfd.multiplier.into() - bfd.interval / 2);
    bfd.filter(|&bfd| bfd < hold).map_or((Signal::HoldTimer, hold), |bfd| (Signal::Bfd, bfd))
}
