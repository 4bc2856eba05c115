//! `edgelab r2`: reads and seeds a bucket. Objects are streamed, whatever their size.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use edge_calls::{operation, read_json};
use edge_r2::{Attributes, Found, Listing, Object, Operation, Page, Range};
use edgelab_base::StoreKind;
use serde_json::json;

use super::contents;
use super::stores::{self, Stores};
use crate::context::{Context, bad_input, table};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    stores: stores::Args,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Args)]
struct Place {
    /// The bucket's binding in the project, or its name. `BUCKET/KEY` stands for both
    bucket: String,
    key: Option<String>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// List the objects
    List {
        /// The bucket's binding in the project, or its name
        bucket: String,
        /// Only the keys that start with this
        #[arg(long, default_value = "", hide_default_value = true)]
        prefix: String,
        /// Show the keys that go on to this text as one, like a folder
        #[arg(long, default_value = "", hide_default_value = true)]
        delimiter: String,
    },
    /// Print or save an object. With --json, print what is known about it
    Get {
        #[command(flatten)]
        place: Place,
        /// Save it here
        #[arg(long, short)]
        file: Option<PathBuf>,
        /// Only these bytes: `0-99`, `100-` or `-100`
        #[arg(long, allow_hyphen_values = true, value_parser = byte_range)]
        range: Option<Range>,
    },
    /// Write an object
    Put {
        #[command(flatten)]
        place: Place,
        /// With `-`, standard input
        #[arg(long, short)]
        file: PathBuf,
        #[command(flatten)]
        metadata: Metadata,
    },
    /// Delete an object
    Delete {
        #[command(flatten)]
        place: Place,
    },
}

#[derive(clap::Args)]
#[command(next_help_heading = "Metadata")]
struct Metadata {
    #[arg(long)]
    content_type: Option<String>,
    #[arg(long)]
    content_language: Option<String>,
    #[arg(long)]
    content_disposition: Option<String>,
    #[arg(long)]
    content_encoding: Option<String>,
    #[arg(long)]
    cache_control: Option<String>,
    /// Custom metadata; can be repeated
    #[arg(long = "metadata", value_name = "NAME=VALUE", value_parser = name_and_value)]
    custom: Vec<(String, String)>,
}

fn byte_range(text: &str) -> Result<Range, &'static str> {
    Range::parse(text).ok_or("expected FIRST-LAST, FIRST- or -COUNT")
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}

impl From<Metadata> for Attributes {
    fn from(metadata: Metadata) -> Self {
        let http = [
            ("contentType", metadata.content_type),
            ("contentLanguage", metadata.content_language),
            ("contentDisposition", metadata.content_disposition),
            ("contentEncoding", metadata.content_encoding),
            ("cacheControl", metadata.cache_control),
        ];
        Self {
            http_metadata: http.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect(),
            custom_metadata: metadata.custom.into_iter().collect(),
            ..Self::default()
        }
    }
}

impl Place {
    /// The bucket's own name, and the key.
    fn resolve(&self, stores: &stores::Args) -> Result<(String, String)> {
        let both = self.key.as_deref().map(|key| (self.bucket.as_str(), key)).or(self.bucket.split_once('/'));
        let (bucket, key) = both.ok_or_else(|| bad_input("name the object too, as in `BUCKET KEY` or `BUCKET/KEY`"))?;
        Ok((stores.id(StoreKind::R2, bucket)?, key.to_owned()))
    }
}

pub async fn run(Args { stores, verb }: Args, context: &mut Context) -> Result<()> {
    match verb {
        Verb::List { bucket, prefix, delimiter } => {
            let listing =
                Listing { prefix, delimiter, http_metadata: true, custom_metadata: true, ..Listing::default() };
            let bucket = stores.id(StoreKind::R2, &bucket)?;
            let all = list(&stores.open(context).await?, &bucket, listing).await?;
            context.print(&all, || {
                let shown = |key: &str| key.escape_debug().to_string();
                let folders = all.delimited_prefixes.iter().map(|prefix| [shown(prefix), String::new(), String::new()]);
                let objects = all.objects.iter().map(|one| [shown(&one.key), one.size.to_string(), one.etag.clone()]);
                table(["KEY", "BYTES", "ETAG"], folders.chain(objects))
            })
        }
        Verb::Get { place, file, range } => {
            let ((bucket, key), stores) = (place.resolve(&stores)?, stores.open(context).await?);
            let get = Operation::Get { key: key.clone(), only_if: None, range, ssec_key: None };
            let response = stores.ask(get.request(&bucket, None)).await?;
            let found: Option<Found> = operation::about(&response)?;
            let found = found.ok_or_else(|| anyhow!("`{bucket}` has no object {key:?}"))?;
            match file {
                Some(file) => contents::save(response.into_body(), &file).await?,
                None if context.json => {}
                None => contents::copy(response.into_body(), tokio::io::stdout()).await?,
            }
            context.print(&found.object, String::new)
        }
        Verb::Put { place, file, metadata } => {
            let ((bucket, key), bytes) = (place.resolve(&stores)?, contents::read(&file).await?);
            let put =
                Operation::Put { key, attributes: metadata.into(), only_if: None, checksum: None, ssec_key: None };
            let stores = stores.open(context).await?;
            let object: Object = read_json(stores.ask(put.request(&bucket, Some(bytes))).await?.into_body()).await?;
            context.print(&object, || format!("Wrote {} bytes to {:?}.", object.size, object.key))
        }
        Verb::Delete { place } => {
            let (bucket, key) = place.resolve(&stores)?;
            let delete = Operation::Delete { keys: vec![key.clone()] };
            stores.open(context).await?.ask(delete.request(&bucket, None)).await?;
            context.print(&json!({ "deleted": 1 }), || format!("Deleted {key:?}."))
        }
    }
}

/// Every page as one.
async fn list(stores: &Stores, bucket: &str, mut listing: Listing) -> Result<Page> {
    let mut all = Page::default();
    loop {
        let response = stores.ask(Operation::List(listing.clone()).request(bucket, None)).await?;
        let page: Page = read_json(response.into_body()).await?;
        all.objects.extend(page.objects);
        all.delimited_prefixes.extend(page.delimited_prefixes);
        listing.cursor = page.cursor;
        if listing.cursor.is_none() {
            return Ok(all);
        }
    }
}
