//! A core, two relays and three servers, joined in memory under virtual time.

use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::history::{self, Entry, History};
use crate::record::{Position, Record};

const TICK: Duration = Duration::from_millis(100);
const CORE: usize = 0;
/// Each node's upstream.
const UPSTREAM: [usize; 6] = [CORE, CORE, CORE, 1, 1, 2];
const SERVERS: [usize; 3] = [3, 4, 5];

fn name(node: usize) -> Name {
    format!("n{node}").parse().unwrap()
}

fn followers(node: usize) -> Vec<usize> {
    (1..UPSTREAM.len()).filter(|&other| UPSTREAM[other] == node).collect()
}

/// The number by which its upstream knows a node.
fn place(node: usize) -> usize {
    followers(UPSTREAM[node]).iter().position(|&other| other == node).unwrap()
}

/// The sound records of a disk.
fn records(mut disk: &[u8]) -> Vec<Record> {
    let mut records: Vec<Record> = Vec::new();
    while let Some(record) = Record::read(&mut disk, records.last().map(Record::position).unwrap_or_default()).unwrap()
    {
        records.push(record);
    }
    records
}

#[derive(Default)]
struct Wire {
    up: VecDeque<Up>,
    down: VecDeque<Event>,
}

struct Host {
    machine: Replication,
    disk: Vec<u8>,
    served: Position,
    /// The connection to its upstream.
    wire: Option<Wire>,
}

struct World {
    hosts: Vec<Host>,
    now: Timestamp,
    commits: u64,
}

#[derive(Clone, Debug)]
enum Step {
    Commit,
    /// A commit that drops some of the core's records: the newest if bit 0 is set, and so on.
    Compact(u8),
    Connect(usize),
    /// The upstream may not notice.
    Cut(usize, bool),
    DeliverDown(usize),
    DeliverUp(usize),
    Tick,
    Crash(usize, Damage),
}

#[derive(Clone, Copy, Debug)]
enum Damage {
    None,
    /// Loses this many bytes from the end.
    Torn(usize),
    Flipped(usize),
}

impl Host {
    fn start(node: usize, disk: &[u8], now: Timestamp) -> Self {
        let records = records(disk);
        let speaks_for = |node| if SERVERS.contains(&node) { vec![node] } else { followers(node) };
        let followers = followers(node).into_iter().map(|node| speaks_for(node).into_iter().map(name).collect());
        let log = records.iter().map(Record::header);
        let machine = Replication::new(log, node == CORE, followers.collect(), TICK, now);
        let disk = records.iter().flat_map(Record::bytes).copied().collect();
        Self { machine, disk, served: Position::default(), wire: None }
    }
}

impl World {
    fn new() -> Self {
        let now = Timestamp::default();
        Self { hosts: (0..UPSTREAM.len()).map(|node| Host::start(node, &[], now)).collect(), now, commits: 0 }
    }

    fn head(&self, node: usize) -> Position {
        self.hosts[node].machine.log().head()
    }

    fn tell(&mut self, node: usize, event: Event) {
        for action in self.hosts[node].machine.handle(event, self.now) {
            let send = |hosts: &mut [Host], id: usize, event| {
                if let Some(wire) = &mut hosts[followers(node)[id]].wire {
                    wire.down.push_back(event);
                }
            };
            match action {
                Action::Append(record) => self.store(node, &record),
                Action::Clear => self.hosts[node].disk.clear(),
                Action::TellUpstream(up) => self.hosts[node].wire.as_mut().unwrap().up.push_back(up),
                Action::Detach => panic!("a record came out of order"),
                Action::Tell(id, Down::Goal(goal)) => send(&mut self.hosts, id, Event::Goal(goal)),
                Action::Tell(id, _) => send(&mut self.hosts, id, Event::Rewind),
                Action::Ship(id, version) => {
                    let record =
                        records(&self.hosts[node].disk).into_iter().find(|it| it.position().version == version);
                    send(&mut self.hosts, id, Event::Record(record.unwrap()));
                }
                Action::Dismiss(id) => self.step(Step::Cut(followers(node)[id], false)),
            }
        }
        let (head, host) = (self.head(node), &mut self.hosts[node]);
        if SERVERS.contains(&node) && host.served != head && !host.machine.is_rewound() {
            host.served = head;
            self.tell(node, Event::Live { server: name(node), live: head, since: self.now });
        }
    }

    fn store(&mut self, node: usize, record: &Record) {
        let disk = &mut self.hosts[node].disk;
        if !record.entry.drops.is_empty() {
            let mut kept = records(disk);
            kept.retain(|old| !record.entry.drops.contains(&old.position().version));
            *disk = kept.iter().flat_map(Record::bytes).copied().collect();
        }
        disk.extend(record.bytes());
        self.tell(node, Event::Stored(record.header()));
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Commit => self.step(Step::Compact(0)),
            Step::Compact(bits) => {
                self.commits += 1;
                let newest = records(&self.hosts[CORE].disk).into_iter().rev().zip(0..u8::BITS);
                let drops = newest.filter(|(_, bit)| (bits >> bit) & 1 == 1).map(|(old, _)| old.position().version);
                let entry = History::default().next_entry(name(0), self.commits, history::Action::Delete, None);
                self.store(CORE, &Record::new(self.head(CORE), Entry { drops: drops.collect(), ..entry }, b"body"));
            }
            Step::Connect(node) if self.hosts[node].wire.is_none() => {
                self.hosts[node].wire = Some(Wire::default());
                self.tell(UPSTREAM[node], Event::Left(place(node)));
                self.tell(node, Event::Attached);
            }
            Step::Cut(node, noticed) if self.hosts[node].wire.take().is_some() => {
                self.tell(node, Event::Detached);
                if noticed {
                    self.tell(UPSTREAM[node], Event::Left(place(node)));
                }
            }
            Step::Connect(_) | Step::Cut(..) => {}
            Step::DeliverDown(node) => {
                if let Some(event) = self.hosts[node].wire.as_mut().and_then(|wire| wire.down.pop_front()) {
                    self.hosts[UPSTREAM[node]].machine.heard(place(node), Duration::ZERO);
                    self.tell(node, event);
                }
            }
            Step::DeliverUp(node) => {
                if let Some(up) = self.hosts[node].wire.as_mut().and_then(|wire| wire.up.pop_front()) {
                    self.tell(UPSTREAM[node], Event::Follower(place(node), up));
                }
            }
            Step::Tick => {
                self.now = self.now + TICK;
                for node in 0..UPSTREAM.len() {
                    if self.hosts[node].machine.deadline().is_some_and(|at| at <= self.now) {
                        self.tell(node, Event::Timer);
                    }
                }
            }
            Step::Crash(node, damage) => {
                let mut disk = std::mem::take(&mut self.hosts[node].disk);
                let size = disk.len();
                match damage {
                    Damage::Torn(bytes) => disk.truncate(size.saturating_sub(bytes)),
                    Damage::Flipped(at) if size > 0 => disk[at % size] ^= 1,
                    _ => {}
                }
                self.hosts[node] = Host::start(node, &disk, self.now);
                followers(node).into_iter().for_each(|follower| self.step(Step::Cut(follower, false)));
                self.tell(node, Event::Timer);
            }
        }
    }

    /// Connects a node, and delivers one message each way.
    fn exchange(&mut self, node: usize) {
        for step in [Step::Connect(node), Step::DeliverUp(node), Step::DeliverDown(node)] {
            self.step(step);
        }
    }

    /// Connects these nodes, and delivers until nothing is under way.
    fn run(&mut self, nodes: &[usize]) {
        let is_busy = |host: &Host| host.wire.as_ref().is_none_or(|wire| wire.up.len() + wire.down.len() > 0);
        while let Some(&node) = nodes.iter().find(|&&node| is_busy(&self.hosts[node])) {
            self.exchange(node);
        }
    }

    fn heal_and_check(&mut self) {
        self.step(Step::Commit);
        self.run(&[1, 2, 3, 4, 5]);
        self.step(Step::Tick);
        for host in &self.hosts {
            assert_eq!(host.disk, self.hosts[CORE].disk);
            assert!(host.machine.is_ready());
            assert_eq!(host.machine.deadline(), None, "an idle node needs no timer");
        }
        let standings = self.hosts[CORE].machine.standings();
        assert!(standings.values().all(|standing| standing.attached && standing.live == self.head(CORE)));
    }
}

fn steps(damage_the_core: bool, compact: bool) -> impl Strategy<Value = Vec<Step>> {
    let node = || 1..UPSTREAM.len();
    let damage =
        prop_oneof![Just(Damage::None), (1..200usize).prop_map(Damage::Torn), any::<usize>().prop_map(Damage::Flipped)];
    let crash =
        move |(node, damage)| Step::Crash(node, if node == CORE && !damage_the_core { Damage::None } else { damage });
    let step = prop_oneof![
        4 => any::<u8>().prop_map(move |bits| if compact { Step::Compact(bits) } else { Step::Commit }),
        10 => node().prop_map(Step::Connect),
        1 => (node(), any::<bool>()).prop_map(|(node, noticed)| Step::Cut(node, noticed)),
        40 => node().prop_map(Step::DeliverDown),
        15 => node().prop_map(Step::DeliverUp),
        10 => Just(Step::Tick),
        3 => (0..UPSTREAM.len(), damage).prop_map(crash),
    ];
    prop::collection::vec(step, 0..400)
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_replica_is_a_prefix_of_the_log_through_partitions_crashes_and_torn_writes(steps in steps(false, false)) {
        let mut world = World::new();
        for step in steps {
            let before: Vec<usize> = world.hosts.iter().map(|host| host.disk.len()).collect();
            world.step(step.clone());
            for (node, host) in world.hosts.iter().enumerate() {
                prop_assert!(world.hosts[CORE].disk.starts_with(&host.disk));
                let crashed = matches!(step, Step::Crash(which, _) if which == node);
                prop_assert!(crashed || host.disk.len() >= before[node], "n{node} went back");
            }
        }
        world.heal_and_check();
    }

    #[test]
    fn what_the_core_drops_leaves_every_replica_whatever_it_missed(steps in steps(false, true)) {
        let mut world = World::new();
        steps.into_iter().for_each(|step| world.step(step));
        world.heal_and_check();
    }

    #[test]
    fn replicas_follow_a_core_that_has_lost_part_of_its_log(steps in steps(true, false)) {
        let mut world = World::new();
        steps.into_iter().for_each(|step| world.step(step));
        world.heal_and_check();
    }
}

#[test]
fn a_restarted_server_is_ready_once_it_has_caught_up_however_long_that_takes() {
    let mut world = World::new();
    world.heal_and_check();
    world.step(Step::Crash(3, Damage::None));
    world.step(Step::Commit);
    world.run(&[1]);
    world.exchange(3);
    (0..50).for_each(|_| world.step(Step::Tick));
    assert!(!world.hosts[3].machine.is_ready());
    world.run(&[3]);
    assert!(world.hosts[3].machine.is_ready());
    assert_eq!(world.head(3).version, Version(2));
}

#[test]
fn without_the_core_a_server_is_ready_after_two_seconds_if_it_holds_a_replica() {
    let mut world = World::new();
    world.heal_and_check();
    world.step(Step::Cut(2, true));
    // One is alone, one is alone with nothing, and one has a relay that is cut off.
    for (server, damage) in [(3, Damage::None), (4, Damage::Flipped(0)), (5, Damage::None)] {
        world.step(Step::Crash(server, damage));
    }
    world.run(&[5]);
    let ready = |world: &World| SERVERS.map(|server| world.hosts[server].machine.is_ready());
    (0..19).for_each(|_| world.step(Step::Tick));
    assert_eq!(ready(&world), [false; 3]);
    world.step(Step::Tick);
    assert_eq!(ready(&world), [true, false, true]);
}

#[test]
fn the_core_soon_knows_which_servers_it_cannot_reach() {
    let mut world = World::new();
    world.heal_and_check();
    // Nothing passes to server 4 or to relay 2, and their connections stay open.
    world.step(Step::Commit);
    let decided = |world: &World| {
        let core = &world.hosts[CORE].machine;
        SERVERS.map(|server| core.is_decided(&core.standings()[&name(server)], Version(2)))
    };
    for _ in 0..11 {
        world.run(&[1, 3]);
        assert_eq!(decided(&world), [true, false, false]);
        world.step(Step::Tick);
    }
    world.run(&[1, 3]);
    assert_eq!(decided(&world), [true; 3]);
    world.heal_and_check();
}
