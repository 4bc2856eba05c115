//! A file's bytes, turned into text whichever editor saved them.

/// A place in a file. Lines and columns count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };
}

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
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        // The parser would take a NUL for the end of the file, and drop the rest in silence.
        let flaw = text.find(|c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER)).map(|offset| {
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
