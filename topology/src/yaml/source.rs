//! A file's bytes, turned into text whichever editor saved them.

use super::Position;

/// The text of one input file, with the name that reports call it by.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
    /// Why the bytes are not text. It is reported when the source is read.
    pub(super) flaw: Option<(Position, String)>,
}

impl Source {
    /// The largest file accepted. A caller need read no more than one byte beyond it.
    pub const MAX_BYTES: usize = 4 << 20;

    /// Takes UTF-8, or UTF-16 with a byte order mark, with any kind of line ending.
    pub fn new(file_name: impl Into<String>, bytes: Vec<u8>) -> Self {
        let name = file_name.into();
        if bytes.len() > Self::MAX_BYTES {
            let cause = format!("the file is larger than the limit of {} MiB", Self::MAX_BYTES >> 20);
            return Self { name, text: String::new(), flaw: Some((Position::START, cause)) };
        }
        let (text, whole) = decode(&bytes);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        // The parser would take a NUL for the end of the file, and drop the rest in silence.
        let flaw = text.find(|c| c == '\0' || (!whole && c == char::REPLACEMENT_CHARACTER)).map(|offset| {
            let before = &text[..offset];
            let position = Position {
                line: before.matches('\n').count() + 1,
                column: before.chars().rev().take_while(|&c| c != '\n').count() + 1,
            };
            (position, "this is not UTF-8 text; save the file as UTF-8".to_owned())
        });
        Self { name, text, flaw }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text, with no byte order mark and with Unix line endings.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where and why the bytes are not text, if they are not.
    pub fn flaw(&self) -> Option<&(Position, String)> {
        self.flaw.as_ref()
    }
}

/// The text, and whether every byte had a meaning.
fn decode(bytes: &[u8]) -> (String, bool) {
    match bytes {
        [0xff, 0xfe, rest @ ..] => decode_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => decode_utf16(rest, u16::from_be_bytes),
        _ => (String::from_utf8_lossy(bytes).into_owned(), str::from_utf8(bytes).is_ok()),
    }
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> (String, bool) {
    const LONE_SURROGATE: u16 = 0xd800;
    let units: Vec<u16> = bytes.chunks(2).map(|pair| pair.try_into().map_or(LONE_SURROGATE, unit)).collect();
    (String::from_utf16_lossy(&units), String::from_utf16(&units).is_ok())
}
