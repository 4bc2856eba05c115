//! The least that drives a `Holder` and a `Registry` as the real server and core do.

use std::collections::VecDeque;

use edge_calls::Name;
use tokio::time::Instant;

use super::judge::OBJECTS;
use super::world::{Bug, CORE, Environment, SERVERS};
use crate::protocol::*;

#[derive(Clone, Copy)]
pub struct Request {
    pub object: usize,
    pub write: Option<u32>,
    /// How much of the list it has to see.
    pub known: usize,
    /// Made once all had settled.
    pub late: bool,
}

#[derive(Clone, Copy)]
pub struct Commit {
    from: usize,
    object: usize,
    mark: Mark,
    value: u32,
}

/// The answer to a call reaches only the session that made it.
#[derive(Clone)]
pub enum Message {
    Tick,
    DiskTurn,
    Request(Request),
    Heartbeat { from: usize, session: Session, sent: Instant },
    Renewed { session: Session, sent: Instant, term: Term },
    Claim { from: usize, claim: Claim, sent: Instant, request: Request },
    Verdict { claim: Claim, sent: Instant, request: Request, verdict: Verdict, list: Vec<u32> },
    Commit(Commit),
    Written { commit: Commit, is_stored: bool },
    Release { object: usize, epoch: Epoch },
}

fn names() -> [Name; SERVERS] {
    ["a", "b", "c"].map(|name| name.parse().unwrap())
}

struct Instance {
    list: Vec<u32>,
    latest: Mark,
    unstored: Vec<Commit>,
    /// Replies behind the gate, each with the length of the list that it shows.
    replies: VecDeque<(Request, Mark, usize)>,
}

pub struct Server {
    node: usize,
    name: Name,
    holder: Holder<usize>,
    instances: [Option<Instance>; OBJECTS],
    claiming_until: [Instant; OBJECTS],
}

impl Server {
    pub fn new(node: usize, env: &mut Environment) -> Self {
        let holder = Holder::new(Session(env.below(1 << 32)), env.now());
        let (name, claiming_until) = (names()[node].clone(), [env.now(); OBJECTS]);
        Self { node, name, holder, instances: Default::default(), claiming_until }
    }

    pub fn would_serve(&self, object: usize, env: &Environment) -> bool {
        let unwritten = self.instances[object].as_ref().map(|instance| Mark { number: 0, ..instance.latest });
        unwritten.is_some_and(|mark| gate(&self.holder, object, mark, env) == Gate::Open)
    }

    pub fn handle(&mut self, message: Message, env: &mut Environment) {
        let (session, now) = (self.holder.session(), env.now());
        let bug = env.bug;
        let counted_from = |sent| if bug == Some(Bug::LeaseFromReply) { now } else { sent };
        match message {
            Message::Tick => self.tick(env),
            Message::Request(request) => self.request(request, env),
            Message::Renewed { session: to, sent, term } if to == session => {
                self.holder.renewed(counted_from(sent), term);
                self.drop_lost();
            }
            Message::Verdict { claim, sent, request, verdict, list } if claim.session == session => {
                let grant = if let Verdict::Granted(grant) = verdict { Some(grant) } else { None };
                let is_held = self.holder.answered(&request.object, claim.ticket, counted_from(sent), grant);
                self.drop_lost();
                self.claiming_until[request.object] = now;
                match verdict {
                    Verdict::Granted(Grant { epoch, .. }) if is_held => {
                        let (latest, replies) = (Mark { epoch, number: 0 }, VecDeque::new());
                        self.instances[request.object] = Some(Instance { list, latest, unstored: Vec::new(), replies });
                        self.request(request, env);
                    }
                    Verdict::Owned(owner) => {
                        let owner = usize::from(owner.as_bytes()[0] - b'a');
                        env.send(self.node, owner, Message::Request(request));
                    }
                    _ => {}
                }
            }
            Message::Written { commit, is_stored: true } => self.holder.stored(&commit.object, commit.mark),
            Message::Written { commit, is_stored: false } => self.let_go(commit.object, commit.mark.epoch, env),
            _ => {}
        }
        self.reply(env);
    }

    fn tick(&mut self, env: &mut Environment) {
        env.remind(self.node, HEARTBEAT.as_millis() as u64, Message::Tick);
        self.holder.tick(env.now());
        self.drop_lost();
        for object in 0..OBJECTS {
            let Some(instance) = &self.instances[object] else { continue };
            instance.unstored.iter().for_each(|&commit| env.send(self.node, CORE, Message::Commit(commit)));
            if !env.is_settled() && env.below(40) == 0 {
                self.let_go(object, instance.latest.epoch, env);
            }
        }
        if self.instances.iter().any(Option::is_some) {
            let heartbeat = Message::Heartbeat { from: self.node, session: self.holder.session(), sent: env.now() };
            env.send(self.node, CORE, heartbeat);
        }
    }

    fn request(&mut self, request: Request, env: &mut Environment) {
        let (from, object, sent) = (self.node, request.object, env.now());
        if let Some(instance) = &mut self.instances[object] {
            if let Some(value) = request.write {
                instance.list.push(value);
                instance.latest = self.holder.commit(&object, instance.latest.epoch).unwrap();
                let commit = Commit { from, object, mark: instance.latest, value };
                instance.unstored.push(commit);
                env.send(from, CORE, Message::Commit(commit));
            }
            instance.replies.push_back((request, instance.latest, instance.list.len()));
        } else if sent >= self.claiming_until[object] {
            self.claiming_until[object] = sent + 2 * HEARTBEAT;
            let (session, ticket, name) = (self.holder.session(), self.holder.claim(&object), || self.name.clone());
            let claim = Claim { server: name(), session, ticket, pop: name(), wish: name(), insist: true };
            env.send(from, CORE, Message::Claim { from, claim, sent, request });
        }
    }

    fn reply(&mut self, env: &mut Environment) {
        for object in 0..OBJECTS {
            let Some(instance) = &mut self.instances[object] else { continue };
            while let Some(&(request, mark, length)) = instance.replies.front()
                && gate(&self.holder, object, mark, env) == Gate::Open
            {
                instance.replies.pop_front();
                if env.bug != Some(Bug::EarlyReply) {
                    instance.unstored.retain(|commit| commit.mark > mark);
                }
                env.judge.reply(object, request.known, &instance.list[..length]);
                env.tally.replies += 1;
                env.progressed[object] |= request.late;
            }
        }
    }

    fn let_go(&mut self, object: usize, epoch: Epoch, env: &mut Environment) {
        if self.instances[object].take_if(|instance| instance.latest.epoch == epoch).is_some() {
            self.holder.let_go(&object, epoch);
            env.send(self.node, CORE, Message::Release { object, epoch });
        }
    }

    fn drop_lost(&mut self) {
        for object in self.holder.take_lost() {
            self.instances[object] = None;
        }
    }
}

fn gate(holder: &Holder<usize>, object: usize, mark: Mark, env: &Environment) -> Gate {
    match env.bug {
        // At the start of time, every lease holds.
        Some(Bug::NoLeaseCheck) => holder.gate(env.start(), &object, mark),
        Some(Bug::EarlyReply) => holder.gate(env.now(), &object, Mark { number: 0, ..mark }),
        _ => holder.gate(env.now(), &object, mark),
    }
}

enum DiskJob {
    Write(Commit),
    /// Reads the list into a verdict, for this server.
    Read(usize, Message),
}

pub struct Core {
    names: [Name; SERVERS],
    registry: Registry<usize, Commit>,
    queue: VecDeque<DiskJob>,
    boots: u32,
    disk: [(Mark, Vec<u32>); OBJECTS],
}

impl Core {
    pub fn new(env: &Environment) -> Self {
        let registry = Registry::new(1, env.now());
        Self { names: names(), registry, queue: VecDeque::new(), boots: 1, disk: Default::default() }
    }

    pub fn restart(&mut self, env: &Environment) {
        self.boots += 1;
        let quiet_until = if env.bug == Some(Bug::HastyCore) { env.now() } else { env.now() + LEASE };
        self.registry = Registry::new(self.boots, quiet_until);
        self.queue.clear();
    }

    pub fn stored(&self, object: usize) -> &[u32] {
        &self.disk[object].1
    }

    pub fn handle(&mut self, message: Message, env: &mut Environment) {
        let now = env.now();
        match message {
            Message::Heartbeat { from, session, sent } => {
                let term = self.registry.heartbeat(now, &self.names[from], session);
                env.send(CORE, from, Message::Renewed { session, sent, term });
            }
            Message::Claim { from, claim, sent, request } => {
                let verdict = self.registry.claim(now, &request.object, &claim, None);
                let events = self.registry.take_events();
                env.tally.takeovers += events.iter().filter(|e| matches!(e, Event::Fenced { .. })).count() as u64;
                let verdict = Message::Verdict { claim, sent, request, verdict, list: Vec::new() };
                self.enqueue(DiskJob::Read(from, verdict), env);
            }
            Message::Commit(commit) => {
                for ready in self.registry.commit(&commit.object, commit.mark, commit) {
                    self.enqueue(DiskJob::Write(ready), env);
                }
                if !self.registry.is_current(&commit.object, commit.mark.epoch) {
                    env.send(CORE, commit.from, Message::Written { commit, is_stored: false });
                }
            }
            Message::Release { object, epoch } => self.registry.release(&object, epoch),
            Message::DiskTurn => self.turn_disk(env),
            _ => unreachable!("only servers are sent that"),
        }
    }

    fn enqueue(&mut self, job: DiskJob, env: &mut Environment) {
        self.queue.push_back(job);
        let after = env.below(30);
        env.remind(CORE, after, Message::DiskTurn);
    }

    fn turn_disk(&mut self, env: &mut Environment) {
        match self.queue.pop_front() {
            Some(DiskJob::Read(to, mut verdict)) => {
                if let Message::Verdict { request, list, .. } = &mut verdict {
                    list.clone_from(&self.disk[request.object].1);
                }
                env.send(CORE, to, verdict);
            }
            Some(DiskJob::Write(commit)) => {
                let (stored, list) = &mut self.disk[commit.object];
                if commit.mark.fit(*stored) == Fit::Next && !env.is_disk_full() {
                    *stored = commit.mark;
                    list.push(commit.value);
                }
                let is_stored = commit.mark.fit(*stored) == Fit::Repeated;
                env.send(CORE, commit.from, Message::Written { commit, is_stored });
            }
            None => {}
        }
    }
}
