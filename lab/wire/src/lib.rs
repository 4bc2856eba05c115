//! The physical world between the nodes: delay, jitter, loss, rate and cuts.
//!
//! Many kernels lack netem, so each long-haul link is two veth pairs that meet here, and frames
//! wait out their delay in user space.
//!
//! ```text
//!  every port ──► one packet socket ──► pump thread (real time) ──► the port opposite
//!                                            │
//!                                     Mutex<Links>
//!                                            │
//!                    wire.sock ──► control task ──► rtnetlink (carrier)
//! ```

mod class;
mod faults;
mod lane;
mod links;
mod packet_socket;
mod pump;
mod uplinks;

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use edgelab_control::message::{WireRequest, WireStatus};
use edgelab_control::{Lab, socket};
use edgelab_topology::plan::{Medium, Segment};
use nix::net::if_::if_nametoindex;

pub use crate::class::Class;
use crate::class::Classifier;
use crate::faults::Faults;
pub use crate::lane::{Lane, Passage};
use crate::links::{Links, Member, PortIndex};
use crate::packet_socket::PacketSocket;
pub use crate::pump::run_in_real_time;

/// Carries the lab's long-haul links and exchanges until it is killed.
pub async fn run(lab: Lab) -> Result<()> {
    let mut links = Links::new(Classifier::new(&lab.plan));
    for (id, segment) in lab.plan.each_segment() {
        match &segment.medium {
            Medium::LongHaul(line) => {
                let end = |side: usize| port(segment, side).map(|port| (segment.ends[side].node, port));
                links.add(id, [end(0)?, end(1)?], *line);
            }
            Medium::Exchange(lines) => {
                for (index, (end, &line)) in segment.ends.iter().zip(lines).enumerate() {
                    links.add_member(id, Member { node: end.node, mac: end.mac, port: port(segment, index)?, line });
                }
            }
            Medium::Bridge => {}
        }
    }
    let links = Arc::new(Mutex::new(links));
    let (connection, netlink, _) = rtnetlink::new_connection().context("cannot open a netlink socket")?;
    tokio::spawn(connection);
    // Before the first frame, so that none crosses a link that is broken.
    let state = lab.state.clone();
    let faults = Faults::start(lab, links.clone(), netlink).await?;

    let packets = PacketSocket::open().context("cannot open a packet socket")?;
    let pump = tokio::task::spawn_blocking({
        let links = links.clone();
        move || pump::run(&packets, &links)
    });
    let control = socket::serve(&state, "wire", move |request| {
        let (links, faults) = (links.clone(), faults.clone());
        async move { answer(request, &links, faults).await.map_err(|error| format!("{error:#}")) }
    });
    tokio::select! {
        error = pump => Err(error?).context("cannot carry frames"),
        result = control => Ok(result?),
    }
}

fn port(segment: &Segment, side: usize) -> Result<PortIndex> {
    let name = &segment.ends[side].port.as_ref().context("a long-haul link lacks its port in the wire")?.interface;
    Ok(PortIndex(if_nametoindex(name.as_str()).with_context(|| format!("cannot find the interface {name}"))?))
}

async fn answer(request: WireRequest, links: &Mutex<Links>, faults: Arc<Faults>) -> Result<WireStatus> {
    match request {
        WireRequest::Status => {}
        WireRequest::Reset { seed } => pump::lock(links).reset(seed),
        WireRequest::ReadFaults => faults.read().await?,
        WireRequest::ReadPlan => {
            let lab = Lab::open(faults.lab.borrow().state.clone())?;
            pump::lock(links).set_lines(&lab.plan);
            faults.lab.send_replace(lab);
            faults.read().await?;
        }
    }
    Ok(pump::lock(links).status())
}
