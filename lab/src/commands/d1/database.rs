//! Which database a command means.

use anyhow::Result;
use edge_d1::wire::{self, Listed};
use edgelab_base::StoreKind;
use edgelab_bundle::Binding;
use edgelab_project::{Bound, Migrations};

use super::print::printable;
use crate::commands::stores::{self, Stores};
use crate::context::bad_input;

pub struct Database {
    name: String,
    id: Option<String>,
    /// With no project, wrangler's defaults. It is an error if the project does not bind the database.
    pub migrations: Result<Migrations, String>,
}

impl Database {
    /// `word` is a binding in the project at hand, a name or an id.
    pub fn find(args: &stores::Args, word: &str) -> Result<Self> {
        let unbound = Self { name: args.id(StoreKind::D1, word)?, id: None, migrations: Ok(Migrations::default()) };
        let Some(Bound { file, bindings, migrations }) = args.project()? else { return Ok(unbound) };
        let databases = bindings.iter().filter_map(|(binding, target)| match target {
            Binding::D1 { database, id } => Some((binding, database, id)),
            _ => None,
        });
        let mut found: Vec<_> = databases.clone().filter(|(binding, ..)| *binding == word).collect();
        if found.is_empty() {
            found.extend(databases.filter(|(_, name, id)| *name == word || id.as_deref() == Some(word)));
        }
        let Some(&(binding, name, id)) = found.first() else {
            let lack = format!("{file} has no database `{word}` among its `d1_databases`");
            return Ok(Self { migrations: Err(lack), ..unbound });
        };
        if found.iter().any(|(.., other)| *other != id) {
            let bindings: Vec<_> = found.iter().map(|(binding, ..)| binding.as_str()).collect();
            let bindings = bindings.join(", ");
            return Err(bad_input(format!("{file} has several databases `{word}`: give one's binding ({bindings})")));
        }
        Ok(Self { name: name.clone(), id: id.clone(), migrations: Ok(migrations[binding].clone()) })
    }

    /// How the stores know it. A name alone is refused if several databases have it.
    pub async fn reference(&self, stores: &Stores) -> Result<String> {
        let Self { name, id, .. } = self;
        if id.is_some() {
            return Ok(wire::reference(name, id.as_deref()));
        }
        let named = list(stores).await?.into_iter().filter(|listed| listed.name == *name);
        let ids: Vec<_> = named.filter_map(|listed| listed.id).collect();
        match &ids[..] {
            [] => Ok(name.clone()),
            [id] => Ok(wire::reference(name, Some(id))),
            _ if ids.contains(name) => Ok(wire::reference(name, Some(name))),
            _ => {
                let ids = printable(&ids.join(", "));
                Err(bad_input(format!("several databases are named `{name}`: give one's id ({ids})")))
            }
        }
    }
}

pub async fn list(stores: &Stores) -> Result<Vec<Listed>> {
    Ok(edge_calls::read_json(stores.ask(wire::list()).await?.into_body()).await?)
}
