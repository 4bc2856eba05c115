//! The stores and the Durable Object classes that a config names, once the Worker's own name is known.

use std::collections::BTreeMap;
use std::path::PathBuf;

use edgelab_base::Name;
use edgelab_base::suggest::did_you_mean;
use edgelab_bundle::{Binding, Class};

use edgelab_topology::yaml::quote;

use crate::Error;

/// What a config says of storage.
#[derive(Debug, Default)]
pub struct Storage {
    pub stores: Vec<Store>,
    pub objects: Vec<Objects>,
    /// Those that are left after all migrations, by their present names.
    pub classes: BTreeMap<String, Declared>,
    /// Whether `migrations` or `exports` has had a class.
    pub has_declarations: bool,
}

/// A binding to a KV namespace, a D1 database or an R2 bucket.
#[derive(Debug)]
pub struct Store {
    pub binding: String,
    pub id: Option<String>,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    Kv,
    D1 { database_id: Option<String>, migrations: Migrations },
    R2,
}

/// Where a D1 database's migrations are, and where it notes those that it has had.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Migrations {
    pub folder: PathBuf,
    /// A glob for the files, from the folder. A migration's name is its path from there.
    pub pattern: String,
    pub table: String,
}

/// A binding to a class of Durable Objects.
#[derive(Debug)]
pub struct Objects {
    pub binding: String,
    pub class: String,
    /// `None` for the Worker itself.
    pub worker: Option<Name>,
    /// `FILE:LINE`
    pub place: String,
}

/// A class that the config makes.
#[derive(Debug)]
pub struct Declared {
    pub sql: bool,
    /// The name that it was made under, and a count if earlier classes were too.
    pub origin: String,
    /// `FILE:LINE`
    pub place: String,
}

impl Default for Migrations {
    fn default() -> Self {
        Self { folder: "migrations".into(), pattern: "*.sql".into(), table: "d1_migrations".into() }
    }
}

impl Storage {
    pub fn bindings(&self, worker: &Name) -> BTreeMap<String, Binding> {
        let stores = self.stores.iter().map(|store| {
            // The name under which wrangler would create it.
            let unstated = || format!("{worker}-{}", store.binding.to_lowercase().replace('_', "-"));
            let name = store.id.clone().unwrap_or_else(unstated);
            let binding = match &store.kind {
                Kind::Kv => Binding::Kv { namespace: name },
                Kind::D1 { database_id, .. } => Binding::D1 { database: name, id: database_id.clone() },
                Kind::R2 => Binding::R2 { bucket: name },
            };
            (store.binding.clone(), binding)
        });
        let objects = self.objects.iter().map(|objects| {
            let (worker, class) = (objects.worker.as_ref().unwrap_or(worker).clone(), objects.class.clone());
            (objects.binding.clone(), Binding::DurableObject { worker, class })
        });
        stores.chain(objects).collect()
    }

    /// The Worker's classes, if the config, its bindings and the script's `exports` agree on them.
    pub fn classes(&self, worker: &Name, main: &str, exports: &[String]) -> Result<BTreeMap<String, Class>, Error> {
        let own = self.objects.iter().filter(|objects| objects.worker.as_ref().is_none_or(|it| it == worker));
        let unmade = own.filter(|objects| !self.classes.contains_key(&objects.class)).map(|objects| {
            let (place, class) = (&objects.place, &objects.class);
            let mut hint = did_you_mean(class, self.classes.keys().map(String::as_str));
            if hint.is_empty() {
                hint =
                    format!(": add one with `new_sqlite_classes = [{class:?}]`, or name its Worker in `script_name`");
            }
            format!("{place}: no migration, and nothing in `exports`, makes the class {}{hint}", quote(class))
        });
        let unexported =
            self.classes.iter().filter_map(|(name, it)| expect_export(exports, name, &it.place, main).err());
        let errors: Vec<String> = unmade.chain(unexported).collect();
        if !errors.is_empty() {
            return Err(Error::BadInput(errors.join("\n")));
        }
        let class = |it: &Declared| Class { sql: it.sql, namespace: format!("{worker}/{}", it.origin) };
        Ok(self.classes.iter().map(|(name, declared)| (name.clone(), class(declared))).collect())
    }
}

pub fn expect_export(exports: &[String], class: &str, place: &str, main: &str) -> Result<(), String> {
    if exports.iter().any(|name| name == class) {
        return Ok(());
    }
    let hint = did_you_mean(class, exports.iter().map(String::as_str));
    Err(format!("{place}: {main} does not export the class {}{hint}", quote(class)))
}
