//! What Workers, servers and commands ask of a namespace, and Cloudflare's limits on it.

use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use edge_calls::{Body, Unread, full, operation};
use edgelab_base::lines;
use http::{Request, Response, StatusCode};
use serde::{Deserialize, Serialize};

use crate::refusal::{Refusal, Result};

const PATH: &str = "/kv/";
const MAX_KEY: usize = 512;
const MAX_METADATA: usize = 1024;
/// Also the most that one bulk read gives.
pub const MAX_VALUE: usize = 25 << 20;
const MIN_LIFE_SECONDS: i64 = 60;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Operation {
    /// Gives the value, with an [`About`].
    Get {
        key: String,
        cache_ttl: Option<i64>,
    },
    /// Gives a [`Reading`]. The core's ends with the value that takes it past [`MAX_VALUE`].
    GetMany {
        keys: Vec<String>,
        cache_ttl: Option<i64>,
    },
    /// Comes with the value. Like the next two, it gives a [`Receipt`].
    Put(Put),
    /// All are written, or none.
    PutMany {
        pairs: Vec<Pair>,
    },
    Delete {
        keys: Vec<String>,
    },
    /// Gives a [`Page`].
    List {
        prefix: Option<String>,
        cursor: Option<String>,
        limit: Option<usize>,
    },
}

impl Operation {
    pub fn request(&self, namespace: &str, value: Option<Body>) -> Request<Body> {
        operation::request(PATH, namespace, self, value)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Put {
    pub key: String,
    /// JSON, as the writer spelt it.
    pub metadata: Option<String>,
    pub expiration: Option<i64>,
    pub expiration_ttl: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pair {
    pub put: Put,
    pub base64: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub value: Bytes,
    pub metadata: Option<String>,
    /// In seconds since 1970.
    pub expiration: Option<i64>,
}

/// All of an entry but its value.
#[derive(Debug, Serialize, Deserialize)]
pub struct About {
    pub size: usize,
    pub metadata: Option<String>,
    pub expiration: Option<i64>,
}

/// Counts the core's writes, so that a server can tell which of two answers is the later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Revision(pub i64);

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub revision: Revision,
    pub expiration: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Page {
    pub keys: Vec<Listed>,
    /// Where the next page starts, if there is one.
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    pub expiration: Option<i64>,
    pub metadata: Option<String>,
}

/// Some keys' entries. It travels as a line of JSON, with the values after it.
pub struct Reading {
    pub revision: Revision,
    pub entries: Vec<Option<Entry>>,
}

impl Entry {
    fn about(&self) -> About {
        About { size: self.value.len(), metadata: self.metadata.clone(), expiration: self.expiration }
    }

    pub fn is_live(&self, now: i64) -> bool {
        self.expiration.is_none_or(|expiration| now < expiration)
    }
}

/// The answer to [`Operation::Get`].
pub fn respond(entry: Option<Entry>) -> Response<Body> {
    operation::respond(&entry.as_ref().map(Entry::about), full(entry.map(|entry| entry.value).unwrap_or_default()))
}

impl Reading {
    pub fn to_body(&self) -> Body {
        let abouts: Vec<_> = self.entries.iter().map(|entry| entry.as_ref().map(Entry::about)).collect();
        let mut bytes = lines::line(&(self.revision, abouts)).expect("it has no maps");
        self.entries.iter().flatten().for_each(|entry| bytes.extend_from_slice(&entry.value));
        full(bytes)
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Result<Self> {
        let short = || Refusal::unavailable("The core's answer is incomplete.");
        let (revision, abouts): (_, Vec<Option<About>>) = lines::read(&mut bytes).map_err(|_| short())?;
        // Each is copied, or one small value in the cache would keep all of them in memory.
        let mut entry = |About { size, metadata, expiration }| {
            let value = Bytes::copy_from_slice(bytes.split_off(..size).ok_or_else(short)?);
            Ok(Entry { value, metadata, expiration })
        };
        let entries = abouts.into_iter().map(|about| about.map(&mut entry).transpose()).collect::<Result<_>>()?;
        Ok(Self { revision, entries })
    }
}

impl Put {
    pub(crate) fn entry(&self, value: Bytes, now: i64) -> Result<Entry> {
        check_key(&self.key)?;
        if value.len() > MAX_VALUE {
            return Err(Unread::TooLong { limit: MAX_VALUE }.into());
        }
        if let Some(length) = self.metadata.as_ref().map(String::len).filter(|&length| length > MAX_METADATA) {
            return Err(Refusal::too_large(format!("Metadata length of {length} exceeds limit of {MAX_METADATA}.")));
        }
        let expiration = match (self.expiration_ttl, self.expiration) {
            (Some(ttl @ ..MIN_LIFE_SECONDS), _) => {
                let rule = format!("Expiration TTL must be at least {MIN_LIFE_SECONDS}");
                return Err(Refusal::invalid(format!("Invalid expiration_ttl of {ttl}. {rule}.")));
            }
            (Some(ttl), _) => Some(now.saturating_add(ttl)),
            (None, Some(time)) if time < now + MIN_LIFE_SECONDS => {
                let rule = format!("Expiration times must be at least {MIN_LIFE_SECONDS} seconds in the future");
                return Err(Refusal::invalid(format!("Invalid expiration of {time}. {rule}.")));
            }
            (None, time) => time,
        };
        Ok(Entry { value, metadata: self.metadata.clone(), expiration })
    }
}

pub fn check_key(key: &str) -> Result<()> {
    if matches!(key, "" | "." | "..") {
        return Err(Refusal::invalid(format!("{key:?} is not allowed as a key name.")));
    }
    check_length(key)
}

pub fn check_length(key: &str) -> Result<()> {
    if key.len() <= MAX_KEY {
        return Ok(());
    }
    let message = format!("UTF-8 encoded length of {} exceeds key length limit of {MAX_KEY}.", key.len());
    Err(Refusal::new(StatusCode::URI_TOO_LONG, message))
}

/// In seconds since 1970.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64
}
