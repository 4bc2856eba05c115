//! Inside a PoP: what its servers announce, its steering tables, and which server a flow reaches.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use edge_xdp_shared::{BUCKETS, bucket_of};
use edgelab_conductor::{Action, Ledger, SURVEY_INTERVAL, Tables, describe};
use edgelab_control::announcements::{Announcements, Routes};
use edgelab_control::event::{List, What};
use edgelab_control::steering::{Report, ServerIndex, Table};
use edgelab_model::capacity::Fleet;
use edgelab_topology::fault::{Effect, Halt};
use edgelab_topology::plan::{NodeId, Steering};

use super::sessions::EndId;
use super::streams::Message;
use super::{Due, Lab};

/// A server's announcements go by an `Instant`, and only the time between two of those matters.
static TIME_ZERO: LazyLock<Instant> = LazyLock::new(Instant::now);

pub struct Pop {
    /// Each server's, with its own end of its session.
    servers: Vec<(Announcements, EndId)>,
    tables: Tables,
    will_conduct: bool,
}

/// What becomes of a packet that a PoP's router passes to its servers.
#[derive(Clone, Copy, PartialEq)]
pub enum Reception {
    Answered(NodeId),
    /// A frozen server's kernel still answers a handshake.
    OnlyByKernel(NodeId),
    /// A crashed one's refuses it.
    Refused,
    Lost,
}

impl Lab<'_> {
    pub(super) fn start_pops(&mut self) {
        for (index, pop) in self.plan.pops.iter().enumerate() {
            let server = |server: &NodeId| (Announcements::new(self.plan, pop), self.routers[server.0].ends[0]);
            let tables = Tables::new(vec![Ledger::new(self.plan.service_addresses(pop), pop.weights.clone())]);
            self.pops.push(Pop { servers: pop.servers.iter().map(server).collect(), tables, will_conduct: false });
            self.announce(index);
        }
    }

    /// Has each of a PoP's agents decide what it announces.
    pub(super) fn announce(&mut self, index: usize) {
        let (pop, now) = (&self.plan.pops[index], *TIME_ZERO + Duration::from_nanos(self.now().0));
        for (number, &server) in pop.servers.iter().enumerate() {
            let ((announcements, end), failed) =
                (&mut self.pops[index].servers[number], self.faults.failed_checks(server));
            let changes = match self.faults.halt(server) {
                None => announcements.decide(|address| !failed.contains(&address), self.faults.duty(server), now),
                Some(Halt::Freeze) => continue,
                Some(Halt::Crash) => {
                    *announcements = Announcements::new(self.plan, pop);
                    continue;
                }
            };
            let (end, deadline) = (*end, announcements.deadline());
            if !changes.is_empty() {
                deadline.map(|deadline| self.queue.after(deadline - now, Due::Announce(index)));
                changes.into_iter().for_each(|change| self.note(server, change.event));
                self.send_served(end);
            }
        }
        self.conduct_after(index, Duration::ZERO);
    }

    fn pop_index(&self, node: NodeId) -> Option<usize> {
        let pop = self.plan.pop_of(node)?;
        self.plan.pops.iter().position(|own| own.router == pop.router)
    }

    /// From a server's end. A router's has nothing to say.
    pub(super) fn send_served(&mut self, end: EndId) {
        let mut servers = self.pop_index(self.ends[end.0].node).into_iter().flat_map(|pop| &self.pops[pop].servers);
        let routes = servers.find(|(_, own)| *own == end).map(|(announcements, _)| announcements.routes());
        self.write(end, Message::Serves(routes.unwrap_or_default()));
    }

    pub(super) fn hear_server(&mut self, end: EndId, routes: BTreeMap<IpAddr, Routes>) {
        let node = self.ends[end.0].node;
        let Some(index) = self.pop_index(node).filter(|&index| self.plan.pops[index].router == node) else { return };
        let address = self.plan.service_addresses(&self.plan.pops[index])[0];
        let next_hops = |lab: &Self| Vec::from_iter(lab.members(index, address).map(|(server, _)| lab.name(server)));
        let before = next_hops(self);
        self.ends[end.0].serves = routes;
        let (net, via) = (address.into(), next_hops(self));
        if via != before {
            self.note(
                node,
                if via.is_empty() { What::RouteWithdrawn { net } } else { What::Route { net, via: List(via) } },
            );
        }
        self.reconsider(node);
        self.conduct_after(index, Duration::ZERO);
    }

    /// Each server that its router has not heard announce an address, with that address.
    pub(super) fn silent_servers(&self) -> impl Iterator<Item = (NodeId, IpAddr)> {
        self.pops.iter().flat_map(|pop| &pop.servers).flat_map(|(announcements, end)| {
            let heard = &self.ends[end.other().0];
            let addresses = announcements.routes().into_keys();
            addresses.filter(|it| heard.serves.get(it) != Some(&Routes::All)).map(|address| (heard.neighbour, address))
        })
    }

    fn conduct_after(&mut self, index: usize, wait: Duration) {
        if wait.is_zero() || !std::mem::replace(&mut self.pops[index].will_conduct, true) {
            self.queue.after(wait, Due::Conduct(index));
        }
    }

    /// The LAN takes no time, and no server has a connection that would hold a move up.
    pub(super) fn conduct(&mut self, index: usize) {
        let (pop, now) = (&self.plan.pops[index], self.now());
        let listens = |server: &NodeId| self.wire.is_plugged(*server) && self.faults.halt(*server).is_none();
        let listeners =
            Vec::from_iter((0..).map(ServerIndex).zip(&pop.servers).filter(|it| listens(it.1)).map(|it| it.0));
        let Pop { servers, tables, will_conduct } = &mut self.pops[index];
        let live = Vec::from_iter(servers.iter().map(|(_, end)| self.ends[end.other().0].has_routes()));
        for &server in &listeners {
            let routes = servers[usize::from(server.0)].0.routes().into_iter();
            tables.hear(
                server,
                &Report::Serving(BTreeSet::from_iter(routes.filter(|it| it.1 == Routes::All).map(|it| it.0))),
            );
        }
        let mut events = Vec::new();
        for conductor in &mut tables.0 {
            conductor.set_live(&live);
            loop {
                let (addresses, table) = (conductor.table().addresses.clone(), conductor.table().number);
                let report = Report::Installed { addresses: addresses.clone(), table };
                listeners.iter().for_each(|&server| conductor.hear(server, report.clone()));
                match conductor.poll(now) {
                    Some(Action::Publish) => events.push(describe(self.plan, pop, conductor.table())),
                    Some(Action::Survey(asked)) => {
                        let report = Report::Busy { addresses, table, buckets: Vec::new() };
                        listeners
                            .iter()
                            .filter(|it| asked.contains(it))
                            .for_each(|&it| conductor.hear(it, report.clone()));
                    }
                    None => break,
                }
            }
        }
        *will_conduct = false;
        if tables.0.iter().any(|conductor| conductor.is_waiting()) {
            self.conduct_after(index, SURVEY_INTERVAL);
        }
        self.has_changed |= !events.is_empty();
        events.into_iter().for_each(|what| self.note(pop.router, what));
    }

    /// The servers in a PoP's route to an address, with their weights.
    fn members(&self, index: usize, address: IpAddr) -> impl Iterator<Item = (NodeId, u16)> {
        let heard = self.pops[index].servers.iter().map(|(_, end)| &self.ends[end.other().0]);
        let all = heard.zip(&self.plan.pops[index].weights);
        all.filter(move |(end, _)| end.serves.get(&address).is_some_and(|&routes| routes != Routes::None))
            .map(|(end, &weight)| (end.neighbour, weight))
    }

    /// Whether a PoP announces an address no more, and its servers take what still comes.
    pub fn lingers(&self, index: usize, address: IpAddr) -> bool {
        let mut heard = self.pops[index].servers.iter().map(|(_, end)| &self.ends[end.other().0]);
        !heard.any(|end| end.serves.get(&address) == Some(&Routes::All))
            && self.members(index, address).next().is_some()
    }

    /// The next hops of a PoP's route to an address, with the weights that its router gives them.
    fn next_hops(&self, index: usize, address: IpAddr) -> Vec<(NodeId, u16)> {
        let mut members = Vec::from_iter(self.members(index, address));
        if self.plan.edge.steering == Steering::Xdp || members.iter().all(|&(_, weight)| weight == 0) {
            members.iter_mut().for_each(|(_, weight)| *weight = 1);
        }
        members
    }

    fn table(&self, index: usize, address: IpAddr) -> Option<&Table> {
        let mut tables = self.pops[index].tables.0.iter().map(|conductor| conductor.table());
        tables.find(|table| self.plan.edge.steering == Steering::Xdp && table.addresses.contains(&address))
    }

    pub(super) fn fleet(&self, index: usize, address: IpAddr) -> Fleet {
        let (members, table) = (self.next_hops(index, address), self.table(index, address));
        let share = |(number, server): (usize, &NodeId)| {
            let by_router = || members.iter().find(|(own, _)| own == server).map_or(0.0, |&(_, weight)| weight.into());
            (number, table.map_or_else(by_router, |table| table.owned_by(ServerIndex(number as u8)) as f64))
        };
        let takers = self.plan.pops[index].servers.iter().enumerate().map(share).filter(|&(_, share)| share > 0.0);
        Fleet { takers: takers.collect(), filters: members.len() }
    }

    /// Hands a PoP's conductors what its servers have to say.
    pub(super) fn report(&mut self, index: usize, reports: impl Iterator<Item = (ServerIndex, Report)>) {
        reports.for_each(|(server, report)| self.pops[index].tables.hear(server, &report));
        self.conduct_after(index, Duration::ZERO);
    }

    pub fn reception(&self, index: usize, [client, service]: [SocketAddr; 2]) -> Reception {
        let (pop, address) = (&self.plan.pops[index], service.ip());
        let members = self.next_hops(index, address);
        // The router's hash is another than XDP's. Each of its next hops has one range of it.
        let total: usize = members.iter().map(|&(_, weight)| usize::from(weight)).sum();
        let (mark, mut below) = (bucket_of(service, client) * total / BUCKETS, 0);
        let has_mark = |&&(_, weight): &&(NodeId, u16)| {
            below += usize::from(weight);
            mark < below
        };
        let Some(&(first, _)) = members.iter().find(has_mark) else { return Reception::Lost };
        let owner = self.table(index, address).and_then(|table| table.buckets[bucket_of(client, service)].owner);
        let server = owner.map_or(first, |owner| pop.servers[usize::from(owner.0)]);
        match self.faults.halt(server) {
            _ if !self.wire.is_plugged(first) || !self.wire.is_plugged(server) => Reception::Lost,
            _ if self.faults.has(&Effect::FailService(server, address)) => Reception::Lost,
            None => Reception::Answered(server),
            Some(Halt::Freeze) => Reception::OnlyByKernel(server),
            Some(Halt::Crash) => Reception::Refused,
        }
    }
}
