//! One entry of the log as bytes, the same on disk and on the wire. docs/deploying.md has the layout.

use std::io::{self, Read};

use edgelab_bundle::Version;
use serde::{Deserialize, Serialize};

use crate::history::Entry;

const HEADER: usize = 24;
const CHECKSUM_AT: usize = 20;
/// The largest bundle fits, though JSON can make six bytes of one.
pub const MAX_SIZE: u32 = 512 << 20;

/// A place in one particular log. Each checksum covers the one before it, so two logs that hold the same
/// position are the same up to it. The default is the start of every log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub version: Version,
    pub checksum: u32,
}

/// What replication needs to know of a record.
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    /// Of the record that the core had before it. Compaction may since have dropped that one.
    pub after: Position,
    pub position: Position,
    pub drops: Vec<Version>,
}

/// A record whose checksum is right.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    bytes: Vec<u8>,
    pub entry: Box<Entry>,
}

impl Record {
    /// `body` is the bundle of a deployment, or a Worker's secrets, as JSON, or else static files.
    pub fn new(after: Position, entry: Entry, body: &[u8]) -> Self {
        let json = serde_json::to_vec(&entry).expect("an entry is plain data");
        let mut bytes = (after.version.0 + 1).to_le_bytes().to_vec();
        for word in [json.len() as u32, body.len() as u32, after.checksum, 0] {
            bytes.extend(word.to_le_bytes());
        }
        bytes.extend_from_slice(&json);
        bytes.extend_from_slice(body);
        let checksum = checksum(&bytes);
        bytes[CHECKSUM_AT..HEADER].copy_from_slice(&checksum.to_le_bytes());
        Self { bytes, entry: entry.into() }
    }

    /// `None` unless `bytes` are exactly one sound record.
    pub fn parse(bytes: Vec<u8>) -> Option<Self> {
        if bytes.len() < HEADER || size(&bytes) != bytes.len() as u64 || checksum(&bytes) != word(&bytes, CHECKSUM_AT) {
            return None;
        }
        let entry = serde_json::from_slice(&bytes[HEADER..body_offset(&bytes)]).ok()?;
        Some(Self { bytes, entry })
    }

    /// The next record of a log that is at `head`. `None` at its end, and where it is torn or damaged.
    pub fn read(log: &mut impl Read, head: Position) -> io::Result<Option<Self>> {
        let mut bytes = Vec::new();
        if log.take(HEADER as u64).read_to_end(&mut bytes)? < HEADER || size(&bytes) > MAX_SIZE.into() {
            return Ok(None);
        }
        log.take(size(&bytes) - HEADER as u64).read_to_end(&mut bytes)?;
        Ok(Self::parse(bytes).filter(|record| record.follows(head)))
    }

    pub fn position(&self) -> Position {
        let version = u64::from_le_bytes(*self.bytes.first_chunk().expect("a record has a header"));
        Position { version: Version(version), checksum: word(&self.bytes, CHECKSUM_AT) }
    }

    pub fn header(&self) -> Header {
        Header { after: self.after(), position: self.position(), drops: self.entry.drops.clone() }
    }

    /// Whether it can come next in a log that is at `head`: at once, or after a gap that compaction left.
    pub fn follows(&self, head: Position) -> bool {
        self.position().version > head.version && (self.after() == head || self.after().version > head.version)
    }

    fn after(&self) -> Position {
        Position { version: Version(self.position().version.0 - 1), checksum: word(&self.bytes, 16) }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn body(&self) -> &[u8] {
        &self.bytes[body_offset(&self.bytes)..]
    }
}

fn word(header: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(*header[at..].first_chunk().expect("the word is in the header"))
}

fn body_offset(header: &[u8]) -> usize {
    HEADER + word(header, 8) as usize
}

fn size(header: &[u8]) -> u64 {
    body_offset(header) as u64 + u64::from(word(header, 12))
}

fn checksum(record: &[u8]) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&record[..CHECKSUM_AT]);
    crc.update(&record[HEADER..]);
    crc.finalize()
}
