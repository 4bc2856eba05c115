//! Faults on links: what happens to their frames, and to their carrier.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use edgelab_control::{Lab, fault};
use edgelab_topology::demand::Strain;
use edgelab_topology::fault::{Break, Link};
use rtnetlink::{Handle, LinkUnspec};
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use crate::links::{Links, PortIndex};
use crate::pump;

pub struct Faults {
    /// With the newest Plan.
    pub lab: watch::Sender<Lab>,
    links: Arc<Mutex<Links>>,
    netlink: Handle,
    /// The task of each link that flaps. Locked for the whole of a change.
    flapping: tokio::sync::Mutex<BTreeMap<Link, AbortHandle>>,
}

impl Faults {
    /// Takes up the faults in force.
    pub async fn start(lab: Lab, links: Arc<Mutex<Links>>, netlink: Handle) -> Result<Arc<Self>> {
        if fault::file(&lab.state).exists() {
            // The kernel has kept each carrier as the last wire left it.
            pump::lock(&links).forget_carriers();
        }
        let faults = Arc::new(Self { lab: watch::Sender::new(lab), links, netlink, flapping: Default::default() });
        faults.clone().read().await?;
        Ok(faults)
    }

    /// Returns once every link is as the faults say. One that flaps has then been cut for the first time.
    pub async fn read(self: Arc<Self>) -> Result<()> {
        let mut flapping = self.flapping.lock().await;
        let faults = fault::in_force(&self.lab.borrow().state)?;
        pump::lock(&self.links).uplinks.revise(&self.lab.borrow().plan, &Strain::of(&faults));
        let changes = pump::lock(&self.links).set_faults(&faults.links());
        changes.iter().filter_map(|change| flapping.remove(&change.link)).for_each(|task| task.abort());
        let now = Instant::now();
        for change in changes {
            let switched = self.set_carrier(&change.ports, change.lost.is_none()).await;
            // So that the next call does not take the rest for done.
            switched.inspect_err(|_| pump::lock(&self.links).forget_carriers())?;
            if let Some(Break::Flap(time)) = change.lost {
                flapping.insert(change.link, self.clone().keep_flapping(change.link, change.ports, now, time));
            }
        }
        Ok(())
    }

    fn keep_flapping(
        self: Arc<Self>,
        link: Link,
        ports: Vec<PortIndex>,
        cut_at: Instant,
        time: Duration,
    ) -> AbortHandle {
        let task = tokio::spawn(async move {
            let mut ticks = tokio::time::interval_at(cut_at + time, time);
            for on in [true, false].into_iter().cycle() {
                ticks.tick().await;
                pump::lock(&self.links).set_broken(link, !on);
                if let Err(error) = self.set_carrier(&ports, on).await {
                    return tracing::error!("a link has stopped flapping: {error:#}");
                }
            }
        });
        task.abort_handle()
    }

    /// A veth whose peer is down has no carrier.
    async fn set_carrier(&self, ports: &[PortIndex], on: bool) -> Result<()> {
        for &PortIndex(index) in ports {
            let link = LinkUnspec::new_with_index(index);
            let link = if on { link.up() } else { link.down() };
            self.netlink.link().set(link.build()).execute().await.context("cannot switch a port")?;
        }
        Ok(())
    }
}
