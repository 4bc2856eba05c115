//! The round trips that a survey measured, and what a request would cost in each PoP by them.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use edge_calls::Name;

use crate::wait_log::{Destination, Wait, longest_chain};

/// The price of a trip that one PoP cannot make and another can.
const NO_WAY: Duration = Duration::from_secs(10);
/// No answer comes in less than a round trip. One that took less than this share of it came from a cache.
const LEAST_TRIP: f64 = 0.75;

/// One PoP's round trips.
#[derive(Clone, Debug)]
pub struct RoundTrips {
    /// The server that measured them, and that would take the requests.
    pub server: Name,
    /// To the server that asked.
    pub hop: Duration,
    /// To each destination that answered.
    pub onward: HashMap<Destination, Duration>,
}

#[derive(Clone, Debug, Default)]
pub struct LatencyMap {
    pub destinations: Vec<Destination>,
    /// Each PoP that answered, and has the Worker.
    pub pops: BTreeMap<Name, RoundTrips>,
}

/// A request that has been answered.
#[derive(Clone, Debug)]
pub struct Sample {
    pub ran_in: Name,
    pub waits: Vec<Wait>,
}

impl LatencyMap {
    /// How long the request would have spent on the network, had it run in `pop`. The rest of its time, the
    /// Worker's and the database's own work, is the same everywhere. `None` if the map cannot tell.
    pub fn cost(&self, sample: &Sample, pop: &Name) -> Option<Duration> {
        let (ran_in, there) = (self.pops.get(&sample.ran_in)?, self.pops.get(pop)?);
        if !sample.waits.iter().all(|wait| self.destinations.contains(&wait.to)) {
            return None;
        }
        let was_trip = |wait: &Wait| match ran_in.onward.get(&wait.to) {
            Some(rtt) => wait.ended.saturating_sub(wait.began) >= rtt.mul_f64(LEAST_TRIP),
            None => self.pops.values().any(|any| any.onward.contains_key(&wait.to)),
        };
        let trip = |wait: &Wait| there.onward.get(&wait.to).copied().unwrap_or(NO_WAY);
        let trips = longest_chain(&sample.waits, |wait| if was_trip(wait) { trip(wait) } else { Duration::ZERO });
        Some(there.hop + trips)
    }
}
