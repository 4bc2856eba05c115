//! The isolates' memory budget, as metrics.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use edge_runtime::Usage;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;

#[derive(Debug)]
pub struct Budget(pub Arc<Usage>);

impl Collector for Budget {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Usage { budget, bytes, evicted, ended, .. } = &*self.0;
        for (name, help, value) in [
            ("edge_isolate_memory_bytes", "Memory of all isolates.", bytes.load(Relaxed)),
            ("edge_isolate_memory_budget_bytes", "The most that they may take.", *budget),
        ] {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&(value as i64))?;
        }
        let help = "Isolates that were given up to keep the memory budget.";
        let mut family = encoder.encode_descriptor("edge_isolate_evictions", help, None, MetricType::Counter)?;
        for (state, count) in [("idle", evicted), ("busy", ended)] {
            ConstCounter::new(count.load(Relaxed) as u64).encode(family.encode_family(&[("state", state)])?)?;
        }
        Ok(())
    }
}
