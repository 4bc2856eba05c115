//! `edgelab kv`: reads and seeds a namespace at the core, past every server's cache.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use edge_calls::{Body, collect, full, operation, read_json};
use edge_kv::{About, MAX_VALUE, Operation, Page, Pair, Put};
use edgelab_base::StoreKind;
use http::Response;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::contents;
use super::stores::{self, Stores};
use crate::context::{Context, bad_input, table};
use crate::inputs;

/// In Base64, it still fits into one call.
const LARGEST_BULK_FILE: usize = 90 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    stores: stores::Args,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Args)]
struct Namespace {
    /// Its binding in the project, or its id
    namespace: String,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// List the keys, with their expiry and metadata
    List {
        #[command(flatten)]
        of: Namespace,
        /// Only the keys that start with this
        #[arg(long)]
        prefix: Option<String>,
    },
    /// Print a value, byte for byte
    Get {
        #[command(flatten)]
        of: Namespace,
        key: String,
    },
    /// Write a value
    Put {
        #[command(flatten)]
        of: Namespace,
        key: String,
        #[arg(required_unless_present = "path", conflicts_with = "path", allow_negative_numbers = true)]
        value: Option<String>,
        /// Take the value from a file, or with `-` from standard input
        #[arg(long, visible_alias = "file", value_name = "FILE")]
        path: Option<PathBuf>,
        /// Let it expire after this long
        #[arg(long, value_name = "SECONDS", conflicts_with = "expiration")]
        ttl: Option<i64>,
        /// Let it expire at this time, counted from 1970
        #[arg(long, value_name = "SECONDS")]
        expiration: Option<i64>,
        /// Keep this with it
        #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
        metadata: Option<Value>,
    },
    /// Delete keys
    Delete {
        #[command(flatten)]
        of: Namespace,
        #[arg(required = true)]
        keys: Vec<String>,
    },
    /// Write, read or delete the keys in a JSON file of wrangler's form
    Bulk {
        action: Action,
        #[command(flatten)]
        of: Namespace,
        /// With `-`, standard input
        file: PathBuf,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    Put,
    Get,
    Delete,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    key: String,
    value: String,
    #[serde(default)]
    base64: bool,
    expiration: Option<i64>,
    expiration_ttl: Option<i64>,
    metadata: Option<Value>,
}

/// The output of `list` will do, and so will the input of `bulk put`.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a key, or an object with a `name`")]
enum Named {
    Bare(String),
    Listed {
        #[serde(alias = "key")]
        name: String,
    },
}

struct Store {
    stores: Stores,
    id: String,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let (Verb::List { of, .. }
    | Verb::Get { of, .. }
    | Verb::Put { of, .. }
    | Verb::Delete { of, .. }
    | Verb::Bulk { of, .. }) = &args.verb;
    let store = Store { id: args.stores.id(StoreKind::Kv, &of.namespace)?, stores: args.stores.open(context).await? };
    match args.verb {
        Verb::List { prefix, .. } => store.list(prefix, context).await,
        Verb::Get { key, .. } => {
            let found = store.get(&key).await?.ok_or_else(|| anyhow!("`{}` has no key {key:?}", store.id))?;
            if context.json {
                return context.print(&describe(found), String::new);
            }
            contents::copy(full(found.1), tokio::io::stdout()).await
        }
        Verb::Put { key, value, path, ttl, expiration, metadata, .. } => {
            let value = match path {
                Some(path) => read(&path, MAX_VALUE).await?,
                None => value.unwrap_or_default().into(),
            };
            let put = Put { key, metadata: metadata.map(|json| json.to_string()), expiration, expiration_ttl: ttl };
            store.ask(Operation::Put(put), Some(full(value))).await?;
            report(context, "written", 1)
        }
        Verb::Delete { keys, .. } => store.delete(keys, context).await,
        Verb::Bulk { action: Action::Delete, file, .. } => store.delete(keys_in(&file).await?, context).await,
        Verb::Bulk { action: Action::Put, file, .. } => {
            let pairs: Vec<Pair> = items_in(&file).await?.into_iter().map(pair).collect();
            let count = pairs.len();
            store.ask(Operation::PutMany { pairs }, None).await?;
            report(context, "written", count)
        }
        Verb::Bulk { action: Action::Get, file, .. } => {
            let mut values = Map::new();
            for key in keys_in(&file).await? {
                let value = store.get(&key).await?.map(describe);
                values.insert(key, value.into());
            }
            context.print(&values, || format!("{:#}", json!(values)))
        }
    }
}

impl Store {
    async fn ask(&self, operation: Operation, value: Option<Body>) -> Result<Response<Body>> {
        self.stores.ask(operation.request(&self.id, value)).await
    }

    async fn get(&self, key: &str) -> Result<Option<(About, Bytes)>> {
        let response = self.ask(Operation::Get { key: key.to_owned(), cache_ttl: None }, None).await?;
        let about: Option<About> = operation::about(&response)?;
        Ok(about.zip(Some(collect(response.into_body(), MAX_VALUE).await?)))
    }

    async fn delete(&self, keys: Vec<String>, context: &mut Context) -> Result<()> {
        let count = keys.len();
        self.ask(Operation::Delete { keys }, None).await?;
        report(context, "deleted", count)
    }

    async fn list(&self, prefix: Option<String>, context: &mut Context) -> Result<()> {
        let (mut keys, mut cursor) = (Vec::new(), Some(String::new()));
        while cursor.is_some() {
            let response = self.ask(Operation::List { prefix: prefix.clone(), cursor, limit: None }, None).await?;
            let page: Page = read_json(response.into_body()).await?;
            keys.extend(page.keys);
            cursor = page.cursor;
        }
        let described = keys.iter().map(|key| annotate(json!({ "name": key.name }), key.expiration, &key.metadata));
        context.print(&described.collect::<Vec<_>>(), || {
            let rows = keys.iter().map(|key| {
                let expiration = key.expiration.map(|time| time.to_string()).unwrap_or_default();
                [key.name.escape_debug().to_string(), expiration, key.metadata.clone().unwrap_or_default()]
            });
            table(["KEY", "EXPIRATION", "METADATA"], rows)
        })
    }
}

/// In the form that `bulk put` takes.
fn describe((about, value): (About, Bytes)) -> Value {
    let described = match str::from_utf8(&value) {
        Ok(text) => json!({ "value": text }),
        Err(_) => json!({ "value": BASE64_STANDARD.encode(value), "base64": true }),
    };
    annotate(described, about.expiration, &about.metadata)
}

fn annotate(mut described: Value, expiration: Option<i64>, metadata: &Option<String>) -> Value {
    if let Some(expiration) = expiration {
        described["expiration"] = expiration.into();
    }
    if let Some(metadata) = metadata {
        described["metadata"] = serde_json::from_str(metadata).unwrap_or_else(|_| metadata.as_str().into());
    }
    described
}

fn pair(Written { key, value, base64, expiration, expiration_ttl, metadata }: Written) -> Pair {
    let put = Put { key, metadata: metadata.map(|json| json.to_string()), expiration, expiration_ttl };
    Pair { put, base64: if base64 { value } else { BASE64_STANDARD.encode(value) } }
}

async fn read(path: &Path, limit: usize) -> Result<Bytes> {
    collect(contents::read(path).await?, limit).await.map_err(|error| bad_input(format!("{}: {error}", path.display())))
}

async fn items_in<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let bytes = read(path, LARGEST_BULK_FILE).await?;
    let json = inputs::text(&bytes).map_err(|error| bad_input(format!("{}: {error}", path.display())))?;
    serde_json::from_str(&json)
        .map_err(|error| bad_input(format!("{} is not a JSON list of keys: {error}", path.display())))
}

async fn keys_in(path: &Path) -> Result<Vec<String>> {
    Ok(items_in(path).await?.into_iter().map(|(Named::Bare(name) | Named::Listed { name })| name).collect())
}

fn report(context: &mut Context, done: &str, count: usize) -> Result<()> {
    context.print(&json!({ done: count }), || format!("{count} {} {done}.", if count == 1 { "key" } else { "keys" }))
}
