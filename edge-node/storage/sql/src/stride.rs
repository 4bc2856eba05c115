//! Bounds the work that a statement does between two looks at the clock.
//!
//! SQLite can be interrupted only where its program loops. Thousands of function calls on one long string have no
//! loop between them, so the more calls a statement has, the shorter its strings must be.

use rusqlite::{Connection, Statement, StatementStatus};

use crate::Result;
use crate::rows::LONGEST_VALUE;

/// The bytes that all of a statement's calls may pass over for one row: a second or two of work.
const BYTES_IN_STRIDE: i32 = 1 << 28;
/// Matching a pattern passes over a string many times.
const PATTERN_WEIGHT: i32 = 16;
/// A program of fewer bytes has too few calls to be worth counting.
const SMALL_PROGRAM: i32 = 3000;

pub(crate) fn longest_value(connection: &Connection, statement: &Statement, sql: &str) -> Result<i32> {
    if statement.get_status(StatementStatus::MemUsed) < SMALL_PROGRAM || statement.is_explain() != 0 {
        return Ok(LONGEST_VALUE);
    }
    // The program, unlike the text, includes the calls in views, triggers and constraints.
    let mut program = connection.prepare(&format!("EXPLAIN {sql}"))?;
    let (mut steps, mut weight) = (program.raw_query(), 1);
    while let Some(step) = steps.next()? {
        if let b"Function" | b"PureFunc" | b"AggStep" = step.get_ref(1)?.as_bytes().unwrap_or_default() {
            let function = step.get_ref(5)?.as_bytes().unwrap_or_default();
            weight += if function.starts_with(b"like(") || function.starts_with(b"glob(") { PATTERN_WEIGHT } else { 1 };
        }
    }
    Ok(LONGEST_VALUE.min(BYTES_IN_STRIDE / weight))
}
