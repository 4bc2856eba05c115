//! A Worker's request and response between servers. Each keeps its method or status, its headers and its body,
//! and gains one last header, which the other end takes off again.

use edge_calls::{Body, Name, collect, empty};
use http::header::Entry;
use http::{HeaderMap, HeaderValue, Request, Response, Uri};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ownership::Ended;
use crate::Address;

/// Why a call has no response.
#[derive(Clone, Debug, PartialEq, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum Error {
    /// The call did not run.
    #[error("The Durable Object is unavailable: {0}.")]
    Unavailable(String),
    /// The call may have run.
    #[error("Network connection lost: {0}, which had the Durable Object, did not answer.")]
    Lost(Name),
    /// The call had begun.
    #[error(transparent)]
    Ended(Ended),
}

pub const PATH: &str = "/objects/call";
const LABEL: &str = "edgelab-object";

/// The server on which a call ran, and its response.
pub type Outcome = Result<(Name, Response<Body>), Error>;

pub fn seal(address: &Address, hops: u8, mut request: Request<Body>) -> Request<Body> {
    let url = std::mem::replace(request.uri_mut(), Uri::from_static(PATH));
    label(request.headers_mut(), &(address, hops, url.to_string()));
    request
}

pub fn open(mut call: Request<Body>) -> Option<(Address, u8, Request<Body>)> {
    let (address, hops, url): (Address, u8, String) = take_label(call.headers_mut())?;
    *call.uri_mut() = url.parse().ok()?;
    Some((address, hops, call))
}

pub fn seal_outcome(outcome: Outcome) -> Response<Body> {
    let (verdict, mut response) = match outcome {
        Ok((owner, response)) => (Ok(owner), response),
        Err(error) => (Err(error), Response::new(empty())),
    };
    label(response.headers_mut(), &verdict);
    response
}

pub async fn open_outcome(mut response: Response<Body>) -> Outcome {
    match take_label::<Result<Name, Error>>(response.headers_mut()) {
        Some(verdict) => Ok((verdict?, response)),
        None => {
            let refusal = collect(response.into_body(), usize::MAX).await.unwrap_or_default();
            Err(Error::Unavailable(String::from_utf8_lossy(&refusal).into_owned()))
        }
    }
}

fn label(headers: &mut HeaderMap, label: &impl Serialize) {
    // JSON escapes every byte that a header cannot hold, but for this one.
    let json = serde_json::to_string(label).expect("a label is plain data").replace('\x7f', "\\u007f");
    headers.append(LABEL, HeaderValue::from_bytes(json.as_bytes()).expect("it has no control character"));
}

/// Any earlier values of the header are the Worker's own, and stay.
fn take_label<T: DeserializeOwned>(headers: &mut HeaderMap) -> Option<T> {
    let Entry::Occupied(entry) = headers.entry(LABEL) else { return None };
    let mut values: Vec<_> = entry.iter().cloned().collect();
    headers.remove(LABEL);
    let label = values.pop()?;
    for value in values {
        headers.append(LABEL, value);
    }
    serde_json::from_slice(label.as_bytes()).ok()
}
