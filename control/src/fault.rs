//! A lab's faults. The wire's init keeps the [`FaultState`] in a file, and tells each process whose part has changed.
//! That process reads the file, as it also does when it starts. So no restart and no race can lose a fault.
//! A process that could not be told is noted in a second file, and is told again by the next `restore`.
//!
//! ```text
//!  Lab::apply ──► the wire's init ──► faults.json, the journal
//!                        └──► the wire and routers ──► hosts' inits ──► agents and databases
//! ```

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use edgelab_base::Timestamp;
use edgelab_state::{StateDir, data};
use edgelab_topology::Plan;
use edgelab_topology::changes::whole_as;
use edgelab_topology::demand::Strain;
use edgelab_topology::fault::{Effect, Fault, FaultState};
use edgelab_topology::plan::{NodeId, Pop, Role};
use futures::future::join_all;
use serde::{Deserialize, Serialize};

use crate::message::{AgentRequest, InitRequest, WireRequest, WireStatus};
use crate::mitigation::Tree;
use crate::postgres::DatabaseRequest;
use crate::socket::Request;
use crate::{Error, Lab, Result, journal, socket};

/// How often, and how many times, a process that is starting again is asked whether it is back.
const RETRY_PAUSE: Duration = Duration::from_millis(20);
const RETRIES: usize = 1000;

/// It is there once a lab has had a fault.
pub fn file(state: &StateDir) -> PathBuf {
    state.path().join("faults.json")
}

pub fn in_force(state: &StateDir) -> Result<FaultState> {
    read_if_there(state, &file(state))
}

fn untold_file(state: &StateDir) -> PathBuf {
    state.path().join("faults-untold.json")
}

/// The processes that have not yet confirmed a change to their part of the faults.
pub fn untold(state: &StateDir) -> Result<BTreeSet<Process>> {
    read_if_there(state, &untold_file(state))
}

fn read_if_there<T: Default + serde::de::DeserializeOwned>(state: &StateDir, path: &Path) -> Result<T> {
    if path.exists() { Ok(state.read(path)?) } else { Ok(T::default()) }
}

/// A process that carries out effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Process {
    Wire,
    Init(NodeId),
    /// What a node's init runs on a server, the core or a database.
    Main(NodeId),
}

/// The order in which processes are told. A host that loses power is cut off before its programs can say goodbye, and
/// a program can answer only once its init has let it run.
#[derive(PartialEq)]
enum Stage {
    Network,
    Hosts,
    Programs,
}

impl Process {
    pub fn node(self, plan: &Plan) -> NodeId {
        match self {
            Self::Wire => plan.find_node("wire").expect("every Plan has a wire"),
            Self::Init(node) | Self::Main(node) => node,
        }
    }

    fn stage(self, plan: &Plan) -> Stage {
        match self {
            Self::Init(node) if matches!(plan[node].role, Role::Server { .. } | Role::Core) => Stage::Hosts,
            Self::Wire | Self::Init(_) => Stage::Network,
            Self::Main(_) => Stage::Programs,
        }
    }
}

/// Those that must hear when an effect begins or ends.
pub fn concerned(plan: &Plan, effect: &Effect) -> Vec<Process> {
    let inits =
        |nodes: Vec<NodeId>| nodes.into_iter().filter(|&node| !plan.is_guest(node)).map(Process::Init).collect();
    let agents = |pop: &Pop| pop.servers.clone().into_iter().map(Process::Main);
    match *effect {
        Effect::Break(..) | Effect::Delay(..) | Effect::Loss(..) => vec![Process::Wire],
        Effect::Unplug(server) => inits(plan.pop_of(server).map(|pop| pop.router).into_iter().collect()),
        Effect::Halt(host, _) => vec![Process::Init(host), Process::Main(host)],
        Effect::Duty(server, _) | Effect::FailCheck(server, _) => vec![Process::Main(server)],
        Effect::FailService(server, _) => vec![Process::Init(server)],
        Effect::StopRouting(server, _) if matches!(plan[server].role, Role::Server { .. }) => {
            vec![Process::Main(server)]
        }
        Effect::StopRouting(router, _) => inits(vec![router]),
        Effect::Isolate(router) => inits(plan.find_node("core").into_iter().chain([router]).collect()),
        Effect::Prepend(router, _) | Effect::BackboneLocalPref(router, _) => inits(vec![router]),
        Effect::Shut((router, _)) | Effect::Graceful((router, _)) | Effect::LocalPref((router, _), _) => {
            inits(vec![router])
        }
        Effect::Tag { side: (router, _), .. } => inits(vec![router]),
        Effect::Filter(router, _) => plan.pop_of(router).into_iter().flat_map(agents).collect(),
        Effect::Slow(server, _) => plan
            .pop_of(server)
            .map(|pop| Process::Init(pop.router))
            .into_iter()
            .chain([Process::Main(server)])
            .collect(),
        // It changes how many packets stand for a unit, and so every rate.
        Effect::Flood(..) => {
            let nodes = plan.clients().map(|(id, _)| id).chain(plan.pops.iter().map(|pop| pop.router));
            nodes.map(Process::Init).chain(plan.pops.iter().flat_map(agents)).chain([Process::Wire]).collect()
        }
        // Every router of a transit that hijacks a net takes it for its own.
        Effect::Offer { side: (router, _), .. } => inits(whole_as(plan, router)),
    }
}

impl Lab {
    /// Returns once the fault is in force. The network's reaction to it takes longer.
    pub async fn apply(&self, fault: &Fault) -> Result<()> {
        self.call(self.wire(), InitRequest::Inject { fault: fault.clone(), at: Timestamp::now() }).await.map(drop)
    }

    /// What the wire's init does for [`Lab::apply`]. It has one thread, so no other fault comes between reading and writing.
    pub async fn inject(&self, fault: &Fault, at: Timestamp) -> Result<()> {
        let mut faults = in_force(&self.state)?;
        let changed = faults.apply(&self.plan, fault);
        if let Some(&Effect::Filter(router, _)) = changed.last()
            && let Some(pop) = self.plan.pop_of(router)
            && let Err(too_many) = Tree::of(Strain::of(&faults).rules(pop))
        {
            return Err(Error::Refused { node: pop.name.to_string(), reason: too_many.to_string() });
        }
        let mut processes: BTreeSet<Process> = changed.iter().flat_map(|it| concerned(&self.plan, it)).collect();
        // Only a fault that undoes or repeats one tries them again, so a process that is stuck holds up no new fault.
        if fault.is_restore() || changed.is_empty() {
            processes.extend(untold(&self.state)?);
        }
        let outcome = self.carry_out(&faults, processes, || journal::record(self, at, fault)).await;
        if !changed.iter().any(Effect::is_brief) {
            return outcome;
        }
        let mut faults = in_force(&self.state)?;
        let processes = faults.end_brief().iter().flat_map(|it| concerned(&self.plan, it)).collect();
        outcome.and(self.carry_out(&faults, processes, || {}).await)
    }

    /// Stores the faults, and tells `processes`. `in_force` is called once only the programs have yet to hear.
    async fn carry_out(
        &self,
        faults: &FaultState,
        processes: BTreeSet<Process>,
        in_force: impl FnOnce(),
    ) -> Result<()> {
        self.note_untold(|untold| untold.extend(&processes))?;
        self.state.write(&file(&self.state), serde_json::to_vec(faults).expect("faults are plain data"))?;
        let tell = async |stage| {
            let own = Vec::from_iter(processes.iter().filter(|process| process.stage(&self.plan) == stage));
            let outcomes = join_all(own.iter().map(|&&process| self.tell(process))).await;
            let told = Vec::from_iter(own.into_iter().zip(&outcomes).filter(|(_, it)| it.is_ok()).map(|(it, _)| *it));
            (told, outcomes.into_iter().collect::<Result<()>>())
        };
        let (network, hosts) = (tell(Stage::Network).await, tell(Stage::Hosts).await);
        in_force();
        // A program whose init has not heard may still be halted.
        let programs = if hosts.1.is_ok() { tell(Stage::Programs).await } else { (Vec::new(), Ok(())) };
        let told = [network.0, hosts.0, programs.0].concat();
        self.note_untold(|untold| {
            // Another fault may have come and gone meanwhile.
            untold.extend(&processes);
            untold.retain(|process| !told.contains(process));
        })?;
        network.1.and(hosts.1).and(programs.1)
    }

    fn note_untold(&self, change: impl FnOnce(&mut BTreeSet<Process>)) -> Result<()> {
        let mut untold = untold(&self.state)?;
        change(&mut untold);
        Ok(self.state.write(&untold_file(&self.state), serde_json::to_vec(&untold).expect("they are plain data"))?)
    }

    async fn tell(&self, process: Process) -> Result<()> {
        match process {
            Process::Wire => self.tell_wire(WireRequest::ReadFaults).await.map(drop),
            Process::Init(node) => self.call(node, InitRequest::ReadFaults).await.map(drop),
            Process::Main(node) => match self.plan[node].role {
                Role::Origin { .. } => self.call_once_up(node, DatabaseRequest::ReadFaults).await.map(drop),
                _ if self.is_halted(node).await? => Ok(()),
                Role::Server { .. } => self.call_once_up(node, AgentRequest::ReadFaults).await.map(drop),
                // So that commands can reach the stores again.
                Role::Core if self.plan.has_workers() => {
                    let connect = || socket::connect(&self.state, &self.plan[node].name, data::SOCKET);
                    self.once_up(node, connect).await.map(drop)
                }
                _ => Ok(()),
            },
        }
    }

    fn wire(&self) -> NodeId {
        Process::Wire.node(&self.plan)
    }

    /// As [`Lab::call`], but it waits for a process that is starting again. `None` if a fault has halted the node.
    pub async fn call_once_up<R: Request + Clone>(&self, node: NodeId, request: R) -> Result<Option<R::Reply>> {
        self.once_up(node, || self.call(node, request.clone())).await
    }

    /// Calls the wire, and waits for one that is starting again.
    pub async fn tell_wire(&self, request: WireRequest) -> Result<WireStatus> {
        Ok(self.call_once_up(self.wire(), request).await?.unwrap_or_default())
    }

    async fn once_up<T, F: Future<Output = Result<T>>>(
        &self,
        node: NodeId,
        reach: impl Fn() -> F,
    ) -> Result<Option<T>> {
        for _ in 0..RETRIES {
            match reach().await {
                Err(Error::Io { action: "connect to", .. }) if self.is_halted(node).await? => return Ok(None),
                Err(Error::Io { action: "connect to", .. }) => tokio::time::sleep(RETRY_PAUSE).await,
                reply => return reply.map(Some),
            }
        }
        reach().await.map(Some)
    }

    async fn is_halted(&self, node: NodeId) -> Result<bool> {
        Ok(self.call(node, InitRequest::Status).await?.halted.is_some())
    }
}
