//! The settings that say where and how a Worker runs.

use std::time::Duration;

use edgelab_base::{Name, SERVICE_DOMAIN};
use edgelab_bundle::Route;
use edgelab_bundle::work::SYSTEM;

use edgelab_topology::yaml::quote;

use super::reader::{Reader, lacking_on_deploy};
use super::tree::{Node, Value};

/// The most that Cloudflare allows.
const MAX_CPU_MS: u32 = 300_000;
const MAX_SUBREQUESTS: u32 = 10_000_000;

pub fn name(reader: &mut Reader, node: &Node) {
    if reader.options.name.is_none() {
        let inherited_by = reader.options.env.as_deref().filter(|_| node.path == "name");
        reader.config.name = worker_name(reader, node, inherited_by);
    }
}

/// `NAME`, or `NAME-ENVIRONMENT`.
pub fn worker_name(reader: &mut Reader, node: &Node, environment: Option<&str>) -> Option<Name> {
    let written = [Some(reader.text(node)?), environment].into_iter().flatten().collect::<Vec<_>>().join("-");
    let name = written.replace('_', "-").parse::<Name>();
    match &name {
        Ok(name) if **name == *SYSTEM => reader.refuse(node, "is the name of a built-in Worker"),
        Ok(name) if written.contains('_') => {
            reader.warn(node, format_args!("is taken as `{name}`, since a host name has no underscore"));
        }
        Ok(_) => {}
        Err(error) => reader.refuse(node, format_args!("is wrong: {error}")),
    }
    name.ok()
}

pub fn routes(reader: &mut Reader, node: &Node) {
    reader.list(node).iter().for_each(|item| route(reader, item));
}

/// A pattern, or a table that has one. A lab has no zones, so the pattern says all.
pub fn route(reader: &mut Reader, node: &Node) {
    let (mut pattern, mut whole_host) = (Some(node), false);
    if matches!(node.value, Value::Table(_)) {
        let [_, custom_domain, ..] = reader.fields(node, ["pattern", "custom_domain", "zone_name", "zone_id"]);
        whole_host = custom_domain.and_then(|flag| reader.flag(flag)) == Some(true);
        pattern = reader.required(node, "pattern");
    }
    // Old templates have `route = ""`.
    let Some(pattern) = pattern.and_then(|node| reader.text(node)).filter(|text| !text.is_empty()) else { return };
    if whole_host && pattern.contains(['*', '/']) {
        return reader.refuse(node, format_args!("is wrong: a custom domain is a host alone, not {}", quote(pattern)));
    }
    match format!("{pattern}{}", if whole_host { "/*" } else { "" }).parse::<Route>() {
        Ok(route) => {
            if !reader.options.dev {
                warn_if_out_of_reach(reader, node, &route);
            }
            if !reader.config.routes.contains(&route) {
                reader.config.routes.push(route);
            }
        }
        Err(error) => reader.refuse(node, format_args!("is wrong: {error}")),
    }
}

fn warn_if_out_of_reach(reader: &mut Reader, node: &Node, route: &Route) {
    let host = route.host().replace("*.", "www.").replace('*', "");
    let problem = match host.strip_suffix(SERVICE_DOMAIN).and_then(|labels| labels.strip_suffix('.')) {
        _ if route.matches_host(SERVICE_DOMAIN) => return,
        Some(label) if !label.contains('.') => return,
        Some(_) => "which the lab's certificate does not cover",
        None => "which does not resolve to the lab's PoPs",
    };
    let command = format!("edgelab exec CLIENT -- curl -H 'Host: {host}' http://{SERVICE_DOMAIN}/");
    let advice = format!("reach it with `{command}`, or use a host such as NAME.{SERVICE_DOMAIN}");
    reader.warn(node, format_args!("has the host {}, {problem}: {advice}", route.host()));
}

pub fn workers_dev(reader: &mut Reader, node: &Node) {
    reader.config.workers_dev = reader.flag(node);
}

pub fn limits(reader: &mut Reader, node: &Node) {
    let [cpu_ms, subrequests] = reader.fields(node, ["cpu_ms", "subrequests"]);
    if let Some(ms) = cpu_ms.and_then(|node| reader.number(node, 1..=MAX_CPU_MS)) {
        reader.config.limits.cpu = Duration::from_millis(ms.into());
    }
    if let Some(count) = subrequests.and_then(|node| reader.number(node, 0..=MAX_SUBREQUESTS)) {
        reader.config.limits.subrequests = count;
    }
}

pub fn dev(reader: &mut Reader, node: &Node) {
    for entry in reader.table(node) {
        if entry.key == "port" {
            reader.config.dev_port = reader.number(entry, 0..=u16::MAX.into()).and_then(|port| port.try_into().ok());
        } else if reader.options.dev && changes_serving(entry) {
            reader.refuse(entry, "is not supported: `edgelab dev` serves plain HTTP, on loopback or at --listen");
        }
    }
}

/// The other settings of `dev` are for wrangler's own tools, such as its inspector.
fn changes_serving(entry: &Node) -> bool {
    match &*entry.key {
        "ip" => !["localhost", "127.0.0.1"].iter().any(|loopback| entry.to_json() == *loopback),
        "local_protocol" | "upstream_protocol" => entry.to_json() != "http",
        key => key == "host",
    }
}

pub fn cache(reader: &mut Reader, node: &Node) {
    if node.get("enabled").and_then(|enabled| reader.flag(enabled)) != Some(false) && !node.is_empty() {
        lacking_on_deploy(reader, node, "cache in front of a Worker, only the Cache API");
    }
}
