//! SSE-C: an object's bytes under a key that the writer brings, and that the core never stores.
//!
//! Each part of an object is cut into segments, which are sealed one by one with AES-256-GCM, so a range is read
//! without the rest. Parts are joined as they are, since the call that completes an upload has no key.
//!
//! ```text
//! a file:     part 1: segment 0, segment 1, … │ part 2: segment 0, …
//! a segment:  a random nonce │ up to 64 KiB │ a tag, which also covers the segment's number
//! ```

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::pin::Pin;
use std::task::{Poll, ready};

use bytes::Bytes;
use edge_calls::{Body, BoxError, generate};
use md5::{Digest, Md5};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, MAX_TAG_LEN, NONCE_LEN, Nonce, UnboundKey};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, ReadBuf};

use crate::digests::hex;
use crate::range::Span;

pub const SEGMENT: usize = 64 << 10;
const OVERHEAD: usize = NONCE_LEN + MAX_TAG_LEN;

/// A Worker's `ssecKey`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Key([u8; 32]);

impl std::fmt::Debug for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Key")
    }
}

impl Key {
    pub(crate) fn md5(self) -> String {
        hex(&Md5::digest(self.0))
    }

    fn cipher(self) -> LessSafeKey {
        LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &self.0).expect("the key has 32 bytes"))
    }

    /// `bytes` are at `offset` in their part, where a segment starts.
    pub(crate) fn seal(self, offset: u64, bytes: &[u8]) -> Vec<u8> {
        let (cipher, mut sealed) = (self.cipher(), Vec::new());
        for (segment, number) in bytes.chunks(SEGMENT).zip(offset / SEGMENT as u64..) {
            let (nonce, start) = (rand::random::<[u8; NONCE_LEN]>(), sealed.len() + NONCE_LEN);
            sealed.extend_from_slice(&nonce);
            sealed.extend_from_slice(segment);
            let (nonce, number) = (Nonce::assume_unique_for_key(nonce), Aad::from(number.to_be_bytes()));
            let tag = cipher.seal_in_place_separate_tag(nonce, number, &mut sealed[start..]);
            sealed.extend_from_slice(tag.expect("a segment is short").as_ref());
        }
        sealed
    }

    /// A span of an object of `size` bytes, whose parts but the last have `part_size`.
    pub(crate) fn stream(self, mut file: File, size: u64, part_size: u64, span: Span) -> io::Result<Body> {
        let part_size = part_size.max(1);
        let sealed = |bytes: u64| bytes + bytes.div_ceil(SEGMENT as u64) * OVERHEAD as u64;
        let (part, within) = (span.offset / part_size, span.offset % part_size);
        file.seek(SeekFrom::Start(part * sealed(part_size) + sealed(within - within % SEGMENT as u64)))?;
        let (mut file, cipher) = (tokio::fs::File::from_std(file), self.cipher());
        // The segment that holds the next byte, of which `filled` bytes have been read.
        let (mut segment, mut filled) = (Vec::new(), 0);
        Ok(generate(Some(span.length), move |cx, sent| {
            let damaged = || BoxError::from("the object's file is damaged");
            let offset = span.offset + sent;
            let within = offset % part_size;
            let (number, skipped) = (within / SEGMENT as u64, within % SEGMENT as u64);
            let rest = (SEGMENT as u64 - skipped).min(part_size - within).min(size - offset);
            segment.resize((skipped + rest) as usize + OVERHEAD, 0);
            while filled < segment.len() {
                let mut unread = ReadBuf::new(&mut segment[filled..]);
                ready!(Pin::new(&mut file).poll_read(cx, &mut unread))?;
                filled += Some(unread.filled().len()).filter(|&count| count > 0).ok_or_else(damaged)?;
            }
            let (nonce, sealed) = segment.split_first_chunk_mut().expect("a segment has a nonce");
            let (nonce, number) = (Nonce::assume_unique_for_key(*nonce), Aad::from(number.to_be_bytes()));
            let plain = cipher.open_in_place(nonce, number, sealed).map_err(|_| damaged())?;
            filled = 0;
            let given = rest.min(span.length - sent);
            Poll::Ready(Some(Ok(Bytes::copy_from_slice(&plain[skipped as usize..][..given as usize]))))
        }))
    }
}
