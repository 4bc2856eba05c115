//! The stores with no lab around them. Each function needs a `LocalSet`.

use std::rc::Rc;

use anyhow::Result;
use edge_calls::{Name, Peers, Switchboard};
use edge_d1::{REPLICA_PREFIX, Replica, Site};
use edge_objects::PopMap;
use edgelab_state::data::DataDir;
use edgelab_topology::plan::Storage;
use tokio::task::spawn_local;

use crate::centrals::Centrals;
use crate::layout::{Layout, Servers};
use crate::{Edges, socket};

fn name(text: &str) -> Name {
    text.parse().expect("it is a valid name")
}

/// Starts a core and a replica in this process, and gives the server that calls them.
pub async fn dev(data: DataDir) -> Result<Edges> {
    let (board, [server, router, core]) = (Switchboard::new(), ["dev", "router", "core"].map(name));
    let join = |node| board.join(node, Some(&core), Some(&router));
    let (replica, pop_map) = (join(&router), PopMap::alone(server.clone()));
    replica.serve(REPLICA_PREFIX, Rc::new(Replica::new(core.clone(), Site::of(None, &router))));
    // A node is on the switchboard for as long as it is held.
    spawn_local(async move {
        let _held = replica;
        std::future::pending::<()>().await;
    });
    start_core(join(&core), data, vec![router.clone()], Servers::InThisProcess(pop_map)).await?;
    Ok(Edges::new(join(&server), &Storage::default()))
}

/// Starts a core that only commands call. No object wakes.
pub async fn for_commands(data: DataDir) -> Result<()> {
    let core = name("core");
    start_core(Switchboard::new().join(&core, Some(&core), None), data, Vec::new(), Servers::None).await
}

async fn start_core(peers: Peers, data: DataDir, routers: Vec<Name>, servers: Servers) -> Result<()> {
    let layout = Layout { limits: Storage::default().limits, site: Site::of(None, peers.own()), routers, servers };
    let centrals = Centrals::start(peers, data.clone(), layout).await?;
    spawn_local(socket::serve(data.listen()?, centrals));
    Ok(())
}
