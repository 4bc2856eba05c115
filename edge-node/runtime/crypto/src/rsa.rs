//! RSA: PKCS #1 v1.5 and PSS signatures, and OAEP.

use crypto_primes::Flavor;
use rsa::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey};
use rsa::traits::{PrivateKeyParts, PublicKeyParts};
use rsa::{BoxedUint, Oaep, Pkcs1v15Sign, PrivateKey, Pss, PublicKey};

use crate::hash::NOT_MD5;
use crate::pair::{Padding, Scheme};
use crate::random::Random;
use crate::{BAD_KEY, Error, Hash, Result};

/// The time of a private operation grows with the cube of this.
const MOST_BITS: usize = 8192;

/// Runs `$body` with `$digest` as the type of `$hash`.
macro_rules! with_digest {
    ($hash:expr, $digest:ident => $body:expr) => {
        match $hash {
            Hash::Md5 => return Err(NOT_MD5),
            Hash::Sha1 => with_digest!(@ sha1::Sha1, $digest => $body),
            Hash::Sha256 => with_digest!(@ sha2::Sha256, $digest => $body),
            Hash::Sha384 => with_digest!(@ sha2::Sha384, $digest => $body),
            Hash::Sha512 => with_digest!(@ sha2::Sha512, $digest => $body),
        }
    };
    (@ $type:ty, $digest:ident => $body:expr) => {{
        type $digest = $type;
        $body
    }};
}

fn number(bytes: &[u8]) -> Result<BoxedUint> {
    let digits = &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..];
    if digits.is_empty() || digits.len() > MOST_BITS / 8 {
        return Err(BAD_KEY);
    }
    Ok(BoxedUint::from_be_slice_vartime(digits))
}

fn bytes(number: &BoxedUint) -> Vec<u8> {
    number.to_be_bytes_trimmed_vartime().into()
}

fn public(spki: &[u8]) -> Result<PublicKey> {
    PublicKey::from_public_key_der(spki).map_err(|_| BAD_KEY)
}

fn private(pkcs8: &[u8]) -> Result<PrivateKey> {
    // A key is about four and a half times as long as its modulus, and checking a vast one would be slow.
    if pkcs8.len() > 5 * MOST_BITS / 8 {
        return Err(BAD_KEY);
    }
    PrivateKey::from_pkcs8_der(pkcs8).map_err(|_| BAD_KEY)
}

fn pkcs8(key: rsa::Result<PrivateKey>) -> Result<Vec<u8>> {
    Ok(key.map_err(|_| BAD_KEY)?.to_pkcs8_der().map_err(|_| BAD_KEY)?.as_bytes().to_vec())
}

/// The search for primes takes an unknown time, so its loop is in JavaScript, where it can be stopped.
pub fn is_prime(candidate: &[u8]) -> Result<bool> {
    Ok(crypto_primes::is_prime(Flavor::Any, &number(candidate)?))
}

pub fn rsa_from_primes(p: &[u8], q: &[u8], e: &[u8]) -> Result<Vec<u8>> {
    pkcs8(PrivateKey::from_p_q(number(p)?, number(q)?, number(e)?))
}

pub fn oaep_encrypt(spki: &[u8], hash: Hash, label: &[u8], message: &[u8]) -> Result<Vec<u8>> {
    with_digest!(hash, D => public(spki)?.encrypt(&mut Random, Oaep::<D>::new_with_label(label), message))
        .map_err(|_| Error("The message is too long for this key."))
}

pub fn oaep_decrypt(pkcs8: &[u8], hash: Hash, label: &[u8], message: &[u8]) -> Result<Vec<u8>> {
    with_digest!(hash, D => private(pkcs8)?.decrypt_blinded(&mut Random, Oaep::<D>::new_with_label(label), message))
        .map_err(|_| Error("Decryption failed: the key, the label or the data are wrong."))
}

pub(crate) struct Rsa;

impl Scheme for Rsa {
    fn parts(&self, key: &[u8], is_private: bool) -> Result<Vec<Vec<u8>>> {
        if !is_private {
            let key = public(key)?;
            return Ok(vec![bytes(key.n()), bytes(key.e())]);
        }
        let key = private(key)?;
        let ([p, q], Some(dp), Some(dq), Some(qi)) = (key.primes(), key.dp(), key.dq(), key.crt_coefficient()) else {
            return Err(BAD_KEY);
        };
        Ok([key.n().as_ref(), key.e(), key.d(), p.as_ref(), q.as_ref(), dp, dq, &qi].map(bytes).into())
    }

    fn assemble(&self, parts: &[&[u8]]) -> Result<Vec<u8>> {
        let numbers = parts.iter().map(|part| number(part)).collect::<Result<Vec<_>>>()?;
        match &numbers[..] {
            [n, e] => {
                let key = PublicKey::new(n.clone(), e.clone()).map_err(|_| BAD_KEY)?;
                Ok(key.to_public_key_der().map_err(|_| BAD_KEY)?.into_vec())
            }
            [n, e, d, rest @ ..] => pkcs8(PrivateKey::from_components(
                n.clone(),
                e.clone(),
                d.clone(),
                rest.iter().take(2).cloned().collect(),
            )),
            _ => Err(BAD_KEY),
        }
    }

    fn sign(&self, key: &[u8], Padding { hash, salt }: Padding, message: &[u8]) -> Result<Vec<u8>> {
        let (key, digest) = (private(key)?, hash.digest(message));
        with_digest!(hash, D => match salt {
            Some(salt) => key.sign_with_rng(&mut Random, Pss::<D>::new_with_salt(salt.min(key.size())), &digest),
            None => key.sign_with_rng(&mut Random, Pkcs1v15Sign::new::<D>(), &digest),
        })
        .map_err(|_| Error("The key is too short for this hash and salt."))
    }

    fn verify(&self, key: &[u8], Padding { hash, salt }: Padding, message: &[u8], signature: &[u8]) -> Result<bool> {
        let (key, digest) = (public(key)?, hash.digest(message));
        let verdict = with_digest!(hash, D => match salt {
            Some(salt) => key.verify(Pss::<D>::new_with_salt(salt.min(key.size())), &digest, signature),
            None => key.verify(Pkcs1v15Sign::new::<D>(), &digest, signature),
        });
        Ok(verdict.is_ok())
    }
}
