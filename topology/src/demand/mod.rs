//! Demand and capacity. Both are plain numbers in one unit, whichever the file's author has in mind.
//!
//! ```text
//!  demand and floods ──► an uplink's capacity ──► the PoP's filter ──► its servers' capacity ──► served
//! ```

mod flood;
mod overload;
mod rule;
mod strain;

use serde::{Deserialize, Serialize};

pub use self::flood::{Flood, Senders, Shape};
pub use self::overload::{Governor, Overload, Reaction};
pub use self::rule::{Action, MAX_RULES, Match, Packet, Protocol, Rule, Span};
pub use self::strain::{SOURCE_PORTS, Strain, Stream, User};
use crate::fault::{Direction, Effect, Fault, Link};
use crate::plan::{Plan, Pop};

/// The most that a demand or a capacity can be. Sums of such numbers stay exact to well under 1.
pub const MAX_AMOUNT: f64 = 1e13;

/// How much a PoP can take, and what it does about more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Capacity {
    /// That of all its servers together. Each has a part of it, by its weight.
    pub servers: Option<f64>,
    pub uplinks: Vec<Uplink>,
    /// `None` if it absorbs.
    pub overload: Option<Overload>,
}

/// A link from a neighbour that has a capacity.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Uplink {
    pub link: Link,
    pub capacity: f64,
}

/// The load on a PoP's servers or on one of its uplinks, in the file's unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    /// The PoP's, or the link's.
    pub name: String,
    /// All that reaches it, floods too.
    pub load: f64,
    pub capacity: Option<f64>,
    pub dropped: f64,
}

impl Gauge {
    pub fn is_overloaded(&self) -> bool {
        self.dropped > 0.0
    }
}

impl Capacity {
    pub fn is_stated(&self) -> bool {
        self.servers.is_some() || !self.uplinks.is_empty()
    }
}

impl Uplink {
    /// The one in which it has its capacity.
    pub fn direction(&self, plan: &Plan, pop: &Pop) -> Direction {
        let [one, other] = self.link.directions(plan);
        if one.ends(plan)[1] == pop.router { one } else { other }
    }
}

impl Plan {
    pub fn has_capacity(&self) -> bool {
        self.pops.iter().any(|pop| pop.capacity.is_stated())
    }

    /// Whether load matters at any time, if these faults come one after another.
    pub fn has_load<'a>(&self, faults: impl IntoIterator<Item = &'a Fault>) -> bool {
        let mut effects = faults.into_iter().flat_map(|fault| fault.effects(self));
        self.has_capacity() || effects.any(|effect| matches!(effect, Effect::Flood(..) | Effect::Filter(..)))
    }

    pub fn reacts_to_overload(&self) -> bool {
        self.pops.iter().any(|pop| pop.capacity.overload.is_some())
    }
}

/// Reads a demand or a capacity in a fault.
fn amount(text: &str) -> Option<f64> {
    text.parse().ok().filter(|amount| (0.0..=MAX_AMOUNT).contains(amount))
}
