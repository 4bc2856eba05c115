//! The clients' probes, and the samples that they come to.

use std::iter::Peekable;
use std::net::IpAddr;
use std::rc::Rc;

use edgelab_base::Timestamp;
use edgelab_probe::{Answer, Failure, Phases, Protocol, Reuse, Sample, Target};
use edgelab_topology::demand::{Packet, SOURCE_PORTS};
use rand::Rng;

use super::packets::{Course, Exchange, Talk};
use super::{Due, Lab};
use crate::Sender;

/// Between those of a request and of its reply.
const ECHO_BYTES: usize = 14;
const DNS_BYTES: usize = 80;

pub struct Track<'a> {
    pub sender: &'a Sender,
    schedule: Peekable<Box<dyn Iterator<Item = Timestamp>>>,
    /// Under DNS steering, one for each PoP that the client can be given, the nearest first.
    pub courses: Vec<Rc<Course>>,
    /// The one that probes take now.
    pub course: usize,
    /// That of a kept flow.
    port: u16,
    exchanges: Vec<usize>,
}

fn talk_of(target: &Target) -> Talk {
    match target.protocol {
        Protocol::Udp => Talk::Datagram(ECHO_BYTES),
        Protocol::Tcp => Talk::Handshake,
        _ if target.is_datagram() => Talk::Datagram(DNS_BYTES),
        _ => Talk::OverTcp,
    }
}

/// What a filter sees of a probe from `source`.
pub fn packet_of(target: &Target, source: IpAddr) -> Packet {
    talk_of(target).packet(source, [*SOURCE_PORTS.start(), target.address.port()])
}

impl<'a> Lab<'a> {
    pub(super) fn add_track(&mut self, sender: &'a Sender) {
        let Sender { client, series, first } = sender;
        let courses = match series.target.name {
            Some(_) => self.steered_courses(*client, series.target.address.ip()),
            None => vec![self.course(*client, series.target.address.ip())],
        };
        let schedule: Box<dyn Iterator<Item = _>> = Box::new(series.schedule(*first));
        let port = self.source_port();
        self.tracks.push(Track {
            sender,
            schedule: schedule.peekable(),
            courses,
            course: 0,
            port,
            exchanges: Vec::new(),
        });
    }

    pub(super) fn source_port(&mut self) -> u16 {
        self.ports.random_range(SOURCE_PORTS)
    }

    pub(super) fn send_probe(&mut self, index: usize) {
        let Track { sender: Sender { series, .. }, port, .. } = self.tracks[index];
        if series.target.name.is_some() && self.tracks[index].exchanges.is_empty() {
            self.look_up(index, series.ttl_left);
        }
        let ports = [if series.reuse == Reuse::Kept { port } else { self.source_port() }, series.target.address.port()];
        let course = self.tracks[index].courses[self.tracks[index].course].clone();
        let exchange = self.begin(course, talk_of(&series.target), ports, series.timeout);
        let track = &mut self.tracks[index];
        track.exchanges.push(exchange);
        track.schedule.next();
        if let Some(&next) = track.schedule.peek() {
            self.queue.at(next, Due::Probe(index));
        }
    }

    pub(super) fn take_samples(&mut self) -> Vec<Vec<Sample>> {
        let samples =
            |track: &Track| track.exchanges.iter().map(|&it| self.sample(&self.exchanges[it], track.sender)).collect();
        self.tracks.iter().map(samples).collect()
    }

    fn sample(&self, exchange: &Exchange, Sender { series, .. }: &Sender) -> Sample {
        let due = exchange.sent;
        let phases =
            |connected: Option<Timestamp>| Phases { connect: connected.map(|at| at.since(due)), ..Phases::default() };
        let so_far = phases(exchange.connected.map(|(at, _)| at));
        let outcome = match exchange.outcome {
            // As in a lab, a handshake does not say who answered it.
            Some(Ok((at, _))) if series.target.protocol == Protocol::Tcp => {
                Ok(Answer { total: at.since(due), phases: phases(Some(at)), ..Answer::default() })
            }
            Some(Ok((at, server))) => {
                let answer = Answer::from_server(Some(self.plan[server].name.to_string()));
                Ok(Answer { total: at.since(due), phases: so_far, ..answer })
            }
            Some(Err(kind)) => Err(Failure::of(kind, kind.to_string())),
            None => Err(Failure::timeout(series.timeout)),
        };
        let outcome = outcome.map_err(|failure| Failure { phases: so_far.into(), ..failure });
        Sample { due, late: Default::default(), outcome }
    }
}
