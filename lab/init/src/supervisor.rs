//! Which processes each kind of node runs, and keeping them running.

use std::io::PipeReader;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use edge_bird::Bird;
use edgelab_control::Lab;
use edgelab_control::event::{EventLog, What};
use edgelab_control::message::WireRequest;
use edgelab_topology::fault::Halt;
use edgelab_topology::plan::{Daemon, NodeId, Role};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::sync::{mpsc, oneshot, watch};

use crate::frr::{self, Frr};
use crate::reaper::Exit;
use crate::shared::{Halts, Init};
use crate::timeline::{self, Neighbours};
use crate::{igp, ticks};

/// The least time between two starts of one process.
const RESTART_INTERVAL: Duration = Duration::from_secs(1);

pub struct Process {
    name: &'static str,
    command: Command,
    /// What starts it after a graceful restart, if that differs.
    recovery: Option<Command>,
    /// How many OSPF adjacencies it should have and the news of them, if it is a BIRD with any.
    ospf: Option<(usize, mpsc::UnboundedReceiver<ticks::News>)>,
    /// What it prints, if it is one of FRR's daemons.
    frr_log: Option<PipeReader>,
}

pub fn processes(lab: &Lab, id: NodeId) -> Result<Vec<Process>> {
    let node = &lab.plan[id];
    let edgelab = std::env::current_exe().context("cannot find this program's own file")?;
    let ours = |name, program: &str, role: &str| {
        let mut command = Command::new(edgelab.with_file_name(program));
        command.arg(role).arg("--state").arg(lab.state.path()).args(["--node", &node.name]);
        Process { name, command, ospf: None, recovery: None, frr_log: None }
    };
    let mut processes = match node.role {
        // The agent starts the server's BIRD.
        Role::Server { .. } => return Ok(vec![ours("the agent", "edgelab", "agent")]),
        Role::Origin { postgres: Some(_), .. } => vec![ours("edge-node", "edge-node", "database")],
        Role::Origin { .. } => vec![ours("edge-node", "edge-node", "origin")],
        Role::Core => vec![ours("edge-node", "edge-node", "core")],
        Role::PopRouter { .. } => vec![ours("the conductor", "edgelab", "conductor")],
        Role::Wire => vec![ours("the wire", "edgelab", "wire")],
        Role::Client | Role::TransitRouter { .. } | Role::RouteServer { .. } | Role::Guest(_) => Vec::new(),
    };
    let speaks_bgp = lab.plan.sessions_of(id).next().is_some();
    if speaks_bgp && lab.plan.daemon(id) != Daemon::Bird {
        for (name, mut command) in Frr::new(lab, id).prepare()? {
            let (output, input) = std::io::pipe().context("cannot make a pipe for FRR's log")?;
            command.stdout(input);
            processes.push(Process { name, command, ospf: None, recovery: None, frr_log: Some(output) });
        }
    } else if speaks_bgp {
        let (output, input) = std::io::pipe().context("cannot make a pipe for BIRD's log")?;
        let (bird, events) = (Bird::new(lab.state.node(&node.name)), EventLog::open(&lab.state, &node.name)?);
        let (mut command, mut recovery) = (bird.daemon(), bird.recovering_daemon());
        recovery.stderr(input.try_clone().context("cannot share the pipe for BIRD's log")?).process_group(0);
        let (ospf, news) = mpsc::unbounded_channel();
        let links = lab.plan.sessions_of(id).filter(|session| lab.plan.joins_sites(session)).count();
        if links > 0 {
            // The config's comment on OSPF says why.
            command.arg("-R");
        }
        tokio::spawn(timeline::follow_bird(output, Neighbours::of(&lab.plan, id), events, bird, ospf));
        command.stderr(input);
        let ospf = (links > 0).then_some((links * igp::FAMILIES.len(), news));
        processes.push(Process { name: "bird", command, ospf, recovery: Some(recovery), frr_log: None });
    }
    Ok(processes)
}

pub async fn keep_running(init: Arc<Init>, Process { name, mut command, mut recovery, ospf, frr_log }: Process) {
    if let Some((adjacencies, news)) = ospf {
        let bird = Bird::new(init.lab.state.node(init.name()));
        tokio::spawn(ticks::give(bird, adjacencies, news, init.restart.recovery()));
    }
    await_wire(&init).await;
    if let Some(output) = frr_log {
        tokio::spawn(frr::follow(output, init.clone()));
        Frr::new(&init.lab, init.node).await_turn(name).await;
    }
    command.stdin(Stdio::null()).process_group(0);
    let halts = init.halts_of(name);
    let mut wanted = halts.wanted.subscribe();
    loop {
        let restart_at = Instant::now() + RESTART_INTERVAL;
        let command = recovery.as_mut().filter(|_| init.restart.is_recovering()).unwrap_or(&mut command);
        match init.reaper.watch(|| command.spawn()) {
            Err(error) => init.fail(format!("cannot start {}: {error}", command.get_program().display())),
            Ok((group, exit)) => match attend(halts, group, exit, &mut wanted).await {
                None => {}
                Some(exit) => report_end(&init, name, exit),
            },
        }
        // Nothing runs now, so a halt only has to hold the restart back.
        loop {
            let halt = *wanted.borrow_and_update();
            halts.done.send_replace(halt);
            tokio::select! {
                () = tokio::time::sleep_until(restart_at.into()), if halt.is_none() => break,
                _ = wanted.changed() => {}
            }
        }
    }
}

/// On a router that speaks OSPF. If its first hello is lost, its adjacencies come up a second later.
async fn await_wire(init: &Init) {
    const PATIENCE: Duration = Duration::from_secs(10);
    let plan = &init.lab.plan;
    let speaks_ospf = plan.sessions_of(init.node).any(|session| plan.joins_sites(session));
    let Some(wire) = plan.find_node("wire").filter(|_| speaks_ospf) else { return };
    _ = tokio::time::timeout(PATIENCE, crate::turn::insist(&init.lab, wire, WireRequest::Status)).await;
}

/// For an end that no fault asked for. The event makes a trial that is under way disturbed.
fn report_end(init: &Init, name: &str, exit: Exit) {
    match EventLog::open(&init.lab.state, init.name()) {
        Ok(events) => events.record(What::Restart { cause: format!("{name} {exit}") }),
        Err(error) => tracing::error!("cannot record the end of {name}: {error}"),
    }
    match exit {
        Exit::Status(0) => tracing::info!("{name} ended, and starts again"),
        _ => init.fail(format!("{name} {exit}")),
    }
}

/// Carries out halts until the process ends. Returns how it ended, unless a halt ended it.
async fn attend(
    halts: &Halts,
    group: Pid,
    mut exit: oneshot::Receiver<Exit>,
    wanted: &mut watch::Receiver<Option<Halt>>,
) -> Option<Exit> {
    loop {
        tokio::select! {
            exit = &mut exit => {
                // Its children go with it. The agent's BIRD is one, so a dead agent is a dead route.
                killpg(group, Signal::SIGKILL).ok();
                return exit.ok().filter(|_| halts.current() != Some(Halt::Crash));
            }
            _ = wanted.changed() => {}
        }
        let halt = *wanted.borrow_and_update();
        let signal = match halt {
            Some(Halt::Crash) => Signal::SIGKILL,
            Some(Halt::Freeze) => Signal::SIGSTOP,
            None => Signal::SIGCONT,
        };
        killpg(group, signal).ok();
        if halt == Some(Halt::Crash) {
            exit.await.ok();
            return None;
        }
        halts.done.send_replace(halt);
    }
}
