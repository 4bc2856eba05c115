//! `edgelab d1 migrations`, with wrangler's folder and table, so that either tool can go on from the other.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context as _, Result};
use edge_d1::wire::Cell;
use edge_sql::Value;
use edgelab_project::Migrations;
use serde::Serialize;

use super::database::Database;
use super::print::{counted, printable, text};
use super::script::Script;
use crate::commands::stores::{self, Stores};
use crate::context::{Context, bad_input, table};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Show which migrations a database has had
    List {
        /// Its binding in the project, its name or its id
        database: String,
    },
    /// Apply those that it has not had, in order, each as one transaction
    Apply {
        /// Its binding in the project, its name or its id
        database: String,
    },
}

#[derive(Serialize)]
struct Row {
    name: String,
    /// In UTC. `None` if it is still to be applied.
    applied_at: Option<String>,
}

pub async fn run(args: &stores::Args, action: Action, context: &mut Context) -> Result<()> {
    let (Action::List { database } | Action::Apply { database }) = &action;
    let database = Database::find(args, database)?;
    let migrations = database.migrations.clone().map_err(bad_input)?;
    let names = files(&migrations)?;
    let stores = args.open(context).await?;
    let database = database.reference(&stores).await?;
    let mut applied = applied(&stores, &database, &migrations.table).await?;
    let rows: Vec<Row> = names.into_iter().map(|name| Row { applied_at: applied.remove(&name), name }).collect();
    if let Action::List { .. } = action {
        let cells = |row: &Row| [printable(&row.name), row.applied_at.clone().unwrap_or("not yet".into())];
        return context.print(&rows, || table(["MIGRATION", "APPLIED"], rows.iter().map(cells)));
    }

    let pending: Vec<&str> = rows.iter().filter(|row| row.applied_at.is_none()).map(|row| &*row.name).collect();
    for (done, name) in pending.iter().enumerate() {
        if let Err(error) = apply(&stores, &database, &migrations, name).await {
            eprintln!("Applied {} before {}.", counted(done as u64, "migration"), printable(name));
            return Err(error);
        }
    }
    context.print(&serde_json::json!({ "applied": pending }), || {
        let lines: String = pending.iter().map(|name| format!("Applied {}.\n", printable(name))).collect();
        if lines.is_empty() { "There is no migration to apply.".into() } else { lines }
    })
}

/// Their names, in the order of their leading numbers, so that `10_` follows `9_`.
fn files(Migrations { folder, pattern, .. }: &Migrations) -> Result<Vec<String>> {
    let unreadable = |cause| bad_input(format!("cannot read the migrations in {}: {cause}", folder.display()));
    let root = folder.canonicalize().and_then(|root| root.read_dir().map(|_| root)).map_err(unreadable)?;
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&root.to_string_lossy()));
    // Editors and archivers leave hidden files beside the real ones.
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let mut names = Vec::new();
    for path in glob::glob_with(&pattern, options).map_err(|cause| bad_input(format!("{pattern}: {cause}")))? {
        let path = path.map_err(bad_input)?;
        if !path.is_dir() {
            names.extend(path.strip_prefix(&root).ok().and_then(Path::to_str).map(String::from));
        }
    }
    names.sort_by_cached_key(|name| {
        let digits = name.split(|letter: char| !letter.is_ascii_digit()).next().unwrap_or_default();
        (digits.parse().unwrap_or(u128::MAX), name.clone())
    });
    Ok(names)
}

/// When each was applied. Asking writes nothing.
async fn applied(stores: &Stores, database: &str, table: &str) -> Result<HashMap<String, String>> {
    let ask = async |sql: String, params: &[&str]| {
        let outcomes = Script::parse(table, "").then(sql, params).run(stores, database).await?;
        anyhow::Ok(outcomes.into_iter().next().context("the database gave no result")?.rows)
    };
    if ask("SELECT 1 FROM sqlite_schema WHERE name = ? COLLATE NOCASE".into(), &[table]).await?.is_empty() {
        return Ok(HashMap::new());
    }
    let rows = ask(format!("SELECT name, applied_at FROM {}", quoted(table)), &[]).await?;
    let entry = |row: &Vec<Cell>| match &row[..] {
        [Cell(Value::Text(name)), time] => Some((name.clone(), text(time))),
        _ => None,
    };
    Ok(rows.iter().filter_map(entry).collect())
}

/// The name is unique, so of two commands that race, one fails and changes nothing.
async fn apply(stores: &Stores, database: &str, migrations: &Migrations, name: &str) -> Result<()> {
    let table = quoted(&migrations.table);
    let columns = "id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL";
    let script = Script::read(&migrations.folder.join(name))?
        .then(format!("CREATE TABLE IF NOT EXISTS {table} ({columns})"), &[])
        .then(format!("INSERT INTO {table} (name) VALUES (?)"), &[name]);
    script.run(stores, database).await.map(drop)
}

fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}
