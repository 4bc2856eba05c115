//! Trying what a lab needs from the kernel. Each trial has a thread and namespaces of its own,
//! which go when it ends.

use std::io;

use anyhow::{Context, Result, anyhow};
use nix::sched::{CloneFlags, unshare};
use rtnetlink::{LinkBridge, LinkVeth};

use crate::netns::NODE_NAMESPACES;

pub fn try_namespaces() -> Result<()> {
    apart(|| unshare(NODE_NAMESPACES).context("cannot make namespaces"))
}

pub fn try_links() -> Result<()> {
    apart(|| {
        unshare(CloneFlags::CLONE_NEWNET).context("cannot make a network namespace")?;
        tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
            let (connection, netlink, _) = rtnetlink::new_connection()?;
            tokio::spawn(connection);
            netlink.link().add(LinkVeth::new("a", "b").build()).execute().await.context("cannot make a veth")?;
            netlink.link().add(LinkBridge::new("c").build()).execute().await.context("cannot make a bridge")
        })
    })
}

pub fn try_real_time() -> Result<()> {
    apart(|| edgelab_wire::run_in_real_time().context("SCHED_FIFO is refused, so the wire is less exact"))
}

fn apart(trial: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    std::thread::spawn(trial).join().unwrap_or_else(|_| Err(anyhow!(io::ErrorKind::Other)))
}
