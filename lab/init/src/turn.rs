//! The nodes of a large lab start in turns, which the wire's init gives out.
//!
//! If hundreds started at once, sessions and health checks would fall on their timers. That makes more work, and the
//! lab would never recover. So a turn is given only while few threads wait for a core, and a slower machine takes
//! longer in proportion.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use edgelab_base::MachineLoad;
use edgelab_control::Lab;
use edgelab_control::message::{InitRequest, WireRequest};
use edgelab_control::socket::Request;
use edgelab_topology::Plan;
use edgelab_topology::plan::{NodeId, Role};
use tokio::time::sleep;

use crate::shared::Init;

/// In a lab with no more nodes than this, all start at once.
const AT_ONCE: usize = 48;
/// Enough to keep a core busy, and few enough that each runs within milliseconds.
const THREADS_PER_CORE: usize = 8;
/// A machine that is full of other work must not hold the lab back for ever.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

fn has_turns(plan: &Plan) -> bool {
    plan.nodes.len() > AT_ONCE
}

/// Returns when the node may start.
pub async fn take(init: &Init) {
    if has_turns(&init.lab.plan) && init.lab.plan[init.node].role != Role::Wire {
        init.turn.notified().await;
    }
}

pub async fn give_all(init: &Init) -> Result<()> {
    let lab = &*init.lab;
    if !has_turns(&lab.plan) || lab.plan[init.node].role != Role::Wire {
        return Ok(());
    }
    insist(lab, init.node, WireRequest::Status).await;
    let (mut waiting, mut last_given) = (order(&lab.plan).peekable(), Instant::now());
    while waiting.peek().is_some() {
        let MachineLoad { runnable, cores, .. } = MachineLoad::now().context("cannot read the machine's load")?;
        // A start is soon two threads.
        let room = (THREADS_PER_CORE * cores).saturating_sub(runnable) / 2;
        for node in waiting.by_ref().take(room.max(usize::from(last_given.elapsed() > LONGEST_WAIT))) {
            insist(lab, node, InitRequest::Start).await;
            last_given = Instant::now();
        }
        sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

/// Each PoP whole, so that none of its processes spends time in waiting for another. The Internet comes last: its
/// sessions then cost nothing meanwhile, and it tells of all PoPs in a few large updates.
fn order(plan: &Plan) -> impl Iterator<Item = NodeId> {
    let is_outside = |id: &NodeId| plan.pop_of(*id).is_none() && plan[*id].role != Role::Wire && !plan.is_guest(*id);
    let pops = plan.pops.iter().flat_map(|pop| [pop.router].into_iter().chain(pop.servers.iter().copied()));
    pops.chain(plan.each_node().map(|(id, _)| id).filter(is_outside))
}

/// Asks until the process is there to answer. `up` reports one that never is.
pub async fn insist(lab: &Lab, node: NodeId, request: impl Request + Clone) {
    while lab.call(node, request.clone()).await.is_err() {
        sleep(POLL_INTERVAL * lab.plan.slowdown()).await;
    }
}
