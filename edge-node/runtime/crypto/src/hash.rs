//! Digests, and what is built on them: HMAC, HKDF, PBKDF2 and scrypt.

use std::num::NonZeroU32;
use std::str::FromStr;

use md5::{Digest, Md5};
use ring::{digest, hkdf, hmac, pbkdf2};

use crate::{Error, Result};

/// PBKDF2's iterations times its blocks of output: about a tenth of a second.
const MOST_PBKDF2_ROUNDS: usize = 400_000;

/// The product of scrypt's three parameters: about half a second, and at most 128 MiB.
const MOST_SCRYPT_WORK: u64 = 1 << 20;

pub(crate) const NOT_MD5: Error = Error("MD5 can be used only for digests and HMAC.");

#[derive(Clone, Copy, Debug)]
pub enum Hash {
    Md5,
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

impl FromStr for Hash {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "MD5" => Ok(Self::Md5),
            "SHA-1" => Ok(Self::Sha1),
            "SHA-256" => Ok(Self::Sha256),
            "SHA-384" => Ok(Self::Sha384),
            "SHA-512" => Ok(Self::Sha512),
            _ => Err(Error("There is no such hash.")),
        }
    }
}

/// A digest in progress.
#[derive(Clone)]
pub enum Digester {
    Md5(Md5),
    Sha(Box<digest::Context>),
}

impl Digester {
    pub fn update(&mut self, data: &[u8]) {
        match self {
            Self::Md5(state) => state.update(data),
            Self::Sha(state) => state.update(data),
        }
    }

    pub fn finish(self) -> Vec<u8> {
        match self {
            Self::Md5(state) => state.finalize().to_vec(),
            Self::Sha(state) => state.finish().as_ref().to_vec(),
        }
    }
}

struct Length(usize);

impl hkdf::KeyType for Length {
    fn len(&self) -> usize {
        self.0
    }
}

impl Hash {
    fn in_ring(self) -> Result<(hkdf::Algorithm, pbkdf2::Algorithm)> {
        match self {
            Self::Md5 => Err(NOT_MD5),
            Self::Sha1 => Ok((hkdf::HKDF_SHA1_FOR_LEGACY_USE_ONLY, pbkdf2::PBKDF2_HMAC_SHA1)),
            Self::Sha256 => Ok((hkdf::HKDF_SHA256, pbkdf2::PBKDF2_HMAC_SHA256)),
            Self::Sha384 => Ok((hkdf::HKDF_SHA384, pbkdf2::PBKDF2_HMAC_SHA384)),
            Self::Sha512 => Ok((hkdf::HKDF_SHA512, pbkdf2::PBKDF2_HMAC_SHA512)),
        }
    }

    pub fn digester(self) -> Digester {
        match self.in_ring() {
            Ok((sha, _)) => Digester::Sha(Box::new(digest::Context::new(sha.hmac_algorithm().digest_algorithm()))),
            Err(_) => Digester::Md5(Md5::new()),
        }
    }

    pub fn digest(self, data: &[u8]) -> Vec<u8> {
        let mut digester = self.digester();
        digester.update(data);
        digester.finish()
    }

    pub fn hmac(self, key: &[u8], data: &[u8]) -> Vec<u8> {
        match self.in_ring() {
            Ok((sha, _)) => hmac::sign(&hmac::Key::new(sha.hmac_algorithm(), key), data).as_ref().to_vec(),
            Err(_) => {
                use ::hmac::{Hmac, KeyInit, Mac};
                let mac = Hmac::<Md5>::new_from_slice(key).expect("HMAC takes a key of any length");
                mac.chain_update(data).finalize().into_bytes().to_vec()
            }
        }
    }

    pub fn hkdf(self, key: &[u8], salt: &[u8], info: &[u8], out: &mut [u8]) -> Result<()> {
        let secret = hkdf::Salt::new(self.in_ring()?.0, salt).extract(key);
        let filled = secret.expand(&[info], Length(out.len())).and_then(|bits| bits.fill(out));
        filled.map_err(|_| Error("HKDF gives at most 255 times the length of its hash."))
    }

    pub fn pbkdf2(self, password: &[u8], salt: &[u8], iterations: u32, out: &mut [u8]) -> Result<()> {
        let (sha, algorithm) = self.in_ring()?;
        let blocks = out.len().div_ceil(sha.hmac_algorithm().digest_algorithm().output_len());
        // Each block hashes the salt again, 64 bytes to a round.
        if blocks.saturating_mul(iterations as usize + salt.len() / 64) > MOST_PBKDF2_ROUNDS {
            return Err(Error("PBKDF2 was asked for too many bits at this number of iterations."));
        }
        let iterations = NonZeroU32::new(iterations).ok_or(Error("PBKDF2 needs at least one iteration."))?;
        pbkdf2::derive(algorithm, iterations, salt, password, out);
        Ok(())
    }
}

pub fn scrypt(
    password: &[u8],
    salt: &[u8],
    log_cost: u8,
    block_size: u32,
    parallel: u32,
    out: &mut [u8],
) -> Result<()> {
    let blocks = u64::from(block_size) * u64::from(parallel);
    // Each block, and each 32 bytes of output, takes a hash of all the salt or of all the blocks.
    let hashed = blocks.saturating_mul(4 * (salt.len() + out.len()) as u64) / 64;
    if blocks.saturating_mul(1 << log_cost.min(32)).saturating_add(hashed / 8) > MOST_SCRYPT_WORK + 1024 {
        return Err(Error("scrypt was asked for too much work: N * r * p can be at most 1,048,576."));
    }
    let invalid = || Error("Invalid scrypt params");
    let params = scrypt::Params::new(log_cost, block_size, parallel).map_err(|_| invalid())?;
    scrypt::scrypt(password, salt, &params, out).map_err(|_| invalid())
}
