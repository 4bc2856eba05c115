//! esbuild's errors and warnings, as the user sees them.

use std::path::Path;

use serde_json::Value;

use super::service::{items, text};
use crate::files::shown;

const MOST_SHOWN: usize = 10;
/// A longer line is minified, and no help.
const LONGEST_EXCERPT: usize = 200;

/// A message with no place of its own is about `main`, or about the settings for it.
pub fn describe(messages: &Value, root: &Path, main: &Path) -> Vec<String> {
    let messages = items(messages);
    let mut described: Vec<String> =
        messages.iter().take(MOST_SHOWN).map(|one| describe_one(one, root, main)).collect();
    if messages.len() > MOST_SHOWN {
        described.push(format!("and {} more", messages.len() - MOST_SHOWN));
    }
    described
}

fn describe_one(message: &Value, root: &Path, main: &Path) -> String {
    let (what, at) = (format!("{}{}", text(&message["text"]), advice(message)), &message["location"]);
    let (Some(line), Some(offset)) = (at["line"].as_u64(), at["column"].as_u64()) else {
        return format!("{}: {what}", shown(main));
    };
    let code = text(&at["lineText"]).lines().next().unwrap_or_default().replace(char::is_control, " ");
    let indent = code.char_indices().take_while(|&(index, _)| (index as u64) < offset).count();
    let head = format!("{}:{line}:{}: {what}", shown(&root.join(text(&at["file"]))), indent + 1);
    if code.len() > LONGEST_EXCERPT { head } else { format!("{head}\n{line:>7} | {code}\n{:>7} | {:indent$}^", "", "") }
}

/// esbuild's own notes speak of its options, which the user cannot set.
fn advice(message: &Value) -> &'static str {
    let what = text(&message["text"]);
    if items(&message["notes"]).iter().any(|note| text(&note["text"]).contains("built into node")) {
        "; Node's modules need \"nodejs_compat\" in the config's `compatibility_flags`"
    } else if what.starts_with("Could not resolve") && !what.starts_with("Could not resolve \".") {
        "; is the package installed (`npm install`)?"
    } else if what.starts_with("No loader is configured") {
        "; one of the config's `rules` can make it Text or Data"
    } else {
        ""
    }
}
