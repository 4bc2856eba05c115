//! Reading the values of headers.

use std::time::SystemTime;

use hyper::header::{AsHeaderName, HeaderMap};

/// Splits at each comma that is not within quotes.
fn items(line: &str) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    line.split(move |character| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = is_quoted && character == '\\' && !is_escaped;
        character == ',' && !is_quoted
    })
}

/// The items of a header that is a list, over all of its lines.
pub fn list(headers: &HeaderMap, name: impl AsHeaderName) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(name).into_iter().filter_map(|line| str::from_utf8(line.as_bytes()).ok());
    lines.flat_map(items).map(str::trim).filter(|item| !item.is_empty())
}

pub fn date(headers: &HeaderMap, name: impl AsHeaderName) -> Option<SystemTime> {
    httpdate::parse_http_date(headers.get(name)?.to_str().ok()?).ok()
}
