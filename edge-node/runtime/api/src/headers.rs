//! Headers cross between Rust and JavaScript in one string, each name and each value ended by a
//! newline, which neither can hold.

use deno_error::JsErrorBox;
use http::{HeaderMap, HeaderName, HeaderValue};

pub(crate) fn to_lines(headers: &HeaderMap) -> String {
    let mut lines = String::with_capacity(512);
    for (name, value) in headers {
        lines.extend([name.as_str(), "\n", &String::from_utf8_lossy(value.as_bytes()), "\n"]);
    }
    lines
}

pub(crate) fn from_lines(lines: &str) -> Result<HeaderMap, JsErrorBox> {
    parse(lines).map_err(|error| JsErrorBox::type_error(error.to_string()))
}

fn parse(lines: &str) -> Result<HeaderMap, http::Error> {
    let mut headers = HeaderMap::with_capacity(6);
    let mut lines = lines.split('\n');
    while let (Some(name), Some(value)) = (lines.next(), lines.next()) {
        headers.try_append(HeaderName::try_from(name)?, HeaderValue::from_bytes(value.as_bytes())?)?;
    }
    Ok(headers)
}
