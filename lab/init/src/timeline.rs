//! A router's part of the lab's timeline: its BFD, OSPF and BGP sessions, and its routes to the service.
//!
//! The init stamps each event as it hears of it. BIRD's own stamps are on the wall clock, and
//! stand still for a whole turn of its loop.

use std::collections::{HashMap, HashSet};
use std::io::{PipeReader, Write};
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use edge_bird::Bird;
use edgelab_base::Name;
use edgelab_control::event::{EventLog, List, What};
use edgelab_render::bird::protocol_name;
use edgelab_topology::Plan;
use edgelab_topology::plan::{End, NodeId};
use futures::StreamExt;
use ipnet::IpNet;
use rtnetlink::packet_core::NetlinkPayload;
use rtnetlink::packet_route::RouteNetlinkMessage;
use rtnetlink::packet_route::route::{RouteAddress, RouteAttribute, RouteMessage};
use rtnetlink::{MulticastGroup, RouteMessageBuilder};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::AbortHandle;

use crate::stale;
use crate::ticks::News;

/// Why routes are stale no longer.
pub const IS_BACK: &str = "it is back";
pub const TIMED_OUT: &str = "the restart time ran out";

/// A node's neighbours, by each thing that BIRD or the kernel calls them: an address or a protocol.
pub struct Neighbours(pub HashMap<String, Name>);

impl Neighbours {
    pub fn of(plan: &Plan, node: NodeId) -> Self {
        let ends = plan.segments.iter().filter(|segment| segment.end(node).is_some()).flat_map(|segment| &segment.ends);
        let names = ends.flat_map(|end| {
            let keys = addresses(end).map(|address| address.to_string());
            keys.into_iter().chain([protocol_name(plan, end.node)]).map(|key| (key, plan[end.node].name.clone()))
        });
        let sites = plan.transit_of(node).into_iter().flat_map(|transit| &transit.routers).flat_map(|&site| {
            let loopback = plan[site].addresses.map(|own| own.v4.to_string());
            loopback.into_iter().chain([protocol_name(plan, site)]).map(move |key| (key, plan[site].name.clone()))
        });
        Self(names.chain(sites).collect())
    }

    pub fn get(&self, key: &str) -> Option<&Name> {
        self.0.get(key)
    }
}

fn addresses(end: &End) -> [IpAddr; 3] {
    [end.addresses.v4.into(), end.addresses.v6.into(), end.link_local().into()]
}

/// Copies what BIRD prints to the node's log, and records the sessions that rise and fall.
pub async fn follow_bird(
    output: PipeReader,
    neighbours: Neighbours,
    events: EventLog,
    bird: Bird,
    ospf: UnboundedSender<News>,
) -> Result<()> {
    let mut lines = BufReader::new(pipe::Receiver::from_owned_fd(output.into())?).split(b'\n');
    let mut reader = LogReader { neighbours, reasons: HashMap::new(), stale: HashSet::new() };
    while let Some(mut line) = lines.next_segment().await? {
        let text = String::from_utf8_lossy(&line);
        let of_ospf = ["> ospf4: ", "> ospf6: "].into_iter().find_map(|mark| text.split_once(mark));
        if let Some(news) = of_ospf.and_then(|(_, message)| News::read(message)) {
            ospf.send(news).ok();
        }
        // Only BIRD 3 says this.
        if text.ends_with("> Graceful recovery done") {
            tokio::spawn(scan_kernel(bird.clone()));
        }
        if let Some(what) = reader.read(&text) {
            if let What::SessionUp { .. } | What::SessionDown { .. } | What::StaleEnded { .. } = what {
                tokio::spawn(wake(bird.clone()));
            }
            events.record(what);
        }
        line.push(b'\n');
        // A full disk must not stop the reading, or BIRD would block.
        std::io::stderr().write_all(&line).ok();
    }
    Ok(())
}

/// BIRD 2.0 can go to sleep with a new session's first updates unsent, or with routes still in use whose hold time or
/// restart time has run out, until its next timer, up to a second later. That would show as convergence time, and any question
/// wakes it.
async fn wake(bird: Bird) {
    tokio::time::sleep(Duration::from_millis(5)).await;
    bird.show("status").await.ok();
}

async fn scan_kernel(bird: Bird) {
    if let Err(error) = bird.scan_kernel().await {
        tracing::warn!("BIRD's routes will reach Linux late: {error}");
    }
}

struct LogReader {
    neighbours: Neighbours,
    /// BIRD gives the reason on a line before the one that says that the session has closed.
    reasons: HashMap<Name, String>,
    /// The neighbours whose routes BIRD keeps through a graceful restart.
    stale: HashSet<Name>,
}

impl LogReader {
    fn read(&mut self, line: &str) -> Option<What> {
        let (protocol, message) = line.split_once("> ")?.1.split_once(": ")?;
        if let Some((address, change)) =
            message.strip_prefix("Session to ").and_then(|m| m.split_once(" changed state "))
        {
            let neighbour = self.neighbours.get(address)?.clone();
            return match change.split(' ').collect::<Vec<_>>()[..] {
                ["from", "Up", "to", "Down"] => Some(What::BfdDown { neighbour }),
                ["from", _, "to", "Up"] => Some(What::BfdUp { neighbour }),
                _ => None,
            };
        }
        // Both families rise and fall together, so one stands for the link.
        if protocol == "ospf4" {
            let neighbour = self.neighbours.get(message.split(' ').nth(1)?)?.clone();
            return match News::read(message)? {
                News::AdjacencyUp => Some(What::OspfUp { neighbour }),
                News::AdjacencyDown => Some(What::OspfDown { neighbour }),
                _ => None,
            };
        }
        let neighbour = self.neighbours.get(protocol)?.clone();
        let end_of_stale = match message {
            "Neighbor graceful restart done" => Some(IS_BACK),
            "Neighbor graceful restart timeout" => Some(TIMED_OUT),
            "Link down" | "Neighbor lost" | "Shutdown requested" => Some(message),
            _ => None,
        };
        if let Some(reason) = end_of_stale.filter(|_| self.stale.remove(&neighbour)) {
            return Some(What::StaleEnded { neighbour, reason: reason.into() });
        }
        match message {
            _ if message.starts_with("Neighbor graceful restart detected") => {
                self.stale.insert(neighbour.clone());
                return Some(What::StaleKept { neighbour });
            }
            "BGP session established" => {
                self.reasons.remove(&neighbour);
                return Some(What::SessionUp { neighbour });
            }
            "BGP session closed" => {
                let reason = self.reasons.remove(&neighbour).unwrap_or_else(|| "closed".into());
                return Some(What::SessionDown { neighbour, reason });
            }
            _ => {}
        }
        let causes = ["BFD session down", "Link down", "Neighbor lost", "Connection ", "Error: ", "Received: "];
        if causes.iter().any(|cause| message.starts_with(cause)) {
            self.reasons.entry(neighbour).or_insert_with(|| message.trim_start_matches("Error: ").to_owned());
        }
        None
    }
}

/// Starts to record each change of the kernel's route to a prefix or to a part of one, such as its service address,
/// and to each other site of the router's transit.
pub fn follow_routes(plan: &Plan, node: NodeId, events: EventLog) -> Result<AbortHandle> {
    // Both families take the same path, so one net stands for its prefix.
    let watched: Vec<IpNet> = plan.prefixes.iter().filter_map(|prefix| prefix.nets.first().copied()).collect();
    let group = |net: &IpNet| if net.addr().is_ipv4() { MulticastGroup::Ipv4Route } else { MulticastGroup::Ipv6Route };
    let groups: Vec<MulticastGroup> = watched.iter().map(group).chain([MulticastGroup::Ipv4Route]).collect();
    let others = plan.transit_of(node).into_iter().flat_map(|transit| &transit.routers).filter(|&&site| site != node);
    let loopback = |&site: &NodeId| Some((IpNet::V4(plan[site].addresses?.v4.into()), plan[site].name.clone()));
    let sites: HashMap<IpNet, Name> = others.filter_map(loopback).collect();
    let (connection, handle, mut changes) =
        rtnetlink::new_multicast_connection(&groups).context("cannot watch routes")?;
    tokio::spawn(connection);

    let (neighbours, own_name) = (Neighbours::of(plan, node), plan[node].name.clone());
    let task = tokio::spawn(async move {
        let _keeps_it_open = handle;
        let mut copies = stale::Copies::default();
        while let Some((message, _)) = changes.next().await {
            let (route, added) = match message.payload {
                NetlinkPayload::InnerMessage(RouteNetlinkMessage::NewRoute(route)) => (route, true),
                NetlinkPayload::InnerMessage(RouteNetlinkMessage::DelRoute(route)) => (route, false),
                _ => continue,
            };
            let Some(net) = destination(&route).filter(|&net| copies.changes_forwarding(net, &route, added)) else {
                continue;
            };
            let gateways = gateways(&route.attributes);
            let mut via = Vec::from_iter(gateways.iter().filter_map(|g| neighbours.get(&g.to_string()).cloned()));
            if let Some(site) = sites.get(&net).cloned() {
                events.record(match via.pop().filter(|_| added) {
                    Some(via) => What::IgpRoute { site, via },
                    None => What::IgpRouteWithdrawn { site },
                });
            } else if watched.iter().any(|own| own.contains(&net)) {
                let via = List(if via.is_empty() { vec![own_name.clone()] } else { via });
                events.record(if added { What::Route { net, via } } else { What::RouteWithdrawn { net } });
            }
        }
    });
    Ok(task.abort_handle())
}

/// Asks the kernel, since it is what forwards: a daemon's choice may not have reached it yet.
pub async fn next_hop(plan: &Plan, node: NodeId, to: IpAddr) -> Result<Option<NodeId>> {
    let (connection, handle, _) = rtnetlink::new_connection().context("cannot ask for a route")?;
    let question = RouteMessageBuilder::<IpAddr>::new().destination_prefix(to, IpNet::from(to).prefix_len())?.build();
    let mut answers = std::pin::pin!(handle.route().get(question).execute());
    // The kernel answers with an error where it has no route, or one that drops.
    let route = tokio::select! {
        answer = answers.next() => answer.and_then(Result::ok),
        () = connection => None,
    };
    let gateway = route.and_then(|route| gateways(&route.attributes).pop());
    let mut ends = plan.segments.iter().filter(|segment| segment.end(node).is_some()).flat_map(|segment| &segment.ends);
    Ok(gateway.and_then(|gateway| ends.find(|end| addresses(end).contains(&gateway))).map(|end| end.node))
}

fn ip(address: &RouteAddress) -> Option<IpAddr> {
    match *address {
        RouteAddress::Inet(address) => Some(address.into()),
        RouteAddress::Inet6(address) => Some(address.into()),
        _ => None,
    }
}

fn destination(route: &RouteMessage) -> Option<IpNet> {
    route.attributes.iter().find_map(|attribute| match attribute {
        RouteAttribute::Destination(address) => IpNet::new(ip(address)?, route.header.destination_prefix_length).ok(),
        _ => None,
    })
}

fn gateways(attributes: &[RouteAttribute]) -> Vec<IpAddr> {
    let of = |attribute: &RouteAttribute| match attribute {
        RouteAttribute::Gateway(address) => Vec::from_iter(ip(address)),
        RouteAttribute::MultiPath(hops) => hops.iter().flat_map(|hop| gateways(&hop.attributes)).collect(),
        _ => Vec::new(),
    };
    attributes.iter().flat_map(of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn birds_log_becomes_events_with_the_first_reason() {
        let lhr = || "lhr".parse().unwrap();
        let neighbours = Neighbours(HashMap::from([("to_lhr".into(), lhr()), ("198.19.0.2".into(), lhr())]));
        let mut reader = LogReader { neighbours, reasons: HashMap::new(), stale: HashSet::new() };
        let log = [
            "<TRACE> to_lhr: Connection lost (Connection refused)",
            "<TRACE> to_lhr: BGP session established",
            "<TRACE> bfd1: Session to 198.19.0.2 changed state from Down to Init",
            "<TRACE> bfd1: Session to 198.19.0.2 changed state from Init to Up",
            "<TRACE> bfd1: Session to 198.19.0.2 changed state from Up to Down",
            "<TRACE> to_lhr: BFD session down",
            "<RMT> to_lhr: Error: Cease",
            "<TRACE> to_lhr: BGP session closed",
            "<TRACE> to_stranger: BGP session closed",
            "<TRACE> ospf4: Neighbor 198.19.0.2 on eth2 changed state from Exchange to Full",
            "<TRACE> ospf6: Neighbor 198.19.0.2 on eth2 changed state from Full to Down",
            "<TRACE> ospf4: Neighbor 198.19.0.2 on eth2 changed state from Full to Down",
            "<TRACE> ospf4: Neighbor 198.19.0.2 on eth2 changed state from Down to Init",
            "noise",
        ];
        let events: Vec<_> =
            log.iter().filter_map(|line| reader.read(&format!("2026-01-01 10:00:00.000001 {line}"))).collect();
        let expected = [
            ("session-up", "lhr"),
            ("bfd-up", "lhr"),
            ("bfd-down", "lhr"),
            ("session-down", "lhr: BFD session down"),
            ("ospf-up", "lhr"),
            ("ospf-down", "lhr"),
        ];
        assert_eq!(
            Vec::from_iter(events.iter().map(|what| (what.kind(), what.detail()))),
            expected.map(|(kind, detail)| (kind, detail.to_owned()))
        );
    }
}
