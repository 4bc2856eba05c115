//! A node's own part of the faults in force.

pub mod rules;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use edgelab_control::fault;
use edgelab_topology::changes::Changes;
use edgelab_topology::demand::Strain;
use edgelab_topology::fault::{Effect, FaultState};
use edgelab_topology::plan::{NodeId, Role, Subnets};
use tokio::sync::Mutex;

use crate::policy::Policy;
use crate::shared::Init;

/// Those that the node has carried out.
#[derive(Default)]
pub struct Faults(Mutex<FaultState>);

impl Faults {
    pub async fn read(&self, init: &Init, policy: &Policy) -> Result<()> {
        let (mut old, lab) = (self.0.lock().await, init.current());
        let (plan, node) = (&lab.plan, init.node);
        let new = fault::in_force(&init.lab.state)?;
        init.strain.send_replace(Strain::of(&new));
        // A database's supervisor halts PostgreSQL alone.
        if matches!(plan[node].role, Role::Server { .. } | Role::Core) {
            init.halts.set(new.halt(node)).await;
        }
        let switched = |effect| Some(new.has(&effect)).filter(|&is_on| is_on != old.has(&effect));
        if let Some(pop) = plan.pop_of(node).filter(|pop| pop.router != node) {
            let interface = &plan[pop.lan].end(node).context("it is not on its PoP's LAN")?.interface;
            // A new Plan may have taken away an address that a fault was on.
            let on_address = |effect: &Effect| if let Effect::FailService(_, it) = *effect { Some(it) } else { None };
            for address in BTreeSet::from_iter(old.effects().chain(new.effects()).filter_map(on_address)) {
                if let Some(is_on) = switched(Effect::FailService(node, address)) {
                    rules::drop_arrivals(interface, None, address, is_on).await?;
                }
            }
        }
        for pop in plan.pops.iter().filter(|pop| pop.router == node || plan[node].role == Role::Core) {
            if let Some(is_on) = switched(Effect::Isolate(pop.router)) {
                // Each side drops what it would send to the other, wherever the path between them runs.
                let other = if pop.router == node { core_nets(init) } else { Some(plan[pop.lan].subnets) };
                if let Some(nets) = other {
                    init.interfaces.block(nets, is_on).await?;
                }
            }
            for &server in pop.servers.iter().filter(|_| pop.router == node) {
                if let Some(is_unplugged) = switched(Effect::Unplug(server)) {
                    let port = plan[pop.lan].end(server).and_then(|end| end.port.as_ref());
                    init.interfaces
                        .switch(&port.context("it has no port to that server")?.interface, !is_unplugged)
                        .await?;
                    init.interfaces.announce_carrier(&plan[pop.lan].ends[0].interface).await?;
                }
            }
        }
        let changes = Changes::of(&new);
        *old = new;
        // A server's agent runs its BIRD.
        if !is_router(init, node) {
            return Ok(());
        }
        let updated = policy.update(init, Some(changes)).await;
        init.restart.set_stopped(old.stops_routing(node)).await;
        updated
    }
}

fn is_router(init: &Init, node: NodeId) -> bool {
    matches!(init.lab.plan[node].role, Role::PopRouter { .. } | Role::TransitRouter { .. } | Role::RouteServer { .. })
}

fn core_nets(init: &Init) -> Option<Subnets> {
    let own = init.lab.plan[init.lab.plan.find_node("core")?].addresses?;
    Some(Subnets { v4: own.v4.into(), v6: own.v6.into() })
}
