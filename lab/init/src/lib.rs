//! The first process of every node, on either backend.
//!
//! A backend only makes namespaces and veths. The init waits for its links, configures them, and
//! starts the node's processes, so everything above it is the same code everywhere.
//!
//! ```text
//!  init.sock ──► control ──► rtnetlink, policy ──► BIRD or FRR
//!  exec.sock ──► exec ───────┐
//!                supervisors ┴──► Reaper ◄── SIGCHLD
//!  BIRD's log, the kernel's routes ──► timeline, ticks for BIRD's OSPF
//!  the conductor's and the wire's counters ──► load ──► policy
//!  demand ──► the first prefix
//!  capture.sock ──► tap
//!  127.0.0.1:53 ──► resolver
//! ```
//!
//! All of them share one thread, but for the taps, which may block.

mod choices;
mod daemon;
mod demand;
mod exec;
mod faults;
mod filter;
mod frr;
mod igp;
mod interfaces;
mod load;
mod logs;
mod mounts;
mod offload;
mod policy;
mod reaper;
mod resolver;
mod restart;
mod revision;
mod shared;
mod stale;
mod supervisor;
mod sysctl;
mod tap;
mod ticks;
mod timeline;
mod turn;

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use edgelab_control::event::EventLog;
use edgelab_control::message::{InitRequest, InitStatus};
use edgelab_control::revision::hold_plan;
use edgelab_control::{Lab, socket};
use edgelab_state::lock;
use edgelab_topology::fault::Fault;
use edgelab_topology::plan::{NodeId, Role};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::AbortHandle;

use crate::daemon::Daemon;
use crate::faults::Faults;
use crate::policy::Policy;
use crate::shared::Init;

pub use crate::mounts::ETC_FILES;

/// Answers the requests on `init.sock`.
struct Control {
    init: Arc<Init>,
    faults: Faults,
    policy: Policy,
    /// The task that records changes of route.
    recording: Mutex<Option<AbortHandle>>,
}

/// Runs the node until it is told to end. The kernel then ends all of its other processes.
pub async fn run(lab: Lab, node: NodeId) -> Result<()> {
    // By hand, outside a node, this would rewrite the host's network.
    ensure!(std::process::id() == 1, "the init runs only as the first process of a node; use `edgelab up`");
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o077));
    // Nothing in a node gains rights from a setuid program, and no command inherits root's groups.
    nix::sys::prctl::set_no_new_privs().context("cannot renounce new privileges")?;
    nix::unistd::setgroups(&[]).context("cannot leave root's groups")?;
    // Held for life: it is how others know that the node is there.
    let alive = lab.state.append_to(&lab.state.node_lock(&lab.plan[node].name))?;
    lock::hold(&alive).context("cannot take the node's lock")?;
    let log = lab.state.append_to(&lab.state.log(&lab.plan[node].name))?;
    nix::unistd::dup2_stdout(&log)?;
    nix::unistd::dup2_stderr(&log)?;

    let init = Arc::new(Init::new(lab, node)?);
    let (faults, policy, recording) = Default::default();
    let control = Arc::new(Control { init: init.clone(), faults, policy, recording });
    let requests = socket::serve(&init.lab.state, init.name(), {
        let control = control.clone();
        move |request| control.clone().answer(request)
    });
    // A node that fails stays, so that it can say why.
    let work = async {
        if let Err(error) = work(&init, &control.policy).await {
            init.fail(format!("{error:#}"));
        }
        std::future::pending().await
    };
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        result = requests => Ok(result?),
        result = init.reaper.run() => result,
        never = work => never,
        never = logs::keep_short(&init.lab.state, init.name(), init.lab.plan.slowdown()) => match never {},
        _ = terminate.recv() => Ok(()),
    }
}

async fn work(init: &Arc<Init>, policy: &Policy) -> Result<()> {
    let plan = &init.lab.plan;
    turn::take(init).await;
    mounts::prepare_node(&init.lab.state, &plan[init.node])?;
    sysctl::apply(&plan[init.node].role, plan.edge)?;
    init.interfaces.configure(plan, init.node).await?;
    let resolver = resolver::listen().await?;
    let commands = socket::listen(&init.lab.state, init.name(), edgelab_control::exec::SOCKET)?;
    let captures = socket::listen(&init.lab.state, init.name(), edgelab_control::capture::SOCKET)?;
    for process in supervisor::processes(&init.lab, init.node)? {
        tokio::spawn(supervisor::keep_running(init.clone(), process));
    }
    init.status().started = true;
    tokio::try_join!(
        turn::give_all(init),
        resolver::serve(resolver, init),
        exec::serve(commands, init.clone()),
        tap::serve(captures),
        restart::follow(init, policy),
        igp::fall_over(init),
        frr::send_background_updates(init),
        demand::send(init),
        load::follow(init, policy),
        policy.follow(init)
    )
    .map(drop)
}

impl Control {
    async fn answer(self: Arc<Self>, request: InitRequest) -> Result<InitStatus, String> {
        let mut status = self.init.status().clone();
        self.carry_out(request, &mut status).await.map_err(|error| format!("{error:#}"))?;
        Ok(InitStatus { halted: self.init.halts.current(), ..status })
    }

    async fn carry_out(&self, request: InitRequest, status: &mut InitStatus) -> Result<()> {
        let (init, lab) = (&*self.init, self.init.current());
        let (plan, daemon) = (&lab.plan, Daemon::of(&lab, init.node));
        let asks_daemon = matches!(request, InitRequest::Routes { .. } | InitRequest::Choices { .. });
        ensure!(!(asks_daemon && init.bgp_halts.current().is_some()), restart::IS_STOPPED);
        match request {
            InitRequest::Status => {}
            InitRequest::Start => init.turn.notify_one(),
            InitRequest::Routing => {
                if let Some(daemon) = daemon.filter(|_| status.started) {
                    // So that a change that is due shows now. If the daemon is not there, the next line says so.
                    self.policy.update(init, None).await.ok();
                    let routing = status.routing.insert(daemon.routing(plan, init.node).await);
                    routing.down.extend(init.restart.is_recovering().then(|| "its graceful restart to end".into()));
                }
            }
            InitRequest::Routes { to, all } => {
                let daemon = daemon.context("it runs no BIRD: it has one link, and a default route over it")?;
                status.routes = Some(daemon.routes(to, all).await?);
            }
            InitRequest::Choices { to } => {
                status.choices = daemon.context("it speaks no BGP")?.choices(plan, init.node, to).await?;
            }
            InitRequest::Filter(edit) => status.filter = Some(self.policy.edit(init, edit).await?),
            InitRequest::Weigh { server, weight } => self.policy.weigh(init, server, weight).await?,
            InitRequest::Inject { fault, at } => {
                ensure!(plan[init.node].role == Role::Wire, "only the wire's init keeps the lab's faults");
                let _no_new_plan = hold_plan(&lab.state).await?;
                let lab = init.current();
                // Its words may have been read under an earlier Plan.
                Fault::parse(&fault.describe(&lab.plan), &lab.plan)?;
                lab.inject(&fault, at).await?;
            }
            InitRequest::ReadFaults => self.faults.read(init, &self.policy).await?,
            InitRequest::ReadPlan => {
                revision::read_plan(init, &self.faults, &self.policy).await?;
                self.record_routes(false)?;
            }
            InitRequest::NextHop(to) => status.next_hop = timeline::next_hop(plan, init.node, to).await?,
            InitRequest::Damp(is_on) => frr::Frr::new(&lab, init.node).damp(is_on).await?,
            InitRequest::Govern(is_on) => {
                init.load.govern(is_on);
                // A daemon that is not there yet starts with its usual announcements.
                self.policy.update(init, None).await.ok();
            }
            InitRequest::Load { since } => status.load = init.load.since(since),
            InitRequest::RecordRoutes => self.record_routes(true)?,
        }
        Ok(())
    }

    /// Has the recording of routes `begin`, or else go on with the newest Plan's prefixes if it has begun.
    fn record_routes(&self, begin: bool) -> Result<()> {
        let (init, mut recording) = (&self.init, self.recording.lock().expect("nothing panics while it holds this"));
        if recording.is_none() == begin {
            let events = EventLog::open(&init.lab.state, init.name())?;
            let task = timeline::follow_routes(&init.current().plan, init.node, events)?;
            recording.replace(task).inspect(AbortHandle::abort);
        }
        Ok(())
    }
}
