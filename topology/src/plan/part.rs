//! The part of a Plan that one PoP needs. If every process read all of it, a lab's memory and the time that it takes to
//! start would grow with the square of its size.

use std::collections::{BTreeMap, BTreeSet};

use edgelab_base::Name;
use serde::{Deserialize, Serialize};

use super::{Node, Plan, Pop, Prefix, Role, Segment};

#[derive(Serialize, Deserialize)]
pub struct Part {
    /// By their ids, of so many in all.
    nodes: (BTreeMap<usize, Node>, usize),
    segments: (BTreeMap<usize, Segment>, usize),
    /// It has neither of those.
    rest: Plan,
}

impl Plan {
    /// What the router and the servers of `pop` need to know, unless that is everything.
    pub fn part_for(&self, pop: &Pop) -> Option<Part> {
        // Load, steering by DNS and the checks on a user's own filters each look at the whole lab.
        if self.has_capacity() || self.dns.is_some() || self[pop.router].bird.is_some() {
            return None;
        }
        let is_own = |node| node == pop.router || pop.servers.contains(&node);
        let segments = self.each_segment().filter(|(_, segment)| segment.ends.iter().any(|end| is_own(end.node)));
        let segments = BTreeMap::from_iter(segments.map(|(id, segment)| (id.0, segment.clone())));
        let near = BTreeSet::from_iter(segments.values().flat_map(|segment| &segment.ends).map(|end| end.node));
        let nodes =
            self.each_node().filter(|(id, node)| near.contains(id) || matches!(node.role, Role::Core | Role::Wire));
        let own_prefix = |prefix: &Prefix| Prefix {
            name: prefix.name.clone(),
            nets: prefix.nets.clone(),
            announcements: prefix.announcements.iter().filter(|it| it.pop == pop.name).cloned().collect(),
            address: prefix.address.clone(),
            roa: prefix.roa.clone(),
        };
        let rest = Self {
            version: self.version,
            name: self.name.clone(),
            nodes: Vec::new(),
            segments: Vec::new(),
            sessions: self.sessions.iter().filter(|it| it.speakers.iter().any(|it| is_own(it.node))).cloned().collect(),
            prefixes: self.prefixes.iter().map(own_prefix).collect(),
            services: self.services.clone(),
            transits: self.transits.clone(),
            pops: vec![pop.clone()],
            edge: self.edge,
            exchanges: self.exchanges.clone(),
            dns: None,
            storage: self.storage.clone(),
            hyperdrive: Vec::new(),
            link_groups: BTreeMap::new(),
        };
        let nodes = (nodes.map(|(id, node)| (id.0, node.clone())).collect(), self.nodes.len());
        Some(Part { nodes, segments: (segments, self.segments.len()), rest })
    }
}

impl From<Part> for Plan {
    /// Ids stay as they are. A node that is elsewhere has no name, place or address, and such a segment has no ends.
    fn from(Part { nodes, segments, rest }: Part) -> Self {
        fn fill<T: Clone>((mut kept, count): (BTreeMap<usize, T>, usize), blank: &T) -> Vec<T> {
            (0..count).map(|id| kept.remove(&id).unwrap_or_else(|| blank.clone())).collect()
        }
        let node = Node {
            name: Name::NONE,
            role: Role::Wire,
            place: None,
            asn: None,
            addresses: None,
            bird: None,
            demand: None,
        };
        let segment = Segment { ends: Vec::new(), ..segments.0[&rest.pops[0].lan.0].clone() };
        Self { nodes: fill(nodes, &node), segments: fill(segments, &segment), ..rest }
    }
}
