//! Faults on links: what happens to their frames, and to their carrier.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use edgelab_control::message::LinkChange;
use edgelab_control::restart::SavedFaults;
use rtnetlink::{Handle, LinkUnspec};
use serde::{Deserialize, Serialize};
use tokio::task::AbortHandle;
use tokio::time::Instant;

use crate::links::{Link, Links, PortIndex};
use crate::pump;

pub struct Faults {
    links: Arc<Mutex<Links>>,
    netlink: Handle,
    saved: SavedFaults,
    /// Locked for the whole of a change, so that the file follows the order of the changes.
    in_force: tokio::sync::Mutex<HashMap<Link, LinkFaults>>,
}

/// What a new wire must know of one link. The kernel keeps its carrier.
#[derive(Default, Serialize, Deserialize)]
struct LinkFaults {
    broken: bool,
    delay: Option<Duration>,
    loss: Option<f64>,
    flap: Option<Duration>,
    #[serde(skip)]
    flapping: Option<AbortHandle>,
}

impl LinkFaults {
    fn change(&mut self, change: LinkChange) {
        match change {
            LinkChange::Delay(rtt) => self.delay = Some(rtt),
            LinkChange::Loss(share) => self.loss = Some(share),
            LinkChange::Cut | LinkChange::Blackhole => {
                self.stop_flapping();
                self.broken = true;
            }
            LinkChange::Restore => {
                self.stop_flapping();
                *self = Self::default();
            }
        }
    }

    fn stop_flapping(&mut self) {
        self.flap = None;
        if let Some(task) = self.flapping.take() {
            task.abort();
        }
    }

    /// The changes that bring a link with no fault to this state.
    fn changes(&self) -> impl Iterator<Item = LinkChange> {
        let broken = self.broken.then_some(LinkChange::Blackhole);
        [self.delay.map(LinkChange::Delay), self.loss.map(LinkChange::Loss), broken].into_iter().flatten()
    }
}

impl Faults {
    /// Puts back in force whatever the wire before this one held.
    pub async fn resume(links: Arc<Mutex<Links>>, netlink: Handle, saved: SavedFaults) -> Result<Arc<Self>> {
        let earlier: Vec<(Link, LinkFaults)> = saved.load()?.unwrap_or_default();
        let faults = Arc::new(Self { links, netlink, saved, in_force: Default::default() });
        for (id, mut link) in earlier {
            link.changes().try_for_each(|change| pump::lock(&faults.links).change(&[id], change).map(drop))?;
            if let Some(time) = link.flap {
                let ports = pump::lock(&faults.links).set_broken(&[id], true)?;
                faults.set_carrier(ports, false).await?;
                link.flapping = Some(faults.clone().keep_flapping(id, Instant::now(), time));
            }
            faults.in_force.lock().await.insert(id, link);
        }
        Ok(faults)
    }

    pub async fn change(&self, ids: &[Link], change: LinkChange) -> Result<()> {
        let mut in_force = self.in_force.lock().await;
        let ports = pump::lock(&self.links).change(ids, change)?;
        ids.iter().for_each(|&id| in_force.entry(id).or_default().change(change));
        match change {
            LinkChange::Cut => self.set_carrier(ports, false).await?,
            LinkChange::Restore => self.set_carrier(ports, true).await?,
            LinkChange::Blackhole | LinkChange::Delay(_) | LinkChange::Loss(_) => {}
        }
        Ok(self.saved.save(&Vec::from_iter(in_force.iter()))?)
    }

    /// Returns once the links are cut for the first time.
    pub async fn flap(self: Arc<Self>, ids: &[Link], time: Duration) -> Result<()> {
        self.change(ids, LinkChange::Cut).await?;
        let (mut in_force, cut_at) = (self.in_force.lock().await, Instant::now());
        for &id in ids {
            let link = in_force.entry(id).or_default();
            link.stop_flapping();
            (link.flap, link.flapping) = (Some(time), Some(self.clone().keep_flapping(id, cut_at, time)));
        }
        Ok(self.saved.save(&Vec::from_iter(in_force.iter()))?)
    }

    fn keep_flapping(self: Arc<Self>, id: Link, cut_at: Instant, time: Duration) -> AbortHandle {
        let task = tokio::spawn(async move {
            let mut ticks = tokio::time::interval_at(cut_at + time, time);
            for on in [true, false].into_iter().cycle() {
                ticks.tick().await;
                let ports = pump::lock(&self.links).set_broken(&[id], !on);
                if let Err(error) = async { self.set_carrier(ports?, on).await }.await {
                    return tracing::error!("a link has stopped flapping: {error:#}");
                }
            }
        });
        task.abort_handle()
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
