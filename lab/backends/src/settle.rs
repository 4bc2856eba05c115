//! Waiting for a lab to converge. It asks the lab and not the model, so the two can check each other.

mod excuses;

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use edge_deployments::client;
use edgelab_base::MachineLoad;
use edgelab_control::Lab;
use edgelab_control::daemons::has_bird_3;
use edgelab_control::message::{AgentRequest, ConductorRequest, InitRequest, WireRequest};
use edgelab_control::postgres::{DatabaseRequest, DatabaseStatus};
use edgelab_state::log;
use edgelab_topology::plan::{Daemon, NodeId, Role, Segment};
use futures::{StreamExt, stream};

use self::excuses::Excuses;
use crate::data::BadData;
use crate::state;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const PAUSE_PER_NODE: Duration = Duration::from_millis(6);
/// How many nodes are asked at once.
const FAN_OUT: usize = 16;
/// How long a lab may go without getting any nearer.
const PATIENCE: Duration = Duration::from_secs(30);
const PATIENCE_PER_NODE: Duration = Duration::from_millis(100);
/// How long a converged lab is given to open the links of its log of deployments.
const PATIENCE_FOR_LOG: Duration = Duration::from_secs(2);
/// FRR gathers news for 50 ms before it chooses, and for 10 ms more before it tells Linux. This leaves a margin.
const FRR_HESITATION: Duration = Duration::from_millis(200);
/// A table of BIRD 3's gathers changes for up to this long before it exports them.
const BIRD_3_HESITATION: Duration = Duration::from_millis(100);
const LOG_LINES: usize = 15;
const SEED: &str = "its seed to be run";

enum Standing {
    /// With its count of route changes.
    Ready(u64),
    Waiting(String),
    Failed(String),
    Refused(BadData),
}

/// Waits for a new lab to converge. A process that ends on the way is an error.
/// `progress` is told how many nodes are ready.
pub async fn start(lab: &Lab, progress: impl Fn(usize)) -> Result<()> {
    converge(lab, true, &Excuses::default(), progress).await?;
    // The start itself has run up penalties, and sent all demand to the first PoP that was up.
    let remembers = lab.plan.transits.iter().any(|it| it.damping.is_some()) || lab.plan.reacts_to_overload();
    if remembers { settle(lab).await } else { Ok(()) }
}

/// Waits until every BGP and BFD session is up, every server announces, every steering table has
/// settled and no route changes. Restore all faults first. Flap damping then has no penalty against any route,
/// and no PoP is shedding load.
pub async fn settle(lab: &Lab) -> Result<()> {
    set_reflexes(lab, false).await?;
    converge(lab, false, &Excuses::default(), |_| {}).await?;
    set_reflexes(lab, true).await
}

/// Switches what routers do of their own accord: flap damping, and shedding load. Either forgets all while it is off.
async fn set_reflexes(lab: &Lab, is_on: bool) -> Result<()> {
    let damping = lab.plan.transits.iter().filter(|transit| transit.damping.is_some()).flat_map(|it| &it.routers);
    let shedding = lab.plan.pops.iter().filter(|pop| pop.capacity.overload.is_some());
    let requests = damping.map(|&router| (router, InitRequest::Damp(is_on)));
    for (router, request) in requests.chain(shedding.map(|pop| (pop.router, InitRequest::Govern(is_on)))) {
        // A daemon that has just been restored may not answer yet.
        let deadline = Instant::now() + PATIENCE;
        while let Err(error) = lab.call(router, request.clone()).await {
            ensure!(Instant::now() < deadline, "cannot make {} forget the past: {error}", lab.plan[router].name);
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
    Ok(())
}

/// The same, but for what the faults in force hold down.
pub async fn settle_under_faults(lab: &Lab) -> Result<()> {
    converge(lab, false, &Excuses::of(&lab.plan, &edgelab_control::fault::in_force(&lab.state)?), |_| {}).await
}

async fn converge(lab: &Lab, starting: bool, excuses: &Excuses, progress: impl Fn(usize)) -> Result<()> {
    let is_awaited = |id: &NodeId| !lab.plan.is_guest(*id) && !excuses.nodes.contains(id);
    let everyone: Vec<NodeId> = lab.plan.each_node().map(|(id, _)| id).filter(is_awaited).collect();
    let mut to_ask = everyone.clone();
    let (mut last_count, mut counted_at) = (None, Instant::now());
    let held = longest_hold(lab);
    let silence = longest_flight(lab) + held + excuses.igp_hold;
    // An update can be held at every transit on its way.
    let patience =
        PATIENCE + PATIENCE_PER_NODE * everyone.len() as u32 + held * 2 * (lab.plan.transits.len() as u32 + 1);
    let (mut fewest_waiting, mut last_advance) = (usize::MAX, Instant::now());
    loop {
        if !state::is_alive(&lab.state) {
            let log = log::tail(&lab.state.path().join(state::KEEPER_LOG), LOG_LINES);
            bail!("lab `{}` stopped\n{log}", lab.plan.name);
        }
        let asked_at = Instant::now();
        let standings = stream::iter(to_ask.iter().copied())
            .map(|id| async move { (id, standing(lab, id, starting, excuses).await) });
        let (mut waiting, mut count) = (Vec::new(), 0);
        let Ok(standings) = tokio::time::timeout(patience, standings.buffered(FAN_OUT).collect::<Vec<_>>()).await
        else {
            bail!("lab `{}` did not converge: its nodes no longer answer in time{}", lab.plan.name, overload());
        };
        for (id, standing) in standings {
            match standing {
                Standing::Ready(changes) => count += if excuses.is_restless { 0 } else { changes },
                Standing::Waiting(what) => waiting.push((id, what)),
                Standing::Failed(why) => bail!("{} failed to start: {why}{}", lab.plan[id].name, log_of(lab, id)),
                Standing::Refused(why) => bail!(why),
            }
        }
        progress(everyone.len() - waiting.len());

        if waiting.len() < fewest_waiting {
            (fewest_waiting, last_advance) = (waiting.len(), Instant::now());
        } else if waiting.iter().any(|(_, what)| what == SEED) {
            // It takes as long as its author likes.
            last_advance = Instant::now();
        } else if last_advance.elapsed() > patience {
            bail!("lab `{}` did not converge: {}{}", lab.plan.name, describe(lab, &waiting), overload());
        }
        let count = (waiting.is_empty() && to_ask.len() == everyone.len()).then_some(count);
        if count.is_none() || count != last_count {
            (last_count, counted_at) = (count, Instant::now());
        } else if asked_at - counted_at >= silence {
            await_log(lab).await;
            return Ok(());
        }
        if count.is_some() {
            tokio::time::sleep(longest_flight(lab) + held.min(FRR_HESITATION)).await;
        } else if waiting.is_empty() {
            to_ask.clone_from(&everyone);
        } else {
            to_ask = waiting.into_iter().map(|(id, _)| id).collect();
            // Asking takes CPU that a large lab needs for converging.
            tokio::time::sleep(POLL_INTERVAL.max(PAUSE_PER_NODE * to_ask.len() as u32)).await;
        }
    }
}

/// So that the next deployment finds its connections open. It is no failure if they never are: a topology
/// can leave a PoP without a route to the core.
async fn await_log(lab: &Lab) {
    let deadline = Instant::now() + PATIENCE_FOR_LOG * lab.plan.slowdown();
    while client::stragglers(lab).await.is_ok_and(|servers| !servers.is_empty()) && Instant::now() < deadline {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// Longer than any BGP update is under way: if no router hears one for this long, none is coming.
fn longest_flight(lab: &Lab) -> Duration {
    let delays = lab.plan.segments.iter().map(Segment::longest_rtt);
    delays.max().unwrap_or_default() + POLL_INTERVAL
}

/// How long a router may sit on an update. After that much silence every MRAI has also run out, so the next
/// fault meets the same timers each time.
fn longest_hold(lab: &Lab) -> Duration {
    let holds = lab.plan.transits.iter().map(|transit| match transit.daemon {
        Daemon::Bird => Duration::ZERO,
        Daemon::Frr { mrai } => mrai + FRR_HESITATION,
    });
    // A route can pass through two tables of one router.
    let of_bird = has_bird_3().then_some(2 * BIRD_3_HESITATION);
    holds.chain(of_bird).max().unwrap_or_default()
}

async fn standing(lab: &Lab, id: NodeId, starting: bool, excuses: &Excuses) -> Standing {
    let waiting = |what: &str| Standing::Waiting(what.to_owned());
    let Ok(init) = lab.call(id, InitRequest::Routing).await else { return waiting("its init") };
    match init.failure {
        Some(why) if starting => return Standing::Failed(why),
        _ if !init.started => return waiting("its links, or its turn to start"),
        _ => {}
    }
    let mut routing = init.routing.unwrap_or_default();
    routing.down.retain(|down| !excuses.cover(id, down));
    if !routing.down.is_empty() {
        return waiting(&routing.down.join(", "));
    }
    let lacks = match lab.plan[id].role {
        Role::Wire => lab.call(id, WireRequest::Status).await.err().map(|_| "the wire"),
        Role::PopRouter { .. } => match lab.call(id, ConductorRequest::Status).await {
            Ok(conductor) => (!conductor.settled).then_some("its steering table to settle"),
            Err(_) => Some("its conductor"),
        },
        Role::Server { .. } => match lab.call(id, AgentRequest::Status).await {
            Ok(agent) if !agent.healthy => Some("its service to get healthy"),
            Ok(agent) if agent.table.is_none() => Some("a steering table"),
            Ok(agent) => (!agent.announcing).then_some("its routes to be announced"),
            Err(_) => Some("its agent"),
        },
        Role::Origin { postgres: Some(_), .. } => match lab.call(id, DatabaseRequest::Status).await {
            Ok(DatabaseStatus::Ready) => None,
            Ok(DatabaseStatus::Seeding) => Some(SEED),
            Ok(DatabaseStatus::Refused(why)) => return Standing::Refused(BadData(why)),
            Ok(DatabaseStatus::Starting | DatabaseStatus::Halted(_)) | Err(_) => Some("PostgreSQL"),
        },
        _ => None,
    };
    lacks.map_or(Standing::Ready(routing.changes), waiting)
}

fn describe(lab: &Lab, waiting: &[(NodeId, String)]) -> String {
    let Some(&(first, _)) = waiting.first() else { return "its routes keep changing".into() };
    let lines = waiting.iter().take(10).map(|(id, what)| format!("\n  {} waits for {what}", lab.plan[*id].name));
    format!("{} nodes are not ready{}{}", waiting.len(), lines.collect::<String>(), log_of(lab, first))
}

fn overload() -> String {
    MachineLoad::now().ok().and_then(blame).unwrap_or_default()
}

/// The likeliest cause of no progress, if it is so.
fn blame(MachineLoad { average, cores, .. }: MachineLoad) -> Option<String> {
    const LOAD_PER_CORE: f64 = 8.0;
    (average > LOAD_PER_CORE * cores as f64).then(|| {
        format!(
            "\nThis machine is overloaded: its load is {average:.0}, on {cores} cores. \
             Stop other work, use fewer nodes, or raise `bfd.interval` and `hold_time`."
        )
    })
}

fn log_of(lab: &Lab, id: NodeId) -> String {
    let name = &lab.plan[id].name;
    format!("\nThe end of the log of {name}:\n{}", log::tail(&lab.state.log(name), LOG_LINES))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_machine_is_blamed_only_if_it_has_been_swamped_for_its_size() {
        let blame = |average, cores| blame(MachineLoad { runnable: 400, average, cores });
        assert!(blame(350.0, 2).unwrap().contains("overloaded: its load is 350, on 2 cores"));
        assert_eq!((blame(3.0, 2), blame(350.0, 64)), (None, None));
    }
}
