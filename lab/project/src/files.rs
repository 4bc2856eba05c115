//! Reading a project's files, and naming them in messages.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use edgelab_topology::Source;

use crate::Error;

/// A path as the user would type it: from the working folder, if it is below that.
pub fn shown(path: &Path) -> String {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        if part != Component::ParentDir || tidy.file_name().is_none() {
            tidy.push(part);
        } else {
            tidy.pop();
        }
    }
    let here = std::env::current_dir().unwrap_or_default();
    let below = tidy.strip_prefix(here).unwrap_or(&tidy);
    if below.as_os_str().is_empty() { ".".to_owned() } else { below.display().to_string() }
}

pub fn cannot_read(path: &Path, cause: io::Error) -> Error {
    Error::BadInput(format!("cannot read {}: {cause}", shown(path)))
}

/// The bytes of a file that has no more than `limit` of them.
pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// A file of settings, whichever editor saved it.
pub fn read_text(path: &Path) -> Result<Source, Error> {
    let bytes = read(path, Source::MAX_BYTES).map_err(|cause| cannot_read(path, cause))?;
    let source = Source::new(shown(path), bytes);
    match source.flaw() {
        Some((at, cause)) => Err(Error::BadInput(format!("{}:{}: {cause}", source.name(), at.line))),
        None => Ok(source),
    }
}

/// `FILE:LINE` for a byte of the text.
pub fn place(source: &Source, offset: usize) -> String {
    let line = source.text().bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
    format!("{}:{line}", source.name())
}
