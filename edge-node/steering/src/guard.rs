//! The maps of the filter and of the server's capacity.

use aya::Ebpf;
use aya::maps::{Array, MapData};
use edge_xdp_shared::Meter;
use edgelab_control::mitigation::Tree;
use edgelab_topology::demand::{Action, Rule};

use crate::Error;
use crate::error::failed_to;
use crate::program::Value;

/// How many packets a second stand for one unit, and the server's capacity in that unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    pub scale: f64,
    pub capacity: Option<f64>,
}

pub struct Guard {
    rules: Vec<Rule>,
    hits: Array<MapData, u64>,
    limits: Array<MapData, Value<Meter>>,
    capacity: Array<MapData, Value<Meter>>,
    rates: Option<Rates>,
}

impl Guard {
    pub(crate) fn new(ebpf: &mut Ebpf, rules: &[Rule], tree: &Tree) -> Result<Self, Error> {
        let mut fill = || {
            let mut map = |name| ebpf.take_map(name).expect("the program has this map");
            let mut nodes = Array::try_from(map("TREE"))?;
            (0..).zip(&tree.nodes).try_for_each(|(index, &node)| nodes.set(index, Value(node), 0))?;
            let (hits, limits, capacity) =
                (map("HITS").try_into()?, map("LIMITS").try_into()?, map("CAPACITY").try_into()?);
            Ok::<_, aya::maps::MapError>(Self { rules: rules.to_vec(), hits, limits, capacity, rates: None })
        };
        fill().map_err(failed_to("install the filter"))
    }

    pub fn rates(&self) -> Option<Rates> {
        self.rates
    }

    pub fn set_rates(&mut self, rates @ Rates { scale, capacity }: Rates) -> Result<(), Error> {
        if self.rates.replace(rates) == Some(rates) {
            return Ok(());
        }
        for (index, rule) in (0..).zip(&self.rules) {
            if let Action::Limit(amount) = rule.action {
                self.limits.set(index, Value(Meter::new(amount * scale)), 0).map_err(failed_to("set a rule's rate"))?;
            }
        }
        let meter = capacity.map(|capacity| Meter::new(capacity * scale)).unwrap_or_default();
        self.capacity.set(0, Value(meter), 0).map_err(failed_to("set the server's capacity"))
    }

    /// Each rule that has dropped any packets, and how many.
    pub fn hits(&self) -> Result<Vec<(Rule, u64)>, Error> {
        let hits = self.rules.iter().zip(self.hits.iter()).map(|(&rule, count)| Ok((rule, count?)));
        let hits: Result<Vec<_>, aya::maps::MapError> = hits.filter(|it| !matches!(it, Ok((_, 0)))).collect();
        hits.map_err(failed_to("read a rule's counter"))
    }

    /// Takes over the counts of the rules that an earlier program also has.
    pub(crate) fn inherit(&mut self, earlier: &Self) -> Result<(), Error> {
        for (rule, count) in earlier.hits()? {
            if let Some(index) = self.rules.iter().position(|own| *own == rule) {
                self.hits.set(index as u32, count, 0).map_err(failed_to("copy a rule's counter"))?;
            }
        }
        Ok(())
    }
}
