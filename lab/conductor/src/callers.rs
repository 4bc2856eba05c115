//! Requests from the control socket, on their way to the task that holds the conductor.

use std::time::{Duration, Instant};

use edgelab_control::message::ConductorRequest;
use edgelab_control::socket::Outcome;
use edgelab_control::steering::ServerIndex;
use tokio::sync::{mpsc, oneshot};

/// How long a server has to report its counters, before its last report stands in.
const PATIENCE: Duration = Duration::from_secs(1);

type Caller = oneshot::Sender<Outcome<ConductorRequest>>;
pub type Call = (ConductorRequest, Caller);

pub async fn put_through(request: ConductorRequest, calls: mpsc::UnboundedSender<Call>) -> Outcome<ConductorRequest> {
    let (caller, reply) = oneshot::channel();
    calls.send((request, caller)).ok();
    reply.await.unwrap_or_else(|_| Err("the conductor is stopping".into()))
}

/// The callers that wait for servers' counters.
#[derive(Default)]
pub struct Counting(Vec<Waiter>);

struct Waiter {
    call: Call,
    /// For each server, whether its report is still to come.
    awaited: Vec<bool>,
    since: Instant,
}

impl Counting {
    pub fn start(&mut self, call: Call, awaited: Vec<bool>) {
        self.0.push(Waiter { call, awaited, since: Instant::now() });
    }

    pub fn heard(&mut self, server: ServerIndex) {
        self.0.iter_mut().for_each(|waiter| waiter.awaited[usize::from(server.0)] = false);
    }

    pub fn is_waiting(&self) -> bool {
        !self.0.is_empty()
    }

    /// Takes out those that can now be answered.
    pub fn finished(&mut self) -> impl Iterator<Item = Call> {
        let is_due = |waiter: &mut Waiter| !waiter.awaited.contains(&true) || waiter.since.elapsed() >= PATIENCE;
        self.0.extract_if(.., is_due).map(|waiter| waiter.call)
    }
}
