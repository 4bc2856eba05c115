//! An origin's `postgres` key, and the `hyperdrive` key.

use std::time::Duration;

use crate::plan::{Hyperdrive, Plan, Postgres};
use crate::yaml::{Map, Value, quote};

/// Each is a process.
const MAX_CONNECTIONS: u16 = 1000;
/// Cloudflare's limit.
const MAX_CACHE: Duration = Duration::from_secs(3600);
/// PostgreSQL cuts a longer name short.
const MAX_IDENTIFIER: usize = 63;
const MAX_ID: usize = 64;
const MAX_PASSWORD: usize = 256;

/// The server that an origin asks for. The key alone is enough, and so is `true`.
pub fn postgres(origin: Map) -> Option<Postgres> {
    let (_, value) = origin.value().entries().into_iter().find(|(key, _)| key.as_text() == Some("postgres"))?;
    let usual = Postgres::default();
    let is_switch = value.as_text().is_some() && !value.is("null");
    if is_switch && !["true", "yes", "on", "false", "no", "off"].iter().any(|word| value.is(word)) {
        value.expected::<()>("settings, such as `{}` or `{ seed: shop.sql }`");
    } else if is_switch && value.boolean() == Some(false) {
        return None;
    }
    if let Some(worker) = origin.get("worker") {
        worker.error("an origin runs PostgreSQL or a Worker, not both; give the Worker an origin of its own");
    }
    let map = if is_switch { None } else { value.map(&["seed", "max_connections", "database", "user", "password"]) };
    let get = |key| map?.get(key);
    let is_path = |text: &&str| !text.is_empty() && !text.contains(char::is_control);
    let seed =
        |seed: Value| seed.convert("the path of a file of SQL", |text| Some(text).filter(is_path).map(Into::into));
    let max_connections = get("max_connections").and_then(|count| count.integer(1..=MAX_CONNECTIONS));
    let is_template = |name: &str| ["template0", "template1"].contains(&name);
    let is_system_role = |name: &str| name.starts_with("pg_") || ["public", "none"].contains(&name);
    Some(Postgres {
        seed: get("seed").and_then(seed),
        max_connections: max_connections.unwrap_or(usual.max_connections),
        database: get("database").and_then(|name| identifier(name, is_template)).unwrap_or(usual.database),
        user: get("user").and_then(|name| identifier(name, is_system_role)).unwrap_or(usual.user),
        password: get("password").and_then(password).unwrap_or(usual.password),
    })
}

fn is_word(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn identifier(value: Value, is_reserved: impl Fn(&str) -> bool) -> Option<String> {
    let what = format_args!("a name of up to {MAX_IDENTIFIER} letters (a to z), digits, `_` and inner hyphens");
    let name = value.convert(what, |text| (is_word(text, MAX_IDENTIFIER) && !text.starts_with('-')).then_some(text))?;
    if is_reserved(name) {
        return value.reject(format_args!("PostgreSQL keeps the name `{name}` for itself; choose another"));
    }
    Some(name.into())
}

fn password(value: Value) -> Option<String> {
    let text = value.text()?;
    if !(1..=MAX_PASSWORD).contains(&text.len()) || text.contains(char::is_control) {
        return value.expected(format_args!("a password of 1 to {MAX_PASSWORD} bytes, on one line"));
    }
    Some(text.into())
}

/// Those of the file, then one for each database whose name none of them has taken.
/// Unless the network is `whole`, an origin that is missing is not a further error.
pub fn hyperdrive(file: Map, plan: &Plan, whole: bool) -> Vec<Hyperdrive> {
    let mut all: Vec<Hyperdrive> = Vec::new();
    let has = |all: &[Hyperdrive], id: &str| all.iter().any(|other| other.id.eq_ignore_ascii_case(id));
    for (key, body) in file.get("hyperdrive").map(Value::entries).unwrap_or_default() {
        let what = format_args!("an id of up to {MAX_ID} letters (a to z), digits, `_` and `-`");
        let Some(id) = key.convert(what, |text| is_word(text, MAX_ID).then_some(text)) else { continue };
        if has(&all, id) {
            key.error(format_args!("duplicate id {}; case is ignored", quote(id)));
        }
        all.extend(configuration(id, body, plan, whole));
    }
    for (node, postgres) in plan.databases() {
        if !has(&all, &plan[node].name) {
            all.push(Hyperdrive::usual(&plan[node].name, postgres));
        }
    }
    all
}

fn configuration(id: &str, body: Value, plan: &Plan, whole: bool) -> Option<Hyperdrive> {
    let map = body.map(&["origin", "pool", "cache"])?;
    let pool = map.get("pool").and_then(|value| Some((value, value.integer(1..=MAX_CONNECTIONS)?)));
    let cache = map.get("cache").and_then(cache);

    let named = |name: &str| plan.databases().find(|&(node, _)| plan[node].name.eq_ignore_ascii_case(name));
    let (node, postgres) = named(id).filter(|_| map.get("origin").is_none()).or_else(|| {
        let origin = map.require("origin")?;
        let name = origin.name()?;
        match named(&name) {
            None if !whole => None,
            None if plan.find_node(&name).is_some() => {
                origin.reject(format_args!("`{name}` is not an origin with a `postgres` key"))
            }
            None => origin.unknown("PostgreSQL origin", plan.databases().map(|(node, _)| &*plan[node].name)),
            found => found,
        }
    })?;
    let usual = Hyperdrive::usual(&plan[node].name, postgres);
    // While the file has an error, the limit may be a stand-in.
    if let Some((value, _)) = pool.filter(|&(value, pool)| pool > postgres.max_connections && value.file_is_sound()) {
        let (origin, limit) = (&usual.origin, postgres.max_connections);
        value.error(format_args!("the pool is larger than the `max_connections` of `{origin}`, which is {limit}"));
    }
    let pool = pool.map_or(usual.pool, |(_, pool)| pool);
    Some(Hyperdrive { id: id.into(), pool, cache: cache.unwrap_or(usual.cache), ..usual })
}

/// The outer `None` leaves the usual time.
fn cache(value: Value) -> Option<Option<Duration>> {
    if ["off", "false", "no", "0"].iter().any(|word| value.is(word)) {
        return Some(None);
    }
    if ["on", "true", "yes"].iter().any(|word| value.is(word)) {
        return None;
    }
    value.duration_in(Duration::ZERO..=MAX_CACHE).map(|time| Some(time).filter(|time| !time.is_zero()))
}
