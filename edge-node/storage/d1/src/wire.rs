//! What Workers and commands say to a database, as JSON.
//!
//! | Call | Body | Response |
//! |---|---|---|
//! | `POST /d1/query/NAME`, `POST /d1-replica/query/NAME` | a list of [`Query`], run as one transaction | [`Reply`] |
//! | `GET /d1/list` | | a list of [`Listed`] |
//!
//! `NAME` is a [`reference`], in hexadecimal.

use bytes::Bytes;
use edge_calls::{Body, full};
use http::{Method, Request};
use serde::{Deserialize, Serialize};

pub use crate::cell::Cell;
use crate::{Bookmark, PREFIX};

pub const LARGEST_BATCH: usize = 64 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct Query {
    pub sql: String,
    #[serde(default)]
    pub params: Vec<Cell>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reply {
    /// The state that the batch saw or made. A failure has seen one too.
    pub bookmark: Bookmark,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    pub results: Vec<Outcome>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    /// Which query failed. With `None`, it was the commit.
    pub query: Option<usize>,
    /// The store had no room, time or memory for it.
    pub exhausted: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    pub meta: Meta,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Meta {
    /// The node.
    pub served_by: String,
    pub served_by_region: String,
    pub served_by_colo: String,
    pub served_by_primary: bool,
    pub timings: Timings,
    pub duration: f64,
    pub changes: u64,
    pub last_row_id: i64,
    pub changed_db: bool,
    pub size_after: u64,
    pub rows_read: u64,
    pub rows_written: u64,
    pub total_attempts: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Timings {
    pub sql_duration_ms: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    /// `None` until a binding has given it one.
    pub id: Option<String>,
    pub size: u64,
    pub bookmark: Bookmark,
    pub replicas: Vec<Following>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Following {
    pub node: String,
    /// What it last confirmed. `None` while it does not answer.
    pub bookmark: Option<Bookmark>,
}

/// How a call names a database. js/stores/d1.js makes the same.
pub fn reference(name: &str, id: Option<&str>) -> String {
    id.map_or_else(|| name.to_owned(), |id| format!("{name}\0{id}"))
}

/// A reference's name and id.
pub(crate) fn split(reference: &str) -> (&str, Option<&str>) {
    reference.split_once('\0').map_or((reference, None), |(name, id)| (name, Some(id)))
}

/// The call that runs a batch on the primary.
pub fn query(database: &str, batch: impl Into<Bytes>) -> Request<Body> {
    post(&format!("{PREFIX}query/{}", hex(database)), full(batch))
}

pub fn list() -> Request<Body> {
    Request::get(format!("{PREFIX}list")).body(Body::default()).expect("the path is plain")
}

pub(crate) fn post(path: &str, body: Body) -> Request<Body> {
    let mut request = Request::new(body);
    *request.method_mut() = Method::POST;
    // A name too long for a path is refused by whoever is called.
    *request.uri_mut() = path.parse().unwrap_or_default();
    request
}

pub(crate) fn hex(name: &str) -> String {
    name.bytes().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn unhex(text: &str) -> Option<String> {
    let bytes = (0..text.len()).step_by(2).map(|at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok());
    String::from_utf8(bytes.collect::<Option<_>>()?).ok()
}
