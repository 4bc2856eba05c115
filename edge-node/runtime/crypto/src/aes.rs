//! AES in WebCrypto's four modes.

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::consts::U16;
use aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, InnerIvInit, KeyInit};
use aes::{Aes128, Aes192, Aes256, Block};
use aes_kw::AesKw;
use ghash::GHash;
use ghash::universal_hash::UniversalHash;
use subtle::ConstantTimeEq;

use crate::{BAD_KEY, Error, Result};

const BLOCK: usize = 16;
const BAD_IV: Error = Error("The IV or counter must be 16 bytes long.");
const NOT_AUTHENTIC: Error = Error("Decryption failed: the key, the parameters or the data are wrong.");

#[derive(Clone, Copy)]
pub enum Cipher<'a> {
    Cbc { iv: &'a [u8] },
    Ctr { counter: &'a [u8], counter_bits: u32 },
    Gcm { iv: &'a [u8], additional: &'a [u8], tag_bytes: usize },
    KeyWrap,
}

trait Aes: BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt + KeyInit {}
impl<C: BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt + KeyInit> Aes for C {}

impl Cipher<'_> {
    pub fn apply(self, encrypt: bool, key: &[u8], data: &[u8]) -> Result<Vec<u8>> {
        match key.len() {
            16 => self.with::<Aes128>(encrypt, key, data),
            24 => self.with::<Aes192>(encrypt, key, data),
            _ => self.with::<Aes256>(encrypt, key, data),
        }
    }

    fn with<C: Aes>(self, encrypt: bool, key: &[u8], data: &[u8]) -> Result<Vec<u8>> {
        let aes = || C::new_from_slice(key).map_err(|_| BAD_KEY);
        match self {
            Self::Cbc { iv } if encrypt => {
                let mode = cbc::Encryptor::inner_iv_slice_init(aes()?, iv).map_err(|_| BAD_IV)?;
                Ok(mode.encrypt_padded_vec::<Pkcs7>(data))
            }
            Self::Cbc { iv } => {
                let mode = cbc::Decryptor::inner_iv_slice_init(aes()?, iv).map_err(|_| BAD_IV)?;
                mode.decrypt_padded_vec::<Pkcs7>(data).map_err(|_| NOT_AUTHENTIC)
            }
            Self::Ctr { counter, counter_bits } => {
                ctr(&aes()?, u128::from_be_bytes(counter.try_into().map_err(|_| BAD_IV)?), counter_bits, data)
            }
            Self::Gcm { iv, additional, tag_bytes } => gcm(&aes()?, encrypt, iv, additional, tag_bytes, data),
            Self::KeyWrap => {
                let wrapper = AesKw::<C>::new_from_slice(key).map_err(|_| BAD_KEY)?;
                let mut out = vec![0; data.len() + 8];
                let result = match encrypt {
                    true if data.len() >= BLOCK => wrapper.wrap_key(data, &mut out).ok(),
                    false if data.len() > BLOCK => wrapper.unwrap_key(data, &mut out).ok(),
                    _ => None,
                };
                let too_odd = Error("AES-KW wraps a multiple of 8 bytes, and at least 16.");
                result.map(<[u8]>::to_vec).ok_or(if encrypt { too_odd } else { NOT_AUTHENTIC })
            }
        }
    }
}

/// WebCrypto's counter may have any width, and the `ctr` crate knows three.
fn ctr(aes: &impl Aes, first: u128, counter_bits: u32, data: &[u8]) -> Result<Vec<u8>> {
    if !(1..=128).contains(&counter_bits) {
        return Err(Error("The counter's length must be from 1 to 128 bits."));
    }
    let mask = u128::MAX >> (128 - counter_bits);
    if (data.len().saturating_sub(1) / BLOCK) as u128 > mask {
        return Err(Error("The counter is too short for this much data."));
    }
    let mut out = data.to_vec();
    let mut counter = first;
    let mut pads = [Block::default(); 64];
    for run in out.chunks_mut(pads.len() * BLOCK) {
        let pads = &mut pads[..run.len().div_ceil(BLOCK)];
        for pad in pads.iter_mut() {
            *pad = counter.to_be_bytes().into();
            counter = next(counter, mask);
        }
        aes.encrypt_blocks(pads);
        run.iter_mut().zip(Block::slice_as_flattened(pads)).for_each(|(byte, pad)| *byte ^= pad);
    }
    Ok(out)
}

fn next(counter: u128, mask: u128) -> u128 {
    counter & !mask | counter.wrapping_add(1) & mask
}

/// NIST SP 800-38D. The `aes-gcm` crate fixes the lengths of the IV and the tag as it is compiled.
fn gcm(aes: &impl Aes, encrypt: bool, iv: &[u8], additional: &[u8], tag_bytes: usize, data: &[u8]) -> Result<Vec<u8>> {
    if iv.is_empty() || ![4, 8, 12, 13, 14, 15, 16].contains(&tag_bytes) {
        return Err(Error("AES-GCM needs an IV, and a tag of 32, 64, 96, 104, 112, 120 or 128 bits."));
    }
    let mut hash_key = Block::default();
    aes.encrypt_block(&mut hash_key);
    let ghash = |first: &[u8], second: &[u8]| {
        let mut hash = GHash::new(&hash_key);
        hash.update_padded(first);
        hash.update_padded(second);
        hash.update_padded(&((first.len() as u128 * 8) << 64 | (second.len() as u128 * 8)).to_be_bytes());
        <[u8; BLOCK]>::from(hash.finalize())
    };
    let start = u128::from_be_bytes(match iv.len() {
        12 => [iv, &[0, 0, 0, 1]].concat().try_into().expect("16 bytes"),
        _ => ghash(&[], iv),
    });
    let tag_of = |ciphertext: &[u8]| ctr(aes, start, 32, &ghash(additional, ciphertext)[..tag_bytes]);
    let apply = |text: &[u8]| ctr(aes, next(start, u32::MAX.into()), 32, text);

    if encrypt {
        let mut sealed = apply(data)?;
        sealed.extend(tag_of(&sealed)?);
        return Ok(sealed);
    }
    let (ciphertext, tag) = data.split_at(data.len().checked_sub(tag_bytes).ok_or(NOT_AUTHENTIC)?);
    if tag_of(ciphertext)?.ct_eq(tag).into() { apply(ciphertext) } else { Err(NOT_AUTHENTIC) }
}
