//! The core's file of every database's pages.

use std::path::Path;

use edge_sql::rusqlite::{Connection, Row, params};
use edge_sql::{Delta, Error, Result};

use crate::Bookmark;
use crate::directory::Directory;
use crate::history::{History, Position};

const FORMAT: u32 = 2;
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS databases (name TEXT PRIMARY KEY, origin INTEGER, at INTEGER, length INTEGER);
    CREATE TABLE IF NOT EXISTS aliases (reference TEXT PRIMARY KEY, key TEXT);
    CREATE TABLE IF NOT EXISTS pages (
        name TEXT, number INTEGER, changed INTEGER, content BLOB, PRIMARY KEY (name, number)
    );";

pub(crate) struct Disk(Connection);

impl Disk {
    pub fn open(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder)
            .map_err(|cause| Error::Sql(format!("cannot make {}: {cause}", folder.display())))?;
        let connection = edge_sql::open_durable(&folder.join("pages.sqlite"), FORMAT)?;
        connection.execute_batch(SCHEMA)?;
        Ok(Self(connection))
    }

    pub fn load(&self) -> Result<Vec<(String, History)>> {
        let bookmark = |row: &Row, column| row.get::<_, i64>(column).map(|number| Bookmark(number as u64));
        let mut databases = self.0.prepare("SELECT name, origin, at, length FROM databases")?;
        let mut pages = self.0.prepare("SELECT changed, content FROM pages WHERE name = ? ORDER BY number")?;
        let load = |row: &Row| {
            let name: String = row.get(0)?;
            let position = Position { origin: bookmark(row, 1)?, at: bookmark(row, 2)? };
            let pages = pages.query_map([&name], |page| Ok((bookmark(page, 0)?, page.get::<_, Vec<u8>>(1)?.into())))?;
            let pages = pages.collect::<Result<Vec<_>, _>>()?;
            if pages.len() != row.get::<_, u32>(3)? as usize {
                return Err(Error::Damaged);
            }
            Ok((name, History { position, pages }))
        };
        databases.query_and_then([], load)?.collect()
    }

    pub fn directory(&self) -> Result<Directory> {
        let mut select = self.0.prepare("SELECT reference, key FROM aliases")?;
        let aliases = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(Directory(aliases.collect::<Result<_, _>>()?))
    }

    pub fn add_alias(&self, reference: &str, key: &str) -> Result<()> {
        self.0.execute("INSERT INTO aliases VALUES (?, ?)", [reference, key])?;
        Ok(())
    }

    /// Returns once the commit is durable, or else with none of it written.
    pub fn commit(&mut self, name: &str, position: Position, delta: &Delta) -> Result<()> {
        match self.write(name, position, delta) {
            // Emptying the write-ahead log may make the room.
            Err(Error::Full) if self.0.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").is_ok() => {
                self.write(name, position, delta)
            }
            outcome => outcome,
        }
    }

    fn write(&mut self, name: &str, position: Position, delta: &Delta) -> Result<()> {
        let (origin, at) = (position.origin.0 as i64, position.at.0 as i64);
        let transaction = self.0.transaction()?;
        transaction.prepare_cached("REPLACE INTO databases VALUES (?, ?, ?, ?)")?.execute(params![
            name,
            origin,
            at,
            delta.length()
        ])?;
        transaction
            .prepare_cached("DELETE FROM pages WHERE name = ? AND number >= ?")?
            .execute(params![name, delta.length()])?;
        let upsert = "INSERT INTO pages VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET changed = ?3, content = ?4";
        for (number, page) in delta.pages() {
            transaction.prepare_cached(upsert)?.execute(params![name, number, at, &page[..]])?;
        }
        Ok(transaction.commit()?)
    }
}
