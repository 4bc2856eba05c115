//! Making a PoP look farther away: by a fault, or because too few of its servers are healthy.

use std::time::Duration;

use anyhow::{Context, Result};
use edge_bird::Bird;
use edgelab_control::event::EventLog;
use edgelab_topology::bird;
use edgelab_topology::plan::Pop;
use tokio::sync::Mutex;

use crate::Init;

/// The extra copies of its ASN that a PoP below `min_healthy` announces.
const WHEN_WEAK: u8 = 3;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Prepending(Mutex<State>);

#[derive(Default)]
struct State {
    by_fault: u8,
    /// What BIRD's config says.
    applied: u8,
}

impl Prepending {
    /// Brings BIRD's config in line with the servers' health, and with a new fault if there is one.
    pub async fn update(&self, init: &Init, by_fault: Option<u8>) -> Result<()> {
        let Some(pop) = pop_routed_by(init) else { return Ok(()) };
        let (lab, mut state) = (&init.lab, self.0.lock().await);
        let bird = Bird::new(lab.state.node(init.name()));
        state.by_fault = by_fault.unwrap_or(state.by_fault);
        let weak = pop.min_healthy > 1 && healthy_servers(init, pop, &bird).await? < pop.min_healthy;
        let wanted = state.by_fault + if weak { WHEN_WEAK } else { 0 };
        if wanted != state.applied {
            lab.state
                .write(&lab.state.bird_config(init.name()), bird::config_prepending(&lab.plan, init.node, wanted))?;
            bird.configure().await?;
            state.applied = wanted;
            EventLog::open(&lab.state, init.name())?.record("prepend", wanted.to_string());
        }
        Ok(())
    }

    /// Follows the servers' health for ever, in a PoP that has a `min_healthy`.
    pub async fn follow(&self, init: &Init) -> Result<()> {
        while pop_routed_by(init).is_some_and(|pop| pop.min_healthy > 1) {
            // It fails while BIRD starts, and the supervisor reports a BIRD that does not.
            self.update(init, None).await.ok();
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }
}

fn pop_routed_by(init: &Init) -> Option<&Pop> {
    init.lab.plan.pop_of(init.node).filter(|pop| pop.router == init.node)
}

/// Health is a route, so the healthy servers are those that announce the PoP's prefix.
async fn healthy_servers(init: &Init, pop: &Pop, bird: &Bird) -> Result<usize> {
    let mut own = init.lab.plan.prefixes.iter().filter(|prefix| prefix.announcements.iter().any(|a| a.pop == pop.name));
    let Some(net) = own.find_map(|prefix| prefix.nets.first()) else { return Ok(pop.servers.len()) };
    let table = if net.addr().is_ipv4() { "master4" } else { "master6" };
    let reply = bird.show(&format!("route table {table} where net = {net} count")).await?;
    reply.route_count().context("BIRD gave no count of routes")
}
