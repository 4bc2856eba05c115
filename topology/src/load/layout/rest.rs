//! The one node that stands for all the ASes of the Internet which a file does not name.

use std::time::Duration;

use super::{LINK_BITS_PER_SECOND, LINK_MTU, built_in, speaker};
use crate::load::numbering;
use crate::load::timers::DEFAULT_HOLD_TIME;
use crate::plan::{
    Asn, Daemon, End, Line, Medium, Node, NodeId, Plan, Relation, Role, Segment, SegmentId, Session, Transit,
};

/// Adds it to a finished Plan, with a session to each router of each AS that `is_in_graph`. No packet crosses
/// those sessions, and the graph says what the neighbours behind them are.
pub fn add_the_rest(plan: &mut Plan, is_in_graph: impl Fn(Asn) -> bool) -> NodeId {
    let (name, rest, asn) = (built_in("other-ases"), NodeId(plan.nodes.len()), Asn(0));
    for &router in plan.transits.iter().filter(|transit| is_in_graph(transit.asn)).flat_map(|transit| &transit.routers)
    {
        let segment = SegmentId(plan.segments.len());
        let end = |node| End {
            node,
            interface: String::new(),
            mac: numbering::mac(segment, 0),
            addresses: numbering::loopback(node),
            port: None,
        };
        let line = Line {
            rtt: Duration::ZERO,
            jitter: Duration::ZERO,
            loss: 0.0,
            bits_per_second: LINK_BITS_PER_SECOND,
            queue: Default::default(),
        };
        let ends = vec![end(router), end(rest)];
        plan.segments.push(Segment {
            medium: Medium::LongHaul(line),
            subnets: numbering::link(0),
            mtu: LINK_MTU,
            ends,
        });
        let speakers = [router, rest].map(|node| speaker(node, Relation::Peer));
        plan.sessions.push(Session { segment, speakers, hold_time: DEFAULT_HOLD_TIME, bfd: None, restart_time: None });
    }
    let role = Role::TransitRouter { transit: name.clone() };
    plan.nodes.push(Node {
        name: name.clone(),
        role,
        place: None,
        asn: Some(asn),
        addresses: None,
        bird: None,
        demand: None,
    });
    plan.transits.push(Transit {
        name,
        asn,
        routers: vec![rest],
        lists_backbone: false,
        add_paths: true,
        daemon: Daemon::Bird,
        background_updates: false,
        processing: None,
        damping: None,
        validate_origins: false,
        filter_customers: false,
        ignores: Vec::new(),
        communities: Vec::new(),
    });
    rest
}
