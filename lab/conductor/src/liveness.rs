//! Which servers have a BGP session to the router.
//!
//! BIRD knows, but tells only when asked. So the kernel's routes say when to ask: a session that
//! rises or falls changes the next hops of the service addresses.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use edge_bird::{Bird, Session};
use nix::libc::{RTMGRP_IPV4_ROUTE, RTMGRP_IPV6_ROUTE};
use rtnetlink::sys::protocols::NETLINK_ROUTE;
use rtnetlink::sys::{AsyncSocket, AsyncSocketExt, SocketAddr, TokioSocket};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;

/// How long to wait for a BIRD that does not answer, as it does not while it starts.
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// Publishes which of `protocols` are live: at the start, when the route to a service
/// address changes, and when it is told of a `doubt`.
pub async fn watch_sessions(
    bird: Bird,
    protocols: Vec<String>,
    service_addresses: Vec<IpAddr>,
    doubt: &Notify,
    live: watch::Sender<Vec<bool>>,
) -> Result<()> {
    let mut changes = TokioSocket::new(NETLINK_ROUTE).context("cannot watch routes")?;
    changes.socket_mut().bind(&SocketAddr::new(0, (RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_ROUTE) as u32))?;
    let watch_routes = async {
        let mut message = Vec::with_capacity(4096);
        loop {
            message.clear();
            // An error is the kernel saying that it had to drop some changes.
            if changes.recv(&mut message).await.is_err() || may_concern(&message, &service_addresses) {
                doubt.notify_one();
            }
        }
    };
    let ask_bird = async {
        loop {
            if let Ok(Some(up)) = live_servers(&bird, &protocols).await {
                live.send_replace(up);
                doubt.notified().await;
            } else {
                timeout(RETRY_PAUSE, doubt.notified()).await.ok();
            }
        }
    };
    tokio::select! {
        never = watch_routes => never,
        never = ask_bird => never,
    }
}

/// A server with stale routes counts, as it does in the router's ECMP. `None` while the router itself recovers from a
/// graceful restart, and goes on forwarding as it did.
async fn live_servers(bird: &Bird, protocols: &[String]) -> Result<Option<Vec<bool>>> {
    let among = |sessions: Vec<Session>| {
        let is_live = |name: &String| sessions.iter().any(|it| it.name == *name && (it.established || it.stale));
        Vec::from_iter(protocols.iter().map(is_live))
    };
    // The short listing is usually enough.
    let established = among(bird.sessions().await?);
    if !established.contains(&false) {
        return Ok(Some(established));
    }
    Ok(if bird.channels_to_recover().await?.is_some() {
        None
    } else {
        Some(among(bird.show("protocols all").await?.sessions()))
    })
}

/// A large lab's routers hear a quarter of a million routes, so the message is searched and not parsed.
fn may_concern(message: &[u8], service_addresses: &[IpAddr]) -> bool {
    // Netlink aligns every value to four bytes.
    let has = |octets: &[u8]| message.windows(octets.len()).step_by(4).any(|bytes| bytes == octets);
    service_addresses.iter().any(|address| match address {
        IpAddr::V4(address) => has(&address.octets()),
        IpAddr::V6(address) => has(&address.octets()),
    })
}
