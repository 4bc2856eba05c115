//! A Worker's event as a line of output, for `tail` and `dev`.

use std::io::{self, Write};

use edgelab_bundle::tail::{Level, What, describe_request};
use serde::Serialize;

/// Prints `value` as one line of JSON, or else the text, if there is any.
pub fn print(json: bool, value: &impl Serialize, text: impl FnOnce() -> String) -> io::Result<()> {
    let line = if json { harmless(&serde_json::to_string(value)?) } else { harmless(&text()) };
    if line.is_empty() { Ok(()) } else { writeln!(io::stdout(), "{line}") }
}

/// Every line of a message has the label, so that none can pass for another event.
pub fn describe(label: &str, what: &What) -> String {
    let (kind, message) = match what {
        What::Request { method, url, status, ms } => {
            return describe_request(label, method, url, *status, *ms).to_string();
        }
        What::Log { level: Level::Debug, message } => ("debug", message.clone()),
        What::Log { level: Level::Log, message } => ("log", message.clone()),
        What::Log { level: Level::Warn, message } => ("warn", message.clone()),
        What::Log { level: Level::Error, message } => ("error", message.clone()),
        What::Exception { message } => ("exception", message.clone()),
        What::Placement { from, to, reason } => ("placement", format!("from {from} to {to}: {reason}")),
        What::Missed { events } => ("missed", format!("{events} events came faster than they were read")),
    };
    let kinds = std::iter::once(kind).chain(std::iter::repeat(""));
    let lines = kinds.zip(message.trim_end_matches('\n').split('\n'));
    lines.map(|(kind, line)| format!("{label}  {kind:<9}  {line}")).collect::<Vec<_>>().join("\n")
}

/// Escapes, as JSON would, whatever could drive a terminal or reorder its text.
pub fn harmless(text: &str) -> String {
    if text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~' | b'\n')) {
        return text.to_owned();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || c.is_control() && c != '\n' && c != '\t' {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}
