//! Compressors, decompressors and running digests.
//!
//! JavaScript feeds one a little, and reads into a buffer of its own until nothing more comes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, BufRead, Cursor, ErrorKind, Read, Write};
use std::rc::Rc;

use bytes::{Buf, Bytes};
use deno_core::{OpState, op2};
use deno_error::JsErrorBox;
use edge_crypto::{Digester, Hash};
use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder, GzDecoder, GzEncoder, ZlibDecoder, ZlibEncoder};

use crate::turn::{self, Turns};

/// Quick enough for a response that is compressed as it leaves.
const BROTLI_QUALITY: u32 = 4;
const BROTLI_WINDOW_BITS: u32 = 18;
const BROTLI_BUFFER: usize = 8192;

struct Input {
    unread: Bytes,
    ended: bool,
    /// Whether all output so far is wanted now.
    flushes: bool,
}

/// No bytes mean the end.
impl From<&[u8]> for Input {
    fn from(bytes: &[u8]) -> Self {
        Self { unread: Bytes::copy_from_slice(bytes), ended: bytes.is_empty(), flushes: false }
    }
}

/// A codec's view of its input. It "would block" until it is fed again.
struct Feed {
    input: Rc<RefCell<Input>>,
    lent: Bytes,
}

impl BufRead for Feed {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let input = self.input.borrow();
        if input.unread.is_empty() && !input.ended {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.lent = input.unread.clone();
        Ok(&self.lent)
    }

    fn consume(&mut self, length: usize) {
        self.input.borrow_mut().unread.advance(length);
    }
}

impl Read for Feed {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(out)?;
        self.consume(length);
        Ok(length)
    }
}

/// Gives the digest of its input, once that has ended.
struct Digesting {
    feed: Feed,
    digester: Digester,
    digest: Option<Cursor<Vec<u8>>>,
}

impl Read for Digesting {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let chunk @ [_, ..] = self.feed.fill_buf()? {
            let length = chunk.len();
            self.digester.update(chunk);
            self.feed.consume(length);
        }
        self.digest.get_or_insert_with(|| Cursor::new(self.digester.clone().finish())).read(out)
    }
}

/// The crate's own reader cannot flush.
struct Brotli {
    feed: Feed,
    /// Gone at the end.
    encoder: Option<brotli::CompressorWriter<Vec<u8>>>,
    unread: Cursor<Vec<u8>>,
}

impl Read for Brotli {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.unread.fill_buf()?.is_empty()
            && let Some(encoder) = &mut self.encoder
        {
            if std::mem::take(&mut self.feed.input.borrow_mut().flushes) {
                encoder.flush()?;
            } else if let chunk @ [_, ..] = self.feed.fill_buf()? {
                let length = encoder.write(chunk)?;
                self.feed.consume(length);
            } else {
                self.unread = Cursor::new(self.encoder.take().map(|it| it.into_inner()).unwrap_or_default());
                break;
            }
            self.unread = Cursor::new(std::mem::take(encoder.get_mut()));
        }
        self.unread.read(out)
    }
}

/// The quality and the window's bits, of the format `br` or `br QUALITY BITS`.
fn brotli_settings(format: &str) -> Option<(u32, u32)> {
    match format.strip_prefix("br ").and_then(|numbers| numbers.split_once(' ')) {
        Some((quality, bits)) => {
            Some((quality.parse().ok().filter(|it| *it <= 11)?, bits.parse().ok().filter(|it| (10..=24).contains(it))?))
        }
        None => (format == "br").then_some((BROTLI_QUALITY, BROTLI_WINDOW_BITS)),
    }
}

fn output_of(format: &str, undo: bool, feed: Feed) -> Option<Box<dyn Read>> {
    let level = Compression::default();
    Some(match (format, undo) {
        ("gzip", false) => Box::new(GzEncoder::new(feed, level)),
        ("gzip", true) => Box::new(GzDecoder::new(feed)),
        ("deflate", false) => Box::new(ZlibEncoder::new(feed, level)),
        ("deflate", true) => Box::new(ZlibDecoder::new(feed)),
        ("deflate-raw", false) => Box::new(DeflateEncoder::new(feed, level)),
        ("deflate-raw", true) => Box::new(DeflateDecoder::new(feed)),
        (_, false) if let Some((quality, bits)) = brotli_settings(format) => {
            let encoder = Some(brotli::CompressorWriter::new(Vec::new(), BROTLI_BUFFER, quality, bits));
            Box::new(Brotli { feed, encoder, unread: Cursor::default() })
        }
        ("br", true) => Box::new(brotli::Decompressor::new(feed, BROTLI_BUFFER)),
        (hash, _) => Box::new(Digesting { feed, digester: hash.parse::<Hash>().ok()?.digester(), digest: None }),
    })
}

/// About how many bytes a codec needs, with its input.
fn weight(format: &str, undo: bool, first: &[u8]) -> Result<usize, JsErrorBox> {
    Ok(match (format, undo, first.first().unwrap_or(&0)) {
        ("br", false, _) => 4 << 20,
        (_, false, _) if let Some((_, bits)) = brotli_settings(format) => (4 << 20) + (4 << bits),
        // A Brotli stream starts with the size of its window (RFC 7932, section 9.1).
        ("br", true, start) if start & 0x7f == 0x11 => {
            return Err(JsErrorBox::type_error("Brotli's large windows are not supported."));
        }
        ("br", true, start) => (256 << 10) + (1 << if start & 1 == 0 { 16 } else { 17 + (start >> 1 & 7) }),
        (_, false, _) => 384 << 10,
        (_, true, _) => 128 << 10,
    })
}

struct Codec {
    input: Rc<RefCell<Input>>,
    output: Box<dyn Read>,
    /// Never touched: it stands for the codec's own memory in the isolate's quota.
    _ballast: Bytes,
}

type Codecs = HashMap<u32, Codec>;

/// Those of the current request, or else those of the global scope.
fn codecs(state: &mut OpState) -> Result<&mut Codecs, JsErrorBox> {
    if turn::current_id(state).is_ok() {
        return Ok(turn::current(state)?.own());
    } else if !state.has::<Codecs>() {
        state.put(Codecs::new());
    }
    Ok(state.borrow_mut())
}

fn codec(state: &mut OpState, id: u32) -> Result<&mut Codec, JsErrorBox> {
    codecs(state)?
        .get_mut(&id)
        .ok_or_else(|| JsErrorBox::type_error("This stream is closed, or belongs to another request."))
}

/// `first` is its first input.
#[op2(fast)]
pub fn op_codec_open(
    state: &mut OpState,
    #[string] format: &str,
    undo: bool,
    #[buffer] first: &[u8],
) -> Result<u32, JsErrorBox> {
    let turns = state.borrow_mut::<Turns>();
    let (id, ballast) = (turns.next_id(), turns.quota.charge(vec![0; weight(format, undo, first)?])?);
    let input = Rc::new(RefCell::new(Input::from(first)));
    let output = output_of(format, undo, Feed { input: input.clone(), lent: Bytes::new() })
        .ok_or_else(|| JsErrorBox::type_error("There is no such format."))?;
    codecs(state)?.insert(id, Codec { input, output, _ballast: ballast });
    Ok(id)
}

#[op2(fast)]
pub fn op_codec_feed(state: &mut OpState, id: u32, #[buffer] bytes: &[u8]) -> Result<(), JsErrorBox> {
    codec(state, id)?.input.replace(bytes.into());
    Ok(())
}

/// Only Brotli's encoder holds output back until it is told.
#[op2(fast)]
pub fn op_codec_flush(state: &mut OpState, id: u32) -> Result<(), JsErrorBox> {
    codec(state, id)?.input.borrow_mut().flushes = true;
    Ok(())
}

/// 0 means that all the input has been used.
#[op2(fast)]
pub fn op_codec_read(state: &mut OpState, id: u32, #[buffer] out: &mut [u8]) -> Result<u32, JsErrorBox> {
    let codec = codec(state, id)?;
    match codec.output.read(out) {
        Ok(0) if !codec.input.borrow().unread.is_empty() => {
            Err(JsErrorBox::type_error("There are more bytes after the end of the compressed data."))
        }
        Ok(length) => Ok(length as u32),
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
        Err(error) => Err(JsErrorBox::type_error(format!("The compressed data is damaged: {error}."))),
    }
}

#[op2(fast)]
pub fn op_codec_close(state: &mut OpState, id: u32) {
    if let Ok(codecs) = codecs(state) {
        codecs.remove(&id);
    }
}
