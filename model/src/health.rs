//! Which of a PoP's servers announce each address, and which of those answer on it.

use std::collections::BTreeSet;
use std::net::IpAddr;

use edgelab_topology::plan::{NodeId, Plan, Pop};
use ipnet::IpNet;

/// The extra copies of its ASN that a PoP below `min_healthy` announces.
pub const WEAK_PREPEND: u8 = 3;

/// What faults have done to servers.
#[derive(Clone, Debug, Default)]
pub(super) struct Health {
    /// Those that announce nothing.
    pub silent: BTreeSet<NodeId>,
    pub failed_checks: BTreeSet<(NodeId, IpAddr)>,
    pub failed_services: BTreeSet<(NodeId, IpAddr)>,
}

impl Health {
    pub fn is_healthy(&self, server: NodeId, address: IpAddr) -> bool {
        !self.silent.contains(&server) && !self.failed_checks.contains(&(server, address))
    }

    /// The copies of its ASN that a PoP adds for want of servers that are healthy on an address.
    /// `None` if it has none, and so is silent.
    pub fn weakness(&self, pop: &Pop, address: IpAddr) -> Option<u8> {
        let healthy = pop.servers.iter().filter(|&&server| self.is_healthy(server, address)).count();
        (healthy > 0).then_some(if healthy < pop.min_healthy { WEAK_PREPEND } else { 0 })
    }

    /// The same for a net, which goes by its own service address. A part of a net is announced while any net around it
    /// is, and is as weak as the smallest of those.
    pub fn weakness_on(&self, plan: &Plan, pop: &Pop, net: IpNet) -> Option<u8> {
        let nets = plan.nets_and_addresses(pop);
        let &(own, address) = nets.iter().filter(|(own, _)| own.contains(&net)).max_by_key(|it| it.0.prefix_len())?;
        let is_up =
            |&(other, address): &(IpNet, _)| other.contains(&net.addr()) && self.weakness(pop, address).is_some();
        let is_covered = || own != net && nets.iter().any(is_up);
        self.weakness(pop, address)
            .or_else(|| is_covered().then_some(if pop.min_healthy > 1 { WEAK_PREPEND } else { 0 }))
    }

    /// Why nothing answers on an address behind a PoP's router. Or else, why a flow may go unanswered, if it may.
    pub fn service_at(&self, plan: &Plan, router: NodeId, address: IpAddr) -> Result<Option<String>, String> {
        let pop = plan.pop_of(router).filter(|_| !self.failed_services.is_empty());
        let (answering, failed) = pop.map(|pop| self.takers(pop, address)).unwrap_or_default();
        if answering.is_empty() && !failed.is_empty() {
            return Err(format!("the service has failed at {}", plan[router].name));
        }
        Ok(failed.first().map(|&server| format!("a flow may go to {}, whose service has failed", plan[server].name)))
    }

    /// The servers that take new flows to an address: those that answer them, and those that do not.
    fn takers(&self, pop: &Pop, address: IpAddr) -> (Vec<NodeId>, Vec<NodeId>) {
        let mut takers =
            Vec::from_iter(pop.servers.iter().zip(&pop.weights).filter(|it| self.is_healthy(*it.0, address)));
        if takers.iter().any(|&(_, &weight)| weight > 0) {
            takers.retain(|&(_, &weight)| weight > 0);
        }
        takers.into_iter().map(|(&server, _)| server).partition(|&it| !self.failed_services.contains(&(it, address)))
    }
}
