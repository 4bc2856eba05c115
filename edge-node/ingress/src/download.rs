//! `/cdn-cgi/download`: a body of any length, which a client can check byte by byte.

use std::num::NonZeroU64;
use std::task::{Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Method, Response, StatusCode};
use tokio::time::{Instant, sleep_until};

use crate::{Body, text};

/// A prime, so that a lost or repeated block of any usual size shows.
const PERIOD: usize = 251;
const LARGEST_CHUNK: usize = 32 * 1024;
const PACED_CHUNKS_PER_SECOND: u64 = 20;

/// Every chunk of every download is a slice of this.
static PATTERN: [u8; PERIOD + LARGEST_CHUNK] = {
    let (mut pattern, mut index) = ([0; PERIOD + LARGEST_CHUNK], 0);
    while index < pattern.len() {
        pattern[index] = (index % PERIOD) as u8;
        index += 1;
    }
    pattern
};

pub fn answer(method: &Method, query: &str) -> Response<Body> {
    if !matches!(*method, Method::GET | Method::HEAD) {
        let mut response = text(StatusCode::METHOD_NOT_ALLOWED, "A download takes GET or HEAD.\n");
        response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
        return response;
    }
    match parse(query) {
        Err(reason) => text(StatusCode::BAD_REQUEST, format!("{reason}. Use ?bytes=N[&rate=BYTES_PER_SECOND].\n")),
        Ok((length, rate)) => Response::builder()
            .header(CONTENT_LENGTH, length)
            .header(CONTENT_TYPE, "application/octet-stream")
            .header(CACHE_CONTROL, "no-store")
            .body(body(length, rate))
            .expect("the headers are valid"),
    }
}

/// The length, and the bytes a second.
fn parse(query: &str) -> Result<(u64, Option<NonZeroU64>), String> {
    let (mut length, mut rate) = (None, None);
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let bad = |least| format!("{key} must be a whole number from {least} to 2^63 - 1, not {value:?}");
        // Many clients hold a Content-Length in a signed integer.
        let number = value.parse::<i64>().ok().and_then(|number| u64::try_from(number).ok());
        let repeated = match key {
            "bytes" => length.replace(number.ok_or_else(|| bad(0))?).is_some(),
            "rate" => rate.replace(number.and_then(NonZeroU64::new).ok_or_else(|| bad(1))?).is_some(),
            _ => return Err(format!("{key:?} is not a parameter")),
        };
        if repeated {
            return Err(format!("{key} is given twice"));
        }
    }
    Ok((length.ok_or("bytes is missing")?, rate))
}

fn body(length: u64, rate: Option<NonZeroU64>) -> Body {
    let start = Instant::now();
    let mut pacing = rate.map(|rate| (rate.get(), Box::pin(sleep_until(start))));
    edge_http::generate(Some(length), move |cx, sent| {
        let mut size = (length - sent).min(LARGEST_CHUNK as u64);
        if let Some((bytes_per_second, timer)) = &mut pacing {
            size = size.min(bytes_per_second.div_ceil(PACED_CHUNKS_PER_SECOND));
            // Timed from the start, so that late wake-ups do not add up.
            let due = start + Duration::from_secs_f64((sent + size) as f64 / *bytes_per_second as f64);
            if Instant::now() < due {
                timer.as_mut().reset(due);
                ready!(timer.as_mut().poll(cx));
            }
        }
        let chunk = &PATTERN[(sent % PERIOD as u64) as usize..][..size as usize];
        Poll::Ready(Some(Ok(Bytes::from_static(chunk))))
    })
}
