//! What the SQL of one transaction may have done, judged by its text and by the definitions of all that it names.
//!
//! Every word is taken for a name, even in a string or a comment. A false match costs only a look or a cache miss.

use std::collections::BTreeSet;

use postgres_protocol::escape::escape_literal;

use super::connection::Connection;
use super::failure::Failure;
use crate::classify::{Kind, classify};
use crate::protocol::Frame;

const DEFINITIONS: &str = include_str!("definitions.sql");

/// Past this many distinct words, SQL is not looked into.
const MOST_WORDS: usize = 10_000;
const LONGEST_WORD: usize = 255;

/// These leave state that no query shows.
const UNTRACEABLE: [&str; 2] = ["setseed", "dblink_connect"];

#[derive(Default)]
pub struct Survey {
    /// Statements were run, and not only described.
    pub has_run: bool,
    /// Something in it is not a [`Kind::Read`].
    pub is_volatile: bool,
    /// It may have left state that the database cannot be asked about.
    pub is_untraceable: bool,
    /// The custom settings that it may have set, such as `app.tenant`. PostgreSQL has no list of them.
    pub variables: BTreeSet<String>,
    names: BTreeSet<String>,
    /// The names whose definitions have not been read yet.
    pending: Vec<String>,
    /// A statement comes three times for one use: parsed, and recalled twice.
    last: Vec<u8>,
}

impl Survey {
    /// Takes note of a client's frame.
    pub fn note(&mut self, frame: &Frame) {
        self.has_run |= b"QBF".contains(&frame.tag());
        self.is_untraceable |= frame.tag() == b'F';
        let mut strings = frame.body().split(|&byte| byte == 0);
        let sql = match frame.tag() {
            b'Q' => strings.next(),
            b'P' | Frame::RECALL => strings.nth(1),
            _ => None,
        };
        if let Some(sql) = sql.filter(|sql| *sql != self.last) {
            self.last = sql.into();
            self.read(&String::from_utf8_lossy(sql));
        }
    }

    /// Follows views, row policies, functions and triggers to their ends.
    pub async fn follow(&mut self, connection: &mut Connection) -> Result<(), Failure> {
        while !self.pending.is_empty() && !self.is_untraceable {
            let names = format!("{}::pg_catalog.name[]", array(&std::mem::take(&mut self.pending)));
            let sql = DEFINITIONS.replace("{writes}", &self.is_volatile.to_string()).replace("{names}", &names);
            for row in connection.run(&sql, "SELECT").await? {
                // A foreign table has no text, which is no read either.
                self.read(&row.concat());
            }
        }
        Ok(())
    }

    /// Whether it may have put a setting back to its default.
    pub fn may_reset(&self) -> bool {
        ["reset", "discard"].iter().any(|word| self.names.contains(*word))
    }

    fn read(&mut self, sql: &str) {
        let lower = sql.to_ascii_lowercase();
        // Names with escapes in them are not found below.
        self.is_volatile =
            self.is_volatile || sql.contains("\"\"") || lower.contains("u&\"") || classify(sql) != Kind::Read;

        let words = || lower.split(|character| !is_in_name(character));
        let with_dollars = lower.split(|character| !is_in_name(character) && character != '$');
        let operators = sql.split(|character| !"+-*/<>=~!@#%^&|`?".contains(character));
        let quoted = sql.split('"').skip(1);
        for name in words().chain(with_dollars).filter(|word| starts_a_name(word)).chain(operators).chain(quoted) {
            if (1..=LONGEST_WORD).contains(&name.len()) && !self.names.contains(name) && self.has_room() {
                self.names.insert(name.into());
                self.pending.push(name.into());
            }
        }

        if words().any(|word| word == "set" || word == "set_config") {
            for word in lower.replace('"', "").split(|character| !is_in_name(character) && !".$".contains(character)) {
                // The dollars at its ends are those of a quotation.
                let word = word.trim_matches('$');
                if word.contains('.') && starts_a_name(word) && self.has_room() {
                    self.variables.insert(word.into());
                }
            }
        }
        self.is_untraceable |= is_untraceable(&lower) || words().any(|word| UNTRACEABLE.contains(&word));
    }

    fn has_room(&mut self) -> bool {
        let has_room = self.names.len() + self.variables.len() < MOST_WORDS;
        self.is_untraceable |= !has_room;
        has_room
    }
}

/// An SQL array of text.
pub fn array<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    format!("ARRAY[{}]", items.into_iter().map(|item| escape_literal(item)).collect::<Vec<_>>().join(","))
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || !character.is_ascii()
}

fn starts_a_name(word: &str) -> bool {
    word.starts_with(|first: char| is_in_name(first) && !first.is_ascii_digit())
}

/// Whether SQL in lower case sets something whose name is not in its text, or that cannot be read back.
fn is_untraceable(sql: &str) -> bool {
    let builds_a_set = sql.contains("execute")
        && ["'set ", "$set "].iter().any(|start| sql.split(start).skip(1).any(|rest| !rest.starts_with("local ")));
    let computes_a_name = sql.split("set_config").skip(1).filter_map(arguments).any(|arguments| {
        let is_literal = |name: &str| {
            name.strip_prefix('\'')
                .and_then(|name| name.split_once('\''))
                .is_some_and(|(_, rest)| matches!(rest, "" | "::text"))
        };
        !matches!(arguments[..], [name, _, is_local] if is_local == "true" || is_literal(name))
    });
    builds_a_set || computes_a_name || sql.trim_start().starts_with("load ") || sql.trim_start().starts_with("set seed")
}

/// The arguments of the call whose parenthesis begins `text`. None are given if it does not close.
fn arguments(text: &str) -> Option<Vec<&str>> {
    let text = text.trim_start_matches('"').trim_start().strip_prefix('(')?;
    let (mut arguments, mut start, mut depth, mut is_quoted) = (Vec::new(), 0, 0, false);
    for (place, character) in text.char_indices() {
        match character {
            '\'' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            ',' | ')' if depth == 0 => {
                arguments.push(text[start..place].trim());
                start = place + 1;
                if character == ')' {
                    return Some(arguments);
                }
            }
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            _ => {}
        }
    }
    Some(Vec::new())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survey(sql: &str) -> Survey {
        let mut survey = Survey::default();
        survey.read(sql);
        survey
    }

    #[test]
    fn a_custom_setting_is_found_however_it_is_written() {
        for sql in [
            "SET app.tenant = 1",
            "set /* it */ SESSION \"App\".\"tenant\" to 1",
            "SELECT pg_catalog.set_config('app.tenant', concat($1, ')'), false)",
            "DO $$BEGIN SET app.tenant = 1; END$$",
        ] {
            let survey = survey(sql);
            assert!(survey.variables.contains("app.tenant") && !survey.is_untraceable, "{sql}");
        }
    }

    #[test]
    fn a_name_that_is_not_in_the_text_is_untraceable_unless_it_ends_with_the_transaction() {
        let many: String = (0..=MOST_WORDS).map(|n| format!("'word{n}',")).collect();
        for sql in [
            "select set_config($1, $2, false)",
            "select set_config('app.' || key, value, $1) from settings",
            "do $$begin execute format('SET app.%s = 1', 'tenant'); end$$",
            "select setseed(0.5)",
            &many,
        ] {
            assert!(survey(sql).is_untraceable, "{sql}");
        }
        for sql in ["select set_config($1, lower($2), TRUE)", "update items set price = 1"] {
            assert!(!survey(sql).is_untraceable, "{sql}");
        }
    }
}
