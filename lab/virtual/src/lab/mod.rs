//! A Plan's routers, servers and links, driven by one queue of events.

mod bgp;
mod dns;
mod faults;
mod load;
mod ospf;
mod packets;
mod pops;
mod probes;
mod sessions;
mod streams;
mod wire;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use edgelab_base::{Name, Timestamp};
use edgelab_control::event::{Event, What};
use edgelab_model::Model;
use edgelab_model::bgp::{Conditions, Hop, Net, Policy};
use edgelab_topology::Plan;
use edgelab_topology::fault::{FaultState, Link};
use edgelab_topology::plan::NodeId;
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use self::bgp::Router;
use self::dns::Watch;
use self::load::Load;
use self::packets::{Exchange, Packet};
use self::pops::Pop;
pub use self::pops::Reception;
use self::probes::Track;
pub use self::probes::packet_of;
use self::sessions::{End, EndId, Timer};
use self::wire::{Flight, Wire};
use crate::queue::Queue;
use crate::{BEGINNING, Played, Purpose, Script, Sender};

/// Something that is due. A number with no name is an index into the list that the handler works on.
enum Due {
    Step(usize),
    Flap(Link),
    /// A daemon has started again, or has been away for too long.
    Daemon(NodeId),

    Beat(EndId, Timer),
    Hear(EndId, Timer, Flight),
    Expire(EndId, Timer),
    Call(EndId),
    Open(EndId),
    EndStale(EndId),
    /// Each with the round of the stream that it belongs to.
    Deliver(EndId, u32),
    Resend(EndId, u32),

    Decide(NodeId),
    Install(NodeId, usize, Option<Hop>),
    Flush(EndId),
    Reuse(NodeId, usize),
    Describe(NodeId),
    FindWays(NodeId),
    Announce(usize),
    Conduct(usize),

    Probe(usize),
    Arrive(Packet, Flight),
    Retry {
        exchange: usize,
        round: u8,
        wait: Duration,
    },
    LookUp(usize),
    Check(usize),
    Judge(usize),
}

pub struct Lab<'a> {
    model: &'a Model<'a>,
    plan: &'a Plan,
    script: &'a Script<'a>,
    queue: Queue<Due>,
    random: ChaCha8Rng,
    events: Vec<Event>,

    faults: FaultState,
    /// The nodes whose daemon is on its way back.
    restarting: BTreeSet<NodeId>,
    /// Whether anything has happened that [`Self::run_to_change`] returns for.
    has_changed: bool,

    wire: Wire,
    /// A session's two ends are next to each other.
    ends: Vec<End<'a>>,
    /// By node.
    routers: Vec<Router<'a>>,
    /// Those that BGP runs for.
    nets: Vec<Net>,
    /// In the Plan's order.
    pops: Vec<Pop>,
    load: Load,

    tracks: Vec<Track<'a>>,
    watches: Vec<Watch>,
    exchanges: Vec<Exchange>,
    ports: ChaCha8Rng,
    /// By router and client: until when its ICMP errors have used up its allowance.
    complaints: BTreeMap<[NodeId; 2], Timestamp>,
}

impl<'a> Lab<'a> {
    /// At the [`BEGINNING`]. It has routes to all that the `senders` need.
    pub fn converged(model: &'a Model<'a>, script: &'a Script<'a>, senders: &'a [Sender]) -> Self {
        let plan = model.plan;
        let mut lab = Self {
            model,
            plan,
            script,
            queue: Queue::starting_at(Timestamp::default()),
            random: script.random(Purpose::Timers),
            events: Vec::new(),
            faults: FaultState::default(),
            restarting: BTreeSet::new(),
            has_changed: false,
            wire: Wire::new(plan, script.seeds[1]),
            ends: Vec::new(),
            routers: plan.each_node().map(|(node, _)| Router::new(model, node)).collect(),
            nets: Vec::new(),
            pops: Vec::new(),
            load: Load::new(script),
            tracks: Vec::new(),
            watches: Vec::new(),
            exchanges: Vec::new(),
            ports: script.random(Purpose::Ports),
            complaints: BTreeMap::new(),
        };
        lab.open_sessions();
        lab.start_pops();
        senders.iter().for_each(|sender| lab.add_track(sender));
        if !senders.is_empty() {
            lab.start_load();
        }
        lab.start_bgp();
        while lab.run_to_change(BEGINNING).is_some() {}

        let mut offsets = script.random(Purpose::Phases);
        let mut phase = || (script.phase + offsets.random::<f64>()).fract();
        lab.start_timers(&mut phase);
        lab.start_checks(phase());
        script.steps.iter().enumerate().for_each(|(index, &(at, _))| lab.queue.at(at, Due::Step(index)));
        senders.iter().enumerate().for_each(|(index, sender)| lab.queue.at(sender.first, Due::Probe(index)));
        lab
    }

    /// Runs until a fault, a session or a server's routes change, and says when that was. `None` if `end` came first.
    pub fn run_to_change(&mut self, end: Timestamp) -> Option<Timestamp> {
        let conditions = self.known();
        let policies = Vec::from_iter(self.nets.iter().map(|&net| Policy::new(self.model, &conditions, net)));
        while !std::mem::take(&mut self.has_changed) {
            let due = self.queue.next_before(end)?;
            self.handle(due, &policies);
        }
        Some(self.now())
    }

    fn handle(&mut self, due: Due, policies: &[Policy<'a, '_>]) {
        if !matches!(due, Due::Probe(_) | Due::Arrive(..) | Due::Beat(..) | Due::Hear(..)) {
            self.load.weighed = None;
        }
        match due {
            Due::Step(index) => self.take_step(index),
            Due::Flap(link) => self.flap(link),
            Due::Daemon(node) => self.check_daemon(node),
            Due::Beat(end, timer) => self.beat(end, timer),
            Due::Hear(end, timer, flight) if self.wire.spared(&flight) => self.restart_timer(end, timer),
            Due::Expire(end, timer) => self.expire(end, timer),
            Due::Call(end) => self.call(end),
            Due::Open(end) => self.open(end, policies),
            Due::EndStale(end) => self.end_stale(end),
            Due::Deliver(end, round) => self.deliver(end, round),
            Due::Resend(end, round) => self.resend(end, round),
            Due::Decide(router) => self.decide(router, policies),
            Due::Install(router, net, hop) => self.install(router, net, hop),
            Due::Flush(end) => self.flush(end),
            Due::Reuse(router, net) => self.wake(router, [net]),
            Due::Describe(router) => self.describe_links(router),
            Due::FindWays(router) => self.find_ways(router),
            Due::Announce(pop) => self.announce(pop),
            Due::Conduct(pop) => self.conduct(pop),
            Due::Probe(track) => self.send_probe(track),
            Due::Arrive(packet, flight) if self.wire.spared(&flight) => self.forward(packet),
            Due::Retry { exchange, round, wait } => self.send_request(exchange, round, wait),
            Due::LookUp(track) => self.look_up(track, 1.0),
            Due::Check(watch) => self.check(watch),
            Due::Judge(watch) => self.judge(watch),
            Due::Hear(..) | Due::Arrive(..) => {}
        }
    }

    /// The network as its routers see it: what they have been told, and what they have found out so far.
    pub fn known(&self) -> Conditions {
        let mut conditions = Conditions::of_policy(&self.faults);
        conditions.closed.extend(self.ends.iter().filter(|end| !end.has_routes()).map(|end| (end.node, end.neighbour)));
        conditions.stopped.extend(self.plan.each_node().map(|(node, _)| node).filter(|&node| !self.forwards(node)));
        self.silent_servers().for_each(|(server, address)| conditions.lack(server, address));
        let shedding = self.plan.pops.iter().zip(&self.load.governors).filter(|(_, governor)| governor.is_shedding);
        shedding.fold(conditions, |conditions, (pop, _)| conditions.shedding(pop))
    }

    pub fn finish(mut self) -> Played {
        let samples = self.take_samples();
        Played { samples, events: self.events, hindered: self.wire.hindered, readings: self.load.readings.concat() }
    }

    fn now(&self) -> Timestamp {
        self.queue.now()
    }

    /// Before then no timer holds anything back, so that the network is soon at rest.
    fn has_begun(&self) -> bool {
        self.now() >= BEGINNING
    }

    fn name(&self, node: NodeId) -> Name {
        self.plan[node].name.clone()
    }

    fn note(&mut self, node: NodeId, what: What) {
        if self.has_begun() {
            self.events.push(Event { at: self.now(), node: self.plan[node].name.to_string(), what });
        }
    }

    /// Routers shorten each interval by up to a quarter at random, so that they do not all act at once.
    fn jittered(&mut self, interval: Duration) -> Duration {
        interval.mul_f64(self.random.random_range(0.75..=1.0))
    }
}
