//! What a guest must be told: its addresses, its neighbours and its ASN.

use std::fmt::{self, Display};

use edgelab_base::Name;
use edgelab_topology::guest::GuestLink;
use edgelab_topology::plan::{Addresses, Asn, NodeId, Plan, Relation};
use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use serde::Serialize;

/// All that the user needs to configure one guest.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GuestSheet {
    pub name: Name,
    /// For its loopback. The links' addresses are announced nowhere, so it must send from these.
    pub addresses: Addresses,
    /// `None` if it speaks no BGP.
    pub asn: Option<Asn>,
    pub announces: Vec<IpNet>,
    pub links: Vec<SheetLink>,
}

/// One of a guest's interfaces.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SheetLink {
    pub interface: String,
    pub ipv4: Ipv4Net,
    pub ipv6: Ipv6Net,
    pub mtu: u32,
    /// Our router at the other end.
    pub neighbour: Name,
    /// That router's addresses on the link. A BGP session runs to the IPv4 one.
    pub gateway: Addresses,
    pub bgp: Option<SheetBgp>,
}

/// The session that our router expects over a link.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SheetBgp {
    pub neighbour_asn: Asn,
    /// What the guest is to the router.
    pub role: Relation,
    pub bfd: bool,
}

/// A sheet for each guest, in the file's order.
pub fn guest_sheets(plan: &Plan) -> Vec<GuestSheet> {
    let links: Vec<GuestLink> = plan.guest_links().collect();
    let sheet = |id: NodeId| {
        let announces = plan.guest(id)?.announces.clone();
        let own = links.iter().filter(|link| link.guest.node == id);
        let links: Vec<SheetLink> = own.map(|&link| sheet_link(plan, link)).collect();
        let asn = plan[id].asn.filter(|_| links.iter().any(|link| link.bgp.is_some()));
        Some(GuestSheet { name: plan[id].name.clone(), addresses: plan[id].addresses?, asn, announces, links })
    };
    plan.each_node().filter_map(|(id, _)| sheet(id)).collect()
}

fn sheet_link(plan: &Plan, link: GuestLink) -> SheetLink {
    let (segment, router) = (&plan[link.segment], &plan[link.router.node]);
    let bgp = link.session(plan).and_then(|session| {
        let ours = session.speakers.iter().find(|speaker| speaker.node == link.router.node)?;
        Some(SheetBgp { neighbour_asn: router.asn?, role: ours.neighbour_is, bfd: session.bfd.is_some() })
    });
    SheetLink {
        interface: link.guest.interface.clone(),
        ipv4: Ipv4Net::new_assert(link.guest.addresses.v4, segment.subnets.v4.prefix_len()),
        ipv6: Ipv6Net::new_assert(link.guest.addresses.v6, segment.subnets.v6.prefix_len()),
        mtu: segment.mtu,
        neighbour: router.name.clone(),
        gateway: link.router.addresses,
        bgp,
    }
}

impl GuestSheet {
    fn announced(&self, separator: &str) -> String {
        self.announces.iter().map(IpNet::to_string).collect::<Vec<_>>().join(separator)
    }

    /// The sheet as environment variables, with links counted from 1.
    pub(super) fn variables(&self) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        let mut set = |name: &str, value: &dyn Display| variables.push((format!("EDGELAB_{name}"), value.to_string()));
        set("IPV4", &self.addresses.v4);
        set("IPV6", &self.addresses.v6);
        self.asn.inspect(|asn| set("ASN", &asn.0));
        set("ANNOUNCES", &self.announced(" "));
        set("LINKS", &self.links.len());
        for (number, link) in (1..).zip(&self.links) {
            let mut set = |name: &str, value: &dyn Display| set(&format!("LINK{number}_{name}"), value);
            set("INTERFACE", &link.interface);
            set("IPV4", &link.ipv4);
            set("IPV6", &link.ipv6);
            set("GATEWAY4", &link.gateway.v4);
            set("GATEWAY6", &link.gateway.v6);
            link.bgp.as_ref().inspect(|bgp| set("NEIGHBOUR_ASN", &bgp.neighbour_asn.0));
        }
        variables
    }
}

/// Several lines, with no newline after the last.
impl Display for GuestSheet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.asn {
            Some(asn) => write!(f, "guest {}, AS {}", self.name, asn.0)?,
            None => write!(f, "guest {}, with no BGP", self.name)?,
        }
        let Addresses { v4, v6 } = self.addresses;
        let verb = if self.asn.is_some() { "announce these, and send" } else { "send" };
        write!(f, "\n  lo: {v4}/32 and {v6}/128; {verb} from them")?;
        if !self.announces.is_empty() {
            let verb = if self.asn.is_some() { "may also announce" } else { "also routed to it" };
            write!(f, "\n  {verb}: {}", self.announced(", "))?;
        }
        for link in &self.links {
            write!(f, "\n  {}: {} and {}, MTU {}", link.interface, link.ipv4, link.ipv6, link.mtu)?;
            write!(f, "\n    gateway: {}, at {} and {}", link.neighbour, link.gateway.v4, link.gateway.v6)?;
            if let Some(bgp) = &link.bgp {
                let role = if bgp.role == Relation::Peer { "peer" } else { "customer" };
                let bfd = if bgp.bfd { ", with BFD" } else { "" };
                write!(f, "\n    BGP neighbour: {}, AS {}, as its {role}{bfd}", link.gateway.v4, bgp.neighbour_asn.0)?;
            }
        }
        Ok(())
    }
}
