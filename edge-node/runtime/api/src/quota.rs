//! A bound on the bytes that Rust holds for one isolate, where V8 cannot count them.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use deno_error::JsErrorBox;

/// Anything smaller is not worth counting: a request can have only so many bodies.
const SMALL: usize = 16 << 10;

/// The bytes that are left.
#[derive(Clone)]
pub(crate) struct Quota(Arc<AtomicUsize>);

/// Bytes that return to their quota when dropped.
pub(crate) struct Charged {
    bytes: Vec<u8>,
    quota: Quota,
}

impl Quota {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(bytes.into()))
    }

    fn take(&self, bytes: usize) -> Result<(), JsErrorBox> {
        match self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)) {
            Ok(_) => Ok(()),
            Err(_) => Err(JsErrorBox::range_error("Memory limit would be exceeded. Stream large bodies.")),
        }
    }

    pub fn left(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub fn empty(&self) -> Charged {
        Charged { bytes: Vec::new(), quota: self.clone() }
    }

    pub fn charge(&self, bytes: Vec<u8>) -> Result<Bytes, JsErrorBox> {
        if bytes.len() < SMALL {
            return Ok(bytes.into());
        }
        self.take(bytes.len())?;
        Ok(Bytes::from_owner(Charged { bytes, quota: self.clone() }))
    }
}

impl Charged {
    pub fn append(&mut self, more: &[u8]) -> Result<(), JsErrorBox> {
        self.quota.take(more.len())?;
        self.bytes.extend_from_slice(more);
        Ok(())
    }

    pub fn release(mut self) -> Vec<u8> {
        self.quota.0.fetch_add(self.bytes.len(), Relaxed);
        std::mem::take(&mut self.bytes)
    }
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Charged {
    fn drop(&mut self) {
        self.quota.0.fetch_add(self.bytes.len(), Relaxed);
    }
}
