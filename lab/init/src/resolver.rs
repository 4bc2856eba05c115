//! The node's own name server. It knows the lab's names and no others, and adds no delay to a measurement.

mod checker;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::os::fd::AsRawFd;
use std::time::Duration;

use anyhow::{Context, Result};
use edgelab_control::event::{EventLog, Unicast, What};
use edgelab_control::{Lab, checks};
use edgelab_model::dns::{by_distance, choose};
use edgelab_topology::dns;
use edgelab_topology::plan::{NodeId, Pop, Role};
use edgelab_topology::service::Family;
use hickory_proto::op::{Message, ResponseCode};
use hickory_proto::rr::{RData, Record, RecordType};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, SockaddrIn, bind, setsockopt, socket, sockopt};
use tokio::net::UdpSocket;

use crate::shared::Init;

/// Of the names whose addresses never change.
const TTL: Duration = Duration::from_secs(60);

pub async fn listen() -> Result<UdpSocket> {
    let open = || {
        let socket =
            socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK, None)?;
        // So that a service can take port 53 of every other address.
        setsockopt(&socket, sockopt::ReuseAddr, &true)?;
        bind(socket.as_raw_fd(), &SockaddrIn::new(127, 0, 0, 1, 53))?;
        UdpSocket::from_std(socket.into())
    };
    open().context("cannot listen for DNS queries")
}

/// Answers queries, and makes the health checks for DNS steering that come from this node.
/// Each new Plan starts both afresh, with what the checks have found so far.
pub async fn serve(socket: UdpSocket, init: &Init) -> Result<()> {
    let (mut labs, opinions) = (init.labs.subscribe(), Default::default());
    loop {
        let lab = labs.borrow_and_update().clone();
        let work =
            async { tokio::try_join!(answer_all(&socket, &lab, init.node), checker::run(&lab, init.node, &opinions)) };
        tokio::select! {
            changed = labs.changed() => changed?,
            result = work => return result.map(drop),
        }
    }
}

/// A node in a PoP has only its part of the Plan, and reads the whole for any other name.
fn addresses_of(host: &str, lab: &Lab, node: NodeId) -> Vec<std::net::IpAddr> {
    match lab.plan.resolve(host) {
        unknown if unknown.is_empty() && lab.plan.pop_of(node).is_some() => {
            Lab::open(lab.state.clone()).map_or(unknown, |whole| whole.plan.resolve(host))
        }
        addresses => addresses,
    }
}

async fn answer_all(socket: &UdpSocket, lab: &Lab, node: NodeId) -> Result<()> {
    let plan = &lab.plan;
    let steering = plan.dns.as_ref().filter(|_| plan[node].role == Role::Client);
    let pops = steering.map(|_| by_distance(plan, node)).unwrap_or_default();
    let events = EventLog::open(&lab.state, &plan[node].name)?;
    let mut last_given = BTreeMap::new();
    let mut resolve = |host: &str, family| {
        let address = |pop: &Pop| if family == Family::Ipv6 { pop.unicast.v6.into() } else { pop.unicast.v4.into() };
        let steered = steering.filter(|_| dns::is_steered(plan, host));
        let choice = steered.and_then(|_| choose(&pops, |pop| checks::is_healthy(lab, address(pop))));
        let Some((steering, pop)) = steered.zip(choice) else { return (addresses_of(host, lab, node), TTL) };
        if last_given.insert(family, pop.router) != Some(pop.router) {
            events.record(What::DnsAnswer { pop: Unicast(pop.name.clone(), family) });
        }
        (pop.unicast.both().to_vec(), steering.ttl)
    };
    let mut buffer = [0; 1500];
    loop {
        let (length, asker) = socket.recv_from(&mut buffer).await.context("cannot read a DNS query")?;
        if let Some(reply) = answer(&buffer[..length], &mut resolve) {
            // An asker that has gone needs no reply.
            socket.send_to(&reply, asker).await.ok();
        }
    }
}

fn answer(query: &[u8], resolve: impl FnOnce(&str, Family) -> (Vec<IpAddr>, Duration)) -> Option<Vec<u8>> {
    let query = Message::from_vec(query).ok()?;
    let question = query.queries.first()?;
    let mut reply = Message::response(query.metadata.id, query.metadata.op_code);
    reply.metadata.authoritative = true;
    reply.metadata.recursion_desired = query.metadata.recursion_desired;
    reply.metadata.recursion_available = true;
    reply.add_query(question.clone());

    let family = if question.query_type == RecordType::AAAA { Family::Ipv6 } else { Family::Ipv4 };
    let (addresses, ttl) = resolve(&question.name.to_ascii(), family);
    if addresses.is_empty() {
        reply.metadata.response_code = ResponseCode::NXDomain;
    }
    reply.add_answers(addresses.into_iter().filter_map(|address| {
        let data = match (question.query_type, address) {
            (RecordType::A, IpAddr::V4(address)) => RData::A(address.into()),
            (RecordType::AAAA, IpAddr::V6(address)) => RData::AAAA(address.into()),
            _ => return None,
        };
        Some(Record::from_rdata(question.name.clone(), ttl.as_secs() as u32, data))
    }));
    reply.to_vec().ok()
}

#[cfg(test)]
mod tests {
    use hickory_proto::op::Query;

    use super::*;

    fn ask(name: &str, kind: RecordType) -> (ResponseCode, Vec<String>) {
        let mut query = Message::query();
        query.add_query(Query::query(name.parse().unwrap(), kind));
        let known = ["192.0.2.1".parse().unwrap(), "2001:db8:a::1".parse().unwrap()];
        let resolve = |host: &str, _| (if host == "a.edge.test." { known.to_vec() } else { Vec::new() }, TTL);
        let reply = Message::from_vec(&answer(&query.to_vec().unwrap(), resolve).unwrap()).unwrap();
        assert_eq!(reply.metadata.id, query.metadata.id);
        (reply.metadata.response_code, reply.answers.iter().map(|record| record.data.to_string()).collect())
    }

    #[test]
    fn each_family_gets_its_own_address() {
        assert_eq!(ask("a.edge.test.", RecordType::A), (ResponseCode::NoError, vec!["192.0.2.1".into()]));
        assert_eq!(ask("a.edge.test.", RecordType::AAAA), (ResponseCode::NoError, vec!["2001:db8:a::1".into()]));
    }

    #[test]
    fn a_missing_type_is_not_a_missing_name() {
        assert_eq!(ask("a.edge.test.", RecordType::MX), (ResponseCode::NoError, vec![]));
        assert_eq!(ask("example.com.", RecordType::A), (ResponseCode::NXDomain, vec![]));
    }

    #[test]
    fn noise_gets_no_reply() {
        assert_eq!(answer(b"noise", |_, _| (Vec::new(), TTL)), None);
    }
}
