//! The keys of a probe that say where it goes, and what it asks.

use anyhow::anyhow;
use edgelab_probe::{Family, HttpRequest, Protocol, Query, Target, Url};
use edgelab_topology::Plan;
use edgelab_topology::yaml::{Map, Value};

use super::probes::{header_name, token};
use super::reader::{Reader, optional};
use super::workers::unserved;

impl Reader {
    pub(super) fn target(&self, probe: Map, protocol: Option<Protocol>) -> Option<Target> {
        let families = [("ipv4", Family::Ipv4), ("ipv6", Family::Ipv6), ("4", Family::Ipv4), ("6", Family::Ipv6)];
        let family = optional(probe, "family", |value| value.choice("address family", &families));
        let url = optional(probe, "url", Value::parse::<Url>);
        let prefix = optional(probe, "prefix", Value::text);
        let port = optional(probe, "port", |value| value.integer(1..=u16::MAX));
        let query = (protocol? == Protocol::Dns).then(|| query(probe));
        let (plan, prefix, family) = (self.plan.as_ref(), prefix?, family?);
        let (key, target) = match (protocol?, url?) {
            (Protocol::Udp, None) => ("prefix", Target::echo(plan?, prefix, family)),
            (Protocol::Tcp, None) => ("prefix", Target::tcp(plan?, prefix, family)),
            (Protocol::Dns, None) => ("prefix", Target::dns(plan?, query??, prefix, family)),
            (Protocol::Udp | Protocol::Tcp | Protocol::Dns, Some(_)) => {
                ("url", Err(anyhow!("a UDP, TCP or DNS probe goes to a `prefix`, and takes no `url`")))
            }
            (protocol, url) => {
                let request = request(probe, url.unwrap_or_else(Url::hello))?;
                let is_for_a_worker = probe.get("download").is_none() && request.url.has_usual_port();
                match unserved(&request.url, &self.bundles).filter(|_| is_for_a_worker) {
                    Some(why) => ("url", Err(anyhow!(why))),
                    None => ("url", Target::http(plan?, protocol, request, family)),
                }
            }
        };
        let mut target = target.map_err(|error| probe.get(key).unwrap_or(probe.value()).error(error)).ok()?;
        let is_plain = target.request.as_ref().is_some_and(|request| !request.url.is_secure());
        if let Some(resumed) = probe.get("connection").filter(|kind| is_plain && kind.is("resumed")) {
            return resumed.reject("only an https connection can be resumed");
        }
        target.address.set_port(port?.unwrap_or(target.address.port()));
        let (plan, protocol) = (plan?, target.protocol);
        let target = aim(target, probe, plan, family)?;
        if (protocol == Protocol::Dns || !plan.has_workers()) && target.is_unserved(plan) {
            let (lab, port) = (&plan.name, target.address.port());
            return probe
                .value()
                .reject(format_args!("lab `{lab}` has no service on port {port} for this {protocol} probe"));
        }
        Some(target)
    }
}

/// Applies `to` or `prefix`. With neither, a probe follows DNS steering.
fn aim(target: Target, probe: Map, plan: &Plan, family: Option<Family>) -> Option<Target> {
    let (place, aimed) = match (probe.get("to"), probe.get("prefix")) {
        (Some(to), Some(_)) => return to.reject("`to` and `prefix` both say where the probe goes; keep one"),
        (Some(to), None) => (to, target.sent_to(plan, to.text()?.trim(), family)),
        (None, Some(prefix)) => (prefix, target.on_prefix(plan, prefix.text()?, family)),
        (None, None) => return Some(target.by_name(plan)),
    };
    aimed.map_err(|error| place.error(error)).ok()
}

fn query(probe: Map) -> Option<Query> {
    let question = probe.require("query").and_then(Value::parse);
    let over_tcp = optional(probe, "transport", |value| value.choice("transport", &[("udp", false), ("tcp", true)]));
    Some(Query { question: question?, over_tcp: over_tcp?.unwrap_or_default() })
}

/// With a body, the method is POST unless it is stated.
fn request(probe: Map, url: Url) -> Option<HttpRequest> {
    let body = optional(probe, "body", Value::text);
    let method = optional(probe, "method", |value| value.convert("a method, such as `PUT`", token));
    let header = |(name, value): (Value, Value)| {
        let printable = |text: &str| (!text.contains(char::is_control)).then(|| text.to_owned());
        Some((header_name(name)?, value.convert("a header's value, on one line", printable)?))
    };
    let headers = Vec::from_iter(probe.get("headers").into_iter().flat_map(Value::entries).map(header));
    let usual = if body?.is_some() { "POST" } else { "GET" };
    Some(HttpRequest {
        method: method?.unwrap_or(usual).to_ascii_uppercase(),
        url,
        headers: headers.into_iter().collect::<Option<_>>()?,
        body: body?.unwrap_or_default().into(),
    })
}
