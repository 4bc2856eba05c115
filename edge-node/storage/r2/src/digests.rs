//! The checksums of bytes that pass by: always MD5, which is the ETag, and whichever the writer stated.

use std::collections::BTreeMap;

use md5::{Digest, Md5};
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA384, SHA512};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

/// In hexadecimal.
pub type Checksums = BTreeMap<Algorithm, String>;

impl Algorithm {
    fn details(self) -> (&'static str, Option<&'static ring::digest::Algorithm>) {
        match self {
            Self::Md5 => ("MD5", None),
            Self::Sha1 => ("SHA-1", Some(&SHA1_FOR_LEGACY_USE_ONLY)),
            Self::Sha256 => ("SHA-256", Some(&SHA256)),
            Self::Sha384 => ("SHA-384", Some(&SHA384)),
            Self::Sha512 => ("SHA-512", Some(&SHA512)),
        }
    }
}

pub struct Digests {
    md5: Md5,
    sha: Option<Context>,
    stated: Option<(Algorithm, String)>,
}

impl Digests {
    pub fn new(stated: Option<(Algorithm, String)>) -> Self {
        let sha = stated.as_ref().and_then(|(algorithm, _)| algorithm.details().1).map(Context::new);
        Self { md5: Md5::new(), sha, stated }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.md5.update(bytes);
        self.sha.iter_mut().for_each(|sha| sha.update(bytes));
    }

    pub fn verify(self) -> Result<Checksums> {
        let md5 = hex(&self.md5.finalize());
        let mut checksums = Checksums::from([(Algorithm::Md5, md5.clone())]);
        if let Some((algorithm, stated)) = self.stated {
            let actual = self.sha.map_or(md5, |sha| hex(sha.finish().as_ref()));
            if !stated.eq_ignore_ascii_case(&actual) {
                return Err(Error::Checksum { algorithm: algorithm.details().0, stated, actual });
            }
            checksums.insert(algorithm, actual);
        }
        Ok(checksums)
    }
}

/// As in S3: the MD5 of the parts' MD5s, and their count.
pub fn multipart_etag<'a>(etags: impl ExactSizeIterator<Item = &'a str>) -> String {
    let (count, mut md5) = (etags.len(), Md5::new());
    etags.for_each(|etag| md5.update(u128::from_str_radix(etag, 16).unwrap_or_default().to_be_bytes()));
    format!("{}-{count}", hex(&md5.finalize()))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
