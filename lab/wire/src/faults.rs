//! Faults on links: what happens to their frames, and to their carrier.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use edgelab_control::message::LinkChange;
use rtnetlink::{Handle, LinkUnspec};
use tokio::task::AbortHandle;

use crate::links::{Link, Links, PortIndex};
use crate::pump;

pub struct Faults {
    links: Arc<Mutex<Links>>,
    netlink: Handle,
    flapping: tokio::sync::Mutex<HashMap<Link, AbortHandle>>,
}

impl Faults {
    pub fn new(links: Arc<Mutex<Links>>, netlink: Handle) -> Self {
        Self { links, netlink, flapping: Default::default() }
    }

    pub async fn change(&self, ids: &[Link], change: LinkChange) -> Result<()> {
        let carrier = match change {
            LinkChange::Delay(_) | LinkChange::Loss(_) => return pump::lock(&self.links).change(ids, change).map(drop),
            LinkChange::Blackhole => None,
            LinkChange::Cut => Some(false),
            LinkChange::Restore => Some(true),
        };
        let mut flapping = self.flapping.lock().await;
        ids.iter().filter_map(|id| flapping.remove(id)).for_each(|task| task.abort());
        let ports = pump::lock(&self.links).change(ids, change)?;
        if let Some(on) = carrier { self.set_carrier(ports, on).await } else { Ok(()) }
    }

    /// Returns once the links are cut for the first time.
    pub async fn flap(self: Arc<Self>, ids: &[Link], time: Duration) -> Result<()> {
        self.change(ids, LinkChange::Cut).await?;
        let start = tokio::time::Instant::now() + time;
        for &id in ids {
            let faults = self.clone();
            let task = tokio::spawn(async move {
                let mut ticks = tokio::time::interval_at(start, time);
                for on in [true, false].into_iter().cycle() {
                    ticks.tick().await;
                    let ports = pump::lock(&faults.links).set_broken(&[id], !on);
                    if let Err(error) = async { faults.set_carrier(ports?, on).await }.await {
                        return tracing::error!("a link has stopped flapping: {error:#}");
                    }
                }
            });
            self.flapping.lock().await.insert(id, task.abort_handle());
        }
        Ok(())
    }

    /// A veth whose peer is down has no carrier.
    async fn set_carrier(&self, ports: Vec<PortIndex>, on: bool) -> Result<()> {
        for PortIndex(index) in ports {
            let link = LinkUnspec::new_with_index(index);
            let link = if on { link.up() } else { link.down() };
            self.netlink.link().set(link.build()).execute().await.context("cannot switch a port")?;
        }
        Ok(())
    }
}
