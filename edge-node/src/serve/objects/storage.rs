//! An object's storage, on the database of its ownership. Keys and values are a table that its SQL cannot see.

use std::cell::RefCell;
use std::rc::Rc;

use edge_objects::{Busy, Ended, Ownership};
use edge_runtime::{Interrupt, KeyRange, Rows, SqlValue, Storage};
use edge_sql::rusqlite::types::ValueRef;
use edge_sql::rusqlite::{Connection, OptionalExtension};
use edge_sql::{Error, Value};
use futures::future::LocalBoxFuture;

/// The first write makes it, so an object that only reads stores nothing.
const CREATE: &str = "CREATE TABLE _cf_KV (key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID";

/// A list is gathered outside the Worker's heap, so it needs a limit of its own.
const LARGEST_LIST: usize = 64 << 20;

pub struct Held {
    ownership: Rc<Ownership>,
    /// For each open transaction that has changed the alarm, what it has changed it to.
    transactions: RefCell<Vec<Option<Option<u64>>>>,
    busy: RefCell<Option<Busy>>,
}

impl Held {
    pub fn new(ownership: Rc<Ownership>) -> Self {
        Self { ownership, transactions: RefCell::default(), busy: RefCell::default() }
    }

    fn is_in_transaction(&self) -> bool {
        !self.transactions.borrow().is_empty()
    }

    /// Some failures make SQLite undo a whole transaction. The Worker could catch one and write on,
    /// and half of its transaction would be stored.
    fn attempt<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, String> {
        if let Some(why) = self.ownership.has_ended() {
            return Err(why.to_string());
        }
        let connection = self.ownership.database().trusted();
        work(connection).map_err(|error| {
            if self.is_in_transaction() && connection.is_autocommit() {
                self.end(&format!("A transaction failed, and the Durable Object was reset: {error}"));
            }
            error.to_string()
        })
    }

    /// As `attempt`, for work that has nothing to do while no key has been written.
    fn with_keys<T: Default>(&self, work: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, String> {
        self.attempt(|connection| if has_keys(connection)? { work(connection) } else { Ok(T::default()) })
    }
}

fn has_keys(connection: &Connection) -> Result<bool, Error> {
    Ok(connection.table_exists(None, "_cf_KV")?)
}

fn drop_everything(connection: &Connection) -> Result<(), Error> {
    // Triggers go first, so that none runs. A virtual table takes its own tables with it.
    const ALL: &str = "SELECT format('DROP %s IF EXISTS \"%w\"', type, name) FROM sqlite_schema
        WHERE type != 'index' AND name NOT GLOB 'sqlite_*' ORDER BY type != 'trigger', rootpage";
    let drops: Vec<String> = connection.prepare(ALL)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    Ok(drops.iter().try_for_each(|drop| connection.execute_batch(drop))?)
}

impl Storage for Held {
    fn get(&self, key: &str) -> Result<Option<Vec<u8>>, String> {
        self.with_keys(|connection| {
            let mut select = connection.prepare_cached("SELECT value FROM _cf_KV WHERE key = ?")?;
            Ok(select.query_row([key], |row| row.get(0)).optional()?)
        })
    }

    fn put(&self, key: &str, value: &[u8]) -> Result<(), String> {
        self.attempt(|connection| {
            if !has_keys(connection)? {
                connection.execute_batch(CREATE)?;
            }
            connection.prepare_cached("INSERT OR REPLACE INTO _cf_KV VALUES (?, ?)")?.execute((key, value))?;
            Ok(())
        })
    }

    fn delete(&self, key: &str) -> Result<bool, String> {
        self.with_keys(|connection| {
            Ok(connection.prepare_cached("DELETE FROM _cf_KV WHERE key = ?")?.execute([key])? > 0)
        })
    }

    fn list(&self, range: &KeyRange) -> Result<Vec<(String, Vec<u8>)>, String> {
        // No UTF-8 has the byte 0xff, so this is above every key with the prefix.
        let above = [range.prefix.as_bytes(), &[0xff]].concat();
        let end = range.end.as_ref().map_or(&*above, |end| end.as_bytes().min(&above));
        let (start, end) = (range.start.as_str().max(&range.prefix), ValueRef::Text(end));
        let order = if range.reverse { "DESC" } else { "ASC" };
        let sql = format!("SELECT key, value FROM _cf_KV WHERE key >= ? AND key < ? ORDER BY key {order} LIMIT ?");
        self.with_keys(|connection| {
            let mut select = connection.prepare_cached(&sql)?;
            let mut rows = select.query((start, end, range.limit.map_or(-1, i64::from)))?;
            let (mut entries, mut bytes) = (Vec::new(), 0);
            while let Some(row) = rows.next()? {
                let entry: (String, Vec<u8>) = (row.get(0)?, row.get(1)?);
                bytes += size_of_val(&entry) + entry.0.len() + entry.1.len();
                if bytes > LARGEST_LIST {
                    return Err(Error::ResultTooBig(LARGEST_LIST));
                }
                entries.push(entry);
            }
            Ok(entries)
        })
    }

    fn clear(&self) -> Result<(), String> {
        if self.is_in_transaction() {
            return Err("Cannot call deleteAll() within a transaction".into());
        }
        self.attempt(|connection| {
            connection.pragma_update(None, "foreign_keys", false)?;
            let dropped = self.ownership.database().atomically(|| drop_everything(connection));
            connection.pragma_update(None, "foreign_keys", true)?;
            dropped
        })
    }

    fn sql(&self, statements: &str, parameters: Vec<SqlValue>) -> Result<Rows, String> {
        let parameters = parameters.into_iter().map(|value| match value {
            SqlValue::Null => Value::Null,
            SqlValue::Number(number) => Value::Real(number),
            SqlValue::Text(text) => Value::Text(text),
            SqlValue::Blob(bytes) => Value::Blob(bytes),
        });
        let rows = self.attempt(|_| self.ownership.database().run(statements, &parameters.collect::<Vec<_>>()))?;
        let values = rows.rows.into_iter().flatten().map(|value| match value {
            Value::Null => SqlValue::Null,
            Value::Integer(number) => SqlValue::Number(number as f64),
            Value::Real(number) => SqlValue::Number(number),
            Value::Text(text) => SqlValue::Text(text),
            Value::Blob(bytes) => SqlValue::Blob(bytes),
        });
        Ok(Rows { columns: rows.columns, values: values.collect(), read: rows.rows_read, written: rows.rows_written })
    }

    fn set_interrupt(&self, interrupt: Interrupt) {
        self.ownership.database().set_interrupt(interrupt);
    }

    fn size(&self) -> u64 {
        self.ownership.database().size()
    }

    fn alarm(&self) -> Option<u64> {
        self.transactions.borrow().iter().rev().find_map(|&changed| changed).unwrap_or_else(|| self.ownership.alarm())
    }

    fn set_alarm(&self, time: Option<u64>) {
        match self.transactions.borrow_mut().last_mut() {
            Some(changed) => *changed = Some(time),
            None => self.ownership.set_alarm(time),
        }
    }

    fn begin(&self) -> Result<(), String> {
        self.attempt(|connection| Ok(connection.execute_batch("SAVEPOINT _cf_transaction")?))?;
        self.transactions.borrow_mut().push(None);
        Ok(())
    }

    fn finish(&self, keep: bool) -> Result<(), String> {
        let run = |sql| self.attempt(|connection| Ok(connection.execute_batch(sql)?));
        // A deferred foreign key can refuse the release.
        let kept = keep.then(|| run("RELEASE _cf_transaction"));
        let undone = (kept != Some(Ok(()))).then(|| run("ROLLBACK TO _cf_transaction; RELEASE _cf_transaction"));
        let alarm = self.transactions.borrow_mut().pop().flatten();
        if let (Some(time), None) = (alarm, &undone) {
            self.set_alarm(time);
        }
        kept.or(undone).unwrap_or(Ok(()))
    }

    fn commit(&self) {
        if !self.is_in_transaction() {
            self.ownership.commit();
        }
    }

    fn is_confirmed(&self) -> bool {
        self.ownership.is_confirmed()
    }

    fn confirmed(&self) -> LocalBoxFuture<'static, Result<(), String>> {
        let confirmed = self.ownership.confirmed();
        Box::pin(async { confirmed.await.map_err(|why| why.to_string()) })
    }

    fn end(&self, why: &str) {
        self.ownership.end(Ended::Aborted(why.to_owned()));
    }

    fn set_busy(&self, is_busy: bool) {
        if is_busy != self.busy.borrow().is_some() {
            self.busy.replace(is_busy.then(|| self.ownership.busy()));
        }
    }

    fn ended(&self) -> LocalBoxFuture<'static, String> {
        let ownership = self.ownership.clone();
        Box::pin(async move { ownership.ended().await.to_string() })
    }
}
