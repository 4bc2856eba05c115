//! What a probe is asked to do.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use edgelab_base::{SERVICE_DOMAIN, Timestamp};
use http::Uri;
use serde::{Deserialize, Serialize};

use crate::{Download, Recorded, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    Udp,
    Tcp,
    H1,
    H2,
    H3,
    Dns,
}

impl Protocol {
    pub const WORDS: [(&str, Self); 6] = [
        ("udp", Self::Udp),
        ("tcp", Self::Tcp),
        ("h1", Self::H1),
        ("h2", Self::H2),
        ("h3", Self::H3),
        ("dns", Self::Dns),
    ];

    pub fn is_http(self) -> bool {
        matches!(self, Self::H1 | Self::H2 | Self::H3)
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Self::WORDS.iter().filter(|(_, protocol)| protocol == self).try_for_each(|(word, _)| f.write_str(word))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    Ipv4,
    Ipv6,
}

impl Family {
    pub fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::Ipv4 } else { Self::Ipv6 }
    }

    /// The first address of the family that is asked for, or else the first of all.
    pub(crate) fn choose(
        family: Option<Self>,
        addresses: impl IntoIterator<Item = IpAddr>,
        owner: &str,
    ) -> Result<IpAddr> {
        let wanted = |address: &IpAddr| family.is_none_or(|family| family == Self::of(*address));
        addresses.into_iter().find(wanted).with_context(|| format!("`{owner}` has no address in that family"))
    }
}

/// What one probe shares with the probes before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reuse {
    /// Nothing: a new source port and a full handshake.
    Fresh,
    /// A TLS ticket: a new connection, which sends its request as early data if the ticket allows.
    Resumed,
    /// The connection, until a probe on it fails. For UDP, the source port.
    Kept,
}

/// An absolute `http` or `https` URL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Url(pub(crate) Uri);

impl Url {
    /// The Worker that every new lab serves.
    pub fn hello() -> Self {
        format!("https://hello.{SERVICE_DOMAIN}/").parse().expect("a well-formed URL")
    }

    pub fn is_secure(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    pub fn has_usual_port(&self) -> bool {
        matches!(self.0.port_u16(), None | Some(80 | 443))
    }

    /// Another path and query on the same host.
    pub(crate) fn with_path(&self, path: &str) -> Self {
        let mut parts = self.0.clone().into_parts();
        parts.path_and_query = Some(path.parse().expect("a well-formed path"));
        Self(Uri::from_parts(parts).expect("only the path has changed"))
    }

    /// The path and the query.
    pub fn target(&self) -> &str {
        self.0.path_and_query().map_or("/", |target| target.as_str())
    }

    /// Without the brackets of an IPv6 address.
    pub fn host(&self) -> &str {
        self.0.host().unwrap_or_default().trim_matches(['[', ']'])
    }
}

impl FromStr for Url {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let uri = text.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let Some(uri) = uri else { bail!("`{text}` is not a URL such as https://hello.{SERVICE_DOMAIN}/") };
        // `Uri` takes a user name, and reads a port that is out of range as no port.
        let host = uri.host().unwrap_or_default();
        let plain = uri.port().map_or(host.to_owned(), |port| format!("{host}:{}", port.as_str()));
        ensure!(uri.authority().is_some_and(|a| a.as_str() == plain), "`{text}` has a bad port, or a user name");
        Ok(Self(uri))
    }
}

impl TryFrom<String> for Url {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Url> for String {
    fn from(url: Url) -> Self {
        url.0.to_string()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpRequest {
    pub method: String,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl HttpRequest {
    pub fn get(url: Url) -> Self {
        Self { method: "GET".into(), url, headers: Vec::new(), body: Vec::new() }
    }

    /// The request without its body, in the form that `protocol` sends.
    pub(crate) fn head(&self, protocol: Protocol) -> http::Result<http::Request<()>> {
        let uri = &self.url.0;
        let mut head = http::Request::builder().method(self.method.as_str()).uri(uri);
        if protocol == Protocol::H1 {
            head = head.uri(uri.query().map_or(uri.path().to_owned(), |query| format!("{}?{query}", uri.path())));
            if !self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("host")) {
                head = head.header("host", uri.authority().map_or("", |authority| authority.as_str()));
            }
        }
        self.headers.iter().fold(head, |head, (name, value)| head.header(name, value)).body(())
    }
}

/// Probes at a fixed rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub target: Target,
    pub reuse: Reuse,
    /// How many kept connections take the probes in turn.
    pub connections: u32,
    /// Between the probes of one connection. Those of the others are spread evenly in between.
    pub every: Duration,
    /// Over all connections.
    pub count: u32,
    /// From the time that a probe is due.
    pub timeout: Duration,
    /// Fetched from the target's host, in place of its URL.
    pub download: Option<Download>,
    /// How often each kept QUIC connection moves to a new source port.
    pub rebind: Option<Duration>,
    pub recorded: Recorded,
    /// For writes: the name from which each request's [`stamp`](crate::stamp) is made.
    pub writer: Option<String>,
    /// For a target with a name: the share of its TTL that remains when the first probe is due.
    pub ttl_left: f64,
}

impl Series {
    /// Plain probes, on one connection at most.
    pub fn new(target: Target, reuse: Reuse, every: Duration, count: u32, timeout: Duration) -> Self {
        Self {
            target,
            reuse,
            connections: 1,
            every,
            count,
            timeout,
            download: None,
            rebind: None,
            recorded: Recorded::default(),
            writer: None,
            ttl_left: 1.0,
        }
    }

    /// When each probe is due.
    pub(crate) fn schedule(&self, start: Timestamp) -> impl Iterator<Item = Timestamp> + use<> {
        let (every, connections) = (self.every, self.connections);
        (0..self.count).map(move |index| start + every * index / connections)
    }
}

/// The first line of a probe's input.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub ca_certificate: PathBuf,
    pub task: Task,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Task {
    Series(Series),
    /// Answered with a line that holds a response or a failure, and then the body's bytes.
    Request {
        target: Target,
        timeout: Duration,
    },
}

/// The first line of the output for a series.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ready;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_absolute_with_a_real_port() {
        for bad in ["hello.edge.test", "/path", "ftp://a.test/", "https://a.test:99999/", "https://me@a.test/", ""] {
            assert!(bad.parse::<Url>().is_err(), "{bad}");
        }
        assert_eq!("https://[2001:db8:a::1]:8443/".parse::<Url>().unwrap().host(), "2001:db8:a::1");
    }

    #[test]
    fn only_h1_moves_the_host_into_a_header() {
        let request = HttpRequest::get("https://a.edge.test?q=1".parse().unwrap());
        let (h1, h2) = (request.head(Protocol::H1).unwrap(), request.head(Protocol::H2).unwrap());
        assert_eq!((h1.uri().to_string().as_str(), h1.headers()["host"].to_str().unwrap()), ("/?q=1", "a.edge.test"));
        assert_eq!((h2.uri().host(), h2.headers().len()), (Some("a.edge.test"), 0));
    }
}
