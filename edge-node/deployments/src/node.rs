//! The state machine's hands: a node's disk, its links and its clock.
//!
//! ```text
//!  follow ────────────┐                       ┌──► the upstream's link
//!                     ├──► inbox ──► Node ────┼──► the followers' links
//!  lead ──► each link ┘                       └──► Store
//! ```

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use edge_backplane::{Endpoint, Identity, Protocol};
use edgelab_base::{Name, Timestamp};
use edgelab_control::Lab;
use edgelab_control::event::{EventLog, What};
use edgelab_topology::Plan;
use edgelab_topology::plan::{NodeId, Role};
use tokio::sync::mpsc;
use tokio::time::sleep;

use crate::Result;
use crate::link::{Ending, Heard, Link};
use crate::record::{self, Record};
use crate::replication::{Action, Down, Event, Replication, Up};
use crate::store::{Flush, Store};

/// On the node's own IPv4 address.
const PORT: u16 = 7100;
const PROTOCOL: &str = "edgelab-log/2";
const HEARTBEAT: Duration = Duration::from_secs(1);
const PROBE_INTERVAL: Duration = Duration::from_millis(100);
/// Before calling again, so that an upstream that hangs up at once is not flooded.
const REDIAL_PAUSE: Duration = Duration::from_millis(50);
/// The same after a record that could not be taken, since it would only be sent again.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

pub struct Node {
    pub machine: Replication,
    pub store: Store,
    pub events: EventLog,
    inbox: mpsc::Receiver<Input>,
    upstream: Option<Link<Up>>,
    /// Each with the number of its connection: a follower's new one can come before its old one has ended.
    followers: Vec<Option<(u64, Link<Down>)>>,
}

pub enum Input {
    Dialled(Link<Up>),
    FromUpstream(Heard<Down>),
    Accepted { follower: usize, connection: u64, link: Link<Down> },
    FromFollower { follower: usize, connection: u64, heard: Heard<Up> },
    Timer,
}

pub fn core_of(plan: &Plan) -> Option<NodeId> {
    plan.each_node().find(|(_, node)| node.role == Role::Core).map(|(id, _)| id)
}

impl Node {
    /// Opens the log of the core, a PoP's router or a server, and starts to look for its neighbours.
    pub fn start(lab: &Lab, id: NodeId) -> Result<Self> {
        let (plan, name) = (&lab.plan, &lab.plan[id].name);
        let (upstream, followers): (_, Vec<(NodeId, &[NodeId])>) = match plan.pop_of(id) {
            None => (None, plan.pops.iter().map(|pop| (pop.router, &pop.servers[..])).collect()),
            Some(pop) if pop.router != id => (Some(pop.router), Vec::new()),
            Some(pop) => (core_of(plan), pop.servers.iter().map(|id| (*id, std::slice::from_ref(id))).collect()),
        };
        let events = EventLog::open(&lab.state, name)?;
        let (store, damaged) = Store::open(&Store::file(&lab.state, name))?;
        if damaged > 0 {
            let repair = What::LogRepaired { bytes: damaged, version: store.head().version.0 };
            tracing::warn!("the log of deployments was torn or damaged: {}", repair.detail());
            events.record(repair);
        }

        let protocol = Protocol { name: PROTOCOL, heartbeat: HEARTBEAT * plan.slowdown() };
        let endpoint = Endpoint::bind(address(plan, id)?, &Identity::load(&lab.state, name)?, protocol)?;
        let (sender, inbox) = mpsc::channel(2);
        if let Some(upstream) = upstream {
            tokio::spawn(follow(
                endpoint.clone(),
                plan[upstream].name.clone(),
                address(plan, upstream)?,
                sender.clone(),
            ));
        }
        tokio::spawn(lead(endpoint, followers.iter().map(|&(id, _)| plan[id].name.clone()).collect(), sender));

        let names = |servers: &[NodeId]| servers.iter().map(|&server| plan[server].name.clone()).collect();
        let machine = Replication::new(
            store.headers(),
            plan[id].role == Role::Core,
            followers.iter().map(|(_, servers)| names(servers)).collect(),
            // All the servers of a large lab take a change at once, and so each is slower to answer.
            PROBE_INTERVAL * plan.slowdown().div_ceil(2),
            Timestamp::now(),
        );
        Ok(Self { machine, store, events, inbox, upstream: None, followers: followers.iter().map(|_| None).collect() })
    }

    /// Waits for something to [`Node::take`]. It can be cancelled.
    pub async fn next(&mut self) -> Input {
        let deadline = self.machine.deadline();
        tokio::select! {
            Some(input) = self.inbox.recv() => input,
            () = sleep(deadline.map_or(Duration::MAX, |at| at.since(Timestamp::now()))) => Input::Timer,
        }
    }

    pub async fn take(&mut self, input: Input) -> io::Result<()> {
        let event = match input {
            Input::Dialled(link) => {
                self.upstream = Some(link);
                self.events.record(What::LogAttached);
                Event::Attached
            }
            Input::FromUpstream(_) if self.upstream.is_none() => return Ok(()),
            Input::FromUpstream(None) => self.detach("the connection ended"),
            Input::FromUpstream(Some((Down::Goal(goal), _))) => Event::Goal(goal),
            Input::FromUpstream(Some((Down::Rewind, _))) => Event::Rewind,
            Input::FromUpstream(Some((Down::Record, bytes))) => {
                Record::parse(bytes).map_or_else(|| self.detach("a record came damaged"), Event::Record)
            }
            Input::Accepted { follower, connection, link } => {
                self.followers[follower] = Some((connection, link));
                Event::Left(follower)
            }
            Input::FromFollower { follower, connection, heard } => match (&self.followers[follower], heard) {
                (Some((newest, _)), Some((message, _))) if *newest == connection => Event::Follower(follower, message),
                (Some((newest, _)), None) if *newest == connection => {
                    self.followers[follower] = None;
                    Event::Left(follower)
                }
                _ => return Ok(()),
            },
            Input::Timer => Event::Timer,
        };
        self.handle(event).await
    }

    /// Tells the machine, and does what it says.
    pub async fn handle(&mut self, event: Event) -> io::Result<()> {
        let now = Timestamp::now();
        if self.machine.deadline().is_some_and(|at| at <= now) {
            for (id, follower) in self.followers.iter_mut().enumerate() {
                if let Some(rtt) = follower.as_mut().and_then(|(_, link)| link.sign_of_life()) {
                    self.machine.heard(id, rtt);
                }
            }
        }
        let mut actions = VecDeque::from(self.machine.handle(event, now));
        while let Some(action) = actions.pop_front() {
            if let Some(outcome) = self.carry_out(action).await? {
                actions.extend(self.machine.handle(outcome, Timestamp::now()));
            }
        }
        Ok(())
    }

    async fn carry_out(&mut self, action: Action) -> io::Result<Option<Event>> {
        match action {
            Action::Append(record) => {
                let header = record.header();
                return Ok(Some(match self.store.append(record, Flush::Soon).await {
                    Ok(()) => {
                        self.events.record(What::Replicated { version: self.store.head().version.0 });
                        Event::Stored(header)
                    }
                    Err(error) => self.detach(&error.to_string()),
                }));
            }
            Action::Detach => return Ok(Some(self.detach("a record came out of order"))),
            Action::Clear => {
                self.events.record(What::LogRewound);
                self.store.clear()?;
            }
            Action::TellUpstream(message) => _ = self.upstream.as_ref().map(|link| link.send(message, None)),
            Action::Tell(id, message) => self.followers[id].iter().for_each(|(_, link)| link.send(message, None)),
            Action::Ship(id, version) => {
                self.followers[id]
                    .iter()
                    .for_each(|(_, link)| link.send(Down::Record, Some(self.store.record(version))));
            }
            Action::Dismiss(id) => self.followers[id] = None,
        }
        Ok(None)
    }

    fn detach(&mut self, why: &str) -> Event {
        self.upstream = None;
        tracing::info!("no deployments can come for now: {why}");
        self.events.record(What::LogDetached { reason: why.into() });
        Event::Detached
    }
}

fn address(plan: &Plan, node: NodeId) -> io::Result<SocketAddr> {
    Ok((plan[node].addresses.ok_or(io::ErrorKind::AddrNotAvailable)?.v4, PORT).into())
}

/// Keeps a link to the upstream.
async fn follow(endpoint: Endpoint, upstream: Name, address: SocketAddr, inbox: mpsc::Sender<Input>) {
    loop {
        let connection = endpoint.dial(&upstream, address).await;
        if let Ok(stream) = connection.open_bi().await {
            let (link, carrier) = Link::new(connection);
            if inbox.send(Input::Dialled(link)).await.is_err() {
                return;
            }
            if carrier.run(stream, record::MAX_SIZE, &inbox, Input::FromUpstream).await == Ending::Dropped {
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
        sleep(REDIAL_PAUSE).await;
    }
}

/// Takes the calls of `followers`, and of no other node.
async fn lead(endpoint: Endpoint, followers: Arc<[Name]>, inbox: mpsc::Sender<Input>) {
    for connection in 0.. {
        let Some(handshake) = endpoint.accept().await else { return };
        let (followers, inbox) = (followers.clone(), inbox.clone());
        tokio::spawn(async move {
            let (caller, quic) = handshake.await?;
            let follower = followers.iter().position(|name| *name == caller)?;
            let stream = quic.accept_bi().await.ok()?;
            let (link, carrier) = Link::new(quic);
            inbox.send(Input::Accepted { follower, connection, link }).await.ok()?;
            Some(carrier.run(stream, 0, &inbox, |heard| Input::FromFollower { follower, connection, heard }).await)
        });
    }
}
