//! Which processes each kind of node runs, and keeping them running.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use edge_bird::Bird;
use edgelab_control::Lab;
use edgelab_topology::plan::{NodeId, Role};
use nix::sys::signal::{Signal, killpg};

use crate::Init;

/// The least time between two starts of one process.
const RESTART_INTERVAL: Duration = Duration::from_secs(1);

pub struct Process {
    name: &'static str,
    command: Command,
}

pub fn processes(lab: &Lab, id: NodeId) -> Result<Vec<Process>> {
    let node = &lab.plan[id];
    let edgelab = std::env::current_exe().context("cannot find this program's own file")?;
    let ours = |name, program: &str, role: &str| {
        let mut command = Command::new(edgelab.with_file_name(program));
        command.arg(role).arg("--state").arg(lab.state.path()).args(["--node", &node.name]);
        Process { name, command }
    };
    let mut processes = match node.role {
        // The agent starts the server's BIRD.
        Role::Server { .. } => return Ok(vec![ours("edge-node", "edge-node", "server")]),
        Role::Origin { .. } => vec![ours("edge-node", "edge-node", "origin")],
        Role::PopRouter { .. } => vec![ours("the conductor", "edgelab", "conductor")],
        Role::Wire => vec![ours("the wire", "edgelab", "wire")],
        Role::Client | Role::Core | Role::TransitRouter { .. } | Role::Guest(_) => Vec::new(),
    };
    if lab.plan.sessions_of(id).next().is_some() {
        processes.push(Process { name: "bird", command: Bird::new(lab.state.node(&node.name)).daemon() });
    }
    Ok(processes)
}

pub async fn keep_running(init: Arc<Init>, Process { name, mut command }: Process) {
    command.stdin(Stdio::null()).process_group(0);
    loop {
        let started = Instant::now();
        match init.reaper.watch(|| command.spawn()) {
            Err(error) => init.fail(format!("cannot start {}: {error}", command.get_program().display())),
            Ok((group, exit)) => {
                let Ok(exit) = exit.await else { return };
                // Its children go with it. The agent's BIRD is one, so a dead agent is a dead route.
                killpg(group, Signal::SIGKILL).ok();
                init.fail(format!("{name} {exit}"));
            }
        }
        tokio::time::sleep_until((started + RESTART_INTERVAL).into()).await;
    }
}
