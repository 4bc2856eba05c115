//! All that faults have done to routing. A router's config follows from the Plan and this alone,
//! and so does a prediction.

use std::collections::{BTreeMap, BTreeSet};

use edgelab_base::Name;
use ipnet::IpNet;

use crate::demand::Reaction;
use crate::fault::{Effect, FaultState, Offer, Party, Side};
use crate::plan::{Asn, BACKBONE_SERVICE_LOCAL_PREF, Community, NodeId, Plan, Pop, Role};

/// The faults in force that change what routers say and prefer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    /// Whether the router that is being configured is in the middle of a graceful restart.
    pub is_recovering: bool,
    prepends: BTreeMap<NodeId, u8>,
    /// On top of `prepends`, for one of a prefix's nets and its parts.
    net_prepends: BTreeMap<(NodeId, IpNet), u8>,
    backbone_local_prefs: BTreeMap<NodeId, u32>,
    weights: BTreeMap<NodeId, u16>,
    sessions: BTreeMap<Side, SessionChange>,
    /// With the prefix that each net belongs to.
    offers: BTreeMap<(Side, IpNet), (Name, Offer)>,
    tags: BTreeMap<(Side, IpNet), Community>,
    /// The routers of the PoPs that overload has made withdraw.
    withdrawn: BTreeSet<NodeId>,
}

/// What a router has been told to do with one session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SessionChange {
    /// It keeps the session closed.
    pub shut: bool,
    /// It tags all that it sends with GRACEFUL_SHUTDOWN, and gives local preference 0 to all that it hears.
    pub graceful: bool,
    /// In place of the Plan's.
    pub local_pref: Option<u32>,
}

/// A net that a PoP announces to a neighbour for as long as it has a healthy server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Announced {
    pub net: IpNet,
    /// Extra copies of the PoP's ASN, on top of the session's.
    pub prepend: u8,
    pub communities: Vec<Community>,
    pub poison: Vec<Asn>,
}

impl Changes {
    /// Effects that leave routers' configs alone, such as a cut, are left out.
    pub fn of(faults: &FaultState) -> Self {
        let mut changes = Self::default();
        for effect in faults.effects() {
            match effect.clone() {
                Effect::Prepend(router, times) => _ = changes.prepends.insert(router, times),
                Effect::BackboneLocalPref(router, value) => _ = changes.backbone_local_prefs.insert(router, value),
                Effect::Shut(side) => changes.sessions.entry(side).or_default().shut = true,
                Effect::Graceful(side) => changes.sessions.entry(side).or_default().graceful = true,
                Effect::LocalPref(side, value) => changes.sessions.entry(side).or_default().local_pref = Some(value),
                Effect::Offer { side, net, prefix, offer } => {
                    changes.offers.extend(offer.map(|it| ((side, net), (prefix, it))))
                }
                Effect::Tag { side, net, community, .. } => _ = changes.tags.insert((side, net), community),
                _ => {}
            }
        }
        changes
    }

    /// The same, with a PoP putting still more copies of its ASN on all of its prefixes.
    pub fn prepending(mut self, router: NodeId, more: u8) -> Self {
        *self.prepends.entry(router).or_default() += more;
        self
    }

    /// The same, once a PoP has done what its `overload` says.
    pub fn shedding(mut self, pop: &Pop) -> Self {
        match pop.capacity.overload.map(|overload| overload.reaction) {
            Some(Reaction::Prepend(times)) => return self.prepending(pop.router, times),
            Some(Reaction::Withdraw) => _ = self.withdrawn.insert(pop.router),
            None => {}
        }
        self
    }

    /// The same, with these servers' weights in place of the Plan's.
    pub fn weighing(self, weights: BTreeMap<NodeId, u16>) -> Self {
        Self { weights, ..self }
    }

    pub fn weight(&self, server: NodeId) -> Option<u16> {
        self.weights.get(&server).copied()
    }

    /// The same, on one of its prefixes' nets.
    pub fn prepending_on(mut self, router: NodeId, net: IpNet, more: u8) -> Self {
        *self.net_prepends.entry((router, net)).or_default() += more;
        self
    }

    /// The copies that a PoP adds to one net, on top of those for all.
    pub fn prepend_on(&self, router: NodeId, net: IpNet) -> u8 {
        self.net_prepends.get(&(router, net)).copied().unwrap_or(0)
    }

    /// The copies of its ASN that a PoP adds to all of its prefixes.
    pub fn prepend(&self, router: NodeId) -> u8 {
        self.prepends.get(&router).copied().unwrap_or(0)
    }

    /// The local preference with which a PoP sends its service addresses over the backbone.
    pub fn backbone_local_pref(&self, router: NodeId) -> u32 {
        self.backbone_local_prefs.get(&router).copied().unwrap_or(BACKBONE_SERVICE_LOCAL_PREF)
    }

    /// What `router` does with its session with `neighbour`. The session is down if either side has shut it.
    pub fn session(&self, router: NodeId, neighbour: NodeId) -> SessionChange {
        self.sessions.get(&(router, neighbour)).copied().unwrap_or_default()
    }

    /// The nets for which `router` departs from its policy toward `neighbour`.
    pub fn offers(&self, router: NodeId, neighbour: NodeId) -> impl Iterator<Item = (IpNet, Offer)> {
        let from_the_first = self.offers.range(((router, neighbour), IpNet::default())..);
        let own = from_the_first.take_while(move |((side, _), _)| *side == (router, neighbour));
        own.map(|(&(_, net), &(_, offer))| (net, offer))
    }

    /// The nets that a transit's router takes for its own, and whose packets it drops: those that any router
    /// of its transit has been told to announce. It tells only the neighbours for which [`Self::offers`] says
    /// [`Offer::Announced`], and so never its other sites.
    pub fn hijacked(&self, plan: &Plan, router: NodeId) -> Vec<IpNet> {
        if plan.pop_of(router).is_some() { Vec::new() } else { self.announced_by(&whole_as(plan, router)) }
    }

    /// The nets that these routers have been told to announce to anybody.
    pub fn announced_by(&self, routers: &[NodeId]) -> Vec<IpNet> {
        let own = self.offers.iter().filter(|(((router, _), _), _)| routers.contains(router));
        let mut nets: Vec<IpNet> =
            own.filter(|(_, (_, offer))| matches!(offer, Offer::Announced(_))).map(|(&(_, net), _)| net).collect();
        nets.sort_unstable();
        nets.dedup();
        nets
    }

    /// What a PoP's router announces to `neighbour` of the prefixes that it serves, by the Plan and the faults.
    pub fn announced(&self, plan: &Plan, router: NodeId, neighbour: NodeId) -> Vec<Announced> {
        let Some(pop) = plan.pop_of(router).filter(|_| !self.withdrawn.contains(&router)) else { return Vec::new() };
        let mut announced = Vec::new();
        for prefix in &plan.prefixes {
            let mut own = prefix.announcements.iter().filter(|stated| stated.pop == pop.name);
            let stated = own.find(|stated| stated.to.contains(&neighbour));
            let parts = self.offers.iter().filter(|((side, net), (name, _))| {
                *side == (router, neighbour) && *name == prefix.name && !prefix.nets.contains(net)
            });
            for net in prefix.nets.iter().copied().chain(parts.map(|(&(_, net), _)| net)) {
                let prepend = match self.offers.get(&((router, neighbour), net)) {
                    Some((_, Offer::Announced(prepend))) => prepend.or(stated.map(|stated| stated.prepend)),
                    None if stated.is_some_and(|stated| !stated.standby) => stated.map(|stated| stated.prepend),
                    _ => continue,
                };
                let (mut communities, poison) =
                    stated.map(|it| (it.communities.clone(), it.poison.clone())).unwrap_or_default();
                communities.extend(self.tags.get(&((router, neighbour), net)));
                let whole = prefix.nets.iter().find(|whole| whole.contains(&net));
                let more = self.prepend(router) + whole.map_or(0, |&whole| self.prepend_on(router, whole));
                announced.push(Announced { net, prepend: prepend.unwrap_or(0) + more, communities, poison });
            }
        }
        announced
    }
}

/// All the routers of a transit's router's AS. Any other router stands alone.
pub fn whole_as(plan: &Plan, router: NodeId) -> Vec<NodeId> {
    match &plan[router].role {
        Role::TransitRouter { transit } => Party::Transit(transit.clone()).routers(plan),
        _ => vec![router],
    }
}
