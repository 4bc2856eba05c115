//! Answering for a stored response: whole, in part, or "not modified" (RFC 9110, sections 13 and 14).

use std::ops::Range;

use hyper::header::{
    CONTENT_LENGTH, CONTENT_RANGE, ETAG, HeaderMap, HeaderValue, IF_MODIFIED_SINCE, IF_NONE_MATCH, IF_RANGE,
    LAST_MODIFIED, RANGE,
};
use hyper::{Response, StatusCode};

use crate::headers::{date, list};

/// In place of a body, the answer has the part of the `length` bytes to send.
pub fn answer(status: StatusCode, mut headers: HeaderMap, length: usize, asked: &HeaderMap) -> Response<Range<usize>> {
    let range = |part: &str| HeaderValue::try_from(format!("bytes {part}/{length}")).expect("digits are printable");
    let (status, part) = match wanted_part(&headers, length, asked).filter(|_| status == StatusCode::OK) {
        _ if status.is_success() && is_unchanged(&headers, asked) => (StatusCode::NOT_MODIFIED, 0..0),
        None => (status, 0..length),
        Some(part) if part.is_empty() => {
            headers.insert(CONTENT_RANGE, range("*"));
            (StatusCode::RANGE_NOT_SATISFIABLE, 0..0)
        }
        Some(part) => {
            headers.insert(CONTENT_RANGE, range(&format!("{}-{}", part.start, part.end - 1)));
            (StatusCode::PARTIAL_CONTENT, part)
        }
    };
    if !matches!(status, StatusCode::NOT_MODIFIED | StatusCode::NO_CONTENT) {
        headers.insert(CONTENT_LENGTH, part.len().into());
    }
    let mut response = Response::new(part);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

fn is_unchanged(own: &HeaderMap, asked: &HeaderMap) -> bool {
    if asked.contains_key(IF_NONE_MATCH) {
        let own = list(own, ETAG).next().map(|tag| tag.trim_start_matches("W/"));
        return list(asked, IF_NONE_MATCH).any(|tag| tag == "*" || Some(tag.trim_start_matches("W/")) == own);
    }
    date(own, LAST_MODIFIED).zip(date(asked, IF_MODIFIED_SINCE)).is_some_and(|(own, since)| own <= since)
}

/// `None` for the whole, which also answers a `Range` that is malformed or has several parts.
fn wanted_part(own: &HeaderMap, length: usize, asked: &HeaderMap) -> Option<Range<usize>> {
    let is_ours = |validator: &HeaderValue| {
        !validator.as_bytes().starts_with(b"W/")
            && [ETAG, LAST_MODIFIED].iter().any(|name| own.get(name) == Some(validator))
    };
    if !asked.get(IF_RANGE).is_none_or(is_ours) {
        return None;
    }
    let number = |text: &str| text.parse::<usize>().ok();
    Some(match asked.get(RANGE)?.to_str().ok()?.strip_prefix("bytes=")?.trim().split_once('-')? {
        ("", count) => length.saturating_sub(number(count)?)..length,
        (first, "") => number(first)?..length,
        (first, last) => number(first)?..number(last)?.saturating_add(1).min(length),
    })
}
