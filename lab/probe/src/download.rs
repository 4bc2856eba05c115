//! The built-in download, whose every byte is known beforehand.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Failure, FailureKind, Url};

/// Byte `i` of a download is `i % PERIOD`. It is prime, so a lost or repeated block of any usual size shows.
const PERIOD: u64 = 251;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Download {
    pub bytes: u64,
    /// How long the server should take to send it. `None` for as fast as it can.
    pub over: Option<Duration>,
}

impl Download {
    /// Where the host of `site` serves it.
    pub fn url(self, site: &Url) -> Url {
        let rate = self.over.map(|over| format!("&rate={}", (self.bytes as f64 / over.as_secs_f64()).ceil()));
        site.with_path(&format!("/cdn-cgi/download?bytes={}{}", self.bytes, rate.unwrap_or_default()))
    }

    /// Checks the part of a body that starts at `offset`.
    pub(crate) fn check_part(self, offset: u64, part: &[u8]) -> Result<(), Failure> {
        match (offset..).zip(part).find(|&(index, &byte)| u64::from(byte) != index % PERIOD) {
            Some((index, _)) => Err(Failure::of(FailureKind::Corrupt, format!("byte {index} of the body is wrong"))),
            None => Ok(()),
        }
    }

    pub(crate) fn check_length(self, length: u64) -> Result<(), Failure> {
        let wrong = || Failure::of(FailureKind::Corrupt, format!("the body has {length} bytes, not {}", self.bytes));
        if length == self.bytes { Ok(()) } else { Err(wrong()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_or_missing_byte_fails_a_download() {
        let download = Download { bytes: 1000, over: Some(Duration::from_secs(4)) };
        assert_eq!(
            String::from(download.url(&Url::hello())),
            "https://hello.edge.test/cdn-cgi/download?bytes=1000&rate=250"
        );
        let mut body: Vec<u8> = (0..=250).cycle().take(1000).collect();
        assert_eq!((download.check_part(300, &body[300..]), download.check_length(1000)), (Ok(()), Ok(())));
        assert!(download.check_part(256, &body[512..]).is_err() && download.check_length(999).is_err());
        body[999] ^= 1;
        assert_eq!(download.check_part(0, &body).unwrap_err().detail, "byte 999 of the body is wrong");
    }
}
