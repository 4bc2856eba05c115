//! The first process of every node, on either backend.
//!
//! A backend only makes namespaces and veths. The init waits for its links, configures them, and
//! starts the node's processes, so everything above it is the same code everywhere.
//!
//! ```text
//!  init.sock ──► control ──► rtnetlink, BIRD
//!  exec.sock ──► exec ───────┐
//!                supervisors ┴──► Reaper ◄── SIGCHLD
//!  BIRD's log, the kernel's routes ──► timeline
//!  capture.sock ──► tap
//!  127.0.0.1:53 ──► resolver
//! ```
//!
//! All of them share one thread, but for the taps, which may block.

mod exec;
mod interfaces;
mod mounts;
mod offload;
mod prepend;
mod reaper;
mod resolver;
mod supervisor;
mod sysctl;
mod tap;
mod timeline;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, ensure};
use edge_bird::Bird;
use edgelab_control::event::EventLog;
use edgelab_control::message::{InitRequest, InitStatus, Routing};
use edgelab_control::{Lab, socket};
use edgelab_topology::bird::protocol_name;
use edgelab_topology::plan::NodeId;
use tokio::signal::unix::{SignalKind, signal};

use crate::interfaces::Interfaces;
use crate::prepend::Prepending;
use crate::reaper::Reaper;
use crate::supervisor::Halts;

pub use crate::mounts::ETC_FILES;

/// What the init's tasks share.
struct Init {
    lab: Lab,
    node: NodeId,
    interfaces: Interfaces,
    reaper: Reaper,
    halts: Halts,
    records_routes: AtomicBool,
    prepending: Prepending,
    status: Mutex<InitStatus>,
}

/// Runs the node until it is told to end. The kernel then ends all of its other processes.
pub async fn run(lab: Lab, node: NodeId) -> Result<()> {
    // By hand, outside a node, this would rewrite the host's network.
    ensure!(std::process::id() == 1, "the init runs only as the first process of a node; use `edgelab up`");
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o077));
    // Held for life: it is how others know that the node is there.
    let folder = std::fs::File::open(lab.state.node(&lab.plan[node].name))?;
    folder.lock().context("cannot lock the node's folder")?;
    let log = lab.state.append_to(&lab.state.log(&lab.plan[node].name))?;
    nix::unistd::dup2_stdout(&log)?;
    nix::unistd::dup2_stderr(&log)?;

    let init = Arc::new(Init {
        lab,
        node,
        interfaces: Interfaces::new()?,
        reaper: Reaper::new(),
        halts: Halts::new(),
        records_routes: AtomicBool::new(false),
        prepending: Prepending::default(),
        status: Mutex::default(),
    });
    let control = socket::serve(&init.lab.state, init.name(), {
        let init = init.clone();
        move |request| init.clone().answer(request)
    });
    // A node that fails stays, so that it can say why.
    let work = async {
        if let Err(error) = init.clone().work().await {
            init.fail(format!("{error:#}"));
        }
        std::future::pending().await
    };
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        result = control => Ok(result?),
        result = init.reaper.run() => result,
        never = work => never,
        _ = terminate.recv() => Ok(()),
    }
}

impl Init {
    fn name(&self) -> &str {
        &self.lab.plan[self.node].name
    }

    fn status(&self) -> MutexGuard<'_, InitStatus> {
        self.status.lock().expect("nothing panics while it holds the status")
    }

    fn fail(&self, reason: String) {
        tracing::error!("{reason}");
        self.status().failure = Some(reason);
    }

    async fn work(self: Arc<Self>) -> Result<()> {
        let plan = &self.lab.plan;
        mounts::prepare_node(&self.lab.state, &plan[self.node])?;
        sysctl::apply(&plan[self.node].role)?;
        self.interfaces.configure(plan, self.node).await?;
        let resolver = resolver::listen().await?;
        let commands = socket::listen(&self.lab.state, self.name(), edgelab_control::exec::SOCKET)?;
        let captures = socket::listen(&self.lab.state, self.name(), edgelab_control::capture::SOCKET)?;
        tokio::time::sleep(supervisor::head_start_of_others(plan, self.node)).await;
        for process in supervisor::processes(&self.lab, self.node)? {
            tokio::spawn(supervisor::keep_running(self.clone(), process));
        }
        self.status().started = true;
        tokio::try_join!(
            resolver::serve(resolver, plan),
            exec::serve(commands, self.clone()),
            tap::serve(captures),
            self.prepending.follow(&self)
        )
        .map(drop)
    }

    async fn answer(self: Arc<Self>, request: InitRequest) -> Result<InitStatus, String> {
        let mut status = self.status().clone();
        self.carry_out(request, &mut status).await.map_err(|error| format!("{error:#}"))?;
        Ok(InitStatus { halted: self.halts.current(), ..status })
    }

    async fn carry_out(&self, request: InitRequest, status: &mut InitStatus) -> Result<()> {
        let plan = &self.lab.plan;
        let bird = plan.sessions_of(self.node).next().map(|_| Bird::new(self.lab.state.node(self.name())));
        match request {
            InitRequest::Status => {}
            InitRequest::Routing => {
                if let Some(bird) = bird {
                    // So that a change that is due shows now. If BIRD is not there, the next line says so.
                    self.prepending.update(self, None).await.ok();
                    let unreachable = |error| Routing { down: vec![format!("BIRD ({error})")], changes: 0 };
                    status.routing = Some(self.routing(&bird).await.unwrap_or_else(unreachable));
                }
            }
            InitRequest::Routes { to, all } => {
                let bird = bird.context("it runs no BIRD: it has one link, and a default route over it")?;
                let to = to.map(|address| format!(" for {address}")).unwrap_or_default();
                status.routes = Some(bird.show(&format!("route{to}{}", if all { " all" } else { "" })).await?.text());
            }
            InitRequest::Prepend(times) => self.prepending.update(self, Some(times)).await?,
            InitRequest::Halt(halt) => self.halts.set(Some(halt)).await,
            InitRequest::Block { nets, on } => self.interfaces.block(nets, on).await?,
            InitRequest::RecordRoutes => {
                if !self.records_routes.swap(true, Ordering::Relaxed) {
                    timeline::follow_routes(plan, self.node, EventLog::open(&self.lab.state, self.name())?)?;
                }
            }
            InitRequest::Resume => self.halts.set(None).await,
            InitRequest::SetPort { server, up } => {
                let lan = plan.pop_of(self.node).map(|pop| &plan[pop.lan]);
                let port =
                    lan.and_then(|lan| lan.end(server)?.port.as_ref()).context("it has no port to that server")?;
                self.interfaces.switch(&port.interface, up).await?;
            }
        }
        Ok(())
    }

    async fn routing(&self, bird: &Bird) -> Result<Routing, edge_bird::Error> {
        let protocols = bird.show("protocols all").await?;
        // A guest is set up by its user, in their own time, so the lab does not wait for it.
        let plan = &self.lab.plan;
        let ours: Vec<_> =
            plan.sessions_of(self.node).filter(|s| !s.speakers.iter().any(|s| plan.is_guest(s.node))).collect();
        let neighbours = || ours.iter().flat_map(|session| session.speakers.iter().map(|s| (session.segment, s.node)));
        let mut down = Vec::new();
        for session in protocols.sessions().into_iter().filter(|session| !session.established) {
            if neighbours().any(|(_, node)| protocol_name(plan, node) == session.name) {
                down.push(format!("BGP {}", session.name));
            }
        }
        let timers = ours.iter().filter_map(|session| session.bfd);
        if let Some(longest) = timers.map(|bfd| bfd.interval * bfd.multiplier.into()).max() {
            // BFD comes up on slow timers. Until it has changed to the real ones, a fault would be found late.
            let sessions = bird.show("bfd sessions").await?.bfd_sessions();
            let slow = sessions.iter().filter(|s| !s.up || s.timeout.as_millis() > longest.as_millis());
            let is_ours = |address: &str| {
                neighbours()
                    .filter_map(|(segment, node)| plan[segment].end(node))
                    .any(|end| end.addresses.v4.to_string() == address)
            };
            down.extend(slow.filter(|s| is_ours(&s.neighbour)).map(|s| format!("BFD to {}", s.neighbour)));
        }
        Ok(Routing { down, changes: protocols.route_changes() })
    }
}
