//! The log on a PoP's router. Each record crosses the world once, however many servers the PoP has.

use edgelab_control::Lab;
use edgelab_topology::plan::NodeId;

use crate::Result;
use crate::node::Node;

/// Returns only if it cannot go on.
pub async fn run(lab: &Lab, router: NodeId) -> Result<()> {
    if !lab.plan.has_workers() {
        return std::future::pending().await;
    }
    let mut node = Node::start(lab, router)?;
    loop {
        let input = node.next().await;
        node.take(input).await?;
    }
}
