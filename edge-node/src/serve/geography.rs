//! Where each address is. A real edge buys this as a database; the lab's Plan knows it exactly.

use std::collections::HashMap;
use std::net::IpAddr;
use std::rc::Rc;

use edge_ingress::{Peer, TlsVersion, protocol_name};
use edgelab_base::Name;
use edgelab_topology::plan::{Asn, Place, Plan};
use http::HeaderValue;
use serde_json::json;

struct Location {
    place: Place,
    asn: Option<Asn>,
    /// Whose address it is.
    owner: Name,
}

/// The members of the European Union.
const UNION: &str = "AT BE BG CY CZ DE DK EE ES FI FR GR HR HU IE IT LT LU LV MT NL PL PT RO SE SI SK";

pub struct Geography {
    locations: HashMap<IpAddr, Rc<Location>>,
    /// Where every client is, under `dev`.
    everywhere: Option<Location>,
    colo: Option<String>,
}

impl Geography {
    /// The lab as seen from the PoP named `colo`, or from an origin.
    pub fn new(plan: &Plan, colo: Option<String>) -> Self {
        let by_node: Vec<_> = plan
            .nodes
            .iter()
            .map(|node| Some(Rc::new(Location { place: node.place.clone()?, asn: node.asn, owner: node.name.clone() })))
            .collect();
        let own = plan.each_node().filter_map(|(id, node)| Some((id, node.addresses?)));
        let on_links = plan.segments.iter().flat_map(|segment| &segment.ends).map(|end| (end.node, end.addresses));
        let locations = own
            .chain(on_links)
            .flat_map(|(node, addresses)| addresses.both().map(|address| (address, node)))
            .filter_map(|(address, node)| Some((address, by_node[node.0].clone()?)))
            .collect();
        Self { locations, everywhere: None, colo }
    }

    /// Like wrangler with no network, it has all clients in Austin. Their AS is one of those kept for examples.
    pub fn of_dev(colo: Option<String>) -> Self {
        let place = Place::from_code("AUS").expect("the table has it");
        let everywhere = Location { place, asn: Some(Asn(64496)), owner: "dev".parse().expect("it is a name") };
        Self { locations: HashMap::new(), everywhere: Some(everywhere), colo }
    }

    pub fn is_dev(&self) -> bool {
        self.everywhere.is_some()
    }

    fn locate(&self, address: IpAddr) -> Option<&Location> {
        self.everywhere.as_ref().or_else(|| self.locations.get(&address).map(Rc::as_ref))
    }

    pub fn colo(&self) -> Option<&str> {
        self.colo.as_deref()
    }

    pub fn country(&self, address: IpAddr) -> Option<&str> {
        Some(&self.locate(address)?.place.country)
    }

    /// The JSON of `request.cf`. As at Cloudflare, coordinates are strings, and what is unknown is empty.
    pub fn cf(&self, peer: Peer, version: http::Version, accepted: Option<&HeaderValue>) -> String {
        let mut cf = json!({
            "httpProtocol": protocol_name(version),
            "tlsVersion": peer.tls.map_or("", TlsVersion::name),
            "tlsCipher": "",
            "tlsClientAuth": { "certPresented": "0", "certVerified": "NONE", "certRevoked": "0" },
            "requestPriority": "",
        });
        if let Some(colo) = &self.colo {
            cf["colo"] = json!(colo);
        }
        if let Some(accepted) = accepted.and_then(|it| it.to_str().ok()) {
            cf["clientAcceptEncoding"] = json!(accepted);
        }
        if let Some(Location { place, asn, owner }) = self.locate(peer.address) {
            let [continent, region_code, region] = place.region();
            (cf["continent"], cf["regionCode"], cf["region"]) = (json!(continent), json!(region_code), json!(region));
            (cf["asOrganization"], cf["postalCode"]) = (json!(owner), json!(""));
            if UNION.split(' ').any(|member| member == place.country) {
                cf["isEUCountry"] = json!("1");
            }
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
