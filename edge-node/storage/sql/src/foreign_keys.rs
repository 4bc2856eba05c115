//! `PRAGMA foreign_keys = OFF`, which SQLite ignores inside a transaction.
//!
//! A migration says it before it rebuilds a table, so that `DROP TABLE` leaves the table's children alone. With the
//! pragma ignored, `ON DELETE CASCADE` empties them instead. Such a statement is undone and refused.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::guard::is_among;
use crate::{Error, Result, Rows};

/// What is noted from the pragma until one that says `ON`.
#[derive(Default)]
pub(crate) struct Waiver {
    /// Whether a statement has come after the pragma.
    pub is_used: bool,
    /// The tables in which the present statement may update or delete rows. Its own come first.
    pub tables: Vec<String>,
}

impl Waiver {
    /// SQLite takes a word that it does not know for `OFF`.
    pub fn from_pragma(value: &str) -> Option<Self> {
        let is_on = is_among(value, ["on", "yes", "true"]) || value.parse::<u8>().is_ok_and(|number| number > 0);
        (!is_on).then(Self::default)
    }

    pub fn note(&mut self, table: &str) {
        if !table.starts_with("sqlite_") && !self.tables.iter().any(|known| known == table) {
            self.tables.push(table.into());
        }
    }
}

/// Whether the statement can set off a foreign key's action on rows that are meant to stay.
pub(crate) fn has_action(connection: &Connection, sql: &str, tables: &[String]) -> Result<bool> {
    let is_drop = sql.get(..4).is_some_and(|verb| verb.eq_ignore_ascii_case("drop"));
    if tables.len() <= usize::from(is_drop) {
        return Ok(false);
    }
    // The statement, each action and each trigger is a program that starts with `Init`. Only a trigger's has a name.
    let mut listing = connection.prepare(&format!("EXPLAIN {sql}"))?;
    let (mut steps, mut nameless) = (listing.raw_query(), 0);
    while let Some(step) = steps.next()? {
        nameless += usize::from(step.get_ref(1)? == ValueRef::Text(b"Init") && step.get_ref(5)? == ValueRef::Null);
    }
    Ok(nameless > 1)
}

/// Refuses the outcome of a statement with an action if it changed more than its own rows.
pub(crate) fn check(rows: Rows, tables: &[String]) -> Result<Rows> {
    if rows.total_changes == rows.changes {
        return Ok(rows);
    }
    let children = &tables[usize::from(tables.len() > 1)..];
    Err(Error::Cascade(children.join(", ")))
}
