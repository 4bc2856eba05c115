//! The settings that put something in `env`.

use chrono::{SecondsFormat, Utc};
use edgelab_bundle::work::EVENTS;
use edgelab_bundle::{Binding, ModuleKind, RateLimit};
use edgelab_topology::yaml::quote;
use serde_json::json;

use super::bundling::file;
use super::reader::Reader;
use super::serving::worker_name;
use super::tree::Node;

pub fn vars(reader: &mut Reader, node: &Node) {
    for var in reader.table(node) {
        bind(reader, var, &var.key, Binding::Var { value: var.to_json() });
    }
}

pub fn secrets(reader: &mut Reader, node: &Node) {
    if let [Some(required)] = reader.fields(node, ["required"]) {
        reader.config.required_secrets = Some((reader.place(required), reader.texts(required)));
    }
}

pub fn services(reader: &mut Reader, node: &Node) {
    for item in reader.list(node) {
        let [_, _, entrypoint, environment, remote, props] =
            reader.fields(item, ["binding", "service", "entrypoint", "environment", "remote", "props"]);
        if let Some(remote) = remote {
            reader.warn(remote, "is ignored: the other Worker runs beside this one");
        }
        let props = props.filter(|props| !props.is_empty()).map(|props| props.to_json().to_string());
        let environment = environment.and_then(|node| reader.text(node)).filter(|name| *name != "production");
        entrypoint.filter(|node| node.to_json() == EVENTS).inspect(|node| reader.refuse(node, "is the runtime's own"));
        let entrypoint = entrypoint.and_then(|node| reader.text(node)).filter(|name| *name != "default");
        let name = reader.required(item, "binding").and_then(|node| reader.text(node));
        let worker = reader.required(item, "service").and_then(|node| worker_name(reader, node, environment));
        if let (Some(name), Some(worker)) = (name, worker) {
            bind(reader, item, name, Binding::Service { worker, entrypoint: entrypoint.map(str::to_owned), props });
        }
    }
}

pub fn rate_limits(reader: &mut Reader, node: &Node) {
    reader.list(node).iter().for_each(|item| rate_limit(reader, item));
}

fn rate_limit(reader: &mut Reader, node: &Node) {
    reader.fields(node, ["name", "namespace_id", "simple", "type"]);
    let Some(simple) = reader.required(node, "simple") else { return };
    reader.fields(simple, ["limit", "period"]);
    let limit = reader.required(simple, "limit").and_then(|limit| reader.number(limit, 0..=u32::MAX));
    let Some(period) = reader.required(simple, "period") else { return };
    let Some(period) = [10, 60].into_iter().find(|&seconds| period.to_json() == seconds) else {
        return reader.refuse(period, "must be 10 or 60");
    };
    if let (Some(limit), [Some(name), Some(namespace)]) = (limit, reader.names(node, ["name", "namespace_id"])) {
        bind(reader, node, name, Binding::RateLimit(RateLimit { namespace: namespace.to_owned(), limit, period }));
    }
}

/// Rate limits were written here before they had a setting.
pub fn experimental(reader: &mut Reader, node: &Node) {
    for entry in reader.table(node).iter().filter(|entry| !entry.is_empty()) {
        let items = if entry.key == "bindings" { reader.list(entry) } else { std::slice::from_ref(entry) };
        for item in items {
            match item.get("type") {
                Some(kind) if kind.to_json() == "ratelimit" => rate_limit(reader, item),
                _ => reader.refuse(item, "is not supported: edgelab has no such binding"),
            }
        }
    }
}

pub fn version_metadata(reader: &mut Reader, node: &Node) {
    reader.fields(node, ["binding"]);
    let [Some(name)] = reader.names(node, ["binding"]) else { return };
    let hex = format!("{:032x}", rand::random::<u128>());
    let id = format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..]);
    let timestamp = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
    bind(reader, node, name, Binding::Version { value: json!({ "id": id, "tag": "", "timestamp": timestamp }) });
}

pub fn blobs(reader: &mut Reader, node: &Node) {
    let kind = match &*node.key {
        "wasm_modules" => ModuleKind::Wasm,
        "text_blobs" => ModuleKind::Text,
        _ => ModuleKind::Data,
    };
    for blob in reader.table(node) {
        if let Some(file) = file(reader, blob) {
            reader.config.blobs.push((blob.key.clone(), kind, file));
        }
    }
}

pub fn bind(reader: &mut Reader, node: &Node, name: &str, binding: Binding) {
    claim(reader, node, name);
    reader.config.bindings.insert(name.to_owned(), binding);
}

/// Takes a name in `env`, which bindings of all kinds share.
pub fn claim(reader: &mut Reader, node: &Node, name: &str) {
    if !reader.claimed.insert(name.to_owned()) {
        reader.refuse(node, format_args!("makes a second binding named {}", quote(name)));
    }
}
