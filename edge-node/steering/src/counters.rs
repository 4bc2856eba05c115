//! The XDP program's counters.

use std::path::Path;

use aya::maps::{Map, MapData, PerCpuArray};
use edge_xdp_shared::Verdict;

use crate::Error;
use crate::error::failed_to;

/// The node's own BPF file system, where the program and its table outlive the agent.
pub const PINS: &str = "/sys/fs/bpf";

/// How many packets have had each verdict since the node started.
pub struct Counters(PerCpuArray<MapData, u64>);

impl Counters {
    pub(crate) const PIN: &str = "steering-counters";

    /// Those of this node's program: `None` under `steering: ecmp`, where it has none.
    /// Opening them needs root, and reading them does not.
    pub fn open() -> Result<Option<Self>, Error> {
        let pin = Path::new(PINS).join(Self::PIN);
        if !pin.exists() {
            return Ok(None);
        }
        let map = MapData::from_pin(&pin).map_err(failed_to(format!("open {}", pin.display())))?;
        Self::new(Map::PerCpuArray(map)).map(Some)
    }

    pub(crate) fn new(map: Map) -> Result<Self, Error> {
        map.try_into().map(Self).map_err(failed_to("open the steering counters"))
    }

    pub fn get(&self, verdict: Verdict) -> Result<u64, Error> {
        let per_cpu = self.0.get(&(verdict as u32), 0).map_err(failed_to("read a steering counter"))?;
        Ok(per_cpu.iter().sum())
    }

    /// Every counter, under its verdict's name.
    pub fn read(&self) -> Result<Vec<(&'static str, u64)>, Error> {
        Verdict::ALL.into_iter().map(|verdict| Ok((verdict.name(), self.get(verdict)?))).collect()
    }
}
