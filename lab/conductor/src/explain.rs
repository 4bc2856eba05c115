//! Where the XDP program sends one flow, and why.

use std::net::SocketAddr;

use edge_xdp_shared::{bucket_of, quic};
use edgelab_base::Name;
use edgelab_control::steering::{Bucket, ServerIndex, Table};
use edgelab_topology::Plan;
use edgelab_topology::plan::{Pop, Steering};
use serde::Serialize;

/// What a flow's packets carry.
#[derive(Clone, Copy, Debug)]
pub enum Payload<'a> {
    Tcp,
    Udp { connection_id: Option<&'a [u8]> },
}

/// A flow's way through a PoP.
#[derive(Debug, Serialize)]
pub struct Explanation {
    pub pop: Name,
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub table: u64,
    pub bucket: usize,
    pub owner: Option<Name>,
    pub second_hop: Option<Name>,
    /// Where a new flow lands, or a packet with that connection ID. `None` if the router's ECMP alone decides.
    pub server: Option<Name>,
    /// A sentence for each step.
    pub why: Vec<String>,
}

/// Follows the packets from `source` to `destination` through `pop`, whose servers hold `table`.
pub fn explain(
    plan: &Plan,
    pop: &Pop,
    table: &Table,
    (source, destination): (SocketAddr, SocketAddr),
    payload: Payload,
) -> Explanation {
    let name = |server: ServerIndex| plan[pop.servers[usize::from(server.0)]].name.clone();
    let bucket = bucket_of(source, destination);
    let Bucket { owner, second_hop } = table.buckets[bucket];
    let (owner, second_hop) = (owner.map(name), second_hop.map(name));
    let mut why = vec![format!("The router {} gives each packet to one of its servers, by ECMP.", pop.name)];
    let mut say = |sentence: String| why.push(sentence);

    let server = 'found: {
        if plan.edge.steering == Steering::Ecmp {
            say("This lab has `steering: ecmp`, so that server keeps it, whatever the table says.".into());
            break 'found None;
        }
        if let Payload::Udp { connection_id: Some(id) } = payload {
            match named_server(pop, destination.port(), id) {
                Ok(server) if table.live.contains(&server) => {
                    say(format!("The connection ID names {}, which is live, so the packet goes there.", name(server)));
                    break 'found Some(name(server));
                }
                Ok(server) => say(format!("The connection ID names {}, which is down.", name(server))),
                Err(reason) => say(reason),
            }
        }
        say(format!("The addresses and ports hash to bucket {bucket}."));
        let Some(owner) = &owner else {
            say(format!("In table {} it has no owner, so the packet stays where the router put it.", table.number));
            break 'found None;
        };
        say(format!("In table {} its owner is {owner}, which takes new flows.", table.number));
        match (&second_hop, payload) {
            (Some(hop), Payload::Tcp) => say(format!("If {owner} has no socket for a packet, it passes it to {hop}.")),
            (Some(hop), Payload::Udp { .. }) => say(format!("Its second hop is {hop}, but only TCP takes that.")),
            (None, _) => say("It has no second hop, since it is not moving.".into()),
        }
        Some(owner.clone())
    };
    let pop = pop.name.clone();
    Explanation { pop, source, destination, table: table.number, bucket, owner, second_hop, server, why }
}

/// The server of `pop` that a connection ID names, or why there is none.
fn named_server(pop: &Pop, port: u16, id: &[u8]) -> Result<ServerIndex, String> {
    if port != quic::PORT {
        return Err(format!("A connection ID is read only on port {}.", quic::PORT));
    }
    let id = quic::server_id(id).filter(|_| id.len() == quic::LENGTH);
    let id = id.ok_or("The connection ID is not laid out as a server's, so a client chose it.")?;
    let index = pop.servers.iter().position(|server| server.0 == usize::from(id));
    let index =
        index.ok_or_else(|| format!("The connection ID names node {id}, which is no server of {}.", pop.name))?;
    Ok(ServerIndex(index as u8))
}
