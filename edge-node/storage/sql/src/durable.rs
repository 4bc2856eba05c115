//! The core's own files.

use std::path::Path;

use rusqlite::Connection;

use crate::{Error, Result, vfs};

/// Opens or makes a file whose transactions are on the disk by the time that they commit.
///
/// The file is marked with `schema_version`, and one with a higher mark is refused.
pub fn open_durable(path: &Path, schema_version: u32) -> Result<Connection> {
    vfs::install();
    let connection = Connection::open(path)?;
    let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if found > schema_version {
        return Err(Error::Newer { path: path.display().to_string(), found, known: schema_version });
    }
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 4194304")?;
    if found < schema_version {
        connection.pragma_update(None, "user_version", schema_version)?;
    }
    Ok(connection)
}
