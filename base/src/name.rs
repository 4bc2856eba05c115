//! The names of labs, nodes and prefixes.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// Every name under this domain resolves to the service address.
pub const SERVICE_DOMAIN: &str = "edge.test";

/// A name that is safe as it stands in a path, a host name and a config:
/// lower-case letters, digits and inner hyphens.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

/// Why some text is not a [`Name`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a name: use up to {max} letters, digits and inner hyphens", max = Name::MAX_LEN)]
pub struct BadName(pub String);

impl Name {
    /// The length of a DNS label, since a node's name is its host name.
    pub const MAX_LEN: usize = 63;
    /// It is empty, so nothing can be called this.
    pub const NONE: Self = Self(String::new());
}

impl TryFrom<String> for Name {
    type Error = BadName;

    fn try_from(text: String) -> Result<Self, BadName> {
        let fits = (1..=Self::MAX_LEN).contains(&text.len())
            && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
            && !text.starts_with('-')
            && !text.ends_with('-');
        if fits { Ok(Self(text.to_ascii_lowercase())) } else { Err(BadName(text)) }
    }
}

impl std::str::FromStr for Name {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        text.to_owned().try_into()
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
