//! A database in memory, and the running of a Worker's statements on it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::limits::Limit;
use rusqlite::{Batch, Connection, Statement};

use crate::guard::{self, Access, Guard, SWITCHES, Waiver};
use crate::indexes::Writes;
use crate::pages::Pages;
use crate::{
    Delta, Error, Interrupt, PAGE_SIZE, Result, Rows, Value, allowance, foreign_keys, functions, limit, statements,
    stride, vfs,
};

/// What a query may allocate, besides twice the size of the database for its journal and its sorting.
const WORKING_MEMORY: u64 = 64 << 20;
const LARGEST_SCHEMA: usize = 16 << 20;
/// How many reads are kept compiled, and the longest text of one.
const VETTED: usize = 12;
const LONGEST_VETTED: usize = 4 << 10;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The most bytes that the database may grow to.
    pub size: u64,
    /// How long `run` may take.
    pub time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { size: 1_000_000_000, time: Duration::from_secs(30) }
    }
}

pub struct Database {
    connection: Connection,
    pages: Arc<Mutex<Pages>>,
    guard: Arc<Mutex<Guard>>,
    time: Duration,
    interrupt: RefCell<Option<Interrupt>>,
    /// The reads that have passed every check since the schema could last change, with their longest values. Only
    /// these may come from the connection's cache, which also holds our own statements and does not ask the guard.
    vetted: RefCell<HashMap<String, i32>>,
}

impl Database {
    pub fn new(limits: Limits) -> Result<Self> {
        Self::from_delta(&Delta::default(), limits)
    }

    /// `whole` must have every page.
    pub fn from_delta(whole: &Delta, limits: Limits) -> Result<Self> {
        let pages = Arc::new(Mutex::new(Pages::default()));
        pages.lock().unwrap().apply(whole)?;
        let mut connection = vfs::connect(pages.clone())?;
        functions::register(&connection)?;
        // The cache is small because a miss costs only a copy.
        connection.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA temp_store = MEMORY; PRAGMA cache_size = 64")?;
        let guard = Guard::post(&mut connection)?;
        let (interrupt, vetted) = Default::default();
        // A database that is over the size already keeps what it has.
        let most_pages = (limits.size / PAGE_SIZE as u64).clamp(1, i32::MAX as u64);
        connection.pragma_update(None, "max_page_count", most_pages as u32)?;
        Ok(Self { connection, pages, guard, time: limits.time, interrupt, vetted })
    }

    /// For a database that has no other live copy, and is never reverted. SQLite then stops counting its commits in
    /// the first page, which halves the delta of a small write.
    pub fn set_sole(&self) -> Result<()> {
        Ok(self.connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?)
    }

    /// A Worker's statements also end when this says so, before their deadline.
    pub fn set_interrupt(&self, interrupt: Interrupt) {
        self.interrupt.replace(Some(interrupt));
    }

    /// The connection without its guard, for our own statements: transactions, and tables named `_cf_…`.
    pub fn trusted(&self) -> &Connection {
        &self.connection
    }

    /// Runs a Worker's statements, and gives the rows of the last, which alone may have parameters.
    ///
    /// A failure can roll back the whole of an open transaction: `trusted().is_autocommit()` tells.
    pub fn run(&self, sql: &str, params: &[Value]) -> Result<Rows> {
        self.run_until(Instant::now() + self.time, Access::Write, sql, params)
    }

    pub fn run_until(&self, deadline: Instant, access: Access, sql: &str, params: &[Value]) -> Result<Rows> {
        self.guard().access = Some(access);
        let outcome =
            allowance::within(deadline, self.interrupt.borrow().clone(), WORKING_MEMORY + 2 * self.size(), || {
                let mut statements = statements(sql).map(|(_, sql)| sql).peekable();
                let mut earlier = Rows::default();
                loop {
                    let sql = statements.next().ok_or(Error::Empty)?;
                    let params = statements.peek().is_none().then_some(params);
                    let rows = self.run_one(access, sql, params)?;
                    earlier = Rows {
                        rows_read: earlier.rows_read + rows.rows_read,
                        rows_written: earlier.rows_written + rows.rows_written,
                        total_changes: earlier.total_changes + rows.total_changes,
                        changes: earlier.changes + rows.changes,
                        ..rows
                    };
                    if params.is_some() {
                        return Ok(earlier);
                    }
                }
            });
        let mut guard = self.guard();
        guard.access = None;
        let refusal = guard.refusal.take();
        outcome.map_err(|error| refusal.unwrap_or(error))
    }

    fn run_one(&self, access: Access, sql: &str, params: Option<&[Value]>) -> Result<Rows> {
        if allowance::is_spent() {
            return Err(Error::Interrupted);
        }
        self.guard().writes = Writes::default();
        if access == Access::Write {
            self.vetted.borrow_mut().clear();
        }
        if let Some(&longest) = self.vetted.borrow().get(sql) {
            return self.gather(&mut *self.connection.prepare_cached(sql)?, longest, params);
        }
        let sql = &*limit::rewrite(&self.connection, sql)?;
        self.guard().defines = false;
        if let Some(waiver) = &mut self.guard().waiver {
            *waiver = Waiver { is_used: true, tables: Vec::new() };
        }
        let mut compiled = Batch::new(&self.connection, sql);
        let mut statement = compiled.next()?.ok_or(Error::Empty)?;
        if sql.contains('\0') || compiled.next()?.is_some() {
            return Err(Error::Sql("unrecognized token: SQLITE_ERROR".into()));
        }
        if access == Access::Read && !statement.readonly() {
            return Err(Error::Writes);
        }
        let defines = self.guard().defines;
        if defines && guard::mentions_hidden(sql) {
            return Err(Error::Sql("not authorized: SQLITE_AUTH".into()));
        }
        if defines && allowance::schema_bytes(&self.connection) > LARGEST_SCHEMA {
            return Err(Error::Sql("the schema is too large: SQLITE_TOOBIG".into()));
        }
        let longest = stride::longest_value(&self.connection, &statement, sql)?;
        if access == Access::Read && sql.len() <= LONGEST_VETTED {
            let mut vetted = self.vetted.borrow_mut();
            if vetted.len() == VETTED {
                vetted.clear();
            }
            vetted.insert(sql.to_owned(), longest);
        }
        let tables = self.guard().waiver.as_ref().map(|waiver| waiver.tables.clone()).unwrap_or_default();
        if statement.is_explain() == 0 && foreign_keys::has_action(&self.connection, sql, &tables)? {
            return self.undoably(|| foreign_keys::check(self.gather(&mut statement, longest, params)?, &tables));
        }
        self.gather(&mut statement, longest, params)
    }

    /// Undoes a Worker's statement if `work` fails after it. The Worker could catch the error, and commit.
    fn undoably(&self, work: impl FnOnce() -> Result<Rows>) -> Result<Rows> {
        let own = |sql| {
            let access = self.guard().access.take();
            let done = self.connection.execute_batch(sql);
            self.guard().access = access;
            done.map_err(Error::from)
        };
        own("SAVEPOINT _cf_statement")?;
        let outcome = work().and_then(|rows| own("RELEASE _cf_statement").map(|()| rows));
        if outcome.is_err() && !self.connection.is_autocommit() {
            own("ROLLBACK TO _cf_statement; RELEASE _cf_statement")?;
        }
        outcome
    }

    fn gather(&self, statement: &mut Statement, longest: i32, params: Option<&[Value]>) -> Result<Rows> {
        if statement.parameter_count() != params.map_or(0, <[Value]>::len) {
            return Err(if params.is_some() { Error::Bindings } else { Error::EarlyBindings });
        }
        let usual = self.connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, longest)?;
        let rows = Rows::gather(&self.connection, statement, params.unwrap_or_default());
        self.connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, usual)?;
        let (mut rows, writes) = (rows?, std::mem::take(&mut self.guard().writes));
        // The statement has run, and must not seem to have failed for want of time to count.
        rows.rows_written += writes.index_entries(&self.connection).unwrap_or_default();
        Ok(rows)
    }

    /// Runs `work` as one transaction, with which the pragmas that it sets also end.
    pub fn atomically<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        self.execute("BEGIN")?;
        let earlier = self.guard().waiver.take();
        let outcome = work();
        let waiver = std::mem::replace(&mut self.guard().waiver, earlier);
        let outcome = outcome.and_then(|value| match waiver {
            Some(Waiver { is_used: false, .. }) => Err(Error::LonePragma.into()),
            _ => Ok(self.execute("COMMIT").map(|()| value)?),
        });
        if !self.connection.is_autocommit() {
            self.execute("ROLLBACK")?;
        }
        if std::mem::take(&mut self.guard().switched) {
            for (name, value) in SWITCHES {
                self.connection.pragma_update(None, name, value).map_err(Error::from)?;
            }
        }
        outcome
    }

    /// In bytes, as of the last commit or spill.
    pub fn size(&self) -> u64 {
        self.pages().size()
    }

    /// What has been committed since the last call. `None` inside a transaction, whose pages are not yet final.
    pub fn take_delta(&self) -> Option<Delta> {
        let delta = self.peek_delta();
        if self.connection.is_autocommit() {
            self.pages().settle();
        }
        delta
    }

    /// What `take_delta` would give.
    pub fn peek_delta(&self) -> Option<Delta> {
        if self.connection.is_autocommit() { self.pages().changes() } else { None }
    }

    /// Undoes all since the last `take_delta`, committed or not.
    pub fn revert(&self) -> Result<()> {
        self.beneath(|pages| {
            pages.revert();
            Ok(())
        })
    }

    /// Follows another copy. Changes of this one's that were never taken are undone.
    pub fn apply(&self, delta: &Delta) -> Result<()> {
        self.beneath(|pages| pages.apply(delta))
    }

    /// Every page, shared rather than copied. It must not be taken inside a transaction.
    pub fn snapshot(&self) -> Delta {
        self.pages().snapshot()
    }

    /// Changes the file under SQLite, as another process would.
    fn beneath(&self, change: impl FnOnce(&mut Pages) -> Result<()>) -> Result<()> {
        if !self.connection.is_autocommit() {
            self.execute("ROLLBACK")?;
        }
        self.vetted.borrow_mut().clear();
        change(&mut self.pages())?;
        self.connection.release_memory()?;
        // A read makes SQLite notice a new schema now, and not at the cost of a Worker's next query.
        self.execute("SELECT 1 FROM sqlite_schema WHERE 0")
    }

    fn execute(&self, sql: &str) -> Result<()> {
        self.connection.prepare_cached(sql)?.raw_query().next()?;
        Ok(())
    }

    fn pages(&self) -> MutexGuard<'_, Pages> {
        self.pages.lock().unwrap()
    }

    fn guard(&self) -> MutexGuard<'_, Guard> {
        self.guard.lock().unwrap()
    }
}
