//! Durable Objects: their bindings, and the two ways to declare their classes.
//!
//! Cloudflare remembers which migrations it has applied. Here they are all replayed at each build, so the
//! config alone says under which name a class's data is kept.

use std::collections::{HashMap, HashSet};

use edgelab_base::suggest::did_you_mean;

use edgelab_topology::yaml::quote;

use super::bindings::claim;
use super::reader::{self, Reader};
use super::serving::{self, worker_name};
use super::tree::Node;
use crate::storage::{Declared, Objects};

const NO_TRANSFER: &str = "is not supported: a class cannot move to another Worker, which can bind it by `script_name`";

pub fn durable_objects(reader: &mut Reader, node: &Node) {
    let [bindings, strategy] = reader.fields(node, ["bindings", "code_update_strategy"]);
    if let Some(strategy) = strategy {
        reader::lacking_on_deploy(reader, strategy, "choice of it: a new version restarts its objects at once");
    }
    for item in bindings.map(|bindings| reader.list(bindings)).unwrap_or_default() {
        let [_, _, script, environment] = reader.fields(item, ["name", "class_name", "script_name", "environment"]);
        if let (None, Some(environment)) = (script, environment) {
            reader.refuse(environment, "needs a `script_name`");
        }
        let environment = environment.and_then(|node| reader.text(node)).filter(|name| *name != "production");
        let worker = script.and_then(|node| worker_name(reader, node, environment));
        if let [Some(binding), Some(class)] = reader.names(item, ["name", "class_name"]) {
            claim(reader, item, binding);
            let place = reader.place(item.get("class_name").unwrap_or(item));
            reader.config.storage.objects.push(Objects { binding: binding.into(), class: class.into(), worker, place });
        }
    }
}

/// Within one migration the order is wrangler's: deleted, renamed, new.
pub fn migrations(reader: &mut Reader, node: &Node) {
    const KEYS: [&str; 6] =
        ["deleted_classes", "renamed_classes", "new_classes", "new_sqlite_classes", "transferred_classes", "tag"];
    if node.is_empty() || !is_the_only_way(reader, node) {
        return;
    }
    let (mut tags, mut made) = (HashSet::new(), HashMap::<&str, u32>::new());
    for migration in reader.list(node) {
        let lists = reader.fields(migration, KEYS);
        let [deleted, renamed, new, new_sqlite, transferred] =
            std::array::from_fn(|index| lists[index].map(|list| reader.list(list)).unwrap_or_default());
        if let Some(tag) = reader.required(migration, "tag")
            && reader.name(tag).is_some_and(|tag| !tags.insert(tag))
        {
            reader.refuse(tag, "is that of an earlier migration");
        }
        deleted.iter().for_each(|class| _ = take(reader, class));
        for renaming in renamed {
            reader.fields(renaming, ["from", "to"]);
            if let [Some(from), Some(to)] = ["from", "to"].map(|key| reader.required(renaming, key))
                && let (Some(class), Some(name)) = (take(reader, from), reader.name(to))
            {
                declare(reader, to, name, class.sql, class.origin);
            }
        }
        for (class, sql) in new.iter().map(|it| (it, false)).chain(new_sqlite.iter().map(|it| (it, true))) {
            let Some(name) = reader.name(class) else { continue };
            // It must not find the data of an earlier class of its name, which was deleted or renamed.
            let count = *made.entry(name).and_modify(|count| *count += 1).or_insert(1);
            declare(reader, class, name, sql, if count == 1 { name.into() } else { format!("{name}/{count}") });
        }
        transferred.iter().for_each(|transfer| reader.refuse(transfer, NO_TRANSFER));
    }
}

pub fn exports(reader: &mut Reader, node: &Node) {
    let (mut classes, mut renamed) = (Vec::new(), Vec::new());
    for export in reader.table(node) {
        reader.table(export);
        let kinds = ["durable-object", "worker", "workflow"];
        match reader.required(export, "type").and_then(|kind| reader.choice(kind, &kinds)) {
            Some("durable-object") => classes.push(export),
            Some("workflow") => {
                if let [Some(name)] = reader.names(export, ["name"]) {
                    super::work::workflow(reader, export, name, &export.key);
                }
            }
            Some(_) => {
                if let [_, Some(cache)] = reader.fields(export, ["type", "cache"]) {
                    serving::cache(reader, cache);
                }
            }
            None => {}
        }
    }
    if !classes.is_empty() && is_the_only_way(reader, node) {
        classes.into_iter().for_each(|export| renamed.extend(exported_class(reader, export)));
    }
    // The entry of a former name gives its data to a class that has an entry of its own.
    let mut heirs = HashSet::new();
    for (former, to) in renamed {
        let Some(name) = reader.name(to) else { continue };
        match reader.config.storage.classes.get_mut(name) {
            Some(class) if heirs.insert(name) => class.origin = former.to_owned(),
            Some(_) => reader.refuse(to, format_args!("names {}, as another `renamed_to` does", quote(name))),
            None => reader.refuse(to, format_args!("names {}, which is no live class in `exports`", quote(name))),
        }
    }
}

/// Gives its name and its `renamed_to`, if it was renamed.
fn exported_class<'n>(reader: &mut Reader, export: &'n Node) -> Option<(&'n str, &'n Node)> {
    let keys = ["state", "container", "type", "storage", "renamed_to", "transferred_to", "transfer_from"];
    let [state, container, ..] = reader.fields(export, keys);
    if let Some(container) = container {
        reader.refuse(container, "is not supported: edgelab has no containers");
    }
    let states = ["created", "deleted", "renamed", "transferred", "expecting-transfer"];
    match state.map_or(Some("created"), |state| reader.choice(state, &states))? {
        "created" => {
            let storage = reader.required(export, "storage")?;
            let sql = reader.choice(storage, &["sqlite", "legacy-kv"])? == "sqlite";
            declare(reader, export, &export.key, sql, export.key.clone());
        }
        "renamed" => return Some((&export.key, reader.required(export, "renamed_to")?)),
        "deleted" => {}
        _ => reader.refuse(export, NO_TRANSFER),
    }
    None
}

fn is_the_only_way(reader: &mut Reader, node: &Node) -> bool {
    let is_second = std::mem::replace(&mut reader.config.storage.has_declarations, true);
    if is_second {
        reader.refuse(node, "declares classes a second time: use `migrations` or `exports`, and not both");
    }
    !is_second
}

fn declare(reader: &mut Reader, node: &Node, name: &str, sql: bool, origin: String) {
    let class = Declared { sql, origin, place: reader.place(node) };
    if reader.config.storage.classes.insert(name.to_owned(), class).is_some() {
        reader.refuse(node, format_args!("names {}, which is a class already", quote(name)));
    }
}

/// Removes the class that `node` names.
fn take(reader: &mut Reader, node: &Node) -> Option<Declared> {
    let name = reader.name(node)?;
    let class = reader.config.storage.classes.remove(name);
    if class.is_none() {
        let hint = did_you_mean(name, reader.config.storage.classes.keys().map(String::as_str));
        reader
            .refuse(node, format_args!("names {}, which no earlier migration has left as a class{hint}", quote(name)));
    }
    class
}
