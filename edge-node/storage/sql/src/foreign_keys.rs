//! `PRAGMA foreign_keys = OFF`, which SQLite ignores inside a transaction.
//!
//! A migration says it before it rebuilds a table, so that `DROP TABLE` leaves the table's children alone. With the
//! pragma ignored, `ON DELETE CASCADE` empties them instead. Such a statement is undone and refused.

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::{Error, Result, Rows};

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
