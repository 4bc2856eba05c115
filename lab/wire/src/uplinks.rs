//! The uplinks that have a capacity. Each drops frames on their way to its PoP, as a server's XDP program does.

use std::collections::BTreeMap;

use edge_xdp_shared::Meter;
use edgelab_base::Timestamp;
use edgelab_topology::Plan;
use edgelab_topology::demand::Strain;
use edgelab_topology::fault::{Direction, Link};

use crate::class::is_load;

#[derive(Default)]
pub struct Uplinks(BTreeMap<Direction, Uplink>);

#[derive(Default)]
struct Uplink {
    packets_a_second: Option<f64>,
    meter: Meter,
    /// The packets of load that it has carried, and dropped.
    counts: [u64; 2],
}

impl Uplinks {
    pub fn revise(&mut self, plan: &Plan, strain: &Strain) {
        let (mut earlier, scale) = (std::mem::take(&mut self.0), strain.scale(plan));
        for (pop, stated) in plan.pops.iter().flat_map(|pop| pop.capacity.uplinks.iter().map(move |it| (pop, it))) {
            let (way, rate) = (stated.direction(plan, pop), stated.capacity * scale);
            let uplink = self.0.entry(way).or_insert(earlier.remove(&way).unwrap_or_default());
            if uplink.packets_a_second.replace(rate) != Some(rate) {
                uplink.meter = Meter::new(rate);
            }
        }
    }

    /// For a frame that is no router's own.
    pub fn passes(&mut self, way: Direction, frame: &[u8], at: Timestamp, random: impl FnOnce() -> u32) -> bool {
        let Some(Uplink { meter, counts, .. }) = self.0.get_mut(&way) else { return true };
        if !is_load(frame) {
            return meter.spares(at.0, random());
        }
        let passes = meter.admits(at.0);
        counts[usize::from(!passes)] += 1;
        passes
    }

    pub fn counts(&self) -> Vec<(Link, [u64; 2])> {
        self.0.iter().map(|(way, uplink)| (way.link(), uplink.counts)).collect()
    }
}
