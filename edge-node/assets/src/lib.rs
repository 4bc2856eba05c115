//! Answers requests from a Worker's static files, with no isolate.
//!
//! ```text
//!  a request ──► _redirects ──► pages: the file, or its proper path ──► conditions and ranges ──► _headers
//! ```
//!
//! A path is only ever a key into the bundle's list, so none can lead out of the folder.

mod pages;
mod rules;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use edge_http::{Body, conditional, full};
use edgelab_bundle::Bundle;
use edgelab_bundle::assets::{Assets, Contents, File, First, NotFound};
use http::header::{ACCEPT_RANGES, AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, ETAG, LOCATION, RANGE};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use self::pages::Found;
use self::rules::Rules;

/// What JavaScript's `encodeURIComponent` escapes, but for slashes.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

/// The static files of one version of a Worker.
pub struct Site {
    bundle: Arc<Bundle>,
    rules: Rules,
    /// Whether a browser that opens a page gets `not_found_handling`, and not the script.
    prefers_navigation: bool,
}

enum Answer<'a> {
    File(StatusCode, &'a File),
    Redirect(StatusCode, String),
    Empty(StatusCode),
}

impl Site {
    pub fn of(bundle: &Arc<Bundle>) -> Option<Self> {
        let rules = Rules::new(bundle.assets.as_ref()?);
        let prefers_navigation = bundle.compatibility.has("assets_navigation_prefers_asset_serving");
        Some(Self { bundle: bundle.clone(), rules, prefers_navigation })
    }

    fn assets(&self) -> &Assets {
        self.bundle.assets.as_ref().expect("it was there when the site was made")
    }

    /// Whether a request is for the files, and not for the script.
    pub fn takes(&self, request: &Request<Body>) -> bool {
        let assets = self.assets();
        let is_navigation = request.headers().get("sec-fetch-mode").is_some_and(|mode| mode == "navigate");
        let not_found = match (&assets.first, self.rules.is_for_script(request.uri().path())) {
            (First::FilesAlone, _) | (_, Some(false)) => return true,
            (First::Script, _) | (_, Some(true)) => return false,
            (First::Files, None) if !(is_navigation && self.prefers_navigation) => NotFound::None,
            _ => assets.not_found,
        };
        self.resolve(request, not_found).is_some()
    }

    pub fn fetch(&self, request: &Request<Body>, contents: &Contents) -> Response<Body> {
        let mut response = Response::default();
        match self.resolve(request, self.assets().not_found).unwrap_or(Answer::Empty(StatusCode::NOT_FOUND)) {
            Answer::File(status, file) => response = file_response(status, file, request, contents),
            Answer::Redirect(status, location) => {
                *response.status_mut() = status;
                response.headers_mut().extend(HeaderValue::try_from(location).ok().map(|value| (LOCATION, value)));
            }
            Answer::Empty(status) => *response.status_mut() = status,
        }
        self.rules.add_headers(request.uri(), response.headers_mut());
        response
    }

    fn resolve(&self, request: &Request<Body>, not_found: NotFound) -> Option<Answer<'_>> {
        let (assets, url) = (self.assets(), request.uri());
        let query = url.query().filter(|query| !query.is_empty()).map(|query| format!("?{query}")).unwrap_or_default();
        self.below_base(&decode(url.path()))?;
        let rewritten = match self.rules.redirect(url.path()) {
            Some((StatusCode::OK, target)) => target.split(['?', '#']).next().map(str::to_owned),
            Some((status, target)) => return Some(Answer::Redirect(status, with_query(&target, &query))),
            None => None,
        };
        let written = rewritten.as_deref().unwrap_or(url.path());
        let path = decode(written);
        let Some(found) = self.below_base(&path).and_then(|path| pages::find(assets, path, not_found)) else {
            return rewritten.map(|_| Answer::Empty(StatusCode::NOT_FOUND));
        };
        let moved = |path: &str| Answer::Redirect(StatusCode::TEMPORARY_REDIRECT, encode(path) + &query);
        Some(match found {
            _ if !matches!(*request.method(), Method::GET | Method::HEAD) => {
                Answer::Empty(StatusCode::METHOD_NOT_ALLOWED)
            }
            Found::Elsewhere(proper) => moved(&(assets.base.clone() + &proper)),
            // Each file has one spelling.
            Found::File(..) if encode(&path) != written => moved(&path),
            Found::File(status, file) => Answer::File(status, file),
        })
    }

    /// The base itself gives the empty path.
    fn below_base<'a>(&self, path: &'a str) -> Option<&'a str> {
        path.strip_prefix(&self.assets().base).filter(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

fn file_response(status: StatusCode, file: &File, request: &Request<Body>, contents: &Contents) -> Response<Body> {
    let Some(bytes) = contents.get(&file.hash) else {
        return edge_http::text(StatusCode::SERVICE_UNAVAILABLE, "The file has not reached this server.\n");
    };
    let (asked, mut headers) = (request.headers(), HeaderMap::new());
    headers.insert(ETAG, format!("\"{}\"", file.hash).try_into().expect("digits are printable"));
    headers.extend(file.content_type.as_deref().and_then(|it| it.try_into().ok()).map(|value| (CONTENT_TYPE, value)));
    if !asked.contains_key(AUTHORIZATION) && !asked.contains_key(RANGE) {
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("public, max-age=0, must-revalidate"));
    }
    headers.insert(ACCEPT_RANGES, HeaderValue::from_static("bytes"));
    headers.insert("cf-cache-status", HeaderValue::from_static("HIT"));
    let is_head = request.method() == Method::HEAD;
    conditional::answer(status, headers, bytes.len(), asked)
        .map(|part| if is_head { Body::default() } else { full(bytes.slice(part)) })
}

/// Also merges slashes, so that no redirect can begin with two, and name a host.
fn decode(path: &str) -> String {
    let parts = path.split('/').map(|part| percent_decode_str(part).decode_utf8().unwrap_or(part.into()));
    rules::merge_slashes(&parts.collect::<Vec<_>>().join("/"), &['/'])
}

fn encode(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED).to_string()
}

/// A target that has no query of its own keeps the request's.
fn with_query(target: &str, query: &str) -> String {
    let (before, fragment) = target.split_at(target.find('#').unwrap_or(target.len()));
    [before, if before.contains('?') { "" } else { query }, fragment].concat()
}
