//! A node's own part of a new Plan, which has the same nodes and links as the old one.

use std::sync::Arc;

use anyhow::{Context, Result};
use edge_bird::Bird;
use edgelab_base::SERVICE_DOMAIN;
use edgelab_control::Lab;
use edgelab_control::message::{AgentRequest, ConductorRequest, WireRequest};
use edgelab_control::revision::ServiceAddresses;
use edgelab_control::socket::Request;
use edgelab_topology::Plan;
use edgelab_topology::plan::{Daemon, Pop, Role};

use crate::faults::Faults;
use crate::policy::Policy;
use crate::shared::Init;
use crate::sysctl;

pub async fn read_plan(init: &Init, faults: &Faults, policy: &Policy) -> Result<()> {
    let lab = Arc::new(Lab::open_in(init.lab.state.clone(), init.name())?);
    let (old, new, node) = (&init.labs.send_replace(lab.clone()).plan, &lab.plan, init.node);
    sysctl::apply(&new[node].role, new.edge)?;
    // The faults were published with the Plan, and a router's config follows from both.
    faults.read(init, policy).await?;
    policy.update(init, None).await?;
    match (&new[node].role, old.pop_of(node).zip(new.pop_of(node))) {
        (Role::Wire, _) => tell(init, WireRequest::ReadPlan).await,
        (Role::TransitRouter { .. }, _) => validate_again(init, old, new).await,
        (Role::PopRouter { .. }, Some((was, pop))) => {
            for (index, &server) in pop.servers.iter().enumerate() {
                if was.weights[index] != pop.weights[index] {
                    tell(init, ConductorRequest::SetWeight { server, weight: pop.weights[index] }).await?;
                }
            }
            let is_readdressed = old.service_addresses(was) != new.service_addresses(pop);
            if is_readdressed { tell(init, ConductorRequest::ReadPlan).await } else { Ok(()) }
        }
        (Role::Server { .. }, Some((_, pop))) => revise_server(init, old, new, pop).await,
        (Role::Origin { postgres: None, .. }, _) => tell_names(init, old, new).await,
        _ => Ok(()),
    }
}

/// It has each address for as long as its agent may announce it.
async fn revise_server(init: &Init, old: &Plan, new: &Plan, pop: &Pop) -> Result<()> {
    let addresses = new.service_addresses(pop);
    for &address in &addresses {
        init.interfaces.set_on_loopback(address, true).await?;
    }
    init.lab
        .state
        .write_public(&init.lab.state.bird_config(init.name()), edgelab_render::bird::config(new, init.node))?;
    tell(init, AgentRequest::ReadPlan).await?;
    for address in old.service_addresses(pop).into_iter().filter(|address| !addresses.contains(address)) {
        init.interfaces.set_on_loopback(address, false).await?;
    }
    if new.has_workers() { tell_names(init, old, new).await } else { Ok(()) }
}

async fn tell_names(init: &Init, old: &Plan, new: &Plan) -> Result<()> {
    let addresses = new.resolve(SERVICE_DOMAIN);
    if addresses == old.resolve(SERVICE_DOMAIN) { Ok(()) } else { tell(init, ServiceAddresses(addresses)).await }
}

/// BIRD judges a route only as it hears it, so for new ROAs it has to ask its neighbours again.
async fn validate_again(init: &Init, old: &Plan, new: &Plan) -> Result<()> {
    let transit = new.transit_of(init.node).context("it is in no transit")?;
    if !transit.validate_origins || transit.daemon != Daemon::Bird || old.roas() == new.roas() {
        return Ok(());
    }
    match Bird::new(init.lab.state.node(init.name())).refresh_routes().await {
        // One that is not running will hear them all anew.
        Ok(_) | Err(edge_bird::Error::Unreachable { .. }) => Ok(()),
        Err(refusal) => Err(refusal.into()),
    }
}

/// Tells one of the node's own processes. One that is frozen finds the request when it wakes, and one that has
/// crashed reads the Plan as it starts.
async fn tell<R: Request + Clone + Sync>(init: &Init, request: R) -> Result<()> {
    let (lab, node) = (init.current(), init.node);
    let told = tokio::spawn(async move { lab.call_once_up(node, request).await });
    if init.halts.current().is_none() {
        told.await??;
    }
    Ok(())
}
