//! Deriving a network's nodes, segments and sessions.

mod peerings;
mod rest;

use std::time::Duration;

use edgelab_base::Name;

pub use self::rest::add_the_rest;
use super::asns::Unclaimed;
use super::guests::{self, Attachment};
use super::network::Network;
use super::numbering::{self, MAX_LINKS, MAX_NODES};
use super::reader::{Host, TransitId};
use super::timers::DEFAULT_HOLD_TIME;
use super::{pops, transits};
use crate::place::LAST_MILE;
use crate::plan::{
    self, Addresses, Asn, End, Line, Medium, Node, NodeId, Place, Plan, Pop, Port, Relation, Role, Segment, SegmentId,
    Session, Speaker, Transit,
};

const LINK_MTU: u32 = 1500;
/// Room for the header with which one server forwards a full packet to another.
const LAN_MTU: u32 = 1600;
/// One process carries every link, so one bulk flow must not be able to fill it.
const LINK_BITS_PER_SECOND: u64 = 200_000_000;

#[derive(Debug, thiserror::Error)]
pub enum TooBig {
    #[error("the lab has {0} nodes, and the limit is {MAX_NODES}")]
    Nodes(usize),
    #[error("the lab has more than the limit of {MAX_LINKS} links; a transit has one for each pair of its sites")]
    Links,
}

struct Layout {
    plan: Plan,
    /// The last node, once the others are in.
    wire: NodeId,
    /// How many `ethN` interfaces each node has so far.
    interfaces: Vec<u32>,
    links: usize,
    asns: Unclaimed,
}

/// The Plan of `network`, with no prefixes yet and with default timers and physics.
pub fn lay_out(name: Name, network: &Network) -> Result<Plan, TooBig> {
    let routers: usize = network.transits.iter().map(|transit| transit.sites.len()).sum();
    let in_pops: usize = network.pops.iter().map(|pop| 1 + pop.servers.len()).sum();
    let hosts = network.clients.len() + network.backends.len() + network.guests.len();
    let wire = NodeId(routers + in_pops + hosts + network.exchanges.len());
    let nodes = wire.0 + 1;
    if nodes > MAX_NODES {
        return Err(TooBig::Nodes(nodes));
    }
    let plan = Plan {
        version: plan::VERSION,
        name,
        nodes: Vec::with_capacity(nodes),
        segments: Vec::new(),
        sessions: Vec::new(),
        prefixes: Vec::new(),
        services: Vec::new(),
        transits: Vec::new(),
        pops: Vec::new(),
        edge: plan::Edge::default(),
        exchanges: Vec::new(),
        dns: None,
        storage: Default::default(),
        hyperdrive: Vec::new(),
        link_groups: Default::default(),
    };
    let mut layout = Layout { plan, wire, interfaces: vec![0; nodes], links: 0, asns: network.asns.unclaimed() };
    network.transits.iter().try_for_each(|transit| layout.transit(transit))?;
    layout.interconnect(&network.transits)?;
    network.pops.iter().try_for_each(|pop| layout.pop(pop, pop.asn.unwrap_or(network.pop_asn)))?;
    network.clients.iter().chain(&network.backends).try_for_each(|host| layout.host(host))?;
    layout.peer(&network.pops)?;
    network.exchanges.iter().for_each(|exchange| layout.exchange(exchange));
    layout.backbone(&network.backbone)?;
    // Last, so that a guest changes no other node's addresses.
    network.guests.iter().try_for_each(|guest| layout.guest(guest))?;
    layout.plan.nodes.push(Node {
        name: built_in("wire"),
        role: Role::Wire,
        place: None,
        asn: None,
        addresses: None,
        bird: None,
        demand: None,
    });
    Ok(layout.plan)
}

fn built_in(name: &str) -> Name {
    name.parse().expect("a built-in name is valid")
}

fn speaker(node: NodeId, neighbour_is: Relation) -> Speaker {
    let local_pref = neighbour_is.usual_local_pref();
    Speaker { node, neighbour_is, local_pref, prepend: 0, communities: Vec::new(), accept: None, cost: None }
}

impl Layout {
    fn next_node(&self) -> NodeId {
        NodeId(self.plan.nodes.len())
    }

    fn node(&mut self, name: &Name, role: Role, place: &Place, asn: Asn, addresses: Addresses) -> NodeId {
        let id = self.next_node();
        let (name, place, asn, addresses) = (name.clone(), Some(place.clone()), Some(asn), Some(addresses));
        self.plan.nodes.push(Node { name, role, place, asn, addresses, bird: None, demand: None });
        id
    }

    fn place(&self, node: NodeId) -> &Place {
        self.plan[node].place.as_ref().expect("only the wire has no place")
    }

    fn interface(&mut self, node: NodeId) -> String {
        self.interfaces[node.0] += 1;
        format!("eth{}", self.interfaces[node.0])
    }

    /// An end of the next segment: a veth from `node` to a port in `switch`.
    fn end(&mut self, index: usize, node: NodeId, addresses: Addresses, switch: NodeId) -> End {
        let mac = numbering::mac(SegmentId(self.plan.segments.len()), index);
        let port = Some(Port { node: switch, interface: self.interface(switch) });
        End { node, interface: self.interface(node), mac, addresses, port }
    }

    fn segment(&mut self, segment: Segment) -> SegmentId {
        self.plan.segments.push(segment);
        SegmentId(self.plan.segments.len() - 1)
    }

    fn line(&self, a: NodeId, b: NodeId) -> Line {
        let last_mile = if self.plan[a].role == Role::Client { LAST_MILE } else { Duration::ZERO };
        let rtt = self.place(a).rtt_to(self.place(b)) + last_mile;
        Line {
            rtt,
            jitter: Duration::ZERO,
            loss: 0.0,
            bits_per_second: LINK_BITS_PER_SECOND,
            queue: Default::default(),
        }
    }

    fn link(&mut self, a: NodeId, b: NodeId) -> Result<SegmentId, TooBig> {
        if self.links == MAX_LINKS {
            return Err(TooBig::Links);
        }
        let subnets = numbering::link(self.links);
        self.links += 1;
        let line = self.line(a, b);
        let end = |(index, node)| self.end(index, node, numbering::link_end(subnets, index), self.wire);
        let ends = [a, b].into_iter().enumerate().map(end).collect();
        Ok(self.segment(Segment { medium: Medium::LongHaul(line), subnets, mtu: LINK_MTU, ends }))
    }

    fn session(&mut self, segment: SegmentId, a: NodeId, b: NodeId, b_is: Relation) {
        let speakers = [speaker(a, b_is), speaker(b, b_is.inverse())];
        self.plan.sessions.push(Session {
            segment,
            speakers,
            hold_time: DEFAULT_HOLD_TIME,
            bfd: None,
            restart_time: None,
        });
    }

    /// A link with a session over it.
    fn join(&mut self, a: NodeId, b: NodeId, b_is: Relation) -> Result<(), TooBig> {
        self.link(a, b).map(|segment| self.session(segment, a, b, b_is))
    }

    /// A router at each site, each joined to all the others unless the file lists the links.
    fn transit(&mut self, transit: &transits::Transit) -> Result<(), TooBig> {
        let asn = self.asns.unless(transit.asn, numbering::transit_asn(self.plan.transits.len()));
        let mut routers = Vec::new();
        for (name, place) in &transit.sites {
            let role = Role::TransitRouter { transit: transit.name.clone() };
            let router = self.node(name, role, place, asn, numbering::loopback(self.next_node()));
            self.plan.nodes[router.0].bird.clone_from(&transit.bird);
            if transit.backbone.is_none() {
                routers.iter().try_for_each(|&earlier| self.join(earlier, router, Relation::Internal))?;
            }
            routers.push(router);
        }
        for &[one, other] in transit.backbone.iter().flatten() {
            self.join(routers[one], routers[other], Relation::Internal)?;
        }
        self.plan.transits.push(Transit {
            name: transit.name.clone(),
            asn,
            routers,
            lists_backbone: transit.backbone.is_some(),
            add_paths: transit.add_paths,
            daemon: transit.daemon,
            background_updates: transit.background_updates,
            processing: transit.processing,
            damping: transit.damping,
            validate_origins: transit.validate_origins.is_some(),
            filter_customers: transit.filter_customers,
            ignores: transit.ignores.clone(),
            communities: Vec::new(),
        });
        Ok(())
    }

    fn nearest(&self, pairs: impl Iterator<Item = (NodeId, NodeId)>) -> Option<(NodeId, NodeId)> {
        let measured = pairs.map(|(a, b)| (self.place(a).km_to(self.place(b)), (a, b)));
        measured.min_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, pair)| pair)
    }

    /// The router at each transit's nearest site.
    fn entrances(&self, node: NodeId, transits: &[TransitId]) -> Vec<NodeId> {
        let pairs = |transit: &TransitId| self.plan.transits[transit.0].routers.iter().map(|&router| (node, router));
        transits.iter().filter_map(|transit| self.nearest(pairs(transit))).map(|(_, router)| router).collect()
    }

    fn buy_transit(&mut self, node: NodeId, transits: &[TransitId]) -> Result<(), TooBig> {
        self.entrances(node, transits).into_iter().try_for_each(|router| self.join(node, router, Relation::Provider))
    }

    fn pop(&mut self, pop: &pops::Pop, asn: Asn) -> Result<(), TooBig> {
        let subnets = numbering::lan(self.plan.pops.len());
        let addresses = numbering::lan_router(subnets);
        let role = Role::PopRouter { pop: pop.name.clone() };
        let router = self.node(&pop.name, role, &pop.place, asn, addresses);
        self.plan.nodes[router.0].bird.clone_from(&pop.bird);
        self.buy_transit(router, &pop.transits)?;

        let mac = numbering::mac(SegmentId(self.plan.segments.len()), 0);
        let mut ends = vec![End { node: router, interface: "lan".into(), mac, addresses, port: None }];
        let mut servers = Vec::new();
        for (number, name) in (1..).zip(&pop.servers) {
            let addresses = numbering::lan_server(subnets, number);
            let role = Role::Server { pop: pop.name.clone() };
            let server = self.node(name, role, &pop.place, asn, addresses);
            ends.push(self.end(number, server, addresses, router));
            servers.push(server);
        }
        let lan = self.segment(Segment { medium: Medium::Bridge, subnets, mtu: LAN_MTU, ends });
        servers.iter().for_each(|&server| self.session(lan, server, router, Relation::Internal));
        let unicast = numbering::lan_unicast(subnets);
        let (name, weights, capacity) = (pop.name.clone(), pop.weights.clone(), pop.capacity.clone());
        self.plan.pops.push(Pop {
            name,
            router,
            servers,
            lan,
            unicast,
            weights,
            min_healthy: pop.min_healthy,
            capacity,
        });
        Ok(())
    }

    /// With one transit a host has no choice to make, so it needs no BGP and no ASN of its own.
    fn host(&mut self, host: &Host) -> Result<(), TooBig> {
        let id = self.next_node();
        let sole_asn = if let [only] = host.transits[..] { Some(self.plan.transits[only.0].asn) } else { None };
        let asn = self.asns.unless(sole_asn.or(host.asn), numbering::stub_asn(id));
        self.node(&host.name, host.role.clone(), &host.place, asn, numbering::loopback(id));
        self.plan.nodes[id.0].demand = host.demand;
        if sole_asn.is_none() {
            return self.buy_transit(id, &host.transits);
        }
        self.entrances(id, &host.transits).into_iter().try_for_each(|router| self.link(id, router).map(drop))
    }

    /// Without BGP, a guest is inside its router's AS, as a host is.
    fn guest(&mut self, stated: &guests::Stated) -> Result<(), TooBig> {
        let id = self.next_node();
        let role = Role::Guest(Box::new(stated.guest.clone()));
        let asn = self.asns.unless(stated.asn, numbering::stub_asn(id));
        self.node(&stated.name, role, &stated.place, asn, numbering::loopback(id));
        let routers = match &stated.attachment {
            Attachment::Transits(transits) => self.entrances(id, transits),
            Attachment::Pop(index) => vec![self.plan.pops[*index].router],
        };
        for (index, router) in routers.into_iter().enumerate() {
            let segment = self.link(id, router)?;
            if let Some(interface) = stated.interfaces.get(index) {
                self.plan.segments[segment.0].ends[0].interface.clone_from(interface);
            }
            match stated.bgp {
                // Our side calls and also answers, so the guest may do either.
                Some(guest_is) => self.session(segment, router, id, guest_is),
                None => self.plan.nodes[id.0].asn = self.plan[router].asn,
            }
        }
        Ok(())
    }
}
