//! The keys of a guest that pass to containerlab, which runs as root. They must reach it as plain
//! text, and name nothing of the host's but files beside the topology.

use std::collections::BTreeMap;

use crate::guest::{Bind, Container};
use crate::yaml::{Map, Value, quote};

/// What containerlab replaces wherever it finds it.
const EXPANDED: [(&str, &str); 4] =
    [("{{", "template"), ("$", "variable"), ("__clab", "variable"), ("__git", "variable")];
/// Kinds that stand for the host, or for something on it that the lab did not make.
const HOST_KINDS: [&str; 5] = ["host", "bridge", "ovs-bridge", "ext-container", "k8s-kind"];
/// `__IMPORT_ENVS` would copy in root's environment, and the others are set for the guest.
const RESERVED_VARIABLES: [&str; 3] = ["__", "CLAB_", "EDGELAB_"];

pub fn read(map: Map) -> Container {
    let list = |key| map.get(key).map(Value::list).unwrap_or_default().into_iter();
    let owned = |value| plain(value).map(str::to_owned);
    Container {
        kind: map.get("kind").and_then(kind).unwrap_or_else(|| "linux".into()),
        image: map.require("image").and_then(image).unwrap_or_default(),
        entrypoint: map.get("entrypoint").and_then(owned),
        cmd: map.get("cmd").and_then(owned),
        env: map.get("env").map(variables).unwrap_or_default(),
        binds: list("binds").filter_map(bind).collect(),
        exec: list("exec").filter_map(owned).collect(),
        // Without it a guest could not give itself the addresses that it is told.
        cap_add: ["NET_ADMIN".into()].into_iter().chain(list("cap_add").filter_map(capability)).collect(),
        privileged: map.get("privileged").and_then(Value::boolean).unwrap_or(false),
    }
}

fn plain(value: Value<'_>) -> Option<&str> {
    let text = value.text()?;
    match EXPANDED.iter().find(|(mark, _)| text.contains(mark)) {
        Some((mark, meaning)) => value.reject(format_args!(
            "containerlab would take `{mark}` for the start of a {meaning}; put such text in a file, and bind that"
        )),
        None if text.contains('\0') => value.reject("a container cannot be given a NUL character"),
        None => Some(text),
    }
}

/// Letters and digits, with any of `punctuation` after the first.
pub fn word(value: Value, punctuation: &str, what: &str) -> Option<String> {
    plain(value)?;
    value.convert(what, |text| {
        let valid = text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c));
        valid.then(|| text.to_owned())
    })
}

fn kind(value: Value) -> Option<String> {
    let kind = word(value, "-_", "one of containerlab's kinds, such as `linux`")?.to_ascii_lowercase();
    if HOST_KINDS.contains(&&*kind) {
        return value.reject(format_args!("the kind `{kind}` is part of the host, and a guest must be a container"));
    }
    Some(kind)
}

fn image(value: Value) -> Option<String> {
    word(value, "-_./:@", "an image, such as `frr:9`")
}

fn capability(value: Value) -> Option<String> {
    let name = word(value, "_", "a capability, such as `NET_RAW`")?.to_ascii_uppercase();
    Some(name.trim_start_matches("CAP_").to_owned()).filter(|name| name != "NET_ADMIN")
}

fn variables(map: Value) -> BTreeMap<String, String> {
    let variable = |(key, value): (Value, Value)| {
        let text = if value.list().is_empty() { Some("") } else { plain(value) };
        if let Some(start) =
            RESERVED_VARIABLES.iter().find(|start| key.as_text().is_some_and(|k| k.starts_with(*start)))
        {
            return key.reject(format_args!("variables that start with `{start}` are reserved"));
        }
        Some((word(key, "_", "a variable's name, such as `LOG_LEVEL`")?, text?.to_owned()))
    };
    map.entries().into_iter().filter_map(variable).collect()
}

fn bind(value: Value) -> Option<Bind> {
    let parts: Vec<&str> = plain(value)?.split(':').collect();
    let (source, target, writable) = match parts[..] {
        [source, target] | [source, target, "ro"] => (source, target, false),
        [source, target, "rw"] => (source, target, true),
        _ => ("", "", false),
    };
    if source.is_empty() || !target.starts_with('/') {
        return value.expected("a bind, such as `frr.conf:/etc/frr/frr.conf` or `logs:/var/log:rw`");
    }
    if source.starts_with(['/', '~']) || source.split('/').any(|part| part == "..") {
        return value.reject(format_args!("{} must be a relative path inside this file's folder", quote(source)));
    }
    Some(Bind { source: source.into(), target: target.into(), writable })
}
