//! Ed25519 and X25519. A key of either is 32 bytes after a fixed header (RFC 8410).

use curve25519_dalek::MontgomeryPoint;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use subtle::ConstantTimeEq;

use crate::pair::{Padding, Scheme};
use crate::{BAD_KEY, Error, Result, fill_random};

type Key = [u8; 32];

trait Curve {
    /// The last number of its OID, 1.3.101.x.
    const OID: u8;
    const SPKI: [u8; 12] = [0x30, 42, 0x30, 5, 6, 3, 43, 101, Self::OID, 3, 33, 0];
    const PKCS8: [u8; 16] = [0x30, 46, 2, 1, 0, 0x30, 5, 6, 3, 43, 101, Self::OID, 4, 34, 4, 32];

    fn public_of(secret: Key) -> Result<Vec<u8>>;

    fn public(spki: &[u8]) -> Result<Key> {
        spki.strip_prefix(&Self::SPKI).and_then(|key| key.try_into().ok()).ok_or(BAD_KEY)
    }

    /// The second version of PKCS #8 differs in its first five bytes, and adds the public key.
    fn secret(pkcs8: &[u8]) -> Result<Key> {
        let key = pkcs8.get(5..48).and_then(|rest| rest.strip_prefix(&Self::PKCS8[5..]));
        key.and_then(|key| key.try_into().ok()).ok_or(BAD_KEY)
    }
}

fn generate<C: Curve>() -> Vec<u8> {
    let mut secret = Key::default();
    fill_random(&mut secret);
    [&C::PKCS8[..], &secret].concat()
}

fn parts<C: Curve>(key: &[u8], private: bool) -> Result<Vec<Vec<u8>>> {
    if private {
        Ok(vec![C::public_of(C::secret(key)?)?, C::secret(key)?.into()])
    } else {
        Ok(vec![C::public(key)?.into()])
    }
}

fn assemble<C: Curve>(parts: &[&[u8]]) -> Result<Vec<u8>> {
    match *parts {
        [public] if public.len() == size_of::<Key>() => Ok([&C::SPKI, public].concat()),
        [public, secret] if C::public_of(secret.try_into().map_err(|_| BAD_KEY)?)? == public => {
            Ok([&C::PKCS8, secret].concat())
        }
        _ => Err(BAD_KEY),
    }
}

pub(crate) struct Ed25519;

fn signer(seed: Key) -> Result<Ed25519KeyPair> {
    Ed25519KeyPair::from_seed_unchecked(&seed).map_err(|_| BAD_KEY)
}

impl Curve for Ed25519 {
    const OID: u8 = 112;

    fn public_of(secret: Key) -> Result<Vec<u8>> {
        Ok(signer(secret)?.public_key().as_ref().to_vec())
    }
}

impl Scheme for Ed25519 {
    fn generate(&self) -> Result<Vec<u8>> {
        Ok(generate::<Self>())
    }

    fn parts(&self, key: &[u8], private: bool) -> Result<Vec<Vec<u8>>> {
        parts::<Self>(key, private)
    }

    fn assemble(&self, parts: &[&[u8]]) -> Result<Vec<u8>> {
        assemble::<Self>(parts)
    }

    fn sign(&self, private: &[u8], _: Padding, message: &[u8]) -> Result<Vec<u8>> {
        Ok(signer(Self::secret(private)?)?.sign(message).as_ref().to_vec())
    }

    fn verify(&self, public: &[u8], _: Padding, message: &[u8], signature: &[u8]) -> Result<bool> {
        Ok(UnparsedPublicKey::new(&ED25519, Self::public(public)?).verify(message, signature).is_ok())
    }
}

pub(crate) struct X25519;

impl Curve for X25519 {
    const OID: u8 = 110;

    fn public_of(secret: Key) -> Result<Vec<u8>> {
        Ok(MontgomeryPoint::mul_base_clamped(secret).0.into())
    }
}

impl Scheme for X25519 {
    fn generate(&self) -> Result<Vec<u8>> {
        Ok(generate::<Self>())
    }

    fn parts(&self, key: &[u8], private: bool) -> Result<Vec<Vec<u8>>> {
        parts::<Self>(key, private)
    }

    fn assemble(&self, parts: &[&[u8]]) -> Result<Vec<u8>> {
        assemble::<Self>(parts)
    }

    fn agree(&self, private: &[u8], public: &[u8]) -> Result<Vec<u8>> {
        let shared = MontgomeryPoint(Self::public(public)?).mul_clamped(Self::secret(private)?).0;
        if shared.ct_eq(&Key::default()).into() {
            return Err(Error("The public key is a point of small order."));
        }
        Ok(shared.into())
    }
}
