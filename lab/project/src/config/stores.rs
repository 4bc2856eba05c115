//! The bindings to KV, D1 and R2.
//!
//! The settings for previews are read and not used: `dev` has storage of its own, whatever the ids are.

use std::path::{Component, Path, PathBuf};

use super::bindings::claim;
use super::reader::Reader;
use super::tree::Node;
use crate::storage::{Kind, Migrations, Store};

pub fn kv_namespaces(reader: &mut Reader, node: &Node) {
    for item in reader.list(node) {
        let [_, id, ..] = reader.fields(item, ["binding", "id", "preview_id", "remote"]);
        add(reader, item, id, Kind::Kv);
    }
}

pub fn d1_databases(reader: &mut Reader, node: &Node) {
    #[rustfmt::skip]
    const KEYS: [&str; 10] = [
        "database_name", "database_id", "migrations_dir", "migrations_pattern", "migrations_table",
        "binding", "preview_database_id", "database_internal_env", "jurisdiction", "remote",
    ];
    for item in reader.list(node) {
        let [name, id, folder, pattern, table, ..] = reader.fields(item, KEYS);
        let migrations = migrations(reader, folder, pattern, table);
        // Templates leave the id empty until the database has been created.
        let id = id.filter(|id| id.to_json() != "");
        let database_id = id.and_then(|id| reader.name(id)).map(str::to_owned);
        let name = name.or(id.filter(|_| database_id.is_some()));
        add(reader, item, name, Kind::D1 { database_id, migrations });
    }
}

pub fn r2_buckets(reader: &mut Reader, node: &Node) {
    for item in reader.list(node) {
        let keys = ["bucket_name", "binding", "preview_bucket_name", "jurisdiction", "remote", "local_dev"];
        let [name, .., local_dev] = reader.fields(item, keys);
        if let Some(name) = name.filter(|name| name.to_json().as_str().is_some_and(|name| !is_bucket_name(name))) {
            reader.refuse(name, "must be 3 to 63 lower-case letters, digits and hyphens, with no hyphen at an end");
            continue;
        }
        if let Some(local_dev) = local_dev.filter(|node| !node.is_empty()) {
            reader.warn(local_dev, "is ignored: a bucket has no S3 endpoint");
        }
        add(reader, item, name, Kind::R2);
    }
}

fn add(reader: &mut Reader, item: &Node, id: Option<&Node>, kind: Kind) {
    if let Some(remote) = item.get("remote").filter(|remote| reader.flag(remote) == Some(true)) {
        reader.warn(remote, "is ignored: edgelab reaches no store at Cloudflare");
    }
    if let Some(jurisdiction) = item.get("jurisdiction") {
        reader.warn(jurisdiction, "is ignored: all data is kept at the core");
    }
    let id = id.and_then(|id| reader.name(id)).map(str::to_owned);
    if let Some(binding) = reader.required(item, "binding").and_then(|node| reader.name(node)) {
        claim(reader, item, binding);
        reader.config.storage.stores.push(Store { binding: binding.to_owned(), id, kind });
    }
}

fn migrations(reader: &mut Reader, folder: Option<&Node>, pattern: Option<&Node>, table: Option<&Node>) -> Migrations {
    let mut migrations = Migrations::default();
    if let Some(folder) = folder.and_then(|node| reader.text(node)) {
        migrations.folder = tidy(folder);
    }
    if let Some(table) = table.and_then(|node| reader.name(node)) {
        migrations.table = table.to_owned();
    }
    if let Some((node, pattern)) = pattern.and_then(|node| Some((node, tidy(reader.text(node)?)))) {
        match pattern.strip_prefix(&migrations.folder) {
            Ok(below) => migrations.pattern = below.to_string_lossy().into_owned(),
            Err(_) => reader.refuse(node, "must begin with the `migrations_dir`"),
        }
    }
    migrations
}

/// As in wrangler, a config from Windows may have backslashes.
fn tidy(path: &str) -> PathBuf {
    Path::new(&path.replace('\\', "/")).components().filter(|part| *part != Component::CurDir).collect()
}

fn is_bucket_name(name: &str) -> bool {
    (3..=63).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
        && name.trim_matches('-') == name
}
