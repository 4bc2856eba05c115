//! The difference between two states of a database.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut, Bytes};

use crate::{Error, Result};

pub const PAGE_SIZE: usize = 4096;
const FORMAT: u8 = 1;
const PAGES_IN_PIECE: usize = 16;

/// The pages that changed, numbered from 0, and how many the database has afterwards.
///
/// A whole database is its difference from an empty one. The default is an empty database.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Delta {
    pub(crate) length: u32,
    pub(crate) pages: BTreeMap<u32, Bytes>,
}

impl Delta {
    pub fn new(length: u32, pages: impl IntoIterator<Item = (u32, Bytes)>) -> Result<Self> {
        let pages: BTreeMap<_, _> = pages.into_iter().collect();
        let sound = pages.iter().all(|(&number, page)| number < length && page.len() == PAGE_SIZE);
        if sound { Ok(Self { length, pages }) } else { Err(Error::Damaged) }
    }

    /// The length of the database afterwards, in pages.
    pub fn length(&self) -> u32 {
        self.length
    }

    pub fn pages(&self) -> impl ExactSizeIterator<Item = (u32, &Bytes)> {
        self.pages.iter().map(|(&number, page)| (number, page))
    }

    /// Makes this the effect of itself and then `later`.
    pub fn merge(&mut self, later: Delta) {
        self.length = later.length;
        self.pages.split_off(&later.length);
        self.pages.extend(later.pages);
    }

    pub fn to_bytes(&self) -> Bytes {
        self.clone().into_pieces().collect::<Vec<_>>().concat().into()
    }

    /// The same bytes, a piece at a time, so that a large database is sent without a second copy of it.
    pub fn into_pieces(self) -> impl Iterator<Item = Bytes> {
        let mut piece = [&[FORMAT][..], &self.length.to_be_bytes()].concat();
        let mut pages = self.pages.into_iter();
        std::iter::from_fn(move || {
            for (number, page) in pages.by_ref().take(PAGES_IN_PIECE) {
                piece.put_u32(number);
                piece.put_slice(&page);
            }
            (!piece.is_empty()).then(|| std::mem::take(&mut piece).into())
        })
    }

    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        let mut bytes = bytes.as_ref();
        let (Ok(FORMAT), Ok(length)) = (bytes.try_get_u8(), bytes.try_get_u32()) else {
            return Err(Error::Damaged);
        };
        let (pages, []) = bytes.as_chunks::<{ 4 + PAGE_SIZE }>() else {
            return Err(Error::Damaged);
        };
        // Each page is copied, or one that never changes again would keep the whole message in memory.
        Self::new(length, pages.iter().map(|page| ((&page[..4]).get_u32(), Bytes::copy_from_slice(&page[4..]))))
    }
}

impl std::fmt::Debug for Delta {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "pages {:?} of {}", self.pages.keys(), self.length)
    }
}
