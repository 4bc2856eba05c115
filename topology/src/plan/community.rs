//! BGP communities: tags on a route, by which one network asks something of another.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Asn;

/// Written as `64500:80`, `4200000000:1:80` or a well-known name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Community {
    /// RFC 1997. The well-known ones are of this kind.
    Standard(u16, u16),
    /// RFC 8092.
    Large(u32, u32, u32),
}

/// Why some text is not a [`Community`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a community")]
pub struct BadCommunity(pub String);

impl Community {
    pub const NO_EXPORT: Self = Self::Standard(65535, 65281);
    /// RFC 8326.
    pub const GRACEFUL_SHUTDOWN: Self = Self::Standard(65535, 0);
    pub const WELL_KNOWN: [(&str, Self); 2] =
        [("no-export", Self::NO_EXPORT), ("graceful-shutdown", Self::GRACEFUL_SHUTDOWN)];

    /// The mark that a transit puts on its customers' routes, for its other routers to read.
    pub fn customer_mark(transit: Asn) -> Self {
        Self::Large(transit.0, 1, 1)
    }
}

impl FromStr for Community {
    type Err = BadCommunity;

    fn from_str(text: &str) -> Result<Self, BadCommunity> {
        let word = text.to_ascii_lowercase().replace('_', "-");
        let named = Self::WELL_KNOWN.iter().find(|(name, _)| *name == word).map(|&(_, community)| community);
        let numbered = || match text.split(':').collect::<Vec<_>>()[..] {
            [asn, value] => Some(Self::Standard(asn.parse().ok()?, value.parse().ok()?)),
            [asn, first, second] => Some(Self::Large(asn.parse().ok()?, first.parse().ok()?, second.parse().ok()?)),
            _ => None,
        };
        named.or_else(numbered).ok_or_else(|| BadCommunity(text.to_owned()))
    }
}

impl fmt::Display for Community {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (Self::WELL_KNOWN.iter().find(|(_, known)| known == self), self) {
            (Some((name, _)), _) => f.write_str(name),
            (None, Self::Standard(asn, value)) => write!(f, "{asn}:{value}"),
            (None, Self::Large(asn, first, second)) => write!(f, "{asn}:{first}:{second}"),
        }
    }
}

impl TryFrom<String> for Community {
    type Error = BadCommunity;

    fn try_from(text: String) -> Result<Self, BadCommunity> {
        text.parse()
    }
}

impl From<Community> for String {
    fn from(community: Community) -> Self {
        community.to_string()
    }
}
