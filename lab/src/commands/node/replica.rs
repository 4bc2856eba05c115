//! Starting a PoP's D1 replica when it is first called, so that a lab that uses no database pays for none.

use std::net::UdpSocket;
use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::{Context, Result};
use edgelab_control::Lab;
use edgelab_control::event::{EventLog, What};
use edgelab_state::data;
use edgelab_topology::plan::NodeId;
use tokio::process::Command;

const RESTART_PAUSE: Duration = Duration::from_millis(200);

/// Returns only if it cannot go on.
pub async fn supervise(lab: &Lab, router: NodeId) -> Result<()> {
    let node = &lab.plan[router];
    let Some(own) = node.addresses.filter(|_| lab.plan.has_workers()) else { return std::future::pending().await };
    let socket = UdpSocket::bind((own.v4, data::PORT)).context("cannot listen for calls to the D1 replica")?;
    socket.set_nonblocking(true)?;
    loop {
        // The packet stays in the socket, which the replica gets as its standard input.
        let watched = tokio::net::UdpSocket::from_std(socket.try_clone()?)?;
        watched.peek_sender().await?;
        let mut replica = Command::new(std::env::current_exe()?.with_file_name("edge-node"));
        replica.arg("replica").arg("--state").arg(lab.state.path()).args(["--node", &node.name]);
        let cause = match replica.stdin(OwnedFd::from(watched.into_std()?)).kill_on_drop(true).status().await {
            Ok(status) => format!("the D1 replica ended ({status})"),
            Err(error) => format!("cannot start the D1 replica: {error}"),
        };
        tracing::warn!("{cause}");
        EventLog::open(&lab.state, &node.name)?.record(What::Restart { cause });
        tokio::time::sleep(RESTART_PAUSE).await;
    }
}
