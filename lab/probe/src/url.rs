//! The URL that a probe asks for.

use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use edgelab_base::SERVICE_DOMAIN;
use http::Uri;
use serde::{Deserialize, Serialize};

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
}
