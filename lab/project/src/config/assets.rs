//! The `assets` setting.

use edgelab_bundle::Binding;
use edgelab_bundle::assets::{Assets, First};
use edgelab_topology::yaml::quote;
use serde::de::DeserializeOwned;

use super::bindings::bind;
use super::bundling::file;
use super::reader::Reader;
use super::tree::{Node, Value};

const MOST_PATTERNS: usize = 100;

pub fn read(reader: &mut Reader, node: &Node) {
    let keys = ["directory", "binding", "html_handling", "not_found_handling", "base_path", "run_worker_first"];
    let [_, binding, html, not_found, base, first] = reader.fields(node, keys);
    if let Some((node, name)) = binding.and_then(|node| Some((node, reader.name(node)?))) {
        bind(reader, node, name, Binding::Assets);
    }
    let assets = Assets {
        html: word(reader, html, &["auto-trailing-slash", "force-trailing-slash", "drop-trailing-slash", "none"]),
        not_found: word(reader, not_found, &["single-page-application", "404-page", "none"]),
        base: base.map(|node| base_path(reader, node)).unwrap_or_default(),
        first: first.map(|node| who_is_first(reader, node)).unwrap_or_default(),
        ..Assets::default()
    };
    let folder = reader.required(node, "directory").and_then(|node| file(reader, node));
    reader.config.assets = folder.map(|folder| (folder, assets));
}

fn word<T: DeserializeOwned + Default>(reader: &mut Reader, node: Option<&Node>, words: &[&str]) -> T {
    let word = node.and_then(|node| reader.choice(node, words));
    word.map(|word| serde_json::from_value(word.into()).expect("each word is a variant")).unwrap_or_default()
}

fn base_path(reader: &mut Reader, node: &Node) -> String {
    let text = reader.text(node).unwrap_or_default();
    if text.starts_with("//") || text.contains(['\\', '?', '#', '%', ':']) || text.split('/').any(|part| part == "..") {
        reader.refuse(node, "must be a plain path, as in /docs");
    }
    text.split('/').filter(|part| !["", "."].contains(part)).flat_map(|part| ["/", part]).collect()
}

fn who_is_first(reader: &mut Reader, node: &Node) -> First {
    if !matches!(node.value, Value::List(_)) {
        return if reader.flag(node) == Some(true) { First::Script } else { First::Files };
    }
    let patterns = reader.texts(node);
    if let Some(bad) = patterns.iter().find(|pattern| !pattern.starts_with('/') && !pattern.starts_with("!/")) {
        reader.refuse(node, format_args!("has {}, which must start with / or !/", quote(bad)));
    } else if patterns.len() > MOST_PATTERNS || patterns.iter().all(|pattern| pattern.starts_with('!')) {
        reader.refuse(node, format_args!("must have from 1 to {MOST_PATTERNS} patterns, and one with no `!`"));
    }
    First::ScriptFor(patterns)
}
