//! `edgelab objects`: list the Durable Objects, and read one. Only its owner may write to an object, so these
//! work on a copy of what the core has stored.

mod stored;

use std::time::SystemTime;

use anyhow::{Context as _, Result, bail};
use edge_calls::{collect, empty, read_json};
use edge_d1::wire::Cell;
use edge_objects::{LIST, Listing, PAGES};
use edge_sql::{Access, Database, Delta, Limits};
use edgelab_base::suggest::did_you_mean;
use http::Request;
use serde_json::{Map, json};

use super::d1::print::{printable, text};
use super::deploy::size;
use super::stores::{self, Stores};
use crate::context::{Context, bad_input, table, wide_table};

/// As many digits of an id as the table shows.
const SHORT_ID: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    stores: stores::Args,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the objects that are alive or have stored something (the default)
    List {
        /// Only those of this class
        class: Option<String>,
    },
    /// Show an object's keys and values, or one value
    Get {
        #[command(flatten)]
        object: Choice,
        key: Option<String>,
    },
    /// Run a query that only reads on an object's tables
    Sql {
        #[command(flatten)]
        object: Choice,
        query: String,
    },
}

#[derive(clap::Args)]
struct Choice {
    /// CLASS, or WORKER/CLASS
    class: String,
    /// Its name, or its id, of which the first 12 digits will do
    object: String,
}

pub async fn run(Args { action, stores }: Args, context: &mut Context) -> Result<()> {
    let stores = stores.open(context).await?;
    match action.unwrap_or(Action::List { class: None }) {
        Action::List { class } => list(&listings(&stores, class.as_deref()).await?, context),
        Action::Get { object, key } => get(&object.copy(&stores).await?, key, context),
        Action::Sql { object, query } => sql(&object.copy(&stores).await?, &query, context),
    }
}

fn full_class(listing: &Listing) -> String {
    format!("{}/{}", listing.worker, listing.class)
}

async fn listings(stores: &Stores, class: Option<&str>) -> Result<Vec<Listing>> {
    let mut all: Vec<Listing> = read_json(stores.ask(Request::get(LIST).body(empty())?).await?.into_body()).await?;
    all.retain(|listing| class.is_none_or(|class| listing.class == class || full_class(listing) == class));
    Ok(all)
}

impl Choice {
    async fn copy(&self, stores: &Stores) -> Result<Database> {
        let object = self.among(&listings(stores, Some(&self.class)).await?)?.object().context("its id is damaged")?;
        let pages = stores.ask(Request::post(PAGES).body(edge_calls::json(&object))?).await?;
        let pages = Delta::from_bytes(collect(pages.into_body(), usize::MAX).await?)?;
        Ok(Database::from_delta(&pages, Limits::default())?)
    }

    fn among<'a>(&self, listings: &'a [Listing]) -> Result<&'a Listing> {
        let Self { class, object } = self;
        let mut found: Vec<_> = listings.iter().filter(|listing| listing.name.as_ref() == Some(object)).collect();
        if found.is_empty() && object.len() >= SHORT_ID {
            found.extend(listings.iter().filter(|listing| listing.id.starts_with(&object.to_ascii_lowercase())));
        }
        match found[..] {
            [one] => Ok(one),
            [] => {
                let hint = did_you_mean(object, listings.iter().filter_map(|listing| listing.name.as_deref()));
                bail!("`{class}` has no object `{object}`{}; see `edgelab objects list`", printable(&hint))
            }
            _ => {
                let choices: Vec<_> = found.iter().map(|one| format!("{} {}", full_class(one), one.id)).collect();
                Err(bad_input(format!("several objects fit; name one of: {}", printable(&choices.join(", ")))))
            }
        }
    }
}

fn list(listings: &[Listing], context: &mut Context) -> Result<()> {
    context.print(&listings, || {
        if listings.is_empty() {
            return "No object is alive or has stored anything.".into();
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let cells = |listing: &Listing| {
            let alarm = listing.alarm.map(|at| match at.saturating_sub(now).div_ceil(1000) {
                0 => "due".into(),
                seconds @ ..120 => format!("in {seconds} s"),
                seconds @ ..7200 => format!("in {} min", seconds / 60),
                seconds => format!("in {} h", seconds / 3600),
            });
            [
                printable(&full_class(listing)),
                listing.id.chars().take(SHORT_ID).collect(),
                printable(listing.name.as_deref().unwrap_or("-")),
                listing.home.to_string(),
                listing.owner.as_deref().unwrap_or("-").into(),
                size(listing.size as usize),
                alarm.unwrap_or("-".into()),
            ]
        };
        table(["CLASS", "ID", "NAME", "HOME", "OWNER", "SIZE", "ALARM"], listings.iter().map(cells))
    })
}

fn get(database: &Database, key: Option<String>, context: &mut Context) -> Result<()> {
    let values = stored::values(database, key.as_deref())?;
    if let Some(key) = key {
        let value = values.get(&key).with_context(|| format!("the object has no key `{key}`"))?;
        return context.print(value, || printable(&value.to_string()));
    }
    context.print(&values, || {
        if values.is_empty() {
            return "The object has no keys; `edgelab objects sql` reads its tables.".into();
        }
        table(["KEY", "VALUE"], values.iter().map(|(key, value)| [printable(key), printable(&value.to_string())]))
    })
}

fn sql(database: &Database, query: &str, context: &mut Context) -> Result<()> {
    let deadline = std::time::Instant::now() + Limits::default().time;
    let found = database.run_until(deadline, Access::Read, query, &[]).map_err(|error| match error {
        edge_sql::Error::Writes => bad_input("the query would write, which only the object itself may do"),
        error => bad_input(error),
    })?;
    let rows: Vec<Vec<Cell>> = found.rows.into_iter().map(|row| row.into_iter().map(Cell).collect()).collect();
    let record = |row: &Vec<Cell>| found.columns.iter().cloned().zip(row.iter().map(|cell| json!(cell))).collect();
    context.print(&rows.iter().map(record).collect::<Vec<Map<_, _>>>(), || {
        let headings = found.columns.iter().map(|column| printable(column));
        wide_table(headings, rows.iter().map(|row| row.iter().map(text).collect()))
    })
}
