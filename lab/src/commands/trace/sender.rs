//! The part of a trace that runs in the node: UDP with a rising hop limit.
//!
//! The kernel hands the ICMP errors to the socket that caused them, so this needs no raw socket
//! and no root. Every probe has the same ports, so ECMP sends them all one way.

use std::io::{self, IoSliceMut};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::libc::sock_extended_err;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, SockaddrIn, SockaddrIn6, recvmsg, setsockopt, sockopt};
use serde::{Deserialize, Serialize};

/// A server's echo says its name, and any other node refuses.
const ECHO_PORT: u16 = 7;
const PROBES_PER_HOP: u8 = 3;
const MAX_HOPS: u8 = 64;
/// Every node of a lab answers, so this many silent hops in a row are a break.
const MAX_SILENT_HOPS: u8 = 2;

#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    pub from: IpAddr,
    pub rtt: Duration,
    pub kind: Kind,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// The hop limit ran out on the way.
    Passing,
    /// The target itself, with the server's name if it gave one.
    Arrived(Option<String>),
    NoRoute,
}

/// For each hop limit from 1, the answer to each probe.
pub fn trace(target: IpAddr, patience: Duration) -> io::Result<Vec<Vec<Option<Answer>>>> {
    let any: IpAddr = if target.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let sender = Sender { socket: UdpSocket::bind((any, 0))?, target, patience };
    sender.socket.set_nonblocking(true)?;
    match target {
        IpAddr::V4(_) => setsockopt(&sender.socket, sockopt::Ipv4RecvErr, &true)?,
        IpAddr::V6(_) => setsockopt(&sender.socket, sockopt::Ipv6RecvErr, &true)?,
    }
    let (mut hops, mut silent) = (Vec::new(), 0);
    for limit in 1..=MAX_HOPS {
        let answers = sender.probe(limit)?;
        silent = if answers.iter().all(Option::is_none) { silent + 1 } else { 0 };
        let is_last = answers.iter().flatten().any(|answer| answer.kind != Kind::Passing);
        hops.push(answers);
        if is_last || silent == MAX_SILENT_HOPS {
            break;
        }
    }
    Ok(hops)
}

struct Sender {
    socket: UdpSocket,
    target: IpAddr,
    patience: Duration,
}

/// A probe's payload, which comes back in its answer: its hop limit and its number.
type Tag = [u8; 2];

impl Sender {
    fn probe(&self, limit: u8) -> io::Result<Vec<Option<Answer>>> {
        match self.target {
            IpAddr::V4(_) => self.socket.set_ttl(limit.into())?,
            IpAddr::V6(_) => setsockopt(&self.socket, sockopt::Ipv6Ttl, &limit.into())?,
        }
        (0..PROBES_PER_HOP).map(|number| self.ask([limit, number])).collect()
    }

    fn ask(&self, tag: Tag) -> io::Result<Option<Answer>> {
        let send = || self.socket.send_to(&tag, (self.target, ECHO_PORT));
        let sent = Instant::now();
        // A late error for an earlier probe fails one call.
        send().or_else(|_| send())?;
        while let Some(left) = self.patience.checked_sub(sent.elapsed()) {
            ppoll(&mut [PollFd::new(self.socket.as_fd(), PollFlags::POLLIN)], Some(left.into()), None)?;
            let rtt = sent.elapsed();
            if let Some((from, kind)) = self.icmp_error(tag)?.or_else(|| self.echo(tag)) {
                return Ok(Some(Answer { from, rtt, kind }));
            }
        }
        Ok(None)
    }

    fn echo(&self, tag: Tag) -> Option<(IpAddr, Kind)> {
        let mut reply = [0; 128];
        let (length, from) = self.socket.recv_from(&mut reply).ok()?;
        let server = reply[..length].strip_suffix(&tag)?.strip_suffix(b" ");
        Some((from.ip(), Kind::Arrived(server.map(|name| String::from_utf8_lossy(name).into()))))
    }

    fn icmp_error(&self, tag: Tag) -> io::Result<Option<(IpAddr, Kind)>> {
        let mut quoted = Tag::default();
        let mut space = nix::cmsg_space!(sock_extended_err, nix::libc::sockaddr_in6);
        let mut data = [IoSliceMut::new(&mut quoted)];
        let message = match recvmsg::<()>(self.socket.as_raw_fd(), &mut data, Some(&mut space), MsgFlags::MSG_ERRQUEUE)
        {
            Err(Errno::EAGAIN) => return Ok(None),
            message => message?,
        };
        let report = message.cmsgs()?.find_map(|control| match control {
            ControlMessageOwned::Ipv4RecvErr(error, Some(from)) => Some((SockaddrIn::from(from).ip().into(), error)),
            ControlMessageOwned::Ipv6RecvErr(error, Some(from)) => Some((SockaddrIn6::from(from).ip().into(), error)),
            _ => None,
        });
        Ok(report.filter(|_| quoted == tag).map(|(from, error)| (from, self.meaning(error))))
    }

    fn meaning(&self, error: sock_extended_err) -> Kind {
        let time_exceeded = if self.target.is_ipv4() { 11 } else { 3 };
        match Errno::from_raw(error.ee_errno as i32) {
            _ if error.ee_type == time_exceeded => Kind::Passing,
            Errno::ECONNREFUSED => Kind::Arrived(None),
            _ => Kind::NoRoute,
        }
    }
}
