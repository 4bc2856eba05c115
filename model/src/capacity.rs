//! What becomes of demand once it is known where it arrives. Each limit on the way drops the same share of all that
//! reaches it, so good and bad traffic fare alike unless a rule tells them apart.

use std::collections::BTreeMap;
use std::net::IpAddr;

use edgelab_topology::demand::{
    Action, Gauge, Packet, Protocol, Rule, SOURCE_PORTS, Span, Strain, Stream, Uplink, User,
};
use edgelab_topology::fault::Link;
use edgelab_topology::plan::{Balance, NodeId, Plan, Pop, SegmentId};

/// The link by which a packet enters the PoPs' network, and the router at its end.
pub type Entry = (SegmentId, NodeId);

/// Where a user's packets end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrival {
    /// The router of the PoP whose servers get them.
    pub pop: NodeId,
    pub entry: Option<Entry>,
}

/// The servers that a PoP has left.
#[derive(Clone, Debug, Default)]
pub struct Fleet {
    /// Those that take flows, by their index in the PoP, each with a number in proportion to its share.
    pub takers: Vec<(usize, f64)>,
    /// How many get packets from the router, and so apply each `limit`.
    pub filters: usize,
}

impl Fleet {
    /// From the servers that announce, once the conductor has settled.
    pub(super) fn of(plan: &Plan, pop: &Pop, strain: &Strain, announces: impl Fn(NodeId) -> bool) -> Self {
        let mut takers = Vec::from_iter((0..pop.servers.len()).filter(|&server| announces(pop.servers[server])));
        let filters = takers.len() + pop.servers.iter().filter(|it| strain.drained.contains(it)).count();
        if takers.iter().any(|&server| pop.weights[server] > 0) {
            takers.retain(|&server| pop.weights[server] > 0);
        }
        let share = |server| match strain.capacity(pop, server) {
            Some(capacity) if plan.edge.balance == Balance::Load && capacity > 0.0 => capacity,
            _ => pop.weights[server].max(1).into(),
        };
        Self { takers: takers.into_iter().map(|server| (server, share(server))).collect(), filters }
    }
}

/// Something that lets only so much through.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limit {
    pub load: f64,
    pub capacity: Option<f64>,
}

impl Limit {
    /// A sum that is over only by its rounding is not over.
    fn dropped(&self) -> f64 {
        self.capacity.filter(|capacity| self.load > capacity * (1.0 + 1e-9)).map_or(0.0, |it| self.load - it)
    }

    /// The chance that a packet gets through.
    pub fn passes(&self) -> f64 {
        if self.load > 0.0 { 1.0 - self.dropped() / self.load } else { 1.0 }
    }
}

/// One PoP's part of the load.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// By its index in the PoP, for each that takes flows.
    pub servers: BTreeMap<usize, Limit>,
    /// For each of its rules.
    rules: Vec<Limit>,
    /// What its filter lets through, and what it would if no uplink dropped any.
    load: f64,
    unthrottled: f64,
}

impl Site {
    fn dropped(&self) -> f64 {
        self.servers.values().fold(0.0, |sum, server| sum + server.dropped())
    }

    /// The chance that a packet gets through the filter.
    pub fn passes_filter(&self, rules: &[Rule], packet: &Packet) -> f64 {
        match Rule::deciding(rules, packet) {
            Some(index) if rules[index].action == Action::Drop => 0.0,
            Some(index) => self.rules[index].passes(),
            None => 1.0,
        }
    }
}

/// The load on every PoP and uplink.
#[derive(Clone, Debug, Default)]
pub struct Loads {
    /// In the order of the Plan's PoPs.
    pub sites: Vec<Site>,
    pub uplinks: BTreeMap<Entry, Limit>,
    /// By user: the share of its own demand that gets through, and the same of all floods together.
    pub served: Vec<f64>,
    pub floods_served: f64,
}

/// The demand on a Plan, to one address.
pub struct Demand<'a> {
    plan: &'a Plan,
    strain: &'a Strain,
    /// Each with what a filter sees of it.
    streams: Vec<(Stream, Packet)>,
    users: usize,
}

impl<'a> Demand<'a> {
    pub fn new(plan: &'a Plan, strain: &'a Strain, users: &[User], address: IpAddr) -> Self {
        let with_packet = |stream @ Stream { user, shape, .. }: Stream| {
            let mut own = users[user].node.and_then(|node| plan[node].addresses).into_iter().flat_map(|it| it.both());
            let (source, source_port) = (own.find(|own| own.is_ipv4() == address.is_ipv4()), *SOURCE_PORTS.start());
            (stream, Packet { source, protocol: Protocol::Udp, port: shape.port, source_port, length: shape.length })
        };
        let streams = strain.streams(plan, users).into_iter().map(with_packet).collect();
        Self { plan, strain, streams, users: users.len() }
    }

    /// `arrivals` is by user, and `fleets` by PoP.
    pub fn weigh(&self, arrivals: &[Option<Arrival>], fleets: &[Fleet]) -> Loads {
        let (pops, strain) = (&self.plan.pops, self.strain);
        let arrived = || {
            self.streams.iter().filter_map(|(stream, packet)| {
                let Arrival { pop, entry } = arrivals[stream.user]?;
                Some((stream, packet, pops.binary_search_by_key(&pop, |pop| pop.router).ok()?, entry))
            })
        };

        let limits = pops.iter().flat_map(|pop| pop.capacity.uplinks.iter().map(move |uplink| (pop, uplink)));
        let mut uplinks = BTreeMap::from_iter(
            limits.map(|(pop, it)| (entry_by(it, pop), Limit { load: 0.0, capacity: Some(it.capacity) })),
        );
        for (stream, .., entry) in arrived() {
            entry.and_then(|entry| uplinks.get_mut(&entry)).into_iter().for_each(|it| it.load += stream.demand);
        }
        let passes_uplink = |entry: Option<Entry>| entry.and_then(|it| uplinks.get(&it)).map_or(1.0, Limit::passes);

        let site = |(pop, fleet): (&Pop, &Fleet)| {
            let limit = |rule: &Rule| if let Action::Limit(each) = rule.action { each } else { 0.0 };
            let rule = |rule| Limit { load: 0.0, capacity: Some(limit(rule) * fleet.filters as f64) };
            Site { rules: strain.rules(pop).iter().map(rule).collect(), ..Site::default() }
        };
        let mut sites = Vec::from_iter(pops.iter().zip(fleets).map(site));
        let parts = Vec::from_iter(pops.iter().map(|pop| by_source_port(strain.rules(pop))));
        let each_part = |packet: Packet, pop: usize| {
            parts[pop].iter().map(move |&(source_port, share)| (Packet { source_port, ..packet }, share))
        };
        for (stream, &packet, pop, entry) in arrived().filter(|it| !strain.rules(&pops[it.2]).is_empty()) {
            for (packet, share) in each_part(packet, pop) {
                if let Some(rule) = Rule::deciding(strain.rules(&pops[pop]), &packet) {
                    sites[pop].rules[rule].load += stream.demand * passes_uplink(entry) * share;
                }
            }
        }

        let mut through = Vec::new();
        for (stream, &packet, pop, entry) in arrived() {
            let (site, rules) = (&mut sites[pop], strain.rules(&pops[pop]));
            let filtered: f64 = each_part(packet, pop).map(|(it, share)| share * site.passes_filter(rules, &it)).sum();
            site.unthrottled += stream.demand * filtered;
            site.load += stream.demand * filtered * passes_uplink(entry);
            through.push((stream, pop, filtered * passes_uplink(entry)));
        }
        for ((site, pop), Fleet { takers, .. }) in sites.iter_mut().zip(pops).zip(fleets) {
            let each = site.load / takers.iter().map(|&(_, share)| share).sum::<f64>();
            let server = |&(it, share)| (it, Limit { load: each * share, capacity: strain.capacity(pop, it) });
            site.servers = takers.iter().map(server).collect();
        }

        let passes =
            Vec::from_iter(sites.iter().map(|it| if it.load > 0.0 { 1.0 - it.dropped() / it.load } else { 1.0 }));
        let (mut served, mut floods_served) = (vec![0.0; self.users], 0.0);
        for (stream, pop, share) in through {
            match stream.is_flood {
                true => floods_served += stream.demand * share * passes[pop],
                false => served[stream.user] = share * passes[pop],
            }
        }
        Loads { sites, uplinks, served, floods_served }
    }
}

fn entry_by(uplink: &Uplink, pop: &Pop) -> Entry {
    let (Link::LongHaul(segment) | Link::Port(segment, _)) = uplink.link;
    (segment, pop.router)
}

/// The source ports of load, cut wherever a rule begins or ends: one port for each part, and its share of them all.
fn by_source_port(rules: &[Rule]) -> Vec<(u16, f64)> {
    let (first, end) = (*SOURCE_PORTS.start(), SOURCE_PORTS.end() + 1);
    let spans = rules.iter().filter_map(|rule| rule.packets.source_port);
    let edges = spans.flat_map(|Span(first, last)| [first, last.saturating_add(1)]).chain([first, end]);
    let mut edges = Vec::from_iter(edges.map(|port| port.clamp(first, end)));
    edges.sort_unstable();
    edges.dedup();
    edges.array_windows().map(|&[from, to]| (from, f64::from(to - from) / f64::from(end - first))).collect()
}

impl Loads {
    pub fn is_overloaded(&self, plan: &Plan, pop: usize) -> bool {
        let (site, pop) = (&self.sites[pop], &plan.pops[pop]);
        site.dropped() > 0.0 || pop.capacity.uplinks.iter().any(|it| self.uplinks[&entry_by(it, pop)].dropped() > 0.0)
    }

    /// That of a PoP's servers, and then of each of its uplinks that has a capacity.
    pub fn gauges(&self, plan: &Plan, pop: usize) -> Vec<Gauge> {
        let (site, pop) = (&self.sites[pop], &plan.pops[pop]);
        let left = || site.servers.values().filter_map(|server| server.capacity).fold(0.0, |sum, own| sum + own);
        let capacity = pop.capacity.servers.map(|_| left());
        let own = Gauge { name: pop.name.to_string(), load: site.load, capacity, dropped: site.dropped() };
        let uplinks = pop.capacity.uplinks.iter().map(|uplink| {
            let limit @ Limit { load, capacity } = self.uplinks[&entry_by(uplink, pop)];
            Gauge { name: uplink.link.describe(plan), load, capacity, dropped: limit.dropped() }
        });
        [own].into_iter().chain(uplinks).collect()
    }

    /// For each of those gauges, the `capacity` in the file with which it would drop nothing, if no other did.
    pub fn enough(&self, plan: &Plan, pop: usize) -> Vec<f64> {
        let (site, pop) = (&self.sites[pop], &plan.pops[pop]);
        let fullest = site.servers.values().filter_map(|it| Some(it.load / it.capacity.filter(|&it| it > 0.0)?));
        let stated = fullest.reduce(f64::max).zip(pop.capacity.servers).filter(|_| site.load > 0.0);
        let own = site.unthrottled * stated.map_or(1.0, |(fullest, capacity)| fullest * capacity / site.load);
        [own].into_iter().chain(pop.capacity.uplinks.iter().map(|it| self.uplinks[&entry_by(it, pop)].load)).collect()
    }
}
