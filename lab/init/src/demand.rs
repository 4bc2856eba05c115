//! A client's demand and its part of each flood, as real packets to the first prefix.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use edge_xdp_shared::LOAD_DSCP;
use edgelab_topology::Plan;
use edgelab_topology::demand::{Shape, Strain};
use edgelab_topology::plan::{NodeId, Role};
use socket2::{Domain, Socket, Type};
use tokio::time::{Instant, sleep_until};

use crate::shared::Init;

/// After a longer stall the missed packets are left out, since their burst would be a flood that nobody asked for.
const MOST_BEHIND: Duration = Duration::from_millis(50);
/// A stream that is slower is not sent.
const LONGEST_INTERVAL: Duration = Duration::from_secs(3600);

/// One packet in each interval, at a random time within it, so that no stream always comes just before another.
struct Pacer {
    shape: Shape,
    interval: Duration,
    interval_start: Instant,
    due: Instant,
}

impl Pacer {
    fn advance_to(&mut self, start: Instant) {
        (self.interval_start, self.due) = (start, start + self.interval.mul_f64(rand::random()));
    }
}

pub async fn send(init: &Init) -> anyhow::Result<()> {
    if init.lab.plan[init.node].role != Role::Client {
        return Ok(());
    }
    let mut strains = init.strain.subscribe();
    loop {
        let (lab, strain) = (init.current(), strains.borrow_and_update().clone());
        tokio::select! {
            changed = strains.changed() => changed?,
            never = keep_sending(&lab.plan, pacers(&lab.plan, init.node, &strain)) => match never {},
        }
    }
}

fn pacers(plan: &Plan, client: NodeId, strain: &Strain) -> Vec<Pacer> {
    let (users, scale, now) = (plan.users(), strain.scale(plan), Instant::now());
    let own = strain.streams(plan, &users).into_iter().filter(|it| users[it.user].node == Some(client));
    let pacers = own.filter(|stream| stream.is_flood || plan.has_capacity()).filter_map(|stream| {
        let interval =
            Duration::try_from_secs_f64(1.0 / (stream.demand * scale)).ok().filter(|&it| it < LONGEST_INTERVAL)?;
        let mut pacer = Pacer { shape: stream.shape, interval, interval_start: now, due: now };
        pacer.advance_to(now);
        Some(pacer)
    });
    pacers.collect()
}

async fn keep_sending(plan: &Plan, mut pacers: Vec<Pacer>) -> Infallible {
    let address = plan.prefixes[0].addresses().next();
    while let Some((next, address)) = pacers.iter_mut().min_by_key(|pacer| pacer.due).zip(address) {
        sleep_until(next.due).await;
        // With no route it is lost, as a user's would be.
        send_one(SocketAddr::new(address, next.shape.port), next.shape.length).ok();
        next.advance_to((next.interval_start + next.interval).max(Instant::now() - MOST_BEHIND - next.interval));
    }
    std::future::pending().await
}

/// From a socket of its own, so that each is a new flow and the servers get even shares.
fn send_one(to: SocketAddr, length: u16) -> io::Result<()> {
    let socket = Socket::new(Domain::for_address(to), Type::DGRAM.nonblocking(), None)?;
    let class = u32::from(LOAD_DSCP) << 2;
    let headers =
        if to.is_ipv4() { socket.set_tos_v4(class).and(Ok(28)) } else { socket.set_tclass_v6(class).and(Ok(48)) };
    socket.send_to(&vec![0; usize::from(length) - headers?], &to.into()).map(drop)
}
