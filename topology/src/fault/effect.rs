//! What a fault does to a Plan. The lab, the model and the analysis read these, and never a verb.

use std::mem::{Discriminant, discriminant};
use std::net::IpAddr;
use std::time::Duration;

use edgelab_base::Name;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{Direction, Link};
use crate::demand::{Action, Flood, Match, Rule, Senders};
use crate::plan::{BACKBONE_SERVICE_LOCAL_PREF, Community, NodeId, Plan, Session};

/// A BGP session, as the router that acts and its neighbour.
pub type Side = (NodeId, NodeId);

/// One change to one part of a lab.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    /// Nothing passes. A loss of carrier always comes and goes in both directions at once.
    Break(Direction, Break),
    /// Frames take this much longer than the Plan gives.
    Delay(Direction, Duration),
    /// This share of frames is lost, on top of what the Plan gives.
    Loss(Direction, f64),
    /// A server's port on its PoP's bridge is off.
    Unplug(NodeId),
    /// The processes of a server, the core or a database are stopped.
    Halt(NodeId, Halt),
    /// The routing daemon of a router or a server is stopped, and all else on it runs on.
    StopRouting(NodeId, Until),
    /// A server is taken out of service, and goes on running.
    Duty(NodeId, Duty),
    /// A server's health check fails on one service address, though its services still answer there.
    FailCheck(NodeId, IpAddr),
    /// A server drops what clients send to one service address, though its check still passes there.
    FailService(NodeId, IpAddr),
    /// No packet passes between this router's PoP and the core.
    Isolate(NodeId),
    /// A PoP's router announces this many more copies of its ASN.
    Prepend(NodeId, u8),
    /// A PoP's router sends its service addresses over the backbone with this local preference.
    BackboneLocalPref(NodeId, u32),
    /// The router keeps the session closed.
    Shut(Side),
    /// The routes on the session are the last resort in both directions, as in RFC 8326.
    Graceful(Side),
    /// The router gives this local preference to what it hears.
    LocalPref(Side, u32),
    /// What the router says of a net of a prefix. `None` is what its policy says.
    Offer { side: Side, net: IpNet, prefix: Name, offer: Option<Offer> },
    /// A PoP's router adds this community to a net of a prefix.
    Tag { side: Side, net: IpNet, prefix: Name, community: Community },
    /// Some users send this, on top of their own demand.
    Flood(Senders, Flood),
    /// The servers behind this router have this rule in their filter.
    Filter(NodeId, Rule),
    /// A server has only this share of its capacity.
    Slow(NodeId, f64),
}

/// How a link passes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Break {
    /// Carrier loss, which both ends notice at once.
    Cut,
    /// Frames vanish, and nobody is told.
    Blackhole,
    /// The carrier goes off and on, each for this long.
    Flap(Duration),
}

/// How processes are stopped, the weaker first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Halt {
    /// SIGSTOP.
    Freeze,
    /// SIGKILL.
    Crash,
}

/// How long a routing daemon stays stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Until {
    Restored,
    /// It starts again as soon as it has gone.
    Gone,
}

/// What a server has been told to do, the weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Duty {
    #[default]
    Serve,
    /// It takes no new flows, and keeps its connections and its forwarding.
    Drain,
    /// Its routes go.
    Withdraw,
}

/// What a router has been told to say of one net to one neighbour, whatever its policy is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Offer {
    /// Nothing.
    Withheld,
    /// That the net is its own, with this many extra copies of its ASN in place of the Plan's.
    Announced(Option<u8>),
    /// Its best route, from whomever that came.
    Leaked,
}

/// The part of a lab that an effect changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Link(Link),
    Node(NodeId),
    /// A service address, on one server.
    Address(NodeId, IpAddr),
    Session(Side),
    Offer(Side, IpNet),
    /// Some packets, in the filter behind a PoP's router.
    Rule(NodeId, Match),
    /// All users.
    Users,
}

impl Part {
    /// The node that it is, or is on.
    pub fn node(self) -> Option<NodeId> {
        match self {
            Self::Node(node) | Self::Address(node, _) | Self::Rule(node, _) => Some(node),
            Self::Session((node, _)) | Self::Offer((node, _), _) => Some(node),
            Self::Link(_) | Self::Users => None,
        }
    }
}

/// Two effects with the same slot cannot both hold.
pub(super) type Slot = (Discriminant<Effect>, Part, Option<Direction>);

impl Effect {
    pub fn part(&self) -> Part {
        match *self {
            Self::Break(way, _) | Self::Delay(way, _) | Self::Loss(way, _) => Part::Link(way.link()),
            Self::Unplug(node) | Self::Halt(node, _) | Self::Duty(node, _) => Part::Node(node),
            Self::FailCheck(server, address) | Self::FailService(server, address) => Part::Address(server, address),
            Self::StopRouting(node, _) => Part::Node(node),
            Self::Isolate(router) | Self::Prepend(router, _) | Self::BackboneLocalPref(router, _) => Part::Node(router),
            Self::Shut(side) | Self::Graceful(side) | Self::LocalPref(side, _) => Part::Session(side),
            Self::Offer { side, net, .. } | Self::Tag { side, net, .. } => Part::Offer(side, net),
            Self::Flood(Senders::Client(node) | Senders::As(node), _) | Self::Slow(node, _) => Part::Node(node),
            Self::Flood(Senders::Share(_), _) => Part::Users,
            Self::Filter(router, rule) => Part::Rule(router, rule.packets),
        }
    }

    /// Of an effect on a link.
    pub fn direction(&self) -> Option<Direction> {
        match *self {
            Self::Break(way, _) | Self::Delay(way, _) | Self::Loss(way, _) => Some(way),
            _ => None,
        }
    }

    /// The link whose carrier it takes.
    pub(super) fn carrier(&self) -> Option<Link> {
        if let Self::Break(way, Break::Cut | Break::Flap(_)) = self { Some(way.link()) } else { None }
    }

    pub(super) fn slot(&self) -> Slot {
        (discriminant(self), self.part(), self.direction())
    }

    /// Whether it leaves its part as the Plan has it, as `prepend lhr 0` does.
    pub(super) fn is_as_planned(&self) -> bool {
        match *self {
            Self::Delay(_, delay) => delay.is_zero(),
            Self::Loss(_, share) => share == 0.0,
            Self::Prepend(_, times) => times == 0,
            Self::BackboneLocalPref(_, preference) => preference == BACKBONE_SERVICE_LOCAL_PREF,
            Self::Offer { offer, .. } => offer.is_none(),
            Self::Flood(_, flood) => flood.demand == 0.0,
            Self::Filter(_, rule) => rule.action == Action::Remove,
            Self::Slow(_, share) => share == 1.0,
            _ => false,
        }
    }

    /// Whether it cannot take the place of `older`, which has its slot: what has crashed cannot freeze, and what has
    /// withdrawn has nothing to drain.
    pub(super) fn yields_to(&self, older: &Self) -> bool {
        match (self, older) {
            (Self::Halt(_, new), Self::Halt(_, old)) => new < old,
            (Self::Duty(_, new), Self::Duty(_, old)) => new < old,
            _ => false,
        }
    }

    /// Whether it only ends `older`, which has its slot: withdrawing a hijack or a leak lets the true route through again.
    pub(super) fn cancels(&self, older: &Self, plan: &Plan) -> bool {
        match (self, older) {
            (Self::Offer { side, prefix, offer: Some(Offer::Withheld), .. }, Self::Offer { offer: Some(old), .. }) => {
                *old != Offer::Withheld && plan.announcements(prefix, side.0).next().is_none()
            }
            _ => false,
        }
    }

    /// Whether it ends by itself, as soon as it has been carried out.
    pub fn is_brief(&self) -> bool {
        matches!(self, Self::StopRouting(_, Until::Gone))
    }

    /// Whether it can end a session, or the BFD beside it.
    pub fn can_end(&self, session: &Session) -> bool {
        let ends = session.speakers.each_ref().map(|speaker| speaker.node);
        match self {
            Self::Break(way, _) | Self::Delay(way, _) | Self::Loss(way, _) => {
                Link::between(session.segment, ends).contains(&way.link())
            }
            Self::Unplug(node) | Self::Halt(node, _) | Self::StopRouting(node, _) => ends.contains(node),
            Self::Shut((one, other)) => ends.contains(one) && ends.contains(other),
            _ => false,
        }
    }
}
