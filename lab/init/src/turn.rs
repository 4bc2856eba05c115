//! The servers of a large lab start in turns. If hundreds started at once, none would get the CPU to finish, and the
//! routers' sessions would fall on their timers. A turn ends when its server is up, so a slower machine takes longer
//! in proportion.

use std::time::Duration;

use anyhow::{Context, Result};
use edgelab_control::Lab;
use edgelab_control::message::AgentRequest;
use edgelab_state::lock;
use edgelab_topology::plan::{NodeId, Role};
use tokio::time::{sleep, timeout};

/// So many start with no turn.
const AT_ONCE: usize = 16;
/// A start also waits, for the kernel and for its health checks, so one to a core would leave the cores idle.
const QUEUES_PER_CORE: usize = 4;
/// A server that never gets healthy must not hold up the rest.
const LONGEST_TURN: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Returns when `node` may start its processes.
pub async fn take(lab: &Lab, node: NodeId) -> Result<()> {
    let mut servers = lab.plan.each_node().filter(|(_, it)| matches!(it.role, Role::Server { .. }));
    let Some(place @ AT_ONCE..) = servers.position(|(id, _)| id == node) else { return Ok(()) };
    let queues = QUEUES_PER_CORE * std::thread::available_parallelism().map_or(1, usize::from);
    let queue = lab.state.append_to(&lab.state.path().join(format!("turn-{}", place % queues)))?;
    let waiting = tokio::task::spawn_blocking(move || lock::wait_for(&queue).map(|()| queue));
    let turn = waiting.await?.context("cannot wait for a turn to start")?;
    // A user's own service can take any time, and it is not for the lab to say that it needs the CPU.
    let awaits_health = lab.plan.commands().next().is_none();
    let (state, name) = (lab.state.clone(), lab.plan[node].name.clone());
    let is_up = async move {
        let status = || edgelab_control::socket::call(&state, &name, &AgentRequest::Status);
        while !status().await.is_ok_and(|agent| agent.healthy || !awaits_health) {
            sleep(POLL_INTERVAL).await;
        }
    };
    tokio::spawn(async move {
        timeout(LONGEST_TURN, is_up).await.ok();
        drop(turn);
    });
    Ok(())
}
