//! The conductor of a PoP's steering table. It runs on the PoP's router.
//!
//! ```text
//! kernel routes ─▶ liveness ◀─▶ BIRD
//!                   │    ▲
//!              live ▼    │ doubt
//! servers ◀─ TCP ─▶ conduct ─▶ steering.json, events.jsonl
//!                      │ status
//!                      ▼
//!               conductor.sock
//! ```

mod conductor;
mod ledger;
mod liveness;
mod servers;
mod store;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result};
use edge_bird::Bird;
use edgelab_control::event::EventLog;
use edgelab_control::message::{ConductorRequest, ConductorStatus};
use edgelab_control::steering::{Order, ServerIndex, Table, conductor_address};
use edgelab_control::{Lab, Timestamp, socket};
use edgelab_topology::bird::protocol_name;
use edgelab_topology::plan::{NodeId, Pop};
use tokio::sync::{Notify, watch};
use tokio::time::{MissedTickBehavior, interval};

use crate::conductor::{Action, Conductor, SURVEY_INTERVAL};
use crate::servers::{News, Servers};
use crate::store::Store;

/// Conducts the PoP of `router`, from inside that node. It returns only if it cannot go on.
pub async fn run(lab: Lab, router: NodeId) -> Result<()> {
    let (plan, name) = (&lab.plan, &lab.plan[router].name);
    let pop =
        plan.pops.iter().find(|pop| pop.router == router).with_context(|| format!("{name} is not a PoP's router"))?;
    let protocols = pop.servers.iter().map(|&server| protocol_name(plan, server)).collect();

    let doubt = Notify::new();
    let (live_sender, live) = watch::channel(Vec::new());
    let (status_sender, status) = watch::channel(ConductorStatus::default());
    let answer = move |ConductorRequest::Status| std::future::ready(Ok(status.borrow().clone()));
    let bird = Bird::new(lab.state.node(name));
    tokio::select! {
        end = conduct(&lab, pop, live, &doubt, status_sender) => end,
        end = liveness::watch_sessions(bird, protocols, plan.service_addresses(pop), &doubt, live_sender) => end,
        end = socket::serve(&lab.state, name, answer) => Ok(end?),
    }
}

/// Feeds the state machine, and does what it says.
async fn conduct(
    lab: &Lab,
    pop: &Pop,
    mut live: watch::Receiver<Vec<bool>>,
    doubt: &Notify,
    status: watch::Sender<ConductorStatus>,
) -> Result<()> {
    let (plan, name) = (&lab.plan, &lab.plan[pop.router].name);
    let count = u8::try_from(pop.servers.len()).context("a table can name at most 255 servers")?;
    let events = EventLog::open(&lab.state, name)?;
    let store = Store::new(&lab.state, name);
    let mut conductor = Conductor::new(store.load(count.into())?, count);
    let addresses = plan[pop.lan].ends[1..].iter().map(|end| end.addresses.v4.into()).collect();
    let mut servers = Servers::listen(conductor_address(plan, pop), addresses).await?;
    events.record("table", describe(lab, pop, conductor.table()));

    // Twice as often as surveys, so that one that falls due just after a tick is not a whole interval late.
    let mut tick = interval(SURVEY_INTERVAL / 2);
    tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        status.send_replace(conductor.status());
        tokio::select! {
            news = servers.next() => match news? {
                (server, News::Joined) => servers.send(server, Order::Install(conductor.table().clone())),
                (server, News::Said(report)) => conductor.hear(server, report),
                (_, News::Left) => doubt.notify_one(),
            },
            Ok(()) = live.changed() => conductor.set_live(&live.borrow_and_update()),
            // A server that announces nothing can die with no change of route, so one that is awaited is checked.
            _ = tick.tick(), if conductor.is_waiting() => doubt.notify_one(),
        }
        match conductor.poll(Timestamp::now()) {
            Some(Action::Publish) => {
                // Stored first, so that no number is ever given to two tables.
                store.save(conductor.ledger())?;
                for server in (0..count).map(ServerIndex) {
                    servers.send(server, Order::Install(conductor.table().clone()));
                }
                events.record("table", describe(lab, pop, conductor.table()));
            }
            Some(Action::Survey(second_hops)) => {
                for server in second_hops {
                    servers.send(server, Order::Survey { table: conductor.table().number });
                }
            }
            None => {}
        }
    }
}

/// Such as `table 4: lhr-1 512, lhr-2 512, lhr-3 0; 341 with a second hop`.
fn describe(lab: &Lab, pop: &Pop, table: &Table) -> String {
    let share = |(index, &server): (usize, &NodeId)| {
        let owned = table.buckets.iter().filter(|bucket| bucket.owner == Some(ServerIndex(index as u8))).count();
        format!("{} {owned}", lab.plan[server].name)
    };
    let shares: Vec<String> = pop.servers.iter().enumerate().map(share).collect();
    let moving = table.buckets.iter().filter(|bucket| bucket.second_hop.is_some()).count();
    format!("table {}: {}; {moving} with a second hop", table.number, shares.join(", "))
}
