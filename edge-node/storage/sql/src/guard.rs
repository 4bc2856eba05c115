//! What a Worker's statements may do. SQLite asks about each table, function and pragma as it compiles one.

use std::sync::{Arc, Mutex};

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;

use crate::indexes::Writes;
use crate::rows::LONGEST_VALUE;
use crate::{Error, Result, allowance, functions};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// Cloudflare's, or workerd's where Cloudflare documents none.
const LIMITS: [(Limit, i32); 12] = [
    (Limit::SQLITE_LIMIT_LENGTH, LONGEST_VALUE),
    (Limit::SQLITE_LIMIT_SQL_LENGTH, 100_000 + "EXPLAIN ".len() as i32),
    (Limit::SQLITE_LIMIT_COLUMN, 100),
    (Limit::SQLITE_LIMIT_EXPR_DEPTH, 100),
    (Limit::SQLITE_LIMIT_COMPOUND_SELECT, 5),
    (Limit::SQLITE_LIMIT_VDBE_OP, 25_000),
    (Limit::SQLITE_LIMIT_FUNCTION_ARG, 127),
    (Limit::SQLITE_LIMIT_ATTACHED, 0),
    (Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 50),
    (Limit::SQLITE_LIMIT_VARIABLE_NUMBER, 100),
    (Limit::SQLITE_LIMIT_TRIGGER_DEPTH, 10),
    (Limit::SQLITE_LIMIT_WORKER_THREADS, 0),
];
/// Steps of SQLite's virtual machine between looks at the clock.
const STEPS: i32 = 100;

const HIDDEN: &str = "_cf_";
const MODULES: [&str; 4] = ["fts5", "fts5vocab", "rtree", "rtree_i32"];
/// Pragmas that only tell, and must be given no value.
const FIGURES: [&str; 2] = ["data_version", "page_size"];
#[rustfmt::skip]
const INQUIRIES: [&str; 9] = [
    "foreign_key_check", "foreign_key_list", "index_info", "index_list", "index_xinfo", "quick_check", "table_info",
    "table_list", "table_xinfo",
];
/// Pragmas that change the connection, and how each starts.
#[rustfmt::skip]
pub(crate) const SWITCHES: [(&str, bool); 7] = [
    ("case_sensitive_like", false), ("defer_foreign_keys", false), ("foreign_keys", true),
    ("ignore_check_constraints", false), ("legacy_alter_table", false), ("recursive_triggers", false),
    ("reverse_unordered_selects", false),
];

#[derive(Default)]
pub(crate) struct Guard {
    /// `None` while the statements are our own.
    pub access: Option<Access>,
    /// Why a statement was refused, where SQLite's "not authorized" would not help.
    pub refusal: Option<Error>,
    /// The statement adds to the schema.
    pub defines: bool,
    /// A statement has set one of the `SWITCHES`.
    pub switched: bool,
    /// A statement has asked for foreign keys to be off.
    pub waiver: Option<Waiver>,
    pub writes: Writes,
}

impl Guard {
    pub fn post(connection: &mut Connection) -> Result<Arc<Mutex<Self>>> {
        for (limit, value) in LIMITS {
            connection.set_limit(limit, value)?;
        }
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        connection.progress_handler(STEPS, Some(allowance::is_spent))?;
        let guard = Arc::new(Mutex::new(Self::default()));
        let posted = guard.clone();
        connection.authorizer(Some(move |context: AuthContext| posted.lock().unwrap().judge(context)))?;
        let told = guard.clone();
        connection.update_hook(Some(move |action, _: &str, table: &str, _| {
            let mut guard = told.lock().unwrap();
            if guard.access.is_some() {
                guard.writes.note_row(action, table);
            }
        }))?;
        Ok(guard)
    }

    fn judge(&mut self, context: AuthContext) -> Authorization {
        use AuthAction::*;
        if self.access.is_none() {
            return Authorization::Allow;
        }
        if let (Some(waiver), Update { table_name, .. } | Delete { table_name }) = (&mut self.waiver, &context.action) {
            waiver.note(table_name);
        }
        if let Update { table_name, column_name } = context.action {
            self.writes.note_column(table_name, column_name);
        }
        let main = context.database_name == Some("main");
        let allowed = match context.action {
            Select | Recursive | Reindex { .. } => true,
            Analyze { table_name } if is_hidden(table_name) => return Authorization::Ignore,
            Analyze { .. } => true,
            Read { table_name, .. } | Insert { table_name } | Update { table_name, .. } | Delete { table_name } => {
                !is_hidden(table_name)
            }
            DropTable { table_name } | DropIndex { table_name, .. } | DropTrigger { table_name, .. } => {
                !is_hidden(table_name)
            }
            DropVtable { .. } | DropView { .. } => true,
            CreateTable { table_name: name } | CreateView { view_name: name } => main && self.define(name),
            CreateIndex { table_name, .. } | CreateTrigger { table_name, .. } => main && self.define(table_name),
            AlterTable { table_name, .. } => self.define(table_name),
            CreateVtable { table_name, module_name } => {
                main && is_among(module_name, MODULES) && self.define(table_name)
            }
            Function { function_name } => functions::is_allowed(function_name),
            Pragma { pragma_name, pragma_value } => self.pragma(pragma_name, pragma_value),
            Transaction { .. } | Savepoint { .. } => self.refuse(Error::Transaction),
            // ATTACH, which VACUUM also needs, and temporary objects, which no other copy would have.
            _ => false,
        };
        if allowed { Authorization::Allow } else { Authorization::Deny }
    }

    fn define(&mut self, name: &str) -> bool {
        self.defines = true;
        !is_hidden(name)
    }

    fn pragma(&mut self, name: &str, value: Option<&str>) -> bool {
        let switch = is_among(name, SWITCHES.map(|(name, _)| name));
        // These two act as they are compiled, or pass for reading.
        if (switch && value.is_some()) || name.eq_ignore_ascii_case("optimize") {
            self.switched |= switch;
            if let Some(value) = value.filter(|_| name.eq_ignore_ascii_case("foreign_keys")) {
                self.waiver = Waiver::from_pragma(value);
            }
            return self.access == Some(Access::Write) || self.refuse(Error::Writes);
        }
        switch
            || (is_among(name, FIGURES) && value.is_none())
            || (is_among(name, INQUIRIES) && !value.is_some_and(is_hidden))
    }

    fn refuse(&mut self, why: Error) -> bool {
        self.refusal = Some(why);
        false
    }
}

pub(crate) fn is_among<const N: usize>(name: &str, names: [&str; N]) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

fn is_hidden(name: &str) -> bool {
    name.get(..HIDDEN.len()).is_some_and(|start| start.eq_ignore_ascii_case(HIDDEN)) || is_among(name, ["dbstat"])
}

/// SQLite does not ask about the new name in a rename, nor about the parent of a foreign key. Through either, a
/// Worker's trigger could come to run inside one of our own statements, which have no deadline.
pub(crate) fn mentions_hidden(sql: &str) -> bool {
    sql.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(is_hidden)
}

/// What is noted from the pragma until one that says `ON`.
#[derive(Default)]
pub(crate) struct Waiver {
    /// Whether a statement has come after the pragma.
    pub is_used: bool,
    /// The tables in which the present statement may update or delete rows. Its own come first.
    pub tables: Vec<String>,
}

impl Waiver {
    /// SQLite takes a word that it does not know for `OFF`.
    pub fn from_pragma(value: &str) -> Option<Self> {
        let is_on = is_among(value, ["on", "yes", "true"]) || value.parse::<u8>().is_ok_and(|number| number > 0);
        (!is_on).then(Self::default)
    }

    pub fn note(&mut self, table: &str) {
        if !table.starts_with("sqlite_") && !self.tables.iter().any(|known| known == table) {
            self.tables.push(table.into());
        }
    }
}
