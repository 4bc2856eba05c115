//! The probes that are one datagram each way: the echo, and DNS.
//!
//! One thread sleeps until a probe is due, sends it, and collects what has come back. The kernel
//! stamps each reply as it arrives, so it does not matter how much later the thread reads it.

use std::collections::BTreeMap;
use std::io::{self, IoSliceMut};
use std::net::UdpSocket;
use std::os::fd::AsRawFd;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use edgelab_base::Timestamp;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, setsockopt, sockopt};
use nix::sys::time::TimeSpec;

use crate::lookup::Destination;
use crate::pace::Output;
use crate::{Answer, Failure, FailureKind, Reuse, Sample, Series, dns, timing};

/// The longest that a reply waits to be read, in a fast series and in a slow one. Dozens of slow ones
/// can run at once, and would otherwise spend most of their CPU on waking.
const COLLECT_EVERY: [Duration; 2] = [Duration::from_millis(5), Duration::from_millis(25)];

pub(crate) struct Pinger {
    series: Series,
    destination: Destination,
    epoll: Epoll,
    /// Even when each probe has a socket of its own, this one keeps the kernel's stamping switched on.
    shared: UdpSocket,
    /// By the time that each was due, which is also an echo's payload.
    waiting: BTreeMap<Timestamp, Sent>,
    /// By DNS id: when the last query that had it was due.
    asked: Vec<Timestamp>,
}

struct Sent {
    late: Duration,
    own_socket: Option<UdpSocket>,
}

impl Pinger {
    pub fn new(series: Series, destination: Destination) -> io::Result<Self> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        let shared = open(&series, &epoll, Timestamp::default())?;
        let asked = vec![Timestamp::default(); if series.target.query.is_some() { 1 << u16::BITS } else { 0 }];
        Ok(Self { series, destination, epoll, shared, waiting: BTreeMap::new(), asked })
    }

    pub fn run(mut self, start: Timestamp, output: &mut Output) -> io::Result<()> {
        timing::be_punctual();
        let mut schedule = self.series.schedule(start).enumerate().peekable();
        let collect_every = (self.series.every / 4).clamp(COLLECT_EVERY[0], COLLECT_EVERY[1]);
        while schedule.peek().is_some() || !self.waiting.is_empty() {
            let collect_at = Timestamp::now() + collect_every;
            timing::sleep_until(schedule.peek().map_or(collect_at, |&(_, due)| due.min(collect_at)));
            let now = Timestamp::now();
            if let Some((index, due)) = schedule.next_if(|&(_, due)| due <= now) {
                self.send(index as u16, due, output)?;
            }
            self.collect(output)?;
            self.expire(now, output)?;
            output.flush_if_stale()?;
        }
        Ok(())
    }

    fn send(&mut self, id: u16, due: Timestamp, output: &mut Output) -> io::Result<()> {
        let own_socket =
            (self.series.reuse == Reuse::Fresh).then(|| open(&self.series, &self.epoll, due)).transpose()?;
        let payload = match &self.series.target.query {
            Some(query) => {
                self.asked[usize::from(id)] = due;
                query.question.ask(id)
            }
            None => due.0.to_be_bytes().into(),
        };
        let late = Timestamp::now().since(due);
        match own_socket.as_ref().unwrap_or(&self.shared).send_to(&payload, self.destination.address()) {
            Ok(_) => drop(self.waiting.insert(due, Sent { late, own_socket })),
            Err(error) => {
                output.write(&Sample { due, late, outcome: Err(Failure::new(FailureKind::Other, &error)) })?
            }
        }
        Ok(())
    }

    /// Reads every reply that has arrived.
    fn collect(&mut self, output: &mut Output) -> io::Result<()> {
        let (mut ready, mut buffer) = ([EpollEvent::empty()], [0; dns::MAX_REPLY_BYTES as usize]);
        while self.epoll.wait(&mut ready, EpollTimeout::ZERO)? > 0 {
            let own_socket = self.waiting.get(&Timestamp(ready[0].data())).and_then(|sent| sent.own_socket.as_ref());
            let Ok((length, arrived)) = receive(own_socket.unwrap_or(&self.shared), &mut buffer) else { continue };
            let Some((due, outcome)) = self.understand(&buffer[..length]) else { continue };
            let Some(Sent { late, .. }) = self.waiting.remove(&due) else { continue };
            let total = arrived.since(due);
            let outcome = if total <= self.series.timeout {
                outcome.map(|answer| Answer { total, ..answer })
            } else {
                Err(Failure::timeout(self.series.timeout))
            };
            output.write(&Sample { due, late, outcome })?;
        }
        Ok(())
    }

    /// When the probe that a datagram answers was due, and whether the answer is correct.
    fn understand(&self, datagram: &[u8]) -> Option<(Timestamp, Result<Answer, Failure>)> {
        match &self.series.target.query {
            Some(query) => {
                let reply = query.question.reply_in(datagram)?;
                Some((self.asked[usize::from(reply.metadata.id)], dns::judge(&reply)))
            }
            None => parse_echo(datagram).map(|(server, due)| (due, Ok(Answer::from_server(Some(server.into()))))),
        }
    }

    /// `now` is from before the last collection, so a stall of this thread cannot fail an answered probe.
    fn expire(&mut self, now: Timestamp, output: &mut Output) -> io::Result<()> {
        let timeout = self.series.timeout;
        while let Some(oldest) = self.waiting.first_entry().filter(|oldest| *oldest.key() + timeout < now) {
            let (due, sent) = oldest.remove_entry();
            output.write(&Sample { due, late: sent.late, outcome: Err(Failure::timeout(timeout)) })?;
        }
        Ok(())
    }
}

/// The socket is not connected, or an ICMP error about one probe would fail the sending of the next.
fn open(series: &Series, epoll: &Epoll, key: Timestamp) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(series.target.any_source())?;
    socket.set_nonblocking(true)?;
    setsockopt(&socket, sockopt::ReceiveTimestampns, &true)?;
    epoll.add(&socket, EpollEvent::new(EpollFlags::EPOLLIN, key.0))?;
    Ok(socket)
}

/// The length of one datagram, and when it arrived.
fn receive(socket: &UdpSocket, buffer: &mut [u8]) -> io::Result<(usize, Timestamp)> {
    let (mut data, mut space) = ([IoSliceMut::new(buffer)], nix::cmsg_space!(TimeSpec));
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut space), MsgFlags::empty())?;
    let stamp = message.cmsgs()?.find_map(|control| match control {
        ControlMessageOwned::ScmTimestampns(stamp) => Some(UNIX_EPOCH + stamp.into()),
        _ => None,
    });
    Ok((message.bytes, stamp.map_or_else(Timestamp::now, on_monotonic_clock)))
}

/// The kernel stamps by the wall clock. A pause between reading the two clocks can only make
/// the result later, so the earlier of two readings is the better.
fn on_monotonic_clock(stamp: SystemTime) -> Timestamp {
    let read = || {
        let age = stamp.elapsed().unwrap_or_default();
        Timestamp(Timestamp::now().0.saturating_sub(age.as_nanos() as u64))
    };
    read().min(read())
}

/// An echo is the server's name, a space, and the request's bytes.
fn parse_echo(reply: &[u8]) -> Option<(&str, Timestamp)> {
    let (name, payload) = reply.split_last_chunk()?;
    Some((str::from_utf8(name.strip_suffix(b" ")?).ok()?, Timestamp(u64::from_be_bytes(*payload))))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::thread;

    use super::*;
    use crate::{Protocol, Query, Target};

    /// Six probes to a server that drops the third and garbles the fourth: their samples, and the source ports seen.
    fn probe_a_faulty_server(protocol: Protocol, reuse: Reuse) -> (Vec<Sample>, BTreeSet<u16>) {
        let echo = UdpSocket::bind("127.0.0.1:0").unwrap();
        let query = Query { question: "example.test A".parse().unwrap(), over_tcp: false };
        let query = Some(query).filter(|_| protocol == Protocol::Dns);
        let target = Target { query, ..Target::new(protocol, echo.local_addr().unwrap()) };
        let destination = Destination::of(&target).unwrap();
        let server = thread::spawn(move || {
            let mut payload = [0; 128];
            let answer = |index| {
                let (length, from) = echo.recv_from(&mut payload).unwrap();
                if index == 3 {
                    payload[..2].fill(0xff);
                }
                let reply = match protocol {
                    Protocol::Dns => dns::tests::reply_to(&payload[..length], b"sao-paulo-2", |_| {}),
                    _ => [b"sao-paulo-2 ", &payload[..length]].concat(),
                };
                if index != 2 {
                    echo.send_to(&reply, from).unwrap();
                }
                from.port()
            };
            (0..6).map(answer).collect()
        });
        let series = Series::new(target, reuse, Duration::from_millis(1), 6, Duration::from_secs(2));
        let mut lines = Vec::new();
        Pinger::new(series, destination).unwrap().run(Timestamp::now(), &mut Output::new(&mut lines)).unwrap();
        let mut samples: Vec<Sample> = serde_json::Deserializer::from_slice(&lines).into_iter().flatten().collect();
        samples.sort_by_key(|sample| sample.due);
        (samples, server.join().unwrap())
    }

    #[test]
    fn every_probe_is_sent_on_schedule_and_accounted_for() {
        for (protocol, reuse) in
            [(Protocol::Udp, Reuse::Kept), (Protocol::Udp, Reuse::Fresh), (Protocol::Dns, Reuse::Kept)]
        {
            let (samples, ports) = probe_a_faulty_server(protocol, reuse);
            let outcomes: Vec<_> =
                samples.iter().map(|s| s.outcome.as_ref().map(|a| a.pop.as_deref()).map_err(|f| f.kind)).collect();
            let (answered, lost) = (Ok(Some("sao-paulo")), Err(FailureKind::Timeout));
            assert_eq!(outcomes, [answered, answered, lost, lost, answered, answered]);
            assert!(samples.windows(2).all(|pair| pair[1].due.since(pair[0].due) == Duration::from_millis(1)));
            assert!(samples.iter().all(|s| s.outcome.iter().all(|answer| answer.total >= s.late)));
            assert_eq!(ports.len() == 1, reuse == Reuse::Kept);
        }
    }
}
