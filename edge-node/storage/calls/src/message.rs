//! Making and reading the bodies of calls.

use bytes::Bytes;
use edge_http::{Body, BoxError, full};
use http::{Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Serialize;
use serde::de::DeserializeOwned;

const LARGEST_JSON: usize = 128 << 20;

pub fn empty() -> Body {
    Body::default()
}

pub fn json(value: &impl Serialize) -> Body {
    full(serde_json::to_vec(value).expect("a message has only text for keys"))
}

/// An error is a status and a message in plain text, which the Worker sees.
pub fn refuse(status: StatusCode, message: impl ToString) -> Response<Body> {
    let mut response = Response::new(full(message.to_string()));
    *response.status_mut() = status;
    response
}

/// Why a body could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error("the body has more than {limit} bytes")]
    TooLong { limit: usize },
    #[error("the body broke off: {0}")]
    Broken(BoxError),
    #[error("the body is not the JSON that was expected: {0}")]
    Malformed(#[from] serde_json::Error),
}

impl From<Unread> for Response<Body> {
    fn from(unread: Unread) -> Self {
        match unread {
            Unread::TooLong { .. } => refuse(StatusCode::PAYLOAD_TOO_LARGE, unread),
            Unread::Broken(_) | Unread::Malformed(_) => refuse(StatusCode::BAD_REQUEST, unread),
        }
    }
}

pub async fn collect(body: Body, limit: usize) -> Result<Bytes, Unread> {
    match Limited::new(body, limit).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Unread::TooLong { limit }),
        Err(error) => Err(Unread::Broken(error)),
    }
}

pub async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T, Unread> {
    Ok(serde_json::from_slice(&collect(body, LARGEST_JSON).await?)?)
}
