//! Taking up a new Plan, in which the PoP may have other service addresses, with no gap on those that stay.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use edge_steering::Steering;
use edgelab_control::Lab;
use edgelab_topology::plan::NodeId;
use tokio::sync::watch;

/// Beside `bird.conf`.
const RUNNING: &str = "running.conf";

/// Follows the conductor, and greets it again under each new Plan, so that it sends the tables of any new addresses.
pub async fn steer(
    steering: &Steering,
    mut labs: watch::Receiver<Arc<Lab>>,
    serving: watch::Receiver<BTreeSet<IpAddr>>,
    table: watch::Sender<Option<u64>>,
) -> Result<()> {
    loop {
        tokio::select! {
            biased;
            Ok(()) = labs.changed() => {}
            error = steering.follow(serving.clone(), table.clone()) => return Err(error.into()),
        }
    }
}

/// The command by which BIRD takes the config that the node's init has written. In that file every route is disabled,
/// so BIRD would withdraw them all. It is given a copy, in which the `enabled` protocols are not.
pub fn reload_command(lab: &Lab, server: NodeId, enabled: &BTreeSet<String>) -> Result<String> {
    let path = lab.state.bird_config(&lab.plan[server].name);
    let config = std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let enable = |protocol: &str| match protocol.split_once(' ') {
        Some((name, _)) if enabled.contains(name) => protocol.replacen("disabled;", "", 1),
        _ => protocol.to_owned(),
    };
    let config = Vec::from_iter(config.split("protocol static ").map(enable)).join("protocol static ");
    lab.state.write_public(&path.with_file_name(RUNNING), config)?;
    Ok(format!("configure \"{RUNNING}\""))
}
