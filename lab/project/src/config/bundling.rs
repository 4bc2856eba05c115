//! The settings that say how a script is made.

use std::collections::BTreeMap;
use std::path::PathBuf;

use edgelab_bundle::ModuleKind;
use edgelab_topology::yaml::quote;

use super::NamedFile;
use super::reader::Reader;
use super::tree::{Node, Value};
use crate::build_command::BuildCommand;
use crate::rules::{Rule, glob};

pub fn file(reader: &mut Reader, node: &Node) -> Option<NamedFile> {
    Some(NamedFile { path: reader.text(node)?.into(), place: reader.place(node) })
}

pub fn main(reader: &mut Reader, node: &Node) {
    reader.config.main = file(reader, node);
    if reader.config.main.as_ref().is_some_and(|main| main.path.extension().is_some_and(|end| end == "py")) {
        reader.refuse(node, "is not supported: edgelab runs no Python");
    }
}

pub fn tsconfig(reader: &mut Reader, node: &Node) {
    reader.config.bundling.tsconfig = file(reader, node);
}

pub fn define(reader: &mut Reader, node: &Node) {
    reader.config.bundling.define = replacements(reader, node);
}

pub fn alias(reader: &mut Reader, node: &Node) {
    reader.config.bundling.alias = replacements(reader, node);
}

fn replacements(reader: &mut Reader, node: &Node) -> BTreeMap<String, String> {
    reader.table(node).iter().filter_map(|entry| Some((entry.key.clone(), reader.text(entry)?.to_owned()))).collect()
}

pub fn build(reader: &mut Reader, node: &Node) {
    let [command, cwd, watch_dir] = reader.fields(node, ["command", "cwd", "watch_dir"]);
    let cwd = cwd.and_then(|cwd| reader.text(cwd)).unwrap_or(".").into();
    let watch_dirs = match watch_dir {
        Some(list @ Node { value: Value::List(_), .. }) => reader.texts(list).into_iter().map(PathBuf::from).collect(),
        one => vec![one.and_then(|folder| reader.text(folder)).unwrap_or("src").into()],
    };
    if let Some(node) = command
        && let Some(command) = reader.text(node).filter(|command| !command.trim().is_empty())
    {
        reader.config.build =
            Some(BuildCommand { command: command.into(), place: reader.place(node), cwd, watch_dirs });
    }
}

pub fn rules(reader: &mut Reader, node: &Node) {
    reader.config.bundling.rules = reader.list(node).iter().filter_map(|item| rule(reader, item)).collect();
}

fn rule(reader: &mut Reader, node: &Node) -> Option<Rule> {
    let [_, _, fallthrough] = reader.fields(node, ["type", "globs", "fallthrough"]);
    let fallthrough = fallthrough.and_then(|flag| reader.flag(flag)).unwrap_or(false);
    let (kind, list) = (reader.required(node, "type")?, reader.required(node, "globs")?);
    let kind = match reader.text(kind)? {
        "CompiledWasm" => ModuleKind::Wasm,
        "Text" => ModuleKind::Text,
        "Data" => ModuleKind::Data,
        "ESModule" => ModuleKind::EsModule,
        "CommonJS" => {
            reader.config.bundling.has_common_js = true;
            return None;
        }
        _ => {
            reader.refuse(kind, "must be CompiledWasm, Text, Data, ESModule or CommonJS");
            return None;
        }
    };
    let mut globs = Vec::new();
    for text in reader.texts(list) {
        match glob(&text) {
            Ok(glob) => globs.push(glob),
            Err(error) => reader.refuse(list, format_args!("has the bad pattern {}: {}", quote(&text), error.msg)),
        }
    }
    Some(Rule { kind, globs, fallthrough })
}
