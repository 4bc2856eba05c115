//! Following a name under DNS steering: its address is kept for the TTL, and then asked for again.
//!
//! The lookups are on a thread of their own, so no probe waits for one.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use edgelab_base::Timestamp;
use hickory_proto::rr::RData;

use crate::dns::MAX_REPLY_BYTES;
use crate::{Question, Target, timing};

/// The node's own.
const RESOLVER: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 53);
const RESOLVER_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_millis(100);

/// What the resolver said.
#[derive(Clone, Copy)]
struct Record {
    address: IpAddr,
    ttl: Duration,
}

/// A client's cache of one name.
struct Cache {
    address: IpAddr,
    expires: Timestamp,
}

impl Cache {
    /// One in which `record` has the share `left` of its TTL to go.
    fn holding(record: Record, left: f64, now: Timestamp) -> Self {
        Self { address: record.address, expires: now + record.ttl.mul_f64(left) }
    }

    /// With no answer, the stale address is better than none (RFC 8767).
    fn renew(&mut self, answer: Option<Record>, now: Timestamp) {
        *self = Self::holding(answer.unwrap_or(Record { address: self.address, ttl: RETRY_AFTER }), 1.0, now);
    }
}

/// Where a target's probes go now.
#[derive(Clone)]
pub(crate) struct Destination {
    address: Arc<Mutex<SocketAddr>>,
    /// For a target with a name.
    first_lookup: Option<(Question, Record)>,
}

impl Destination {
    pub fn of(target: &Target) -> Result<Self> {
        let (mut address, mut first_lookup) = (target.address, None);
        if let Some(name) = &target.name {
            let question = format!("{name} {}", if address.is_ipv4() { "A" } else { "AAAA" }).parse()?;
            let record = look_up(&question).with_context(|| format!("cannot resolve `{name}`"))?;
            address.set_ip(record.address);
            first_lookup = Some((question, record));
        }
        Ok(Self { address: Arc::new(address.into()), first_lookup })
    }

    pub fn address(&self) -> SocketAddr {
        *self.lock()
    }

    fn lock(&self) -> MutexGuard<'_, SocketAddr> {
        self.address.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Looks the name up whenever its TTL ends, until the process does. At `start`, the share `left` of it remains.
    pub fn follow(&self, start: Timestamp, left: f64) {
        let Some((question, record)) = self.first_lookup.clone() else { return };
        let (destination, mut cache) = (self.clone(), Cache::holding(record, left, start));
        thread::spawn(move || {
            loop {
                timing::sleep_until(cache.expires);
                cache.renew(look_up(&question).ok(), Timestamp::now());
                destination.lock().set_ip(cache.address);
            }
        });
    }
}

fn look_up(question: &Question) -> Result<Record> {
    let (socket, mut buffer) = (UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?, [0; MAX_REPLY_BYTES as usize]);
    socket.set_read_timeout(Some(RESOLVER_TIMEOUT))?;
    socket.connect(RESOLVER)?;
    socket.send(&question.ask(0))?;
    let length = socket.recv(&mut buffer).context("the node's resolver does not answer")?;
    let answers = question.reply_in(&buffer[..length]).into_iter().flat_map(|reply| reply.answers);
    let mut records = answers.filter_map(|record| {
        let address = match record.data {
            RData::A(address) => address.0.into(),
            RData::AAAA(address) => address.0.into(),
            _ => return None,
        };
        Some(Record { address, ttl: Duration::from_secs(record.ttl.into()) })
    });
    records.next().context("the node's resolver has no address for it")
}

#[cfg(test)]
mod tests {
    use super::*;

    const TTL: Duration = Duration::from_secs(30);

    fn at(seconds: u64) -> Timestamp {
        Timestamp::default() + Duration::from_secs(seconds)
    }

    fn record(host: u8) -> Record {
        Record { address: [198, 18, 0, host].into(), ttl: TTL }
    }

    #[test]
    fn a_client_moves_when_its_ttl_next_ends_and_no_sooner() {
        let moves_at = |left| {
            let mut cache = Cache::holding(record(1), left, at(0));
            loop {
                let now = cache.expires;
                cache.renew(Some(record(if now < at(100) { 1 } else { 2 })), now);
                if cache.address == record(2).address {
                    return now;
                }
            }
        };
        assert_eq!([0.0, 0.1, 0.5, 1.0].map(moves_at), [120, 123, 105, 120].map(at));
    }

    #[test]
    fn a_silent_resolver_leaves_the_old_address_and_is_soon_asked_again() {
        let mut cache = Cache::holding(record(1), 1.0, at(0));
        cache.renew(None, at(30));
        assert_eq!((cache.address, cache.expires), (record(1).address, at(30) + RETRY_AFTER));
    }
}
