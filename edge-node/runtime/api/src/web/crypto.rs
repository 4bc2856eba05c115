//! WebCrypto's ops, over edge-crypto. js/web/crypto checks the arguments and names the errors.

use deno_core::{JsBuffer, OpState, ToJsBuffer, op2};
use deno_error::JsErrorBox;
use edge_crypto::{Cipher, Family, Hash, Padding};

use crate::turn;

type Result<T> = std::result::Result<T, JsErrorBox>;

fn attempt<T>(work: impl FnOnce() -> edge_crypto::Result<T>) -> Result<T> {
    work().map_err(|error| JsErrorBox::generic(error.0))
}

/// `salt` is negative where there is none.
fn padding(hash: &str, salt: i32) -> edge_crypto::Result<Padding> {
    Ok(Padding { hash: hash.parse()?, salt: salt.try_into().ok() })
}

#[op2(fast)]
pub fn op_random(state: &mut OpState, #[buffer] bytes: &mut [u8]) -> Result<()> {
    turn::current(state)?;
    edge_crypto::fill_random(bytes);
    Ok(())
}

#[op2(fast)]
pub fn op_equal(#[buffer] a: &[u8], #[buffer] b: &[u8]) -> bool {
    edge_crypto::equal(a, b)
}

#[op2]
#[buffer]
pub fn op_digest(#[string] hash: &str, #[buffer] data: &[u8]) -> Result<Vec<u8>> {
    attempt(|| Ok(hash.parse::<Hash>()?.digest(data)))
}

#[op2]
#[buffer]
pub fn op_hmac(#[string] hash: &str, #[buffer] key: &[u8], #[buffer] data: &[u8]) -> Result<Vec<u8>> {
    attempt(|| Ok(hash.parse::<Hash>()?.hmac(key, data)))
}

#[op2(fast)]
pub fn op_hkdf(
    #[string] hash: &str,
    #[buffer] key: &[u8],
    #[buffer] salt: &[u8],
    #[buffer] info: &[u8],
    #[buffer] out: &mut [u8],
) -> Result<()> {
    attempt(|| hash.parse::<Hash>()?.hkdf(key, salt, info, out))
}

#[op2(fast)]
pub fn op_pbkdf2(
    #[string] hash: &str,
    #[buffer] password: &[u8],
    #[buffer] salt: &[u8],
    iterations: u32,
    #[buffer] out: &mut [u8],
) -> Result<()> {
    attempt(|| hash.parse::<Hash>()?.pbkdf2(password, salt, iterations, out))
}

#[op2(fast)]
pub fn op_scrypt(
    #[buffer] password: &[u8],
    #[buffer] salt: &[u8],
    log_cost: u8,
    block_size: u32,
    parallel: u32,
    #[buffer] out: &mut [u8],
) -> Result<()> {
    attempt(|| edge_crypto::scrypt(password, salt, log_cost, block_size, parallel, out))
}

/// `size` is GCM's tag in bytes, or CTR's counter in bits.
#[op2]
#[buffer]
pub fn op_aes(
    #[string] mode: &str,
    encrypt: bool,
    #[buffer] key: &[u8],
    #[buffer] iv: &[u8],
    #[buffer] additional: &[u8],
    size: u32,
    #[buffer] data: &[u8],
) -> Result<Vec<u8>> {
    let cipher = match mode {
        "AES-CBC" => Cipher::Cbc { iv },
        "AES-CTR" => Cipher::Ctr { counter: iv, counter_bits: size },
        "AES-GCM" => Cipher::Gcm { iv, additional, tag_bytes: size as usize },
        _ => Cipher::KeyWrap,
    };
    attempt(|| cipher.apply(encrypt, key, data))
}

#[op2]
#[buffer]
pub fn op_oaep(
    encrypt: bool,
    #[buffer] key: &[u8],
    #[string] hash: &str,
    #[buffer] label: &[u8],
    #[buffer] data: &[u8],
) -> Result<Vec<u8>> {
    let apply = if encrypt { edge_crypto::oaep_encrypt } else { edge_crypto::oaep_decrypt };
    attempt(|| apply(key, hash.parse()?, label, data))
}

#[op2(fast)]
pub fn op_is_prime(#[buffer] candidate: &[u8]) -> Result<bool> {
    attempt(|| edge_crypto::is_prime(candidate))
}

#[op2]
#[buffer]
pub fn op_rsa_from_primes(#[buffer] p: &[u8], #[buffer] q: &[u8], #[buffer] e: &[u8]) -> Result<Vec<u8>> {
    attempt(|| edge_crypto::rsa_from_primes(p, q, e))
}

#[op2]
#[buffer]
pub fn op_key_generate(state: &mut OpState, #[string] family: &str) -> Result<Vec<u8>> {
    turn::current(state)?;
    attempt(|| family.parse::<Family>()?.0.generate())
}

#[op2]
#[serde]
pub fn op_key_parts(#[string] family: &str, #[buffer] key: &[u8], private: bool) -> Result<Vec<ToJsBuffer>> {
    attempt(|| Ok(family.parse::<Family>()?.0.parts(key, private)?.into_iter().map(Into::into).collect()))
}

#[op2]
#[buffer]
pub fn op_key_assemble(#[string] family: &str, #[serde] parts: Vec<JsBuffer>) -> Result<Vec<u8>> {
    attempt(|| family.parse::<Family>()?.0.assemble(&parts.iter().map(|part| &part[..]).collect::<Vec<_>>()))
}

#[op2]
#[buffer]
pub fn op_sign(
    #[string] family: &str,
    #[buffer] key: &[u8],
    #[string] hash: &str,
    salt: i32,
    #[buffer] data: &[u8],
) -> Result<Vec<u8>> {
    attempt(|| family.parse::<Family>()?.0.sign(key, padding(hash, salt)?, data))
}

#[op2(fast)]
pub fn op_verify(
    #[string] family: &str,
    #[buffer] key: &[u8],
    #[string] hash: &str,
    salt: i32,
    #[buffer] data: &[u8],
    #[buffer] signature: &[u8],
) -> Result<bool> {
    attempt(|| family.parse::<Family>()?.0.verify(key, padding(hash, salt)?, data, signature))
}

#[op2]
#[buffer]
pub fn op_agree(#[string] family: &str, #[buffer] private: &[u8], #[buffer] public: &[u8]) -> Result<Vec<u8>> {
    attempt(|| family.parse::<Family>()?.0.agree(private, public))
}
