//! The files `_redirects` and `_headers`. As on Cloudflare, a line that is wrong is passed over with a warning.

use std::collections::HashSet;

use edgelab_bundle::assets::{HeaderRule, Html, Piece, Redirect, is_dynamic, pieces};
use edgelab_topology::Source;
use http::{HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::Error;

/// Cloudflare's limits.
const MOST_EXACT_REDIRECTS: usize = 2000;
const MOST_PATTERNS: usize = 100;
const LONGEST_LINE: usize = 2000;

const SCHEME: &str = "https://";
/// What a browser escapes in a path.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'{').add(b'}');

/// Gives `take` each line that says something.
fn each_line(source: &Source, warnings: &mut Vec<String>, mut take: impl FnMut(&str) -> Result<(), &'static str>) {
    for (line, number) in source.text().lines().map(str::trim).zip(1..) {
        let taken = match line {
            _ if line.is_empty() || line.starts_with('#') => Ok(()),
            _ if line.chars().count() > LONGEST_LINE => Err("it has over 2,000 characters"),
            _ => take(line),
        };
        warnings.extend(taken.err().map(|why| format!("{}:{number}: this line is ignored: {why}", source.name())));
    }
}

fn at_most(source: &Source, count: usize, limit: usize, what: &str) -> Result<(), Error> {
    if count > limit {
        return Err(Error::BadInput(format!("{} has {count} {what}, and the limit is {limit}", source.name())));
    }
    Ok(())
}

pub fn redirects(source: &Source, html: Html, warnings: &mut Vec<String>) -> Result<Vec<Redirect>, Error> {
    let (mut rules, mut seen) = (Vec::new(), HashSet::new());
    each_line(source, warnings, |line| {
        let rule = redirect(line, html)?;
        seen.insert(rule.from.clone()).then(|| rules.push(rule)).ok_or("an earlier line has the same path")
    });
    let exact = rules.iter().take_while(|rule| !is_dynamic(&rule.from)).count();
    at_most(source, exact, MOST_EXACT_REDIRECTS, "redirects with no pattern")?;
    at_most(source, rules.len() - exact, MOST_PATTERNS, "redirects from its first pattern on")?;
    Ok(rules)
}

fn redirect(line: &str, html: Html) -> Result<Redirect, &'static str> {
    let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
    let (from, to, status) = match words[..] {
        [from, to] => (from, to, "302"),
        [from, to, status] => (from, to, status),
        _ => return Err("write it as FROM TO, and perhaps a status"),
    };
    if from.starts_with(SCHEME) {
        return Err("a redirect is from a path, with no host");
    }
    let from = pattern(&format!("/{}", from.strip_prefix('/').unwrap_or(from)))?;
    let status = status.parse().ok().filter(|status| [200, 301, 302, 303, 307, 308].contains(status));
    let (to, status) = (address(to)?, status.ok_or("the status must be 200, 301, 302, 303, 307 or 308")?);
    let is_local = to.starts_with('/');
    let comes_back = from.ends_with("/*") || from.ends_with('/') && html != Html::None;
    if is_local && comes_back && (to.ends_with("/index") || to.ends_with(INDEX)) {
        return Err("its target leads back to it");
    } else if status == 200 && !is_local {
        return Err("with the status 200, the target must be a path");
    }
    Ok(Redirect { from, to, status })
}

const INDEX: &str = "/index.html";

/// A path, or a URL, as a request would spell it.
fn address(text: &str) -> Result<String, &'static str> {
    let slash = match text.strip_prefix(SCHEME) {
        Some(rest) if !rest.contains('/') => "/",
        None if !text.starts_with('/') => return Err("an address starts with / or with https://"),
        _ => "",
    };
    Ok(format!("{}{slash}", utf8_percent_encode(text, ESCAPED)))
}

fn pattern(text: &str) -> Result<String, &'static str> {
    let pattern = address(text.split(['?', '#']).next().unwrap_or_default())?;
    let mut names = HashSet::new();
    let is_sound = pieces(&pattern).all(|piece| match piece {
        Piece::Text(_) => true,
        Piece::Splat => names.insert("splat"),
        Piece::Placeholder(name) => names.insert(name),
    });
    if is_sound { Ok(pattern.clone()) } else { Err("a pattern can have one `*`, and each placeholder once") }
}

pub fn headers(source: &Source, warnings: &mut Vec<String>) -> Result<Vec<HeaderRule>, Error> {
    // `None` stands for a path that is wrong, whose headers must not go to the one before it.
    let mut rules: Vec<Option<HeaderRule>> = Vec::new();
    each_line(source, warnings, |line| {
        if line.starts_with('/') || line.split_whitespace().next().is_some_and(|word| word.contains("://")) {
            let pattern = pattern(line);
            rules.push(pattern.clone().ok().map(|pattern| HeaderRule { pattern, ..HeaderRule::default() }));
            return pattern.map(drop);
        }
        header(line, rules.last_mut().and_then(Option::as_mut).ok_or("no path comes before it")?)
    });
    let rules: Vec<_> = rules.into_iter().flatten().collect();
    at_most(source, rules.len(), MOST_PATTERNS, "paths")?;
    Ok(rules)
}

fn header(line: &str, rule: &mut HeaderRule) -> Result<(), &'static str> {
    let name = |text: &str| HeaderName::try_from(text.trim()).map_err(|_| "that cannot be a header's name");
    if let Some(unset) = line.strip_prefix("! ") {
        rule.unset.push(name(unset)?.to_string());
        return Ok(());
    }
    let (written, value) = line.split_once(':').ok_or("write a header as NAME: VALUE")?;
    let (name, value) = (name(written)?.to_string(), value.trim());
    if value.is_empty() || HeaderValue::try_from(value).is_err() {
        return Err("that cannot be a header's value");
    } else if ["content-length", "transfer-encoding"].contains(&&*name) {
        return Err("that header is the server's to set");
    }
    match rule.set.iter_mut().find(|(other, _)| *other == name && name != "set-cookie") {
        Some((_, earlier)) => *earlier += &format!(", {value}"),
        None => rule.set.push((name, value.to_owned())),
    }
    Ok(())
}
