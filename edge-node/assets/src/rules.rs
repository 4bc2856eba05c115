//! The patterns of `_redirects`, `_headers` and `run_worker_first`.

use std::collections::{HashMap, HashSet};

use edgelab_bundle::assets::{Assets, First, HeaderRule, Piece, Redirect, is_dynamic, pieces};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri};
use regex_lite::{Captures, Regex, escape};

const SCHEME: &str = "https://";

pub struct Rules {
    /// The redirects that come before the first with a pattern, by their paths.
    exact: HashMap<String, Redirect>,
    redirects: Vec<(Regex, Redirect)>,
    headers: Vec<(Regex, HeaderRule)>,
    /// With whether a match is for the script. The exceptions come first.
    routes: Vec<(Regex, bool)>,
}

impl Rules {
    pub fn new(assets: &Assets) -> Self {
        let exact = assets.redirects.iter().take_while(|rule| !is_dynamic(&rule.from));
        let exact: HashMap<_, _> = exact.map(|rule| (rule.from.clone(), rule.clone())).collect();
        let dynamic = assets.redirects.iter().skip(exact.len());
        let patterns = if let First::ScriptFor(patterns) = &assets.first { &patterns[..] } else { &[] };
        let route = |pattern: &String| {
            let parts: Vec<_> = pattern.trim_start_matches('!').split('*').map(escape).collect();
            Some((Regex::new(&format!("^{}$", parts.join(".*"))).ok()?, !pattern.starts_with('!')))
        };
        let mut routes: Vec<_> = patterns.iter().filter_map(route).collect();
        routes.sort_by_key(|&(_, is_for_script)| is_for_script);
        Self {
            redirects: dynamic.filter_map(|rule| Some((compile(&rule.from)?, rule.clone()))).collect(),
            headers: assets.headers.iter().filter_map(|rule| Some((compile(&rule.pattern)?, rule.clone()))).collect(),
            exact,
            routes,
        }
    }

    pub fn is_for_script(&self, path: &str) -> Option<bool> {
        self.routes.iter().find(|(pattern, _)| pattern.is_match(path)).map(|&(_, is_for_script)| is_for_script)
    }

    pub fn redirect(&self, path: &str) -> Option<(StatusCode, String)> {
        let (rule, target) = match self.exact.get(path) {
            Some(rule) => (rule, rule.to.clone()),
            None => {
                self.redirects.iter().find_map(|(from, rule)| Some((rule, fill(&rule.to, &from.captures(path)?))))?
            }
        };
        let status = StatusCode::from_u16(rule.status).ok()?;
        if rule.to.starts_with(SCHEME) {
            return Some((status, target));
        }
        // What a client put in the path must not make the target another host's.
        let (path, rest) = target.split_at(target.find(['?', '#']).unwrap_or(target.len()));
        Some((status, merge_slashes(path, &['/', '\\']) + rest))
    }

    /// The first rule that names a header replaces it, and later ones add to it.
    pub fn add_headers(&self, url: &Uri, headers: &mut HeaderMap) {
        let with_host = format!("{SCHEME}{}{}", url.host().unwrap_or_default(), url.path());
        let mut replaced = HashSet::new();
        for (pattern, rule) in &self.headers {
            let subject = if rule.pattern.starts_with(SCHEME) { &with_host } else { url.path() };
            let Some(found) = pattern.captures(subject) else { continue };
            rule.unset.iter().for_each(|name| _ = headers.remove(name));
            for (name, value) in &rule.set {
                if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(fill(value, &found)))
                {
                    if replaced.insert(name.clone()) {
                        headers.remove(&name);
                    }
                    headers.append(name, value);
                }
            }
        }
    }
}

/// A placeholder stands for one label of the host, or for one part of the path.
fn compile(pattern: &str) -> Option<Regex> {
    let (mut regex, mut slashes) = (String::from("^"), 0);
    for piece in pieces(pattern) {
        regex += &match piece {
            Piece::Text(text) => {
                slashes += text.matches('/').count();
                escape(text)
            }
            Piece::Splat => "(?<splat>.*)".to_owned(),
            Piece::Placeholder(name) if pattern.starts_with(SCHEME) && slashes == 2 => format!("(?<{name}>[^/.]+)"),
            Piece::Placeholder(name) => format!("(?<{name}>[^/]+)"),
        };
    }
    Regex::new(&(regex + "$")).ok()
}

fn fill(template: &str, found: &Captures) -> String {
    let filled = pieces(template).map(|piece| match piece {
        Piece::Text(text) => text.to_owned(),
        Piece::Splat => "*".to_owned(),
        Piece::Placeholder(name) => {
            found.name(name).map_or_else(|| format!(":{name}"), |part| part.as_str().to_owned())
        }
    });
    filled.collect()
}

/// Makes one `/` of each run of `slashes`.
pub fn merge_slashes(path: &str, slashes: &[char]) -> String {
    let mut characters: Vec<char> = path.chars().map(|c| if slashes.contains(&c) { '/' } else { c }).collect();
    characters.dedup_by(|a, b| (*a, *b) == ('/', '/'));
    characters.into_iter().collect()
}
