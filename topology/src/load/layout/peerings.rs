//! Where networks meet: transits with each other, PoPs with their peers, exchanges, and the backbone.

use std::collections::HashSet;

use super::{LINK_MTU, Layout, TooBig};
use crate::load::exchanges::{self, Member};
use crate::load::numbering;
use crate::load::pops::Pop;
use crate::load::reader::TransitId;
use crate::load::transits::Transit;
use crate::plan::{Exchange, Medium, NodeId, Relation, Role, Segment};

impl Layout {
    pub(super) fn interconnect(&mut self, transits: &[Transit]) -> Result<(), TooBig> {
        let mut met = HashSet::new();
        for (index, transit) in transits.iter().enumerate() {
            let this = TransitId(index);
            let providers = transit.providers.iter().map(|&(id, _)| (id, Relation::Provider));
            for (other, other_is) in providers.chain(transit.peers.iter().map(|&(id, _)| (id, Relation::Peer))) {
                // Either peer may name the other, or both may.
                if met.insert((this.min(other), this.max(other))) {
                    self.meeting_points(this, other).into_iter().try_for_each(|(a, b)| self.join(a, b, other_is))?;
                }
            }
        }
        Ok(())
    }

    /// Every site that two transits share, or else their nearest pair of sites.
    fn meeting_points(&self, one: TransitId, other: TransitId) -> Vec<(NodeId, NodeId)> {
        let routers = |transit: TransitId| self.plan.transits[transit.0].routers.iter().copied();
        let pairs = || routers(one).flat_map(|a| routers(other).map(move |b| (a, b)));
        let shared: Vec<_> = pairs().filter(|&(a, b)| self.place(a).code == self.place(b).code).collect();
        if shared.is_empty() { self.nearest(pairs()).into_iter().collect() } else { shared }
    }

    /// A PoP has a link of its own to each peer's nearest site.
    pub(super) fn peer(&mut self, pops: &[Pop]) -> Result<(), TooBig> {
        for (index, pop) in pops.iter().enumerate() {
            let router = self.plan.pops[index].router;
            self.entrances(router, &pop.peers)
                .into_iter()
                .try_for_each(|peer| self.join(router, peer, Relation::Peer))?;
        }
        Ok(())
    }

    /// The fabric is where the route server is, and each member's line reaches it from where that member is.
    pub(super) fn exchange(&mut self, exchange: &exchanges::Exchange) {
        let (name, id) = (exchange.name.clone(), self.next_node());
        let asn = self.asns.unless(exchange.asn, numbering::stub_asn(id));
        let role = Role::RouteServer { exchange: name.clone() };
        let route_server = self.node(&name, role, &exchange.place, asn, numbering::loopback(id));
        self.plan.nodes[id.0].bird.clone_from(&exchange.bird);

        let router = |member: &Member| match *member {
            Member::Pop(index) => self.plan.pops[index].router,
            Member::Site(transit, site) => self.plan.transits[transit.0].routers[site],
        };
        let members: Vec<NodeId> = exchange.members.iter().map(router).collect();
        let nodes = || [route_server].into_iter().chain(members.iter().copied());
        let subnets = numbering::exchange(self.plan.exchanges.len());
        let lines = nodes().map(|node| self.line(node, route_server)).collect();
        let end = |(index, node)| self.end(index, node, numbering::exchange_end(subnets, index), self.wire);
        let ends = nodes().enumerate().map(end).collect();
        let segment = self.segment(Segment { medium: Medium::Exchange(lines), subnets, mtu: LINK_MTU, ends });
        members.iter().for_each(|&member| self.session(segment, member, route_server, Relation::RouteServer));
        self.plan.exchanges.push(Exchange { name, route_server, members, segment });
    }

    pub(super) fn backbone(&mut self, pairs: &[[usize; 2]]) -> Result<(), TooBig> {
        pairs.iter().try_for_each(|pair| {
            let [one, other] = pair.map(|index| self.plan.pops[index].router);
            self.join(one, other, Relation::Backbone)
        })
    }
}
