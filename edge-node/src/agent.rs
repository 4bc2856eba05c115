//! A server's agent. It serves nothing itself: it supervises, and turns health into routes.
//!
//! ```text
//!  service ──► healthy ──┐             ┌──► serving ──► steering ◄──► conductor
//!                        ├──► route ───┤                   │
//!  agent.sock ──► orders ┘      ▲      └──► birdc          │
//!                               └───────── table ◄─────────┘
//! ```
//!
//! If BIRD or any task ends, so does the agent. The node's init then ends all that the agent
//! started, so a dead agent is a dead route.

mod routes;
mod service;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use edge_bird::Bird;
use edge_steering::Steering;
use edgelab_control::event::EventLog;
use edgelab_control::message::{AgentRequest, AgentStatus};
use edgelab_control::{Lab, StateDir, socket};
use tokio::sync::{mpsc, oneshot, watch};

use self::routes::{Announcer, Routes};

const BIRD_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A request, and where to say that it has been carried out.
type Order = (AgentRequest, oneshot::Sender<AgentStatus>);

/// What the routing task hears from the others, and tells them.
struct Channels {
    orders: mpsc::Receiver<Order>,
    healthy: watch::Receiver<bool>,
    table: watch::Receiver<Option<u64>>,
    serving: watch::Sender<bool>,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(state: StateDir, name: &str) -> Result<()> {
    let lab = Lab::open(state)?;
    let server = lab.plan.find_node(name).with_context(|| format!("the Plan has no node `{name}`"))?;
    let events = Arc::new(EventLog::open(&lab.state, name)?);
    let bird = Bird::new(lab.state.node(name));
    let mut daemon =
        tokio::process::Command::from(bird.daemon()).kill_on_drop(true).spawn().context("cannot start bird")?;
    let steering = Steering::attach(&lab.plan, server)?;

    let (order_sender, orders) = mpsc::channel(8);
    let (healthy_sender, healthy) = watch::channel(false);
    let (table_sender, table) = watch::channel(None);
    let (serving, serving_receiver) = watch::channel(false);
    let control = socket::serve(&lab.state, name, move |request| {
        let orders = order_sender.clone();
        async move {
            let (done, status) = oneshot::channel();
            orders.send((request, done)).await.ok();
            status.await.map_err(|_| "the agent is ending".to_owned())
        }
    });
    tokio::select! {
        exit = daemon.wait() => bail!("bird ended: {}", exit?),
        error = steering.follow(serving_receiver, table_sender) => Err(error.into()),
        result = service::supervise(&lab, name, healthy_sender, &events) => result,
        result = route(&bird, Channels { orders, healthy, table, serving }, &events) => result,
        result = control => Ok(result?),
    }
}

/// Keeps BIRD's announcements in step with the server's health and its orders.
async fn route(bird: &Bird, mut channels: Channels, events: &EventLog) -> Result<()> {
    while bird.show("status").await.is_err() {
        tokio::time::sleep(BIRD_POLL_INTERVAL).await;
    }
    let mut announcer = Announcer::default();
    let mut announced = Routes::None;
    let mut withdrawn = false;
    let mut waiting: Option<oneshot::Sender<AgentStatus>> = None;
    loop {
        let (healthy, table) = (*channels.healthy.borrow_and_update(), *channels.table.borrow_and_update());
        let wanted = announcer.decide(healthy && table.is_some(), withdrawn, Instant::now());
        if wanted != announced {
            for command in wanted.commands() {
                bird.command(command).await?;
            }
            events.record(wanted.event(), "");
            announced = wanted;
        }
        let serving = healthy && !withdrawn;
        channels.serving.send_if_modified(|old| std::mem::replace(old, serving) != serving);
        if let Some(done) = waiting.take() {
            done.send(AgentStatus { healthy, announcing: announced == Routes::All, table }).ok();
        }

        let deadline = announcer.deadline();
        tokio::select! {
            changed = channels.healthy.changed() => changed?,
            changed = channels.table.changed() => changed?,
            () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {}
            Some((request, done)) = channels.orders.recv() => {
                match request {
                    AgentRequest::Status => {}
                    AgentRequest::Withdraw => withdrawn = true,
                    AgentRequest::Restore => withdrawn = false,
                }
                waiting = Some(done);
            }
        }
    }
}
