//! Requests and their replies, hop by hop, by whatever each router's kernel holds as they reach it.

use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use edgelab_base::Timestamp;
use edgelab_model::bgp::{Hop, Net};
use edgelab_probe::FailureKind;
use edgelab_topology::demand;
use edgelab_topology::plan::{NodeId, SegmentId};
use edgelab_wire::Class;

use super::streams::LEAST_RETRANSMISSION;
use super::{Due, Lab, Reception};

pub const TIME_TO_LIVE: u8 = 64;
const ETHERNET_HEADER: usize = 14;
const FIRST_SYN_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// Linux's `error_cost` and `error_burst`, which limit its ICMP errors over IPv4.
const COMPLAINT_COST: Duration = Duration::from_secs(1);
const COMPLAINT_BURST: Duration = Duration::from_secs(5);

/// What a client and a server say to each other.
#[derive(Clone, Copy, PartialEq)]
pub enum Talk {
    /// One datagram each way, with a payload of about this many bytes.
    Datagram(usize),
    Handshake,
    /// A handshake, and then one request.
    OverTcp,
}

impl Talk {
    /// What a filter sees of a request. `ports` are the client's and the service's.
    pub fn packet(self, source: IpAddr, [source_port, port]: [u16; 2]) -> demand::Packet {
        let (protocol, payload) = match self {
            Self::Datagram(payload) => (demand::Protocol::Udp, payload),
            Self::Handshake | Self::OverTcp => (demand::Protocol::Tcp, 32),
        };
        let length = payload as u16 + if source.is_ipv4() { 28 } else { 48 };
        demand::Packet { source: Some(source), protocol, port, source_port, length }
    }
}

/// What a node does with a packet.
pub enum Next {
    Link(NodeId, SegmentId),
    /// Those of the PoP at this index.
    Servers(usize),
    NoRoute,
    Dropped,
}

/// From one host to one address.
pub struct Course {
    pub client: NodeId,
    /// The client's own, and the one that it sends to.
    source: IpAddr,
    pub address: IpAddr,
    /// The nets that hold the address, and then those that hold the client's. The longest come first.
    layers: [Vec<usize>; 2],
}

/// One probe, or one health check.
pub struct Exchange {
    pub course: Rc<Course>,
    talk: Talk,
    ports: [u16; 2],
    pub sent: Timestamp,
    pub deadline: Timestamp,
    /// When its handshake ended, and with which server.
    pub connected: Option<(Timestamp, NodeId)>,
    /// When it was answered, and by which server.
    pub outcome: Option<Result<(Timestamp, NodeId), FailureKind>>,
    /// The health check that waits for it.
    pub watch: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Packet {
    exchange: usize,
    /// 1 after a handshake.
    round: u8,
    /// `None` on the way out.
    reply: Option<Result<NodeId, FailureKind>>,
    at: NodeId,
    time_to_live: u8,
}

impl Lab<'_> {
    pub(super) fn course(&mut self, client: NodeId, address: IpAddr) -> Rc<Course> {
        let out = match self.plan.pops.iter().find(|pop| pop.unicast.both().contains(&address)) {
            Some(pop) => vec![Net::Home(pop.router)],
            None => {
                let prefixes = self.script.nets_around(address).into_iter().map(Net::Prefix);
                [Net::Service(address)].into_iter().chain(prefixes).collect()
            }
        };
        let back = vec![Net::Home(self.model.gateway[client.0].map_or(client, |(router, _)| router))];
        let layers = [out, back].map(|nets| nets.into_iter().chain([Net::Default]).map(|net| self.net(net)).collect());
        let source =
            self.plan[client].addresses.expect("a sender has addresses").both()[usize::from(address.is_ipv6())];
        Rc::new(Course { client, source, address, layers })
    }

    /// Returns its index. `ports` are the client's and the service's.
    pub(super) fn begin(&mut self, course: Rc<Course>, talk: Talk, ports: [u16; 2], timeout: Duration) -> usize {
        let (sent, index) = (self.now(), self.exchanges.len());
        let (deadline, connected, outcome, watch) = (sent + timeout, None, None, None);
        self.exchanges.push(Exchange { course, talk, ports, sent, deadline, connected, outcome, watch });
        self.send_request(index, 0, FIRST_SYN_AGAIN_AFTER);
        index
    }

    /// TCP sends it again after `wait`, unless it has been answered.
    pub(super) fn send_request(&mut self, index: usize, round: u8, wait: Duration) {
        let (exchange, now) = (&self.exchanges[index], self.now());
        if exchange.outcome.is_none() && u8::from(exchange.connected.is_some()) == round {
            let at = exchange.course.client;
            if !matches!(exchange.talk, Talk::Datagram(_)) && now + wait < exchange.deadline {
                self.queue.after(wait, Due::Retry { exchange: index, round, wait: 2 * wait });
            }
            self.forward(Packet { exchange: index, round, reply: None, at, time_to_live: TIME_TO_LIVE });
        }
    }

    pub(super) fn next(&self, course: &Course, at: NodeId, is_reply: bool) -> Next {
        let gateway = |node: NodeId| self.model.gateway[node.0];
        let pop = (!is_reply).then(|| self.plan.pops.iter().position(|pop| pop.router == at)).flatten();
        let mut layers = course.layers[usize::from(is_reply)].iter();
        let route = layers.find_map(|net| Some((self.nets[*net], *self.routers[at.0].hops.get(net)?)));
        match (gateway(at), gateway(course.client), route, pop) {
            (Some((router, link)), ..) => Next::Link(router, link),
            (_, Some((router, link)), ..) if is_reply && router == at && self.forwards(at) => {
                Next::Link(course.client, link)
            }
            (.., Some((Net::Service(_) | Net::Home(_), Hop::Stop)), Some(pop)) => Next::Servers(pop),
            (.., Some(pop)) if self.lingers(pop, course.address) => Next::Servers(pop),
            (.., Some((_, Hop::Forward { to, over })), _) => Next::Link(to, over),
            (.., None | Some((Net::Default, _)), _) => Next::NoRoute,
            _ => Next::Dropped,
        }
    }

    pub(super) fn forward(&mut self, packet: Packet) {
        let (Exchange { course, talk, ports, .. }, at, now) = (&self.exchanges[packet.exchange], packet.at, self.now());
        if let Some(reply) = packet.reply.filter(|_| at == course.client) {
            return self.receive(packet, reply);
        }
        let bytes = ETHERNET_HEADER + usize::from(talk.packet(course.source, *ports).length);
        let (to, over) = match self.next(course, at, packet.reply.is_some()) {
            Next::Link(to, over) => (to, over),
            Next::Servers(pop) => return self.serve(pop, packet),
            // A router with no route says so, which only TCP listens to. A hijacker says nothing.
            Next::NoRoute if packet.reply.is_none() => {
                let is_handshake = packet.round == 0 && !matches!(talk, Talk::Datagram(_));
                if (course.address.is_ipv6() || self.may_complain([at, course.client])) && is_handshake {
                    self.conclude(packet.exchange, Err(FailureKind::Unreachable));
                }
                return;
            }
            Next::NoRoute | Next::Dropped => return,
        };
        if let Some(time_to_live) = packet.time_to_live.checked_sub(1)
            && self.passes_uplink((over, to))
            && let Some(flight) = self.wire.carry((over, [at, to]), (Class::Data, bytes), now)
        {
            self.queue.at(flight.due, Due::Arrive(Packet { at: to, time_to_live, ..packet }, flight));
        }
    }

    /// Whether a router may tell a client once more that it has no route.
    fn may_complain(&mut self, pair: [NodeId; 2]) -> bool {
        let (now, paid_until) = (self.now(), self.complaints.entry(pair).or_default());
        let next = now.max(*paid_until) + COMPLAINT_COST;
        let may = next <= now + COMPLAINT_BURST;
        *paid_until = if may { next } else { *paid_until };
        may
    }

    fn serve(&mut self, pop: usize, packet: Packet) {
        let Exchange { course, talk, ports, connected, .. } = &self.exchanges[packet.exchange];
        let (source, request) = (course.source, talk.packet(course.source, *ports));
        let reception =
            self.reception(pop, [SocketAddr::new(source, ports[0]), SocketAddr::new(course.address, ports[1])]);
        let is_handshake = packet.round == 0 && !matches!(talk, Talk::Datagram(_));
        let is_stranger = |server| packet.round == 1 && connected.is_some_and(|(_, own)| own != server);
        let reply = match reception {
            Reception::Answered(server) | Reception::OnlyByKernel(server) if is_stranger(server) => {
                Err(FailureKind::Reset)
            }
            Reception::Answered(server) => Ok(server),
            Reception::OnlyByKernel(server) if is_handshake => Ok(server),
            Reception::Refused if is_handshake => Err(FailureKind::Refused),
            Reception::Refused if packet.round == 1 => Err(FailureKind::Reset),
            _ => return,
        };
        if reply.map_or(true, |server| self.passes_server(pop, server, &request)) {
            self.forward(Packet { reply: Some(reply), time_to_live: TIME_TO_LIVE, ..packet });
        }
    }

    fn receive(&mut self, packet: Packet, reply: Result<NodeId, FailureKind>) {
        let (now, exchange) = (self.now(), &mut self.exchanges[packet.exchange]);
        match reply {
            _ if packet.round != u8::from(exchange.connected.is_some()) || now > exchange.deadline => {}
            Ok(server) if packet.round == 0 && exchange.talk == Talk::OverTcp => {
                exchange.connected = Some((now, server));
                let wait = LEAST_RETRANSMISSION + now.since(exchange.sent).min(FIRST_SYN_AGAIN_AFTER);
                self.send_request(packet.exchange, 1, wait);
            }
            reply => self.conclude(packet.exchange, reply.map(|server| (now, server))),
        }
    }

    fn conclude(&mut self, index: usize, outcome: Result<(Timestamp, NodeId), FailureKind>) {
        let exchange = &mut self.exchanges[index];
        exchange.outcome.get_or_insert(outcome);
        exchange.watch.map(|watch| self.queue.after(Duration::ZERO, Due::Judge(watch)));
    }
}
