//! Changing a router's policy while it runs: by a fault, by an edit, by a server's new weight, or because its PoP
//! is overloaded or has too few healthy servers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use edge_bird::Bird;
use edgelab_control::Lab;
use edgelab_control::event::{EventLog, What};
use edgelab_control::filter::{Edit, Filter};
use edgelab_model::WEAK_PREPEND;
use edgelab_topology::changes::Changes;
use edgelab_topology::plan::{NodeId, Pop, Role};
use ipnet::IpNet;
use tokio::sync::Mutex;

use crate::daemon::Daemon;
use crate::filter::{self, Settings};
use crate::restart;
use crate::shared::Init;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Policy(Mutex<State>);

#[derive(Default)]
struct State {
    by_faults: Changes,
    /// By server: the weight that the Plan had, and the one that stands in for it.
    weights: BTreeMap<NodeId, (u16, u16)>,
    /// The nets that too few of its PoP's servers announced, when that could last be told.
    weak: Vec<IpNet>,
    /// What the daemon's config says.
    applied: Settings,
    /// The Plan under which it does, unless that is the first.
    lab: Option<Arc<Lab>>,
}

impl Policy {
    /// Brings the daemon's config in line with the Plan and the servers' health, and with the faults if they have changed.
    pub async fn update(&self, init: &Init, by_faults: Option<Changes>) -> Result<()> {
        let (mut state, lab, node) = (self.0.lock().await, &init.current(), init.node);
        let Some(daemon) = Daemon::of(lab, node) else { return Ok(()) };
        let by_faults = by_faults.unwrap_or_else(|| state.by_faults.clone());
        let is_recovering = init.restart.is_recovering();
        let pop = pop_routed_by(lab, node);
        let nets = pop.map(|pop| lab.plan.nets_announced_by(pop)).unwrap_or_default();
        let weak = match pop {
            _ if is_recovering || init.bgp_halts.current().is_some() => state.weak.clone(),
            Some(pop) if pop.min_healthy > 1 => weak_nets(init, pop, &nets).await?,
            _ => Vec::new(),
        };
        let mut changes = if !weak.is_empty() && weak == nets {
            by_faults.clone().prepending(node, WEAK_PREPEND)
        } else {
            weak.iter().fold(by_faults.clone(), |changes, &net| changes.prepending_on(node, net, WEAK_PREPEND))
        };
        if let Some(pop) = pop.filter(|_| init.load.is_shedding()) {
            changes = changes.shedding(pop);
        }
        changes.is_recovering = is_recovering;
        // A new weight in the Plan is the later word.
        state.weights.retain(|&server, &mut (planned, _)| planned_weight(lab, server) == Some(planned));
        let changes = changes.weighing(state.weights.iter().map(|(&server, &(_, weight))| (server, weight)).collect());
        // A server's BIRD is its agent's.
        let is_outdated = !Arc::ptr_eq(state.lab.as_ref().unwrap_or(&init.lab), lab)
            && !matches!(lab.plan[node].role, Role::Server { .. });
        let revision = state.applied.revision + u32::from(is_outdated);
        let wanted = Settings { changes, edit: state.applied.edit.clone(), revision };
        if wanted != state.applied {
            daemon.configure(init, &state.applied, &wanted).await?;
        }
        let prepend = wanted.changes.prepend(node);
        if prepend != state.applied.changes.prepend(node) {
            EventLog::open(&lab.state, init.name())?.record(What::Prepend { times: prepend });
        }
        for net in nets {
            let times = wanted.changes.prepend_on(node, net);
            if times != state.applied.changes.prepend_on(node, net) {
                EventLog::open(&lab.state, init.name())?.record(What::PrependOn { times, net });
            }
        }
        *state = State {
            by_faults,
            weights: std::mem::take(&mut state.weights),
            weak,
            applied: wanted,
            lab: Some(lab.clone()),
        };
        Ok(())
    }

    /// Keeps every reload back, for as long as the result is held.
    pub async fn pause(&self) -> impl Sized {
        self.0.lock().await
    }

    /// Gives a server's next hop another weight, until a new Plan changes that server's own.
    pub async fn weigh(&self, init: &Init, server: NodeId, weight: u16) -> Result<()> {
        let planned = planned_weight(&init.current(), server).context("only a server has a weight")?;
        self.0.lock().await.weights.insert(server, (planned, weight));
        self.update(init, None).await
    }

    /// Puts an edit of the router's own file in force, unless it is refused.
    pub async fn edit(&self, init: &Init, edit: Edit) -> Result<Filter> {
        let (mut state, lab, node) = (self.0.lock().await, &init.current(), init.node);
        let Some(daemon @ Daemon::Bird(_)) = Daemon::of(lab, node) else { bail!("it runs no BIRD") };
        // Only BIRD can check an edit.
        ensure!(!matches!(edit, Edit::Replace(_)) || init.bgp_halts.current().is_none(), restart::IS_STOPPED);
        let original = filter::original(lab, node)?;
        let edit = match edit {
            Edit::Show => state.applied.edit.clone(),
            Edit::Replace(text) => Some(text).filter(|text| *text != original),
            Edit::Reset => None,
        };
        let wanted = Settings { edit, ..state.applied.clone() };
        let mut refusal = wanted.edit.as_ref().and_then(|text| filter::screen(text, &original, &lab.plan, node).err());
        if refusal.is_none() && wanted != state.applied {
            match daemon.configure(init, &state.applied, &wanted).await {
                Ok(()) => {
                    let what = if wanted.edit.is_some() { What::FilterEdited } else { What::FilterReset };
                    state.applied = wanted;
                    EventLog::open(&lab.state, init.name())?.record(what);
                }
                Err(error) => match error.downcast_ref() {
                    Some(edge_bird::Error::Refused { reason, .. }) if wanted.edit.is_some() => {
                        refusal = Some(wanted.locate(reason, &lab.plan, node));
                    }
                    _ => return Err(error),
                },
            }
        }
        let edit = state.applied.edit.clone();
        Ok(Filter { edited: edit.is_some(), text: edit.unwrap_or(original), refusal })
    }

    /// Follows the servers' health for ever, in a PoP that has a `min_healthy`.
    pub async fn follow(&self, init: &Init) -> Result<()> {
        let (mut labs, node) = (init.labs.subscribe(), init.node);
        loop {
            labs.wait_for(|lab| pop_routed_by(lab, node).is_some_and(|pop| pop.min_healthy > 1)).await?;
            // It fails while BIRD starts, and the supervisor reports a BIRD that does not.
            self.update(init, None).await.ok();
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

fn pop_routed_by(lab: &Lab, node: NodeId) -> Option<&Pop> {
    lab.plan.pop_of(node).filter(|pop| pop.router == node)
}

/// Those of `nets` that too few servers announce.
async fn weak_nets(init: &Init, pop: &Pop, nets: &[IpNet]) -> Result<Vec<IpNet>> {
    let mut weak = Vec::new();
    for &net in nets {
        weak.extend((healthy_servers(init, net).await? < pop.min_healthy).then_some(net));
    }
    Ok(weak)
}

fn planned_weight(lab: &Lab, server: NodeId) -> Option<u16> {
    let pop = lab.plan.pop_of(server)?;
    Some(pop.weights[pop.servers.iter().position(|&own| own == server)?])
}

/// Health is a route, so the healthy servers are those that announce the net.
async fn healthy_servers(init: &Init, net: IpNet) -> Result<usize> {
    let table = if net.addr().is_ipv4() { "master4" } else { "master6" };
    let bird = Bird::new(init.lab.state.node(init.name()));
    let reply = bird.show(&format!("route table {table} where net = {net} count")).await?;
    reply.route_count().context("BIRD gave no count of routes")
}
