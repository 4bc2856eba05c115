//! The `workers` key, and the `deploy` of a step.

use std::sync::Arc;

use edgelab_base::SERVICE_DOMAIN;
use edgelab_base::suggest::did_you_mean;
use edgelab_bundle::{Binding, Bundle, Router};
use edgelab_probe::Url;
use edgelab_topology::Plan;

use edgelab_topology::yaml::Value;

use super::named::{Named, WorkerSource};
use super::reader::optional;
use crate::Action;

const KEYS: [&str; 5] = ["path", "name", "env", "vars", "secrets_file"];
const STEP_KEYS: [&str; 6] = ["path", "name", "env", "vars", "secrets_file", "canary"];

impl Named<'_> {
    /// A step's Worker, which may name a PoP as its `canary`.
    pub(super) fn deployment(&mut self, value: Value, plan: Option<&Plan>) -> Option<Action> {
        let bundle = self.worker(value, &STEP_KEYS)?;
        let entries = if value.is_map() { value.entries() } else { Vec::new() };
        let Some(&(_, pop)) = entries.iter().find(|(key, _)| key.is("canary")) else {
            return Some(Action::Deploy { bundle, canary: None });
        };
        let pops = plan?.pops.iter().map(|pop| &pop.name);
        let found = pops.clone().find(|name| pop.is(name)).or_else(|| pop.unknown("PoP", pops.map(|name| &**name)))?;
        Some(Action::Deploy { bundle, canary: Some(found.clone()) })
    }

    /// A path alone, or a map with one.
    fn worker(&mut self, value: Value, keys: &'static [&'static str]) -> Option<Arc<Bundle>> {
        let (path, name, env, secrets_file, vars) = if value.is_map() {
            let map = value.map(keys)?;
            let (name, env) = (optional(map, "name", Value::name), optional(map, "env", Value::text));
            let secrets_file = optional(map, "secrets_file", Value::text);
            (map.require("path")?, name?, env?, secrets_file?, map.get("vars").map(Value::entries).unwrap_or_default())
        } else {
            (value, None, None, None, Vec::new())
        };
        let source = WorkerSource {
            path: path.text()?.into(),
            name,
            env: env.map(String::from),
            secrets_file: secrets_file.map(String::from),
        };
        let mut bundle = (self.build_worker)(&source).map_err(|error| path.error(format_args!("{error:#}"))).ok()?;
        for (name, value) in vars {
            let (name, value) = (name.text()?.to_owned(), value.text()?.into());
            Arc::make_mut(&mut bundle).bindings.insert(name, Binding::Var { value });
        }
        Some(bundle)
    }

    pub(super) fn workers(&mut self, list: Value) -> Option<Vec<Arc<Bundle>>> {
        let mut names = Vec::new();
        list.list_of(|value| {
            let bundle = self.worker(value, &KEYS)?;
            if names.contains(&bundle.name) {
                return value.reject(format_args!("two Workers are called `{}`; give each a `name`", bundle.name));
            }
            names.push(bundle.name.clone());
            Some(bundle)
        })
    }
}

/// Why no version of a variant's Workers would answer `url`. One that deploys none may be probing for a 404.
pub(super) fn unserved(url: &Url, workers: &[Arc<Bundle>]) -> Option<String> {
    let (host, target) = (url.host().to_ascii_lowercase(), url.target());
    let name = host.strip_suffix(SERVICE_DOMAIN)?.strip_suffix('.')?;
    let serves = |bundle: &Arc<Bundle>| {
        let mut router = Router::default();
        router.insert(bundle, ());
        router.find(&host, target).is_some()
    };
    let is_built_in = name == "hello" || target.starts_with("/cdn-cgi/");
    (!workers.is_empty() && !is_built_in && !workers.iter().any(serves)).then(|| {
        let hint = did_you_mean(name, workers.iter().map(|bundle| &*bundle.name));
        format!("no Worker in `workers` or `steps` serves {host}{target}{hint}")
    })
}
