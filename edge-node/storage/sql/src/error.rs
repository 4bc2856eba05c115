//! What can go wrong, in the words that a Worker sees on workerd.

use rusqlite::ffi;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A database has reached its limit, or the disk under a durable one has no room.
    #[error("database or disk is full: SQLITE_FULL")]
    Full,
    #[error("the query ran for too long and was interrupted: SQLITE_INTERRUPT")]
    Interrupted,
    #[error("out of memory: SQLITE_NOMEM")]
    Memory,
    #[error("the result is larger than {0} bytes: SQLITE_TOOBIG")]
    ResultTooBig(usize),
    /// The statement would write, and only reading was allowed.
    #[error("attempt to write a readonly database: SQLITE_READONLY")]
    Writes,
    #[error(
        "To execute a transaction, please use the state.storage.transaction() or state.storage.transactionSync() \
         APIs instead of the SQL BEGIN TRANSACTION or SAVEPOINT statements."
    )]
    Transaction,
    #[error(
        "PRAGMA foreign_keys=OFF has no effect in a transaction, such as a batch or a migration, so this statement \
         would delete or change rows of {0} through a foreign key. To rebuild a table, leave the \
         pragma out, copy those rows to another table first, and put them back afterwards."
    )]
    Cascade(String),
    #[error("PRAGMA foreign_keys=OFF would have no effect: the statements of later calls still enforce foreign keys.")]
    LonePragma,
    #[error("Wrong number of parameter bindings for SQL query.")]
    Bindings,
    #[error("When executing multiple SQL statements in a single call, only the last statement can have parameters.")]
    EarlyBindings,
    #[error("SQL code did not contain a statement.")]
    Empty,
    #[error("the pages of a database are damaged or of an unknown format")]
    Damaged,
    #[error("{path} has format {found}, and this edgelab reads formats up to {known}")]
    Newer { path: String, found: u32, known: u32 },
    #[error("{0}")]
    Sql(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let (code, message) = match error {
            rusqlite::Error::SqliteFailure(code, message) => (code, message.unwrap_or_else(|| code.to_string())),
            rusqlite::Error::SqlInputError { error, msg, offset, .. } => (error, format!("{msg} at offset {offset}")),
            other => return Self::Sql(other.to_string()),
        };
        let extended = code.extended_code.get();
        let name = match extended & 0xff {
            ffi::SQLITE_FULL => return Self::Full,
            ffi::SQLITE_IOERR if extended == ffi::SQLITE_IOERR_SHMSIZE => return Self::Full,
            ffi::SQLITE_INTERRUPT => return Self::Interrupted,
            ffi::SQLITE_NOMEM => return Self::Memory,
            ffi::SQLITE_AUTH => "AUTH",
            ffi::SQLITE_BUSY => "BUSY",
            ffi::SQLITE_CANTOPEN => "CANTOPEN",
            ffi::SQLITE_CONSTRAINT => "CONSTRAINT",
            ffi::SQLITE_CORRUPT => "CORRUPT",
            ffi::SQLITE_IOERR => "IOERR",
            ffi::SQLITE_LOCKED => "LOCKED",
            ffi::SQLITE_MISMATCH => "MISMATCH",
            ffi::SQLITE_NOTADB => "NOTADB",
            ffi::SQLITE_RANGE => "RANGE",
            ffi::SQLITE_READONLY => "READONLY",
            ffi::SQLITE_TOOBIG => "TOOBIG",
            _ => "ERROR",
        };
        Self::Sql(match constraint(extended) {
            Some(kind) => format!("{message}: SQLITE_{name} (extended: SQLITE_{name}_{kind})"),
            None => format!("{message}: SQLITE_{name}"),
        })
    }
}

fn constraint(extended: i32) -> Option<&'static str> {
    Some(match extended {
        ffi::SQLITE_CONSTRAINT_CHECK => "CHECK",
        ffi::SQLITE_CONSTRAINT_DATATYPE => "DATATYPE",
        ffi::SQLITE_CONSTRAINT_FOREIGNKEY => "FOREIGNKEY",
        ffi::SQLITE_CONSTRAINT_NOTNULL => "NOTNULL",
        ffi::SQLITE_CONSTRAINT_PRIMARYKEY => "PRIMARYKEY",
        ffi::SQLITE_CONSTRAINT_ROWID => "ROWID",
        ffi::SQLITE_CONSTRAINT_TRIGGER => "TRIGGER",
        ffi::SQLITE_CONSTRAINT_UNIQUE => "UNIQUE",
        _ => return None,
    })
}
