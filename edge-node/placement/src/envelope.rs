//! A placed request and its response between servers. Each gains one header, which the other end takes off.
//!
//! The header is written over any that came from a client or a Worker, and is read only from the backplane.

use edge_calls::{Body, Name};
use edgelab_bundle::Version;
use http::{HeaderMap, HeaderValue, Request, Response, Uri, request};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::wait_log::Wait;

pub const PATH: &str = "/placement/run";
const LABEL: &str = "edgelab-placed";

/// What goes with a request, wherever it runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub worker: Name,
    pub version: Version,
    /// The JSON of `request.cf`, as the server that the client reached has it.
    pub cf: String,
    /// The Workers that the request has passed through.
    pub depth: u8,
}

pub fn seal(job: &Job, mut head: request::Parts, body: Body) -> Request<Body> {
    let url = std::mem::replace(&mut head.uri, Uri::from_static(PATH));
    label(&mut head.headers, &(job, url.to_string()));
    Request::from_parts(head, body)
}

pub fn open(mut call: Request<Body>) -> Option<(Job, Request<Body>)> {
    let (job, url): (Job, String) = take_label(call.headers_mut())?;
    *call.uri_mut() = url.parse().ok()?;
    Some((job, call))
}

pub fn seal_response(mut response: Response<Body>, waits: &[Wait]) -> Response<Body> {
    label(response.headers_mut(), &waits);
    response
}

/// `None` if the response is not the Worker's, and so the request has not run.
pub fn open_response(mut response: Response<Body>) -> Option<(Response<Body>, Vec<Wait>)> {
    let waits = take_label(response.headers_mut())?;
    Some((response, waits))
}

fn label(headers: &mut HeaderMap, label: &impl Serialize) {
    let json = serde_json::to_string(label).expect("a label is plain data");
    // DEL is the one byte that JSON allows and a header does not.
    let value = HeaderValue::from_bytes(json.replace('\x7f', "\\u007f").as_bytes());
    headers.insert(LABEL, value.expect("it has no control character"));
}

fn take_label<T: DeserializeOwned>(headers: &mut HeaderMap) -> Option<T> {
    serde_json::from_slice(headers.remove(LABEL)?.as_bytes()).ok()
}
