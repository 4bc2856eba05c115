//! The counters of the servers' XDP programs.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use edgelab_control::message::ConductorRequest;
use edgelab_control::{Lab, steering};
use edgelab_topology::plan::Steering;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

/// Packets by server, and then by verdict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters(pub BTreeMap<String, steering::Counters>);

impl Counters {
    /// A server that is down gives the last figures that it reported.
    pub(crate) async fn read(lab: &Lab) -> Result<Self> {
        if lab.plan.edge.steering == Steering::Ecmp {
            return Ok(Self::default());
        }
        let calls = lab.plan.pops.iter().map(|pop| lab.call_once_up(pop.router, ConductorRequest::Count));
        let statuses = try_join_all(calls).await.context("cannot read the XDP counters")?;
        let servers = statuses.into_iter().flatten().flat_map(|status| status.servers);
        Ok(Self(servers.map(|server| (server.name.to_string(), server.counters)).collect()))
    }

    /// Those that have risen since `earlier`, and by how much.
    pub(crate) fn since(mut self, earlier: &Self) -> Self {
        for (server, counters) in &mut self.0 {
            counters.retain(|verdict, packets| {
                let before = earlier.0.get(server).and_then(|counters| counters.get(verdict));
                *packets = packets.saturating_sub(before.copied().unwrap_or_default());
                *packets > 0
            });
        }
        self
    }
}
