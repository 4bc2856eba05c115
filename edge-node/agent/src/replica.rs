//! The server's replica of the log, on a thread of its own. Feeding a large Worker to the serving process can
//! hold the agent's thread for seconds, and a replica that was silent for so long would count as unreachable.

use std::sync::Arc;

use anyhow::{Context, Result};
pub use edge_deployments::replica::Channels;
use edgelab_control::Lab;
use edgelab_topology::plan::NodeId;
use tokio::sync::oneshot;

/// Returns only if the replica cannot go on.
pub async fn run(lab: Arc<Lab>, server: NodeId, channels: Channels) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (end, ended) = oneshot::channel();
    let replicate = move || {
        // The agent ends when these close, and must hear the cause first.
        let _open = (channels.catalogue.clone(), channels.fresh.clone());
        end.send(runtime.block_on(edge_deployments::replica::run(&lab, server, channels))).ok();
    };
    std::thread::Builder::new().name("replica".into()).spawn(replicate)?;
    Ok(ended.await.context("the replica's thread failed")??)
}
