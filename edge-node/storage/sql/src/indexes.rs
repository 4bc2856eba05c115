//! How many index entries a statement wrote. Cloudflare counts each as a row, and SQLite does not count them, so they
//! are worked out from the rows that it reports: an insert writes to every index, and an update to those of its columns.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::Connection;
use rusqlite::hooks::Action;

use crate::Result;

/// What one statement did, by table.
#[derive(Default)]
pub(crate) struct Writes(BTreeMap<String, Table>);

#[derive(Default)]
struct Table {
    inserted: u64,
    updated: u64,
    assigned: BTreeSet<String>,
}

impl Writes {
    pub fn note_column(&mut self, table: &str, column: &str) {
        self.0.entry(table.into()).or_default().assigned.insert(column.into());
    }

    pub fn note_row(&mut self, action: Action, table: &str) {
        match action {
            Action::SQLITE_INSERT => self.0.entry(table.into()).or_default().inserted += 1,
            Action::SQLITE_UPDATE => self.0.entry(table.into()).or_default().updated += 1,
            _ => {}
        }
    }

    pub fn index_entries(&self, connection: &Connection) -> Result<u64> {
        const COLUMNS: &str = "SELECT s.name, c.name FROM sqlite_schema s, pragma_index_info(s.name) c
            WHERE s.type = 'index' AND s.tbl_name = ?";
        let mut entries = 0;
        for (name, table) in self.0.iter().filter(|(_, table)| table.inserted + table.updated > 0) {
            let (mut select, mut is_assigned) = (connection.prepare_cached(COLUMNS)?, BTreeMap::<_, bool>::new());
            for found in select.query_map([name], |row| <(String, Option<String>)>::try_from(row))? {
                let (index, column) = found?;
                // An expression has no name, and may use any column.
                *is_assigned.entry(index).or_default() |= column.is_none_or(|column| table.assigned.contains(&column));
            }
            let of_index = |is_assigned: bool| table.inserted + if is_assigned { table.updated } else { 0 };
            entries += is_assigned.into_values().map(of_index).sum::<u64>();
        }
        Ok(entries)
    }
}
