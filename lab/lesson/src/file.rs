//! Reading `lesson.yaml`.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use edgelab_topology::yaml::{self, Map, Value};
use edgelab_topology::{Plan, Source};

use crate::changes::Allowed;
use crate::command::{Command, Program};
use crate::condition::Condition;
use crate::{Check, Lesson, Run, Test};

const VERSION: u32 = 1;
const KEYS: &[&str] =
    &["version", "title", "minutes", "topology", "settings", "files", "packages", "virtual", "setup", "checks"];
const CHECK_KEYS: &[&str] = &["what", "run", "expect", "hint", "within", "before", "after", "may_change"];
const MAX_WITHIN: Duration = Duration::from_secs(60);

/// What the names in a lesson's file refer to.
pub struct Environment<'a> {
    pub folder: &'a Path,
    pub find_topology: &'a dyn Fn(&str) -> Result<Source>,
    /// Fails unless `edgelab` takes these arguments.
    pub vet_arguments: &'a dyn Fn(&[String]) -> Result<()>,
}

/// Reads and checks a lesson. The error lists every error in it and in its topology.
pub fn read(source: &Source, env: &Environment) -> Result<Lesson> {
    let mut topology_errors = None;
    let lesson = yaml::read(source, |root| {
        let file = root.map(KEYS)?;
        let version = file.version(VERSION);
        let title = prose(file, "title");
        let minutes = file.require("minutes").and_then(|value| value.integer(1..=600));
        let topology = file.require("topology");
        let plan = topology.and_then(|value| {
            let source = (env.find_topology)(value.text()?).map_err(|error| value.error(format_args!("{error:#}")));
            edgelab_model::load_with(&source.ok()?, file.get("settings").as_slice()).unwrap_or_else(|theirs| {
                topology_errors = Some(theirs);
                value.reject("this topology has errors")
            })
        });
        let files = file.list_of("files", |value| env.path(value, value.text()?));
        let packages = file.get("packages").map_or(Some(false), Value::boolean);
        let is_virtual = file.get("virtual").map_or(Some(false), |value| match value.boolean()? {
            true if plan.iter().flat_map(|plan| &plan.nodes).any(|node| node.bird.is_some()) => {
                value.reject("a virtual lab runs no BIRD, so its topology can have no `bird` file")
            }
            is_virtual => Some(is_virtual),
        });
        let setup = file.list_of("setup", |value| env.command(value));
        let checks =
            file.require("checks").and_then(|value| match value.list_of(|check| env.check(check, plan.as_ref()))? {
                checks if checks.is_empty() => value.reject("a lesson needs at least one check"),
                checks => Some(checks),
            });
        version?;
        Some(Lesson {
            title: title?,
            minutes: minutes?,
            topology: topology?.text()?.to_owned(),
            plan: plan?,
            files: files?,
            packages: packages?,
            is_virtual: is_virtual?,
            setup: setup?,
            checks: checks?,
        })
    });
    lesson.map_err(|errors| match topology_errors {
        Some(theirs) => anyhow!("{errors}\n\n{theirs}"),
        None => errors.into(),
    })
}

fn prose(map: Map, key: &str) -> Option<String> {
    map.require(key)?.convert("some text", |text| (!text.is_empty()).then(|| text.to_owned()))
}

impl Environment<'_> {
    fn check(&self, value: Value, plan: Option<&Plan>) -> Option<Check> {
        let map = value.map(CHECK_KEYS)?;
        let (what, hint) = (prose(map, "what"), prose(map, "hint"));
        let test = match map.get("may_change") {
            Some(allowed) => {
                for key in ["run", "expect", "within", "before", "after"] {
                    map.get(key).inspect(|it| it.error(format_args!("a check with `may_change` takes no `{key}`")));
                }
                Allowed::read(allowed, plan?).map(Test::MayChange)
            }
            None => self.run(map).map(Test::Run),
        };
        Some(Check { what: what?, hint: hint?, test: test? })
    }

    fn run(&self, map: Map) -> Option<Run> {
        let command = map.require("run").and_then(|value| self.command(value));
        let [before, after] = ["before", "after"].map(|key| map.list_of(key, |value| self.command(value)));
        let expect = map.list_of("expect", Condition::read);
        let entries = map.value().entries();
        if let Some((key, _)) = entries.iter().find(|(key, list)| key.is("expect") && list.list().is_empty()) {
            key.error("`expect` needs a condition; without the key, only the command's exit status is checked");
        }
        let within =
            map.get("within").map_or(Some(Duration::ZERO), |value| value.duration_in(Duration::ZERO..=MAX_WITHIN));
        Some(Run { before: before?, command: command?, expect: expect?, within: within?, after: after? })
    }

    fn command(&self, value: Value) -> Option<Command> {
        let line = value.text()?.trim();
        let mut words = shlex::split(line).or_else(|| value.reject("a quote in this command is not closed"))?;
        let first = words.first().or_else(|| value.expected("a command"))?;
        let program = match Path::new(first).extension().and_then(|extension| extension.to_str()) {
            Some("sh") => Program::Bash(self.path(value, &words.remove(0))?),
            Some("js" | "mjs") => Program::Node(self.path(value, &words.remove(0))?),
            _ => {
                if first == "edgelab" {
                    words.remove(0);
                }
                (self.vet_arguments)(&words).map_err(|error| value.error(error)).ok()?;
                Program::Edgelab
            }
        };
        Some(Command { line: line.to_owned(), program, arguments: words })
    }

    /// A path that `value` holds, to something in the lesson's folder.
    fn path(&self, value: Value, text: &str) -> Option<PathBuf> {
        let path: PathBuf = Path::new(text).components().filter(|part| *part != Component::CurDir).collect();
        if path.as_os_str().is_empty() || path.components().any(|part| !matches!(part, Component::Normal(_))) {
            return value.reject(format_args!("{} is not a path inside the lesson's folder", yaml::quote(text)));
        }
        match self.folder.join(&path).metadata() {
            Ok(_) => Some(path),
            Err(error) => {
                value.reject(format_args!("cannot find {} in the lesson's folder: {error}", yaml::quote(text)))
            }
        }
    }
}
