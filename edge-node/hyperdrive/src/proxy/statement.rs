//! A client's prepared statements. They live here, since each transaction may have another connection.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use pgwire::messages::extendedquery::Parse;

use super::Fatal;
use crate::cache::Key;
use crate::classify::Kind;
use crate::protocol::Frame;

/// They are outside the Worker's heap, and so need a limit of their own.
const MOST_BYTES: usize = 32 << 20;
const OVERHEAD: usize = 256;

pub struct Statement {
    parse: Parse,
    pub kind: Kind,
    /// Of its description, within a session. Its name is no part of it: drivers make names up.
    pub key: Key,
    /// The types that the client was told its parameters have. It encodes values to suit, so they hold from then on.
    pub types: OnceCell<Vec<u32>>,
    /// The `RowDescription` or `NoData` that the client was last given.
    pub columns: RefCell<Option<Frame>>,
}

impl Statement {
    pub fn new(parse: Parse, kind: Kind) -> Self {
        let key = Key::ROOT.and([b"statement", parse.query.as_bytes(), &packed(&parse.type_oids)]);
        Self { parse, kind, key, types: OnceCell::new(), columns: RefCell::default() }
    }

    pub fn name(&self) -> &Option<String> {
        &self.parse.name
    }

    pub fn sql(&self) -> &str {
        &self.parse.query
    }

    fn types(&self) -> &[u32] {
        self.types.get().unwrap_or(&self.parse.type_oids)
    }

    pub fn recall(&self) -> Result<Frame, Fatal> {
        Ok(Frame::encode(&Parse::new(self.name().clone(), self.parse.query.clone(), self.types().to_vec()))?.recall())
    }

    /// Of the answer to a `Bind` that has these `arguments` after its names.
    pub fn key_of_answer(&self, arguments: &[u8]) -> Key {
        self.key.and([&packed(self.types()), arguments])
    }

    fn weight(&self) -> usize {
        OVERHEAD
            + self.parse.query.len()
            + 2 * self.name().as_ref().map_or(0, String::len)
            + 4 * self.parse.type_oids.len()
    }
}

fn packed(types: &[u32]) -> Vec<u8> {
    types.iter().flat_map(|oid| oid.to_be_bytes()).collect()
}

#[derive(Default)]
pub struct Statements {
    by_name: HashMap<Option<String>, Rc<Statement>>,
    bytes: usize,
}

impl Statements {
    pub fn get(&self, name: &Option<String>) -> Option<Rc<Statement>> {
        self.by_name.get(name).cloned()
    }

    pub fn insert(&mut self, statement: Rc<Statement>) -> Result<(), Fatal> {
        self.close(statement.name());
        self.bytes += statement.weight();
        self.by_name.insert(statement.name().clone(), statement);
        if self.bytes > MOST_BYTES {
            let message = format!("a connection's prepared statements may take {} MiB", MOST_BYTES >> 20);
            return Err(Fatal { code: "54000", message });
        }
        Ok(())
    }

    pub fn close(&mut self, name: &Option<String>) {
        self.bytes -= self.by_name.remove(name).map_or(0, |statement| statement.weight());
    }

    /// Takes back a statement whose `Parse` failed, unless a later one has its name by now.
    pub fn retract(&mut self, statement: &Rc<Statement>) {
        if self.by_name.get(statement.name()).is_some_and(|known| Rc::ptr_eq(known, statement)) {
            self.close(statement.name());
        }
    }
}
