//! What every kind of key pair can do. A public key is SPKI, and a private key PKCS #8.

use crate::{Error, Hash, Result};

/// How a signature is made of a message. Each family reads the fields that concern it.
#[derive(Clone, Copy)]
pub struct Padding {
    pub hash: Hash,
    /// RSA-PSS's, in bytes. With none, RSA pads as PKCS #1 v1.5.
    pub salt: Option<usize>,
}

pub(crate) const CANNOT: Error = Error("This kind of key cannot do that.");

/// A key's *parts* are its numbers, as a JWK lists them: `n, e, d, p, q, dp, dq, qi` for RSA, and the
/// point and `d` for a curve. A public key has only the public ones.
pub trait Scheme {
    fn generate(&self) -> Result<Vec<u8>> {
        Err(CANNOT)
    }

    /// Checks the key, too.
    fn parts(&self, key: &[u8], private: bool) -> Result<Vec<Vec<u8>>>;

    fn assemble(&self, parts: &[&[u8]]) -> Result<Vec<u8>>;

    fn sign(&self, private: &[u8], padding: Padding, message: &[u8]) -> Result<Vec<u8>>;

    fn verify(&self, public: &[u8], padding: Padding, message: &[u8], signature: &[u8]) -> Result<bool>;

    fn agree(&self, _private: &[u8], _public: &[u8]) -> Result<Vec<u8>> {
        Err(CANNOT)
    }
}
