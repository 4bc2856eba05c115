//! Guests: containers of the user's own, which containerlab runs beside the lab's nodes.

use std::collections::BTreeMap;
use std::path::Path;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::plan::{End, NodeId, Plan, Role, SegmentId, Session};

/// A node that runs no program of ours, and so sets up its own interfaces and routing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Guest {
    pub container: Container,
    /// The nets that the lab routes to it, besides its own addresses.
    pub announces: Vec<IpNet>,
}

/// What containerlab is told about a guest. Each field is containerlab's key of that name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Container {
    pub kind: String,
    pub image: String,
    pub entrypoint: Option<String>,
    pub cmd: Option<String>,
    pub env: BTreeMap<String, String>,
    pub binds: Vec<Bind>,
    pub exec: Vec<String>,
    pub cap_add: Vec<String>,
    pub privileged: bool,
}

/// A file or a folder of the host's, as a guest sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bind {
    /// Relative to the topology file, until [`Plan::with_binds_under`].
    pub source: String,
    pub target: String,
    pub writable: bool,
}

/// A link between a guest and one of our routers.
#[derive(Clone, Copy)]
pub struct GuestLink<'a> {
    pub segment: SegmentId,
    pub guest: &'a End,
    pub router: &'a End,
}

impl GuestLink<'_> {
    /// The session over the link. Without one, the router has static routes to the guest.
    pub fn session(self, plan: &Plan) -> Option<&Session> {
        plan.sessions.iter().find(|session| session.segment == self.segment)
    }
}

impl Plan {
    pub fn guest(&self, node: NodeId) -> Option<&Guest> {
        if let Role::Guest(guest) = &self[node].role { Some(guest) } else { None }
    }

    pub fn is_guest(&self, node: NodeId) -> bool {
        self.guest(node).is_some()
    }

    /// Puts the topology file's `folder` before each bind's source, since containerlab's file is elsewhere.
    pub fn with_binds_under(mut self, folder: &Path) -> Self {
        for node in &mut self.nodes {
            let Role::Guest(guest) = &mut node.role else { continue };
            for bind in &mut guest.container.binds {
                bind.source = folder.join(&bind.source).display().to_string();
            }
        }
        self
    }

    /// Every guest's links, in the file's order.
    pub fn guest_links(&self) -> impl Iterator<Item = GuestLink<'_>> {
        self.each_segment().filter_map(|(id, segment)| {
            let [guest, router] = &segment.ends[..] else { return None };
            self.is_guest(guest.node).then_some(GuestLink { segment: id, guest, router })
        })
    }

    /// The nets that lead to one node alone: its own addresses, and those that a guest announces.
    pub fn nets_of(&self, node: NodeId) -> Vec<IpNet> {
        let own = self[node].addresses.into_iter().flat_map(|addresses| addresses.both()).map(IpNet::from);
        own.chain(self.guest(node).into_iter().flat_map(|guest| guest.announces.iter().copied())).collect()
    }
}
