//! What Workers and commands ask of a bucket, and Cloudflare's limits on it.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use edge_calls::{Body, operation};
use http::Request;
use serde::{Deserialize, Serialize};

use crate::digests::{Algorithm, Checksums};
use crate::encryption::Key;
use crate::error::{Error, Result};
use crate::range::{Range, Span};

pub const PATH: &str = "/r2/";
const MAX_KEY: usize = 1024;
const MAX_METADATA: usize = 8192;
/// Of one `put`, or of one part.
pub const MAX_SIZE: u64 = (5 << 30) - (5 << 20);
/// Of a page, or of one deletion.
pub const MAX_KEYS: usize = 1000;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Operation {
    /// Gives the [`Object`], or null.
    Head {
        key: String,
    },
    /// Gives the bytes, with a [`Found`] or null.
    Get {
        key: String,
        only_if: Option<Condition>,
        range: Option<Range>,
        ssec_key: Option<Key>,
    },
    /// Comes with the bytes. Gives the [`Object`], or null if the condition does not hold.
    Put {
        key: String,
        attributes: Attributes,
        only_if: Option<Condition>,
        checksum: Option<(Algorithm, String)>,
        ssec_key: Option<Key>,
    },
    Delete {
        keys: Vec<String>,
    },
    /// Gives a [`Page`].
    List(Listing),
    /// Gives the upload's id.
    CreateMultipartUpload {
        key: String,
        attributes: Attributes,
        ssec_key: Option<Key>,
    },
    /// Comes with the bytes. Gives the part's ETag.
    UploadPart {
        key: String,
        upload_id: String,
        part_number: u16,
        ssec_key: Option<Key>,
    },
    /// Takes each part's number and ETag. Gives the [`Object`].
    CompleteMultipartUpload {
        key: String,
        upload_id: String,
        parts: Vec<(u16, String)>,
    },
    AbortMultipartUpload {
        key: String,
        upload_id: String,
    },
}

impl Operation {
    pub fn request(&self, bucket: &str, bytes: Option<Body>) -> Request<Body> {
        operation::request(PATH, bucket, self, bytes)
    }
}

/// What the writer says about an object.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Attributes {
    /// By the names that a Worker uses, such as `contentType`.
    pub http_metadata: BTreeMap<String, String>,
    pub custom_metadata: BTreeMap<String, String>,
    pub storage_class: Option<String>,
    /// The MD5 of a key that a reader has to show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ssec_key_md5: Option<String>,
    /// Whether that key encrypts the bytes. In the first format of the index it did not.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub encrypted: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Object {
    pub key: String,
    /// Also the name of its file.
    pub version: String,
    pub size: u64,
    pub etag: String,
    /// In milliseconds since 1970.
    pub uploaded: i64,
    pub checksums: Checksums,
    /// Of each part but the last, if the object is encrypted and was uploaded in parts.
    #[serde(default, rename = "partSize", skip_serializing_if = "Option::is_none")]
    pub part_size: Option<u64>,
    #[serde(flatten)]
    pub attributes: Attributes,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Found {
    pub object: Object,
    /// The bytes that follow. `None` if the condition does not hold.
    pub range: Option<Span>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Listing {
    pub prefix: String,
    pub delimiter: String,
    pub start_after: String,
    pub cursor: Option<String>,
    pub limit: Option<i64>,
    pub http_metadata: bool,
    pub custom_metadata: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    pub objects: Vec<Object>,
    pub delimited_prefixes: Vec<String>,
    /// Where the next page starts, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

impl Attributes {
    pub(crate) fn under(self, key: Option<Key>) -> Self {
        Self { ssec_key_md5: key.map(Key::md5), encrypted: key.is_some(), ..self }
    }

    /// The key for the bytes, given the one that a caller has shown.
    pub(crate) fn unlock(&self, shown: Option<Key>) -> Result<Option<Key>> {
        let why = match (&self.ssec_key_md5, shown) {
            (stored, _) if *stored == shown.map(Key::md5) => return Ok(shown.filter(|_| self.encrypted)),
            (None, _) => "The object was stored without an SSE-C key.",
            (_, None) => "The object was stored with an SSE-C key, so this call needs that ssecKey.",
            _ => "The SSE-C key is not the one that the object was stored with.",
        };
        Err(Error::Invalid(why.into()))
    }

    pub(crate) fn check(&self) -> Result<()> {
        let size = |map: &BTreeMap<String, String>| map.iter().map(|(name, value)| name.len() + value.len()).sum();
        if usize::max(size(&self.http_metadata), size(&self.custom_metadata)) > MAX_METADATA {
            return Err(Error::Metadata);
        }
        match self.storage_class.as_deref() {
            None | Some("Standard" | "InfrequentAccess") => Ok(()),
            Some(_) => Err(Error::Invalid("The storage class must be Standard or InfrequentAccess.".into())),
        }
    }
}

pub fn check_key(key: &str) -> Result<()> {
    if (1..=MAX_KEY).contains(&key.len()) { Ok(()) } else { Err(Error::Key) }
}

/// In milliseconds since 1970.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    /// Each as in a header: `*`, `"strong"` or `W/"weak"`.
    pub etag_matches: Option<Vec<String>>,
    pub etag_does_not_match: Option<Vec<String>>,
    /// In milliseconds since 1970.
    pub uploaded_before: Option<i64>,
    pub uploaded_after: Option<i64>,
    pub seconds_granularity: bool,
}
