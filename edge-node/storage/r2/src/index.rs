//! Which objects there are, in one SQLite file for all buckets.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Params, params};

use crate::error::{Error, Result};
use crate::files::{Draft, Files};
use crate::protocol::{Condition, Object};

const VERSION: u32 = 2;

/// Keys are blobs, so that a listing can seek past a prefix with a byte that UTF-8 lacks.
const SCHEMA: &str = "
    BEGIN;
    CREATE TABLE IF NOT EXISTS objects (
        bucket TEXT, key BLOB, file TEXT, size INTEGER, object TEXT, PRIMARY KEY (bucket, key));
    CREATE TABLE IF NOT EXISTS uploads (id TEXT PRIMARY KEY, bucket TEXT, key TEXT, started INTEGER, attributes TEXT);
    CREATE TABLE IF NOT EXISTS parts (
        bucket TEXT, upload TEXT, number INTEGER, file TEXT, size INTEGER, etag TEXT, PRIMARY KEY (upload, number));
    CREATE TABLE IF NOT EXISTS buckets (name TEXT PRIMARY KEY, size INTEGER) WITHOUT ROWID;";

pub struct Index {
    pub connection: Connection,
    pub files: Files,
    /// The most bytes of objects and parts in one bucket.
    pub limit: u64,
}

impl Index {
    pub fn open(folder: &Path, limit: u64) -> Result<Self> {
        let connection = edge_sql::open_durable(&folder.join("index.sqlite"), VERSION)?;
        let counting = ["objects", "parts"].map(|table| {
            format!(
                "CREATE TRIGGER IF NOT EXISTS {table}_added AFTER INSERT ON {table} BEGIN
                    INSERT INTO buckets VALUES (new.bucket, new.size) ON CONFLICT DO UPDATE SET size = size + new.size;
                 END;
                 CREATE TRIGGER IF NOT EXISTS {table}_removed AFTER DELETE ON {table} BEGIN
                    UPDATE buckets SET size = size - old.size WHERE name = old.bucket;
                 END;"
            )
        });
        connection.execute_batch(&format!("{SCHEMA} {} COMMIT", counting.concat()))?;
        let named = names(&connection, "SELECT file FROM objects UNION ALL SELECT file FROM parts", [])?;
        Ok(Self { files: Files::open(folder, &HashSet::from_iter(named))?, connection, limit })
    }

    pub fn find(&self, bucket: &str, key: &str) -> Result<Option<Object>> {
        let mut select = self.connection.prepare_cached("SELECT object FROM objects WHERE bucket = ? AND key = ?")?;
        let json: Option<String> = select.query_row(params![bucket, key.as_bytes()], |row| row.get(0)).optional()?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    fn size(&self, bucket: &str) -> Result<u64> {
        let mut select = self.connection.prepare_cached("SELECT size FROM buckets WHERE name = ?")?;
        Ok(select.query_row([bucket], |row| row.get::<_, i64>(0)).optional()?.unwrap_or(0) as u64)
    }

    /// How many bytes can take the place of `replaced` bytes.
    pub fn room(&self, bucket: &str, replaced: u64) -> Result<u64> {
        Ok(self.limit.saturating_sub(self.size(bucket)?) + replaced)
    }

    /// Commits `change` unless it takes the bucket past its limit. `change` returns the files that it has let go of.
    pub fn change(&self, bucket: &str, change: impl FnOnce(&Connection) -> Result<Vec<String>>) -> Result<()> {
        let transaction = self.connection.unchecked_transaction()?;
        let before = self.size(bucket)?;
        let unnamed = change(&transaction)?;
        if self.size(bucket)? > before.max(self.limit) {
            return Err(Error::BucketFull(self.limit));
        }
        transaction.commit()?;
        self.files.remove(unnamed);
        Ok(())
    }

    /// Gives the object back if the condition held.
    pub fn put(&self, bucket: &str, object: Object, file: Draft, only_if: &Condition) -> Result<Option<Object>> {
        if !only_if.holds(self.find(bucket, &object.key)?.as_ref()) {
            return Ok(None);
        }
        self.change(bucket, |connection| replace(connection, bucket, &object))?;
        file.keep();
        Ok(Some(object))
    }

    pub fn delete(&self, bucket: &str, keys: &[String]) -> Result<()> {
        self.change(bucket, |connection| {
            Ok(keys.iter().map(|key| remove(connection, bucket, key)).collect::<Result<Vec<_>>>()?.concat())
        })
    }

    pub fn clear(&self) -> Result<()> {
        self.change("", |connection| {
            connection.execute("DELETE FROM uploads", [])?;
            let objects = names(connection, "DELETE FROM objects RETURNING file", [])?;
            Ok([objects, names(connection, "DELETE FROM parts RETURNING file", [])?].concat())
        })
    }
}

/// Returns the file of the object that was there.
pub fn replace(connection: &Connection, bucket: &str, object: &Object) -> Result<Vec<String>> {
    let old = remove(connection, bucket, &object.key)?;
    let json = serde_json::to_string(object)?;
    let row = params![bucket, object.key.as_bytes(), object.version, object.size as i64, json];
    connection.prepare_cached("INSERT INTO objects VALUES (?, ?, ?, ?, ?)")?.execute(row)?;
    Ok(old)
}

fn remove(connection: &Connection, bucket: &str, key: &str) -> Result<Vec<String>> {
    names(
        connection,
        "DELETE FROM objects WHERE bucket = ? AND key = ? RETURNING file",
        params![bucket, key.as_bytes()],
    )
}

/// The one column of text that a statement gives.
pub fn names(connection: &Connection, sql: &str, params: impl Params) -> Result<Vec<String>> {
    Ok(connection.prepare_cached(sql)?.query_map(params, |row| row.get(0))?.collect::<Result<_, _>>()?)
}
