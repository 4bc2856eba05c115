//! `edgelab d1`: list the databases, run SQL on one, and migrate it.

mod database;
mod migrations;
pub mod print;
mod script;

use std::path::PathBuf;

use anyhow::Result;
use edge_d1::wire::{Cell, Listed, Outcome};
use serde_json::json;

use self::database::Database;
use self::print::{counted, printable, text};
use self::script::Script;
use super::deploy::size;
use super::stores;
use crate::context::{Context, table, wide_table};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    stores: stores::Args,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the databases, and how many of their replicas are up to date
    List,
    /// Run SQL on a database's primary, as one transaction
    Execute {
        /// Its binding in the project, its name or its id
        database: String,
        #[command(flatten)]
        source: Source,
    },
    /// List or apply a project's migrations
    #[command(subcommand)]
    Migrations(migrations::Action),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Source {
    /// One or more statements
    #[arg(long, value_name = "SQL", allow_hyphen_values = true)]
    command: Option<String>,
    /// A file of statements
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
}

pub async fn run(Args { action, stores }: Args, context: &mut Context) -> Result<()> {
    match action {
        Action::List => list(&stores, context).await,
        Action::Execute { database, source } => execute(&stores, &database, source, context).await,
        Action::Migrations(action) => migrations::run(&stores, action, context).await,
    }
}

async fn list(stores: &stores::Args, context: &mut Context) -> Result<()> {
    let databases = database::list(&stores.open(context).await?).await?;
    context.print(&databases, || {
        if databases.is_empty() {
            return "No database has been written to.".into();
        }
        let cells = |database: &Listed| {
            let behind = database.replicas.iter().filter(|replica| replica.bookmark != Some(database.bookmark));
            let behind: Vec<&str> = behind.map(|replica| &*replica.node).collect();
            let mut replicas = format!("{} of {}", database.replicas.len() - behind.len(), database.replicas.len());
            if !behind.is_empty() {
                replicas += &format!(" (not {})", behind.join(", "));
            }
            let id = printable(database.id.as_deref().unwrap_or("-"));
            [printable(&database.name), id, size(database.size as usize), database.bookmark.to_string(), replicas]
        };
        table(["DATABASE", "ID", "SIZE", "BOOKMARK", "REPLICAS UP TO DATE"], databases.iter().map(cells))
    })
}

async fn execute(stores: &stores::Args, database: &str, source: Source, context: &mut Context) -> Result<()> {
    let script = match source.file {
        Some(path) => Script::read(&path)?,
        None => Script::parse("--command", &source.command.unwrap_or_default()),
    };
    let (database, stores) = (Database::find(stores, database)?, stores.open(context).await?);
    let outcomes = script.run(&stores, &database.reference(&stores).await?).await?;
    drop(stores);
    // The form of `wrangler d1 execute --json`.
    let result = |outcome: &Outcome| {
        let record =
            |row: &Vec<Cell>| outcome.columns.iter().cloned().zip(row.iter().map(|cell| json!(cell))).collect();
        let records: Vec<serde_json::Map<_, _>> = outcome.rows.iter().map(record).collect();
        json!({ "results": records, "success": true, "meta": outcome.meta })
    };
    context.print(&outcomes.iter().map(result).collect::<Vec<_>>(), || {
        let draw = |outcome: &Outcome| {
            let rows = outcome.rows.iter().map(|row| row.iter().map(text).collect());
            wide_table(outcome.columns.iter().map(|column| printable(column)), rows)
        };
        let mut parts: Vec<String> = outcomes.iter().filter(|outcome| !outcome.columns.is_empty()).map(draw).collect();
        let changes = outcomes.iter().map(|outcome| outcome.meta.changes).sum();
        parts.push(format!(
            "Ran {}, which changed {}.",
            counted(outcomes.len() as u64, "statement"),
            counted(changes, "row")
        ));
        parts.join("\n\n")
    })
}
