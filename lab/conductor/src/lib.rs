//! The conductor of a PoP's steering table. It runs on the PoP's router.
//!
//! ```text
//! kernel routes ─▶ liveness ◀─▶ BIRD
//!                   │    ▲
//!              live ▼    │ doubt
//! servers ◀─ TCP ─▶ conduct ─▶ steering.json, events.jsonl
//!                      ▲
//!                      │ calls
//!                      ▼
//!               conductor.sock
//! ```

mod balance;
mod callers;
mod conductor;
pub mod explain;
mod ledger;
mod liveness;
mod servers;
mod store;
mod tables;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result};
use edge_bird::Bird;
use edgelab_base::Timestamp;
use edgelab_control::event::{EventLog, List, Share, What};
use edgelab_control::message::{ConductorRequest, ConductorStatus};
use edgelab_control::steering::{Order, Report, ServerIndex, Table, conductor_address};
use edgelab_control::{Lab, socket};
use edgelab_render::bird::protocol_name;
use edgelab_topology::plan::{NodeId, Plan, Pop};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{MissedTickBehavior, interval};

use crate::callers::{Call, Counting};
pub use crate::conductor::{Action, SURVEY_INTERVAL};
pub use crate::ledger::Ledger;
use crate::servers::{News, Servers};
use crate::store::Store;
pub use crate::tables::Tables;
use crate::tables::readdress;

/// Conducts the PoP of `router`, from inside that node. It returns only if it cannot go on.
pub async fn run(lab: &Lab, router: NodeId) -> Result<()> {
    let (plan, name) = (&lab.plan, &lab.plan[router].name);
    let pop =
        plan.pops.iter().find(|pop| pop.router == router).with_context(|| format!("{name} is not a PoP's router"))?;
    let protocols = pop.servers.iter().map(|&server| protocol_name(plan, server)).collect();

    let doubt = Notify::new();
    let (live_sender, live) = watch::channel(Vec::new());
    let (call_sender, calls) = mpsc::unbounded_channel();
    let answer = move |request| callers::put_through(request, call_sender.clone());
    let bird = Bird::new(lab.state.node(name));
    tokio::select! {
        end = conduct(lab, pop, live, &doubt, calls) => end,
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
    mut calls: mpsc::UnboundedReceiver<Call>,
) -> Result<()> {
    let (plan, name) = (&lab.plan, &lab.plan[pop.router].name);
    let count = u8::try_from(pop.servers.len()).context("a table can name at most 255 servers")?;
    let events = EventLog::open(&lab.state, name)?;
    let store = Store::new(&lab.state, name);
    let mut tables = Tables::new(store.load(&plan.service_addresses(pop), &pop.weights)?);
    let names = Vec::from_iter(pop.servers.iter().map(|&server| plan[server].name.clone()));
    let addresses = plan[pop.lan].ends[1..].iter().map(|end| end.addresses.v4.into()).collect();
    let mut servers = Servers::listen(conductor_address(plan, pop), addresses).await?;
    tables.0.iter().for_each(|conductor| events.record(describe(plan, pop, conductor.table())));

    // Twice as often as surveys, so that one that falls due just after a tick is not a whole interval late.
    let mut tick = interval(SURVEY_INTERVAL / 2);
    tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut counting = Counting::default();
    loop {
        tokio::select! {
            news = servers.next() => match news? {
                // A server announces once it has the first table, so that comes last.
                (server, News::Joined) => {
                    tables.0.iter().rev().for_each(|it| servers.send(server, Order::Install(it.table().clone())));
                }
                (server, News::Said(report)) => {
                    if let Report::Counted(_) = report {
                        counting.heard(server);
                    }
                    tables.hear(server, &report);
                }
                (_, News::Left) => doubt.notify_one(),
            },
            Ok(()) = live.changed() => {
                let live = live.borrow_and_update();
                tables.0.iter_mut().for_each(|conductor| conductor.set_live(&live));
            }
            // A server that announces nothing can die with no change of route, so it is checked.
            _ = tick.tick(), if tables.0.iter().any(|it| it.is_waiting()) || tables.has_idle_server() || counting.is_waiting() => {
                doubt.notify_one();
            }
            Some((request, caller)) = calls.recv() => match request {
                ConductorRequest::Status => _ = caller.send(Ok(tables.status())),
                ConductorRequest::Count | ConductorRequest::Table => {
                    (0..count).for_each(|server| servers.send(ServerIndex(server), Order::Count));
                    counting.start((request, caller), tables.0[0].live());
                }
                ConductorRequest::ReadPlan => {
                    let (addresses, live) = (Lab::open_in(lab.state.clone(), name)?.plan.service_addresses(pop), tables.0[0].live());
                    tables = Tables::new(readdress(tables.ledgers().into_iter().cloned().collect(), &addresses));
                    store.save(&tables.ledgers())?;
                    for conductor in tables.0.iter_mut().rev() {
                        conductor.set_live(&live);
                        (0..count).for_each(|server| servers.send(ServerIndex(server), Order::Install(conductor.table().clone())));
                    }
                    _ = caller.send(Ok(tables.status()));
                }
                ConductorRequest::SetWeight { server, weight } => match pop.servers.iter().position(|&id| id == server) {
                    Some(index) => {
                        tables.0.iter_mut().for_each(|conductor| conductor.set_weight(ServerIndex(index as u8), weight));
                        store.save(&tables.ledgers())?;
                        events.record(What::Weight { server: plan[server].name.clone(), weight });
                        _ = caller.send(Ok(tables.status()));
                    }
                    None => _ = caller.send(Err(format!("node {} is not a server of this PoP", server.0))),
                },
            },
        }
        for index in 0..tables.0.len() {
            let (action, table) = (tables.0[index].poll(Timestamp::now()), tables.0[index].table());
            match action {
                Some(Action::Publish) => {
                    // Stored first, so that no number is ever given to two tables of one address.
                    store.save(&tables.ledgers())?;
                    (0..count).for_each(|server| servers.send(ServerIndex(server), Order::Install(table.clone())));
                    events.record(describe(plan, pop, table));
                }
                Some(Action::Survey(second_hops)) => {
                    for server in second_hops {
                        servers.send(server, Order::Survey { addresses: table.addresses.clone(), table: table.number });
                    }
                }
                None => {}
            }
        }
        for (request, caller) in counting.finished() {
            _ = caller.send(Ok(match (request, tables.snapshot(&names)) {
                (ConductorRequest::Count, snapshot) => ConductorStatus { servers: snapshot.servers, ..tables.status() },
                (_, snapshot) => ConductorStatus { snapshot: Some(snapshot), ..tables.status() },
            }));
        }
    }
}

/// Such as `table 4: lhr-1 512, lhr-2 512, lhr-3 0; 341 with a second hop`.
pub fn describe(plan: &Plan, pop: &Pop, table: &Table) -> What {
    let share =
        |(index, &server): (usize, &NodeId)| Share(plan[server].name.clone(), table.owned_by(ServerIndex(index as u8)));
    let shares = List(pop.servers.iter().enumerate().map(share).collect());
    let moving = table.buckets.iter().filter(|bucket| bucket.second_hop.is_some()).count();
    if table.addresses == plan.service_addresses(pop) {
        What::Table { number: table.number, shares, moving }
    } else {
        What::TableFor { number: table.number, addresses: List(table.addresses.clone()), shares, moving }
    }
}
