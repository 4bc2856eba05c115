//! A server's agent. It supervises, and turns health into routes.
//!
//! ```text
//!  relay ◄──► replica ──► fresh ──┐
//!     catalogue │ ▲               │
//!        ┌──────┘ │ live          │
//!        ▼ ┌──────┘               │
//!  service ┴─► healthy ──┐        ▼    ┌──► serving ──► steering ◄──► conductor
//!                        ├──► route ───┤                   │
//!  agent.sock ──► orders ┘      ▲      └──► birdc          │
//!                               └───────── table ◄─────────┘
//! ```
//!
//! Health, routes and buckets are each kept for every service address.
//!
//! There is a `service` for Workers, and one for each of the user's own. Without Workers there is no
//! replica, and the agent answers the UDP echo itself.
//!
//! On SIGTERM it drains, lets the services finish their requests, and ends.
//!
//! If BIRD ends unasked, or any task does, so does the agent. The node's init then ends all that the agent
//! started, so a dead agent is a dead route. The next agent keeps to the orders that this one had.

mod crash_marker;
mod daemon;
mod health;
mod replica;
mod revision;
mod service;
mod verdicts;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use edge_bird::Bird;
use edge_steering::Steering;
use edgelab_control::announcements::{Announcements, LINGER};
use edgelab_control::event::{EventLog, What};
use edgelab_control::message::{AgentRequest, AgentStatus};
use edgelab_control::{Lab, socket};
use edgelab_topology::demand::Strain;
use edgelab_topology::fault::Duty;
use edgelab_topology::plan::NodeId;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot, watch};

pub use self::crash_marker::CrashMarker;
use self::daemon::Daemon;
use self::verdicts::Verdicts;

/// A request, and where to say that it has been carried out.
type Order = (AgentRequest, oneshot::Sender<AgentStatus>);

/// What the routing task hears from the others, and tells them.
struct Channels {
    orders: mpsc::Receiver<Order>,
    healthy: watch::Receiver<Verdicts>,
    fresh: watch::Receiver<bool>,
    table: watch::Receiver<Option<u64>>,
    serving: watch::Sender<BTreeSet<IpAddr>>,
    leaving: watch::Receiver<bool>,
}

pub async fn run(lab: Lab, server: NodeId) -> Result<()> {
    let lab = Arc::new(lab);
    let name = &*lab.plan[server].name;
    let events = EventLog::open(&lab.state, name)?;
    let bird = Daemon::new(Bird::new(lab.state.node(name)), &events, lab.plan.least_downtime(server));
    let steering = Steering::attach(&lab.plan, server, &Strain::of(&edgelab_control::fault::in_force(&lab.state)?))?;

    let (order_sender, orders) = mpsc::channel(8);
    let (healthy_sender, healthy) = watch::channel(Verdicts::new());
    let services = service::Server::new(&lab, server, &events, healthy_sender)?;
    let (fresh_sender, fresh) = watch::channel(false);
    let (table_sender, table) = watch::channel(None);
    let (serving, serving_receiver) = watch::channel(BTreeSet::new());
    let (leave, leaving) = watch::channel(false);
    let mut terminate = signal(SignalKind::terminate())?;
    let drained = async {
        terminate.recv().await;
        events.record(What::Terminating);
        leave.send_replace(true);
        // Time for its buckets to move and, if it was its PoP's last server, for the withdrawal to spread.
        tokio::time::sleep(LINGER).await;
    };
    let routes = Announcements::new(&lab.plan, lab.plan.pop_of(server).context("only a server has an agent")?);
    let read_faults = || {
        let faults = edgelab_control::fault::in_force(&lab.state)?;
        steering.revise(&services.current.borrow().plan, &Strain::of(&faults))?;
        services.fail_checks(faults.failed_checks(server))?;
        Ok((faults.duty(server), faults.stops_routing(server)))
    };
    let channels = Channels { orders, healthy, fresh, table, serving, leaving };
    let control = socket::serve(&lab.state, name, move |request| {
        let orders = order_sender.clone();
        async move {
            let (done, status) = oneshot::channel();
            orders.send((request, done)).await.ok();
            status.await.map_err(|_| "the agent is ending".to_owned())
        }
    });
    tokio::select! {
        biased;
        result = revision::steer(&steering, services.current.subscribe(), serving_receiver, table_sender) => result,
        Err(error) = edge_ingress::echo_alone(name), if !lab.plan.has_workers() => Err(error.into()),
        result = services.supervise(drained, &fresh_sender) => result,
        result = route(bird, routes, channels, &services, read_faults) => result,
        result = control => Ok(result?),
    }
}

/// Keeps BIRD's announcements in step with the server's health and its orders.
async fn route(
    mut bird: Daemon<'_>,
    mut routes: Announcements,
    mut channels: Channels,
    services: &service::Server<'_>,
    read_faults: impl Fn() -> Result<(Duty, bool)>,
) -> Result<()> {
    let (mut ordered, mut stops_routing) = read_faults()?;
    let mut waiting: Option<oneshot::Sender<AgentStatus>> = None;
    loop {
        bird.set_stopped(stops_routing, || routes.enabled()).await?;
        let (healthy, table) = (channels.healthy.borrow_and_update().clone(), *channels.table.borrow_and_update());
        let fresh = *channels.fresh.borrow_and_update();
        let duty = if *channels.leaving.borrow_and_update() { Duty::Withdraw } else { ordered };
        let can_serve = |address| fresh && healthy.get(&address) == Some(&true);
        for change in routes.decide(|address| can_serve(address) && table.is_some(), duty, Instant::now()) {
            for command in &change.commands {
                bird.command(command).await?;
            }
            services.events.record(change.event);
        }
        let serving = BTreeSet::from_iter(healthy.keys().copied().filter(|&it| can_serve(it) && duty == Duty::Serve));
        channels.serving.send_if_modified(|old| std::mem::replace(old, serving.clone()) != serving);
        if let Some(done) = waiting.take() {
            let announcing = bird.is_running() && healthy.keys().all(|address| routes.is_announced(address));
            done.send(AgentStatus { healthy: healthy.values().all(|&is_healthy| is_healthy), announcing, table }).ok();
        }

        let deadline = routes.deadline();
        tokio::select! {
            Err(error) = bird.watch() => return Err(error),
            changed = channels.healthy.changed() => changed?,
            changed = channels.fresh.changed() => changed?,
            changed = channels.leaving.changed() => changed?,
            changed = channels.table.changed() => changed?,
            () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {}
            Some((request, done)) = channels.orders.recv() => {
                if request == AgentRequest::ReadPlan {
                    let lab = Arc::new(Lab::open_in(services.lab.state.clone(), services.name())?);
                    routes.revise(&lab.plan, lab.plan.pop_of(services.id).context("only a server has an agent")?);
                    bird.command(&revision::reload_command(&lab, services.id, &routes.enabled())?).await?;
                    services.revise(lab)?;
                }
                if request != AgentRequest::Status {
                    (ordered, stops_routing) = read_faults()?;
                }
                waiting = Some(done);
            }
        }
    }
}
