//! The stores on a lab's nodes, which call each other over the backplane. Each function needs a `LocalSet`.

use std::convert::Infallible;
use std::net::{SocketAddr, UdpSocket};
use std::rc::Rc;

use anyhow::{Context, Result};
use edge_backplane::Identity;
use edge_calls::{Backplane, Peers, Place};
use edge_d1::{REPLICA_PREFIX, Replica, Site};
use edge_objects::PopMap;
use edgelab_control::event::EventLog;
use edgelab_control::{Lab, socket};
use edgelab_state::data::DataDir;
use edgelab_state::{StateDir, data};
use edgelab_topology::plan::{Node, NodeId, Plan, Role};

use crate::Edges;
use crate::centrals::Centrals;
use crate::layout::{Layout, Servers};

/// Keeps the data, and answers nodes and commands. Once its sockets are open, `confine` gives it the one folder that
/// it needs from then on.
pub async fn core(
    Lab { state, plan }: &Lab,
    id: NodeId,
    confine: impl FnOnce() -> Result<DataDir>,
) -> Result<Infallible> {
    let peers = peers(state, plan, id, bind(&plan[id])?)?;
    let layout = Layout {
        limits: plan.storage.limits.clone(),
        site: Site::of(Some(plan), peers.own()),
        routers: plan.pops.iter().map(|pop| plan[pop.router].name.clone()).collect(),
        servers: Servers::InLab(PopMap::of(plan), EventLog::open(state, peers.own())?.into()),
    };
    let commands = socket::listen(state, &plan[id].name, data::SOCKET)?;
    let centrals = Centrals::start(peers, confine()?, layout).await?;
    Ok(crate::socket::serve(commands, centrals).await)
}

/// Starts a PoP's replica of D1, which opens no file after this.
pub fn router(state: &StateDir, plan: &Plan, id: NodeId, socket: UdpSocket) -> Result<()> {
    let peers = peers(state, plan, id, socket)?;
    let core = peers.core().context("the lab has no core")?.clone();
    peers.serve(REPLICA_PREFIX, Rc::new(Replica::new(core, Site::of(Some(plan), peers.own()))));
    Ok(())
}

/// What a server's Workers reach the stores through. It opens no file after this.
pub fn server(state: &StateDir, plan: &Plan, id: NodeId) -> Result<Edges> {
    Ok(Edges::new(peers(state, plan, id, bind(&plan[id])?)?, &plan.storage))
}

/// What a PostgreSQL origin answers the servers through.
pub fn origin(state: &StateDir, plan: &Plan, id: NodeId) -> Result<Peers> {
    peers(state, plan, id, bind(&plan[id])?)
}

fn address(node: &Node) -> Option<SocketAddr> {
    Some((node.addresses?.v4, data::PORT).into())
}

fn bind(node: &Node) -> Result<UdpSocket> {
    let address = address(node).with_context(|| format!("{} has no address", node.name))?;
    UdpSocket::bind(address).with_context(|| format!("cannot listen on UDP {address}"))
}

fn peers(state: &StateDir, plan: &Plan, id: NodeId, socket: UdpSocket) -> Result<Peers> {
    let place = Place {
        own: plan[id].name.clone(),
        core: plan.nodes.iter().find(|node| node.role == Role::Core).map(|core| core.name.clone()),
        router: plan.pop_of(id).map(|pop| plan[pop.router].name.clone()),
    };
    let takes_calls = |node: &&Node| {
        matches!(
            node.role,
            Role::Core | Role::PopRouter { .. } | Role::Server { .. } | Role::Origin { postgres: Some(_), .. }
        )
    };
    let addresses = plan.nodes.iter().filter(takes_calls).filter_map(|node| Some((node.name.clone(), address(node)?)));
    let identity = Identity::load(state, &place.own)?;
    Ok(Peers::over(Backplane { socket, identity, addresses: addresses.collect(), slowdown: plan.slowdown() }, place)?)
}
