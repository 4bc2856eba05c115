//! The `probes` key.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::anyhow;
use edgelab_probe::{Download, Family, HttpRequest, Protocol, Recorded, Reuse, Series, Target, Url};
use edgelab_topology::yaml::{Map, Value};

use super::workers::unserved;
use super::{HOUR, MILLISECOND, Reader, optional};
use crate::ProbeSet;

const KEYS: &[&str] = &[
    "name",
    "from",
    "protocol",
    "to",
    "url",
    "method",
    "headers",
    "body",
    "labels",
    "figures",
    "prefix",
    "family",
    "connection",
    "connections",
    "every",
    "until",
    "timeout",
    "download",
    "rebind",
];
/// Well within one client's source ports.
const MAX_CONNECTIONS: u32 = 10_000;
const MAX_DOWNLOAD_BYTES: u64 = 1 << 30;

impl Reader {
    pub(super) fn probe(&mut self, value: Value) -> Option<ProbeSet> {
        let map = value.map(KEYS)?;
        let protocol = map.require("protocol").and_then(|value| value.choice("protocol", &Protocol::WORDS));
        let name = map.get("name").map_or_else(|| protocol?.to_string().parse().ok(), Value::name);
        if let Some(name) = name.as_ref().filter(|_| self.probes.iter().any(|(other, _)| *other == name)) {
            map.get("name").unwrap_or(value).fault(format_args!("two probes are called `{name}`; give each a `name`"));
        }
        let clients = match map.get("from").filter(|from| !from.list().iter().any(|client| client.is("all"))) {
            Some(from) => {
                from.list_of(|client| self.client(client)).map(|ids| BTreeSet::from_iter(ids).into_iter().collect())
            }
            None => self.plan.as_ref().map(|plan| plan.clients().map(|(id, _)| id).collect()),
        };
        self.probes.push((name.clone(), clients.clone()));
        let (labels, figures) = (header_names(map, "labels"), header_names(map, "figures"));
        self.labels.extend(labels.clone().map(|labels| (name.clone(), labels)));
        let series = self.series(map, protocol)?;
        let series = Series { recorded: Recorded { labels: labels?, figures: figures? }, ..series };
        Some(ProbeSet { name: name?, clients: clients?, series })
    }

    fn series(&self, map: Map, protocol: Option<Protocol>) -> Option<Series> {
        let connections = map.get("connections").map_or(Some(1), |value| value.integer(1..=MAX_CONNECTIONS));
        let shortest = if protocol == Some(Protocol::Udp) { MILLISECOND / 10 } else { MILLISECOND };
        let shortest = shortest.max(MILLISECOND / 10 * connections.unwrap_or(1));
        let every = map.require("every").and_then(|value| value.duration_in(shortest..=HOUR));
        let until = optional(map, "until", |value| value.duration_in(MILLISECOND..=self.duration.unwrap_or(HOUR)));
        let rebind = optional(map, "rebind", |value| value.duration_in(shortest.max(MILLISECOND * 10)..=HOUR));
        let download = optional(map, "download", download);
        let over = download.flatten().and_then(|download| download.over).unwrap_or_default();
        let timeout = map.get("timeout").map_or(Some(over + Duration::from_secs(1)), |value| {
            value.duration_in(over + MILLISECOND..=over + Duration::from_secs(60))
        });
        let reuse = reuse(map, protocol);
        let target = self.target(map, protocol);

        let sending = until?.or(self.duration)?.as_nanos() * u128::from(connections?);
        Some(Series {
            target: target?,
            reuse: reuse?,
            connections: connections?,
            every: every?,
            count: sending.div_ceil(every?.as_nanos()) as u32,
            timeout: timeout?,
            download: download?,
            rebind: rebind?,
            recorded: Recorded::default(),
        })
    }

    fn target(&self, probe: Map, protocol: Option<Protocol>) -> Option<Target> {
        let families = [("ipv4", Family::Ipv4), ("ipv6", Family::Ipv6), ("4", Family::Ipv4), ("6", Family::Ipv6)];
        let family = optional(probe, "family", |value| value.choice("address family", &families));
        let url = optional(probe, "url", Value::parse::<Url>);
        let prefix = optional(probe, "prefix", Value::text);
        let plan = self.plan.as_ref();
        let (key, target) = match (protocol?, url?, prefix?) {
            (Protocol::Udp, None, prefix) => ("prefix", Target::echo(plan?, prefix, family?)),
            (Protocol::Tcp, None, prefix) => ("prefix", Target::tcp(plan?, prefix, family?)),
            (Protocol::Udp | Protocol::Tcp, Some(_), _) => {
                ("url", Err(anyhow!("a UDP or TCP probe goes to a `prefix`, and takes no `url`")))
            }
            (_, _, Some(_)) => ("prefix", Err(anyhow!("an HTTP probe goes to its `url`, and takes no `prefix`"))),
            (protocol, url, None) => {
                let request = request(probe, url.unwrap_or_else(Url::hello))?;
                match unserved(&request.url, &self.bundles).filter(|_| probe.get("download").is_none()) {
                    Some(why) => ("url", Err(anyhow!(why))),
                    None => ("url", Target::http(plan?, protocol, request, family?)),
                }
            }
        };
        let target = target.map_err(|error| probe.get(key).unwrap_or(probe.value()).fault(error)).ok()?;
        let is_plain = target.request.as_ref().is_some_and(|request| !request.url.is_secure());
        if let Some(resumed) = probe.get("connection").filter(|kind| is_plain && kind.is("resumed")) {
            return resumed.reject("only an https connection can be resumed");
        }
        let Some(to) = probe.get("to") else { return Some(target) };
        if probe.get("prefix").is_some() {
            return to.reject("`to` and `prefix` both say where the probe goes; keep one");
        }
        target.sent_to(plan?, to.text()?.trim(), family?).map_err(|error| to.fault(error)).ok()
    }
}

/// Reads `connection`, and refuses the keys that do not go with it or with the protocol.
fn reuse(probe: Map, protocol: Option<Protocol>) -> Option<Reuse> {
    let stated = optional(probe, "connection", |value| {
        value.choice(
            "kind of connection",
            &[("fresh", Reuse::Fresh), ("resumed", Reuse::Resumed), ("kept", Reuse::Kept)],
        )
    });
    let (protocol, stated) = (protocol?, stated?);
    let may_keep = stated.is_none_or(|stated| stated == Reuse::Kept);
    let needs = [
        ("connections", protocol.is_http() && may_keep, "kept connections of h1, h2 or h3"),
        ("rebind", protocol == Protocol::H3 && may_keep, "kept connections of h3"),
        ("download", protocol.is_http(), "h1, h2 or h3"),
        ("connection", protocol != Protocol::Tcp || stated == Some(Reuse::Fresh), "the value `fresh` in a TCP probe"),
        ("connection", protocol != Protocol::Udp || stated != Some(Reuse::Resumed), "`fresh` or `kept` in a UDP probe"),
    ];
    let is_own = protocol.is_http() && probe.get("download").is_none();
    let asks = ["method", "body"].map(|key| (key, is_own, "h1, h2 or h3, and no `download`"));
    let headers = ["headers", "labels", "figures"].map(|key| (key, protocol.is_http(), "h1, h2 or h3"));
    for (key, _, need) in needs.into_iter().chain(asks).chain(headers).filter(|&(_, met, _)| !met) {
        probe.get(key).inspect(|value| value.fault(format_args!("`{key}` needs {need}")));
    }
    let keeps = protocol == Protocol::Udp || ["connections", "rebind"].iter().any(|key| probe.get(key).is_some());
    Some(stated.unwrap_or(if keeps { Reuse::Kept } else { Reuse::Fresh }))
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

fn token(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b)))
}

pub(super) fn header_name(value: Value) -> Option<String> {
    value.convert("a header's name, such as `x-version`", token).map(str::to_ascii_lowercase)
}

/// In order, and each once.
fn header_names(probe: Map, key: &str) -> Option<Vec<String>> {
    let names = probe.get(key).map_or(Some(Vec::new()), |names| names.list_of(header_name))?;
    Some(BTreeSet::from_iter(names).into_iter().collect())
}

fn download(value: Value) -> Option<Download> {
    let map = value.map(&["bytes", "over"])?;
    let bytes = map.require("bytes").and_then(|value| value.integer(1..=MAX_DOWNLOAD_BYTES));
    let over = optional(map, "over", |value| value.duration_in(MILLISECOND..=HOUR));
    Some(Download { bytes: bytes?, over: over? })
}
