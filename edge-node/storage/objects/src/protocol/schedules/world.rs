//! Three servers and a core, the network between them, and what goes wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::time::Instant;

use super::judge::{Judge, OBJECTS, Violation};
use super::nodes::{Core, Message, Request, Server};

pub const SERVERS: usize = 3;
/// Nodes are numbered, and the core comes after the servers.
pub const CORE: usize = SERVERS;

/// Times are in ms. No fault starts after the storm, or lasts into the calm.
const STORM: u64 = 6000;
const CALM: u64 = 7000;
/// By now every late message is in and every lease from the storm has run out.
const SETTLED: u64 = 9500;
const END: u64 = 11_000;

/// A mistake that the schedules have to expose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bug {
    NoLeaseCheck,
    LeaseFromReply,
    HastyCore,
    EarlyReply,
}

#[derive(Default)]
pub struct Tally {
    pub replies: u64,
    pub takeovers: u64,
}

#[expect(clippy::large_enum_variant, reason = "nearly all are arrivals")]
enum Scheduled {
    Arrival(usize, Message),
    Request,
    Fault,
}

/// All that a node can see and touch, apart from itself.
pub struct Environment {
    pub bug: Option<Bug>,
    pub judge: Judge,
    pub tally: Tally,
    /// The objects that have acknowledged a write which was made once all had settled.
    pub progressed: [bool; OBJECTS],
    start: Instant,
    ms: u64,
    random: ChaCha8Rng,
    agenda: BTreeMap<(u64, u64), Scheduled>,
    scheduled: u64,
    cut_until: [u64; SERVERS + 1],
    disk_full_until: u64,
}

impl Environment {
    pub fn now(&self) -> Instant {
        self.start + Duration::from_millis(self.ms)
    }

    pub fn start(&self) -> Instant {
        self.start
    }

    pub fn is_disk_full(&self) -> bool {
        self.ms < self.disk_full_until
    }

    pub fn is_settled(&self) -> bool {
        self.ms >= SETTLED
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        u64::from(self.random.random::<u32>()) % bound
    }

    fn schedule(&mut self, ms: u64, happening: Scheduled) {
        self.scheduled += 1;
        self.agenda.insert((ms, self.scheduled), happening);
    }

    pub fn remind(&mut self, node: usize, after_ms: u64, message: Message) {
        self.schedule(self.ms + after_ms, Scheduled::Arrival(node, message));
    }

    pub fn send(&mut self, from: usize, to: usize, message: Message) {
        if self.ms < self.cut_until[from].max(self.cut_until[to]) {
            return;
        }
        let (usual, luck) = (1 + self.below(150), if self.ms < STORM { self.below(100) } else { 100 });
        match luck {
            ..5 => {}
            5..15 => {
                let late = self.below(CALM + 500 - self.ms).min(2500);
                if luck < 10 {
                    self.remind(to, usual, message.clone());
                }
                self.remind(to, late, message);
            }
            _ => self.remind(to, usual, message),
        }
    }
}

pub struct World {
    env: Environment,
    core: Core,
    servers: [Server; SERVERS],
    frozen_until: [u64; SERVERS + 1],
}

impl World {
    pub fn new(seed: u64, bug: Option<Bug>) -> Self {
        let mut env = Environment {
            bug,
            judge: Judge::default(),
            tally: Tally::default(),
            progressed: [false; OBJECTS],
            start: Instant::now(),
            ms: 0,
            random: ChaCha8Rng::seed_from_u64(seed),
            agenda: BTreeMap::new(),
            scheduled: 0,
            cut_until: [0; SERVERS + 1],
            disk_full_until: 0,
        };
        env.schedule(0, Scheduled::Request);
        for _ in 0..2 + env.below(5) {
            let ms = env.below(STORM);
            env.schedule(ms, Scheduled::Fault);
        }
        let servers = std::array::from_fn(|node| {
            env.remind(node, 0, Message::Tick);
            Server::new(node, &mut env)
        });
        Self { core: Core::new(&env), servers, frozen_until: [0; SERVERS + 1], env }
    }

    pub fn run(mut self) -> Result<Tally, BTreeSet<Violation>> {
        while let Some(((ms @ ..END, _), happening)) = self.env.agenda.pop_first() {
            self.env.ms = ms;
            match happening {
                Scheduled::Arrival(node, message) => self.arrive(node, message),
                Scheduled::Request => self.request(),
                Scheduled::Fault => self.fault(),
            }
        }
        let Environment { mut judge, tally, progressed, .. } = self.env;
        (0..OBJECTS).for_each(|object| judge.disk(object, self.core.stored(object)));
        judge.require(progressed == [true; OBJECTS], Violation::NoProgress);
        if judge.found.is_empty() { Ok(tally) } else { Err(judge.found) }
    }

    fn arrive(&mut self, node: usize, message: Message) {
        let env = &mut self.env;
        if env.ms < self.frozen_until[node] {
            // A process that thaws finds its sockets and timers ready in no particular order.
            let thawed = self.frozen_until[node] + env.below(5);
            return env.schedule(thawed, Scheduled::Arrival(node, message));
        }
        if node == CORE {
            return self.core.handle(message, env);
        }
        let may_open_a_gate = matches!(message, Message::Renewed { .. } | Message::Verdict { .. });
        self.servers[node].handle(message, env);
        for object in (0..OBJECTS).filter(|_| may_open_a_gate) {
            let serving = self.servers.iter().filter(|server| server.would_serve(object, env)).count();
            env.judge.require(serving <= 1, Violation::TwoOwners);
        }
    }

    /// Any server may get a request for any object, which is as stale as a caller's idea of the owner can be.
    fn request(&mut self) {
        let env = &mut self.env;
        let server = env.below(SERVERS as u64) as usize;
        let object = if env.is_settled() { env.ms / 100 } else { env.below(1 << 16) } as usize % OBJECTS;
        let write = (env.is_settled() || env.below(2) == 0).then_some(env.scheduled as u32);
        let request = Request { object, write, known: env.judge.known(object), late: env.is_settled() };
        env.remind(server, 0, Message::Request(request));
        let pause = if env.is_settled() { 100 } else { env.below(300) };
        env.schedule(env.ms + pause, Scheduled::Request);
    }

    fn fault(&mut self) {
        let env = &mut self.env;
        let node = env.below(SERVERS as u64 + 1) as usize;
        let until = (env.ms + 500 + env.below(4000)).min(CALM);
        match env.below(8) {
            0..3 => env.cut_until[node] = until,
            3..5 => self.frozen_until[node] = until,
            5..7 if node == CORE => self.core.restart(env),
            5..7 => self.servers[node] = Server::new(node, env),
            _ => env.disk_full_until = until.min(env.ms + 500),
        }
    }
}
