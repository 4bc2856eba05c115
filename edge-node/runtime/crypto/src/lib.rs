//! The mathematics behind WebCrypto: ring where it has the algorithm, and RustCrypto elsewhere.
//!
//! Nothing here keeps state. A key is bytes (SPKI or PKCS #8 for a pair) that the isolate holds, so it
//! counts toward the isolate's memory. V8 cannot stop a Worker during a call, so each call is bounded.

mod aes;
mod curve25519;
mod ec;
mod family;
mod hash;
mod pair;
mod random;
mod rsa;

pub use self::aes::Cipher;
pub use self::family::Family;
pub use self::rsa::{is_prime, oaep_decrypt, oaep_encrypt, rsa_from_primes};
pub use hash::{Digester, Hash, scrypt};
pub use pair::{Padding, Scheme};
pub use random::fill_random;

/// Why an operation failed, in words for the Worker's author.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub &'static str);

pub type Result<T> = std::result::Result<T, Error>;

const BAD_KEY: Error = Error("The key's data is not valid for this algorithm.");

/// Compares in a time that depends only on the lengths.
pub fn equal(a: &[u8], b: &[u8]) -> bool {
    subtle::ConstantTimeEq::ct_eq(a, b).into()
}
