//! Answering a call from this server's own store.

use std::cell::RefCell;
use std::time::SystemTime;

use edge_ingress::Body;
use http::{HeaderMap, HeaderName, Method, Request, Response, StatusCode};
use http_body_util::BodyExt;

use crate::entry::Entry;
use crate::store::{Key, Store};

pub async fn answer(store: &RefCell<Store>, key: Key, request: Request<Body>) -> Response<Body> {
    let asked = prefixed(request.headers(), "request-");
    let done = match *request.method() {
        Method::PUT => put(store, key, &asked, request).await.is_some(),
        Method::DELETE => store.borrow_mut().remove(key, SystemTime::now()),
        _ => {
            let now = SystemTime::now();
            return store.borrow_mut().find(key, &asked, now).map_or_else(miss, |entry| entry.answer(&asked, now));
        }
    };
    if done { bare(StatusCode::NO_CONTENT) } else { miss() }
}

async fn put(store: &RefCell<Store>, key: Key, asked: &HeaderMap, request: Request<Body>) -> Option<()> {
    let (head, mut body) = request.into_parts();
    let status = StatusCode::from_bytes(head.headers.get("status")?.as_bytes()).ok()?;
    let mut entry = Entry::new(asked, status, prefixed(&head.headers, "response-"), SystemTime::now())?;
    let mut room = store.borrow().room();
    store.borrow_mut().grow(&mut room, entry.head_size())?;
    while let Some(frame) = body.frame().await {
        let chunk = frame.ok()?.into_data().unwrap_or_default();
        store.borrow_mut().grow(&mut room, chunk.len())?;
        entry.append(&chunk);
    }
    store.borrow_mut().insert(key, asked, entry.complete(room));
    Some(())
}

pub fn bare(status: StatusCode) -> Response<Body> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub fn miss() -> Response<Body> {
    bare(StatusCode::GATEWAY_TIMEOUT)
}

/// The headers whose names have `prefix`, without it. They are copied, lest they pin a connection's buffer.
fn prefixed(headers: &HeaderMap, prefix: &str) -> HeaderMap {
    let lines = headers.iter().filter_map(|(name, value)| {
        Some((HeaderName::try_from(name.as_str().strip_prefix(prefix)?).ok()?, value.as_bytes().try_into().ok()?))
    });
    lines.collect()
}
