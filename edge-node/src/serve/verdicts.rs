//! The XDP program's counters, as metrics.

use std::fmt;

use edge_steering::Counters;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;

/// Read from the kernel at each scrape.
pub struct Verdicts(pub Counters);

impl Collector for Verdicts {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let counts = self.0.read().inspect_err(|error| tracing::warn!("{error}")).map_err(|_| fmt::Error)?;
        let mut family =
            encoder.encode_descriptor("edge_xdp_packets", "Packets by XDP's verdict.", None, MetricType::Counter)?;
        for (verdict, count) in counts {
            ConstCounter::new(count).encode(family.encode_family(&[("verdict", verdict)])?)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Verdicts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Verdicts")
    }
}
