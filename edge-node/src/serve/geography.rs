//! Where each address is. A real edge buys this as a database; the lab's Plan knows it exactly.

use std::collections::HashMap;
use std::net::IpAddr;
use std::rc::Rc;

use edge_ingress::{Peer, TlsVersion, protocol_name};
use edgelab_topology::plan::{Asn, Place, Plan};
use serde_json::json;

struct Location {
    place: Place,
    asn: Option<Asn>,
}

pub struct Geography {
    locations: HashMap<IpAddr, Rc<Location>>,
    colo: Option<String>,
}

impl Geography {
    /// The lab as seen from the PoP named `colo`, or from an origin.
    pub fn new(plan: &Plan, colo: Option<String>) -> Self {
        let by_node: Vec<_> = plan
            .nodes
            .iter()
            .map(|node| Some(Rc::new(Location { place: node.place.clone()?, asn: node.asn })))
            .collect();
        let own = plan.each_node().filter_map(|(id, node)| Some((id, node.addresses?)));
        let on_links = plan.segments.iter().flat_map(|segment| &segment.ends).map(|end| (end.node, end.addresses));
        let locations = own
            .chain(on_links)
            .flat_map(|(node, addresses)| addresses.both().map(|address| (address, node)))
            .filter_map(|(address, node)| Some((address, by_node[node.0].clone()?)))
            .collect();
        Self { locations, colo }
    }

    /// A place that knows no address.
    pub fn nowhere(colo: Option<String>) -> Self {
        Self { locations: HashMap::new(), colo }
    }

    pub fn colo(&self) -> Option<&str> {
        self.colo.as_deref()
    }

    pub fn country(&self, address: IpAddr) -> Option<&str> {
        Some(&self.locations.get(&address)?.place.country)
    }

    /// The JSON of `request.cf`. As at Cloudflare, coordinates are strings, and what is unknown is left out.
    pub fn cf(&self, peer: Peer, version: http::Version) -> String {
        let mut cf = json!({
            "httpProtocol": protocol_name(version),
            "tlsVersion": peer.tls.map_or("", TlsVersion::name),
        });
        if let Some(colo) = &self.colo {
            cf["colo"] = json!(colo);
        }
        if let Some(Location { place, asn }) = self.locations.get(&peer.address).map(Rc::as_ref) {
            cf["asn"] = json!(asn);
            cf["city"] = json!(place.city);
            cf["country"] = json!(place.country);
            cf["latitude"] = json!(format!("{:.5}", place.lat));
            cf["longitude"] = json!(format!("{:.5}", place.lon));
            cf["timezone"] = json!(place.timezone);
        }
        cf.to_string()
    }
}
