//! What a statement gives back.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement, StatementStatus};

use crate::{Error, Result, Value};

pub(crate) const LONGEST_VALUE: i32 = 2_200_000;

/// Rows are gathered outside the Worker's heap, so they need a limit of their own.
const LARGEST_RESULT: usize = 64 << 20;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// The rows returned or changed, or those passed in full scans if they are more. SQLite does not count an index's.
    pub rows_read: u64,
    /// `total_changes`, and the entries that were written to indexes.
    pub rows_written: u64,
    /// The rows inserted, updated and deleted, with those of triggers and cascades.
    pub total_changes: u64,
    /// The same, without those of triggers and cascades.
    pub changes: u64,
    pub last_row_id: i64,
}

impl Rows {
    pub(crate) fn gather(connection: &Connection, statement: &mut Statement, params: &[Value]) -> Result<Self> {
        for (index, value) in params.iter().enumerate() {
            statement.raw_bind_parameter(index + 1, value)?;
        }
        let changes_before = connection.total_changes();
        let (mut rows, mut bytes) = (Vec::new(), 0);
        let mut cursor = statement.raw_query();
        while let Some(row) = cursor.next()? {
            let cells = (0..row.as_ref().column_count()).map(|column| row.get_ref_unwrap(column));
            bytes += cells.clone().map(weight).sum::<usize>() + size_of::<Vec<Value>>();
            if bytes > LARGEST_RESULT {
                return Err(Error::ResultTooBig(LARGEST_RESULT));
            }
            rows.push(cells.map(owned).collect());
        }
        drop(cursor);
        let scanned = match statement.reset_status(StatementStatus::FullscanStep) {
            0 => 0,
            steps => steps as u64 + 1,
        };
        let total_changes = connection.total_changes() - changes_before;
        let changes = connection.changes().min(total_changes);
        Ok(Self {
            columns: statement.column_names().map(String::from).collect(),
            rows_read: scanned.max(rows.len() as u64).max(changes),
            rows,
            rows_written: total_changes,
            total_changes,
            changes,
            last_row_id: connection.last_insert_rowid(),
        })
    }

    /// About how much memory the rows take.
    pub fn bytes(&self) -> usize {
        self.rows.iter().flatten().map(|value| weight(value.into())).sum()
    }
}

fn weight(value: ValueRef) -> usize {
    size_of::<Value>() + value.as_bytes().map_or(0, <[u8]>::len)
}

/// SQLite lets text be any bytes.
pub(crate) fn owned(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(whole) => Value::Integer(whole),
        ValueRef::Real(real) => Value::Real(real),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Value::Blob(bytes.to_vec()),
    }
}
