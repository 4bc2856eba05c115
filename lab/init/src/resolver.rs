//! The node's own name server. It knows the lab's names and no others, and adds no delay to a measurement.

use std::net::IpAddr;

use anyhow::{Context, Result};
use edgelab_topology::Plan;
use hickory_proto::op::{Message, ResponseCode};
use hickory_proto::rr::{RData, Record, RecordType};
use tokio::net::UdpSocket;

const TTL_SECONDS: u32 = 60;

pub async fn listen() -> Result<UdpSocket> {
    UdpSocket::bind("127.0.0.1:53").await.context("cannot listen for DNS queries")
}

pub async fn serve(socket: UdpSocket, plan: &Plan) -> Result<()> {
    let mut buffer = [0; 1500];
    loop {
        let (length, asker) = socket.recv_from(&mut buffer).await.context("cannot read a DNS query")?;
        if let Some(reply) = answer(&buffer[..length], |host| plan.resolve(host)) {
            // An asker that has gone needs no reply.
            socket.send_to(&reply, asker).await.ok();
        }
    }
}

fn answer(query: &[u8], resolve: impl Fn(&str) -> Vec<IpAddr>) -> Option<Vec<u8>> {
    let query = Message::from_vec(query).ok()?;
    let question = query.queries.first()?;
    let mut reply = Message::response(query.metadata.id, query.metadata.op_code);
    reply.metadata.authoritative = true;
    reply.metadata.recursion_desired = query.metadata.recursion_desired;
    reply.metadata.recursion_available = true;
    reply.add_query(question.clone());

    let addresses = resolve(&question.name.to_ascii());
    if addresses.is_empty() {
        reply.metadata.response_code = ResponseCode::NXDomain;
    }
    reply.add_answers(addresses.into_iter().filter_map(|address| {
        let data = match (question.query_type, address) {
            (RecordType::A, IpAddr::V4(address)) => RData::A(address.into()),
            (RecordType::AAAA, IpAddr::V6(address)) => RData::AAAA(address.into()),
            _ => return None,
        };
        Some(Record::from_rdata(question.name.clone(), TTL_SECONDS, data))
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
        let resolve = |host: &str| if host == "a.edge.test." { known.to_vec() } else { Vec::new() };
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
        assert_eq!(answer(b"noise", |_| Vec::new()), None);
    }
}
