//! Ed25519 and X25519. A key of either is 32 bytes after a fixed header (RFC 8410).

use curve25519_dalek::MontgomeryPoint;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use subtle::ConstantTimeEq;

use crate::pair::{CANNOT, Padding, Scheme};
use crate::{BAD_KEY, Error, Result, fill_random};

type Key = [u8; 32];

/// Each is the last number of its OID, 1.3.101.x.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Curve {
    X25519 = 110,
    Ed25519 = 112,
}

impl Curve {
    fn spki_header(self) -> [u8; 12] {
        [0x30, 42, 0x30, 5, 6, 3, 43, 101, self as u8, 3, 33, 0]
    }

    fn pkcs8_header(self) -> [u8; 16] {
        [0x30, 46, 2, 1, 0, 0x30, 5, 6, 3, 43, 101, self as u8, 4, 34, 4, 32]
    }

    fn public_of(self, secret: Key) -> Result<Vec<u8>> {
        Ok(match self {
            Self::X25519 => MontgomeryPoint::mul_base_clamped(secret).0.into(),
            Self::Ed25519 => signer(secret)?.public_key().as_ref().to_vec(),
        })
    }

    fn public(self, spki: &[u8]) -> Result<Key> {
        spki.strip_prefix(&self.spki_header()).and_then(|key| key.try_into().ok()).ok_or(BAD_KEY)
    }

    /// The second version of PKCS #8 differs in its first five bytes, and adds the public key.
    fn secret(self, pkcs8: &[u8]) -> Result<Key> {
        let key = pkcs8.get(5..48).and_then(|rest| rest.strip_prefix(&self.pkcs8_header()[5..]));
        key.and_then(|key| key.try_into().ok()).ok_or(BAD_KEY)
    }

    fn must_be(self, curve: Self) -> Result<()> {
        if self == curve { Ok(()) } else { Err(CANNOT) }
    }
}

fn signer(seed: Key) -> Result<Ed25519KeyPair> {
    Ed25519KeyPair::from_seed_unchecked(&seed).map_err(|_| BAD_KEY)
}

impl Scheme for Curve {
    fn generate(&self) -> Result<Vec<u8>> {
        let mut secret = Key::default();
        fill_random(&mut secret);
        Ok([&self.pkcs8_header()[..], &secret].concat())
    }

    fn parts(&self, key: &[u8], private: bool) -> Result<Vec<Vec<u8>>> {
        if private {
            Ok(vec![self.public_of(self.secret(key)?)?, self.secret(key)?.into()])
        } else {
            Ok(vec![self.public(key)?.into()])
        }
    }

    fn assemble(&self, parts: &[&[u8]]) -> Result<Vec<u8>> {
        match *parts {
            [public] if public.len() == size_of::<Key>() => Ok([&self.spki_header(), public].concat()),
            [public, secret] if self.public_of(secret.try_into().map_err(|_| BAD_KEY)?)? == public => {
                Ok([&self.pkcs8_header(), secret].concat())
            }
            _ => Err(BAD_KEY),
        }
    }

    fn sign(&self, private: &[u8], _: Padding, message: &[u8]) -> Result<Vec<u8>> {
        self.must_be(Self::Ed25519)?;
        Ok(signer(self.secret(private)?)?.sign(message).as_ref().to_vec())
    }

    fn verify(&self, public: &[u8], _: Padding, message: &[u8], signature: &[u8]) -> Result<bool> {
        self.must_be(Self::Ed25519)?;
        Ok(UnparsedPublicKey::new(&ED25519, self.public(public)?).verify(message, signature).is_ok())
    }

    fn agree(&self, private: &[u8], public: &[u8]) -> Result<Vec<u8>> {
        self.must_be(Self::X25519)?;
        let shared = MontgomeryPoint(self.public(public)?).mul_clamped(self.secret(private)?).0;
        if shared.ct_eq(&Key::default()).into() {
            return Err(Error("The public key is a point of small order."));
        }
        Ok(shared.into())
    }
}
