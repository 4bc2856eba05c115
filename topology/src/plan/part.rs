//! The part of a Plan that one PoP needs. With all of it in every process, a lab's memory would grow with its square.

use std::collections::BTreeSet;

use super::{NodeId, Plan};

impl Plan {
    /// What the router and the servers of `node`'s PoP need to know. Nodes and segments keep their ids, but those
    /// elsewhere have no place and no ends. Any other node needs the whole.
    pub fn seen_from(mut self, node: NodeId) -> Self {
        // Load, steering by DNS and the checks on a user's own filters each look at the whole lab.
        let looks_far = self.has_capacity() || self.dns.is_some() || self[node].bird.is_some();
        let Some(pop) = self.pop_of(node).filter(|_| !looks_far).cloned() else { return self };
        let is_own = |node: NodeId| node == pop.router || pop.servers.contains(&node);
        self.sessions.retain(|session| session.speakers.iter().any(|speaker| is_own(speaker.node)));
        for segment in self.segments.iter_mut().filter(|segment| !segment.ends.iter().any(|end| is_own(end.node))) {
            segment.ends.clear();
        }
        let near = BTreeSet::from_iter(self.segments.iter().flat_map(|segment| &segment.ends).map(|end| end.node.0));
        for (_, far) in self.nodes.iter_mut().enumerate().filter(|(index, _)| !near.contains(index)) {
            far.place = None;
        }
        for prefix in &mut self.prefixes {
            prefix.announcements.retain(|announcement| announcement.pop == pop.name);
        }
        self.pops = vec![pop];
        // A copy lies close together, so the pages of the whole can go back to the system.
        self.clone()
    }
}
