//! From a place in a bundled script back to the user's own file and line.

use std::path::PathBuf;
use std::sync::Arc;

use edgelab_bundle::feed::Refusal;

use crate::files::shown;

/// The origin of each part of one bundled script.
#[derive(Clone, Debug)]
pub struct SourceMap {
    /// What the runtime calls the script.
    pub(crate) script: String,
    /// The map's paths start here.
    pub(crate) root: PathBuf,
    pub(crate) main: PathBuf,
    /// `None` if the script is a file as the user has it.
    pub(crate) map: Option<Arc<sourcemap::SourceMap>>,
}

impl SourceMap {
    /// The user's file that imports all the others.
    pub fn main(&self) -> String {
        shown(&self.main)
    }

    /// Why the script did not start, in terms of the user's files.
    pub fn explain(&self, refusal: &Refusal) -> String {
        let line = refusal.line.filter(|_| refusal.file.ends_with(&self.script));
        let place = line.and_then(|line| self.original(line, refusal.column.unwrap_or(u32::MAX)));
        format!("{}: {}", place.unwrap_or_else(|| self.main()), self.rewrite(&refusal.message))
    }

    /// Replaces each `SCRIPT:LINE:COLUMN` in a stack trace.
    pub fn rewrite(&self, text: &str) -> String {
        let (mut done, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once(&self.script).filter(|_| self.map.is_some()) {
            let found = number(after).and_then(|(line, after)| {
                let (column, after) = number(after)?;
                Some((self.original(line, column)?, after))
            });
            let (place, after) = match found {
                Some(found) => {
                    // The runtime may have made a URL of the name.
                    done += before.trim_end_matches(|c: char| !c.is_whitespace() && c != '(');
                    found
                }
                None => (format!("{before}{}", self.script), after),
            };
            done += &place;
            rest = after;
        }
        done + rest
    }

    /// Lines and columns count from 1.
    fn original(&self, line: u32, column: u32) -> Option<String> {
        let Some(map) = &self.map else { return Some(format!("{}:{line}", shown(&self.root.join(&self.script)))) };
        let line = line.checked_sub(1)?;
        // The bundler's own helpers come from no file, and the lookup would give the token before them.
        let token = map.lookup_token(line, column.saturating_sub(1)).filter(|t| t.get_dst_line() == line)?;
        let file = shown(&self.root.join(token.get_source()?));
        Some(format!("{file}:{}:{}", token.get_src_line() + 1, token.get_src_col() + 1))
    }
}

/// The `:123` that begins `text`, and the rest.
fn number(text: &str) -> Option<(u32, &str)> {
    let text = text.strip_prefix(':')?;
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}
