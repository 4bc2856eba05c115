//! Secrets, from `.dev.vars` or `.env`.
//!
//! They are read as wrangler's `dotenv` reads them. The Rust crates for such files follow the shell instead:
//! they expand the `$` in a password, and refuse a space.

use std::collections::BTreeMap;
use std::path::PathBuf;

use edgelab_bundle::Binding;
use edgelab_topology::Source;

use crate::files::{place, read_text};
use crate::locate::Project;
use crate::{Error, Watched};

/// Binds each secret, in place of any var of its name.
pub fn add(project: &mut Project, env: Option<&str>, watched: &mut Watched) -> Result<(), Error> {
    let mut present = |names: Vec<Option<String>>| -> Vec<PathBuf> {
        let paths = names.into_iter().flatten().map(|name| project.root.join(name));
        paths.inspect(|path| watched.add(path)).filter(|path| path.is_file()).collect()
    };
    let of_env = |before: &str, after: &str| env.map(|env| format!("{before}.{env}{after}"));
    let mut files = present(vec![of_env(".dev.vars", ""), Some(".dev.vars".into())]);
    files.truncate(1);
    // Beside a lone script, a `.env` is more likely another program's.
    let from_dot_env = files.is_empty() && project.config.is_from_a_file;
    if from_dot_env {
        files =
            present(vec![Some(".env".into()), Some(".env.local".into()), of_env(".env", ""), of_env(".env", ".local")]);
    }

    let config = &mut project.config;
    let mut secrets = BTreeMap::new();
    for file in files {
        let source = read_text(&file)?;
        for (offset, name, value) in parse(&source)? {
            let place = place(&source, offset);
            if from_dot_env && value.contains("${") {
                config.warnings.push(format!("{place}: `${{...}}` in `{name}` is not expanded"));
            }
            secrets.insert(name.to_owned(), (place, value));
        }
    }
    if let Some((place, required)) = &config.required_secrets {
        secrets.retain(|name, _| required.contains(name) || config.bindings.contains_key(name));
        for name in required.iter().filter(|name| !secrets.contains_key(*name)) {
            config.warnings.push(format!("{place}: the secret `{name}` is required, and is not in .dev.vars"));
        }
    }
    for (name, (place, value)) in secrets {
        if !matches!(config.bindings.insert(name.clone(), Binding::Secret { value }), None | Some(Binding::Var { .. }))
        {
            return Err(Error::BadInput(format!("{place}: `{name}` is already the name of a binding")));
        }
    }
    Ok(())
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
