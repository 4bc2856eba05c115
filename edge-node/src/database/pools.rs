//! Hyperdrive's pools, beside the database that they lead to.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::rc::Rc;

use anyhow::{Context, Result};
use edge_hyperdrive::pool::{Database, Pool, Pools, Settings, Tls};
use edge_hyperdrive::protocol::PREFIX;
use edgelab_control::Lab;
use edgelab_topology::plan::{NodeId, Postgres};

/// Answers the servers' proxies. Needs a `LocalSet`.
pub async fn serve(Lab { state, plan }: &Lab, id: NodeId) -> Result<Infallible> {
    if !plan.has_workers() {
        return std::future::pending().await;
    }
    let Postgres { database, user, password, .. } = plan.postgres(id).context("the node has no database")?.clone();
    let host = Ipv4Addr::LOCALHOST.to_string();
    let database = Database { host, port: Postgres::PORT, name: database, user, password, tls: Tls::Disable };
    let own = plan.hyperdrive.iter().filter(|hyperdrive| hyperdrive.origin == plan[id].name);
    let pools = own.map(|own| (own.id.clone(), Pool::new(Settings::new(database.clone(), own.pool.into()))));
    let peers = edge_storage::in_lab::origin(state, plan, id)?;
    peers.serve(PREFIX, Rc::new(pools.collect::<Pools>()));
    std::future::pending().await
}
