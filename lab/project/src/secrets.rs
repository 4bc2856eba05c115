//! Secrets from files: `.dev.vars` or `.env` under `dev`, and the file that `--secrets-file` names.
//!
//! Lines are read as wrangler's `dotenv` reads them. The Rust crates for such files follow the shell instead:
//! they expand the `$` in a password, and refuse a space.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use edgelab_bundle::Binding;
use edgelab_topology::Source;
use edgelab_topology::yaml::quote;
use serde_json::Value;

use crate::config::Config;
use crate::files::{place, read_text, shown};
use crate::locate::Project;
use crate::{Error, Options, Watched};

/// By name, the `FILE:LINE` and the value of each secret.
type Found = BTreeMap<String, (String, String)>;

/// Binds each secret, in place of any var of its name. Returns a file of `dev`'s that was left unread.
pub fn add(project: &mut Project, options: &Options, watched: &mut Watched) -> Result<Option<String>, Error> {
    let files = dev_files(project, options.env.as_deref(), watched);
    let config = &mut project.config;
    let secrets = match &options.secrets_file {
        Some(file) => of_secrets_file(file)?,
        None if options.dev => of_dev_files(&files, config)?,
        None => return Ok(files.first().map(|file| shown(file))),
    };
    for (name, (place, value)) in secrets {
        if !matches!(config.bindings.insert(name.clone(), Binding::Secret { value }), None | Some(Binding::Var { .. }))
        {
            return Err(Error::BadInput(format!("{place}: `{name}` is already the name of a binding")));
        }
    }
    Ok(None)
}

/// The files that `dev` reads. Each overrides those before it.
fn dev_files(project: &Project, env: Option<&str>, watched: &mut Watched) -> Vec<PathBuf> {
    let mut present = |names: Vec<Option<String>>| -> Vec<PathBuf> {
        let paths = names.into_iter().flatten().map(|name| project.home.join(name));
        paths.inspect(|path| watched.add(path)).filter(|path| path.is_file()).collect()
    };
    let of_env = |before: &str, after: &str| env.map(|env| format!("{before}.{env}{after}"));
    let mut files = present(vec![of_env(".dev.vars", ""), Some(".dev.vars".into())]);
    files.truncate(1);
    // Beside a lone script, a `.env` is more likely another program's.
    if !files.is_empty() || !project.config.is_from_a_file {
        return files;
    }
    present(vec![Some(".env".into()), Some(".env.local".into()), of_env(".env", ""), of_env(".env", ".local")])
}

fn of_dev_files(files: &[PathBuf], config: &mut Config) -> Result<Found, Error> {
    let mut secrets = Found::new();
    for file in files {
        let (source, is_dot_env) =
            (read_text(file)?, file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env")));
        for (offset, name, value) in parse(&source)? {
            let place = place(&source, offset);
            let unknown = || Error::BadInput(format!("{place}: write a variable as ${{NAME}} or ${{NAME:-default}}"));
            let value = if is_dot_env { expand(&value, &secrets).ok_or_else(unknown)? } else { value };
            secrets.insert(name.to_owned(), (place, value));
        }
    }
    if let Some((place, required)) = &config.required_secrets {
        secrets.retain(|name, _| required.contains(name) || config.bindings.contains_key(name));
        for name in required.iter().filter(|name| !secrets.contains_key(*name)) {
            config.warnings.push(format!("{place}: the secret `{name}` is required, and is not in .dev.vars"));
        }
    }
    Ok(secrets)
}

fn of_secrets_file(file: &Path) -> Result<Found, Error> {
    let source = read_text(file)?;
    if source.text().trim_start().starts_with(['{', '[']) {
        return of_json(&source);
    }
    let secrets = of_lines(&source)?;
    if secrets.is_empty() {
        return Err(Error::BadInput(format!("{} holds no secret: write NAME=value on each line", source.name())));
    }
    Ok(secrets)
}

/// As in wrangler, a `null` is passed over. An error never quotes a value.
fn of_json(source: &Source) -> Result<Found, Error> {
    let bad = |why: String| Error::BadInput(format!("{}: {why}", source.name()));
    let Value::Object(object) = serde_json::from_str(source.text()).map_err(|error| bad(error.to_string()))? else {
        return Err(bad(r#"this is not an object, as in {"NAME": "value"}"#.into()));
    };
    let secret = |(name, value): (String, Value)| match value {
        Value::String(value) => Ok((name, (source.name().to_owned(), value))),
        _ => Err(bad(format!("the value of {} must be a string, in quotes", quote(&name)))),
    };
    object.into_iter().filter(|(_, value)| !value.is_null()).map(secret).collect()
}

fn of_lines(source: &Source) -> Result<Found, Error> {
    let secret = |(offset, name, value): (usize, &str, String)| (name.to_owned(), (place(source, offset), value));
    Ok(parse(source)?.into_iter().map(secret).collect())
}

/// Fills in `${NAME}` and `${NAME:-default}`, from the lines before or else from the environment. `None` for any other `${`.
fn expand(value: &str, earlier: &Found) -> Option<String> {
    let mut parts = value.split("${");
    let mut expanded = parts.next()?.to_owned();
    for part in parts {
        let (variable, rest) = part.split_once('}')?;
        let (name, default) = variable.split_once(":-").unwrap_or((variable, ""));
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return None;
        }
        let found = earlier.get(name).map(|(_, value)| value.clone()).or_else(|| std::env::var(name).ok());
        expanded.extend([found.as_deref().filter(|found| !found.is_empty()).unwrap_or(default), rest]);
    }
    Some(expanded)
}

/// The offset, name and value of each secret. An error never quotes the file.
fn parse(source: &Source) -> Result<Vec<(usize, &str, String)>, Error> {
    let is_blank = |c: char| c.is_whitespace() || c == '\u{feff}';
    let (mut secrets, mut rest) = (Vec::new(), source.text());
    loop {
        rest = rest.trim_start_matches(is_blank);
        let offset = source.text().len() - rest.len();
        if rest.is_empty() {
            return Ok(secrets);
        } else if rest.starts_with('#') {
            rest = split_line(rest).1;
            continue;
        }
        let bad = |why| Error::BadInput(format!("{}: {why}", place(source, offset)));
        let (name, after) = name(rest).ok_or_else(|| bad("this line is not NAME=value"))?;
        let (value, after) = value(after).ok_or_else(|| bad("this value's quote is never closed"))?;
        secrets.push((offset, name, value));
        rest = after;
    }
}

/// The name that begins `text`, and what follows its `=` or `: `.
fn name(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix("export ").map_or(text, |rest| rest.trim_start_matches(is_space));
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c))?);
    let rest = rest.trim_start_matches(is_space).strip_prefix('=').or_else(|| rest.strip_prefix(": "))?;
    (!name.is_empty()).then_some((name, rest.trim_start_matches(is_space)))
}

/// The value that begins `text`, and the lines after it. Quotes may hold a `#`, or several lines.
fn value(text: &str) -> Option<(String, &str)> {
    let unescape = |quote, inner: &str| match quote {
        '"' => inner.replace("\\n", "\n").replace("\\r", "\r"),
        _ => inner.to_owned(),
    };
    let (line, next_lines) = split_line(text);
    let bare = line.split('#').next().unwrap_or_default().trim();
    let Some(quote) = text.chars().next().filter(|c| "\"'`".contains(*c)) else {
        return Some((bare.to_owned(), next_lines));
    };
    let inner = &text[1..];
    let mut quotes = inner.match_indices(quote).map(|(at, _)| at);
    let end = quotes.find(|&at| !inner[..at].ends_with('\\'));
    if let Some(end) = end {
        let (trailer, after) = split_line(&inner[end + 1..]);
        if trailer.trim().is_empty() || trailer.trim_start().starts_with('#') {
            return Some((unescape(quote, &inner[..end]), after));
        }
    }
    // Quotes within quotes, as in "{"a":1}", or a path that ends in a backslash.
    match bare[1..].strip_suffix(quote) {
        Some(inner) => Some((unescape(quote, inner), next_lines)),
        None => bare[1..].contains(quote).then(|| (bare.to_owned(), next_lines)),
    }
}

fn is_space(c: char) -> bool {
    c.is_whitespace() && c != '\n'
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}
