//! One stored response, and the answers that it gives: whole, in part, or "not modified".

use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll};
use std::time::SystemTime;

use bytes::Bytes;
use edge_http::conditional;
use edge_http::headers::list;
use edge_ingress::{Body, BoxError};
use http::header::{AGE, CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING, VARY};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use http_body::{Frame, SizeHint};

use crate::freshness::{Freshness, private_fields};

/// A body is kept in blocks of this size, however it arrived.
const BLOCK: usize = 64 << 10;

/// Roughly what an entry, and each of its headers, takes beyond its text.
const ENTRY_OVERHEAD: usize = 512;
const HEADER_OVERHEAD: usize = 128;

pub struct Entry {
    status: StatusCode,
    headers: HeaderMap,
    pub freshness: Freshness,
    /// The headers that `Vary` names, with their values in the request.
    variant: Vec<(HeaderName, Vec<HeaderValue>)>,
    blocks: Vec<Bytes>,
    filling: Vec<u8>,
    length: usize,
    _room: Option<Room>,
}

impl Entry {
    /// An entry with no body yet, if the response may be stored.
    pub fn new(asked: &HeaderMap, status: StatusCode, mut headers: HeaderMap, now: SystemTime) -> Option<Self> {
        if matches!(status.as_u16(), ..200 | 206 | 304) || list(&headers, VARY).any(|name| name == "*") {
            return None;
        }
        let freshness = Freshness::of(&headers, now)?;
        let values = |name: HeaderName| (name.clone(), asked.get_all(name).iter().cloned().collect());
        let variant = list(&headers, VARY).map(|name| name.try_into().ok().map(values)).collect::<Option<_>>()?;
        for name in private_fields(&headers).into_iter().chain([CONNECTION, TRANSFER_ENCODING, CONTENT_LENGTH]) {
            headers.remove(name);
        }
        Some(Self { status, headers, freshness, variant, blocks: vec![], filling: vec![], length: 0, _room: None })
    }

    pub fn head_size(&self) -> usize {
        let varied = self.variant.iter().map(|(name, values)| (name, values.iter().map(HeaderValue::len).sum()));
        let lines = self.headers.iter().map(|(name, value)| (name, value.len())).chain(varied);
        ENTRY_OVERHEAD + lines.map(|(name, length)| HEADER_OVERHEAD + name.as_str().len() + length).sum::<usize>()
    }

    pub fn append(&mut self, mut chunk: &[u8]) {
        self.length += chunk.len();
        while let Some((fits, rest)) = chunk.split_at_checked(BLOCK - self.filling.len()) {
            self.filling.extend(fits);
            self.seal_block();
            chunk = rest;
        }
        self.filling.extend(chunk);
    }

    fn seal_block(&mut self) {
        self.blocks.push(std::mem::take(&mut self.filling).into_boxed_slice().into());
    }

    /// The entry keeps `room` until its last reader has finished, even if it is evicted sooner.
    pub fn complete(mut self, room: Room) -> Arc<Self> {
        self.seal_block();
        Arc::new(Self { _room: Some(room), ..self })
    }

    pub fn suits(&self, asked: &HeaderMap) -> bool {
        self.variant.iter().all(|(name, values)| asked.get_all(name).iter().eq(values))
    }

    pub fn answer(self: Arc<Self>, asked: &HeaderMap, now: SystemTime) -> Response<Body> {
        let mut headers = self.headers.clone();
        headers.insert("cf-cache-status", HeaderValue::from_static("HIT"));
        headers.insert(AGE, self.freshness.age(now).as_secs().into());
        conditional::answer(self.status, headers, self.length, asked)
            .map(|part| Body::new(Reader { entry: self, part }))
    }
}

struct Reader {
    entry: Arc<Entry>,
    part: Range<usize>,
}

impl http_body::Body for Reader {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if self.part.is_empty() {
            return Poll::Ready(None);
        }
        let mut chunk = self.entry.blocks[self.part.start / BLOCK].slice(self.part.start % BLOCK..);
        chunk.truncate(self.part.len());
        self.part.start += chunk.len();
        Poll::Ready(Some(Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.part.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.part.len() as u64)
    }
}

/// The bytes that one entry takes of the capacity, from its first until it is dropped.
pub struct Room {
    pub bytes: usize,
    pub used: Arc<AtomicUsize>,
}

impl Drop for Room {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
