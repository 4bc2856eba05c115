//! Reading a config: the settings that hold in the environment that `--env` picks.

use std::path::{Path, PathBuf};

use edgelab_base::suggest::did_you_mean;
use edgelab_topology::yaml::quote;

use super::reader::Reader;
use super::settings::{self, SETTINGS, Scope};
use super::tree::{Node, Value};
use super::{Config, compatibility};
use crate::{Error, Options, Watched, files};

pub fn read(file: &Path, options: &Options) -> Result<Config, Error> {
    let source = files::read_text(file)?;
    let top = Node::parse(&source)?;
    let mut reader = Reader::new(&source, options);
    let environment = environment(&mut reader, &top, source.name())?;

    for node in reader.table(&top) {
        if environment.is_none_or(|environment| inherits(&mut reader, environment, node)) {
            settings::apply(&mut reader, node);
        }
    }
    for node in environment.map(|environment| reader.table(environment)).unwrap_or_default() {
        if scope_of(node) == Scope::TopLevel {
            reader.warn(node, "is ignored: it belongs at the top level");
        } else {
            settings::apply(&mut reader, node);
        }
    }
    let date = environment.into_iter().chain([&top]).find_map(|table| table.get("compatibility_date"));
    if let Some(date) = date {
        compatibility::check_date(&mut reader, date);
    }
    reader.finish()
}

/// The config's `main`, whatever its other settings are.
pub fn main_of(file: &Path, options: &Options) -> Result<Option<PathBuf>, Error> {
    let top = Node::parse(&files::read_text(file)?)?;
    let of_environment = options.env.as_deref().and_then(|name| top.get("env")?.get(name)?.get("main"));
    Ok(of_environment.or(top.get("main")).and_then(|main| main.to_json().as_str().map(PathBuf::from)))
}

/// The config that a framework's build has made of the one in `folder`, if any.
pub fn built_config(folder: &Path, options: &Options, watched: &mut Watched) -> Result<Option<PathBuf>, Error> {
    let (pointers, pointer) = (folder.join(".wrangler/deploy"), folder.join(".wrangler/deploy/config.json"));
    watched.add(&pointer);
    if !pointer.exists() {
        return Ok(None);
    }
    let text_of = |file: &Path, key| {
        let top = Node::parse(&files::read_text(file)?)?;
        Ok::<_, Error>(top.get(key).and_then(|node| node.to_json().as_str().map(str::to_owned)))
    };
    let refuse = |why: String| Error::BadInput(format!("{}: {why}", files::shown(&pointer)));
    let file = pointers.join(text_of(&pointer, "configPath")?.ok_or_else(|| refuse("it has no `configPath`".into()))?);
    watched.add(&file);
    let missing = |cause| refuse(format!("{}; build the project again", files::cannot_read(&file, cause)));
    let file = std::fs::canonicalize(&file).map_err(missing)?;
    match &options.env {
        Some(wanted) if text_of(&file, "targetEnvironment")?.as_ref() != Some(wanted) => {
            Err(refuse(format!("the build is not for {}: set CLOUDFLARE_ENV and build again", quote(wanted))))
        }
        _ => Ok(Some(file)),
    }
}

/// The table that `--env` picks.
fn environment<'n>(reader: &mut Reader, top: &'n Node, file: &str) -> Result<Option<&'n Node>, Error> {
    let Some(name) = &reader.options.env else { return Ok(None) };
    let all = top.get("env").map(|all| reader.table(all)).unwrap_or_default();
    let found = all.iter().find(|environment| environment.key == *name);
    // With no environments at all, the name still picks a file of secrets.
    if found.is_none() && !all.is_empty() {
        let names = || all.iter().map(|environment| &*environment.key);
        let (listed, hint) = (names().map(quote).collect::<Vec<_>>().join(", "), did_you_mean(name, names()));
        return Err(Error::BadInput(format!("{file} has no environment {}, only {listed}{hint}", quote(name))));
    }
    Ok(found)
}

/// Whether a top-level setting holds in `environment`.
fn inherits(reader: &mut Reader, environment: &Node, node: &Node) -> bool {
    let sets =
        |key: &str| environment.get(key).is_some_and(|own| !matches!(&own.value, Value::Scalar(v) if v.is_null()));
    match scope_of(node) {
        Scope::TopLevel => true,
        Scope::Inherited if ["route", "routes"].contains(&&*node.key) => !sets("route") && !sets("routes"),
        Scope::Inherited => !sets(&node.key),
        Scope::NotInherited => {
            if !sets(&node.key) && !node.is_empty() {
                reader.warn(node, format_args!("is not inherited: repeat it under {}", quote(&environment.path)));
            }
            false
        }
    }
}

fn scope_of(node: &Node) -> Scope {
    SETTINGS.iter().find(|(keys, ..)| keys.contains(&&*node.key)).map_or(Scope::Inherited, |(_, scope, _)| *scope)
}
