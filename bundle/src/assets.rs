//! A Worker's static files. A bundle names each by its hash, so the bytes travel apart, and only once.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

/// The first half of a file's SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Hash(u128);

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(u128::from_be_bytes(*digest(&SHA256, bytes).as_ref().first_chunk().expect("a digest has 32 bytes")))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl From<Hash> for String {
    fn from(hash: Hash) -> Self {
        hash.to_string()
    }
}

impl TryFrom<String> for Hash {
    type Error = std::num::ParseIntError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        u128::from_str_radix(&hex, 16).map(Self)
    }
}

pub type Contents = BTreeMap<Hash, Bytes>;

/// One file on its way to the core.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Upload(#[serde(with = "crate::bundle::base64_text")] pub Bytes);

/// The files, and the rules by which a request finds one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assets {
    /// By a path that starts with `/`.
    pub files: BTreeMap<String, File>,
    /// Only whoever built the bundle has these.
    #[serde(skip)]
    pub contents: Contents,
    pub first: First,
    pub html: Html,
    pub not_found: NotFound,
    /// What comes before every path, with no slash at its end.
    pub base: String,
    pub redirects: Vec<Redirect>,
    pub headers: Vec<HeaderRule>,
}

impl Assets {
    /// Cloudflare's limits.
    pub const MOST_FILES: usize = 100_000;
    pub const LARGEST_FILE: usize = 25 << 20;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub hash: Hash,
    pub content_type: Option<String>,
}

/// Who gets a request first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum First {
    /// The script gets those that match no file.
    #[default]
    Files,
    Script,
    /// The script gets the paths that match these patterns, unless they match one that starts with `!`.
    ScriptFor(Vec<String>),
    /// There is no script.
    FilesAlone,
}

/// The path by which a page is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Html {
    /// `/a` for `a.html`, and `/a/` for `a/index.html`.
    #[default]
    AutoTrailingSlash,
    ForceTrailingSlash,
    DropTrailingSlash,
    None,
}

/// What answers a path that has no file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NotFound {
    #[default]
    None,
    /// The nearest `404.html`.
    #[serde(rename = "404-page")]
    Page,
    /// `/index.html`
    SinglePageApplication,
}

/// A line of `_redirects`. The status 200 serves `to` in place of `from`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Redirect {
    pub from: String,
    pub to: String,
    pub status: u16,
}

/// A paragraph of `_headers`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeaderRule {
    pub pattern: String,
    pub set: Vec<(String, String)>,
    pub unset: Vec<String>,
}

/// A piece of a pattern of `_redirects` or `_headers`.
#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    /// `*`
    Splat,
    /// `:name`
    Placeholder(&'a str),
}

pub fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    let is_placeholder =
        |text: &str| text.strip_prefix(':').is_some_and(|name| name.starts_with(|c: char| c.is_ascii_alphabetic()));
    std::iter::from_fn(move || {
        let mut later = rest.char_indices().skip(1);
        let end = if rest.starts_with('*') {
            Some(1)
        } else if is_placeholder(rest) {
            later.find(|&(_, c)| !c.is_ascii_alphanumeric() && c != '_').map(|(at, _)| at)
        } else {
            later.find(|&(at, c)| c == '*' || is_placeholder(&rest[at..])).map(|(at, _)| at)
        };
        let piece;
        (piece, rest) = rest.split_at(end.unwrap_or(rest.len()));
        match piece {
            "" => None,
            "*" => Some(Piece::Splat),
            _ if is_placeholder(piece) => Some(Piece::Placeholder(&piece[1..])),
            _ => Some(Piece::Text(piece)),
        }
    })
}

/// Whether a pattern matches more than one path.
pub fn is_dynamic(pattern: &str) -> bool {
    pieces(pattern).any(|piece| !matches!(piece, Piece::Text(_)))
}
