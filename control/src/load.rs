//! Reading the load that a running lab's PoPs have measured.

use edgelab_base::Timestamp;
use edgelab_topology::demand::Gauge;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use crate::message::InitRequest;
use crate::{Error, Lab};

/// One PoP's load, as the mean of a short while.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// The end of that while.
    pub at: Timestamp,
    /// The PoP's servers, and then its uplinks.
    pub gauges: Vec<Gauge>,
    pub is_shedding: bool,
}

/// A gauge, with whether its PoP is doing what its `overload` says.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Level {
    #[serde(flatten)]
    pub gauge: Gauge,
    pub shedding: bool,
}

impl Lab {
    /// Each PoP's, in order of time. A lab with no capacity has none.
    pub async fn readings_since(&self, since: Timestamp) -> Result<Vec<Vec<Reading>>, Error> {
        let pops = self.plan.pops.iter().filter(|_| self.plan.has_capacity());
        let statuses = try_join_all(pops.map(|pop| self.call(pop.router, InitRequest::Load { since }))).await?;
        Ok(statuses.into_iter().map(|status| status.load).collect())
    }

    /// The mean of each gauge's readings.
    pub async fn levels_since(&self, since: Timestamp) -> Result<Vec<Level>, Error> {
        let mut levels = Vec::new();
        for readings in self.readings_since(since).await? {
            let Some(Reading { gauges, is_shedding, .. }) = readings.last() else { continue };
            for last in gauges {
                let own = || readings.iter().flat_map(|it| &it.gauges).filter(|it| it.name == last.name);
                let mean = |amount: fn(&Gauge) -> f64| own().map(amount).sum::<f64>() / own().count() as f64;
                let gauge = Gauge { load: mean(|it| it.load), dropped: mean(|it| it.dropped), ..last.clone() };
                levels.push(Level { gauge, shedding: *is_shedding });
            }
        }
        Ok(levels)
    }
}
