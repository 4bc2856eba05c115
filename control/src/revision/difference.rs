//! What differs between two Plans, and whether a running lab can go from one to the other.
//!
//! They are compared key by key in their JSON form, which is all that a lab's processes know of them. A key that
//! [`LIVE`] does not list needs a new lab, so a key that is added to the Plan is refused until somebody lists it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use edgelab_topology::Plan;
use edgelab_topology::fault::Link;
use edgelab_topology::plan::{Medium, NodeId};
use serde::Serialize;
use serde_json::{Value, json};

/// What a running lab can change: the kind of part, the key in the topology file, and its keys in the Plan.
#[rustfmt::skip]
const LIVE: &[(&str, &str, &[&str])] = &[
    ("lab", "prefixes", &["prefixes"]),
    ("lab", "dns.ttl", &["dns.ttl"]),
    ("lab", "dns.checks", &["dns.checks.from", "dns.checks.every", "dns.checks.timeout", "dns.checks.failures"]),
    ("lab", "link_groups", &["link_groups"]),
    ("lab", "tcp_mtu_probing", &["edge.tcp_mtu_probing"]),
    ("service", "health", &["health.kind", "health.port", "health.path", "health.name", "health.words"]),
    ("service", "start_within", &["program.start_within"]),
    ("node", "bird", &["bird"]),
    ("link", "rtt", &["medium.rtt"]),
    ("link", "jitter", &["medium.jitter"]),
    ("link", "loss", &["medium.loss"]),
    ("link", "rate", &["medium.bits_per_second"]),
    ("link", "queue", &["medium.queue"]),
    ("session", "hold_time", &["hold_time"]),
    ("session", "bfd.interval", &["bfd.interval"]),
    ("session", "bfd.multiplier", &["bfd.multiplier"]),
    ("side", "neighbour", &["neighbour_is"]),
    ("side", "local_pref", &["local_pref"]),
    ("side", "prepend", &["prepend"]),
    ("side", "communities", &["communities"]),
    ("side", "accept", &["accept"]),
    ("side", "cost", &["cost"]),
    ("prefix", "net", &["nets"]),
    ("prefix", "address", &["address"]),
    ("prefix", "roa", &["roa", "roa.up-to"]),
    ("prefix", "announce", &["announcements.pop", "announcements.to", "announcements.prepend"]),
    ("prefix", "announce", &["announcements.communities", "announcements.poison", "announcements.standby"]),
    ("transit", "add_paths", &["add_paths"]),
    ("transit", "mrai", &["daemon.mrai"]),
    ("transit", "validate_origins", &["validate_origins"]),
    ("transit", "filter_customers", &["filter_customers"]),
    ("transit", "no_export or graceful_shutdown", &["ignores"]),
    ("transit", "communities", &["communities.community", "communities.local_pref"]),
    ("transit", "communities", &["communities.export", "communities.export.prepend", "communities.to"]),
    ("PoP", "weights", &["weights"]),
    ("node", "demand", &["demand"]),
    ("PoP", "capacity", &["capacity.servers", "capacity.uplinks", "capacity.uplinks.capacity"]),
    ("PoP", "capacity", &["capacity.uplinks.link.LongHaul", "capacity.uplinks.link.Port"]),
    ("PoP", "overload", &["capacity.overload.after", "capacity.overload.back_after"]),
    ("PoP", "overload", &["capacity.overload.reaction", "capacity.overload.reaction.prepend"]),
    ("PoP", "min_healthy", &["min_healthy"]),
];

/// How many of the parts that share a change are named.
const NAMED: usize = 3;

/// One key that has changed in the same way on some parts of a lab.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub key: String,
    /// Such as `link lhr:atlantic-lhr`.
    pub of: Vec<String>,
    /// The old value and the new, if they are simple.
    pub values: Option<[String; 2]>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}` of {}", self.key, some_of(&self.of))?;
        self.values.iter().try_for_each(|[old, new]| write!(f, ": {old} → {new}"))
    }
}

/// The first few names, and how many others there are.
pub fn some_of(names: &[String]) -> String {
    match names.split_at_checked(NAMED) {
        Some((named, rest @ [_, _, ..])) => format!("{} and {} more", named.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// The changes that take a running lab from `old` to `new`, or else each difference that needs a new lab.
pub fn changes(old: &Plan, new: &Plan) -> Result<Vec<Change>, Vec<String>> {
    let [(old_parts, old_prefixes), (new_parts, new_prefixes)] = [old, new].map(parts);
    check_same_parts(&old_parts, &new_parts)?;
    let kept = old_prefixes.iter().filter_map(|old| Some((old, new_prefixes.iter().find(|new| new.name == old.name)?)));
    let (mut live, mut refused) = (Vec::new(), Vec::new());
    for (old, new) in old_parts.iter().zip(&new_parts).chain(kept).filter(|(old, new)| old.keys != new.keys) {
        let [before, after] = [old, new].map(|part| leaves(String::new(), &part.keys));
        for path in BTreeSet::from_iter(before.keys().chain(after.keys())) {
            let values = [&before, &after].map(|leaves| leaves.get(path).cloned().unwrap_or("none".into()));
            if before.get(path) == after.get(path) {
                continue;
            }
            let key = Vec::from_iter(path.split('.').filter(|word| word.parse::<usize>().is_err())).join(".");
            // A value in a list of maps means nothing by itself.
            let values = (key == *path).then_some(values);
            match LIVE.iter().find(|(kind, _, keys)| *kind == old.kind && keys.contains(&&*key)) {
                Some((_, word, _)) if key != "dns.checks.from" => note(&mut live, word, old, values),
                Some((_, word, _)) => note(&mut live, word, old, None),
                None => note(&mut refused, in_the_file(&key), old, values.filter(|_| !key.starts_with("place."))),
            }
        }
    }
    if refused.is_empty() { Ok(live) } else { Err(refused.iter().map(Change::to_string).collect()) }
}

/// What the topology file calls a key of the Plan that cannot change.
fn in_the_file(key: &str) -> &str {
    match key.split_once('.') {
        Some(("place", _)) => "at",
        Some(("daemon", "kind")) => "daemon",
        Some(("edge" | "role" | "program", rest)) => rest,
        _ => key,
    }
}

fn note(changes: &mut Vec<Change>, key: &str, part: &Part, values: Option<[String; 2]>) {
    let name = part.to_string();
    match changes.iter_mut().find(|change| change.key == key && change.values == values) {
        Some(change) if change.of.last() == Some(&name) => {}
        Some(change) => change.of.push(name),
        None => changes.push(Change { key: key.into(), of: vec![name], values }),
    }
}

/// Something in a Plan that has a name.
struct Part {
    kind: &'static str,
    name: String,
    keys: Value,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            "lab" => f.write_str("the lab"),
            "side" => f.write_str(&self.name),
            kind => write!(f, "{kind} {}", self.name),
        }
    }
}

/// Every part but the prefixes, and then those. What no other part takes stays with the lab itself.
fn parts(plan: &Plan) -> (Vec<Part>, Vec<Part>) {
    let mut lab = json!(plan);
    let mut take = |list: &str| lab.get_mut(list).map(take_list).unwrap_or_default();
    let name = |node: NodeId| &*plan[node].name;
    let mut named = |kind, list| {
        let part = move |keys: Value| Part { kind, name: keys["name"].as_str().unwrap_or_default().into(), keys };
        Vec::from_iter(take(list).into_iter().map(part))
    };
    let prefixes = named("prefix", "prefixes");
    let lists = [
        ("node", "nodes"),
        ("transit", "transits"),
        ("PoP", "pops"),
        ("exchange", "exchanges"),
        ("service", "services"),
    ];
    let mut parts = Vec::from_iter(lists.into_iter().flat_map(|(kind, list)| named(kind, list)));

    for (segment, mut keys) in plan.segments.iter().zip(take("segments")) {
        let first = name(segment.ends[0].node);
        for (end, line) in segment.ends.iter().zip(keys["medium"].get_mut("lines").map(take_list).unwrap_or_default()) {
            parts.push(Part {
                kind: "link",
                name: format!("{}:{first}", name(end.node)),
                keys: json!({ "medium": line }),
            });
        }
        parts.push(match segment.medium {
            Medium::LongHaul(_) => Part { kind: "link", name: format!("{first}:{}", name(segment.ends[1].node)), keys },
            _ => Part { kind: "LAN", name: first.into(), keys },
        });
    }
    for (session, mut keys) in plan.sessions.iter().zip(take("sessions")) {
        let [one, other] = session.speakers.each_ref().map(|speaker| name(speaker.node));
        let sides = take_list(&mut keys["speakers"]).into_iter().zip([(one, other), (other, one)]);
        parts.push(Part { kind: "session", name: format!("{one}:{other}"), keys });
        parts.extend(sides.map(|(keys, (own, to))| Part { kind: "side", name: format!("{own} toward {to}"), keys }));
    }
    let group = |(name, links): (_, &Vec<Link>)| {
        format!("{name} ({})", Vec::from_iter(links.iter().map(|link| link.describe(plan))).join(", "))
    };
    lab["link_groups"] = plan.link_groups.iter().map(group).collect();
    lab["prefixes"] = prefixes.iter().map(|prefix| &*prefix.name).collect();
    parts.push(Part { kind: "lab", name: String::new(), keys: lab });
    (parts, prefixes)
}

fn take_list(list: &mut Value) -> Vec<Value> {
    list.as_array_mut().map(std::mem::take).unwrap_or_default()
}

/// Nodes and links are known by their places in the Plan's lists, and have their addresses from them.
fn check_same_parts(old: &[Part], new: &[Part]) -> Result<(), Vec<String>> {
    let Some((moved, _)) = old.iter().zip(new).find(|(old, new)| (old.kind, &old.name) != (new.kind, &new.name)) else {
        return Ok(());
    };
    let only_in = |own: &[Part], other: &[Part], verb: &str| {
        let others = BTreeSet::from_iter(other.iter().map(|part| (part.kind, &part.name)));
        let only = own.iter().filter(|part| !others.contains(&(part.kind, &part.name)));
        Vec::from_iter(only.map(|part| (part.kind, format!("{part} is {verb}"))))
    };
    let differences = [only_in(new, old, "added"), only_in(old, new, "removed")].concat();
    // A new node brings links and sessions with it, which would say nothing more.
    let mut kinds = ["node", "service", "link"].into_iter().chain(differences.iter().map(|&(kind, _)| kind));
    Err(match kinds.find(|kind| differences.iter().any(|(own, _)| own == kind)) {
        Some(kind) => differences.iter().filter(|(own, _)| *own == kind).map(|(_, text)| text.clone()).collect(),
        None => vec![format!("{moved} comes at another point in the file, and addresses follow the file's order")],
    })
}

/// Each simple value under `path` as text, by a path such as `announcements.0.prepend`.
fn leaves(path: String, value: &Value) -> BTreeMap<String, String> {
    let under = |key: &dyn fmt::Display| if path.is_empty() { key.to_string() } else { format!("{path}.{key}") };
    match value {
        Value::Null => BTreeMap::new(),
        Value::Object(map) if !map.is_empty() && as_duration(value).is_none() => {
            map.iter().flat_map(|(key, value)| leaves(under(key), value)).collect()
        }
        Value::Array(list) if list.iter().any(Value::is_object) => {
            list.iter().enumerate().flat_map(|(index, value)| leaves(under(&index), value)).collect()
        }
        _ => BTreeMap::from([(path.clone(), text(&path, value))]),
    }
}

fn as_duration(value: &Value) -> Option<Duration> {
    value.get("nanos").and_then(|_| serde_json::from_value(value.clone()).ok())
}

fn text(path: &str, value: &Value) -> String {
    match (value, value.as_f64()) {
        (Value::String(text), _) => text.clone(),
        (Value::Array(list), _) => format!("[{}]", Vec::from_iter(list.iter().map(|it| text(path, it))).join(", ")),
        (_, Some(share)) if path.ends_with("loss") => format!("{}%", (share * 100.0) as f32),
        (_, Some(rate)) if path.ends_with("bits_per_second") => format!("{}Mbit/s", rate / 1e6),
        // A fraction's last digits do not survive being stored and read again.
        (_, Some(fraction)) if value.is_f64() => (fraction as f32).to_string(),
        _ => as_duration(value).map_or_else(|| value.to_string(), |time| format!("{time:?}")),
    }
}
