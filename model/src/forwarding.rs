//! Where packets for one address go under any policy: by the longest match, afresh at each router.

use std::cell::OnceCell;
use std::collections::HashMap;

use edgelab_topology::plan::NodeId;

use super::capacity::Entry;
use super::conditions::Conditions;
use super::convergence::{Convergence, Rival, Table};
use super::decision::Hop;
use super::doubt::{Doubt, other_states};
use super::model::{Model, Path};
use super::policy::{Net, Policy};
use super::study::Care;

/// How far a packet gets, and what becomes of it there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Journey {
    pub path: Path,
    pub outcome: Outcome,
    pub entry: Option<Entry>,
}

impl Journey {
    /// Where the packet arrives, if it does.
    pub fn end(&self) -> Option<NodeId> {
        (self.outcome == Outcome::Arrives).then(|| self.path.end())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Arrives,
    NoRoute,
    /// By a router that announces the net, but has nothing that answers on the address.
    Dropped,
    Loops,
}

impl Outcome {
    /// What becomes of a packet that is lost at a router, as in "its packet loops at x".
    pub fn at(self, router: &str) -> String {
        let what = match self {
            Self::Dropped => "is dropped",
            Self::Loops => "loops",
            Self::NoRoute | Self::Arrives => "has no route",
        };
        format!("{what} at {router}")
    }
}

/// That a packet may go another way than the model's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Uncertainty {
    pub why: Doubt,
    /// Whether it may also end elsewhere.
    pub of_end: bool,
}

/// Everyone's routes to one of the nets around the address.
struct Layer {
    net: Net,
    table: Table,
    /// By the router that forwards. Only for the nets of a service.
    rivals: HashMap<NodeId, Vec<Rival>>,
    others: OnceCell<Vec<(Table, Doubt)>>,
}

pub(super) struct Forwarding<'a> {
    model: &'a Model<'a>,
    conditions: Conditions,
    care: Care,
    /// The longest net first. That one's origins are where packets are meant to go.
    layers: Vec<Layer>,
}

impl<'a> Forwarding<'a> {
    /// `nets` are those that hold the address, the longest first, but for the default route.
    pub fn new(model: &'a Model<'a>, conditions: &Conditions, nets: impl IntoIterator<Item = Net>, care: Care) -> Self {
        let layer = |net| {
            let mut network = Convergence::new(Policy::new(model, conditions, net));
            network.settle();
            let has_ties = care == Care::Full && matches!(net, Net::Service(_) | Net::Prefix(_));
            let judges = model.speakers.iter().filter(|_| has_ties);
            let rivals = judges.map(|&router| (router, network.rivals(router))).collect();
            Layer { net, table: network.table(), rivals, others: OnceCell::new() }
        };
        Self {
            model,
            conditions: conditions.clone(),
            care,
            layers: nets.into_iter().chain([Net::Default]).map(layer).collect(),
        }
    }

    pub fn journey_from(&self, node: NodeId) -> Journey {
        self.walk(node, &self.layers.iter().map(|layer| &layer.table).collect::<Vec<_>>())
    }

    /// `tables` has one for each layer.
    fn walk(&self, mut node: NodeId, tables: &[&Table]) -> Journey {
        let (mut path, mut entry) = (Path::starting_at(node), None);
        let outcome = loop {
            let gateway = self.model.gateway[node.0].map(|(to, over)| (Net::Default, Hop::Forward { to, over }));
            let longest = || self.layers.iter().zip(tables).find_map(|(it, table)| Some((it.net, table.hop(node)?)));
            match gateway.or_else(longest) {
                Some((Net::Service(_) | Net::Home(_), Hop::Stop)) => break Outcome::Arrives,
                Some((Net::Prefix(_), Hop::Stop)) => break Outcome::Dropped,
                Some((Net::Default, Hop::Stop)) | None => break Outcome::NoRoute,
                Some((_, Hop::Forward { to, over })) if self.conditions.drops(over, [node, to]) => {
                    break Outcome::NoRoute;
                }
                Some((_, Hop::Forward { to, .. })) if path.nodes.contains(&to) => break Outcome::Loops,
                Some((_, Hop::Forward { to, over })) => {
                    path.extend(to, self.conditions.one_way(self.model.plan, over, [node, to]));
                    entry = entry.or(self.model.is_pop(to).then_some((over, to)));
                    node = to;
                }
            }
        };
        Journey { path, outcome, entry }
    }

    /// Follows a packet through every combination of the states that the nets may be in.
    pub fn uncertainty_from(&self, node: NodeId) -> Option<Uncertainty> {
        let usual = (self.care == Care::Full).then(|| self.journey_from(node))?;
        let mut customised = usual.path.nodes.iter().filter(|node| self.model.customised.contains(node));
        if let Some(&router) = customised.next() {
            return Some(Uncertainty { why: Doubt::OwnConfig(self.model.plan[router].name.clone()), of_end: true });
        }
        let mut worlds: Vec<(Vec<&Table>, Option<&Doubt>)> = vec![(Vec::new(), None)];
        for layer in &self.layers {
            let others =
                layer.others.get_or_init(|| other_states(&Policy::new(self.model, &self.conditions, layer.net)));
            let states = || [(&layer.table, None)].into_iter().chain(others.iter().map(|(it, why)| (it, Some(why))));
            let combined = worlds.iter().flat_map(|(tables, doubt)| {
                // Users' files are tried one at a time, or their combinations would be too many.
                let is_file = |doubt: Option<&Doubt>| matches!(doubt, Some(Doubt::OwnConfig(_)));
                let states = states().filter(move |&(_, why)| !(is_file(why) && is_file(*doubt)));
                states.map(move |(table, why)| ([&tables[..], &[table]].concat(), why.or(*doubt)))
            });
            worlds = combined.collect();
        }
        let uncertainties = worlds.into_iter().filter_map(|(tables, why)| {
            let (why, other) = (why?, self.walk(node, &tables));
            let of_end = other.end() != usual.end();
            (of_end || other.end().is_some() && other != usual).then(|| Uncertainty { why: why.clone(), of_end })
        });
        uncertainties.min_by_key(|uncertainty| !uncertainty.of_end)
    }

    /// For the route by which `router` forwards.
    pub fn rivals(&self, router: NodeId) -> Vec<Rival> {
        let layer = self.layers.iter().find(|layer| layer.table.hop(router).is_some());
        layer.and_then(|layer| layer.rivals.get(&router)).cloned().unwrap_or_default()
    }
}
