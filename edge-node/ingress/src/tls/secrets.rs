//! Keys that every server of a lab has, with no exchange: each derives them from the certificate's key.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::{hkdf, hmac};

pub struct Secrets(hkdf::Prk);

impl Secrets {
    pub fn new(private_key: &[u8]) -> Self {
        Self(hkdf::Salt::new(hkdf::HKDF_SHA256, b"edgelab ingress").extract(private_key))
    }

    fn derive<L: hkdf::KeyType, K: for<'a> From<hkdf::Okm<'a, L>>>(&self, purpose: &str, kind: L) -> K {
        self.0.expand(&[purpose.as_bytes()], kind).expect("a key is within HKDF's longest output").into()
    }

    pub fn reset_key(&self) -> hmac::Key {
        self.derive("stateless reset", hmac::HMAC_SHA256)
    }

    /// `purpose` holds the version of what is sealed, so that another version fails to open.
    pub fn seal(&self, purpose: &str) -> Seal {
        Seal(LessSafeKey::new(self.derive::<_, UnboundKey>(purpose, &CHACHA20_POLY1305)))
    }
}

/// Encrypts and authenticates. A sealed message is a random nonce, the ciphertext and its tag.
#[derive(Clone, Debug)]
pub struct Seal(LessSafeKey);

impl Seal {
    pub fn close(&self, parts: &[&[u8]]) -> Vec<u8> {
        let (nonce, mut text): ([u8; NONCE_LEN], _) = (rand::random(), parts.concat());
        self.0
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut text)
            .expect("a message is far below the cipher's limit");
        [&nonce[..], &text].concat()
    }

    pub fn open(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, text) = sealed.split_first_chunk()?;
        let mut text = text.to_vec();
        let length = self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), &mut text).ok()?.len();
        text.truncate(length);
        Some(text)
    }
}
