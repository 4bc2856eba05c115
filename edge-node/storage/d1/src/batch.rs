//! Runs a batch of queries as one transaction, on the primary or on a replica.

use std::time::{Duration, Instant};

use edge_calls::Unread;
use edge_sql::{Access, Database, Error, PAGE_SIZE, Rows, Value};

use crate::queue::Refusal;
use crate::wire::{Cell, Failure, Meta, Outcome, Query, Reply, Timings};
use crate::{Bookmark, Site};

pub(crate) const LONGEST_RUN: Duration = Duration::from_secs(30);
const LARGEST_RESULTS: usize = 64 << 20;

pub(crate) type Outcomes = Result<Vec<Outcome>, Failed>;

pub(crate) struct Failed {
    pub error: Error,
    pub query: Option<usize>,
}

impl From<Error> for Failed {
    fn from(error: Error) -> Self {
        Self { error, query: None }
    }
}

impl Failed {
    pub fn is_exhaustion(&self) -> bool {
        matches!(self.error, Error::Full | Error::Interrupted | Error::Memory | Error::ResultTooBig(_))
    }
}

pub(crate) fn parse(batch: &[u8]) -> Result<Vec<Query>, Refusal> {
    Ok(serde_json::from_slice(batch).map_err(Unread::from)?)
}

/// Only the primary has `Access::Write`.
pub(crate) fn run(
    database: &Database,
    access: Access,
    site: &Site,
    queries: Vec<Query>,
    longest: Duration,
) -> Outcomes {
    let deadline = Instant::now() + longest;
    let last = queries.len().checked_sub(1);
    let outcomes = database.atomically(|| {
        let (mut outcomes, mut bytes) = (Vec::new(), 0);
        let mut before = shape(database, access)?;
        for (index, query) in queries.into_iter().enumerate() {
            let failed = |error| Failed { error, query: Some(index) };
            let params: Vec<Value> = query.params.into_iter().map(parameter).collect();
            let start = Instant::now();
            let rows = match database.run_until(deadline, access, &query.sql, &params) {
                Err(Error::Empty) => continue,
                rows => rows.map_err(failed)?,
            };
            let took = start.elapsed();
            bytes += rows.bytes();
            if bytes > LARGEST_RESULTS {
                return Err(failed(Error::ResultTooBig(LARGEST_RESULTS)));
            }
            let after = shape(database, access)?;
            let meta = meta(site, access, &rows, took, after != before, after.size);
            let cells = rows.rows.into_iter().map(|row| row.into_iter().map(Cell).collect());
            outcomes.push(Outcome { columns: rows.columns, rows: cells.collect(), meta });
            before = after;
        }
        if outcomes.is_empty() { Err(Error::Empty.into()) } else { Ok(outcomes) }
    });
    // Pages are written at the commit. With no room for them there, it is the database that is full, and not the disk.
    outcomes.map_err(|failed: Failed| match failed.error {
        Error::Full => Failed { query: failed.query.or(last), ..failed },
        _ => failed,
    })
}

pub(crate) fn reply(bookmark: Bookmark, outcome: Outcomes) -> Vec<u8> {
    let reply = match outcome {
        Ok(results) => Reply { bookmark, failure: None, results },
        Err(failed) => {
            let message = match (&failed.error, failed.query) {
                (Error::Empty, _) => "No SQL statements detected.".into(),
                (Error::Transaction, _) => "To execute a transaction, please use batch() instead of the SQL BEGIN TRANSACTION or SAVEPOINT statements.".into(),
                (Error::Full, Some(_)) => "Exceeded maximum DB size".into(),
                (Error::Full, None) => "The primary's disk is full, so nothing was written.".into(),
                (error, _) => error.to_string(),
            };
            let failure = Failure { message, query: failed.query, exhausted: failed.is_exhaustion() };
            Reply { bookmark, failure: Some(failure), results: Vec::new() }
        }
    };
    serde_json::to_vec(&reply).expect("a reply has only text for keys")
}

/// What a statement can change without changing a row.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    size: u64,
    schema: u32,
}

fn shape(database: &Database, access: Access) -> Result<Shape, Error> {
    if access == Access::Read {
        return Ok(Shape { size: database.size(), schema: 0 });
    }
    let ask = |pragma| database.trusted().pragma_query_value(None, pragma, |row| row.get::<_, u32>(0));
    Ok(Shape { size: u64::from(ask("page_count")?) * PAGE_SIZE as u64, schema: ask("schema_version")? })
}

fn meta(site: &Site, access: Access, rows: &Rows, took: Duration, reshaped: bool, size_after: u64) -> Meta {
    let duration = took.as_micros() as f64 / 1e3;
    Meta {
        served_by: site.node.clone(),
        served_by_region: site.region.into(),
        served_by_colo: site.colo.clone(),
        served_by_primary: access == Access::Write,
        timings: Timings { sql_duration_ms: duration },
        duration,
        // D1 counts the rows of triggers and cascades too.
        changes: rows.total_changes,
        last_row_id: rows.last_row_id,
        changed_db: reshaped || rows.total_changes > 0,
        size_after,
        rows_read: rows.rows_read,
        rows_written: rows.rows_written,
        total_attempts: 1,
    }
}

/// A JavaScript number is a REAL even when it is whole.
fn parameter(Cell(value): Cell) -> Value {
    if let Value::Integer(whole) = value { Value::Real(whole as f64) } else { value }
}
