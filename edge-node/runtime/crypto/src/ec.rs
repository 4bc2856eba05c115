//! ECDSA and ECDH on NIST's curves.

use p256::ecdsa::signature::hazmat::{PrehashVerifier, RandomizedPrehashSigner};
use p256::elliptic_curve::Generate;
use p256::elliptic_curve::sec1::ToSec1Point;
use p256::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey};

use crate::pair::{CANNOT, Padding, Scheme};
use crate::random::Random;
use crate::{BAD_KEY, Result};

/// The three crates have the same names, and the bounds that would say so are longer than this.
macro_rules! curve {
    ($name:ident, $curve:ident) => {
        pub(crate) struct $name;

        impl $name {
            fn secret(key: &[u8]) -> Result<$curve::SecretKey> {
                $curve::SecretKey::from_pkcs8_der(key).map_err(|_| BAD_KEY)
            }

            fn public(key: &[u8]) -> Result<$curve::PublicKey> {
                $curve::PublicKey::from_public_key_der(key).map_err(|_| BAD_KEY)
            }

            fn pkcs8(secret: &$curve::SecretKey) -> Result<Vec<u8>> {
                Ok(secret.to_pkcs8_der().map_err(|_| BAD_KEY)?.as_bytes().to_vec())
            }
        }

        impl Scheme for $name {
            fn generate(&self) -> Result<Vec<u8>> {
                Self::pkcs8(&$curve::SecretKey::generate_from_rng(&mut Random))
            }

            fn parts(&self, key: &[u8], private: bool) -> Result<Vec<Vec<u8>>> {
                let point = |public: $curve::PublicKey| public.to_sec1_point(false).as_bytes().to_vec();
                if !private {
                    return Ok(vec![point(Self::public(key)?)]);
                }
                let secret = Self::secret(key)?;
                Ok(vec![point(secret.public_key()), secret.to_bytes().to_vec()])
            }

            fn assemble(&self, parts: &[&[u8]]) -> Result<Vec<u8>> {
                let public = $curve::PublicKey::from_sec1_bytes(parts.first().ok_or(BAD_KEY)?).map_err(|_| BAD_KEY)?;
                let Some(d) = parts.get(1) else {
                    return Ok(public.to_public_key_der().map_err(|_| BAD_KEY)?.into_vec());
                };
                let secret = $curve::SecretKey::from_slice(d).ok().filter(|secret| secret.public_key() == public);
                Self::pkcs8(&secret.ok_or(BAD_KEY)?)
            }

            fn sign(&self, private: &[u8], padding: Padding, message: &[u8]) -> Result<Vec<u8>> {
                let signature: $curve::ecdsa::Signature = $curve::ecdsa::SigningKey::from(Self::secret(private)?)
                    .sign_prehash_with_rng(&mut Random, &padding.hash.digest(message))
                    .map_err(|_| CANNOT)?;
                Ok(signature.to_bytes().to_vec())
            }

            fn verify(&self, public: &[u8], padding: Padding, message: &[u8], signature: &[u8]) -> Result<bool> {
                let key = $curve::ecdsa::VerifyingKey::from(Self::public(public)?);
                Ok($curve::ecdsa::Signature::from_slice(signature)
                    .is_ok_and(|signature| key.verify_prehash(&padding.hash.digest(message), &signature).is_ok()))
            }

            fn agree(&self, private: &[u8], public: &[u8]) -> Result<Vec<u8>> {
                Ok(Self::secret(private)?.diffie_hellman(&Self::public(public)?).raw_secret_bytes().to_vec())
            }
        }
    };
}

curve!(P256, p256);
curve!(P384, p384);
curve!(P521, p521);
