//! The core: the primary of the log of deployments.

use anyhow::{Result, ensure};
use edgelab_control::{Lab, StateDir};
use edgelab_topology::plan::Role;

#[tokio::main(flavor = "current_thread")]
pub async fn run(state: StateDir, name: &str) -> Result<()> {
    let lab = Lab::open(state)?;
    ensure!(lab.plan.find_node(name).is_some_and(|id| lab.plan[id].role == Role::Core), "`{name}` is not the core");
    Ok(edge_deployments::primary::run(&lab).await?)
}
